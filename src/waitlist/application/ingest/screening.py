"""Rows that cannot be stored: those dated in the future, and those that belong to nobody."""

from collections import Counter
from datetime import date

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract, ReadNotes
from waitlist.domain.table import DATE, Bools, Table, is_missing
from waitlist.domain.versions.draws import EARLIEST_DATE


@attrs.define
class Screen:
    """Collects faulty rows, to refuse them all at once or, if `skips`, to leave them out."""

    skips: bool
    _problems: list[str] = attrs.field(init=False, factory=list)
    _left_out: Counter[str] = attrs.field(init=False, factory=Counter)

    def without(self, table: Table, faulty: Bools, column: str, fault: str, fix: str) -> Table:
        """Note the `faulty` rows of `table`, whose `column` has the `fault`, and give the rest."""
        if not faulty.any():
            return table
        self._left_out[f"rows whose {column} {fault}"] += int(faulty.sum())
        shown = table.select(["file", "line", column]).take(np.flatnonzero(faulty)[:_MOST_LISTED])
        for row in shown.records():
            place = [row.get("file"), row.get("line") and f"line {row['line']:.0f}", column]
            self._problems.append(
                f"{', '.join(filter(None, place))}: '{row[column]}' {fault}; {fix}."
            )
        if (more := faulty.sum() - len(shown)) > 0:
            self._problems.append(f"{column}: {more:,} more rows have this fault.")
        return table.take(~faulty)

    def leave_out(self, table: Table, unwanted: Bools, reason: str) -> Table:
        """Count rows that are no fault of the user's, and give the rest."""
        if unwanted.any():
            self._left_out[reason] += int(unwanted.sum())
        return table.take(~unwanted)

    def count(self, left_out: Counter[str]) -> None:
        self._left_out += left_out

    def refuse_faults(self) -> None:
        if self._problems and not self.skips:
            raise BadInput(self._problems)

    def added_to(self, notes: ReadNotes) -> ReadNotes:
        return attrs.evolve(
            notes,
            left_out=dict(Counter(notes.left_out) + self._left_out),
            skipped=(*notes.skipped, *self._problems),
        )


_MOST_LISTED = 10


def refuse(table: Table, faulty: Bools, column: str, fault: str, fix: str) -> None:
    """Stop at faults that leaving rows out would not mend."""
    strict = Screen(skips=False)
    strict.without(table, faulty, column, fault, fix)
    strict.refuse_faults()


def with_possible_dates(extract: Extract, today: date, screen: Screen) -> Extract:
    """The extract without rows dated in the future or before 1900."""
    if extract.extracted_on and extract.extracted_on > today:
        raise BadInput([f"The extract date {extract.extracted_on} is in the future."])
    if extract.covers_from and extract.covers_from > (extract.extracted_on or today):
        raise BadInput([f"The extract cannot cover from {extract.covers_from}, after its date."])

    def screened(table: Table, *columns: str) -> Table:
        for column in table.select(columns).names:
            future = table[column] > np.datetime64(today)
            table = screen.without(table, future, column, "is in the future", "correct it")
            ancient = table[column] < EARLIEST_DATE
            table = screen.without(table, ancient, column, "is before 1900", "correct it")
        return table

    return attrs.evolve(
        extract,
        listings=screened(extract.listings, "listed_on", "removed_on", "died_on"),
        results=screened(extract.results, "date"),
        treatments=screened(extract.treatments, "date"),
        deaths=screened(extract.deaths, "died_on"),
        updates=screened(extract.updates, "date"),
        withdrawals=screened(extract.withdrawals, "date"),
    )


def refuse_impossible_listings(listings: Table) -> None:
    """Check listings as they would stand in the store, where they cannot be skipped singly."""
    removed_on = listings.get("removed_on", DATE)
    unpaired = np.isnat(removed_on) != is_missing(listings.get("outcome"))
    if unpaired.any():
        raise BadInput(["An outcome needs its date (removed_on), and a removal date its outcome."])
    listed_on = listings.get("listed_on", DATE)
    for column in ("removed_on", "died_on"):
        early = listings.get(column, DATE) < listed_on
        refuse(listings, early, column, "is before the listing date", "correct either")
    unborn = listings.get("birth_date", DATE) > listed_on
    refuse(listings, unborn, "birth_date", "is after the listing date", "correct either")
