"""Measure a trial's forecasts beside scores, overall and by subgroup, and look inside the model."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any

import attrs
import numpy as np

from waitlist.application.evaluation.blocks import model_label
from waitlist.application.evaluation.compare import check_bootstrap, evaluate
from waitlist.application.evaluation.inspection import (
    leading,
    mean_effects,
    shuffled_drops,
)
from waitlist.application.evaluation.measures import WHOLE_CURVES
from waitlist.application.evaluation.result import ALL, Evaluation
from waitlist.application.evaluation.trials import Trial
from waitlist.application.log import log
from waitlist.application.rows import Rows
from waitlist.application.subgroups import subgroups_of
from waitlist.application.training.validation import death_and_transplant
from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.forecast import as_days, chance_column
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.progress import Progress
from waitlist.domain.review.inputs import inputs_of
from waitlist.domain.scores import Score
from waitlist.domain.table import NUMBER, Floats, Table
from waitlist.research.meld3.derivation.formula import DerivedScore
from waitlist.survival.metrics.follow_up import FollowUp

#: The days at which whole curves are read, beside the horizons.
_CURVE_DAYS = (3, 7, 14, 30, 61, 91, 137, 183, 274, 365, 548, 730, 1096, 1461)
_BY_SUBGROUP = ("observed", "expected", "observed_expected", "brier", "auc", "harrell_c")
#: Importance forecasts each row hundreds of times, so it takes a sample.
_MOST_INSPECTED = 3000


@attrs.frozen
class Questions:
    """What to measure. It is checked before any time is spent on training."""

    scores: Mapping[str, Score]
    #: Kept columns that hold another's score, or the stems of those that hold their forecasts.
    columns: Sequence[str]
    days: tuple[int, ...] = attrs.field(converter=as_days)
    bootstrap: int
    competing: bool | None

    def __attrs_post_init__(self) -> None:
        check_bootstrap(self.bootstrap)


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Assessment(Evaluation):
    """An `Evaluation` of stored listings, with how it was made and what the first model uses."""

    method: str
    cohort: str | None
    models: tuple[str, ...]
    rivals: tuple[str, ...]
    days: tuple[int, ...]
    simulated: bool
    #: Counts of what was tested, and the first and last day of a forecast.
    data: Mapping[str, int | date]
    #: In a backtest, the days on which the models were trained afresh.
    retrained_on: tuple[date, ...]
    notes: tuple[str, ...]
    importance: Rows
    effects: Rows

    @property
    def main_day(self) -> int:
        return _main_day(self.days)

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        own = attrs.asdict(self, recurse=False, filter=lambda field, _: field.name != "findings")
        return {**own, **self.tables()}


def assess(
    trial: Trial, asked: Questions, *, cohort: str | None, seed: int, progress: Progress
) -> Assessment:
    """Answer `asked` from the trial's forecasts."""
    rows, models = trial.rows, tuple(trial.rounds[0].models)
    at, notes = _within_reach(trial, asked.days)
    grid = sorted({*at, *(day for day in _CURVE_DAYS if day < at[-1])})
    cause = np.where(rows.cause == Cause.LIVING_DONOR, Cause.TRANSPLANT, rows.cause)
    follow_up = FollowUp.of(rows.days, cause, rows.weight)
    curves = {name: _forecasts(trial, name, grid) for name in models}
    rivals = {name: score(trial.features, capped=False) for name, score in asked.scores.items()}
    rivals |= {name: _from_columns(trial.features, name, at) for name in asked.columns}
    if clash := curves.keys() & rivals:
        raise InvalidValue(f"{min(clash)!r} names both a model and a rival; rename one")

    def measure(forecasts: Mapping[str, Floats], **options: Any) -> Evaluation:
        shared = {"patient": rows.patient, "weight": rows.weight, "competing": asked.competing}
        options |= shared | {"bootstrap": asked.bootstrap, "seed": seed, "progress": progress}
        return evaluate(forecasts, rows.days, cause, at, **options)

    on_days = {name: risk[:, :, np.isin(grid, at)] for name, risk in curves.items()} | rivals
    along = curves | {name: score for name, score in rivals.items() if score.ndim == 1}
    groups = subgroups_of(trial.features, rows.patient)
    by_subgroup = measure(on_days, subgroups=groups, metrics=_BY_SUBGROUP).findings
    findings = [
        *measure(on_days).findings,
        *measure(along, grid=grid, metrics=WHOLE_CURVES).findings,
        *(each for each in by_subgroup if (each.subgroup, each.level) != ALL),
    ]
    importance, effects = _inspect(trial, follow_up, _main_day(at), seed, progress)
    log.info("evaluated", method=trial.method, rows=len(rows))
    return Assessment(
        findings,
        asked.bootstrap,
        seed,
        method=trial.method,
        cohort=cohort,
        models=models,
        rivals=tuple(rivals),
        days=at,
        simulated=rows.history.simulated,
        data=_counts(trial),
        retrained_on=tuple(each.trained_until for each in trial.rounds if each.trained_until),
        notes=(*trial.notes, *notes, *_gaps(rivals), *_origins(asked.scores, trial)),
        importance=importance,
        effects=effects,
    )


def _main_day(days: Sequence[int]) -> int:
    """The horizon nearest the three months that MELD was made for."""
    return min(days, key=lambda day: abs(day - 91))


def _within_reach(trial: Trial, days: Sequence[int]) -> tuple[tuple[int, ...], list[str]]:
    """The days that every model can forecast, and why any other is left out."""
    if not len(trial.rows):
        raise TooFewEvents("nobody was waiting on any day of the test")
    reach = min(model.horizon for each in trial.rounds for model in each.models.values())
    reasons = [
        f"Day {day} is left out: it is beyond the {reach} days that a model was trained on."
        for day in days
        if day > reach
    ]
    if len(reasons) == len(days):
        raise BeyondFollowUp(f"a model was trained on only {reach} days; ask for an earlier day")
    return tuple(day for day in days if day <= reach), reasons


def _forecasts(trial: Trial, name: str, grid: list[int]) -> Floats:
    risks = np.empty((len(trial.rows), 2, len(grid)))
    for each in trial.rounds:
        if len(each.tested):
            rows = trial.features.take(each.tested)
            risks[each.tested] = death_and_transplant(each.models[name], rows, grid)
    return risks


def _from_columns(features: Table, name: str, days: Sequence[int]) -> Floats:
    """The column `name` as a score, or `name_death_30` and the like as chances."""
    numbers = {column for column in features.names if features[column].dtype == NUMBER}
    if name in numbers:
        return features[name]
    deaths, transplants = (
        [chance_column(f"{name}_{of}", day) for day in days] for of in ("death", "transplant")
    )
    if not numbers.issuperset(deaths):
        raise InvalidValue(
            f"the listings have no score {name!r} and no forecasts {', '.join(deaths)}; "
            "store those columns with `waitlist ingest --keep`"
        )
    causes = [deaths, transplants] if numbers.issuperset(transplants) else [deaths]
    return np.array([[features[column] for column in each] for each in causes]).transpose(2, 0, 1)


def _gaps(rivals: Mapping[str, Floats]) -> Iterator[str]:
    for name, values in rivals.items():
        lacking = np.isnan(values).reshape(len(values), -1).any(axis=1).sum()
        if lacking == len(values):
            yield f"{model_label(name)} is missing for every forecast, so it is not measured."
        elif lacking:
            yield (
                f"{model_label(name)} is missing for {lacking:,} of {len(values):,} forecasts, "
                "so it is measured and compared on the rest."
            )


def _origins(scores: Mapping[str, Score], trial: Trial) -> Iterator[str]:
    for name, score in scores.items():
        if not isinstance(score, DerivedScore):
            continue
        if score.simulated and not trial.rows.history.simulated:
            yield f"The score {name} was derived from simulated listings."
        else:
            yield f"If the score {name} was derived from these listings, its figures flatter it."


def _inspect(
    trial: Trial, follow_up: FollowUp, day: int, seed: int, progress: Progress
) -> tuple[Rows, Rows]:
    """Importance and effects of the first model, in the round with the most rows."""
    fullest = max(trial.rounds, key=lambda each: len(each.tested))
    model = next(iter(fullest.models.values()))
    rows = np.random.default_rng(seed).permutation(fullest.tested)[:_MOST_INSPECTED]
    features, chances = trial.features.take(rows), partial(death_and_transplant, model, days=[day])
    inputs = {one.name: one for one in inputs_of(model.features)}
    drops = shuffled_drops(
        chances, inputs, features, follow_up.take(rows), [day], seed=seed, progress=progress
    )
    return drops, mean_effects(chances, {n: inputs[n] for n in leading(drops)}, features)


def _counts(trial: Trial) -> dict[str, int | date]:
    rows = trial.rows
    first_rows = np.unique(rows.listing, return_index=True)[1]
    ended = np.bincount(rows.history.cause[rows.listing[first_rows]], minlength=len(Cause))
    return {
        "patients": len(np.unique(rows.patient)),
        "listings": len(first_rows),
        "forecasts": len(rows),
        "deaths": int(ended[Cause.DEATH]),
        "transplants": int(ended[Cause.TRANSPLANT] + ended[Cause.LIVING_DONOR]),
        "rounds": len(trial.rounds),
        "first_day": rows.on.min().item(),
        "last_day": rows.on.max().item(),
    }
