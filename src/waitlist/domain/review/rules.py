"""Who belongs on each worklist."""

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import between
from waitlist.domain.flags import as_flags
from waitlist.domain.history import History
from waitlist.domain.recertification import DUE, INCOMPLETE, OVERDUE, Recertification
from waitlist.domain.scores import meld3_mortality
from waitlist.domain.table import Bools, Floats, Table, Texts, days_between

HIGH_NEED, UNDERSTATED = "high risk, low access", "MELD understates"
RISEN = "risen since the decision"

_PUBLISHED_DAY = 90
_LOWEST_MELD = 6


@attrs.frozen(kw_only=True)
class ReviewRules:
    """The thresholds of the team's views. Chances are fractions, so 5% is 0.05."""

    #: The views show and compare the chances within this many days.
    day: int = between(1, 3652, 91)
    #: The least chance of death that puts anyone on the living-donor worklist.
    high_death: float = between(0, 1, 0.05)
    #: A chance of a deceased-donor organ at or below this is low.
    low_access: float = between(0, 1, 0.25)
    #: MELD understates a risk without a transplant that is this many times its published risk.
    understated: float = between(1, 100, 1.5)
    #: Risk is rising when the chance of death has grown by this much.
    rise: float = between(0, 1, 0.02)
    #: It is also rising when MELD 3.0 has grown by this many points.
    meld3_rise: int = between(1, 40, 3)
    #: A score or an exception is due when it runs out within this many days.
    due_within: int = between(0, 3652, 7)
    recertification: Recertification = attrs.field(factory=Recertification)

    @recertification.validator
    def _covers_everyone(self, _: object, table: Recertification) -> None:
        if min(table.intervals, default=np.inf) > _LOWEST_MELD or min(table.intervals.values()) < 1:
            raise InvalidValue(
                f"intervals must start at MELD {_LOWEST_MELD}, and each must be at least a day"
            )

    def meld3_risk(self, meld3: Floats) -> Floats:
        """The published 90-day risk without transplant, carried to `day` at a constant rate."""
        return 1 - (1 - meld3_mortality(meld3, _PUBLISHED_DAY)) ** (self.day / _PUBLISHED_DAY)

    def has_risen(self, death_change: Floats, meld3_change: Floats) -> Bools:
        return (death_change >= self.rise) | (meld3_change >= self.meld3_rise)

    def referral_reasons(self, candidates: Table) -> Texts:
        """Why each candidate is on the living-donor worklist; "" for those who are not.

        It reads `meld3`, `lab_age`, whether the risk has `risen` since a decision, and the chances
        of `death`, of a `deceased_donor` and of `death_without_transplant`. Where a model gives
        no risk without a transplant, the chance of death stands in as its lower bound.
        """
        death = candidates["death"]
        # With no lab at all, a forecast rests on imputed values and says little about the person.
        at_risk = (death >= self.high_death) & ~np.isnan(candidates["lab_age"])
        untreated = np.fmax(candidates["death_without_transplant"], death)
        reasons = {
            HIGH_NEED: candidates["deceased_donor"] <= self.low_access,
            UNDERSTATED: untreated >= self.understated * self.meld3_risk(candidates["meld3"]),
            RISEN: candidates["risen"] == 1,
        }
        return as_flags({reason: at_risk & holds for reason, holds in reasons.items()})

    def lab_schedule(self, state: Table, history: History) -> Table:
        """`Recertification.schedule`, with why anything is `to_send` and the `next_step`."""
        found = self.recertification.schedule(state, history, self.due_within)
        higher = found["raised_score"] > 0
        ending = days_between(state["on"], found["exception_ends_on"]) <= self.due_within
        reasons = {f"labs {word}": found["labs"] == word for word in (OVERDUE, INCOMPLETE, DUE)}
        needs_labs = (found["labs"] != "") | higher
        ready = found["labs_can_be_sent"]
        steps = {
            "send the labs": needs_labs & ready,
            "draw labs": needs_labs & ~ready,
            "ask to extend the exception": ending,
        }
        return found.drop("labs_can_be_sent").assign(
            to_send=as_flags(reasons | {"higher score": higher, "exception ends": ending}),
            next_step=as_flags(steps),
        )
