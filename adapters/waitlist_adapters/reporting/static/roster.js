// Sorts and filters each roster. Only the first rows are drawn, so a long list stays quick.
"use strict";

const FIRST_ROWS = 15;
const MORE_ROWS = 100;
const WORDS = new Intl.Collator("en", { numeric: true }); // L2 comes before L10

class Roster {
  constructor(root) {
    this.table = root.querySelector("table");
    this.search = root.querySelector("input");
    this.choices = [...root.querySelectorAll("select")];
    this.count = root.querySelector("output");
    this.more = root.querySelector(".more");
    this.rows = new PackedTable(root.querySelector("script")).rows();
    this.limit = FIRST_ROWS;

    for (const row of this.rows) {
      const texts = Object.values(row).filter((value) => typeof value === "string");
      row.searched = texts.join("\n").toLowerCase();
    }
    this.choices.forEach((choice) => this.offerValues(choice));
    for (const heading of this.table.tHead.rows[0].cells) {
      heading.addEventListener("click", () => this.sortBy(heading));
    }
    root.querySelector(".controls").addEventListener("input", () => this.draw());
    this.more.addEventListener("click", () => this.draw((this.limit += MORE_ROWS)));
    addEventListener("beforeprint", () => root.checkVisibility() && this.draw(Infinity));
    addEventListener("afterprint", () => this.draw());
    this.draw();
  }

  offerValues(choice) {
    const values = new Set(this.rows.map((row) => row[choice.dataset.name]).filter(Boolean));
    for (const value of [...values].sort(WORDS.compare)) choice.append(new Option(value, value));
    choice.hidden = values.size < 2;
  }

  // Numbers start with the largest and text with the first. Missing values always come last.
  sortBy(heading) {
    const { name } = heading.dataset;
    const numeric = this.rows.some((row) => typeof row[name] === "number");
    const was = heading.getAttribute("aria-sort");
    const descending = was ? was === "ascending" : numeric;
    const compare = numeric ? (a, b) => a - b : WORDS.compare;
    this.rows.sort(({ [name]: a }, { [name]: b }) => {
      if (a == null || b == null) return (a == null) - (b == null);
      return descending ? compare(b, a) : compare(a, b);
    });
    this.table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    this.draw();
  }

  matching() {
    const words = this.search.value.toLowerCase().split(/\s+/);
    const chosen = this.choices.filter((choice) => choice.value);
    return this.rows.filter(
      (row) =>
        words.every((word) => row.searched.includes(word)) &&
        chosen.every((choice) => row[choice.dataset.name] === choice.value),
    );
  }

  draw(limit = this.limit) {
    const matching = this.matching();
    const shown = matching.slice(0, limit);
    const [some, found, all] = [shown, matching, this.rows].map((rows) =>
      rows.length.toLocaleString("en"),
    );
    fillTable(this.table, shown);
    this.count.textContent =
      `Showing ${some} of ${found}` + (found === all ? "" : `, filtered from ${all}`);
    this.more.hidden = some === found;
  }
}

document.querySelectorAll(".roster").forEach((root) => new Roster(root));
