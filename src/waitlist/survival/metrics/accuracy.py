"""Whether chances can be taken at face value: Brier score, calibration and net benefit."""

from collections.abc import Iterator

import attrs
import numpy as np

from waitlist.domain.errors import TooFewEvents
from waitlist.domain.table import Floats, Ints
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import Horizon

#: Chances are held this far from 0 and 1 before their log odds are taken.
_EDGE = 1e-6
_NEWTON_STEPS, _CONVERGED = 60, 1e-9


def brier(horizon: Horizon, risk: Floats) -> Estimate:
    """The mean squared difference between the chance given and what happened."""
    return horizon.weights.mean((horizon.cases - risk) ** 2)


def brier_null(horizon: Horizon) -> Estimate:
    """The Brier score of giving everyone the observed incidence."""
    return horizon.observed * horizon.observed.complement()


def brier_gain(horizon: Horizon, risk: Floats) -> Estimate:
    """The share of `brier_null` that the forecast removes: the index of prediction accuracy."""
    horizon.check_has_both_outcomes()
    return (brier(horizon, risk) / brier_null(horizon)).complement()


def expected(horizon: Horizon, risk: Floats) -> Estimate:
    """The mean forecast."""
    weight = horizon.follow_up.weight
    return Estimate.sum_of(weight * risk) / Estimate.sum_of(weight)


def observed_expected(horizon: Horizon, risk: Floats) -> Estimate:
    """Observed incidence over the mean forecast. Above 1, the forecasts are too low."""
    horizon.check_absolute_risk_is_seen()
    mean = expected(horizon, risk)
    if mean.value == 0:
        raise TooFewEvents("every forecast is 0")
    return horizon.observed / mean


def calibration_slope(horizon: Horizon, risk: Floats) -> Estimate:
    """The slope of the outcome's log odds on the forecast's. Below 1, forecasts are too extreme."""
    horizon.check_absolute_risk_is_seen()
    horizon.check_has_both_outcomes()
    held = np.clip(risk, _EDGE, 1 - _EDGE)
    odds, weight, cases = np.log(held / (1 - held)), horizon.weights.weight, horizon.cases
    of_cases, of_others = odds[cases], odds[~cases & (weight > 0)]
    if of_cases.min() >= of_others.max() or of_cases.max() <= of_others.min():
        raise TooFewEvents("the forecasts are all equal, or separate the outcomes completely")

    design = np.stack([np.ones(len(odds)), odds - np.average(odds, weights=weight)])
    share = horizon.observed.value
    line = np.array([np.log(share / (1 - share)), 0.0])
    for _ in range(_NEWTON_STEPS):
        fitted = (1 + np.tanh(line @ design / 2)) / 2
        inverse = np.linalg.pinv((design * (weight * fitted * (1 - fitted))) @ design.T)
        residual = weight * (cases - fitted)
        step = inverse @ (design @ residual)
        if np.abs(step).max() < _CONVERGED:
            influence = horizon.weights.influence(inverse[1] @ design * residual)
            return Estimate(float(line[1]), influence)
        line += step / max(1.0, np.abs(step).max() / max(1.0, np.abs(line).max()))
    raise TooFewEvents("the calibration line does not settle")


def by_risk(horizon: Horizon, risk: Floats, groups: int) -> Iterator[tuple[Ints, Horizon]]:
    """Split into up to `groups` of rising risk, each with its rows. Equal risks stay together."""
    counted = np.flatnonzero(horizon.follow_up.weight)
    edges = np.quantile(risk[counted], np.arange(1, groups) / groups, method="inverted_cdf")
    group = np.searchsorted(edges, risk[counted])
    for number in np.unique(group):
        rows = counted[group == number]
        yield rows, attrs.evolve(horizon, follow_up=horizon.follow_up.take(rows))


def net_benefit(horizon: Horizon, risk: Floats, threshold: float) -> Estimate:
    """True referrals per candidate, less false ones weighted by the threshold's odds."""
    horizon.check_absolute_risk_is_seen()
    worth = np.where(horizon.cases, 1.0, -threshold / (1 - threshold))
    return horizon.weights.mean((risk >= threshold) * worth)
