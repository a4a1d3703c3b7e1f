"""The forecasts and scores that are entered for comparison."""

from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Bools, Column, Floats, as_numbers
from waitlist.survival.metrics.checks import checked_chances


@attrs.frozen(eq=False)
class Rival:
    """Risks in the shape (rows, causes, days of `grid`). A score only ranks, and only for death."""

    name: str
    risks: Floats
    grid: Floats
    is_score: bool
    #: The rows that it has a forecast for. The others hold 0.
    known: Bools

    @classmethod
    def of(cls, name: str, given: ArrayLike, rows: int, grid: Floats) -> Self:
        """Check a caller's score per row, chances of death per day, or whole forecast."""
        values = as_numbers(given, name)
        is_score = values.ndim == 1
        if (
            values.ndim not in (1, 2, 3)
            or not values.size
            or len(values) != rows
            or not (is_score or values.shape[-1] == len(grid))
        ):
            raise InvalidValue(
                f"{name} has the shape {values.shape}; give chances as ({rows}, causes, "
                f"{len(grid)}), chances of death as ({rows}, {len(grid)}), or a score as "
                f"({rows},). The last axis follows grid=, or at= if there is no grid"
            )
        if not is_score:
            checked_chances(values, name)
        known = np.isfinite(values.reshape(rows, -1).sum(axis=1))
        filled = values if known.all() else np.nan_to_num(values, posinf=0, neginf=0)
        if is_score:
            filled = np.broadcast_to(filled[:, None], (rows, len(grid)))
        return cls(name, filled.reshape(rows, -1, len(grid)), grid, is_score, known)

    @property
    def causes(self) -> int:
        return self.risks.shape[1]

    def risk(self, of: int, day: float) -> Floats:
        return np.ascontiguousarray(self.risks[:, of - 1, np.argmax(self.grid == day)])

    def take(self, rows: Column) -> Self:
        return attrs.evolve(self, risks=self.risks[rows], known=self.known[rows])
