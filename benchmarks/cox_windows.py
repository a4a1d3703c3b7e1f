"""What windows of time add to CoxPH, on simulated patients whom it was not trained on.

python -m benchmarks.cox_windows
"""

from collections.abc import Iterator
from datetime import date

import numpy as np

import waitlist
from benchmarks.measuring import print_table
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.landmarks import LATTICE_DAYS, landmark_rows
from waitlist.domain.outcomes import from_any_donor
from waitlist.record.unstored import history_of
from waitlist_adapters.models import ModelBackends

SIZES, TESTED, SEEDS = (700, 3000), 3000, range(11, 15)
DAYS = [30, 365]
OUTCOMES = ("death", "transplant")
SETTINGS = {"Proportional": {"windows": []}, "Windows": {}}
WORLD = waitlist.SimulationSettings(centres=1, centre_effect=0)
BACKENDS = ModelBackends()


def figures(size: int, seed: int) -> Iterator[list[float]]:
    """For each setting: observed over expected, then the Brier score, by outcome and day.

    Everyone waiting is forecast every 60 days, whether or not their labs are fresh.
    """
    made = waitlist.simulate(size + TESTED, seed=seed, until=date(2024, 12, 31), settings=WORLD)
    history = history_of(made.extract)
    order = np.random.default_rng(seed).permutation(size + TESTED)
    taught = np.isin(history.patient, history.patient[order[:size]])
    rows = landmark_rows(history.take(~taught))
    rows = rows.take(rows.on.astype(np.int64) % LATTICE_DAYS == 0)
    cause = from_any_donor(rows.cause)
    observed = waitlist.metrics.aalen_johansen(rows.days, cause, DAYS)[:2]
    for settings in SETTINGS.values():
        plan = TrainingPlan(model="cox", settings=settings)
        model = plan.train(BACKENDS, plan.rows_of(BACKENDS, history.take(taught)))
        chances = model.chances(rows.features(model.features), DAYS)
        expected = np.array([chances[name].mean(axis=0) for name in OUTCOMES])
        briers = [
            waitlist.metrics.brier(rows.days, cause, chances[name][:, place], day=day, of=of)
            for of, name in enumerate(OUTCOMES, start=1)
            for place, day in enumerate(DAYS)
        ]
        yield [*(observed / expected).ravel(), *briers]


def main() -> None:
    cells = [f"{name}, {day} days" for name in OUTCOMES for day in DAYS]
    header = ["Listings", "Model", *(f"{m}: {c}" for m in ("O/E", "Brier") for c in cells)]
    table = []
    for size in SIZES:
        means = np.mean([list(figures(size, seed)) for seed in SEEDS], axis=0)
        for name, mean in zip(SETTINGS, means, strict=True):
            ratios, briers = np.split(mean, 2)
            written = [f"{each:.2f}" for each in ratios] + [f"{each:.4f}" for each in briers]
            table.append([f"{size:,}", name, *written])
    print_table(header, table)


if __name__ == "__main__":
    main()
