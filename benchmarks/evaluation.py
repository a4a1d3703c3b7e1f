"""Time `waitlist.evaluate` beside scikit-survival and comprisk, and time the DeepMASH study.

    python -m benchmarks.evaluation            # under two minutes
    python -m benchmarks.evaluation --study    # the whole study on 17,551 listings

The peers' times grow in proportion to the replicates, so each is timed on a few and scaled.
"""

import argparse
import tempfile
import time
import tracemalloc
from datetime import date
from pathlib import Path

import numpy as np

import waitlist
from benchmarks.intervals import draw
from benchmarks.measuring import WAITLIST, print_table, process_cost
from waitlist.research.simulation import PRESETS

ROWS, AT, CAUSES, REPLICATES = 17_551, [30, 91, 183, 365], (1, 2), 1000
UNTIL = date(2021, 3, 2)


def timed(work, repeats=1):
    """The least wall and CPU seconds of `repeats` runs."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.min(runs, axis=0)


def ours(sample, risk, **options):
    def work():
        waitlist.evaluate({"m": risk}, sample.days, sample.cause, AT, **options)

    return timed(work, repeats=3)


def scikit_survival(sample, risk, replicates=2):
    from sksurv.metrics import concordance_index_ipcw
    from sksurv.util import Surv

    def work():
        random = np.random.default_rng(0)
        for _ in range(replicates):
            rows = random.integers(ROWS, size=ROWS)
            for of in CAUSES:
                outcome = Surv.from_arrays(sample.cause[rows] == of, sample.days[rows])
                for column, day in enumerate(AT):
                    concordance_index_ipcw(outcome, outcome, risk[rows, of - 1, column], tau=day)

    return timed(work) * REPLICATES / replicates


def comprisk(sample, risk, replicates=50):
    from comprisk import score_cr

    def work(count):
        for of in CAUSES:
            given = {"m": risk[:, of - 1]}, sample.days, sample.cause, np.array(AT, float)
            score_cr(*given, cause=of, n_bootstrap=count, n_jobs=1, random_state=0)

    work(2)  # compiles
    return timed(lambda: work(replicates)) * REPLICATES / replicates


def print_speed():
    sample = draw(ROWS, np.random.default_rng(0))
    risk = sample.forecasts(AT)["first"]
    everything = ours(sample, risk)
    times = {
        "`waitlist.evaluate`, every metric": everything,
        "`waitlist.evaluate`, Uno's C": ours(sample, risk, metrics=["uno_c"]),
        "`waitlist.evaluate`, AUC and Brier": ours(sample, risk, metrics=["auc", "brier"]),
        "scikit-survival `concordance_index_ipcw`, looped": scikit_survival(sample, risk),
        "comprisk `score_cr`, AUC and Brier, one job": comprisk(sample, risk),
    }
    print_table(
        ["1,000 replicates", "Wall", "CPU", "CPU, against every metric"],
        (
            [name, f"{wall:,.2f} s", f"{cpu:,.2f} s", f"{cpu / everything[1]:,.1f}×"]
            for name, (wall, cpu) in times.items()
        ),
    )


def memory(rows):
    sample = draw(rows, np.random.default_rng(0))
    forecasts = {"m": sample.forecasts(AT)["first"]}
    tracemalloc.start()
    waitlist.evaluate(forecasts, sample.days, sample.cause, AT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{rows:,}", f"{peak / 1e6:,.0f} MB", f"{peak / rows / 1e3:.2f} kB"


def print_study():
    """The whole command, with an external cohort of the size of the paper's."""
    with tempfile.TemporaryDirectory() as name:
        own, other, out = (Path(name) / each for each in ("own.db", "other.db", "out"))
        for seed, (path, listings) in enumerate({own: ROWS, other: 167}.items(), 1):
            made = waitlist.simulate(listings, seed=seed, until=UNTIL, settings=PRESETS["mash"])
            with waitlist.connect(path) as centre:
                centre.ingest(made.extract)
        command = (WAITLIST, "study", "deepmash", "--db", own, "--external", other, "--out", out)
        print_table(
            [f"`waitlist study deepmash`, {ROWS:,} listings", "Wall, peak memory"],
            (
                [label, process_cost(*command, *options)[0]]
                for label, options in {"`--quick`": ["--quick"], "Full": []}.items()
            ),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", action="store_true", help="time the DeepMASH study instead")
    if parser.parse_args().study:
        print_study()
    else:
        print_speed()
        print_table(
            ["Rows", "Peak memory", "For each row"], map(memory, [ROWS, 4 * ROWS, 16 * ROWS])
        )


if __name__ == "__main__":
    main()
