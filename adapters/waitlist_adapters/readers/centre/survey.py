"""What is known of a table while `recognition` works it out: its kind, and each column's role."""

import enum
import re
from collections.abc import Callable

import attrs

from waitlist.domain.fields import ANNOUNCES_OUTCOME, UPDATE_FIELDS
from waitlist.domain.source import TableProfile
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre.contents import ColumnSample, Contents
from waitlist_adapters.readers.centre.headers import TIMED_LABS, Rank, match_header, unit_in
from waitlist_adapters.readers.centre.synonyms import says, words_of
from waitlist_adapters.readers.mapping import ColumnMapping

Sign = Callable[[ColumnSample], object]


class TableKind(enum.StrEnum):
    LISTINGS = "listings"
    UPDATES = "updates"
    RESULTS = "results"
    STATUSES = "statuses"
    DIALYSIS = "dialysis"
    EXCEPTIONS = "exceptions"
    #: Facts of a patient, or of how a listing ended, apart from the listings.
    PATIENTS = "patients"
    MERGES = "merges"
    SKIP = "skip"


OWNERS = ("listing_id", "patient_id")
ENDINGS = ("removed_on", "outcome", "death_date", "transplant_date")
#: What a table with a column for each value may hold.
VALUES = (*UPDATE_FIELDS, *TIMED_LABS, "cvvhd", "inactive", "exception_score", ANNOUNCES_OUTCOME)
#: What says whether a result counts, and which of its versions it is.
QUALIFIERS = (
    *("specimen", "order", "result_status", "order_status", "cancelled", "corrected"),
    *("superseded", "stands", "valid_until", "result_id", "version"),
)
#: Marks the role of a user's own column, whose name could be that of another, such as "value".
KEPT = "kept "

#: Roles for which the choice between two columns is left to the user.
_DECISIVE = ("date", "value", "status", "outcome", "listed_on", "removed_on", "listing_id", "sex")
#: Roles in which a column of words displaces one of codes, as exports often have both.
_WORDED = {"result_status", "specimen", "unit", "status", "outcome", "organ", "sex", "blood_type"}
_WORDED |= {"modality", "decision", "diagnosis"}
_PATIENT = (
    "mrn|patient|person|subject|recipient|candidate|cand|nhs|chi|hospital|hosp|medical|chart "
    "id|key|code|ref|mrn|record -encounter|enc|csn|visit|type|status|zip|post|phone|site"
)


@attrs.frozen
class Found:
    column: ColumnSample
    rank: Rank
    unit: str | None = None


@attrs.define(eq=False)
class Survey:
    """A table with the columns found so far, by role. `kind` is None if it cannot be told."""

    contents: Contents
    mapping: ColumnMapping
    #: What was settled for this table at an earlier import.
    before: TableProfile | None = None
    kind: TableKind | None = None
    found: dict[str, Found] = attrs.field(factory=dict)
    #: Columns that are as likely to have a role as the one found for it.
    ties: dict[str, ColumnSample] = attrs.field(factory=dict)
    #: Columns to read in place of those found, with identifiers turned into the stored ones.
    translates: dict[str, ColumnSample] = attrs.field(factory=dict)

    def __contains__(self, role: str) -> bool:
        return role in self.found

    def __getitem__(self, role: str) -> ColumnSample:
        return self.found[role].column

    def has_any(self, *roles: str) -> bool:
        return any(map(self.__contains__, roles))

    def has_all(self, *roles: str) -> bool:
        return all(map(self.__contains__, roles))

    @property
    def has_results(self) -> bool:
        """Whether it has one row for each result."""
        return self.has_any("test", "code") and self.has_any("value", "number")

    @property
    def unread(self) -> list[ColumnSample]:
        """The columns that have no role, and that the user has not told us to ignore."""
        used, ignored = {f.column for f in self.found.values()}, set(map(key, self.mapping.ignore))
        return [c for c in self.contents.columns if c not in used and key(c.header) not in ignored]

    def is_titled(self, clue: str) -> bool:
        return says(re.sub(r"\.\w+\b|\d+", " ", self.contents.name), clue)

    def mentions(self, clue: str) -> bool:
        """Whether the table's name or any header has a clue."""
        return self.is_titled(clue) or any(column.says(clue) for column in self.contents.columns)

    def declines(self, role: str) -> bool:
        """Whether the mapping says not to read a role. "outcome" covers a status too."""
        alias = "outcome" if role == "status" and "status" not in self.mapping.columns else role
        return not self.mapping.header_for(alias)

    def is_settled(self, role: str) -> bool:
        return self.declines(role) or (role in self and self.found[role].rank >= Rank.REMEMBERED)

    def identifiers(self) -> list[Found]:
        """The columns that may identify a patient, of which `linking` chooses one."""
        offered = [self.found["patient_id"]] if "patient_id" in self else []
        for column in () if self.declines("patient_id") else self.unread:
            match = match_header(column.header)
            if match.field == "patient_id" if match else column.says(f"{_PATIENT}|date"):
                offered.append(Found(column, match.rank if match else Rank.HINTED))
        return offered

    def pick(self, role: str, *clues: str, where: Sign) -> bool:
        """Give a vacant role to the column with its values that best fits the earliest clue.

        A clue is as in `synonyms.says`, so the empty one fits any header.
        """
        coded = role in _WORDED and role in self and self[role].has_numbers
        if self.is_settled(role) or (role in self and not coded):
            return False
        offered = [column for column in self.unread if column.has_words or not coded]
        for clue in clues:
            if fitting := [column for column in offered if column.says(clue) and where(column)]:
                self.ties.pop(role, None)
                best, *others = sorted(fitting, key=lambda c: (_vagueness(c), c.header))
                rank = Rank.HINTED if re.search(r"(^| )[^-]", clue) else Rank.BY_VALUES
                self.found[role] = Found(best, rank, unit_in(best.header))
                for other in others if role in _DECISIVE else ():
                    as_good = rank is Rank.BY_VALUES or _vagueness(other) == _vagueness(best)
                    if as_good and other.counts and not other.repeats(best):
                        self.ties[role] = other
                return True
        return False

    def release(
        self, *roles: str, below: Rank = Rank.REMEMBERED, unless: Sign | None = None
    ) -> None:
        """Take roles from the columns that only a header spoke for."""
        for role in filter(self.__contains__, roles):
            if self.found[role].rank < below and not (unless and unless(self[role])):
                del self.found[role]
                self.ties.pop(role, None)

    def recast(self, role: str, new_role: str) -> None:
        """Give a column the role that its header means in this kind of table, if that is vacant."""
        if role in self and new_role not in self and not self.declines(new_role):
            self.found[new_role] = self.found.pop(role)
            self.ties.pop(role, None)


def _vagueness(column: ColumnSample) -> tuple[bool, int, bool]:
    return not column.counts, len(words_of(column.header)), not column.has_times
