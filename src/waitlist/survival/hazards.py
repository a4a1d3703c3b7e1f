"""From cause-specific hazards to cumulative incidence, and back."""

import numpy as np

from waitlist.domain.table import Column, Floats, Ints

_LEAST = 1e-12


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


def bounded_by_subdistribution(hazard: Floats, bound: Floats, others: Floats) -> Floats:
    """Limit a cause-specific hazard so that its cumulative incidence stays under another.

    That other incidence has the subdistribution hazard `bound`, and `others` is the summed hazard
    of the causes that compete with the limited one. All three are (..., intervals). Wherever
    `others` is above 0, the limited incidence is strictly the lower.
    """
    return np.minimum(hazard, bound * np.exp(np.minimum(others.cumsum(axis=-1) - others, 50)))


def locate(edges: Column, days: Ints) -> tuple[Ints, Floats]:
    """The interval in which each day ends, and how much of that interval has then passed."""
    interval = np.searchsorted(edges[1:-1], days)
    return interval, (days - edges[interval]) / (edges[interval + 1] - edges[interval])


def hazards_of(incidence: Floats) -> Floats:
    """The hazard accumulated in each interval, from incidence (..., causes, intervals' ends)."""
    steps = np.maximum(np.diff(incidence, prepend=0), _LEAST)
    waiting = np.maximum(1 - incidence.sum(axis=-2, keepdims=True), _LEAST)
    total = np.maximum(-np.diff(np.log(waiting), prepend=0), _LEAST)
    return total * steps / steps.sum(axis=-2, keepdims=True)


def single_cause_risk(incidence: Floats) -> Floats:
    """One minus each cause's own survival, from incidence as (..., causes, rising days).

    Give every cause, those of no interest too. Each keeps one share of the hazard between two
    days, so the days should be close where risks change fast.
    """
    return -np.expm1(-hazards_of(incidence).cumsum(axis=-1))
