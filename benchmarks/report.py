"""How fast the team's report is built, and how fast it opens and filters in Chromium.

python -m benchmarks.report [LISTINGS...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright

import waitlist

END = date(2024, 12, 31)
#: Listings, of whom about a tenth are waiting at the end.
SIZES = (4_000, 116_000)
RUNS_DAYS_AGO = (180, 150, 120, 90, 60, 30, 7, 0)

#: Milliseconds from a change until the frame after the one that shows it.
TIMED = """async (change) => {
  const start = performance.now();
  eval(change);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""
CHANGES = (
    """const box = document.querySelector(".roster input");
       box.value = "mash"; box.dispatchEvent(new Event("input", {bubbles: true}))""",
    """document.querySelector("th[data-name=listing_id]").click()""",
    """history.replaceState(null, "", document.querySelector("td a").href); followAddress()""",
)


def trained_model(folder):
    """One model for both sizes, as training is not what is timed here."""
    with waitlist.connect(folder / "training.db") as centre:
        centre.ingest(waitlist.simulate(3_000, seed=1, until=END - timedelta(181)).extract)
        centre.train()
        centre.export_model(folder / "model.safetensors")
    return folder / "model.safetensors"


def scored_store(listings, model, path):
    with waitlist.connect(path) as centre:
        centre.ingest(waitlist.simulate(listings, seed=0, until=END).extract)
        centre.import_model(model)
        return [len(centre.score(on=END - timedelta(ago))) for ago in RUNS_DAYS_AGO][-1]


def build(database, out):
    """Wall and CPU seconds of the whole command in a new process."""
    program = "from waitlist_adapters.cli import main; main()"
    command = [sys.executable, "-c", program, "report", "--db", database, "--out", out]
    command += ["--on", str(END)]
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    spent = [end - start for start, end in zip(before, os.times(), strict=True)]
    return spent[4], spent[2] + spent[3]


def in_browser(path):
    """Milliseconds to load, filter, sort, and open the first candidate."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        return [1000 * (time.perf_counter() - start), *(page.evaluate(TIMED, c) for c in CHANGES)]


def main():
    print("| Waiting | Build, wall | Build, CPU | Page | Load | Filter | Sort | First candidate |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model = trained_model(folder)
        for listings in map(int, sys.argv[1:] or SIZES):
            database, page = folder / f"{listings}.db", folder / str(listings) / "index.html"
            waiting = scored_store(listings, model, database)
            wall, cpu = build(database, page.parent)
            times = " | ".join(f"{taken:,.0f} ms" for taken in in_browser(page))
            size = page.stat().st_size / 1e6
            print(f"| {waiting:,} | {wall:.1f} s | {cpu:.1f} s | {size:.1f} MB | {times} |")


if __name__ == "__main__":
    main()
