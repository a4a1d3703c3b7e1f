"""From cause-specific hazards to cumulative incidence."""

import numpy as np

from waitlist.domain.table import Column, Floats, Ints


def incidence_from_hazards(hazards: Floats, edges: Column, days: Ints) -> Floats:
    """Combine competing hazards into the chance of each cause by each of `days`.

    `hazards[..., cause, k]` is the hazard accumulated at a constant rate from day `edges[k]` to
    day `edges[k + 1]`, and `edges` rise from 0. The result has days in place of intervals.
    """
    interval, part = locate(edges, days)
    hazards = hazards[..., : interval.max() + 1]
    total = hazards.sum(axis=-2, keepdims=True)
    waiting = np.exp(total - total.cumsum(axis=-1))
    share = waiting * hazards / np.maximum(total, np.finfo(float).tiny)
    ended = (share * -np.expm1(-total)).cumsum(axis=-1)
    before = np.where(interval > 0, ended[..., interval - 1], 0)
    return before - share[..., interval] * np.expm1(-total[..., interval] * part)


def locate(edges: Column, days: Ints) -> tuple[Ints, Floats]:
    """The interval in which each day ends, and how much of that interval has then passed."""
    interval = np.searchsorted(edges[1:-1], days)
    return interval, (days - edges[interval]) / (edges[interval + 1] - edges[interval])
