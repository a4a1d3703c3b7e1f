"""What deliveries and people have said, in columns, with a table for each kind of statement.

Every statement has a `serial` number, the `batch` that first made it, and the `key` of a listing of
its patient, under which it is filed. Its subject is the `listing_id` or `patient_id` that the
source gave. One that a person `typed` concerns the listing of its `key`, and has the day `said_on`.
"""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.table import Bools, Ints, Table, distinct, find_sorted, run_starts
from waitlist.record.fingerprints import fingerprints

#: The `key` of a statement that has not been filed yet.
UNFILED = 0

#: The columns that say where a statement came from and where it is kept, and not what it says.
_PROVENANCE = ("key", "serial", "batch", "said_on", "file", "line")

#: What the store can tell of its statements without reading what they say.
OUTLINE = ("serial", "fingerprint", "said_on", "typed", "date")

#: By kind, the columns that give the day on which something happened.
DATES = {
    "listings": ("listed_on", "removed_on", "died_on"),
    "deaths": ("died_on",),
    **dict.fromkeys(["panels", "results", "entries", "events"], ("date",)),
}


@attrs.frozen(eq=False, slots=False)
class Statements:
    #: A listing's fields and its outcome. A typed one may name a field as `withdrawn`, or say that
    #: it `rejects` an outcome `through` some day.
    listings: Table = attrs.field(factory=Table)
    #: Values of one moment side by side, with `date`, `second` and `draw`.
    panels: Table = attrs.field(factory=Table)
    #: Values that came with no date. `draw` is 0 where they may be those of the day of listing,
    #: and 1 where they are of the extract's day.
    snapshots: Table = attrs.field(factory=Table)
    #: One version of one result each, in the columns that `domain.result` describes.
    results: Table = attrs.field(factory=Table)
    #: What a person typed about the values of a day: a `test` with its `value` or `text`, and the
    #: value that it `replaces` or, if it has none itself, withdraws.
    entries: Table = attrs.field(factory=Table)
    #: One version of one event each.
    events: Table = attrs.field(factory=Table)
    #: A patient's `died_on`, from outside the list.
    deaths: Table = attrs.field(factory=Table)
    #: A `patient_id` that is merged `into` another, unless its `status` is cancelled.
    merges: Table = attrs.field(factory=Table)

    def __len__(self) -> int:
        return sum(len(rows) for _, rows in self)

    def __iter__(self) -> Iterator[tuple[str, Table]]:
        """Each kind that has any statements, by name."""
        return iter(self._filled)

    @cached_property
    def _filled(self) -> list[tuple[str, Table]]:
        return [(kind, rows) for kind in KINDS if len(rows := getattr(self, kind))]

    def __add__(self, other: "Statements") -> Self:
        return type(self)(*(Table.concat([getattr(self, k), getattr(other, k)]) for k in KINDS))

    def map(self, change: Callable[[Table], Table]) -> Self:
        return type(self)(**{kind: change(rows) for kind, rows in self})

    def where(self, wanted: Callable[[Table], Bools]) -> Self:
        return self.map(lambda rows: rows.take(wanted(rows)))

    def numbered(self, *, batch: int, first_serial: int) -> Self:
        """As the statements of a batch, in order. Those that have no `key` are not yet filed."""
        tables = {}
        for kind, rows in self:
            tables[kind] = rows.assign(
                key=rows["key"] if "key" in rows else np.full(len(rows), UNFILED),
                batch=np.full(len(rows), batch),
                serial=first_serial + np.arange(len(rows)),
            )
            first_serial += len(rows)
        return type(self)(**tables)

    def numbers(self, name: str) -> Ints:
        """The distinct values of a column of integers that every kind has."""
        return distinct(*(rows[name] for _, rows in self))

    @property
    def filed_under(self) -> Ints:
        """The keys of those that name their listing by its key, as typed ones do."""
        return distinct(*(rows["key"] for _, rows in self if "key" in rows))

    @property
    def names(self) -> set[str]:
        """Every identifier of a listing or a patient that they mention."""
        found: set[str] = set()
        for _, rows in self:
            for column in rows.select(["listing_id", "patient_id", "into"]).columns.values():
                found.update(column[run_starts(column)].tolist())
        return set(filter(None, found))

    @property
    def latest_date(self) -> date | None:
        """The last day on which they say that anything has happened."""
        days = [np.fmax.reduce(rows[name]).item() for rows, name in self.dates]
        return max(filter(None, days), default=None)

    @property
    def dates(self) -> list[tuple[Table, str]]:
        """Each table and column that says when something has happened."""
        return [(rows, n) for kind, rows in self for n in rows.select(DATES.get(kind, ())).names]

    @property
    def concern_listings(self) -> bool:
        """Whether they can change who is listed, and not just what was measured."""
        return bool(len(self.listings) or len(self.deaths) or len(self.merges))

    def repeats_of(self, outline: "Statements") -> Mapping[str, Ints]:
        """By kind, the row of the `outline` of stored ones that each repeats exactly, or -1.

        What a person types is never a repeat, as it may undo what they typed in between.
        """
        found = {}
        for kind, rows in self:
            found[kind] = np.full(len(rows), -1)
            if len(known := getattr(outline, kind)) and not is_typed(rows).all():
                found[kind] = _find(fingerprinted(rows)["fingerprint"], known["fingerprint"])
        return found


KINDS = tuple(field.name for field in attrs.fields(Statements))


def content_of(statements: Table) -> Ints:
    """A fingerprint of what each statement says, and of whom."""
    return fingerprints(statements, statements.drop(*_PROVENANCE).names)


def fingerprinted(statements: Table) -> Table:
    """With the `fingerprint` under which the store knows each one's content."""
    names = statements.drop(*_PROVENANCE).names
    return statements.assign(fingerprint=fingerprints(statements, names, lasting=True))


def is_typed(statements: Table) -> Bools:
    return np.asarray(recorded(statements, "typed") == 1)


def is_carried(statements: Table) -> Bools:
    """Which an upgrade made from what an earlier release had stored. They keep its dates."""
    return np.asarray(~np.isnat(recorded(statements, "said_on")) & ~is_typed(statements))


def _find(values: Ints, among: Ints) -> Ints:
    """Where each value is among others, or -1. Searching is several times quicker in order."""
    ours, theirs, found = np.argsort(values), np.argsort(among), np.empty(len(values), np.int64)
    found[ours] = np.append(theirs, -1)[find_sorted(values[ours], among[theirs])]
    return found
