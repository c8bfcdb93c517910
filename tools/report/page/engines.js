// Engines against each other.

const PASSAGES = ["prompt", "generate"];  // the two kinds of row of a language model
const subjectOf = (row) => join(row.subject, data.sources[row.source].machine);
const settingText = ([key, value]) => (key === "shape" ? value : `${key} ${value}`);
const settingsText = (settings) => join(...Object.entries(settings).map(settingText));

// For each row, what tells it from the others.
function distinctions(rows, settingsOf = (row) => row.settings) {
  const all = rows.map(settingsOf);
  const keys = [...new Set(all.flatMap(Object.keys))].filter((key) => all.some((own) => own[key] !== all[0][key]));
  keys.sort((a, b) => PASSAGES.includes(b) - PASSAGES.includes(a));
  return all.map((own) => join(...keys.filter((key) => key in own).map((key) => settingText([key, own[key]]))));
}

const areTied = (a, b) => Math.abs(a.seconds - b.seconds) <= a.seconds * a.spread + b.seconds * b.spread;
const errorText = (error) => (error === 0 ? "0" : error.toExponential(1));

// A workload is a group of rows that differ only in their engine.
function findWorkloads(rows) {
  const workloads = [];
  for (const [subject, own] of groupBy(rows, subjectOf)) {
    const groups = [...groupBy(own, (row) => settingsText(row.settings)).values()];
    const details = distinctions(groups.map((group) => group[0]));
    groups.forEach((group, i) => {
      const times = new Map(group.map((row) => [row.contender, row.seconds]));
      const fastest = group.reduce((a, b) => (b.seconds < a.seconds ? b : a));
      const rows = new Map(group.map((row) => [row.contender, row]));
      const topic = join(subject, PASSAGES.find((key) => key in fastest.settings));
      workloads.push({topic, name: join(subject, details[i]), times, rows, fastest, best: fastest.seconds});
    });
  }
  return workloads.sort((a, b) => collator.compare(a.name, b.name));
}

// It has one line for each subject, or two for a language model: the workload that has the most engines.
function addRatioPlot(parent, all, contenders, count) {
  const fullest = (own) => own.reduce((a, b) => (b.times.size > a.times.size ? b : a));
  const workloads = [...groupBy(all, (workload) => workload.topic).values()].map(fullest).slice(0, 40);
  const datasets = [];
  for (const label of contenders) {
    const point = ({name, times, best}, y) =>
        ({x: times.get(label) / best, y, note: `${name}: ${label}, ${timeText(times.get(label) ?? 0)}`});
    const points = workloads.map(point).filter(({x}) => x > 0);
    if (points.length > 0) datasets.push({label, data: points, ...lookOf(label), borderDash: []});
  }
  const ratios = datasets.flatMap((series) => series.data.map(({x}) => x));
  const x = logAxis("further left is faster", [1, 1.5, ...ratios], (value) => `${numberText(value)}\u00d7`);
  const y = namesAxis(workloads.map((workload) => workload.name));
  const part = contenders.length < count ? ` (the quickest ${contenders.length} of ${count})` : "";
  addPlot(parent, `Time, as a multiple of the fastest engine's${part}`,
          {datasets, x, y, height: 80 + 28 * workloads.length});
}

// Where there are too many to draw, those that come closest to being the fastest on some workload.
function chooseContenders(workloads) {
  const closest = new Map();
  for (const {times, best} of workloads) {
    for (const [name, seconds] of times) closest.set(name, Math.min(closest.get(name) ?? Infinity, seconds / best));
  }
  const ranked = [...closest.keys()].sort((a, b) => closest.get(a) - closest.get(b));
  return {contenders: ranked.slice(0, MOST_SERIES).sort(collator.compare), count: ranked.length};
}

// `cellOf` gives the workload and the contender that meet in a line.
function columnOfTimes(title, cellOf) {
  const of = (read) => (line) => {
    const [{rows, fastest}, contender] = cellOf(line);
    return rows.has(contender) ? read(rows.get(contender), fastest) : undefined;
  };
  const remarkOn = ({counters: {precision_error: error}}) => typeof error === "number" && `error ${errorText(error)}`;
  const style = of((row, fastest) => areTied(row, fastest) && "strong");
  return {title, value: of((row) => row.seconds), text: timeText, style, remark: of(remarkOn)};
}

// The contenders go down the page where they would not fit across it.
function addTimesTable(parent, workloads, contenders) {
  const MOST_ACROSS = 10;
  if (contenders.length > Math.max(MOST_ACROSS, workloads.length)) {
    const columns = workloads.map((workload) => columnOfTimes(workload.name, (contender) => [workload, contender]));
    addTable(parent, [{title: "Engine", value: (contender) => contender}, ...columns], contenders);
    return;
  }
  const columns = contenders.map((contender) => columnOfTimes(contender, (workload) => [workload, contender]));
  addTable(parent, [{title: "Work", value: (workload) => workload.name}, ...columns], workloads,
           workloads.length > 30 && "Filter");
}

function showEngines(section, rows) {
  const workloads = findWorkloads(rows);
  const {contenders, count} = chooseContenders(workloads);
  addRatioPlot(section, workloads, contenders, count);
  addTimesTable(section, workloads, contenders);
  section.append(
      hint("Times are medians. The fastest is bold, and so is any that differs from it by less than the noise."));
}
