"""How often a candidate's labs must be renewed (OPTN Policy 9.2)."""

from collections.abc import Mapping

import attrs
import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.scores import ADULT_FROM, peld_cr
from waitlist.domain.table import Floats, Table


@attrs.frozen
class Recertification:
    """Days between labs. `intervals` maps the lowest MELD 3.0 of each band to its interval."""

    intervals: Mapping[int, int] = attrs.field(factory=lambda: {25: 7, 19: 30, 11: 90, 6: 365})
    status_1: int = 7
    shortest_under_18: int = 14

    def interval(self, state: Table) -> Floats:
        """Days that each row's labs stay valid.

        Without a MELD 3.0 the next score that can be computed picks the band, which for a child is
        PELD-Cr. With none it is NaN.
        """
        score = state["meld3"]
        for fallback in state.select(["meld3_no_albumin", "meld_na", "meld"]).columns.values():
            score = np.where(np.isnan(score), fallback, score)
        if np.isnan(score).any():
            score = np.where(np.isnan(score), peld_cr(state), score)
        days = np.full(len(state), np.nan)
        for lowest, interval in sorted(self.intervals.items()):
            days[score >= lowest] = interval
        days = np.where(
            recorded(state, "age") < ADULT_FROM, np.maximum(days, self.shortest_under_18), days
        )
        return np.where(recorded(state, "status_1") == 1, self.status_1, days)
