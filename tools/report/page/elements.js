// Building blocks. Strings become text nodes, so nothing from a report is ever read as markup.
const data = JSON.parse(document.getElementById("data").textContent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const hint = (text) => element("p", {className: "hint"}, text);
const warning = (text) => element("p", {className: "warning"}, text);

function addSection(id, title) {
  const section = element("section", {id}, element("h2", {}, title));
  document.querySelector("main").append(section);
  return section;
}

// A menu that has `show` fill the space below it with the chosen item.
function addChooser(parent, label, names, first, show) {
  const space = element("div", {});
  const menu = element("select", {}, ...names.map((name, i) => new Option(name, i, false, i === first)));
  menu.onchange = () => {
    space.querySelectorAll("canvas").forEach((canvas) => Chart.getChart(canvas).destroy());
    space.replaceChildren();
    show(space, Number(menu.value));
  };
  parent.append(element("label", {}, label + " ", menu), space);
  menu.onchange();
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const collator = new Intl.Collator("en", {numeric: true});
const join = (...parts) => parts.filter(Boolean).join(", ");

function numberText(value) {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) return value.toExponential(1);
  return String(size >= 1000 ? Math.round(value) : Number(value.toPrecision(3)));
}

function timeText(seconds) {
  const units = [[1, "s"], [1e-3, "ms"], [1e-6, "\u00b5s"]];
  const [scale, unit] = units.find(([size]) => seconds === 0 || seconds >= size * 0.9995) ?? [1e-9, "ns"];
  return `${numberText(seconds / scale)} ${unit}`;
}
