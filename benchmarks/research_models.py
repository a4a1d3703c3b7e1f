"""DeepHit, the forest and CoxPH against other libraries, on simulated lists with known truth.

python -m benchmarks.research_models            # error and time, on every list
python -m benchmarks.research_models --timing   # time alone, on one list
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

import waitlist
from benchmarks import peers
from benchmarks.listing_rows import DAYS, Problem, draw

#: Simulator presets and seeds. None of them was used to choose a setting.
LISTS = [(preset, seed) for seed in (1, 2) for preset in ("scarce", "volatile", "single_centre")]

Model = Callable[[Problem, int], np.ndarray]


def ours(name: str, problem: Problem, seed: int) -> np.ndarray:
    model = waitlist.fit(problem.x, problem.days, problem.cause, model=name, seed=seed)
    return model.incidence(problem.x_new, DAYS)


MODELS: dict[str, Model] = {
    "deephit": partial(ours, "deephit"),
    "pycox DeepHit": peers.pycox_deephit,
    "rsf": partial(ours, "rsf"),
    "scikit-survival forests": peers.sksurv_forest,
    "comprisk forest": peers.comprisk_forest,
    "cox": partial(ours, "cox"),
    "CoxPHSurvivalAnalysis": peers.sksurv_cox,
}
PAIRS = [
    ("deephit", "pycox DeepHit"),
    ("rsf", "scikit-survival forests"),
    ("rsf", "comprisk forest"),
    ("cox", "CoxPHSurvivalAnalysis"),
]


def measure(name: str, problem: Problem, seed: int) -> list[float]:
    """Wall seconds, CPU seconds, and the RMSE for death and for transplant."""
    wall, cpu = time.perf_counter(), time.process_time()
    incidence = MODELS[name](problem, seed)
    figures = [time.perf_counter() - wall, time.process_time() - cpu, *problem.rmse(incidence)]
    print(name, np.round(figures, 4), file=sys.stderr, flush=True)
    return figures


def print_times(figures: dict[str, np.ndarray]) -> None:
    print("| Ours | Peer | Wall s, ours | peer | Faster by | CPU s, ours | peer | Faster by |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, peer in PAIRS:
        times = zip(figures[name].mean(axis=0)[:2], figures[peer].mean(axis=0), strict=False)
        cells = [f"{our:.2f} | {their:.1f} | {their / our:.1f}" for our, their in times]
        print(f"| {name} | {peer} | {' | '.join(cells)} |")


def print_errors(figures: dict[str, np.ndarray]) -> None:
    print("\n| Ours | Peer | Cause | RMSE, ours | peer | Difference | Range over the lists |")
    print("|---|---|---|--:|--:|--:|---|")
    for name, peer in PAIRS:
        for column, cause in enumerate(["death", "transplant"], 2):
            our, their = figures[name][:, column], figures[peer][:, column]
            change = our / their - 1
            print(
                f"| {name} | {peer} | {cause} | {our.mean():.4f} | {their.mean():.4f} "
                f"| {change.mean():+.1%} | {change.min():+.1%} to {change.max():+.1%} |"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timing", action="store_true")
    timing = parser.parse_args().timing
    warnings.filterwarnings("ignore", module="torchtuples")

    small = draw("registry", 0, rows=600, new_rows=10)
    for model in MODELS.values():  # imports and compilation are timed for nobody
        model(small, 0)
    measured = []
    for preset, seed in LISTS[:1] if timing else LISTS:
        problem = draw(preset, seed)
        measured.append([measure(name, problem, seed) for name in MODELS])

    figures = dict(zip(MODELS, np.swapaxes(measured, 0, 1), strict=True))
    print_times(figures)
    if not timing:
        print_errors(figures)


if __name__ == "__main__":
    main()
