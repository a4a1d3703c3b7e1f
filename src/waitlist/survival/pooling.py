"""A random-effects summary of one figure measured in several centres.

The spread between centres is DerSimonian and Laird's. The interval is Hartung and Knapp's, never
narrower than the usual one, and the range for a new centre is Higgins's.
"""

from collections.abc import Callable

import attrs
import numpy as np
from scipy.special import expit, logit, stdtrit

from waitlist.domain.table import Floats


@attrs.frozen
class Scale:
    """A scale on which a figure is nearer normal. `slope` is the derivative of `onto`."""

    onto: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


PLAIN = Scale(np.asarray, np.asarray, np.ones_like)
LOG = Scale(np.log, np.exp, np.reciprocal)
LOGIT = Scale(logit, expit, lambda share: 1 / (share * (1 - share)))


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
    """Pool those estimates that have a standard error. It takes two, and three for the range."""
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
    half = stdtrit(count - 1, 0.975) * np.sqrt(variance)
    reach = stdtrit(count - 2, 0.975) * np.sqrt(variance + between) if count > 2 else np.nan
    limits = scale.back(mean + np.array([0, -half, half, -reach, reach]))
    return Pooled(count, *limits.tolist(), tau=between**0.5, i_squared=excess / q if q else 0.0)  # type: ignore[misc]
