"""How a training plan does on patients that it was not trained on, beside MELD 3.0 alone."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from waitlist.application.training.training_set import TrainingPlan, TrainingSet
from waitlist.domain.errors import BeyondFollowUp, TooFewEvents
from waitlist.domain.forecast import chances_of
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.models import Backends, CompetingRiskModel, TrainedModel
from waitlist.domain.ports.progress import Progress
from waitlist.domain.table import Floats, Ints, Table
from waitlist.survival.folds import fold_numbers
from waitlist.survival.metrics import accuracy, ranking
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import FollowUp
from waitlist.survival.metrics.horizon import Horizon, cause_name

DAYS = (91, 365)
FOLDS = 5
#: Folds are held out in turn until this many patients have been, so a small list uses them all.
ENOUGH_PATIENTS = 400
#: One score needs few rows to learn what each of its values forecasts.
_MOST_MELD_ROWS = 30_000
_MELD_PLAN = TrainingPlan(model="meld3", settings={"networks": 0})


def validate(
    backends: Backends,
    data: TrainingSet,
    fit: Callable[[TrainingSet], TrainedModel],
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    """The `validation` of a model card: `patients` held out, and `figures` by outcome and day.

    Where at least half of the rows have a MELD 3.0, every figure is on those rows.
    """
    rows, scored = data.rows, ~np.isnan(data.meld3)
    compared = scored.mean() >= 0.5
    fold = fold_numbers(rows.cause, FOLDS, patient=rows.patient, seed=seed)
    folds = min(FOLDS, -(-ENOUGH_PATIENTS * FOLDS // len(np.unique(rows.patient))))
    reach = min(rows.days[fold != number].max() for number in range(folds))
    days = sorted({min(day, int(reach)) for day in DAYS})
    by_meld = attrs.evolve(data, inputs=Table({"meld3": data.meld3}))

    ours, melds = np.full((2, len(rows), 2, len(days)), np.nan)
    for number in range(folds):
        progress("Validating", number, folds)
        held, taught = fold == number, np.flatnonzero(fold != number)
        if not rows.cause[taught].any():
            continue
        ours[held] = death_and_transplant(fit(data.take(taught)), data.inputs.take(held), days)
        if compared:
            melds[held] = death_and_transplant(
                _meld_model(backends, by_meld.take(taught)), by_meld.inputs.take(held), days
            )
    progress("Validating", folds, folds)

    tested = ~np.isnan(ours[:, 0, 0]) & (scored | ~compared)
    cause = np.where(rows.cause == Cause.LIVING_DONOR, Cause.TRANSPLANT, rows.cause)
    seen = FollowUp(rows.days.astype(float), cause, rows.weight).take(tested)
    figures = [
        _figures(
            Horizon(seen, of, day),
            rows.listing[tested],
            ours[tested, of - 1, place],
            (data.meld3[tested], melds[tested, of - 1, place]) if compared else None,
        )
        for of in (Cause.DEATH, Cause.TRANSPLANT)
        for place, day in enumerate(days)
    ]
    return {"patients": len(np.unique(rows.patient[tested])), "figures": figures}


def _meld_model(backends: Backends, data: TrainingSet) -> TrainedModel:
    """Trained on a thinned sample that keeps the longest row, and so the horizon."""
    picked = np.arange(0, len(data.rows), 1 + len(data.rows) // _MOST_MELD_ROWS)
    return data.take(np.union1d(picked, data.rows.days.argmax())).fit(backends, _MELD_PLAN)


def death_and_transplant(model: CompetingRiskModel, inputs: Table, days: list[int]) -> Floats:
    """Death, and transplant from any donor, in the shape (rows, 2, days)."""
    chances = chances_of(model.incidence(inputs, days))
    return np.stack([chances["death"], chances["transplant"]], axis=1)


def _figures(
    horizon: Horizon, listing: Ints, risk: Floats, meld: tuple[Floats, Floats] | None
) -> dict[str, Any]:
    """MELD 3.0 is ranked by the score itself, and given chances by a model of that score alone."""
    return {
        "outcome": cause_name(horizon.of),
        "day": horizon.day,
        "events": len(np.unique(listing[horizon.cases])),
        "auc": _figure(lambda: ranking.auc(horizon, risk)),
        "meld3_auc": meld and _figure(lambda: ranking.auc(horizon, meld[0])),
        "brier": _figure(lambda: accuracy.brier(horizon, risk)),
        "meld3_brier": meld and _figure(lambda: accuracy.brier(horizon, meld[1])),
        "no_model_brier": _figure(lambda: accuracy.brier_null(horizon)),
        "expected": _figure(lambda: accuracy.expected(horizon, risk)),
        "observed": _figure(lambda: horizon.observed),
    }


def _figure(measure: Callable[[], Estimate]) -> float | None:
    try:
        return round(float(measure().value), 5)
    except (BeyondFollowUp, TooFewEvents):
        return None
