"""Rows to train and test on: a listing on some day, and what followed."""

from collections.abc import Iterable, Sequence
from typing import Self

import attrs
import numpy as np

from waitlist.domain.features import features_on
from waitlist.domain.fields import ANNOUNCES_OUTCOME, recorded
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import (
    DATE,
    TEXT,
    Column,
    Dates,
    Floats,
    Ints,
    Table,
    days_between,
    factorize,
    rank_in_run,
    run_starts,
)

#: Days between the calendar dates on which everyone waiting gives a row.
LATTICE_DAYS = 60


@attrs.frozen(eq=False)
class Landmarks:
    """Listing `listing[i]` of `history` on day `on[i]` ended `days[i]` later by `cause[i]`."""

    history: History
    listing: Ints
    on: Dates
    days: Ints
    cause: Ints
    #: A row's weight is below 1 if it comes soon after another, which it mostly repeats.
    weight: Floats

    @classmethod
    def at(cls, history: History, listing: Ints, on: Dates) -> Self:
        """The given listings on the given days, followed to their end."""
        days = days_between(on, history.end[listing]).astype(np.int64)
        return cls(history, listing, on, days, history.cause[listing], np.ones(len(listing)))

    def __len__(self) -> int:
        return len(self.listing)

    @property
    def patient(self) -> Ints:
        return self.history.patient[self.listing]

    def features(self, needed: Sequence[str] = ()) -> Table:
        return features_on(self.history, self.listing, self.on, needed)

    def last_features(self, needed: Sequence[str]) -> Table:
        """The features of every listing in the history, on the last full day that it waited."""
        history = self.history
        on = np.maximum(
            history.end - (history.cause > 0).astype(int), history.listings["listed_on"]
        )
        return features_on(history, np.arange(len(history)), on, needed)

    def with_inputs(self, inputs: Table, features: Table) -> "TrainingRows":
        """These rows as a model is given them. `inputs` are some of their `features`."""
        return TrainingRows(
            inputs=inputs,
            days=self.days,
            cause=self.cause,
            patient=self.patient,
            weight=self.weight,
            causes=int(np.max(self.history.cause, initial=Cause.OTHER)),
            about=features.select(["on", "age", "meld3"]).assign(listing=self.listing),
        )

    def take(self, rows: Column) -> Self:
        columns = ("listing", "on", "days", "cause", "weight")
        return attrs.evolve(self, **{name: getattr(self, name)[rows] for name in columns})

    def sample(self, most: int, seed: int) -> Self:
        """At most `most` rows, chosen with no regard to what followed them."""
        if len(self) <= most:
            return self
        # The rows are lined up by name and day, so the order of the listings does not matter.
        names = self.history.listings.select(["source", "listing_id"]).columns.values()
        lined_up = np.lexsort((self.on, _ranks(names)[self.listing]))
        chosen = np.random.default_rng(seed).choice(lined_up, most, replace=False)
        return self.take(np.sort(chosen))

    def cut(self, horizon: int) -> Self:
        """Censor whatever came more than `horizon` days after its row."""
        cause = np.where(self.days > horizon, Cause.CENSORED, self.cause)
        return attrs.evolve(self, days=np.minimum(self.days, horizon), cause=cause)


@attrs.frozen(eq=False, kw_only=True)
class TrainingRows:
    """What a model learns from: each row's inputs, and the days until it ended by its cause."""

    inputs: Table = attrs.field(factory=Table)
    #: Whole days, from 0.
    days: Ints
    #: 0 for censored, else 1 to `causes`. A cause may have no events.
    cause: Ints
    #: Each row's patient. Folds must keep a patient's rows together.
    patient: Ints = attrs.field(default=attrs.Factory(lambda r: np.arange(len(r)), takes_self=True))
    weight: Floats = attrs.field(default=attrs.Factory(lambda r: np.ones(len(r)), takes_self=True))
    causes: int = attrs.field(
        default=attrs.Factory(lambda r: int(r.cause.max(initial=1)), takes_self=True)
    )
    #: Of a waiting list's rows, in order of listing and day: `listing` (its row in the history),
    #: `on`, `age` and `meld3`. None of it is an input. Empty for a caller's own arrays.
    about: Table = attrs.field(factory=Table)
    #: For a model that learns one step at a time: by `listing`, the inputs on its last full day.
    last_inputs: Table = attrs.field(factory=Table)

    def __len__(self) -> int:
        return len(self.days)

    @property
    def horizon(self) -> int:
        return int(self.days.max())

    def take(self, rows: Column) -> Self:
        return attrs.evolve(
            self,
            inputs=self.inputs.take(rows),
            about=self.about.take(rows),
            **{name: getattr(self, name)[rows] for name in ("days", "cause", "patient", "weight")},
        )

    def in_canonical_order(self) -> Self:
        """Order and number the rows by what they hold, and not by the order in which they came.

        Every random choice of training then falls on the same patients whatever that order was.
        A patient's rows stay together, and a listing's rows in order of their days.
        """
        day = self.about.select(["on"]).columns.values()
        rank = _ranks([*day, self.days, self.cause, self.weight, *self.inputs.columns.values()])
        patient = _renumbered(self.patient, rank)
        if "listing" not in self.about:
            return attrs.evolve(self, patient=patient).take(np.lexsort((rank, patient)))
        listing = _ranks([patient, _renumbered(self.about["listing"], rank)])
        former = self.about["listing"][np.unique(listing, return_index=True)[1]]
        renumbered = attrs.evolve(
            self,
            patient=patient,
            about=self.about.assign(listing=listing),
            last_inputs=self.last_inputs.take(former),
        )
        return renumbered.take(np.lexsort((rank, listing)))


def _ranks(keys: Iterable[Column]) -> Ints:
    """Number the rows by the first key, then by the next where those tie, and so on."""
    rank = np.zeros(1, np.int64)
    for key in keys:
        if key.dtype == TEXT:
            codes, values = factorize(key)
            key = np.unique_inverse([str(value) for value in values])[1][codes]
        within = np.unique(key, return_inverse=True)[1]
        distinct, rank = np.unique(rank * len(key) + within, return_inverse=True)
        if len(distinct) == len(key):
            break
    return rank


def _renumbered(group: Ints, rank: Ints) -> Ints:
    """Number the groups by the ranks of their rows."""
    group = np.unique_inverse(group)[1]
    first = np.full(group.max() + 1, len(rank))
    np.minimum.at(first, group, rank)
    return np.lexsort((np.bincount(group, rank), first)).argsort()[group]


def listing_rows(history: History) -> Landmarks:
    """Each listing that was followed from the day it was made, even if it ended that day."""
    listed_on = history.listings["listed_on"]
    followed = np.flatnonzero(history.entry == listed_on)
    return Landmarks.at(without_hindsight(history), followed, listed_on[followed])


def landmark_rows(history: History) -> Landmarks:
    """Each listing on its first day at risk, on each day with an update, and on a lattice of dates.

    Whether a day gives a row, and its weight, depend only on what was known by then. After the
    first day, the day on which a listing ends gives no row.
    """
    history = without_hindsight(history)
    entry = history.entry
    lattice_listing, lattice_on = _lattice(entry, history.end)
    listing = np.concatenate([history.updates["listing"], lattice_listing])
    on = np.concatenate([history.updates["date"], lattice_on])
    waiting = (on > entry[listing]) & (on < history.end[listing])
    at_risk = np.flatnonzero(entry <= history.end)
    listing = np.concatenate([at_risk, listing[waiting]])
    on = np.concatenate([entry[at_risk], on[waiting]])

    order = np.lexsort((on, listing))
    order = order[run_starts(listing[order], on[order])]
    rows = Landmarks.at(history, listing[order], on[order])
    since_previous = days_between(np.roll(rows.on, 1), rows.on)
    weight = np.where(run_starts(rows.listing), 1, np.sqrt(since_previous.clip(1) / LATTICE_DAYS))
    return attrs.evolve(rows, weight=weight)


def _lattice(listed_on: Dates, end: Dates) -> tuple[Ints, Dates]:
    first = listed_on.astype(np.int64) // LATTICE_DAYS + 1
    counts = (end.astype(np.int64) // LATTICE_DAYS + 1 - first).clip(0)
    listing = np.repeat(np.arange(len(first)), counts)
    step = first[listing] + rank_in_run(run_starts(listing))
    return listing, (step * LATTICE_DAYS).astype(DATE)


def without_hindsight(history: History) -> History:
    """Remove the target leakage that a model would otherwise lean on.

    That is any update that announces it, and any listing field that the source has overwritten.
    """
    announces = recorded(history.updates, ANNOUNCES_OUTCOME) == 1
    if not announces.any() and not history.overwritten:
        return history
    listings = history.listings.drop(*history.overwritten)
    return attrs.evolve(history, listings=listings, updates=history.updates.take(~announces))
