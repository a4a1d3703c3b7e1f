"""The question that a figure answers: did this cause happen by this day?"""

from functools import cached_property

import attrs

from waitlist.domain.errors import TooFewEvents
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import CensoringWeights, FollowUp


def cause_name(of: int) -> str:
    return Cause(of).name.lower() if of <= max(Cause) else f"cause_{of}"


@attrs.frozen(eq=False)
class Horizon:
    """Follow-up seen from one cause and one day. Any other cause in it competes."""

    follow_up: FollowUp
    of: int
    day: float

    @cached_property
    def cases(self) -> Bools:
        return self.follow_up.cases(self.of, self.day)

    @cached_property
    def weights(self) -> CensoringWeights:
        return self.follow_up.weights_at(self.day)

    @cached_property
    def observed(self) -> Estimate:
        """The share who had the cause by the day, which equals the Aalen-Johansen estimate."""
        return self.weights.mean(self.cases)

    def check_has_cases(self) -> None:
        if not self.cases.any():
            when = f" by day {self.day:g}" if self.day < float("inf") else ""
            raise TooFewEvents(f"no {cause_name(self.of).replace('_', ' ')} event{when}")

    def check_has_both_outcomes(self) -> None:
        self.check_has_cases()
        if not self.weights.weight[~self.cases].any():
            raise TooFewEvents(f"everyone followed to day {self.day:g} had the event")
