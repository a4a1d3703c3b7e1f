"""Whether a programme that is like any other gets a ratio of 1, and how long its page takes.

python -m benchmarks.programme [--models 4] [--centres 15] [--listings 1500]

Each model is trained on 8,000 simulated listings, and imported by centres of the same world.
"""

import argparse
import time
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import waitlist
from waitlist_adapters.reporting.html import render

WORLD = waitlist.SimulationSettings(centres=1, centre_effect=0)


def centre_of(path: Path, listings: int, seed: int) -> waitlist.Centre:
    centre = waitlist.connect(path)
    centre.ingest(
        waitlist.simulate(listings, seed=seed, until=date.today(), settings=WORLD).extract
    )
    return centre


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"models": 4, "centres": 15, "listings": 1500}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    results, seconds = [], []
    for model in range(given.models):
        with TemporaryDirectory() as name:
            folder = Path(name)
            with centre_of(folder / "source.db", 8000, model) as source:
                source.train()
                source.export_model(folder / "model")
            for number in range(given.centres):
                seed = 1000 * (model + 1) + number
                with centre_of(folder / f"{number}.db", given.listings, seed) as centre:
                    centre.import_model(folder / "model")
                    began = time.process_time()
                    results.append(centre.programme())
                    render("programme/page", results[-1])
                    seconds.append(time.process_time() - began)

    for measure in ("death_or_too_sick", "transplant", "first_year_death"):
        rows = [row for result in results for row in result if row["measure"] == measure]
        observed, expected = (sum(row[name] for row in rows) for name in ("events", "expected"))
        covered = sum(row["ratio_low"] <= 1 <= row["ratio_high"] for row in rows)
        signals = sum(bool(r.cusums[measure].signal_on) for r in results if measure in r.cusums)
        print(
            f"{measure}: {observed} observed, {expected:.0f} expected, {observed / expected:.3f}; "
            f"{covered} of {len(rows)} intervals hold 1; {signals} CUSUM signals"
        )
    print(f"The page takes {np.median(seconds):.2f} CPU seconds.")


if __name__ == "__main__":
    main()
