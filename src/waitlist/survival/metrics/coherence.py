"""Competing event coherence (CEC): was the event that happened the one forecast as likelier?

From Punchhi et al., J Med Internet Res 2026;28:e68247.
"""

from functools import cached_property

import attrs
import numpy as np

from waitlist.domain.errors import TooFewEvents
from waitlist.domain.table import Bools, Floats
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import FollowUp, Horizon

#: Death and transplant, the two causes that the measure sets against each other.
CAUSES = (1, 2)


def coherent(follow_up: FollowUp, curves: Floats, grid: Floats) -> Bools:
    """Whose own event had strictly the higher risk, on the first grid day from that event on."""
    column = np.minimum(np.searchsorted(grid, follow_up.days), len(grid) - 1)
    death, transplant = (curves[np.arange(len(column)), of - 1, column] for of in CAUSES)
    return np.where(follow_up.cause == CAUSES[0], death > transplant, transplant > death)


@attrs.frozen(eq=False)
class Coherence:
    """Those who died or were transplanted by a day, with censoring weights if `weighted`."""

    follow_up: FollowUp
    day: float
    weighted: bool

    def overall(self, right: Bools) -> Estimate:
        """The share of them for whom the forecast was `right`."""
        return self._share(right, self._events)

    def balanced(self, right: Bools) -> Estimate:
        """The mean of the share among deaths and among transplants. Any fixed answer scores 0.5."""
        horizons = [Horizon(self.follow_up, of, self.day) for of in CAUSES]
        for horizon in horizons:
            horizon.check_has_cases()
        deaths, transplants = (self._share(right, horizon.cases) for horizon in horizons)
        return (deaths + transplants).scaled(0.5)

    def baseline(self) -> Estimate:
        """The score of always answering with the commoner event."""
        shares = (self.overall(self.follow_up.cause == of) for of in CAUSES)
        return max(shares, key=lambda share: share.value)

    @cached_property
    def _events(self) -> Bools:
        return np.logical_or(*(self.follow_up.cases(of, self.day) for of in CAUSES))

    def _share(self, right: Bools, among: Bools) -> Estimate:
        self.follow_up.check_reaches(self.day)
        if not among.any():
            raise TooFewEvents(f"no death or transplant by day {self.day:g}")
        if self.weighted:
            weights = self.follow_up.event_weights
            return weights.total(right & among) / weights.total(among)
        weight = self.follow_up.weight * among
        return Estimate.sum_of(weight * right) / Estimate.sum_of(weight)
