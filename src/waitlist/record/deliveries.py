"""Which deliveries made each statement, and how they rank.

A delivery ranks by its date, and by its order of arrival only among those of one date. A statement
is stored once. A later delivery that makes it again notes that in its manifest, so the statement
then ranks with that delivery too.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import DATE, Bools, Dates, Ints, Table, distinct, run_starts
from waitlist.record.manifest import Manifest

_BATCH_BITS = 32
LOWEST_RANK = np.iinfo(np.int64).min


def rank_of(days: Dates | np.datetime64, batches: Ints | int) -> Ints:
    """One integer that sorts deliveries by date and then by arrival."""
    return np.asarray((days.astype(np.int64) << _BATCH_BITS) + batches)


def date_of(ranks: Ints) -> Dates:
    return (ranks >> _BATCH_BITS).astype(DATE)


def rank(manifest: Manifest) -> int:
    return int(rank_of(np.datetime64(manifest.extracted_on, "D"), manifest.batch))


@attrs.frozen(eq=False, slots=False)
class Deliveries:
    """The manifests of one source. Most imports need few of them, so each is read when needed."""

    #: Gives the manifests of some batches.
    read_numbered: Callable[[Sequence[int]], Iterable[Manifest]]
    #: Gives every manifest that lists anyone, repeats anything or declares a table complete.
    read_extracts: Callable[[], Iterable[Manifest]]

    @classmethod
    def of(cls, *manifests: Manifest) -> Self:
        return cls(lambda _: manifests, lambda: manifests)

    def with_arriving(self, arriving: Manifest) -> Self:
        return type(self)(
            lambda batches: [*self.read_numbered(batches), arriving],
            lambda: [*self.extracts, arriving],
        )

    @cached_property
    def extracts(self) -> list[Manifest]:
        """From the lowest rank to the highest."""
        return sorted(self.read_extracts(), key=rank)

    @cached_property
    def lists(self) -> list[Manifest]:
        """Those that say who is listed, likewise."""
        return [manifest for manifest in self.extracts if manifest.is_list]

    def numbered(self, batches: Ints) -> dict[int, Manifest]:
        found = self.read_numbered(distinct(batches).tolist())
        return {manifest.batch: manifest for manifest in found}

    def mentions(self, statements: Table) -> Table:
        """Each time that a statement was made: its `row`, and the delivery's `rank` and `batch`.

        `snapshot_on` is the day for which that delivery's undated values hold.
        """
        found = [self._first_mentions(statements)]
        for manifest in self.extracts:
            if manifest.repeats:
                rows = np.flatnonzero(manifest.repeats.holds(statements["serial"]))
                about = {
                    "rank": rank(manifest),
                    "batch": manifest.batch,
                    "snapshot_on": np.datetime64(manifest.snapshot_on, "D"),
                }
                columns = {name: np.full(len(rows), value) for name, value in about.items()}
                found.append(Table({"row": rows, **columns}))
        return Table.concat(found)

    def last_ranks(self, statements: Table, floor: Ints | int = LOWEST_RANK) -> Ints:
        """The rank of the latest delivery that made each statement.

        Where that is below its `floor`, any rank below it will do, which spares searching years of
        manifests for a statement that none repeats.
        """
        ranks, rows = self._first_ranks(statements), np.arange(len(statements))
        floors = np.broadcast_to(floor, len(statements))
        for manifest in (manifest for manifest in reversed(self.extracts) if manifest.repeats):
            rows = rows[(ranks[rows] < rank(manifest)) & (floors[rows] <= rank(manifest))]
            if not len(rows):
                break
            ranks[rows[manifest.repeats.holds(statements["serial"][rows])]] = rank(manifest)
        return ranks

    def made_on(self, statements: Table, day: date) -> Bools:
        """Which statements some delivery of that date has made."""
        found = self._days(statements, "extracted_on") == np.datetime64(day)
        for manifest in self.extracts:
            if manifest.repeats and manifest.extracted_on == day:
                found |= manifest.repeats.holds(statements["serial"])
        return np.asarray(found)

    def changes(self, statements: Table, subject: Ints) -> Table:
        """The `mentions` by `subject` and rank, less those that only repeat the one before."""
        mentions = self.mentions(statements)
        row = mentions["row"]
        order = np.lexsort((statements["serial"][row], mentions["rank"], subject[row]))
        mentions = mentions.take(order[run_starts(row[order])])
        return mentions.assign(subject=subject[mentions["row"]])

    def _first_mentions(self, statements: Table) -> Table:
        return Table(
            {
                "row": np.arange(len(statements)),
                "rank": self._first_ranks(statements),
                "batch": statements["batch"],
                "snapshot_on": self._days(statements, "snapshot_on"),
            }
        )

    def _first_ranks(self, statements: Table) -> Ints:
        return rank_of(self._days(statements, "extracted_on"), statements["batch"])

    def _days(self, statements: Table, name: str) -> Dates:
        """A date of each one's first manifest, unless it has its own, as a typed one has."""
        batches = statements["batch"]
        numbers = distinct(batches[run_starts(batches)])
        manifests = self.numbered(numbers)
        stated = np.array([getattr(manifests[n], name) for n in numbers.tolist()], DATE)
        days = stated[np.searchsorted(numbers, batches)]
        if "said_on" not in statements:
            return days
        return np.where(np.isnat(statements["said_on"]), days, statements["said_on"])
