// Draws a candidate's page from the template in candidate.html when the address names one.
"use strict";

const reportPage = document.getElementById("page");
const candidatePage = document.getElementById("candidate");
const DAY = Number(candidatePage.dataset.day);
const PARTS = [...document.querySelectorAll("script[id^=dossier-]")];

let dossier; // read on first use, as it is most of the file
let reportScroll = 0;

function partsOf(key) {
  dossier ??= new Map(PARTS.map((part) => [part.id.split("-")[1], new PackedTable(part)]));
  key ??= dossier.get("summary").keys[0];
  return Object.fromEntries([...dossier].map(([name, table]) => [name, table.rowsOf(key)]));
}

// Whole numbers that sum to 100. The largest remainders are the ones rounded up.
function outOf100(chances) {
  const counts = Object.fromEntries(OUTCOMES.map((name) => [name, Math.floor(100 * chances[name])]));
  const remainder = (name) => 100 * chances[name] - counts[name];
  const short = 100 - OUTCOMES.reduce((sum, name) => sum + counts[name], 0);
  const nearest = [...OUTCOMES].sort((a, b) => remainder(b) - remainder(a));
  for (const name of nearest.slice(0, short)) counts[name] += 1;
  return counts;
}

function addRanges(row) {
  for (const name of ["death", "transplant"]) {
    const [low, high] = [row[`${name}_low`], row[`${name}_high`]];
    if (low != null) row[`${name}_range`] = `${chance(low)} to ${chance(high)}`;
  }
}

// Inputs that came together share a row.
function byOrigin(sources) {
  const groups = new Map();
  for (const row of sources) {
    const together = `${row.date} ${row.origin}`;
    groups.set(together, [...(groups.get(together) ?? []), row]);
  }
  return [...groups.values()].map((rows) => ({
    ...rows[0],
    inputs: rows.map(({ input, value }) => `${input}: ${value}`).join("; "),
  }));
}

function textsOf(summary, forecast) {
  const texts = { ...summary, overdue: summary.labs === "overdue" };
  if (!forecast) return texts;
  const counts = outOf100(forecast);
  for (const name of OUTCOMES) {
    texts[name] = chance(forecast[name]);
    texts[`of_100_${name}`] = counts[name] ? `about ${counts[name]}` : "fewer than 1";
  }
  return {
    ...texts,
    death_range: forecast.death_range,
    transplant_range: forecast.transplant_range,
    death_before: summary.death_before == null ? null : chance(summary.death_before),
  };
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
  parts.sources = byOrigin(parts.sources);
  const forecast = parts.forecast.find((row) => row.day === DAY);
  const texts = textsOf(parts.summary[0], forecast);
  const has = (name) => Boolean(name in parts ? parts[name].length : texts[name]);
  const each = (selector, act) => candidatePage.querySelectorAll(selector).forEach(act);

  candidatePage.replaceChildren(document.getElementById("candidate-page").content.cloneNode(true));
  each("[data-if]", (slot) => has(slot.dataset.if) || slot.remove());
  each("[data-unless]", (slot) => has(slot.dataset.unless) && slot.remove());
  each("[data-text]", (slot) => (slot.textContent = texts[slot.dataset.text] ?? MISSING));
  each("[data-plot]", (slot) => slot.append(plotOf(slot, parts, forecast)));
  each("[data-table]", (table) => {
    const rows = parts[table.dataset.table];
    for (const heading of [...table.tHead.rows[0].cells]) {
      if (rows.every((row) => row[heading.dataset.name] == null)) heading.remove();
    }
    fillTable(table, rows);
  });
  each(".actions button", (button) => button.addEventListener("click", () => print()));
  candidatePage.querySelector("h1").focus({ preventScroll: true });
}

function followAddress() {
  const named = /^#candidate-(\d+)$/.exec(location.hash);
  const alone = !reportPage.querySelector("section");
  const parts = named ? partsOf(Number(named[1])) : alone && partsOf();
  const open = Boolean(parts && parts.summary.length);
  const returning = !open && reportPage.hidden;
  if (open && !reportPage.hidden) reportScroll = scrollY;
  [reportPage.hidden, candidatePage.hidden] = [open, !open];
  if (open) drawCandidate(parts);
  const title = document.querySelector("main:not([hidden]) h1").textContent;
  document.documentElement.style.setProperty("--running-title", `"${CSS.escape(title)}"`);
  if (open || returning) scrollTo(0, open ? 0 : reportScroll);
}

addEventListener("hashchange", followAddress);
followAddress();
