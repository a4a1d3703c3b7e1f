"""Likelihood-ratio tests, and Holm's correction for making several of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc


def likelihood_ratio_p(gain: float, degrees_of_freedom: int) -> float:
    """The chance of gaining this much log-likelihood from parameters that do nothing."""
    return float(chdtrc(degrees_of_freedom, 2 * max(gain, 0)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that any false finding among them has a chance of at most alpha."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(stepped), 1)[np.argsort(order)].tolist()
