"""How a way of training does on patients that it was not trained on, beside MELD 3.0 alone."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np

from waitlist.application.training.folds import NOBODY, Trainer, run_folds
from waitlist.domain.errors import BeyondFollowUp, TooFewEvents
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.outcomes import Cause, from_any_donor
from waitlist.domain.ports.models import Backends, CompetingRiskModel
from waitlist.domain.ports.progress import Progress
from waitlist.domain.table import Floats, Table
from waitlist.survival.folds import fold_numbers
from waitlist.survival.metrics import accuracy, ranking
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import FollowUp, Horizon, cause_name
from waitlist.survival.metrics.intervals import Resamples, paired

DAYS = (91, 365)
FOLDS = 5
#: Folds are held out in turn until this many patients have been, so a small list uses them all.
ENOUGH_PATIENTS = 400
#: One score needs few rows to learn what each of its values forecasts.
_MOST_MELD_ROWS = 30_000
_REPLICATES = 400


def train_and_validate(
    backends: Backends, rows: TrainingRows, trainer: Trainer, seed: int, progress: Progress
) -> tuple[CompetingRiskModel, dict[str, Any]]:
    """The model of all rows, and the `validation` of its card.

    That holds the `patients` held out, and `figures` by outcome and day. Where at least half of
    the rows have a MELD 3.0, every figure is on those rows.
    """
    rows = rows.in_canonical_order()
    meld3 = rows.about["meld3"]
    compared = np.isnan(meld3).mean() <= 0.5
    fold = fold_numbers(rows.cause, FOLDS, patient=rows.patient, seed=seed)
    count = min(FOLDS, -(-ENOUGH_PATIENTS * FOLDS // len(np.unique(rows.patient))))
    folds = [number for number in range(count) if rows.cause[fold != number].any()]
    ((model, *partial_models),) = run_folds(
        [trainer], rows, fold, held_out=[NOBODY, *folds], progress=progress
    )
    days = sorted({min(day, *(each.horizon for each in partial_models)) for day in DAYS})

    by_meld = attrs.evolve(rows, inputs=Table({"meld3": meld3}))
    ours, melds = np.full((2, len(rows), 2, len(days)), np.nan)
    for number, trained in zip(folds, partial_models, strict=True):
        held = fold == number
        ours[held] = _death_and_transplant(trained, rows.inputs.take(held), days)
        if compared:
            rival = _meld_model(backends, by_meld.take(~held))
            melds[held] = _death_and_transplant(rival, by_meld.inputs.take(held), days)

    tested = np.isin(fold, folds) & ~(np.isnan(meld3) & compared)
    rows, ours, melds = rows.take(tested), ours[tested], melds[tested] if compared else None
    figures = list(_figures(rows, days, ours, melds, seed))
    return model, {"patients": len(np.unique(rows.patient)), "figures": figures}


def _meld_model(backends: Backends, rows: TrainingRows) -> CompetingRiskModel:
    """Trained on a thinned sample that keeps the longest row, and so the horizon."""
    picked = np.arange(0, len(rows), 1 + len(rows) // _MOST_MELD_ROWS)
    thinned = rows.take(np.union1d(picked, rows.days.argmax()))
    return backends.train("meld3", thinned, settings={"networks": 0})


def _death_and_transplant(model: CompetingRiskModel, inputs: Table, days: list[int]) -> Floats:
    """In the shape (rows, 2, days). An outcome that the model never saw has no chance."""
    chances, none = model.chances(inputs, days), np.zeros((len(inputs), len(days)))
    return np.stack([chances.get(name, none) for name in ("death", "transplant")], axis=1)


def _figures(
    rows: TrainingRows, days: list[int], ours: Floats, melds: Floats | None, seed: int
) -> Iterator[dict[str, Any]]:
    """MELD 3.0 is ranked by the score itself, and given chances by a model of that score alone."""
    seen = FollowUp(rows.days.astype(float), from_any_donor(rows.cause), rows.weight)
    resamples = Resamples.of(rows.patient, _REPLICATES, seed)
    for of in (Cause.DEATH, Cause.TRANSPLANT):
        for place, day in enumerate(days):
            horizon, risk = Horizon(seen, of, day), ours[:, of - 1, place]
            measures: dict[str, Callable[[], Estimate] | None] = {
                "auc": partial(ranking.auc, horizon, risk),
                "meld3_auc": None,
                "brier": partial(accuracy.brier, horizon, risk),
                "meld3_brier": None,
                "no_model_brier": partial(accuracy.brier_null, horizon),
                "expected": partial(accuracy.expected, horizon, risk),
                "observed": partial(getattr, horizon, "observed"),
            }
            if melds is not None:
                measures["meld3_auc"] = partial(ranking.auc, horizon, rows.about["meld3"])
                measures["meld3_brier"] = partial(accuracy.brier, horizon, melds[:, of - 1, place])
            figure = {
                "outcome": cause_name(of),
                "day": day,
                "rows": len(rows),
                "events": len(rows.days[horizon.cases]),
                "listings": len(np.unique(rows.about["listing"][horizon.cases])),
            }
            for name, measure in measures.items():
                names = (name, f"{name}_low", f"{name}_high")
                figure |= zip(names, with_interval(measure, resamples), strict=True)
            if melds is not None:
                figure["against_meld3"] = _verdict(horizon, risk, melds[:, of - 1, place], rows)
            yield figure


def _verdict(horizon: Horizon, risk: Floats, by_meld: Floats, rows: TrainingRows) -> str:
    """Whether the 95% interval of the gain in Brier score lies above 0, below it, or across it."""
    try:
        gain = accuracy.brier(horizon, by_meld) - accuracy.brier(horizon, risk)
    except (BeyondFollowUp, TooFewEvents):
        return "unclear"
    interval = paired(gain, rows.patient)
    return "better" if interval.low > 0 else "worse" if interval.high < 0 else "unclear"


def with_interval(
    measure: Callable[[], Estimate] | None, resamples: Resamples
) -> list[float | None]:
    """A figure and its 95% limits, each None where it cannot be measured."""
    found = [np.nan] * 3
    with contextlib.suppress(BeyondFollowUp, TooFewEvents):
        if measure:
            estimate = measure()
            (interval,) = resamples.intervals([estimate])
            found = [estimate.value, interval.low, interval.high]
    return [None if np.isnan(value) else round(float(np.clip(value, 0, 1)), 5) for value in found]
