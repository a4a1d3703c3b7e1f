"""Measures of competing-risk forecasts, on lists, arrays or frame columns.

`days` run to the event or to censoring. `cause` is 0 for censored, 1 for death, 2 for transplant
and 3 for another removal; `of` picks the cause to measure. With `competing=False` the other causes
count as censoring. `weight` counts a row that many times. A day beyond follow-up is refused. A
figure that the events cannot give is NaN, with the reason in a `NotEstimable` warning.

`waitlist.evaluate` gives all of these at once, with intervals.
"""

import warnings
from collections.abc import Callable
from functools import partial

import attrs
import numpy as np
from numpy.typing import ArrayLike

from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.table import Floats, Ints
from waitlist.survival.metrics import accuracy, ranking
from waitlist.survival.metrics.checks import (
    MOST_CAUSES,
    checked_chances,
    checked_days,
    checked_thresholds,
    per_row,
)
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import FollowUp, Horizon

__all__ = [
    "Calibration",
    "NotEstimable",
    "aalen_johansen",
    "auc",
    "brier",
    "brier_gain",
    "calibration",
    "harrell_c",
    "kaplan_meier",
    "net_benefit",
    "uno_c",
]


class NotEstimable(UserWarning):
    """A figure is NaN, for the reason given."""


@attrs.frozen(eq=False)
class Calibration:
    """Forecast against observed risk: overall, and in groups of rising forecast."""

    observed: float
    expected: float
    observed_expected: float
    slope: float
    group_rows: Ints
    group_expected: Floats
    #: Each group's observed risk, or NaN if its follow-up ends before the day.
    group_observed: Floats


def aalen_johansen(
    days: ArrayLike,
    cause: ArrayLike,
    at: ArrayLike,
    *,
    causes: int | None = None,
    weight: ArrayLike | None = None,
) -> Floats:
    """The cumulative incidence of each cause by each day of `at`, in the shape (causes, days)."""
    follow_up = FollowUp.of(days, cause, weight)
    return follow_up.incidence(causes or max(1, follow_up.cause.max()), checked_days(at, "at"))


def kaplan_meier(
    days: ArrayLike,
    cause: ArrayLike,
    at: ArrayLike,
    *,
    of: int = 1,
    weight: ArrayLike | None = None,
) -> Floats:
    """Survival from one cause by each day of `at`, with the other causes censored."""
    follow_up = FollowUp.of(days, cause, weight).censoring_all_but(_checked_cause(of))
    return 1 - follow_up.incidence(of, checked_days(at, "at"))[-1]


def brier(
    days: ArrayLike,
    cause: ArrayLike,
    risk: ArrayLike,
    day: float,
    of: int = 1,
    *,
    competing: bool = True,
    weight: ArrayLike | None = None,
) -> float:
    """The mean squared error of `risk`, the chance of cause `of` by `day`. Lower is better."""
    horizon = _horizon(days, cause, weight, day, of, competing)
    return _value(accuracy.brier, horizon, _chances(risk, horizon))


def brier_gain(
    days: ArrayLike,
    cause: ArrayLike,
    risk: ArrayLike,
    day: float,
    of: int = 1,
    *,
    competing: bool = True,
    weight: ArrayLike | None = None,
) -> float:
    """One minus the Brier score over that of no model: 1 is perfect, 0 or less is useless."""
    horizon = _horizon(days, cause, weight, day, of, competing)
    return _value(accuracy.brier_gain, horizon, _chances(risk, horizon))


def auc(
    days: ArrayLike,
    cause: ArrayLike,
    risk: ArrayLike,
    day: float,
    of: int = 1,
    *,
    competing: bool = True,
    weight: ArrayLike | None = None,
) -> float:
    """The chance that someone with the event by `day` outranks someone without. Any score does."""
    horizon = _horizon(days, cause, weight, day, of, competing)
    return _value(ranking.auc, horizon, _scores(risk, horizon))


def harrell_c(
    days: ArrayLike,
    cause: ArrayLike,
    risk: ArrayLike,
    day: float | None = None,
    of: int = 1,
    *,
    competing: bool = False,
    weight: ArrayLike | None = None,
) -> float:
    """Harrell's C, over all events or those by `day`. `competing=True` gives Wolbers' form."""
    horizon = _horizon(days, cause, weight, 0 if day is None else day, of, competing)
    if day is None:
        horizon = attrs.evolve(horizon, day=np.inf)
    return _value(ranking.harrell_c, horizon, _scores(risk, horizon))


def uno_c(
    days: ArrayLike,
    cause: ArrayLike,
    risk: ArrayLike,
    day: float,
    of: int = 1,
    *,
    competing: bool = False,
    weight: ArrayLike | None = None,
) -> float:
    """Uno's C over events by `day`, with censoring weights. `competing=True` gives Wolbers'."""
    horizon = _horizon(days, cause, weight, day, of, competing)
    return _value(ranking.uno_c, horizon, _scores(risk, horizon))


def calibration(
    days: ArrayLike,
    cause: ArrayLike,
    risk: ArrayLike,
    day: float,
    of: int = 1,
    *,
    groups: int = 10,
    competing: bool = True,
    weight: ArrayLike | None = None,
) -> Calibration:
    """Observed against expected risk, the calibration slope, and a curve in up to `groups`."""
    horizon = _horizon(days, cause, weight, day, of, competing)
    chances = _chances(risk, horizon)
    if groups < 1:
        raise InvalidValue(f"groups must be at least 1, not {groups}")
    curve = [
        (len(rows), accuracy.expected(part, chances[rows]).value, _observed(part))
        for rows, part in accuracy.by_risk(horizon, chances, groups)
    ]
    return Calibration(
        horizon.observed.value,
        accuracy.expected(horizon, chances).value,
        _value(accuracy.observed_expected, horizon, chances),
        _value(accuracy.calibration_slope, horizon, chances),
        *map(np.array, zip(*curve, strict=True)),
    )


def net_benefit(
    days: ArrayLike,
    cause: ArrayLike,
    risk: ArrayLike,
    day: float,
    of: int = 1,
    *,
    thresholds: ArrayLike,
    competing: bool = True,
    weight: ArrayLike | None = None,
) -> Floats:
    """The net benefit per candidate of acting on a risk at or above each threshold."""
    horizon = _horizon(days, cause, weight, day, of, competing)
    chances = _chances(risk, horizon)
    limits = checked_thresholds(thresholds)
    at_limits = [partial(accuracy.net_benefit, threshold=limit) for limit in limits]
    return np.array([_value(metric, horizon, chances) for metric in at_limits])


def _horizon(
    days: ArrayLike, cause: ArrayLike, weight: ArrayLike | None, day: float, of: int, compete: bool
) -> Horizon:
    follow_up, of = FollowUp.of(days, cause, weight), _checked_cause(of)
    if np.ndim(day):
        raise InvalidValue("day must be one number; waitlist.evaluate takes several")
    seen = follow_up if compete else follow_up.censoring_all_but(of)
    return Horizon(seen, of, float(checked_days(day, "day")[0]))


def _checked_cause(of: int) -> int:
    if of not in range(1, MOST_CAUSES + 1):
        raise InvalidValue(f"of must be a cause (1 death, 2 transplant, 3 other), not {of!r}")
    return int(of)


def _scores(risk: ArrayLike, horizon: Horizon) -> Floats:
    return per_row(risk, "risk", len(horizon.follow_up))


def _chances(risk: ArrayLike, horizon: Horizon) -> Floats:
    return checked_chances(_scores(risk, horizon), "risk")


def _observed(horizon: Horizon) -> float:
    try:
        return horizon.observed.value
    except BeyondFollowUp:
        return np.nan


def _value(metric: Callable[[Horizon, Floats], Estimate], horizon: Horizon, risk: Floats) -> float:
    try:
        return float(metric(horizon, risk).value)
    except TooFewEvents as reason:
        warnings.warn(str(reason), NotEstimable, stacklevel=3)
        return np.nan
