"""Random-effects summaries of a figure that was measured in several centres.

The mean has an interval from Student's t, and the range for a new centre is Higgins's prediction
interval.
"""

from collections.abc import Callable

import attrs
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp, stdtrit, wrightomega

from waitlist.domain.table import Floats


@attrs.frozen
class Scale:
    """A scale on which a figure is nearer normal. `slope` is the derivative of `onto`."""

    onto: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


PLAIN = Scale(np.asarray, np.asarray, np.ones_like)
LOGIT = Scale(logit, expit, lambda share: 1 / (share * (1 - share)))

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
#: The standard deviation between centres is sought within these limits, on the log scale.
_TAU_LIMITS = (1e-4, 5.0)
#: The step by which the likelihood's curvature is measured.
_STEP = 0.01


@attrs.frozen
class Pooled:
    """The mean with its 95% interval, and the range in which a new centre should fall."""

    centres: int
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    new_centre_low: float = np.nan
    new_centre_high: float = np.nan
    #: The standard deviation between centres, on the scale of pooling.
    tau: float = np.nan
    #: The share of the variation that is between centres and not luck.
    i_squared: float = np.nan


def pooled(estimates: Floats, errors: Floats, scale: Scale = PLAIN) -> Pooled:
    """Pool those estimates that have a standard error. It takes two, and three for the range.

    The variance between centres is DerSimonian and Laird's. The variance of the mean is Hartung and
    Knapp's, but never less than the usual one.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        values, variances = scale.onto(estimates), (errors * scale.slope(estimates)) ** 2
    usable = np.isfinite(values) & np.isfinite(variances) & (variances > 0)
    values, variances, count = values[usable], variances[usable], int(usable.sum())
    if count < 2:
        return Pooled(count)

    def mean_and_scatter(weights: Floats) -> tuple[float, float]:
        mean = np.average(values, weights=weights)
        return float(mean), float(weights @ (values - mean) ** 2)

    precision = 1 / variances
    q = mean_and_scatter(precision)[1]
    excess = max(q - (count - 1), 0)
    between = excess / (precision.sum() - precision @ precision / precision.sum())
    weights = 1 / (variances + between)
    mean, scatter = mean_and_scatter(weights)
    variance = max(scatter / (count - 1), 1) / weights.sum()
    return _summary(count, mean, variance, between, excess / q if q else 0.0, scale.back)


def pooled_ratio(observed: Floats, expected: Floats) -> Pooled:
    """Pool observed over expected by a Poisson model with a normal random effect on the log scale.

    This is R's `glmer(observed ~ offset(log(expected)) + (1 | centre), family = poisson)`. A centre
    with no event counts like any other.
    """
    observed, expected = observed[expected > 0], expected[expected > 0]
    if (count := len(observed)) < 2 or not observed.any():
        return Pooled(count)

    def deviance(parameters: Floats) -> float:
        return -2 * _poisson_normal_log_likelihood(observed, expected, *parameters)

    start, bounds = [np.log(observed.sum() / expected.sum()), 0.3], [(None, None), _TAU_LIMITS]
    mean, tau = minimize(deviance, start, method="Nelder-Mead", bounds=bounds).x
    below, at, above = (deviance(np.array([mean + step, tau])) for step in (-_STEP, 0, _STEP))
    variance = 2 * _STEP**2 / (below - 2 * at + above)
    # For I², each centre's log ratio has a sampling variance of about one over its count.
    precision = expected * np.exp(mean)
    typical = (count - 1) / (precision.sum() - precision @ precision / precision.sum())
    return _summary(count, mean, variance, tau**2, tau**2 / (tau**2 + typical), np.exp)


def _poisson_normal_log_likelihood(
    observed: Floats, expected: Floats, mean: float, tau: float
) -> float:
    """Up to a constant. Each centre's effect is integrated out by adaptive Gauss-Hermite."""
    # The mode solves observed - expected * exp(effect) = (effect - mean) / tau², by Wright's omega.
    ceiling = mean + tau**2 * observed
    omega = wrightomega(np.log(tau**2 * expected) + ceiling)
    width = tau / np.sqrt(1 + omega)
    effect = ceiling - omega + width * _NODES[:, None]
    density = observed * effect - expected * np.exp(effect) - ((effect - mean) / tau) ** 2 / 2
    terms = density + (np.log(_NODE_WEIGHTS) + _NODES**2 / 2)[:, None] + np.log(width / tau)
    return float(logsumexp(terms, axis=0).sum())


def _summary(
    count: int,
    mean: float,
    variance: float,
    between: float,
    i_squared: float,
    back: Callable[[Floats], Floats],
) -> Pooled:
    half = stdtrit(count - 1, 0.975) * np.sqrt(variance)
    reach = stdtrit(count - 2, 0.975) * np.sqrt(variance + between) if count > 2 else np.nan
    limits = back(mean + np.array([0, -half, half, -reach, reach]))
    return Pooled(count, *limits.tolist(), tau=float(between**0.5), i_squared=float(i_squared))  # type: ignore[misc]
