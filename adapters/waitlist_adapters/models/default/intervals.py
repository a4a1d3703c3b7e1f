"""Follow-up cut into intervals, in each of which a hazard is constant."""

from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.backend import TrainingData

TIME_SHAPES = 3
_MOST_INTERVALS = 12
#: At 1 each event would count once in every interval. Beyond 1, the distant intervals, which
#: mostly repeat the same patients, have less say in effects that the near ones share.
_REPEAT_DISCOUNT = 1.5
#: A list's time is the log of the days ahead plus `_SOON`, with this centre and spread.
_SOON, _USUAL_WAIT, _SPREAD_OF_WAITS = 3, 90, 1.4


@attrs.frozen(eq=False)
class Intervals:
    """Each row's weighted time at risk in each interval, and how the row ended."""

    edges: Floats
    #: Shape (intervals, rows), in widths of the interval.
    exposure: Column
    #: The interval in which each row ends, and the weight of its event: 0 if it was censored.
    last: Ints
    event: Column
    cause: Ints
    patient: Ints
    #: Each row's weight, and each interval's, which `exposure` and `event` already carry.
    weight: Floats
    discount: Floats
    #: Shape (TIME_SHAPES, intervals): a constant, a slope and a bow, to vary an effect over time.
    shapes: Floats

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        edges = _edges(data)
        count, ended = len(edges) - 1, data.cause > 0
        last = np.searchsorted(edges[1:-1], data.days)
        weight = data.weight / data.weight.mean()

        # A patient with many rows has one event counted many times, most of all in long intervals.
        events = np.bincount(last, weight * ended, count) + 1
        distinct = np.unique((data.patient * count + last)[ended]) % count
        share = (np.bincount(distinct, minlength=count) + 1) / events
        discount = (share / share.max()) ** _REPEAT_DISCOUNT

        # An event falls, on average, halfway from the last day on record before it. That is half a
        # day, or half a month where follow-up is recorded in whole months.
        recorded = np.unique(np.r_[edges, data.days])
        previous = recorded[(np.searchsorted(recorded, data.days) - 1).clip(0)]
        at_risk = np.where(ended, np.maximum((previous + data.days) / 2, 0.25), data.days)
        exposure = ((at_risk - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1)
        return cls(
            edges,
            (exposure * weight * discount[:, None]).astype(np.float32),
            last,
            (ended * weight * discount[last]).astype(np.float32),
            data.cause,
            data.patient,
            weight,
            discount,
            _shapes(edges, None if len(data.about) else events * discount),
        )

    def events(self, cause: int) -> Column:
        """The weighted events of one cause, in the shape of `exposure`."""
        events = np.zeros_like(self.exposure)
        events[self.last, np.arange(len(self.last))] = self.event * (self.cause == cause)
        return events

    def log_rate(self, cause: int) -> float:
        """The log of a cause's events for each day at risk, over all rows."""
        days = self.exposure.sum(axis=1, dtype=float) @ np.diff(self.edges)
        return float(np.log((self.event @ (self.cause == cause) + 0.01) / days))

    def seen(self, rows: Ints, causes: int) -> tuple[Column, Column]:
        """The events (rows, causes, intervals) and the exposure (rows, 1, intervals) of some."""
        events = np.zeros((len(rows), causes + 1, len(self.exposure)), np.float32)
        events[range(len(rows)), self.cause[rows], self.last[rows]] = self.event[rows]
        return events[:, 1:], self.exposure.T[rows, None]

    def repetition(self, cause: int) -> float:
        """How many times over the rows count the evidence on a cause: the design effect.

        It comes from the events alone. One taken from residuals falls as a model overfits, and
        so invites more overfitting.
        """
        counted = np.bincount(self.patient, self.event * (self.cause == cause))
        any_cause = np.bincount(self.patient, self.event)
        usual = any_cause @ any_cause / any_cause.sum()  # one more patient, for a cause with none
        return float((counted @ counted + usual**2) / (counted.sum() + usual))


def _edges(data: TrainingData) -> Floats:
    """Intervals that share the events about evenly, with fewer in the first and the last."""
    even = np.linspace(0, 1, _MOST_INTERVALS + 1)[1:-1]
    shares = (even + np.sin(even * np.pi / 2) ** 2) / 2
    inner = np.quantile(data.days[data.cause > 0], shares).round()
    return np.unique([0, *inner, data.horizon]).astype(float)


def _shapes(edges: Floats, events: Floats | None) -> Floats:
    """Standardised over the `events`, or else alike for every list, so that lists can be pooled."""
    if events is None:
        time = np.log(((edges[1:] + edges[:-1]) / 2 + _SOON) / _USUAL_WAIT) / _SPREAD_OF_WAITS
    else:
        time = np.log(edges[1:] + edges[:-1] + edges[1])
        time = time - np.average(time, weights=events)
        time = time / np.sqrt(np.average(time**2, weights=events) + 1e-9)
    return np.stack([np.ones(len(time)), time, (time**2 - 1) / 2])
