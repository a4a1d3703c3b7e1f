"""Whether two descriptions can be of one person. A mismatch only stops an import or a merge."""

import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import Bools, Table, days_between, is_missing

#: The fields that are compared.
TRAITS = ("patient_id", "listed_on", "age", "birth_date", "sex", "blood_type")

#: A slip can change an age by the first of these. An age of today is within the second of that
#: at listing.
_YEARS_OF_A_SLIP, _MOST_YEARS_OFF = 5, 15


def mismatched(one: Table, other: Table) -> Bools:
    """Which rows describe two people, as they differ in more than a correction would."""

    def differ(name: str) -> Bools:
        first, second = recorded(one, name), recorded(other, name)
        return np.asarray((first != second) & ~is_missing(first) & ~is_missing(second))

    def years_apart(name: str) -> np.ndarray:
        return days_between(recorded(other, name), recorded(one, name)) / DAYS_PER_YEAR

    born_apart = abs(years_apart("birth_date"))
    age_gap = abs(recorded(one, "age") - recorded(other, "age") - years_apart("listed_on"))
    birth = differ("birth_date") | (age_gap > _YEARS_OF_A_SLIP)
    number, sex = differ("patient_id"), differ("sex")
    # A slip changes the year of a birth date, or its day and month, and seldom both.
    other_birthday = (born_apart > 1) & (abs(born_apart - born_apart.round()) > 0.005)
    unlike = other_birthday | (age_gap > _MOST_YEARS_OFF)
    return np.asarray(
        ~(born_apart == 0)
        & (
            (birth & (sex | number | differ("blood_type")))
            | (number & sex)
            | ((number | unlike) & differ("listed_on"))
        )
    )
