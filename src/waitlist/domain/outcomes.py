"""How a listing ends, and the competing causes that models group those endings into."""

import enum
from collections.abc import Mapping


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
