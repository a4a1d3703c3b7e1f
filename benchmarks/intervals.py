"""Do the intervals of `waitlist.evaluate` mean what they say? A simulation with known truth.

    python -m benchmarks.intervals [--lists 1000]

Hazards are constant and depend on three normal traits. Two forecasts, "first" and "second", each
lean on one of the two traits that drive death, so by symmetry they are equally good.
"""

import argparse
from collections import defaultdict

import attrs
import numpy as np

import waitlist
from benchmarks.measuring import print_table

DAY, GRID = 91, [30, 60, 91]
METRICS = [
    *("observed", "brier", "brier_gain", "auc", "harrell_c", "uno_c", "time_dependent_c"),
    *("observed_expected", "calibration_slope", "net_benefit", "cec", "cec_balanced"),
]
#: Patients, and rows for each.
DESIGNS = [(150, 1), (400, 1), (2000, 1), (1000, 3)]


@attrs.frozen
class Sample:
    days: np.ndarray
    cause: np.ndarray
    patient: np.ndarray
    #: By forecast, the daily hazards of death and transplant as (rows, 2).
    hazards: dict

    def forecasts(self, days):
        def incidence(hazards):
            total = hazards.sum(axis=1)[:, None, None]
            return hazards[:, :, None] / total * -np.expm1(-total * np.asarray(days))

        return {name: incidence(hazards) for name, hazards in self.hazards.items()}


def draw(patients, random, rows_each=1):
    """A patient's rows share one outcome, and differ by noise in the traits that rivals see."""
    traits = random.normal(size=(3, patients))
    death = 4e-4 * np.exp(0.7 * traits[0] + 0.7 * traits[1])
    transplant = 2e-3 * np.exp(0.35 * traits[0] + 0.35 * traits[1] + 0.5 * traits[2])
    ends = np.ceil(random.exponential(1 / (death + transplant)))
    cause = np.where(random.random(patients) < death / (death + transplant), 1, 2)
    lost = np.ceil(random.exponential(500, patients))

    patient = np.repeat(np.arange(patients), rows_each)
    seen = traits[:2, patient] + random.normal(0, 0.3, (2, len(patient)))
    guesses = {"truth": death[patient]}
    for name, (most, least) in {"first": seen, "second": seen[::-1]}.items():
        guesses[name] = 5e-4 * np.exp(0.7 * most + 0.1 * least)
    hazards = {name: np.column_stack([h, transplant[patient]]) for name, h in guesses.items()}
    days, cause = np.minimum(ends, lost), cause * (ends <= lost)
    return Sample(days[patient], cause[patient], patient, hazards)


def measure(sample, bootstrap, seed=0):
    """The findings for death (or for both causes), by model, rival and metric."""
    found = waitlist.evaluate(
        sample.forecasts(GRID),
        sample.days,
        sample.cause,
        at=[DAY],
        grid=GRID,
        patient=sample.patient,
        metrics=METRICS,
        thresholds=[0.1],
        bootstrap=bootstrap,
        seed=seed,
    )
    return {(f.model, f.rival, f.metric): f for f in found.findings if f.cause != "transplant"}


def true_values(random):
    """The mean of each figure over two million patients."""
    runs = [measure(draw(200_000, random), bootstrap=0) for _ in range(10)]
    return {key: np.mean([run[key].estimate for run in runs]) for key in runs[0]}


def trial(design, lists, truth, random):
    """How often each check held, among the lists that gave it an interval."""
    held = defaultdict(list)
    for seed in range(lists):
        found = measure(draw(design[0], random, design[1]), bootstrap=1000, seed=seed)
        for metric in METRICS:
            figure = ("no model" if metric == "observed" else "first", None, metric)
            for table, key in {"figure": figure, "gap": ("truth", "first", metric)}.items():
                if key in found and np.isfinite(found[key].low):
                    held[table, metric].append(found[key].low <= truth[key] <= found[key].high)
            equal = found.get(("first", "second", metric))
            if equal and np.isfinite(equal.low):
                held["equal", metric].append(not equal.low <= 0 <= equal.high)
        briers = {key[0]: f.estimate for key, f in found.items() if key[1:] == (None, "brier")}
        held["best", "brier"].append(min(briers, key=briers.get) == "truth")
    return {key: np.mean(results) for key, results in held.items()}


TABLES = {
    "figure": "95% interval of a figure covers the truth",
    "gap": "95% interval of a difference covers the truth",
    "equal": "Two equally good forecasts are found to differ",
    "best": "The true incidence scores best of four",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lists", type=int, default=1000, help="simulated lists per design")
    lists, random = parser.parse_args().lists, np.random.default_rng(0)
    truth = true_values(random)
    trials = [trial(design, lists, truth, random) for design in DESIGNS]
    incidence = truth["no model", None, "observed"]
    heads = [f"{n:,} × {each} ({n * incidence:.0f} deaths)" for n, each in DESIGNS]
    for table, title in TABLES.items():
        metrics = [metric for metric in METRICS if (table, metric) in trials[-1]]
        rows = ([f"`{m}`", *(f"{shares[table, m]:.1%}" for shares in trials)] for m in metrics)
        print_table([title, *heads], rows)


if __name__ == "__main__":
    main()
