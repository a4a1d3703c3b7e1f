"""How a listing ends, and the competing causes that models group those endings into."""

import enum
from collections.abc import Mapping

import numpy as np

from waitlist.domain.table import DATE, TEXT, Bools, Ints, Table, is_missing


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


#: From a donor of either kind.
TRANSPLANTS = (Outcome.TRANSPLANT, Outcome.LIVING_DONOR)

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


#: A death by the day of removal is the outcome, unless one of these was.
OUTRANK_DEATH = (*TRANSPLANTS, Outcome.REMOVED_IN_ERROR)


def with_deaths(
    rows: Table, stored: Table | None = None, *, typed: bool = False
) -> tuple[Table, dict[str, Bools]]:
    """Listings with each death dated when it happened, and by field what they take back.

    `stored` holds, row for row, what was known of them before.
    """
    if "outcome" not in rows and "died_on" not in rows:
        return rows, {}
    stored = rows.select(["listed_on"]) if stored is None else stored
    outcome, removed_on = rows.get("outcome", TEXT), rows.get("removed_on", DATE)
    waiting, silent = outcome == WAITING, is_missing(outcome)
    outcome = np.where(waiting, np.array(None), outcome)
    ending = np.where(silent, stored.get("outcome", TEXT), outcome)
    redated = silent & (ending == Outcome.DEATH.value)
    ended_on = np.where(silent & ~redated, stored.get("removed_on", DATE), removed_on)
    outranked = np.logical_or.reduce([ending == other.value for other in OUTRANK_DEATH])

    given, known = rows.get("died_on", DATE), stored.get("died_on", DATE)
    denied = waiting | (outranked & (known < removed_on))
    if typed:
        denied |= (known <= removed_on) | (outcome == Outcome.DEATH.value)
    died_on = np.where(np.isnat(given) & ~denied & ~silent, known, given)
    listed_on = np.fmax(rows.get("listed_on", DATE), stored.get("listed_on", DATE))
    died = (died_on >= listed_on) & ~(died_on > ended_on) & ~outranked
    rows = rows.assign(
        outcome=np.where(died, Outcome.DEATH.value, outcome),
        removed_on=np.where(died, died_on, removed_on),
    )
    return rows, {"outcome": waiting, "died_on": denied}
