// A table that sorts by any column. Only some rows are drawn at a time, so that many thousands open quickly.
const ROWS_AT_ONCE = 100;

// A column has a title, the `value` of a row, and perhaps a `text` for a number and a `style` and a `remark` for a
// row.
function addTable(parent, columns, rows, filterLabel) {
  const state = {words: [], column: null, sign: 1, limit: ROWS_AT_ONCE};
  const body = element("tbody", {});
  const count = hint("");
  const more = element("button", {className: "more", onclick: () => draw({limit: state.limit * 4})}, "Show more");
  const isBlank = (value) => value === undefined || value === null || value === "";

  function compare(a, b) {
    const [x, y] = [state.column.value(a), state.column.value(b)];
    if (isBlank(x) || isBlank(y)) return isBlank(x) - isBlank(y);
    return state.sign * (state.column.text ? x - y : collator.compare(x, y));
  }

  function cell(column, row) {
    const value = column.value(row);
    const text = isBlank(value) ? "" : (column.text ?? String)(value, row);
    const className =
        [column.text ? "number" : text.length > 40 && "prose", column.style?.(row)].filter(Boolean).join(" ");
    const remark = column.remark?.(row);
    // A long name may break after a slash.
    const pieces = text.split(/(?<=\/)/).flatMap((piece, i) => (i > 0 ? [element("wbr", {}), piece] : [piece]));
    return element("td", {className}, ...pieces, ...(remark ? [element("small", {}, remark)] : []));
  }

  function draw(changes) {
    Object.assign(state, changes);
    const textOf = (row) =>
        columns.filter((column) => !column.text).map((column) => column.value(row)).join(" ").toLowerCase();
    const kept = rows.filter((row) => state.words.every((word) => textOf(row).includes(word)));
    if (state.column) kept.sort(compare);
    const shown = kept.slice(0, state.limit);
    body.replaceChildren(...shown.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row)))));
    count.textContent = shown.length < rows.length ? `${shown.length} of ${kept.length} rows` : "";
    more.hidden = shown.length === kept.length;
    headings.forEach((heading, i) => {
      const order = state.sign > 0 ? "ascending" : "descending";
      heading.setAttribute("aria-sort", columns[i] === state.column ? order : "none");
    });
  }

  const headings = columns.map((column) => {
    const onclick = () => draw({column, sign: state.column === column ? -state.sign : 1});
    return element("th", {className: column.text ? "number" : "", onclick}, element("button", {}, column.title));
  });
  if (filterLabel) {
    const filter = element("input", {type: "search", placeholder: filterLabel, ariaLabel: filterLabel});
    filter.oninput = () => draw({words: filter.value.toLowerCase().split(/\s+/).filter(Boolean)});
    parent.append(filter);
  }
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  parent.append(element("div", {className: "scroll"}, table), count, more);
  draw({});
}

// For a table that is already text, with its headings first. Columns of figures sort by their values.
function addTextTable(parent, [titles, ...rows]) {
  const UNITS = {"": 1, "%": 1, s: 1, ms: 1e-3, us: 1e-6, ns: 1e-9};
  const figure = (text) => {
    const [, number, unit] = text.match(/^([-+]?[\d.]+(?:e[-+]\d+)?) ?(%|[mun]?s|)$/) ?? [];
    return number === undefined ? null : Number(number) * UNITS[unit];
  };
  const columns = titles.map((title, i) => {
    if (i === 0 || rows.some((row) => !["", "tie"].includes(row[i]) && figure(row[i]) === null))
      return {title, value: (row) => row[i]};
    return {title, value: (row) => (row[i] === "tie" ? 1 : figure(row[i])), text: (_, row) => row[i]};
  });
  addTable(parent, columns, rows, rows.length > 30 && "Filter");
}
