// Charts. A series keeps its look throughout the page, and differs in shape and dash as well as in Okabe and Ito's
// colours, so that none depends on colour alone.
const MOST_SERIES = 20;
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c"];
const SHAPES = ["circle", "triangle", "rect", "rectRot", "crossRot", "star", "cross"];
const DASHES = [[], [8, 4], [2, 3], [10, 3, 2, 3], [5, 5]];
const looks = new Map();

const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function lookAt(place) {
  const colour = COLOURS[place % COLOURS.length];
  const shape = SHAPES[(place + 3 * Math.floor(place / COLOURS.length)) % SHAPES.length];
  return {
    borderColor: colour,
    backgroundColor: place < COLOURS.length ? colour : "transparent",
    pointStyle: shape,
    pointRadius: 5,
    pointBorderWidth: 2,
    borderWidth: 2,
    borderDash: DASHES[place % DASHES.length]
  };
}

function lookOf(name) {
  if (!looks.has(name)) looks.set(name, lookAt(looks.size));
  return looks.get(name);
}

function axis(title, options = {}, text = numberText) {
  return {
    title: {display: Boolean(title), text: title},
    ticks: {callback: text, maxTicksLimit: 8, maxRotation: 0},
    ...options
  };
}

// With ticks only at round values.
function logAxis(title, values, text = numberText, marks = null) {
  const [min, max] = [least(values) / 1.15, most(values) * 1.15];
  const steps = max / min > 300 ? [1] : max / min > 8 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 3, 4, 5, 7];
  const round = [];
  for (let power = Math.floor(Math.log10(min)); 10 ** power <= max; ++power)
    round.push(...steps.map((step) => step * 10 ** power));
  const ticks = (marks ?? round).filter((value) => value >= min && value <= max).map((value) => ({value}));
  return {...axis(title, {}, text), type: "logarithmic", min, max, afterBuildTicks: (scale) => (scale.ticks = ticks)};
}

// For points whose `y` is a place among `names`.
function namesAxis(names) {
  const longest = Math.min(document.body.clientWidth / 18, 60);
  const cut = (text) => (text.length > longest ? text.slice(0, longest - 1) + "\u2026" : text);
  const halves = (parts) => [parts.slice(0, Math.ceil(parts.length / 2)), parts.slice(Math.ceil(parts.length / 2))];
  const callback = (place) => {
    const lines = names[place].length > longest ?
        halves(names[place].split(names[place].includes(",") ? /(?<=,) / : " ")) :
        [[names[place]]];
    return lines.filter((line) => line.length > 0).map((line) => cut(line.join(" ")));
  };
  return {
    min: -0.5,
    max: names.length - 0.5,
    reverse: true,
    ticks: {callback, autoSkip: false},
    afterBuildTicks: (scale) => (scale.ticks = names.map((_, value) => ({value})))
  };
}

// A series without a label stays out of the legend. A point's `note` is its tooltip.
function addPlot(parent, caption, {datasets, x, y, height = 300}) {
  const canvas = element("canvas", {role: "img", ariaLabel: caption});
  const space = element("div", {className: "plot"}, canvas);
  parent.append(element("figure", {}, element("figcaption", {}, caption), space));
  const legendWidth = datasets.reduce((sum, {label}) => sum + (label ? 40 + 7 * label.length : 0), 0);
  space.style.height = `${height + 26 * Math.ceil(legendWidth / Math.max(space.clientWidth, 280))}px`;
  const legend = {display: legendWidth > 0, labels: {usePointStyle: true, filter: (item) => Boolean(item.text)}};
  const tooltip = {filter: (item) => item.raw.note, callbacks: {title: () => "", label: (item) => item.raw.note}};
  const options = {animation: false, maintainAspectRatio: false, scales: {x, y}, plugins: {legend, tooltip}};
  return new Chart(canvas, {type: "scatter", data: {datasets}, options});
}

// Charts take their colours from the style sheet, whichever scheme is in force when they are drawn.
Chart.defaults.color = theme("--faint");
Chart.defaults.borderColor = theme("--line");
matchMedia("(prefers-color-scheme: dark)").onchange = () => location.reload();
