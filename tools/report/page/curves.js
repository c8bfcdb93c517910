// One network or problem: its scaling, its latency, and its times over a run or over reports.
function addCurves(parent, caption, curves, x, y) {
  const drawn = curves.slice(0, MOST_SERIES);
  const unique = new Set(drawn.map((curve) => curve.contender)).size === drawn.length;
  const datasets = drawn.map(({contender, label, points}, i) =>
                                 ({label, showLine: true, data: points, ...(unique ? lookOf(contender) : lookAt(i))}));
  addPlot(parent, caption + (drawn.length < curves.length ? ` (${drawn.length} of ${curves.length} series)` : ""),
          {datasets, x, y});
}

// The series of rows that differ only along `key`. Threads may follow the cores, and the shape a symbolic dimension.
function findSeries(rows, key, isDimension) {
  const members = rows.filter((row) => key in row.settings).flatMap((row) => {
    const {[key]: _, ...rest} = row.settings;
    if (isDimension) delete rest.shape;
    const follows = key === "cores" && rest.threads === row.settings.cores;
    return [rest, ...(follows ? [{...rest, threads: "as cores"}] : [])].map((others) => ({row, others}));
  });
  return [...groupBy(members, ({row, others}) => row.contender + settingsText(others)).values()].filter(
      (series) => series.length > 1);
}

const SCALINGS = [
  {key: "threads", title: "Threads", flag: "--threads=1..4"},
  {key: "cores", title: "Cores", flag: "--cores=1..4"},
  {key: "batch", title: "Batch", flag: "--batch=1..8x2", throughput: true},
  {key: "shape", title: "Input size", flag: "--shape=112x112,224x224"},
  {key: "streams", title: "Streams", throughput: true},
  {key: "argument", title: "Argument"},
];

// The settings of a network that --dim and --input-shape have added.
function dimensionScalings(rows) {
  const known = [...SCALINGS.map((scaling) => scaling.key), "rate", "cold", "input", "tensors"];
  const keys = new Set(rows.filter((row) => row.kind === "network").flatMap((row) => Object.keys(row.settings)));
  return [...keys].filter((key) => !known.includes(key)).map((key) => ({key, title: key, isDimension: true}));
}

// Returns whether there was a curve to draw.
function addScaling(parent, rows, {key, title, throughput, isDimension}) {
  const place = (row) => row.settings[key].split("x").reduce((product, size) => product * size, 1);
  const all = findSeries(rows.filter((row) => key in row.settings && place(row) > 0), key, isDimension);
  if (all.length === 0) return false;
  const details = distinctions(all, (series) => series[0].others);
  const height = (row) =>
      (throughput ? row.counters.items_per_second ?? (row.settings.batch ?? 1) / row.seconds : row.seconds);
  const text = throughput ? numberText : timeText;
  const point = ({row}) => ({x: place(row), y: height(row), note: `${row.name}: ${text(height(row))}`});
  const curves = all.map((series, i) => {
    const {contender} = series[0].row;
    return {contender, label: join(contender, details[i]), points: series.map(point).sort((a, b) => a.x - b.x)};
  });
  const marks = new Map(all.flat().map(({row}) => [place(row), row.settings[key]]).sort((a, b) => a[0] - b[0]));
  const heights = curves.flatMap((curve) => curve.points.map((point) => point.y));
  const ticks = [...marks.keys()].filter((_, i) => i % Math.ceil(marks.size / 12) === 0);
  addCurves(parent, title, curves, logAxis(key, [...marks.keys()], (value) => marks.get(value), ticks),
            throughput ? axis("items a second", {min: 0}) : logAxis("time", heights, timeText));
  return true;
}

// A network's runs by their quantiles, or else a benchmark's repetitions.
function addSpread(parent, all) {
  const rows = all.filter((row) => "min_ms" in row.counters || row.samples.length > 1)
                   .sort((a, b) => a.seconds - b.seconds)
                   .slice(0, 30);
  if (rows.length === 0) return;
  const marks =
      [["fastest", "min_ms"], ["median", "p50_ms"], ["90%", "p90_ms"], ["99%", "p99_ms"], ["slowest", "max_ms"]];
  const ofRuns = rows.every((row) => row.counters.min_ms > 0);
  const timesAt = (key) => (row) => (row.counters[key] > 0 ? [row.counters[key] / 1e3] : []);
  const details = distinctions(rows);
  const names = rows.map((row, i) => join(row.contender, details[i]) || row.subject);
  const pointsOf = (timesOf) =>
      rows.flatMap((row, y) => timesOf(row).map((x) => ({x, y, note: `${names[y]}: ${timeText(x)}`})));
  const series = ofRuns ?
      marks.map(([label, key]) => ({label, data: pointsOf(timesAt(key))})).filter((one) => one.data.length > 0) :
      [{label: "repetition", data: pointsOf((row) => row.samples)}];
  const points = series.flatMap((one) => one.data);
  const ranges = [...groupBy(points, (point) => point.y)].map(
      ([y, own]) => ({
        data: [least, most].map((end) => ({x: end(own.map((point) => point.x)), y})),
        showLine: true,
        pointRadius: 0,
        borderWidth: 1,
        borderColor: theme("--faint")
      }));
  addPlot(parent, ofRuns ? "Latency of single runs" : "Time of each repetition", {
    datasets: [...series.map((one, i) => ({...one, ...lookAt(i), pointRadius: 4, borderDash: []})), ...ranges],
    height: 80 + 30 * rows.length,
    x: logAxis("time", points.map((point) => point.x), timeText),
    y: namesAxis(names)
  });
}

// The rows of the size and batch that were measured most often, the fastest first.
function usualWork(rows) {
  const workOf = ({settings: {threads, cores, ...work}}) => settingsText(work);
  const groups = [...groupBy(rows, workOf).values()];
  return groups.reduce((a, b) => (b.length > a.length ? b : a), []).sort((a, b) => a.seconds - b.seconds);
}

function addTradeOff(parent, all) {
  const LEAST_ERROR = 1e-8;  // an exact answer has no place on a logarithmic axis
  const rows = usualWork(all.filter((row) => typeof row.error === "number"));
  if (rows.length < 2) return;
  const point = (row) => ({
    x: row.seconds,
    y: Math.max(row.error, LEAST_ERROR),
    note: `${row.name}: ${timeText(row.seconds)}, error ${errorText(row.error)}`
  });
  const series = [...groupBy(rows, (row) => row.contender)].slice(0, MOST_SERIES);
  const datasets = series.map(([label, own]) => ({label, data: own.map(point), ...lookOf(label), borderDash: []}));
  const points = datasets.flatMap((one) => one.data);
  const errors = points.map(({y}) => y);
  addPlot(parent, "Time against error", {
    datasets,
    x: logAxis("time", points.map(({x}) => x), timeText),
    y: logAxis("error against f32", [least(errors) / 2, most(errors) * 2], (error) => error.toExponential(0))
  });
}

// Each row's bins are joined into wider ones, so that a few dozen runs make a shape.
function addHistogram(parent, all) {
  const [MOST_ROWS, BINS, FINEST] = [6, 40, Math.log(1.02)];
  const rows = usualWork(all.filter((row) => row.histogram.length > 0)).slice(0, MOST_ROWS);
  if (rows.length === 0) return;
  const place = (ms) => Math.round(Math.log(ms) / FINEST);
  const places = rows.flatMap((row) => row.histogram.map(([ms]) => place(ms)));
  const width = Math.ceil((most(places) - least(places) + 1) / BINS);
  const details = distinctions(rows);
  const datasets = rows.map((row, i) => {
    const bins = groupBy(row.histogram, ([ms]) => Math.floor(place(ms) / width));
    const runsIn = (pairs = []) => pairs.reduce((sum, [, runs]) => sum + runs, 0);
    const [first, last, total] = [least([...bins.keys()]), most([...bins.keys()]), runsIn(row.histogram)];
    const label = join(row.contender, details[i]);
    const data = Array.from({length: last - first + 3}, (_, step) => {
      const [bin, runs] = [first + step - 1, runsIn(bins.get(first + step - 1))];
      const x = Math.exp(Math.max(bin, first) * width * FINEST) / 1e3;
      return {x, y: (100 * runs) / total, note: `${label}: ${runs} of ${total} runs from ${timeText(x)}`};
    });
    const look = lookAt(i);
    return {
      label,
      data,
      ...look,
      showLine: true,
      stepped: true,
      pointRadius: 0,
      fill: "origin",
      backgroundColor: `${look.borderColor}33`
    };
  });
  const times = datasets.flatMap((one) => one.data.map(({x}) => x));
  addPlot(parent, "Latency histogram",
          {datasets, x: logAxis("time", times, timeText), y: axis("percent of the runs", {min: 0})});
}

// `pointsOf` gives a row's points, as pairs of x and time.
function addTimelines(parent, caption, all, pointsOf, x) {
  const rows = all.filter((row) => pointsOf(row).length > 1);
  if (rows.length === 0) return;
  const details = distinctions(rows);
  const curves = rows.map((row, i) => {
    const points = pointsOf(row).map(([place, y]) => ({x: place, y, note: `${row.name}: ${timeText(y)}`}));
    return {contender: row.contender, label: join(row.contender, details[i]), points};
  });
  addCurves(parent, caption, curves, x, axis("time", {min: 0}, timeText));
}

function showSubject(space, rows) {
  const charts = element("div", {className: "charts"});
  const spread = element("div", {});
  space.append(charts, spread);
  addTradeOff(charts, rows);
  addHistogram(charts, rows);
  const missing = SCALINGS.filter((scaling) => !addScaling(charts, rows, scaling) && scaling.flag);
  dimensionScalings(rows).forEach((scaling) => addScaling(charts, rows, scaling));
  addSpread(spread, rows);
  const tenth = (row, i) => [10 * i + 5, row.counters[`tenth${i}_ms`] / 1e3];
  const tenths = (row) => Array.from({length: 10}, (_, i) => tenth(row, i)).filter((point) => point[1] > 0);
  addTimelines(charts, "Drift over a long run", rows, tenths, axis("percent of the run", {min: 0, max: 100}));
  const reports = [...new Set(rows.flatMap((row) => row.history.map(([source]) => source)))].sort((a, b) => a - b);
  const history = (row) => row.history.map(([source, seconds]) => [reports.indexOf(source), seconds]);
  const callback = (place) => data.sources[reports[place]]?.file ?? "";
  addTimelines(charts, "Trend over the reports", rows, history, {ticks: {stepSize: 1, callback}});
  if (missing.length > 0 && rows[0].kind === "network") {
    space.append(hint(`More curves come from sweeps with ${missing.map((scaling) => scaling.flag).join(" or ")}.`));
  } else if (!space.querySelector("canvas")) {
    space.append(hint("Curves need a sweep, repetitions or several reports."));
  }
}
