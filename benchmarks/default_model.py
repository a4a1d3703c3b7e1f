"""The default model against its peers, on simulated lists whose true risks are known.

    python -m benchmarks.default_model [today] [ceiling] [fit] [small] [timing]

With no argument every part but `timing` runs. The model was tuned on seeds below 10, and on the
presets `registry` and `mash` with variants of them; nothing here uses those seeds.
"""

import sys
import time
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial

import attrs
import numpy as np

import waitlist
from benchmarks.listing_rows import DAYS, Problem, draw
from benchmarks.measuring import duration, print_table, seconds_of
from benchmarks.peers import sksurv_cox, sksurv_forest
from waitlist.application.training.train import TrainingPlan, fit_history
from waitlist.application.training.validation import death_and_transplant
from waitlist.domain.features import features_on
from waitlist.domain.forecast import chances_of
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks, listing_rows
from waitlist.domain.table import DATE, Table
from waitlist.research.simulation import PRESETS, simulate
from waitlist_adapters.models import ModelBackends
from waitlist_adapters.models.encoding import Encoding

TODAY = date(2021, 3, 2)
LISTINGS = 17_551
WORLDS = {"registry": 11, "mash": 12, "single_centre": 13, "scarce": 14, "volatile": 15}
PEER_FEATURES = (
    "age", "female", "height_cm", "bmi", "diabetes", "karnofsky", "ascites", "dialysis",
    "bilirubin", "inr", "creatinine", "sodium", "albumin", "meld3", "blood_type", "centre",
)  # fmt: skip
TESTED_LISTINGS = 4_000
#: For each size of a small centre, how many such centres are trained in each world.
SMALL_CENTRES = {200: 8, 500: 4, 1_000: 3}

train = partial(fit_history, ModelBackends(), plan=TrainingPlan())


def today() -> None:
    header = ["List", "Waiting"]
    for outcome in ("Death", "Transplant"):
        header += [f"{outcome}: Cox", "forest", "default", "ratio"]
    print_table(header, (_today(preset, seed) for preset, seed in WORLDS.items()))


def _today(preset: str, seed: int) -> list[str]:
    """Mean squared errors, times 10,000, for everyone waiting on the last day."""
    simulated = simulate(LISTINGS, seed=seed, until=TODAY, settings=PRESETS[preset])
    history, waiting = History.of(simulated.extract), simulated.waiting
    now = features_on(history, waiting, np.full(len(waiting), TODAY, DATE))
    true = chances_of(simulated.incidence_at_end(DAYS))
    problem = _at_listing(history, now, np.stack([true["death"], true["transplant"]], axis=1))
    forecasts = (
        sksurv_cox(problem, seed),
        sksurv_forest(problem, seed),
        death_and_transplant(train(history), now, list(DAYS)),
    )
    row = [f"`{preset}`", f"{len(waiting):,}"]
    for cox, forest, ours in 1e4 * np.transpose([problem.rmse(f) ** 2 for f in forecasts]):
        row += [f"{cox:.1f}", f"{forest:.1f}", f"{ours:.1f}", f"{ours / min(cox, forest):.2f}"]
    return row


def _at_listing(history: History, now: Table, truth: np.ndarray) -> Problem:
    """Follow-up is cut at the last day forecast, which suits proportional hazards best."""
    rows = listing_rows(history).cut(max(DAYS))
    listed = rows.features().select(PEER_FEATURES)
    encoding = Encoding.fit(listed, rows.patient)
    used = [term.kind in ("number", "level") for term in encoding.terms]
    cause = np.where(rows.cause == waitlist.Cause.LIVING_DONOR, 2, rows.cause)
    x, x_new = (encoding.apply(features)[:, used] for features in (listed, now))
    return Problem(x, rows.days, cause, x_new, truth)


def ceiling() -> None:
    """How much of the error for death five times the listings would remove."""
    settings = attrs.evolve(PRESETS["mash"], centres=10)
    simulated = simulate(5 * LISTINGS, seed=16, until=TODAY, settings=settings)
    history, waiting = History.of(simulated.extract), simulated.waiting
    now = features_on(history, waiting, np.full(len(waiting), TODAY, DATE))
    truth = simulated.incidence_at_end(DAYS, paths=50)[:, 0]

    def row(listings: History) -> list[str]:
        error = train(listings).incidence(now, DAYS)[:, 0] - truth
        return [f"{len(listings):,}", f"{1e4 * np.mean(error**2):.1f}"]

    print_table(["Listings", "Death"], (row(history.take(slice(0, None, n))) for n in (25, 5, 1)))


def fit() -> None:
    print_table(
        ["List", "Processor time: forests", "default", "times faster"]
        + [f"{o} RMSE: {m}" for o in ("Death", "Transplant") for m in ("forests", "default")],
        (_fit(preset, WORLDS[preset]) for preset in ("mash", "single_centre", "volatile")),
    )


def _fit(preset: str, seed: int) -> list[str]:
    problem = draw(preset, seed)
    (slow, theirs), (quick, ours) = (
        _processor_time(partial(model, problem, seed)) for model in (sksurv_forest, _default)
    )
    errors = np.transpose([problem.rmse(theirs), problem.rmse(ours)]).ravel()
    times = [duration(slow), duration(quick), f"{slow / quick:.0f}"]
    return [f"`{preset}`", *times, *(f"{error:.4f}" for error in errors)]


def _default(problem: Problem, seed: int) -> np.ndarray:
    model = waitlist.fit(problem.x, problem.days, problem.cause, seed=seed)
    return model.incidence(problem.x_new, DAYS)


def _processor_time(work: Callable[[], object]) -> tuple[float, object]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def small() -> None:
    print_table(
        [
            *("List", "Listings", "Forecast on", "AUC: MELD 3.0", "default", "worst centre"),
            *("Observed/expected", "Slope"),
        ],
        (
            row
            for preset in ("single_centre", "scarce", "volatile", "plain")
            for row in _small(preset)
        ),
    )


def _small(preset: str) -> Iterator[list[str]]:
    """Centres cut from one list, tested on death by day 91 among other patients of that list."""
    pool = max(size * centres for size, centres in SMALL_CENTRES.items())
    settings = attrs.evolve(PRESETS[preset], centres=1)
    history = History.of(
        simulate(pool + TESTED_LISTINGS, seed=21, until=TODAY, settings=settings).extract
    )
    order = np.argsort(np.random.default_rng(21).permutation(len(history))[history.patient])
    tested = history.take(order[pool:])
    later = np.flatnonzero(tested.days > 183)
    tests = {
        "listing day": _scored(listing_rows(tested)),
        "day 183": _scored(Landmarks.at(tested, later, tested.listings["listed_on"][later] + 183)),
    }
    for size, centres in SMALL_CENTRES.items():
        models = [train(history.take(own)) for own in np.split(order[: size * centres], centres)]
        for name, (rows, features) in tests.items():
            seen = rows.days, rows.cause
            risks = [model.incidence(features, [91])[:, 0, 0] for model in models]
            aucs = [waitlist.metrics.auc(*seen, risk, 91) for risk in [features["meld3"], *risks]]
            fits = [waitlist.metrics.calibration(*seen, risk, 91, groups=1) for risk in risks]
            yield [
                *(f"`{preset}`", f"{size:,}", name),
                *(f"{auc:.3f}" for auc in (aucs[0], np.mean(aucs[1:]), min(aucs[1:]))),
                f"{np.median([fit.observed_expected for fit in fits]):.2f}",
                f"{np.median([fit.slope for fit in fits]):.2f}",
            ]


def _scored(rows: Landmarks) -> tuple[Landmarks, Table]:
    features = rows.features()
    scored = ~np.isnan(features["meld3"])
    return rows.take(scored), features.take(scored)


def timing() -> None:
    """Wall time, for a quiet machine. The forests use every core."""
    problem = draw("mash", WORLDS["mash"])
    ours = seconds_of(partial(_default, problem, 0), repeats=3)
    forests = seconds_of(partial(sksurv_forest, problem, 0))
    history = History.of(simulate(3_000, seed=31, until=TODAY).extract)
    model, one = train(history), history.take([0])
    features = partial(features_on, one, np.zeros(1, int), one.listings["listed_on"])
    row = features()
    print_table(
        ["Work", "Time"],
        [
            ["Forests: fit 17,551, forecast 4,000", duration(forests)],
            ["Default: the same", f"{duration(ours)}, {forests / ours:.0f} times faster"],
            ["Features of one listing", duration(seconds_of(features, 200))],
            [
                "Forecast and flags for one listing",
                duration(seconds_of(lambda: (model.incidence(row, DAYS), model.flags(row)), 200)),
            ],
        ],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (today, ceiling, fit, small, timing)}
    for name in sys.argv[1:] or list(parts)[:-1]:
        parts[name]()
