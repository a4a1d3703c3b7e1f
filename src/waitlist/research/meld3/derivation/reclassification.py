"""Who moves between tiers of urgency when one score replaces another."""

import math
from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Bools, Floats, Ints
from waitlist.survival.metrics.intervals import Z_95

TIERS = ("6–9", "10–19", "20–29", "30–39", "40+")
_TIER_STARTS = (10, 20, 30, 40)


def tier_of(score: Floats) -> Ints:
    """Each score's place in `TIERS`."""
    return np.digitize(score, _TIER_STARTS)


@attrs.frozen
class Moves:
    """How many of `total` went up and down, and the net share that went up, with a 95% interval."""

    total: int
    up: int
    down: int
    net: float
    low: float
    high: float

    @classmethod
    def of(cls, counts: Ints) -> Self:
        """From counts by old tier (rows) and new tier (columns). NaN if there is nobody."""
        total, up, down = (int(c.sum()) for c in (counts, np.triu(counts, 1), np.tril(counts, -1)))
        if not total:
            return cls(0, 0, 0, math.nan, math.nan, math.nan)
        # Bonett and Price's interval for paired proportions, which holds when few move.
        padded = total + 2
        middle = (up - down) / padded
        margin = Z_95 * math.sqrt(((up + down + 2) / padded - middle**2) / padded)
        low, high = max(middle - margin, -1), min(middle + margin, 1)
        return cls(total, up, down, (up - down) / total, low, high)


@attrs.frozen(eq=False)
class Reclassification:
    """Tables by old tier (rows) and new tier (columns), and the moves that they add up to."""

    patients: Ints
    deaths: Ints
    #: Deaths over patients; NaN in an empty cell.
    death_rate: Floats
    of_deaths: Moves
    of_others: Moves


def reclassify(old: Floats, new: Floats, died: Bools) -> Reclassification:
    """Cross two scores of the same candidates."""
    size = len(TIERS)
    cell = tier_of(old) * size + tier_of(new)
    patients, deaths = (
        np.bincount(cells, minlength=size**2).reshape(size, size) for cells in (cell, cell[died])
    )
    rate = np.divide(deaths, patients, out=np.full((size, size), np.nan), where=patients > 0)
    return Reclassification(patients, deaths, rate, Moves.of(deaths), Moves.of(patients - deaths))
