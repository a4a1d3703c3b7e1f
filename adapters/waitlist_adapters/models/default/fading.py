"""How the effect of a lab fades as the lab ages.

A result that is 60 days old says as little about today as a fresh one says about the day 60 days
ahead. So its weight depends on the days from the draw to the interval that is forecast. An
extreme result fades sooner than the rest, as it often marks an acute illness that kills or passes.
"""

from typing import NamedTuple, Self

import numpy as np

from waitlist.domain.table import Bools, Column, Floats

#: The log weight is a sum of exponential decays, over weeks, months and years. The fourth
#: reads only the age of the labs, as labs that were never repeated may say less still. The fifth
#: is the further weight of an extreme result.
_DECAY_DAYS = np.array([[25.0], [150.0], [1000.0], [200.0], [40.0]])
_COUNTS_DAYS_AHEAD = np.array([[1], [1], [1], [0], [1]])
#: The weight is 1 this many days after a draw, so a coefficient is a lab's effect at that time.
_REFERENCE_DAYS = np.array([[60.0], [60.0], [60.0], [60.0], [15.0]])
#: A result is extreme from this log hazard above the list's average, by a corner this round.
_ACUTE_FROM, _ROUNDING = 0.5, 0.3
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
        at_reference = np.exp(-_REFERENCE_DAYS / _DECAY_DAYS)[..., None].astype(dtype)
        return ahead.astype(dtype)[:, :, None] * so_far.astype(dtype)[:, None] - at_reference


class Faded(NamedTuple):
    """The fading part of an index, and its weights as (..., intervals, rows).

    Both weights are positive, so that no age of a lab can reverse the direction of its effect.
    """

    #: The part itself, and roughly how far it lies above `_ACUTE_FROM`, as (..., 1, rows).
    part: Column
    excess: Column
    #: The weight of the whole part, and the further weight of its excess.
    weight: Column
    acute_weight: Column

    @classmethod
    def of(cls, part: Column, rates: Floats, decays: Column) -> Self:
        above, rates = part - _ACUTE_FROM, rates.astype(decays.dtype)
        return cls(
            part,
            (above + np.sqrt(above**2 + _ROUNDING)) / 2,
            np.exp(np.tensordot(rates[..., :-1], decays[:-1], 1)),
            np.exp(rates[..., -1, None, None] * decays[-1]),
        )

    def value(self) -> Column:
        return self.weight * (self.part + (self.acute_weight - 1) * self.excess)

    def slope(self) -> Column:
        """Of `value` in the part."""
        rising = self.excess / np.sqrt((self.part - _ACUTE_FROM) ** 2 + _ROUNDING)
        return self.weight * (1 + (self.acute_weight - 1) * rising)

    def slopes_in_rates(self, decays: Column) -> list[Column]:
        acute = self.weight * self.acute_weight * self.excess
        return [*(decays[:-1] * self.value()), decays[-1] * acute]
