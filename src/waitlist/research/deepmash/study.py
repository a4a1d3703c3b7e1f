"""Run the whole protocol on a stored cohort, and on an external one if there is one."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from waitlist.application.evaluation.external import also_in, input_notes, with_own_centres
from waitlist.application.evaluation.inspection import (
    Columns,
    leading,
    mean_effects,
    shuffled_drops,
)
from waitlist.application.log import log
from waitlist.application.rows import Rows
from waitlist.application.training.training_set import TrainingPlan, TrainingSet
from waitlist.application.training.validation import death_and_transplant
from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks, listing_rows
from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.ports.models import DEFAULT_MODEL, Backends, TrainedModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Floats, Table
from waitlist.research.deepmash import published
from waitlist.research.deepmash.population import Population, described
from waitlist.research.deepmash.protocol import (
    DEEPHIT,
    FEATURES,
    FOREST,
    LAST_MONTH,
    MONTHS,
    PAPER_MODELS,
    TEST_SHARE,
    Protocol,
    day_of,
    month_of,
)
from waitlist.research.deepmash.scoring import Tested, measure
from waitlist.research.deepmash.tuning import Development, Tried, tune
from waitlist.survival.folds import fold_numbers, held_out
from waitlist.survival.metrics.coherence import CAUSES
from waitlist.survival.metrics.follow_up import FollowUp
from waitlist.survival.metrics.horizon import cause_name

TEST, EXTERNAL = "test", "external"
#: Of each cause, so that the test set and every fold hold at least one.
FEWEST_EVENTS = 10


@attrs.frozen
class SamplePatient:
    """One test patient's curves, by model, in the shape (death or transplant, months from 1)."""

    outcome: str
    month: int
    curves: Mapping[str, Floats]


@attrs.frozen(eq=False, kw_only=True, repr=False)
class DeepMashStudy:
    """Everything that the study found."""

    cohort: str
    simulated: bool
    seed: int
    protocol: Protocol
    features: tuple[str, ...]
    days: tuple[int, ...]
    #: The stored cohort under "test", and any other under "external"; `tested` likewise.
    populations: Mapping[str, Population]
    development: int
    tuning: Sequence[Tried]
    tested: Mapping[str, Tested]
    importance: Mapping[str, Rows]
    effects: Rows
    samples: Sequence[SamplePatient]
    #: How the models took the external list's inputs.
    external_notes: tuple[str, ...]

    def results(self) -> dict[str, Any]:
        """What results.json holds. Only `published` is not from this run."""
        return {
            **attrs.asdict(self, recurse=False),
            "tested": {name: each.results() for name, each in self.tested.items()},
            "published": published.RESULTS,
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
    grouping = {**cohort.grouping, Outcome.LIVING_DONOR: Cause.TRANSPLANT}
    cohort = attrs.evolve(cohort, grouping=grouping)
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
    taught, tests = rows.take(~in_test), cohorts | {TEST: rows.take(in_test)}
    data = _development(taught, protocol.folds, seed)
    models, tuning = tune(backends, data, protocol, seed, progress)
    models[DEFAULT_MODEL] = _default_model(backends, taught.take(data.fold > 0), seed, progress)

    days = [day for day in map(day_of, MONTHS) if day in data.grid]
    grid = [day for day in data.grid if day <= days[-1]]
    features = {name: each.features(models[DEFAULT_MODEL].features) for name, each in tests.items()}
    tested: dict[str, Tested] = {}
    for name, each in tests.items():
        progress("Testing", len(tested), len(tests))
        tested[name] = measure(models, each, features[name], grid, days, protocol.bootstrap, seed)
    progress("Testing", len(tests), len(tests))

    own, seen = features[TEST], FollowUp.of(tests[TEST].days, tests[TEST].cause)
    inputs = {name: Columns((name,)) for name in models[DEEPHIT].features}
    chances = {
        name: partial(death_and_transplant, models[name], days=days) for name in PAPER_MODELS
    }
    importance = {
        name: shuffled_drops(each, inputs, own, seen, days, protocol.shuffles, seed, progress)
        for name, each in chances.items()
    }
    leaders = {name: inputs[name] for name in leading(importance[DEEPHIT])}
    reads = [name for model in models.values() for name in model.features]
    notes = input_notes(reads, features[EXTERNAL], taught.history) if external else ()
    log.info("deepmash study run", listings=len(rows), seed=seed)
    return DeepMashStudy(
        cohort=cohort.name,
        simulated=any(each.simulated for each in lists.values()),
        seed=seed,
        protocol=protocol,
        features=tuple(inputs),
        days=tuple(days),
        populations={name: described(selections[name].flow, cohorts[name]) for name in lists},
        development=len(taught),
        tuning=tuning,
        tested=tested,
        importance=importance,
        effects=mean_effects(chances[DEEPHIT], leaders, own),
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


def _development(rows: Landmarks, folds: int, seed: int) -> Development:
    fold = fold_numbers(rows.cause, folds, patient=rows.patient, seed=seed)
    reach = min(rows.days[fold != number].max() for number in range(folds))
    grid = [day for day in map(day_of, range(1, MONTHS[-1] + 1)) if day <= reach]
    if not grid:
        raise TooFewEvents(f"the study needs a month of follow-up, and there are {reach} days")
    inputs = rows.features().select(FEATURES)
    return Development(inputs, rows.days, rows.cause, rows.patient, fold, grid)


def _default_model(
    backends: Backends, rows: Landmarks, seed: int, progress: Progress
) -> TrainedModel:
    """Trained as `waitlist train` would, untuned, on as many patients as each other model."""
    plan = TrainingPlan(seed=seed)
    data = TrainingSet.of(backends, rows.history.take(rows.listing), plan)
    return data.fit(backends, plan, progress)


def _samples(
    models: Mapping[str, TrainedModel], rows: Landmarks, features: Table, seed: int
) -> list[SamplePatient]:
    """Two who died and two who were transplanted, drawn at random."""
    order = np.random.default_rng(seed).permutation(len(rows))
    picked = np.concatenate([order[rows.cause[order] == of][:2] for of in CAUSES])
    reach = min(models[name].horizon for name in (FOREST, DEEPHIT))
    days = [day for day in map(day_of, range(1, LAST_MONTH + 1)) if day <= reach]
    return [
        SamplePatient(
            cause_name(int(rows.cause[row])),
            max(1, month_of(int(rows.days[row]))),
            {
                n: models[n].incidence(features.take(row[None]), days)[0, :2]
                for n in (FOREST, DEEPHIT)
            },
        )
        for row in picked
    ]
