"""A linear risk score for each cause, on which trees may split as on any term.

Trees cut one term at a time, so alone they understate the risk of those who are worse in many.
"""

import numpy as np

from waitlist.domain.table import Floats
from waitlist.survival.cox import fit_cox
from waitlist_adapters.models.backend import TrainingData

_MOST_ROWS = 30_000


def score_coefficients(data: TrainingData) -> Floats:
    """Those of a ridge Cox model for each cause with events, in the shape (terms, scores)."""
    rows = np.random.default_rng(data.seed).permutation(len(data.days))[:_MOST_ROWS]
    x, days, cause, weight = data.x[rows], data.days[rows], data.cause[rows], data.weight[rows]
    weight = weight * len(np.unique(data.patient[rows])) / weight.sum()
    penalty = x.shape[1] * np.eye(x.shape[1])  # a prior variance of about 1 for the whole score
    fits = [
        fit_cox(x, days, cause == of, weights=weight, penalty=penalty)
        for of in np.unique(cause[(cause > 0) & (weight > 0)])
    ]
    return np.reshape([fit.coefficients for fit in fits], (len(fits), x.shape[1])).T
