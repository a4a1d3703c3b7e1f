"""Follow-up cut into intervals, in each of which a hazard is constant."""

from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.backend import TrainingData

_MOST_INTERVALS = 12
TIME_SHAPES = 3


@attrs.frozen(eq=False)
class Intervals:
    """Each row's weighted time at risk in each interval, and its weighted event.

    A patient with many rows has their one event counted many times, most of all in long
    intervals. The weights bring that back to once in each interval.
    """

    edges: Floats
    #: Shape (intervals, rows), in widths of the interval.
    exposure: Column
    #: The interval in which each row ends, its cause and the weight of that event.
    last: Ints
    cause: Ints
    event: Column
    #: Shape (TIME_SHAPES, intervals): a constant, a slope and a bow, to vary an effect over time.
    shapes: Floats

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        edges = _edges(data)
        count, ended = len(edges) - 1, data.cause > 0
        last = np.searchsorted(edges[1:-1], data.days)
        weight = data.weight / data.weight.mean()
        rows = np.bincount(last, weight * ended, count)
        patients = np.bincount(np.unique((data.patient * count + last)[ended]) % count, None, count)
        once = (patients + 1) / (rows + 1)
        once = once * _discount(edges, rows, patients, data)

        # An event falls, on average, in the middle of its day.
        at_risk = np.where(ended, np.maximum(data.days - 0.5, 0.25), data.days)
        exposure = ((at_risk - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1)
        return cls(
            edges,
            (exposure * weight * once[:, None]).astype(np.float32),
            last,
            data.cause,
            (ended * weight * once[last]).astype(np.float32),
            _shapes(edges, rows * once + 1),
        )


def _discount(edges, rows, patients, data):
    if len(np.unique(data.patient)) == len(data.patient):
        return 1
    mid = (edges[1:] + edges[:-1]) / 2
    return 1 / (1 + mid / DISCOUNT)


DISCOUNT = 1e9


def _edges(data: TrainingData) -> Floats:
    """Intervals that share the events about evenly, with narrower ones first and last."""
    shares = (1 - np.cos(np.linspace(0, np.pi, _MOST_INTERVALS + 1)[1:-1])) / 2
    shares = (shares + np.linspace(0, 1, _MOST_INTERVALS + 1)[1:-1]) / 2
    inner = np.quantile(data.days[data.cause > 0], shares).round()
    return np.unique([0, *inner, data.horizon]).astype(float)


def _shapes(edges: Floats, events: Floats) -> Floats:
    time = np.log(edges[1:] + edges[:-1] + edges[1])
    time = time - np.average(time, weights=events)
    time = time / np.sqrt(np.average(time**2, weights=events) + 1e-9)
    return np.stack([np.ones(len(time)), time, (time**2 - 1) / 2])
