"""Measure held-out forecasts beside scores, overall and by subgroup, and inspect the model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from itertools import product
from typing import Any

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.evaluation import by_group, inspection, measures
from waitlist.application.evaluation.compare import check_bootstrap, evaluate
from waitlist.application.evaluation.designs import BY_CENTRE, Validation
from waitlist.application.evaluation.result import (
    ALL,
    RATIO,
    SLOPE,
    WITHOUT_TRANSPLANT,
    Caveat,
    Evaluation,
    Finding,
)
from waitlist.application.evaluation.untransplanted import (
    MOST_UNMATCHED,
    Untransplanted,
    untransplanted,
)
from waitlist.application.rows import Rows
from waitlist.application.subgroups import USUAL, subgroups_of
from waitlist.application.training.plan import TrainingPlan, described
from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.forecast import as_days, chance_column, main_day
from waitlist.domain.landmarks import Landmarks
from waitlist.domain.outcomes import Cause, any_donor
from waitlist.domain.ports.models import CompetingRiskModel
from waitlist.domain.ports.progress import Progress
from waitlist.domain.review.inputs import inputs_of
from waitlist.domain.scores import MELD_FAMILY, Score
from waitlist.domain.table import NUMBER, Floats, Table
from waitlist.survival.hazards import single_cause_risk
from waitlist.survival.metrics.follow_up import FollowUp, cause_name

#: The days at which whole curves are read, beside the horizons.
_CURVE_DAYS = (3, 7, 14, 30, 61, 91, 137, 183, 274, 365, 548, 730, 1096, 1461)
_BY_SUBGROUP = (
    *("observed", "expected", "observed_expected", "calibration_slope"),
    *("brier", "auc", "harrell_c"),
)
_WITHOUT_TRANSPLANT = (*_BY_SUBGROUP[:-1], measures.CURVE)
_CAUSES = (Cause.DEATH, Cause.TRANSPLANT)
#: Importance forecasts each row hundreds of times, so it takes a sample.
_MOST_INSPECTED, _SHUFFLES = 2000, 8


@attrs.frozen(kw_only=True)
class WhatToMeasure:
    """What to measure. It is checked before any time is spent on training."""

    scores: Mapping[str, Score]
    #: Kept columns that hold another's score, or the stems of those that hold their forecasts.
    columns: Sequence[str]
    days: tuple[int, ...] = attrs.field(converter=as_days)
    subgroups: Sequence[str]
    bootstrap: int
    competing: bool | None
    seed: int

    def __attrs_post_init__(self) -> None:
        check_bootstrap(self.bootstrap)


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Assessment(Evaluation):
    """An `Evaluation` of stored listings, with how it was made and what the first model uses."""

    method: str
    cohort: str | None
    #: What the models learned from: "landmark" or "listing" rows, and any chosen predictors.
    kind_of_rows: str
    predictors: tuple[str, ...]
    models: tuple[str, ...]
    rivals: tuple[str, ...]
    days: tuple[int, ...]
    simulated: bool
    #: Counts of what was tested, and the first and last day of a forecast.
    data: Mapping[str, int | date]
    #: In a backtest, the days on which the models were trained afresh.
    retrained_on: tuple[date, ...]
    caveats: tuple[Caveat, ...]
    importance: Rows
    shuffles: int = _SHUFFLES
    effects: Rows
    #: When centres are held out, each figure pooled over them, with its heterogeneity.
    pooled: Rows
    #: By day, how well those left waiting stand for the transplanted. See `untransplanted`.
    reweighting: Rows
    #: Each tested row, with what followed and what was forecast for it. It names patients.
    forecasts: Rows

    @property
    def main_day(self) -> int:
        return main_day(self.days)

    @property
    def calibration_checks(self) -> list[Finding]:
        """The first model's ratios and slopes that the page shows with an interval.

        Those are the whole list's on every day, and each subgroup's on the main day.
        """
        return [
            each
            for each in self.findings
            if (each.model, each.rival) == (self.models[0], None)
            and each.metric in (RATIO, SLOPE)
            and (each.day == self.main_day or (each.subgroup, each.level) == ALL)
            and not np.isnan(each.low)
        ]

    def results(self) -> dict[str, Any]:
        """What results.json holds: nothing about any one patient."""
        own = attrs.asdict(self, recurse=False)
        del own["findings"], own["forecasts"]
        return {**own, **self.tables()}


def assess(
    validation: Validation,
    asked: WhatToMeasure,
    plan: TrainingPlan,
    *,
    cohort: str | None,
    progress: Progress,
) -> Assessment:
    """Answer `asked` from the validation's forecasts. `plan` is that of its first model."""
    validation = attrs.evolve(validation, rows=_counting_any_donor(validation.rows))
    rows, models = validation.rows, tuple(validation.folds[0].models)
    at, too_far = _within_reach(validation, asked.days)
    grid = sorted({*at, *(day for day in _CURVE_DAYS if day < at[-1])})
    follow_up = FollowUp.of(rows.days, rows.cause, rows.weight)
    curves = {name: _forecast(validation, name, partial(_incidence, days=grid)) for name in models}
    rivals = {
        name: score(validation.features, capped=False) for name, score in asked.scores.items()
    }
    rivals |= {name: _from_columns(validation.features, name, at) for name in asked.columns}
    if clash := curves.keys() & rivals:
        raise InvalidValue(f"{min(clash)!r} names both a model and a rival; rename one")
    scores = {name: values for name, values in rivals.items() if values.ndim == 1}
    names = [*asked.subgroups, *["centre"] * (validation.method == BY_CENTRE)]
    groups = subgroups_of(validation.features, rows.patient, names)
    measure = partial(
        evaluate,
        patient=rows.patient,
        bootstrap=asked.bootstrap,
        seed=asked.seed,
        progress=progress,
    )

    findings: list[Finding] = []
    exported = {
        f"{name}_{cause_name(of)}": risk[:, of - 1, np.isin(grid, at)]
        for name, risk in curves.items()
        for of in _CAUSES
    }
    for metrics, censored in measures.by_estimand(asked.competing):
        read = single_cause_risk if censored else np.asarray
        along = {name: read(risk)[:, : len(_CAUSES)] for name, risk in curves.items()}
        on_days = {name: risk[:, :, np.isin(grid, at)] for name, risk in along.items()}
        for name, of in product(models, _CAUSES) if censored else ():
            exported[f"{name}_{cause_name(of)}_others_censored"] = on_days[name][:, of - 1]
        on_days |= {name: r if name in scores else read(r) for name, r in rivals.items()}
        ask = partial(
            measure,
            days=rows.days,
            cause=rows.cause,
            at=at,
            weight=rows.weight,
            competing=asked.competing,
        )
        whole_curves = metrics & {*measures.WHOLE_CURVES}
        findings += ask(on_days, metrics=metrics - whole_curves).findings
        findings += ask(along | scores, grid=grid, metrics=whole_curves).findings
        apart = ask(on_days, subgroups=groups, metrics=metrics & {*_BY_SUBGROUP}).findings
        findings += [each for each in apart if (each.subgroup, each.level) != ALL]

    chances = {name: risk[:, :, np.isin(grid, at)] for name, risk in curves.items()} | rivals
    counts = by_group.EventCounts(follow_up, chances, at)
    findings = list(by_group.with_exact_intervals(findings, counts, groups))
    pooled = Rows()
    if validation.method == BY_CENTRE:
        pooled = by_group.pooled(findings, counts, validation.features["centre"])

    untreated = _without_transplant(validation, at)
    reweighted = list(untransplanted(rows, at)) if untreated else []
    for place, each in enumerate(reweighted):
        own = {name: risk[:, [place]] for name, risk in untreated.items()}
        findings += _if_no_organ_came(partial(measure, own | scores), each)
    if untreated:
        exported |= {f"{name}_{WITHOUT_TRANSPLANT}": risk for name, risk in untreated.items()}
        weights = [each.follow_up.weight for each in reweighted]
        exported["weight_without_transplant"] = np.column_stack(weights)

    importance, effects = _inspect(validation, follow_up, main_day(at), asked.seed, progress)
    alike = [name for name in asked.subgroups if name not in groups and asked.subgroups != USUAL]
    unpooled = validation.method == BY_CENTRE and np.isnan(pooled["estimate"]).all()
    log.info("evaluated", method=validation.method, rows=len(rows))
    return Assessment(
        findings,
        asked.bootstrap,
        asked.seed,
        method=validation.method,
        cohort=cohort,
        kind_of_rows=plan.rows,
        predictors=plan.predictors,
        models=models,
        rivals=tuple(rivals),
        days=at,
        simulated=rows.history.simulated,
        data=_counts(validation),
        retrained_on=tuple(each.trained_until for each in validation.folds if each.trained_until),
        caveats=(
            *validation.caveats,
            *too_far,
            *_gaps(rivals),
            *_origins(asked.scores, validation),
            *(Caveat("one group", name=name) for name in alike),
            *[Caveat("not pooled")] * bool(unpooled),
            *[Caveat("others censored")] * (asked.competing is False),
            *(
                Caveat("too few untransplanted", day=each.day, unmatched=each.unmatched)
                for each in reweighted
                if each.unmatched > MOST_UNMATCHED
            ),
        ),
        importance=importance,
        effects=effects,
        pooled=pooled,
        reweighting=Rows.of_records(
            {"day": each.day, "unmatched": each.unmatched, "effective_rows": each.effective_rows}
            for each in reweighted
        ),
        forecasts=_held_out(validation, at, exported, scores),
    )


def _counting_any_donor(rows: Landmarks) -> Landmarks:
    history = attrs.evolve(rows.history, grouping=any_donor(rows.history.grouping))
    cause = np.where(rows.cause == Cause.CENSORED, rows.cause, history.cause[rows.listing])
    return attrs.evolve(rows, history=history, cause=cause)


def _within_reach(
    validation: Validation, days: Sequence[int]
) -> tuple[tuple[int, ...], list[Caveat]]:
    """The days that every model can forecast, and why any other is left out."""
    if not len(validation.rows):
        raise TooFewEvents("nobody was waiting on any day of the test")
    reach = min(model.horizon for each in validation.folds for model in each.models.values())
    if days[0] > reach:
        raise BeyondFollowUp(f"a model was trained on only {reach} days; ask for an earlier day")
    beyond = [Caveat("too far", day=day, reach=reach) for day in days if day > reach]
    return tuple(day for day in days if day <= reach), beyond


def _forecast(
    validation: Validation, name: str, of: Callable[[CompetingRiskModel, Table], Floats]
) -> Floats:
    """What each row's own model gives for it."""
    rounds = [each for each in validation.folds if len(each.tested)]
    parts = [of(each.models[name], validation.features.take(each.tested)) for each in rounds]
    return np.concatenate(parts)[np.argsort(np.concatenate([each.tested for each in rounds]))]


def _incidence(model: CompetingRiskModel, rows: Table, days: Sequence[int]) -> Floats:
    """Death, transplant from any donor and other removal, in the shape (rows, 3, days)."""
    chances, never = model.chances(rows, days), np.zeros((len(rows), len(days)))
    return np.stack([chances.get(name, never) for name in ("death", "transplant", "other")], 1)


def _without_transplant(validation: Validation, days: Sequence[int]) -> dict[str, Floats]:
    """The risk without a transplant, from each model that gives it."""

    def risk(model: CompetingRiskModel, rows: Table) -> Floats:
        lacking = np.full((len(rows), len(days)), np.nan)
        return model.chances(rows, days).get(WITHOUT_TRANSPLANT, lacking)

    probe = validation.features.take(slice(1))
    giving = [n for n, m in validation.folds[0].models.items() if np.isfinite(risk(m, probe)).all()]
    return {name: _forecast(validation, name, risk) for name in giving}


def _if_no_organ_came(measure: Callable[..., Evaluation], rows: Untransplanted) -> list[Finding]:
    seen = rows.follow_up
    found = measure(
        seen.days, seen.cause, [rows.day], weight=seen.weight, metrics=_WITHOUT_TRANSPLANT
    )
    findings = [
        attrs.evolve(each, cause=WITHOUT_TRANSPLANT, other_causes="weighted out")
        for each in found.findings
    ]
    if rows.unmatched > MOST_UNMATCHED:
        return [each.withheld("too few sick people stayed untransplanted") for each in findings]
    return findings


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


def _gaps(rivals: Mapping[str, Floats]) -> Iterator[Caveat]:
    for name, values in rivals.items():
        if lacking := int(np.isnan(values).reshape(len(values), -1).any(axis=1).sum()):
            yield Caveat("rival missing", name=name, lacking=lacking, rows=len(values))


def _origins(scores: Mapping[str, Score], validation: Validation) -> Iterator[Caveat]:
    """A derived score says whether its listings were simulated."""
    for name, score in scores.items():
        if (simulated := getattr(score, "simulated", None)) is not None:
            made_up = simulated and not validation.rows.history.simulated
            yield Caveat("score simulated" if made_up else "score derived", name=name)


def _inspect(
    validation: Validation, follow_up: FollowUp, day: int, seed: int, progress: Progress
) -> tuple[Rows, Rows]:
    """Importance and effects of the first model, in the fold with the most rows."""
    fullest = max(validation.folds, key=lambda each: len(each.tested))
    model = next(iter(fullest.models.values()))
    rows = np.random.default_rng(seed).permutation(fullest.tested)[:_MOST_INSPECTED]
    features, incidence = validation.features.take(rows), partial(_incidence, model)
    inputs = {one.name: one for one in inputs_of(model.features)}
    drops = inspection.shuffled_drops(
        lambda given: inspection.censoring_others(incidence, day, given)[:, : len(_CAUSES)],
        *(inputs, features, follow_up.take(rows), [day], _SHUFFLES, seed, progress),
    )
    leading = {name: inputs[name] for name in inspection.leading(drops)}
    return drops, inspection.mean_effects(
        lambda given: incidence(given, [day])[:, : len(_CAUSES)], leading, features
    )


def _held_out(
    validation: Validation,
    days: Sequence[int],
    by_day: Mapping[str, Floats],
    scores: Mapping[str, Floats],
) -> Rows:
    fold = np.zeros(len(validation.rows), dtype=np.int64)
    for number, each in enumerate(validation.folds, 1):
        fold[each.tested] = number
    columns = {
        chance_column(name.replace(" ", "_"), day): values[:, place]
        for name, values in by_day.items()
        for place, day in enumerate(days)
    }
    rows = described(validation.rows, validation.features).assign(fold=fold, **columns)
    taken = set(rows.names) - set(MELD_FAMILY)
    return rows.assign(**{name + "_score" * (name in taken): v for name, v in scores.items()})


def _counts(validation: Validation) -> dict[str, int | date]:
    rows = validation.rows
    first_rows = np.unique(rows.listing, return_index=True)[1]
    ended = np.bincount(rows.history.cause[rows.listing[first_rows]], minlength=len(Cause))
    return {
        "patients": len(np.unique(rows.patient)),
        "listings": len(first_rows),
        "forecasts": len(rows),
        "deaths": int(ended[Cause.DEATH]),
        "transplants": int(ended[Cause.TRANSPLANT]),
        "rounds": len(validation.folds),
        "first_day": rows.on.min().item(),
        "last_day": rows.on.max().item(),
    }
