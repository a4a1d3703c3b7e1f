// Sorts and filters each roster. Only the first rows are drawn, so a long list stays quick.
"use strict";

const FIRST_ROWS = 15;
const MORE_ROWS = 100;
const WORDS = new Intl.Collator("en", { numeric: true }); // L2 comes before L10

const noFilters = () => ({ search: "", chosen: {}, least: {}, most: {} });

// A cell can hold several values, such as two reasons.
const valuesOf = (text) => text?.split("; ").filter(Boolean) ?? [];

// Without case, accents or the marks inside a name, so that "obrien" finds O'Brien.
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i" };
const searchable = (text) =>
  text
    .toLowerCase()
    .normalize("NFKD")
    .replace(/[\p{M}\p{P}ʼ`]/gu, "")
    .replace(/[^\0-~]/g, (letter) => PLAIN_LETTERS[letter] ?? letter);

function menuOf(label, values, chosen, place) {
  const none = new Option(place ? "or…" : `${label}: any`, "");
  const options = values.map((each) => new Option(each, each, false, each === chosen));
  const ariaLabel = place ? "Or another" : label;
  return element("select", { ariaLabel, autocomplete: "off" }, none, ...options);
}

// `view` is the one record of what the reader asked for. Controls and rows are both drawn from it.
class Roster {
  constructor(root) {
    this.root = root;
    this.table = root.querySelector("table");
    this.rows = new PackedTable(root.querySelector("script")).rows();
    this.view = remembered[root.id] ?? { ...noFilters(), limit: FIRST_ROWS };
    for (const row of this.rows) {
      const texts = Object.values(row).filter((value) => typeof value === "string");
      row.searched = searchable(texts.join("\n"));
    }

    this.on("[type=search]", "input", ({ value }) => (this.view.search = value));
    this.on("[type=number]", "input", ({ value, dataset: { end }, parentNode: { dataset } }) => {
      this.view[end][dataset.name] = value;
    });
    this.on(".choice", "input", (choice) => this.choose(choice));
    this.on("th", "click", (heading) => this.sortBy(heading.dataset.name));
    this.on(".more", "click", () => (this.view.limit += MORE_ROWS));
    this.on(".clear", "click", () => this.clear());
    addEventListener("beforeprint", () => root.checkVisibility() && this.drawRows(Infinity));
    addEventListener("afterprint", () => this.drawRows());

    this.drawControls();
    if (this.view.sort) this.sort();
    this.drawRows();
  }

  each(selector) {
    return [...this.root.querySelectorAll(selector)];
  }

  on(selector, event, change) {
    for (const control of this.each(selector)) {
      control.addEventListener(event, () => {
        change(control);
        remember({ [this.root.id]: this.view });
        this.drawRows();
      });
    }
  }

  clear() {
    Object.assign(this.view, noFilters());
    this.drawControls();
    this.root.querySelector("[type=search]").focus();
  }

  // The menu in use is kept, as a new one would forget the letters typed into it so far.
  choose(choice) {
    const menus = [...choice.children];
    this.view.chosen[choice.dataset.name] = [...new Set(menus.map((m) => m.value).filter(Boolean))];
    for (const menu of menus) if (!menu.value && menu !== document.activeElement) menu.remove();
    const [last, values] = [choice.lastElementChild, this.valuesToChoose(choice)];
    if (!last || (last.value && choice.children.length < values.length)) {
      choice.append(menuOf(choice.dataset.label, values, "", choice.children.length));
    }
  }

  // Numbers start with the largest and text with the first.
  sortBy(name) {
    const numeric = this.rows.some((row) => typeof row[name] === "number");
    const again = this.view.sort?.name === name;
    this.view.sort = { name, numeric, descending: again ? !this.view.sort.descending : numeric };
    this.sort();
  }

  // Missing values always come last.
  sort() {
    const { name, numeric, descending } = this.view.sort;
    const compare = numeric ? (a, b) => a - b : WORDS.compare;
    this.rows.sort(({ [name]: a }, { [name]: b }) => {
      if (a == null || b == null) return (a == null) - (b == null);
      return descending ? compare(b, a) : compare(a, b);
    });
    const order = descending ? "descending" : "ascending";
    for (const th of this.each("th")) th.ariaSort = th.dataset.name === name ? order : null;
  }

  // Each filter in force, with its name in words and the test that a row must pass.
  *filters() {
    const { search, chosen, least, most } = this.view;
    const words = searchable(search).split(/\s+/).filter(Boolean);
    if (words.length) {
      yield [`“${search.trim()}”`, (row) => words.every((word) => row.searched.includes(word))];
    }
    for (const { name, label } of this.each(".choice").map((choice) => choice.dataset)) {
      if (!chosen[name]?.length) continue;
      const hasOne = (row) => valuesOf(row[name]).some((value) => chosen[name].includes(value));
      yield [`${label}: ${chosen[name].join(" or ")}`, hasOne];
    }
    for (const { name, label, unit } of this.each(".range").map((range) => range.dataset)) {
      const shown = (row) => Number(((unit ? 100 : 1) * (row[name] ?? NaN)).toFixed(1));
      const [low, high] = [least[name], most[name]];
      if (low) yield [`${label} at least ${low}${unit}`, (row) => shown(row) >= Number(low)];
      if (high) yield [`${label} at most ${high}${unit}`, (row) => shown(row) <= Number(high)];
    }
  }

  drawControls() {
    this.root.querySelector("[type=search]").value = this.view.search;
    for (const box of this.each("[type=number]")) {
      box.value = this.view[box.dataset.end][box.parentNode.dataset.name] ?? "";
    }
    this.each(".choice").forEach((choice) => this.drawChoice(choice));
  }

  valuesToChoose({ dataset: { name } }) {
    const present = [...new Set(this.rows.map((row) => row[name]))].flatMap(valuesOf);
    return [...new Set([...(this.view.chosen[name] ?? []), ...present])].sort(WORDS.compare);
  }

  // A menu for each value chosen, and one more to add another.
  drawChoice(choice) {
    const { name, label } = choice.dataset;
    const [chosen, values] = [this.view.chosen[name] ?? [], this.valuesToChoose(choice)];
    const shown = [...chosen, ""].slice(0, values.length);
    choice.replaceChildren(...shown.map((value, place) => menuOf(label, values, value, place)));
    choice.hidden = !chosen.length && this.rows.every((row) => row[name] === this.rows[0][name]);
  }

  drawRows(limit = this.view.limit) {
    const filters = [...this.filters()];
    const matching = this.rows.filter((row) => filters.every(([, passes]) => passes(row)));
    const shown = matching.slice(0, limit);
    const [some, found, all] = [shown, matching, this.rows].map((rows) =>
      rows.length.toLocaleString("en"),
    );
    const named = filters.map(([words]) => words).join("; ");
    fillTable(this.table, shown);
    this.root.querySelector("output").textContent =
      `Showing ${some} of ${found}` + (named && `, filtered from ${all} by ${named}`);
    this.root.querySelector(".clear").hidden = !named;
    this.root.querySelector(".more").hidden = some === found;
  }
}

document.querySelectorAll(".roster").forEach((root) => new Roster(root));

// The style sheet leaves every other section off a printout while one is marked.
for (const button of document.querySelectorAll(".print-section")) {
  const marks = button.closest("section").classList;
  button.addEventListener("click", () => {
    marks.add("printed-alone");
    print();
  });
  addEventListener("afterprint", () => marks.remove("printed-alone"));
}
