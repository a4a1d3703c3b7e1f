"""A laboratory result in any format, and the rule for which of its versions stands.

Readers give a table with a row for each result as its source states it, and judge none:

| Column                     | Holds                                                              |
|----------------------------|--------------------------------------------------------------------|
| `listing_id`, `patient_id` | Whose it is, by either                                             |
| `date`, `second`           | When it was drawn; `second` is NaN without a time of day           |
| `test`                     | An update field or kept column that holds numbers, or `OTHER_TEST` |
| `value`, `bound`           | In the field's stored unit; NaN if the result has no value         |
| `specimen`                 | "serum", "blood" (whole, or tested at the bedside) or "other"      |
| `status`                   | A `Status`; None is final                                          |
| `reference`, `version`     | The source's own identifier for this one result, and its number    |
| `changed`                  | When the source last saved it, in seconds since 1970               |
| `issued`                   | When it was reported, likewise, on the clock of the draw           |
| `set_aside`                | Why a reader made it `OTHER_TEST`, as the summary is to say        |

Only the owner, `date`, `test` and `value` are needed.
"""

import datetime
import enum
import math

import attrs
import numpy as np

from waitlist.domain.fields import AS_TYPED, LABS, SI_PER_US_UNIT
from waitlist.domain.table import DATE, Table
from waitlist.domain.vocabulary import OTHER_TEST

#: The `key` of a result whose patient has no listing, and of one that names no patient.
UNLISTED, UNNAMED = -1, -2

WHOLE_BLOOD, OTHER_SPECIMEN = "blood", "other"


class Status(enum.StrEnum):
    """In the order in which they overrule one another."""

    SUPERSEDED = "superseded"
    PRELIMINARY = "preliminary"
    FINAL = "final"
    CORRECTED = "corrected"
    CANCELLED = "cancelled"


RANK = {status.value: rank for rank, status in enumerate(Status)}


@attrs.frozen(kw_only=True)
class Result:
    """One version of a result, with how it reached the store."""

    key: int
    test: str
    date: datetime.date | None
    second: float | None
    value: float | None
    specimen: str | None
    status: str
    reference: str | None
    version: float | None
    changed: float | None
    issued: float | None
    #: The date of the extract that brought it, that import's turn, and its place in that import.
    stated_on: datetime.date
    turn: int
    row: int
    #: Whether the import in hand states it, be it new or a repeat.
    restated: bool
    #: The date of the import in hand if that states it and has a date; else `stated_on`.
    vouched_on: datetime.date

    @property
    def delivery(self) -> tuple[datetime.date, int]:
        return self.stated_on, self.turn

    @property
    def arrival(self) -> tuple[datetime.date, int, int]:
        return self.stated_on, self.turn, self.row

    @property
    def before(self) -> "Result":
        """As it was without the import in hand."""
        return attrs.evolve(self, restated=False, vouched_on=self.stated_on)

    def leaves(self, other: "Result") -> bool:
        """Whether it is of another listing or test."""
        return self.key != other.key or self.test != other.test

    def spares(self, other: "Result", versions: list["Result"]) -> bool:
        """Whether `other` is a further result under this one's identifier, which has `versions`.

        A laboratory uses an order's number again for another day's draw, and for a test that it
        runs again after a cancellation. Either way a final result comes with another value.
        """
        if self.version or other.version or self.value == other.value:
            return False
        finals = [one for one in versions if one.status == Status.FINAL]
        if self.date != other.date:
            return {self.date, other.date} <= {one.date for one in finals}
        before = {one.value for one in versions if one.arrival <= self.arrival} - {None}
        in_turn = self.changed is not None and other.changed is None  # only their order can tell
        is_rerun = in_turn and self.status == Status.CANCELLED and other in finals
        return is_rerun and bool(before) and other.value not in before

    def replaces(self, other: "Result") -> bool:
        """Whether this version puts an end to `other`, whether or not it has a value to give."""
        if self.status == Status.SUPERSEDED:
            return self._disowns(other)
        if self.reference and other.reference:
            if self.reference != other.reference:
                return False
            if self.leaves(other):
                return self._moves(other)
            return self._follows(other) and not self._precedes_a_rerun(other)
        return self._shares_a_draw(other) and self._replaces_unidentified(other)

    def _replaces_unidentified(self, other: "Result") -> bool:
        """With no identifier, one patient's results of one test and moment are one result."""
        if self.specimen == OTHER_SPECIMEN:
            return self._disowns(other)
        if self.specimen and other.specimen and self.specimen != other.specimen:
            return False
        if numbered := _compare(self.version, other.version):
            return numbered > 0
        if self.status == other.status == Status.FINAL:
            return False  # two draws that no time tells apart
        if self.status != Status.CANCELLED:
            return other.status != Status.CANCELLED and self._follows(other)
        if self._precedes_a_rerun(other) or self._stated_order(other) < 0:
            return False
        if self.value is not None:
            return self._gives_the_value_of(other)
        # On a day with no times, a result sent beside a bare cancellation is the second draw.
        together = self._came_with(other)
        return self.second is not None if together else self.delivery > other.delivery

    def _moves(self, other: "Result") -> bool:
        """Whether this is `other` under another patient or test, and not a reuse of its id."""
        if numbered := _compare(self.version, other.version):
            return numbered > 0
        if self.status == Status.CANCELLED and self.key not in (other.key, UNNAMED):
            return False  # it was taken from the wrong patient, and stands with the right one
        same_moment = self.date is None or (self.date, self.second) == (other.date, other.second)
        same_value = self.value == other.value
        if order := self._stated_order(other):
            return order > 0 and (same_moment or same_value)
        arrives_alone = self.restated and not other.restated and self.delivery > other.delivery
        recoded = self.test == OTHER_TEST and self.value is None  # its value was not read
        return arrives_alone and same_moment and (same_value or recoded)

    def _disowns(self, other: "Result") -> bool:
        """A value that was sent before proves to be out of date, or not of blood."""
        same = self._shares_a_draw(other) and self._gives_the_value_of(other)
        return same and not self._came_with(other) and self.delivery > other.delivery

    def _follows(self, other: "Result") -> bool:
        order = self._stated_order(other) or _compare(self.issued, other.issued)
        arrivals = [(one.vouched_on, one.turn, one.row) for one in (self, other)]
        return order > 0 if order else arrivals[0] > arrivals[1]

    def _stated_order(self, other: "Result") -> int:
        return (
            _compare(self.version, other.version)
            or _compare(self.changed, other.changed)
            or _compare(RANK[self.status], RANK[other.status])
        )

    def _precedes_a_rerun(self, other: "Result") -> bool:
        return (
            (self.status, other.status) == (Status.CANCELLED, Status.FINAL)
            and not _compare(self.version, other.version)
            and not self._gives_the_value_of(other)
            and _compare(self.issued, other.issued) < 0
        )

    def _gives_the_value_of(self, other: "Result") -> bool:
        """If only one of them was converted from another unit, they differ by its rounding."""
        if self.value is None or other.value is None or self.test not in SI_PER_US_UNIT:
            return self.value == other.value
        converted = [value != round(value, 3) for value in (self.value, other.value)]
        return math.isclose(self.value, other.value, rel_tol=0.03 * (sum(converted) == 1))

    def _shares_a_draw(self, other: "Result") -> bool:
        mine = (self.key, self.test, self.date, self.second)
        return mine == (other.key, other.test, other.date, other.second)

    def _came_with(self, other: "Result") -> bool:
        return (self.restated and other.restated) or self.delivery == other.delivery


def latest_lab(updates: Table) -> datetime.date | None:
    """The day of the latest update with a lab that nobody typed."""
    sent = [~np.isnan(updates.get(lab)) & np.isnan(updates.get(AS_TYPED[lab])) for lab in LABS]
    days = updates.get("date", DATE)[np.any(sent, axis=0)]
    return days.max().item() if len(days) else None


def _compare(one: float | None, other: float | None) -> int:
    """1 if `one` is the greater and -1 if the lesser; 0 if they are equal or either is unknown."""
    return 0 if one is None or other is None else (one > other) - (one < other)
