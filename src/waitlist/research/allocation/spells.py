"""Each listing as a run of spells, during which nothing new is known about it.

Days are counted from 1970, so that a stretch of one listing can be moved onto another.
"""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.domain.features import features_on
from waitlist.domain.fields import ANNOUNCES_OUTCOME, recorded
from waitlist.domain.history import History
from waitlist.domain.outcomes import DEFAULT_GROUPING, Cause, Outcome
from waitlist.domain.table import DATE, Bools, Ints, Table, run_starts

#: In a replay, a transfer is one more way to leave the list.
_ENDINGS = {**DEFAULT_GROUPING, Outcome.TRANSFERRED: Cause.OTHER}


@attrs.frozen(eq=False)
class Spells:
    """A spell begins on the day of listing and on each later day with an update."""

    history: History
    #: Per spell, in order of listing and then of time: its row in `history`, and its first day.
    listing: Ints
    day: Ints

    @classmethod
    def of(cls, history: History) -> Self:
        updates = _unannounced(history.updates)
        history = attrs.evolve(history, updates=updates, grouping=_ENDINGS)
        listed, updates = history.listings["listed_on"], history.updates
        owner = updates["listing"]
        during = (updates["date"] > listed[owner]) & (updates["date"] <= history.end[owner])
        listing = np.concatenate([np.arange(len(history)), owner[during]])
        day = np.concatenate([listed, updates["date"][during]]).astype(np.int64)
        order = np.argsort(listing, kind="stable")
        order = order[run_starts(listing[order], day[order])]
        return cls(history, listing[order], day[order])

    def __len__(self) -> int:
        return len(self.day)

    @cached_property
    def state(self) -> Table:
        """What was known as each spell began."""
        return features_on(self.history, self.listing, self.day.astype(DATE))

    @cached_property
    def last(self) -> Ints:
        """Each listing's last spell."""
        return np.cumsum(np.bincount(self.listing)) - 1

    @cached_property
    def end(self) -> Ints:
        """The day each listing was removed or last followed."""
        return self.history.end.astype(np.int64)

    @cached_property
    def length(self) -> Ints:
        """Days from the start of each spell to the next one, or to the end of its listing."""
        until = np.roll(self.day, -1)
        until[self.last] = self.end
        return until - self.day

    @cached_property
    def cut_short(self) -> Bools:
        """Listings whose natural end is unknown: an organ came, or follow-up stopped."""
        return np.isin(self.history.cause, [Cause.TRANSPLANT, Cause.CENSORED])


def one_listing_at_a_time(history: History) -> History:
    """Leave out listings made in error and, where a patient's overlap, all but the last to end.

    Otherwise someone listed at two centres could die twice, or be given two livers.
    """
    history = history.take(recorded(history.listings, "outcome") != Outcome.REMOVED_IN_ERROR)
    listed = history.listings["listed_on"]
    order = np.lexsort((listed, -history.end.astype(np.int64), history.patient))
    shared = order[np.bincount(history.patient)[history.patient[order]] > 1]
    keep = np.ones(len(history), dtype=bool)
    next_listed: dict[int, np.datetime64] = {}
    for row, patient in zip(shared, history.patient[shared], strict=True):
        keep[row] = patient not in next_listed or history.end[row] <= next_listed[patient]
        if keep[row]:
            next_listed[patient] = listed[row]
    return history.take(keep)


def _unannounced(updates: Table) -> Table:
    """Being made inactive for a transplant that is about to happen is no reason to be passed by."""
    announced = recorded(updates, ANNOUNCES_OUTCOME) == 1
    return updates.assign(active=np.where(announced, np.nan, recorded(updates, "active")))
