"""The candidates of a period, and what would become of each if no organ came."""

from datetime import date, timedelta
from functools import cached_property
from typing import Self

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import recorded
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import DATE, Ints, Table, rank_in_run, run_starts
from waitlist.research.allocation.spells import Spells, one_listing_at_a_time
from waitlist.research.allocation.stand_ins import StandIns

#: The `spell` of the event that takes a candidate off the list.
REMOVAL = -1

_USUAL_SPAN = timedelta(days=3 * 365 - 1)
#: Stand-ins come from before the period too, until this many listings are to hand.
_ENOUGH_LISTINGS = 40_000


@attrs.frozen(eq=False)
class Futures:
    """One random sample of every candidate's course without a deceased donor."""

    #: In order of `day`: a `candidate` enters a `spell`, their own or a stand-in's.
    events: Table
    #: Per candidate: the `Cause` of leaving within the period (0 for none), and the day.
    cause: Ints
    day: Ints


@attrs.frozen(eq=False)
class Scenario:
    """Everyone on the list at some time from `start` to `end`, both included."""

    spells: Spells
    stand_ins: StandIns
    start: date
    end: date
    #: Each candidate's listing in `spells`.
    listing: Ints

    @classmethod
    def of(
        cls, history: History, *, start: date | None = None, end: date | None = None, seed: int = 0
    ) -> Self:
        """Prepare a period, by default the three years up to the last listing or removal."""
        history = one_listing_at_a_time(history)
        start, end = _period(history, start, end)
        first, last = np.datetime64(start, "D"), np.datetime64(end, "D")
        since = history.listings["listed_on"].min()
        if len(history) > _ENOUGH_LISTINGS:
            since = min(first, np.sort(history.end)[-_ENOUGH_LISTINGS])
        history = history.take(history.end >= since)
        listing = np.flatnonzero((history.listings["listed_on"] <= last) & (history.end >= first))
        if not len(listing):
            raise InvalidValue(f"Nobody was on the list from {start} to {end}; choose other dates.")
        spells = Spells.of(history)
        stand_ins = StandIns.find(spells, int(since.astype(int)), np.random.default_rng(seed))
        return cls(spells, stand_ins, start, end, listing)

    def __len__(self) -> int:
        return len(self.listing)

    @cached_property
    def candidates(self) -> Table:
        return self.spells.history.listings.take(self.listing)

    @cached_property
    def last_known(self) -> Table:
        """Each candidate's last recorded state."""
        return self.spells.state.take(self.spells.last[self.listing])

    @cached_property
    def days(self) -> range:
        """The period, in days from 1970."""
        first, last = np.array([self.start, self.end], dtype=DATE).astype(np.int64).tolist()
        return range(first, last + 1)

    @cached_property
    def recorded(self) -> Ints:
        """The `Cause` that really ended each candidate's listing within the period, or 0."""
        ended = self.spells.end[self.listing] < self.days.stop
        return np.where(ended, self.spells.history.cause[self.listing], Cause.CENSORED)

    def sample_futures(self, rng: Generator) -> Futures:
        """Follow each candidate's own record, then one stand-in's after another to a true end."""
        spells, stop = self.spells, self.days.stop
        cause, ended = np.zeros(len(self), dtype=np.int64), np.full(len(self), stop - 1)
        who, followed, shift = np.arange(len(self)), self.listing, np.zeros_like(self.listing)
        upcoming = np.searchsorted(spells.listing, followed)
        events = []
        while len(who):
            events.append(self._stretches(who, upcoming, spells.last[followed], shift))
            day = spells.end[followed] + shift
            leaves = ~spells.cut_short[followed] & (day < stop)
            cause[who[leaves]] = spells.history.cause[followed[leaves]]
            ended[who[leaves]] = day[leaves]
            goes_on = spells.cut_short[followed] & (day < stop - 1)
            matched, matched_on = self.stand_ins.choose(followed[goes_on], rng)
            who, shift = who[goes_on], day[goes_on] - matched_on
            followed, upcoming = spells.listing[matched], matched + 1
        return Futures(self._in_order(Table.concat(events), cause, ended), cause, ended)

    def _stretches(self, who: Ints, first: Ints, last: Ints, shift: Ints) -> Table:
        """The spells from `first` to `last` for each of `who`, moved by `shift` days."""
        owner = np.repeat(np.arange(len(who)), last - first + 1)
        spell = first[owner] + rank_in_run(run_starts(owner))
        day = self.spells.day[spell] + shift[owner]
        current = (day >= self.days.start) | (day + self.spells.length[spell] > self.days.start)
        current |= spell == last[owner]
        events = Table(
            {"candidate": who[owner], "spell": spell, "day": np.maximum(day, self.days.start)}
        )
        return events.take(current & (day < self.days.stop))

    def _in_order(self, events: Table, cause: Ints, ended: Ints) -> Table:
        """Add the removals, each in place of any update on its day, and sort by day."""
        gone = np.flatnonzero(cause)
        removals = {"candidate": gone, "spell": np.full(len(gone), REMOVAL), "day": ended[gone]}
        who = events["candidate"]
        events = events.take((cause[who] == Cause.CENSORED) | (events["day"] < ended[who]))
        events = Table.concat([events, Table(removals)])
        return events.take(np.argsort(events["day"]))


def _period(history: History, start: date | None, end: date | None) -> tuple[date, date]:
    if not len(history):
        raise InvalidValue("There are no listings to replay. Store some with `waitlist ingest`.")
    listed_on = history.listings["listed_on"]
    first, followed = history.entry.min().item(), history.end.max().item()
    end = end or np.fmax(listed_on, recorded(history.listings, "removed_on")).max().item()
    if not first <= end <= followed:
        raise InvalidValue(f"The list runs from {first} to {followed}; it cannot end on {end}.")
    start = max(first, start or end - _USUAL_SPAN)
    if start > end:
        raise InvalidValue(f"The replay cannot start on {start}, after its end on {end}.")
    return start, end
