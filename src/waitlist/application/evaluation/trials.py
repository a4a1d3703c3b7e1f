"""Forecasts for outcomes that the model has not seen: by cross-validation and by backtest."""

from collections.abc import Mapping, Sequence
from datetime import date

import attrs
import numpy as np

from waitlist.application.training.training_set import TrainingPlan, TrainingSet, training_rows
from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.features import features_on
from waitlist.domain.fields import kept
from waitlist.domain.history import History
from waitlist.domain.landmarks import Landmarks, listing_rows
from waitlist.domain.ports.models import Backends, CompetingRiskModel
from waitlist.domain.ports.progress import Progress
from waitlist.domain.table import DATE, Bools, Dates, Ints, Table
from waitlist.survival.folds import fold_numbers

#: More rows than this are sampled. Their patients, not their number, set the intervals' width.
MOST_TEST_ROWS = 40_000
#: A backtest forecasts the whole list this often, or less often if that gives too many rows.
CENSUS_DAYS = 30


@attrs.frozen
class Entrants:
    """The models to train, by name. None may learn from the kept columns of `rivals`."""

    backends: Backends
    plans: Mapping[str, TrainingPlan]
    rivals: Sequence[str] = ()

    def training_set(self, history: History, plan: TrainingPlan) -> TrainingSet:
        own, hidden = kept([*history.listings.names, *history.updates.names]), []
        for rival in self.rivals:
            stems = (f"{rival}_death_", f"{rival}_transplant_")
            if not (columns := [name for name in own if name == rival or name.startswith(stems)]):
                raise InvalidValue(
                    f"no kept column is named {rival} or {rival}_death_30 and the like; "
                    "store a rival's columns with `waitlist ingest --keep`"
                )
            hidden += columns
        blind = attrs.evolve(
            history, listings=history.listings.drop(*hidden), updates=history.updates.drop(*hidden)
        )
        return TrainingSet.of(self.backends, blind, plan)

    def trained_on(self, history: History) -> dict[str, CompetingRiskModel]:
        return {
            name: self.training_set(history, plan).fit(self.backends, plan)
            for name, plan in self.plans.items()
        }


@attrs.frozen(eq=False)
class Round:
    """Models by name, and the rows of the trial that they never saw."""

    models: Mapping[str, CompetingRiskModel]
    tested: Ints
    #: In a backtest, the last day that the models knew of.
    trained_until: date | None = None


@attrs.frozen(eq=False)
class Trial:
    """Test rows with their features. Each row belongs to one round."""

    method: str
    rows: Landmarks
    features: Table
    rounds: Sequence[Round]
    notes: Sequence[str] = ()


def cross_validation(
    entrants: Entrants,
    history: History,
    *,
    folds: int,
    seed: int,
    progress: Progress,
) -> Trial:
    """Train on all folds of patients but one and test on that one, in turn."""
    check_has_events(history)
    backends, plans = entrants.backends, entrants.plans
    fold = fold_numbers(history.cause, folds, patient=history.patient, seed=seed)
    rows = training_rows(history, next(iter(plans.values()))).sample(MOST_TEST_ROWS, seed)
    models: list[dict[str, CompetingRiskModel]] = [{} for _ in range(folds)]
    for place, (name, plan) in enumerate(plans.items()):
        data = entrants.training_set(history, plan)
        for number, trained in enumerate(models):
            progress("Training", place * folds + number, len(plans) * folds)
            trained[name] = data.take(fold[data.rows.listing] != number).fit(backends, plan)
    progress("Training", len(plans) * folds, len(plans) * folds)
    tested = (np.flatnonzero(fold[rows.listing] == number) for number in range(folds))
    rounds = list(map(Round, models, tested))
    return Trial("cross-validation", rows, rows.features(_needed(rounds)), rounds)


def backtest(
    entrants: Entrants,
    history: History,
    *,
    start: date | None,
    trainings: int,
    progress: Progress,
) -> Trial:
    """Replay the list from `start`: retrain at even intervals, and forecast everyone waiting.

    Each model and each forecast is made from `History.until` its day, as in live use.
    """
    if trainings < 1:
        raise InvalidValue(f"a backtest must train at least once, not {trainings} times")
    check_has_events(history)
    history = listing_rows(history).history  # without the updates that announce an outcome
    census = _census_days(history, start)
    periods = [days.tolist() for days in np.array_split(census, trainings) if len(days)]

    rounds, listings, tables, count = [], [], [], 0
    for number, days in enumerate(periods):
        progress("Replaying the list", number, len(periods))
        past = history.until(days[0])
        check_has_events(past, f" by {days[0]}; start the backtest later")
        models = entrants.trained_on(past)
        needed = [name for model in models.values() for name in model.features]
        waiting = [np.flatnonzero(_followed_from(history, day)) for day in days]
        tables += [_as_known(history, *each, needed) for each in zip(waiting, days, strict=True)]
        listings += waiting
        tested = np.arange(count, count := count + sum(map(len, waiting)))
        rounds.append(Round(models, tested, days[0]))
    progress("Replaying the list", len(periods), len(periods))
    features = Table.concat(tables)
    rows = Landmarks.at(history, np.concatenate(listings), features["on"])
    return Trial("backtest", rows, features, rounds)


def check_has_events(history: History, advice: str = "; ingest some, or widen the cohort") -> None:
    if not len(history) or not history.cause.any():
        raise TooFewEvents(f"there are no listings with an outcome{advice}")


def _needed(rounds: Sequence[Round]) -> list[str]:
    return [name for each in rounds for model in each.models.values() for name in model.features]


def _census_days(history: History, start: date | None) -> Dates:
    """Evenly spaced days from `start`, by default the day by which half the listings were made."""
    listed_on = history.listings["listed_on"]
    first = np.sort(listed_on)[len(history) // 2] if start is None else np.datetime64(start, "D")
    last = history.end.max()
    waited = (history.end - np.maximum(listed_on, first)).astype(np.int64).clip(0).sum()
    if not waited:
        raise InvalidValue(f"follow-up ends on {last}, so a backtest cannot start on {first}")
    step = max(CENSUS_DAYS, -(-int(waited) // MOST_TEST_ROWS))
    return np.arange(first, last, step, dtype=DATE)


def _followed_from(history: History, day: date) -> Bools:
    return history.waiting_on(day) & (history.end > np.datetime64(day))


def _as_known(history: History, rows: Ints, day: date, needed: Sequence[str]) -> Table:
    known = history.take(rows).until(day)
    return features_on(known, np.arange(len(rows)), np.full(len(rows), day, DATE), needed)
