"""Giving every incoming row the key of its listing, and keeping erased patients out."""

from collections.abc import Iterator

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.identity import OWNERS, Register, with_any_zeros
from waitlist.domain.ports.facts import Facts
from waitlist.domain.problems import Problems
from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Ints,
    Table,
    distinct,
    is_missing,
    positions,
    run_starts,
)
from waitlist.domain.versions.precedence import says_something

_OWNED = ("updates", "withdrawals", "results", "treatments", "snapshot", "at_listing", "deaths")
#: With more identifiers than this, reading all listings is quicker than looking each up.
_MOST_LOOKED_UP = 2_000


def without_erased(extract: Extract, facts: Facts, screen: Problems) -> Extract:
    """The extract less all that it says of erased patients, under any of their listings."""
    if extract.typed:
        return extract

    def erased(rows: Table) -> Bools:
        found = [
            facts.erased(extract.source, name, rows[name]) for name in rows.select(OWNERS).names
        ]
        return np.asarray(np.logical_or.reduce([np.zeros(len(rows), dtype=bool), *found]))

    gone = extract.listings.take(marked := erased(extract.listings))
    tables = {"listings": screen.leave_out(extract.listings, marked, "listings of erased patients")}
    for name in (*_OWNED, "merges"):
        if len(rows := getattr(extract, name)):
            theirs = erased(rows)
            for owner in gone.select(rows.select(OWNERS).names).names if len(gone) else ():
                theirs |= (positions(rows[owner], gone[owner]) >= 0) & ~is_missing(rows[owner])
            tables[name] = screen.leave_out(rows, theirs, "rows of erased patients")
    return attrs.evolve(extract, **tables)  # type: ignore[arg-type]


def identifiers_in(extract: Extract) -> list[str] | None:
    """Those by which to look its listings up; None if all of the source's are needed."""
    if len(extract.listings) and not extract.typed:
        return None
    names: set[str] = set()
    for table in (getattr(extract, name) for name in ("listings", "merges", "people", *_OWNED)):
        for column in table.select([*OWNERS, "into"]).columns.values():
            names.update(column.tolist())
    names = set(filter(None, names))
    if len(names) > _MOST_LOOKED_UP:
        return None
    return (
        list(names) if extract.typed else [like for name in names for like in with_any_zeros(name)]
    )


def refuse_lost_zeros(register: Register, rows: Table) -> None:
    """Stop at identifiers that are stored ones with their leading zeros lost, or gained."""
    if problems := list(_lost_zeros(register, rows)):
        raise BadInput(problems)


def _lost_zeros(register: Register, rows: Table) -> Iterator[str]:
    for column in rows.select(OWNERS).names:
        if found := list(register.lost_zeros(column, rows[column])):
            (given, known), more = found[0], len(found) - 1
            file = rows.get("file", TEXT)[rows[column] == given][0]
            yield (
                f"{f'{file}, ' if file else ''}{column}: {given!r} differs from {known!r} only by "
                f"leading zeros{f', as do {more:,} more' if more else ''}. A spreadsheet drops "
                "them: export the column as text. If these are other people, use another --source."
            )
            break


@attrs.define
class Matcher:
    """Finds the listings of rows, and remembers whom it found and whom it did not."""

    source: str
    register: Register
    screen: Problems
    #: The patients' identifiers that no listing answers to.
    unknown: set[str] = attrs.field(init=False, factory=set)
    _found: list[Ints] = attrs.field(init=False, factory=list)

    @property
    def keys(self) -> Ints:
        """Of every listing that some row matched."""
        return distinct(np.empty(0, np.int64), *self._found)

    def keyed(self, rows: Table, *, quiet: bool = False) -> Table:
        """Each row once for every listing that it belongs to, with `key` in place of its owner.

        Rows that belong to none are reported, unless `quiet`.
        """
        rows = rows.assign(date=rows.get("date", DATE))
        if "key" in rows:  # a person has named the listing
            keyed = rows.drop(*OWNERS)
        else:
            keyed, origin = self.register.keyed(rows)
            if not quiet:
                self._report(rows, np.bincount(origin, minlength=len(rows)) == 0)
        self._found.append(keyed["key"][run_starts(keyed["key"])])
        return keyed

    def updates(self, rows: Table) -> Table:
        """Like `keyed`, without rows that held only a status of some earlier time."""
        keyed = self.keyed(rows)
        if "patient_id" not in rows:
            return keyed
        return self.screen.leave_out(keyed, ~says_something(keyed), "statuses dated before listing")

    def undated(self, rows: Table) -> Table:
        """A row per listing, in order of `key`, with its `listed_on` and `removed_on`."""
        place = self.register.place_of(rows)
        self._report(rows, place < 0)
        found = np.flatnonzero(place >= 0)[::-1]
        listing, first = np.unique(place[found], return_index=True)
        stays = self.register.listings.select(["key", "listed_on", "removed_on"]).take(listing)
        stays = stays.assign(removed_on=stays.get("removed_on", DATE))
        self._found.append(stays["key"])
        return rows.drop(*OWNERS, "file", "line").take(found[first]).assign(**stays.columns)

    def _report(self, rows: Table, unmatched: Bools) -> None:
        if not unmatched.any():
            return
        refuse_lost_zeros(self.register, rows)
        rows = rows.take(unmatched)
        rows = self.screen.without(
            rows,
            ~is_missing(rows.get("listing_id", TEXT)),
            "listing_id",
            f"is not a listing of source {self.source}",
            "import its listing too, or name the right source with --source",
        )
        unknown = self.register.place_of(rows) < 0
        self.unknown.update(filter(None, rows.get("patient_id", TEXT)[unknown]))
        self.screen.leave_out(rows, unknown, "results that match no patient")
        self.screen.leave_out(rows, ~unknown, "results dated after the patient's removal")
