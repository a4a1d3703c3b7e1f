// The three small SVG plots of a candidate's page.
"use strict";

const OUTCOMES = ["death", "transplant", "other", "waiting"];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function canvas(width, height, description, shapes) {
  const attributes = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description };
  return shape("svg", attributes, ...shapes);
}

function caption(x, y, anchor, text) {
  return shape("text", { x, y, "text-anchor": anchor }, text);
}

// Maps values from low to high onto positions from start to end.
function scale(low, high, start, end) {
  return (value) => start + (end - start) * (high > low ? (value - low) / (high - low) : 0.5);
}

// Round values that enclose low and high.
function roundTicks(low, high) {
  const span = Math.max(high - low, Math.abs(high) / 20) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 3));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= span / 3);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, place) => Number(((first + place) * step).toPrecision(6)));
}

// A dot for each of 100 people, from the count of each outcome.
function peoplePlot(counts) {
  const people = OUTCOMES.flatMap((outcome) => Array(counts[outcome]).fill(outcome));
  const dots = people.map((outcome, place) => {
    const [cx, cy] = [10 + 20 * (place % 10), 10 + 20 * Math.floor(place / 10)];
    return shape("circle", { cx, cy, r: 7.5, class: outcome });
  });
  return canvas(200, 200, "100 people by outcome", dots);
}

function curvesPlot(curves, days, markedDay, width) {
  const rows = [{}, ...curves].map((row) => ({ day: 0, death: 0, transplant: 0, other: 0, ...row }));
  const [height, last] = [230, rows.at(-1).day];
  const [x, y] = [scale(0, last, 38, width - 14), scale(0, 1, height - 20, 8)];
  const area = (outcome, top) => {
    const points = rows.map((row) => `${x(row.day)},${y(top(row))}`).join(" ");
    return shape("polygon", { points: `${points} ${x(last)},${y(0)} ${x(0)},${y(0)}`, class: outcome });
  };
  return canvas(width, height, "Stacked chances of each outcome by day", [
    area("waiting", () => 1),
    area("other", (row) => row.death + row.transplant + row.other),
    area("transplant", (row) => row.death + row.transplant),
    area("death", (row) => row.death),
    shape("path", { d: `M${x(markedDay)},${y(0)} V${y(1)}`, class: "mark" }),
    caption(x(markedDay) + 4, y(1) + 13, "start", `day ${markedDay}`),
    ...[0, 25, 50, 75, 100].map((tick) => caption(33, y(tick / 100) + 4, "end", `${tick}%`)),
    ...[0, ...days].map((day) => caption(x(day), height - 5, "middle", day)),
  ]);
}

// Values by date. All of a candidate's plots share the dates from first to last, and the
// chance of an outcome is drawn from zero.
function historyPlot(points, first, last, outcome) {
  const known = points.filter(({ value }) => value != null);
  if (!known.length) return element("p", { className: "note" }, "Not recorded.");
  const values = known.map(({ value }) => value);
  const ticks = roundTicks(outcome ? 0 : Math.min(...values), Math.max(...values));
  const x = scale(Date.parse(first), Date.parse(last), 34, 214);
  const y = scale(ticks[0], ticks.at(-1), 98, 8);
  const places = known.map(({ date, value }) => [x(Date.parse(date)), y(value)]);
  return canvas(220, 118, `Latest value ${values.at(-1)}`, [
    ...ticks.map((tick) => shape("path", { d: `M30,${y(tick)} H218`, class: "grid" })),
    ...ticks.map((tick) => caption(26, y(tick) + 4, "end", tick)),
    shape(
      "g",
      { class: `series ${outcome}` },
      shape("polyline", { points: places.join(" ") }),
      ...places.map(([cx, cy]) => shape("circle", { cx, cy, r: 2.2 })),
    ),
    caption(30, 115, "start", first),
    caption(218, 115, "end", last),
  ]);
}
