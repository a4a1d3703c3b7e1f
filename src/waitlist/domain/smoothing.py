"""A candidate's earlier results, and how the last one stands against them."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from waitlist.domain.fields import LABS, recorded
from waitlist.domain.history import History
from waitlist.domain.state import last_recorded
from waitlist.domain.table import Bools, Dates, Floats, Ints, Table, days_between, run_starts

#: A trend compares the last result with a weighted mean of this many of the latest.
RESULTS_SMOOTHED = 12
#: Step k of a sequence averages the earlier draws from `STEP_EDGES[k]` up to the next edge,
#: counted back from the newest. So the recent past is read draw by draw, and the rest in summary.
STEP_EDGES = (0, 1, 2, 3, 5, 8, 13, 20)

_STEPS = np.diff(np.arange(STEP_EDGES[-1])[:, None] < STEP_EDGES, axis=1).astype(float)


@attrs.frozen(eq=False)
class EarlierDraws:
    """For each row, the days with labs before some day, newest first."""

    updates: Table
    first: Ints
    last: Ints
    #: Each is (rows, draws): the row in `updates` that closes the draw's day, whether the listing
    #: has so many draws, and the days by which the draw precedes that day.
    row: Ints
    found: Bools
    age: Floats

    @classmethod
    def before(cls, current: Dates, history: History, rows: Ints, days: Dates) -> Self:
        """Those before `current[i]`, of listing `rows[i]` as it is known on `days[i]`."""
        updates, first = history.updates, history.first_update[rows]
        drawn = updates.select(["listing", "date"])
        drawn = drawn.take(np.any([~np.isnan(recorded(updates, lab)) for lab in LABS], axis=0))
        drawn = drawn.take(run_starts(drawn["listing"], drawn["date"]))
        closing = np.append(history.last_update(drawn["listing"], drawn["date"]), len(updates))
        newest = np.searchsorted(closing, history.last_update(rows, current - 1), side="right") - 1
        draw = newest[:, None] - np.arange(STEP_EDGES[-1])
        found = draw >= np.searchsorted(closing, first)[:, None]
        draw = np.where(found, draw, -1)
        dates = np.append(drawn["date"].astype(np.int64), 0)
        age = (current.astype(np.int64)[:, None] - dates[draw]) * found
        return cls(updates, first, history.last_update(rows, days), closing[draw], found, 1.0 * age)

    def carried(self, name: str, *, replaced: bool) -> tuple[Floats, Bools]:
        """The value of `name` in force at each draw, 0 where there is none; and where there is.

        With `replaced`, a value that is still in force counts as the one before it.
        """
        updates, first = self.updates, self.first
        if name not in updates or not len(updates):
            return np.zeros(self.row.shape), np.zeros_like(self.found)
        values = updates[name]
        latest = np.maximum.accumulate(np.where(np.isnan(values), -1, np.arange(len(values))))
        until = last_recorded(updates, name, first, self.last) - 1 if replaced else self.last
        row = np.minimum(self.row, until[:, None])
        origin = latest[np.maximum(row, 0)]
        known = self.found & (np.minimum(origin, row) >= first[:, None])
        return np.where(known, (np.log(values) if name in LABS else values)[origin], 0), known

    def weights(self, half_life: float) -> Floats:
        """What each draw counts for, beside a current value that counts for 1."""
        return np.exp2(self.age / -half_life) * self.found

    def time_in_force(self, half_life: float) -> Floats:
        """How long each draw stood until the next, with time that fades, as a share of all time."""
        return -np.diff(np.exp2(self.age / -half_life), prepend=1) * self.found


def day_of_current_labs(days: Dates, lab_ages: Floats) -> Dates:
    """The median of the days of each lab's last result, given their ages as (labs, rows).

    One more lab, real or supposed, then leaves the draws before a full set of labs as they were.
    """
    known = np.count_nonzero(~np.isnan(lab_ages), axis=0)
    median = np.sort(np.nan_to_num(lab_ages, nan=np.inf), axis=0)[known // 2, range(len(days))]
    return days - np.where(known, median, 0).astype(np.int64)


def by_step(values: Floats, known: Bools) -> Floats:
    """The mean of the known values of each step's draws, 0 for none, as (steps, rows)."""
    return ((values * known) @ _STEPS / np.maximum(known @ _STEPS, 1)).T


def trends(updates: Table, name: str, first: Ints, last: Ints, half_lives: Sequence[int]) -> Floats:
    """The last result of `name` less its smoothed value, in the shape (half-lives, rows).

    Row i reads `updates` from `first[i]` to `last[i]`. A result's weight halves with every
    half-life, in days, by which it precedes the last. Labs are on a log scale; other numbers,
    which may be 0 or below, on the inverse hyperbolic sine's. With no earlier result it is 0.
    """
    recorded = np.flatnonzero(~np.isnan(updates[name])) if name in updates else ()
    if not len(recorded):
        return np.zeros((len(half_lives), len(last)))
    values = (np.log if name in LABS else np.arcsinh)(updates[name][recorded])
    days = updates["date"][recorded].astype(np.int64)

    latest = np.searchsorted(recorded, last, side="right")[:, None] - 1
    window = latest - np.arange(RESULTS_SMOOTHED)
    own = window >= np.searchsorted(recorded, first)[:, None]
    window = np.where(own, window, latest)
    rise, age = values[latest] - values[window], days[latest] - days[window]
    weights = (own * np.exp2(-age / half_life) for half_life in half_lives)
    return np.array([(w * rise).sum(axis=1) / np.maximum(w.sum(axis=1), 1) for w in weights])


def mean_over_time(
    history: History, values: Floats, rows: Ints, until: Dates, last: Ints, half_life: float
) -> Floats:
    """The mean of `values`, one for each update or missing, weighted by how long each stood.

    Time counts from the first value of listing `rows[i]` to `until[i]`, and for half as much with
    every `half_life` days back. No update after `last[i]` is read. A higher value, changed or
    added, never lowers the mean, as every earlier value keeps its own days.
    """
    known = np.flatnonzero(~np.isnan(values))
    if not len(known):
        return np.full(len(rows), np.nan)
    listing, day = history.updates["listing"][known], history.updates["date"][known]
    values, starts = values[known], run_starts(listing)

    # The sum before each value is a recursion, which doubling its reach solves in a few passes.
    decay = np.exp2(days_between(day, np.roll(day, 1)).clip(max=0) / half_life) * ~starts
    before, reach = (1 - decay) * np.roll(values, 1) * ~starts, 1
    while decay.any():
        before[reach:] += decay[reach:] * before[:-reach]
        decay[reach:] *= decay[:-reach].copy()
        reach *= 2

    latest = np.searchsorted(known, last, side="right") - 1
    first = np.searchsorted(listing, rows).clip(max=len(known) - 1)
    own = (latest >= 0) & (listing[latest] == rows)
    since_latest, since_first = (
        np.exp2(np.where(own, days_between(until, day[at]), np.nan) / half_life)
        for at in (latest, first)
    )
    return (since_latest * before[latest] + (1 - since_latest) * values[latest]) / (1 - since_first)
