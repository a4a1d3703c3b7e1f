"""Run the whole protocol on a stored cohort, and on an external one if there is one."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.evaluation.designs import also_in, input_caveats, with_own_centres
from waitlist.application.evaluation.inspection import (
    ColumnGroup,
    leading,
    mean_effects,
    shuffled_drops,
)
from waitlist.application.evaluation.result import Caveat
from waitlist.application.rows import Rows
from waitlist.application.training.folds import run_folds
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks, TrainingRows, listing_rows
from waitlist.domain.outcomes import Cause, any_donor
from waitlist.domain.ports.models import (
    DEFAULT_MODEL,
    Backends,
    CompetingRiskModel,
    HasSingleCauseRisk,
)
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Floats, Ints, Table
from waitlist.research.deepmash.population import PUBLISHED, CohortDescription, described
from waitlist.research.deepmash.protocol import (
    DEEPHIT,
    FEATURES,
    FOREST,
    LAST_MONTH,
    MONTHS,
    PAPER_MODELS,
    TEST_SHARE,
    Protocol,
    Settings,
    day_of,
    month_ends,
)
from waitlist.research.deepmash.scoring import HeldOutResults, mean_concordance, measure, risk_alone
from waitlist.survival.folds import fold_numbers, held_out
from waitlist.survival.metrics.coherence import CAUSES
from waitlist.survival.metrics.follow_up import FollowUp, cause_name

TEST, EXTERNAL = "test", "external"
#: The study needs this many events of each cause, so that every fold and the test set has one.
FEWEST_EVENTS = 10


@attrs.frozen
class TuningTrial:
    """One trial of a model, with the validation C-index of each fold."""

    model: str
    #: Where it departs from the protocol's `fixed` settings.
    settings: Settings
    c_by_fold: tuple[float, ...]
    #: The fold, from 1, whose model was kept; None if other settings were chosen.
    kept_fold: int | None


@attrs.frozen
class SamplePatient:
    """A test patient, without an identifier or a date."""

    outcome: str
    month: int
    #: The patient's values at listing, rounded.
    features: Mapping[str, str | float | None]
    #: As (death or transplant, months from 1): DeepHit's incidence, and the forests' single risks.
    curves: Mapping[str, Floats]


@attrs.frozen(eq=False, kw_only=True, repr=False)
class DeepMashStudy:
    """Everything that the study found."""

    cohort: str
    simulated: bool
    seed: int
    protocol: Protocol
    features: tuple[str, ...]
    #: The paper's features that nobody has, or whose values at listing the source overwrote.
    features_lacking: tuple[str, ...]
    days: tuple[int, ...]
    #: The stored cohort under "test", and any other under "external"; `tested` likewise.
    populations: Mapping[str, CohortDescription]
    #: Whether the cohort keeps other removals as a cause; `mash` censors them.
    others_compete: bool
    development: int
    tuning: Sequence[TuningTrial]
    tested: Mapping[str, HeldOutResults]
    importance: Mapping[str, Rows]
    effects: Rows
    samples: Sequence[SamplePatient]
    #: How the models took the external list's inputs.
    external_notes: tuple[Caveat, ...]
    published: Mapping[str, Any] = PUBLISHED

    def results(self) -> dict[str, Any]:
        """What results.json holds. Only `published` is not from this run."""
        return {
            **attrs.asdict(self, recurse=False),
            "tested": {name: each.results() for name, each in self.tested.items()},
        }


def study_deepmash(
    backends: Backends,
    history: History,
    cohort: Cohort,
    protocol: Protocol,
    *,
    external: History | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> DeepMashStudy:
    """Split by patient, tune on the 90%, and test the chosen models on the rest."""
    grouping = any_donor(cohort.grouping)
    cohort = attrs.evolve(cohort, grouping=grouping, only_from_listing=True)
    lists = {TEST: history} | (
        {} if external is None else {EXTERNAL: with_own_centres(external, history)}
    )
    _check_lists(lists)
    selections = {name: cohort.select(each) for name, each in lists.items()}
    cohorts = {name: listing_rows(each.history) for name, each in selections.items()}
    _check_sizes(cohorts, cohort.name)

    rows = (
        cohorts[TEST].sample(protocol.most_listings or len(history), seed).cut(day_of(LAST_MONTH))
    )
    in_test = held_out(rows.cause, TEST_SHARE, patient=rows.patient, seed=seed)
    development, tests = rows.take(~in_test), cohorts | {TEST: rows.take(in_test)}
    fold = fold_numbers(development.cause, protocol.folds, patient=development.patient, seed=seed)
    grid = _first_year(development, fold)
    models, tuning = _tune(backends, development, fold, grid, protocol, seed, progress)
    models[DEFAULT_MODEL] = _default_model(backends, development.take(fold > 0), seed, progress)

    days = [day for day in map(day_of, MONTHS) if day in grid]
    grid = [day for day in grid if day <= days[-1]]
    features = {name: each.features(models[DEFAULT_MODEL].features) for name, each in tests.items()}
    tested: dict[str, HeldOutResults] = {}
    for name, each in tests.items():
        progress("Testing", len(tested), len(tests))
        tested[name] = measure(models, each, features[name], grid, days, protocol.bootstrap, seed)
    progress("Testing", len(tests), len(tests))

    own, seen = features[TEST], FollowUp.of(tests[TEST].days, tests[TEST].cause)
    inputs = {name: ColumnGroup((name,)) for name in models[DEEPHIT].features}
    importance = {
        name: shuffled_drops(
            partial(risk_alone, models[name], days=days),
            *(inputs, own, seen, days, protocol.shuffles, seed, progress),
        )
        for name in PAPER_MODELS
    }
    leaders = {name: inputs[name] for name in leading(importance[DEEPHIT])}
    reads = [name for model in models.values() for name in model.features]
    notes = input_caveats(reads, features[EXTERNAL], development.history) if external else ()
    log.info("deepmash study run", listings=len(rows), seed=seed)
    return DeepMashStudy(
        cohort=cohort.name,
        simulated=any(each.simulated for each in lists.values()),
        seed=seed,
        protocol=protocol,
        features=tuple(inputs),
        features_lacking=tuple(name for name in FEATURES if name not in inputs),
        days=tuple(days),
        populations={name: described(selections[name].flow, cohorts[name]) for name in lists},
        others_compete=Cause.OTHER in grouping.values(),
        development=len(development),
        tuning=tuning,
        tested=tested,
        importance=importance,
        effects=mean_effects(
            lambda each: models[DEEPHIT].incidence(each, days)[:, :2], leaders, own
        ),
        samples=_samples(models, tests[TEST], own, seed),
        external_notes=tuple(notes),
    )


def _check_lists(lists: Mapping[str, History]) -> None:
    if not all(map(len, lists.values())):
        raise TooFewEvents("there are no listings to study; ingest some first")
    if EXTERNAL in lists and lists[TEST].simulated and not lists[EXTERNAL].simulated:
        raise InvalidValue("models trained on simulated listings cannot forecast real candidates")
    if EXTERNAL in lists and (shared := also_in(lists[EXTERNAL], lists[TEST]).sum()):
        raise InvalidValue(
            f"{shared:,} external listings are also in the stored list, which the models are "
            "trained on; take them out of the external list"
        )


def _check_sizes(cohorts: Mapping[str, Landmarks], name: str) -> None:
    deaths, transplants = np.bincount(cohorts[TEST].cause, minlength=3)[1:3]
    if min(deaths, transplants) < FEWEST_EVENTS:
        raise TooFewEvents(
            f"the study needs at least {FEWEST_EVENTS} deaths and {FEWEST_EVENTS} transplants, and "
            f"the cohort {name} has {deaths} and {transplants}"
        )
    if EXTERNAL in cohorts and not len(cohorts[EXTERNAL]):
        raise TooFewEvents(f"no external listing is in the cohort {name}")


def _first_year(rows: Landmarks, fold: Ints) -> list[int]:
    """The ends of the first twelve months, as far as every fold's model will reach."""
    reach = min(rows.days[fold != number].max() for number in np.unique(fold))
    if not (grid := month_ends(MONTHS[-1], reach)):
        raise TooFewEvents(f"the study needs a month of follow-up, and there are {reach} days")
    return grid


def _tune(
    backends: Backends,
    development: Landmarks,
    fold: Ints,
    grid: list[int],
    protocol: Protocol,
    seed: int,
    progress: Progress,
) -> tuple[dict[str, CompetingRiskModel], list[TuningTrial]]:
    """Choose each model's settings by the mean C-index over the folds, and keep its best fold."""
    inputs = development.features().select(FEATURES).drop(*development.history.overwritten)
    rows = TrainingRows(
        inputs=inputs, days=development.days, cause=development.cause, patient=development.patient
    )
    models, tried = {}, []
    for name, trials in protocol.trials.items():
        trainers = [
            partial(backends.train, name, seed=seed, settings={**protocol.fixed[name], **each})
            for each in trials
        ]
        fits = run_folds(
            trainers,
            rows,
            fold,
            judge=lambda model, held: (model, mean_concordance(model, held, grid)),
            progress=progress,
            label=f"Tuning {name}",
        )
        c = np.array([[concordance for _, concordance in by_fold] for by_fold in fits])
        best = int(np.nansum(c, axis=1).argmax())
        best_fold = int(np.nan_to_num(c[best]).argmax())
        models[name] = fits[best][best_fold][0]
        tried += [
            TuningTrial(name, each, tuple(c[at].tolist()), best_fold + 1 if at == best else None)
            for at, each in enumerate(trials)
        ]
    return models, tried


def _default_model(
    backends: Backends, rows: Landmarks, seed: int, progress: Progress
) -> CompetingRiskModel:
    """Train the default model as `waitlist train` would, on as many patients as the others had."""
    plan = TrainingPlan(seed=seed)
    return plan.train(backends, plan.rows_of(backends, rows.history.take(rows.listing)), progress)


def _samples(
    models: Mapping[str, CompetingRiskModel], rows: Landmarks, features: Table, seed: int
) -> list[SamplePatient]:
    """Two who died and two who were transplanted, drawn at random."""
    order = np.random.default_rng(seed).permutation(len(rows))
    picked = np.concatenate([order[rows.cause[order] == of][:2] for of in CAUSES])
    days = month_ends(LAST_MONTH, min(models[name].horizon for name in (FOREST, DEEPHIT)))
    ends, features = month_ends(LAST_MONTH, day_of(LAST_MONTH)), features.take(picked)
    forest = cast(HasSingleCauseRisk, models[FOREST]).single_cause_risk(features, days)
    deephit = models[DEEPHIT].incidence(features, days)
    return [
        SamplePatient(
            cause_name(int(rows.cause[row])),
            int(np.searchsorted(ends, rows.days[row])) + 1,
            {name: _rounded(value) for name, value in own.items()},
            {FOREST: forest[at, :2], DEEPHIT: deephit[at, :2]},
        )
        for at, (row, own) in enumerate(
            zip(picked, features.select(models[DEEPHIT].features).records(), strict=True)
        )
    ]


def _rounded(value: Any) -> Any:
    return round(value, 0 if value >= 10 else 1) if isinstance(value, float) else value
