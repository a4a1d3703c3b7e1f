"""How the effect of a lab fades as the lab ages.

A result that is 60 days old says as little about today as a fresh one says about the day 60 days
ahead. So its weight depends on the days from the draw to the interval that is forecast.
"""

from typing import NamedTuple, Self

import numpy as np

from waitlist.domain.table import Bools, Column, Floats

#: The log weight is a sum of exponential decays, over weeks, months and years. The last decay
#: reads only the age of the labs, as labs that were never repeated may say less still.
_DECAY_DAYS = np.array([[25.0], [150.0], [1000.0], [200.0]])
_COUNTS_DAYS_AHEAD = np.array([[1], [1], [1], [0]])
#: The weight is 1 this many days after a draw, so a coefficient is a lab's effect at that time.
_REFERENCE_DAYS = 60
DECAYS = len(_DECAY_DAYS)


class Design(NamedTuple):
    """The rows as an additive hazard reads them."""

    #: Shape (columns, rows).
    columns: Column
    #: Which columns fade.
    fades: Bools
    #: Each row's days since its labs were drawn.
    age: Column

    def take(self, rows: Column) -> Self:
        return self._replace(columns=self.columns.take(rows, axis=1), age=self.age[rows])

    def sums(self, coefficients: Floats, offsets: Floats) -> Column:
        """The lasting and the fading part of the index, as (..., 2, rows)."""
        apart = coefficients[..., None, :] * np.array([~self.fades, self.fades])
        dtype = self.columns.dtype
        return apart.astype(dtype) @ self.columns + offsets.astype(dtype)[..., None]

    def decays(self, edges: Floats) -> Column:
        """Shape (DECAYS, intervals, rows). Times their rates, they sum to the log weight."""
        ahead = np.exp(-_COUNTS_DAYS_AHEAD * (edges[:-1] + edges[1:]) / 2 / _DECAY_DAYS)
        so_far, dtype = np.exp(-self.age / _DECAY_DAYS), self.columns.dtype
        at_reference = np.exp(-_REFERENCE_DAYS / _DECAY_DAYS[..., None]).astype(dtype)
        return ahead.astype(dtype)[:, :, None] * so_far.astype(dtype)[:, None] - at_reference


def fading_weight(rates: Floats, decays: Column) -> Column:
    """What the fading part of the index counts for, as (..., intervals, rows).

    It is always positive, so that no age of a lab can reverse the direction of its effect.
    """
    return np.exp(np.tensordot(rates.astype(decays.dtype), decays, 1))
