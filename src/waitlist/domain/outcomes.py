"""How a listing ends, and the competing causes that models group those endings into."""

import enum
from collections.abc import Iterable, Mapping

import numpy as np

from waitlist.domain.table import Bools, Ints, Table, Texts


class Outcome(enum.StrEnum):
    """Why a listing was removed. Being inactive is a state, not an outcome."""

    DEATH = "death"
    TOO_SICK = "too_sick"
    TRANSPLANT = "transplant"
    LIVING_DONOR = "living_donor"
    IMPROVED = "improved"
    OTHER = "other"
    TRANSFERRED = "transferred"
    REMOVED_IN_ERROR = "removed_in_error"
    #: Follow-up ended with the listing's fate unknown.
    CENSORED = "censored"

    @property
    def is_transplant(self) -> bool:
        return self in TRANSPLANTS

    @property
    def outranks_death(self) -> bool:
        """Whether it stays the outcome of someone who died by the day of removal."""
        return self.is_transplant or self is Outcome.REMOVED_IN_ERROR

    @property
    def befalls_the_patient(self) -> bool:
        """Whether it happens to the person, and so to more than one of their listings."""
        return self.is_transplant or self in (Outcome.DEATH, Outcome.TOO_SICK)


#: The outcomes that are a transplant, from a donor of either kind.
TRANSPLANTS = (Outcome.TRANSPLANT, Outcome.LIVING_DONOR)

#: The listing field that marks a transplant which another centre did.
ELSEWHERE = "transplanted_elsewhere"
#: Two centres may date one transplant this far apart.
DATES_MAY_DIFFER_BY = np.timedelta64(30, "D")
#: What an extract gives as the outcome of a listing that it says has not ended. It is not stored.
WAITING = "waiting"


class Cause(enum.IntEnum):
    """The code of an event in a `cause` array. In a forecast, cause k is at index k - 1."""

    CENSORED = 0
    DEATH = 1
    TRANSPLANT = 2
    OTHER = 3
    LIVING_DONOR = 4


Grouping = Mapping[Outcome, Cause]

#: Living donors are a cause of their own, which leaves `TRANSPLANT` as access to a deceased donor.
DEFAULT_GROUPING: Grouping = {
    Outcome.DEATH: Cause.DEATH,
    Outcome.TOO_SICK: Cause.DEATH,
    Outcome.TRANSPLANT: Cause.TRANSPLANT,
    Outcome.LIVING_DONOR: Cause.LIVING_DONOR,
    Outcome.IMPROVED: Cause.OTHER,
    Outcome.OTHER: Cause.OTHER,
    Outcome.TRANSFERRED: Cause.CENSORED,
    Outcome.REMOVED_IN_ERROR: Cause.CENSORED,
    Outcome.CENSORED: Cause.CENSORED,
}


def any_donor(grouping: Grouping = DEFAULT_GROUPING) -> Grouping:
    """The grouping, with a living donor's transplant counted like any other."""
    return {**grouping, Outcome.LIVING_DONOR: grouping[Outcome.TRANSPLANT]}


def from_any_donor(cause: Ints) -> Ints:
    """Causes, with a living donor's transplant counted like any other."""
    return np.where(cause == Cause.LIVING_DONOR, Cause.TRANSPLANT, cause)


def with_true_endings(listings: Table) -> Table:
    """Listings whose wait ends on the day of the transplant or the death, and not of the paperwork.

    They have `listed_on`, `outcome`, `removed_on`, `transplanted_on` and `died_on`. A death on or
    before the day of removal becomes the outcome, unless that outcome outranks it.
    """
    listed_on, outcome, died_on = (listings[name] for name in ("listed_on", "outcome", "died_on"))
    transplanted = is_transplant(outcome)
    operated = transplanted & (listings["transplanted_on"] >= listed_on)
    removed_on = listings["removed_on"]
    removed_on = np.where(operated, np.fmin(listings["transplanted_on"], removed_on), removed_on)
    outranked = _has(outcome, [one for one in Outcome if one.outranks_death])
    died_waiting = (died_on >= listed_on) & ~(died_on > removed_on) & ~outranked
    return listings.drop("transplanted_on").assign(
        outcome=np.where(died_waiting, Outcome.DEATH.value, outcome),
        removed_on=np.where(died_waiting, died_on, removed_on),
    )


def is_transplant(outcomes: Texts) -> Bools:
    return _has(outcomes, TRANSPLANTS)


def _has(outcomes: Texts, wanted: Iterable[Outcome]) -> Bools:
    return np.asarray(np.logical_or.reduce([outcomes == one.value for one in wanted]))
