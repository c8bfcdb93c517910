// The sections, in their order. One with nothing to show is left out.
function showAnswer() {
  document.getElementById("answer").textContent = data.answer;
  const header = document.querySelector("header");
  if (data.winners.length > 1) addTextTable(header, data.winners);
  const noisy = contexts().filter(({context}) => (context.noise ?? "none") !== "none");
  if (noisy.length === 1)
    header.append(warning(`The machine was noisy for ${noisy[0].file}: ${noisy[0].context.noise}.`));
  if (noisy.length > 1)
    header.append(warning(`The machine was noisy for ${noisy.length} of the reports; see Machine, below.`));
}

function contexts() {
  return [...data.sources, ...data.profiles.map(({model, context}) => ({file: `the profile of ${model}`, context}))];
}

function showEngineComparisons() {
  for (const [kind, title] of [["network", "Engines by network"], ["kernel", "Providers by problem"]]) {
    const rows = data.rows.filter((row) => row.kind === kind && row.competes);
    if (rows.length > 0) showEngines(addSection(`${kind}s`, title), rows);
  }
  const others = data.rows.filter((row) => row.kind === "other").sort((a, b) => b.seconds - a.seconds).slice(0, 30);
  if (others.length === 0) return;
  const points = others.map((row, y) => ({x: row.seconds, y, note: `${row.name}: ${timeText(row.seconds)}`}));
  addPlot(addSection("others", "Benchmarks"), "The slowest", {
    datasets: [{data: points, ...lookAt(0)}],
    height: 80 + 22 * others.length,
    x: logAxis("time", points.map((point) => point.x), timeText),
    y: namesAxis(others.map((row) => row.name))
  });
}

function showSubjects() {
  const subjects = [...groupBy(data.rows, subjectOf)].sort((a, b) => collator.compare(a[0], b[0]));
  if (subjects.length === 0) return;
  const richness = subjects.map(([, rows]) => rows.reduce((sum, row) => sum + row.history.length, 0));
  addChooser(addSection("curves", "Error, latency, scaling and trend"), "Of", subjects.map(([name]) => name),
             richness.indexOf(most(richness)), (space, i) => showSubject(space, subjects[i][1]));
}

function showRooflines() {
  const rooflines = findRooflines();
  if (rooflines.length > 0) {
    addChooser(addSection("roofline", "Roofline"), "Of", rooflines.map(({name}) => name), 0,
               (space, i) => showRoofline(space, rooflines[i]));
  } else if (data.rows.some((row) => row.kind === "network")) {
    addSection("roofline", "Roofline")
        .append(
            hint("For each layer against the roofline, add the output of ridge profile MODEL --json to this report."));
  }
}

function showMachineComparison() {
  if (data.machines.length > 1) addTextTable(addSection("machines", "Machine against machine"), data.machines);
}

function showChanges() {
  if (data.changes.length < 2) return;
  const section = addSection("changes", "Old against new");
  section.append(...data.warnings.slice(0, 10).map(warning));
  addTextTable(section, data.changes);
}

function showRows() {
  if (data.rows.length === 0) return;
  const counter = (title, key, text = numberText) =>
      ({title, value: (row) => (Object.hasOwn(row.counters, key) ? row.counters[key] : null), text});
  const percent = (value) => `${numberText(value)}%`;
  const milliseconds = (ms) => timeText(ms / 1e3);
  const foreign = data.rows.filter((row) => row.kind === "other").flatMap((row) => Object.keys(row.counters));
  const columns = [
    {title: "Benchmark", value: (row) => join(row.name, data.sources[row.source].machine)},
    {title: "Time", value: (row) => row.seconds, text: timeText},
    {title: "Error", value: (row) => row.error, text: errorText},
    {title: "Spread", value: (row) => 100 * row.spread, text: (value) => `${value.toFixed(1)}%`},
    counter("p99", "p99_ms", milliseconds),
    counter("Tokens/s", "tokens_per_second"),
    counter("GFLOP/s", "gflops"),
    counter("Of peak", "peak_percent", percent),
    counter("Memory", "model_rss_mb", (mb) => `${numberText(mb)} MB`),
    counter("Load", "load_ms", milliseconds),
    counter("Missed", "missed_percent", percent),
    counter("Drift", "drift_percent", percent),
    counter("Instructions", "instructions"),
    ...[...new Set(foreign)].slice(0, 8).map((key) => counter(key, key)),
    {title: "Label", value: (row) => row.label || null},
  ];
  const used = columns.filter((column) => data.rows.some((row) => column.value(row) !== null));
  addTable(addSection("rows", "Every row"), used, data.rows, "Filter by any words");
}

function showAbsences() {
  const unprofiled = data.profiles.flatMap(
      ({model, engines}) =>
          engines.filter(({error}) => error).map(({engine, error}) => [`the profile of ${model} on ${engine}`, error]));
  const table = [...data.absences, ...unprofiled];
  if (table.length > 1) addTextTable(addSection("absences", "What did not run"), table);
}

function showMachines() {
  const section = addSection("machine", "Machine");
  for (const {file, context} of contexts()) {
    const cpus = context.num_cpus && `${context.num_cpus} CPUs`;
    const peak = context.peak_gflops_1 && `${context.peak_gflops_1} GFLOP/s a core`;
    const noise = context.noise && `noise: ${context.noise}`;
    const facts = element(
        "details", {},
        element("summary", {},
                `${file}: ${join(context.cpu_model, context.instruction_set, cpus, peak, context.date, noise)}`));
    section.append(facts);
    addTextTable(facts, [["Key", "Value"], ...Object.entries(context).map(([key, value]) => [key, String(value)])]);
  }
}

[showAnswer, showMachineComparison, showEngineComparisons, showSubjects, showRooflines, showChanges, showRows,
 showAbsences, showMachines]
    .forEach((show) => show());
