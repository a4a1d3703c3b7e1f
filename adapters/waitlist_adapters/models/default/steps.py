"""Targets for learning one step at a time (temporal-difference learning).

A row's target is what really happened for a short while, and from then on the model's own forecast
from the row that the listing had reached. That is far less noisy than the outcome alone. It also
gives death without a transplant: one who is transplanted is carried on by the forecast from their
last day, so those who worsened before their transplant still count as the sick people they were.
"""

from typing import NamedTuple, Self

import attrs
import numpy as np

from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist_adapters.models.backend import TrainingData

_DAY_BITS = 23


class Step(NamedTuple):
    """What was seen of some rows until each reached a `later` row, or ended by its `cause`."""

    days: Column
    #: 0 where the listing went on, or was censored.
    cause: Ints
    later: Ints


@attrs.frozen(eq=False)
class Chain:
    """Where each row leads. Rows past those of the data are the listings' last days."""

    moment: Ints
    days: Column
    cause: Ints
    last: Ints

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        listing, on = data.about["listing"], data.about["on"].astype(np.int64)
        days = np.where(data.cause > 0, np.maximum(data.days - 0.5, 0.25), data.days)
        last = len(data) + np.unique_inverse(listing)[1]
        return cls((listing << _DAY_BITS) + on, days.astype(np.float32), data.cause, last)

    def step(self, rows: Ints, at_least: Ints) -> Step:
        """Follow each row to the first row that is `at_least` so many days later."""
        later = np.searchsorted(self.moment, self.moment[rows] + at_least)
        later = np.minimum(later, len(self.moment) - 1)
        gap = self.moment[later] - self.moment[rows]
        ended = (gap < at_least) | (gap >= self.days[rows]) | (self.last[later] != self.last[rows])
        return Step(
            np.where(ended, self.days[rows], gap.astype(np.float32)),
            self.cause[rows] * ended,
            np.where(ended, self.last[rows], later),
        )

    def following(self, rows: Ints) -> Ints:
        """The next row of each row's listing, or the row itself if it is the last."""
        after = np.minimum(rows + 1, len(self.last) - 1)
        return np.where(self.last[after] == self.last[rows], after, rows)


def targets(step: Step, hazards: Column, edges: Floats) -> tuple[Column, Column]:
    """The events (rows, hazards, intervals) and the causes' exposure (rows, 1, intervals).

    `hazards` are the forecast from each later row: one for each cause, then that of death without
    a transplant. Exposure is in widths of the interval.
    """
    by_cause = np.ascontiguousarray(hazards.transpose(1, 0, 2))
    after = AfterStep.of(step, edges)
    events, exposure = after.expected(by_cause[:-1], step.cause == 0)
    deaths = after.without_transplant(by_cause[-1])[0]
    events = np.concatenate([events, deaths[None]])
    rows, ends_in = np.flatnonzero(step.cause), np.searchsorted(edges[1:-1], step.days)
    events[step.cause[rows] - 1, rows, ends_in[rows]] += 1
    events[-1, np.arange(len(ends_in)), ends_in] += step.cause == Cause.DEATH
    return events.transpose(1, 0, 2), exposure[:, None]


@attrs.frozen(eq=False)
class AfterStep:
    """Lays the forecast from each later row onto the intervals of the row that led to it."""

    cause: Ints
    widths: Column
    #: Shape (rows, intervals): the exposure during the step itself.
    seen: Column
    #: Shape (rows, edges): for each edge, the later forecast's interval in which it falls, counted
    #: through all rows, and how much of that interval has then passed.
    interval: Ints
    part: Column

    @classmethod
    def of(cls, step: Step, edges: Floats) -> Self:
        edges = edges.astype(np.float32)
        widths = np.diff(edges)
        seen = ((step.days[:, None] - edges[:-1]) / widths).clip(0, 1)
        remaining = np.maximum(edges - step.days[:, None], 0)
        interval = np.searchsorted(edges[1:-1], remaining)
        part = (remaining - edges[interval]) / widths[interval]
        interval += np.arange(len(seen))[:, None] * len(widths)
        return cls(step.cause, widths, seen, interval, part)

    def expected(self, hazards: Column, goes_on: Bools) -> tuple[Column, Column]:
        """From hazards (causes, rows, intervals), the events after the step, and all exposure."""
        total = hazards.sum(axis=0) + 1e-12
        waiting = np.exp(total - total.cumsum(axis=1)) * goes_on[:, None] / total
        # Days at risk accrue as events would under a hazard of one a day.
        rates = np.concatenate([hazards, np.broadcast_to(self.widths, total[None].shape)]) * waiting
        earlier = np.triu(np.ones((len(self.widths),) * 2, np.float32), 1)
        before = ((rates * -np.expm1(-total)) @ earlier).reshape(len(rates), -1)
        partly = -np.expm1(-total.ravel()[self.interval] * self.part)
        within = rates.reshape(len(rates), -1).take(self.interval, 1) * partly
        gained = np.diff(before.take(self.interval, 1) + within)
        return gained[:-1], self.seen + gained[-1] / self.widths

    def without_transplant(self, hazards: Column) -> tuple[Column, Column]:
        """The deaths after the step, and all exposure, if the transplanted had waited on."""
        left = self.cause == Cause.OTHER
        deaths, exposure = self.expected(hazards[None], ~left & (self.cause != Cause.DEATH))
        exposure[left] = 1  # whoever leaves for another reason never dies on the list
        return deaths[0], exposure
