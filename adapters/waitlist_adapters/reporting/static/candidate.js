// Draws a candidate's page from the template in candidate.html when the address names one.
"use strict";

const reportPage = document.getElementById("page");
const candidatePage = document.getElementById("candidate");
const DAY = Number(candidatePage.dataset.day);
const PARTS = [...document.querySelectorAll("script[data-part]")];
const REPORT_TITLE = document.title;

let tables; // read on first use, as they are most of the file

function partsOf(key) {
  tables ??= new Map(PARTS.map((script) => [script.dataset.part, new PackedTable(script)]));
  key ??= tables.get("summary").keys[0];
  return Object.fromEntries([...tables].map(([name, table]) => [name, table.rowsOf(key)]));
}

// Whole numbers that sum to 100. The largest remainders are the ones rounded up.
function outOf100(chances) {
  const percent = (name) => 100 * (chances[name] ?? 0); // a model lacks what it never saw
  const counts = Object.fromEntries(OUTCOMES.map((name) => [name, Math.floor(percent(name))]));
  const remainder = (name) => percent(name) - counts[name];
  const short = 100 - OUTCOMES.reduce((sum, name) => sum + counts[name], 0);
  const nearest = [...OUTCOMES].sort((a, b) => remainder(b) - remainder(a));
  for (const name of nearest.slice(0, short)) counts[name] += 1;
  return counts;
}

function addRanges(row) {
  for (const name of ["death", "transplant", "death_without_transplant"]) {
    const [low, high] = [row[`${name}_low`], row[`${name}_high`]];
    if (low != null) row[`${name}_range`] = `${chance(low)} to ${chance(high)}`;
  }
}

// Inputs that came together share a row.
function byOrigin(sources) {
  const groups = new Map();
  for (const row of sources) {
    const together = [row.date, row.origin, row.by, row.note].join();
    groups.set(together, [...(groups.get(together) ?? []), row]);
  }
  return [...groups.values()].map((rows) => ({
    ...rows[0],
    inputs: rows.map(({ input, value }) => `${input}: ${value}`).join("; "),
  }));
}

// All that the slots of the template can name, beside the tables.
function valuesOfSlots({ summary: [summary], updates, past }, forecast) {
  const days = new Set([...updates.map((row) => row.date), ...past.map((row) => row.on)]);
  const counts = Object.entries(forecast ? outOf100(forecast) : {});
  const of100 = counts.map(([name, n]) => [`of_100_${name}`, n ? `about ${n}` : "fewer than 1"]);
  const cases = { over_time: updates.length > 0 && days.size > 1, just_listed: !summary.days_waited };
  const last = past.findLast((row) => !row.made); // a look-back was not given at the time
  Object.assign(cases, { last_on: last?.on, last_death: last?.death });
  return { ...summary, ...forecast, ...cases, ...Object.fromEntries(of100) };
}

function plotOf(slot, parts, forecast) {
  const { summary: [summary], curves, updates, past } = parts;
  const name = slot.dataset.plot;
  if (name === "people") return peoplePlot(outOf100(forecast));
  if (name === "curves") {
    return curvesPlot(curves, parts.forecast.map((row) => row.day), DAY, slot.clientWidth);
  }
  const points = OUTCOMES.includes(name)
    ? past.map((row) => ({ date: row.on, value: row[name] == null ? null : 100 * row[name] }))
    : updates.map((row) => ({ date: row.date, value: row[name] }));
  const first = [updates[0].date, past[0]?.on ?? summary.on].sort()[0];
  return historyPlot(points, first, summary.on, OUTCOMES.includes(name) ? name : "");
}

function drawCandidate(parts) {
  parts.forecast.forEach(addRanges);
  for (const name of ["sources", "course"]) parts[name] = byOrigin(parts[name]);
  const forecast = parts.forecast.find((row) => row.day === DAY);
  const values = valuesOfSlots(parts, forecast);
  const has = (name) =>
    name in parts ? parts[name].length > 0 : Boolean(values[name]) || values[name] === 0;
  const each = (selector, act) => candidatePage.querySelectorAll(selector).forEach(act);

  candidatePage.replaceChildren(document.getElementById("candidate-page").content.cloneNode(true));
  each("[data-if]", (slot) => has(slot.dataset.if) || slot.remove());
  each("[data-unless]", (slot) => has(slot.dataset.unless) && slot.remove());
  each("[data-text]", (slot) => slot.append(formatted(slot.dataset.kind, values[slot.dataset.text])));
  for (const shape of ["d", "points"]) {
    each(`[data-${shape}]`, (slot) => slot.setAttribute(shape, values[slot.dataset[shape]]));
  }
  each("[data-plot]", (slot) => slot.append(plotOf(slot, parts, forecast)));
  each("[data-table]", (table) => {
    const rows = parts[table.dataset.table];
    for (const heading of [...table.tHead.rows[0].cells]) {
      if (rows.every((row) => (row[heading.dataset.name] ?? "") === "")) heading.remove();
    }
    fillTable(table, rows);
  });
  each("details", (results) => (results.open = !values.over_time || Boolean(values.outcome)));
  each(".actions button", (button) => button.addEventListener("click", () => print()));
  candidatePage.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

// Puts the reader, and the keyboard, back at the row that they opened.
function returnToRow({ roster, address, scroll }) {
  scrollTo(0, scroll);
  document.querySelector(`#${roster} a[href="${address}"]`)?.focus({ preventScroll: true });
}

function followAddress() {
  const named = /^#candidate-(\d+)$/.exec(location.hash);
  const alone = !reportPage.querySelector("section");
  const parts = named ? partsOf(Number(named[1])) : alone && partsOf();
  const open = Boolean(parts && parts.summary.length);
  const returning = !open && reportPage.hidden;
  [reportPage.hidden, candidatePage.hidden] = [open, !open];
  if (open) drawCandidate(parts);
  else if (returning && remembered.opened) returnToRow(remembered.opened);

  // A browser keeps titles in its history, so the name is only on the printed sheets.
  const { title, on } = candidatePage.dataset;
  document.title = open ? title.replace("{}", () => parts.summary[0].listing_id) : REPORT_TITLE;
  const heading = document.querySelector("main:not([hidden]) h1").textContent;
  const running = CSS.escape(`${heading}, ${on}`);
  document.documentElement.style.setProperty("--running-title", `"${running}"`);
  remember({});
}

reportPage.addEventListener("click", ({ target }) => {
  if (!target.matches(".roster td a")) return;
  const roster = target.closest(".roster").id;
  remember({ opened: { roster, address: target.hash, scroll: scrollY } });
});
addEventListener("hashchange", followAddress);
followAddress();
