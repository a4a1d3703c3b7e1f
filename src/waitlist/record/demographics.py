"""Whether two descriptions can be of one person."""

import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import Bools, Floats, Table, days_between, is_missing

#: The fields that are compared.
TRAITS = ("patient_id", "listed_on", "age", "birth_date", "sex", "blood_type")

#: A slip can change an age by the first of these. An age of today is within the second of that
#: at listing.
_YEARS_OF_A_SLIP, _MOST_YEARS_OFF = 5, 15


def mismatched(one: Table, other: Table) -> Bools:
    """Which rows describe two people, as they differ in more than a correction would."""
    born_apart = abs(_years_apart(one, other, "birth_date"))
    waited = _years_apart(one, other, "listed_on")
    age_gap = abs(recorded(one, "age") - recorded(other, "age") - waited)
    number, sex, blood = (_differ(one, other, name) for name in ("patient_id", "sex", "blood_type"))
    birth = (born_apart > 0) | (age_gap > _YEARS_OF_A_SLIP)
    # A slip changes the year of a birth date, or its day and month, and seldom both.
    other_birthday = (born_apart > 1) & (abs(born_apart - born_apart.round()) > 0.005)
    unlike = other_birthday | (age_gap > _MOST_YEARS_OFF)
    differ = (birth & (sex | number | blood)) | (number & sex) | (unlike & (abs(waited) > 0))
    return np.asarray(differ & (born_apart != 0))


def is_doubtful(one: Table, other: Table) -> Bools:
    """Which rows have another record number and listing date, and no birth date to settle it."""
    both = _differ(one, other, "patient_id") & _differ(one, other, "listed_on")
    return np.asarray(both & (_years_apart(one, other, "birth_date") != 0))


def _differ(one: Table, other: Table, name: str) -> Bools:
    first, second = recorded(one, name), recorded(other, name)
    return np.asarray((first != second) & ~is_missing(first) & ~is_missing(second))


def _years_apart(one: Table, other: Table, name: str) -> Floats:
    return days_between(recorded(other, name), recorded(one, name)) / DAYS_PER_YEAR
