// Reads the tables that json_forms.py writes, and shows their rows. Data only ever becomes text nodes.
"use strict";

const MISSING = "–";

class PackedTable {
  constructor(script) {
    Object.assign(this, JSON.parse(script.textContent));
  }

  row(index) {
    const row = {};
    for (const [name, { values, levels }] of Object.entries(this.columns)) {
      row[name] = levels ? levels[values[index]] : values[index];
    }
    return row;
  }

  rowsOf(key) {
    const place = this.keys.indexOf(key);
    if (place < 0) return [];
    const [start, end] = this.starts.slice(place, place + 2);
    return Array.from({ length: end - start }, (_, offset) => this.row(start + offset));
  }

  // For a table with one row for each key.
  rows() {
    return this.keys.map((key, index) => Object.assign(this.row(index), { key }));
  }
}

// Keeps what the reader chose in the browser's entry for this page. It then survives Back and a
// reload, and a name that was searched for never stands in an address.
const remembered = history.state ?? {};

function remember(changes) {
  history.replaceState(Object.assign(remembered, changes), "");
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function signed(value, digits) {
  const size = Math.abs(value).toFixed(digits);
  return Number(size) === 0 ? size : (value > 0 ? "+" : "−") + size;
}

function chance(value) {
  if (value < 0.0005) return "<0.1%";
  return value >= 0.9995 ? ">99.9%" : `${(100 * value).toFixed(1)}%`;
}

// A number beside a bar that runs left or right. The style sheet sets its scale.
function effect(value) {
  const bar = element("i", { className: value > 0 ? "raises" : "lowers" });
  bar.style.width = `min(50%, ${Math.abs(value)} * var(--per-chance))`;
  return element("span", { className: "bar" }, signed(100 * value, 1), element("b", {}, bar));
}

// A served list links to each listing's own page. A report holds the pages of those waiting.
function listing(value, row, heading) {
  const served = heading.closest("[data-pages]")?.dataset.pages.replace("KEY", row.key);
  if (row.gone && !served) return value;
  return element("a", { href: served ?? `#candidate-${row.key}` }, value);
}

const FORMATS = {
  whole: (value) => String(Math.floor(value)).replace("-", "−"),
  days: (value) => `${value.toLocaleString("en")} ${value === 1 ? "day" : "days"}`,
  signed: (value) => signed(value, 0),
  change: (value) => signed(100 * value, 1),
  listing,
  chance,
  effect,
};

function formatted(kind, value, row, heading) {
  return value == null ? MISSING : (FORMATS[kind] ?? String)(value, row, heading);
}

// A heading names its column in data-name, the way to show it in data-kind, and any column to set
// beneath it in data-under. Each cell keeps its heading, for a phone, where a row becomes a card.
function cellOf(heading, row) {
  const { name, kind, under } = heading.dataset;
  const cell = element("td", {}, formatted(kind, row[name], row, heading));
  Object.assign(cell.dataset, { name, kind, heading: heading.textContent });
  if (row[under]) cell.append(" ", element("small", {}, row[under]));
  if (kind === "chance") cell.style.setProperty("--chance", row[name] ?? 0);
  return cell;
}

function fillTable(table, rows) {
  const headings = [...table.tHead.rows[0].cells];
  const body = element("tbody");
  for (const row of rows) {
    const cells = headings.map((heading) => cellOf(heading, row));
    body.append(element("tr", { className: row.settled ? "settled" : "" }, ...cells));
  }
  table.tBodies[0].replaceWith(body);
}
