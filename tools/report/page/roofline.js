// Layers against the machine's roofline, from profiles and from the rows of ridge-kernels.
function layerPoint({name, kind, operations, bytes, ms, ceiling_percent}) {
  const note = `${name}: ${timeText(ms / 1e3)}, ${numberText(ceiling_percent)}% of its roofline bound`;
  return {series: kind, x: operations / bytes, y: operations / ms / 1e6, note};
}

function profileRooflines({model, precision, threads, batch, engines}) {
  return engines.filter((engine) => engine.peak_gflops).map((engine) => {
    const name =
        join(`${model} on ${engine.engine}`, precision !== "f32" && precision, `threads ${threads}, batch ${batch}`);
    const bandwidths = Object.entries(engine.read_gbps);
    return {name, peak: engine.peak_gflops, bandwidths, points: engine.layers.map(layerPoint), engine};
  });
}

// OpenCL and int8 rows have peaks of their own.
function peakKind({counters, settings}) {
  if ("kernel_ms" in counters) return "OpenCL";
  return settings.precision === "int8" ? "int8" : "";
}

// Reports from before the executed counters have only nominal work.
function kernelRoofline(rows) {
  const {context, file} = data.sources[rows[0].source];
  const cpus = Math.min(rows[0].settings.threads, context.allowed_cpus?.split(",").length ?? Infinity);
  const kind = peakKind(rows[0]);
  const measured = (name) => Number(context[`${kind && `${kind.toLowerCase()}_`}${name}_${cpus}`]);
  const nominal = rows.some((row) => !("executed_gflops" in row.counters));
  const point = ({name, contender, counters, seconds}) => {
    const [gflops, gbps] = ["gflops", "gbps"].map((key) => counters[nominal ? key : `executed_${key}`]);
    return {series: contender, x: gflops / gbps, y: gflops, note: `${name}: ${timeText(seconds)}`};
  };
  const caveat = nominal ? " This work is nominal, so Winograd passes the peak." : "";
  return {
    name: join(file, `threads ${rows[0].settings.threads}`, kind),
    peak: measured("peak_gflops"),
    bandwidths: [["memory", measured("memory_gbps")]],
    remark: `Data that stays in a cache passes the memory's slope.${caveat}`,
    points: rows.map(point),
  };
}

function findRooflines() {
  const kernels = data.rows.filter((row) => row.kind === "kernel");
  const groups = groupBy(kernels, (row) => [row.source, row.settings.threads, peakKind(row)].join());
  return [...data.profiles.flatMap(profileRooflines), ...[...groups.values()].map(kernelRoofline)]
      .map((roofline) => ({...roofline, points: roofline.points.filter(({x, y}) => x > 0 && y > 0 && isFinite(x * y))}))
      .filter((roofline) => roofline.peak > 0 && roofline.points.length > 0);
}

function addLayerTable(parent, engine) {
  const named = (title, key) => ({title, value: (layer) => layer[key]});
  const figure = (title, key, text) => ({...named(title, key), text});
  const milliseconds = (ms) => timeText(ms / 1e3);
  const percent = (value) => `${numberText(value)}%`;
  const layers = [...engine.layers].sort((a, b) => b.winnable_ms - a.winnable_ms);
  const table =
      element("details", {}, element("summary", {}, `Its ${layers.length} layers, with the most to win first`));
  const [time, share] = [milliseconds(engine.run_ms), percent(engine.total.ceiling_percent)];
  parent.append(hint(`A run takes ${time}. At their roofline bounds the layers would take ${share} of their time.`),
                table);
  const columns = [
    {...named("Layer", "name"), remark: (layer) => layer.module},
    named("Problem", "problem"),
    named("Algorithm", "algorithm"),
    figure("Time", "ms", milliseconds),
    {title: "Bound by", value: (layer) => layer.function ?? layer.bound},
    figure("Of roofline", "ceiling_percent", percent),
    figure("To win", "winnable_ms", milliseconds),
  ];
  addTable(table, columns, layers, "Filter");
}

function showRoofline(space, {peak, bandwidths, points, remark, engine}) {
  const x = logAxis("operations for each byte",
                    [...points.map((point) => point.x), ...bandwidths.map(([, gbps]) => (2 * peak) / gbps)]);
  const roofs = bandwidths.map(
      ([name, gbps], i) => ({
        label: `${name}, ${numberText(gbps)} GB/s`,
        showLine: true,
        pointRadius: 0,
        pointStyle: "line",
        borderWidth: 1.5,
        borderColor: theme("--faint"),
        borderDash: DASHES[(bandwidths.length - 1 - i) % DASHES.length],
        data: [x.min, Math.max(peak / gbps, x.min), x.max].map((place) => ({x: place, y: Math.min(peak, place * gbps)}))
      }));
  const series = [...groupBy(points, (point) => point.series)].map(
      ([label, own], i) =>
          ({label, data: own, ...(engine ? lookAt(i) : lookOf(label)), pointRadius: 4, borderDash: []}));
  addPlot(space, `Under a peak of ${numberText(peak)} GFLOP/s`, {
    datasets: [...series, ...roofs],
    x,
    y: logAxis("GFLOP/s", [1.2 * peak, ...points.map((point) => point.y)]),
    height: 380
  });
  if (remark) space.append(hint(remark));
  if (engine) addLayerTable(space, engine);
}
