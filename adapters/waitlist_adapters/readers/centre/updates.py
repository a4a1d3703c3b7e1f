"""A centre's updates, whether a row holds a panel of labs or one result."""

import re

import attrs
import numpy as np

from waitlist.domain.fields import ANNOUNCES_OUTCOME, LABS, UPDATE_FIELDS
from waitlist.domain.table import (
    TEXT,
    Bools,
    Column,
    Ints,
    Table,
    blank,
    factorize,
    is_missing,
    positions,
)
from waitlist_adapters.readers.cells import key, shown
from waitlist_adapters.readers.centre.headers import LAB_PARTS, Match, Rank, match_header
from waitlist_adapters.readers.centre.table import CentreTable, kept_names
from waitlist_adapters.readers.centre.values import read_kept
from waitlist_adapters.readers.loinc import LAB_OF_CODE
from waitlist_adapters.readers.problems import PRELIMINARY
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import MOMENT, PLACE, coalesce, has_values

#: The columns that `update_values` and `result_values` can read.
WIDE_COLUMNS = (*UPDATE_FIELDS, *LAB_PARTS, ANNOUNCES_OUTCOME, "cvvhd")
RESULT_COLUMNS = ("test", "value", "unit", "result_status")

_MOST_TESTS_NAMED = 50
_VOID = re.compile("cancel|error|delet|withdr|retract|reject|invalid|void", re.IGNORECASE)
_UNCONFIRMED = re.compile("prelim|pending|un(verified|confirmed)", re.IGNORECASE)


def update_values(table: CentreTable, names: list[str]) -> dict[str, Column]:
    """The named update fields of a table with a column for each."""
    labs = [lab for lab in LABS if lab in table]
    if len(labs) == 1 and "unit" in table:
        columns = {f"{labs[0]}_unit": table.sheet["unit"], **table.sheet.columns}
        table = attrs.evolve(table, sheet=attrs.evolve(table.sheet, columns=columns))
    values = table.fields(names)
    if ANNOUNCES_OUTCOME in table:
        values[ANNOUNCES_OUTCOME] = table.sheet.yes_no(ANNOUNCES_OUTCOME)
    return values


def standing_results(table: CentreTable) -> CentreTable:
    """The rows that the laboratory stands by, if the table says."""
    unwanted = {"cancelled results": _VOID}
    if not table.reading.options.preliminary:
        unwanted[PRELIMINARY] = _UNCONFIRMED
    for reason, words in unwanted.items() if "result_status" in table else ():
        status = table.sheet["result_status"]
        rows = status.parse(words.search, np.dtype(bool), blank=False)
        table.reading.problems.left_out[reason] += int(rows.sum())
        table = table.take(~rows)
    return table


def result_values(table: CentreTable) -> tuple[dict[str, Column], Ints]:
    """A column for each field in a table of one row per result, and each row's test or -1."""
    sheet, reading = table.sheet, table.reading
    codes, tests = factorize(sheet["test"].parse(str, TEXT, missing={""}))  # "Na" is a test
    rows_of: dict[Match, Bools] = {}
    for code, (test, count) in enumerate(zip(tests, np.bincount(codes).tolist(), strict=True)):
        if match := _match_test(test or "", reading):
            rows_of[match] = rows_of.get(match, False) | (codes == code)
        elif len(reading.problems.unknown_codes) < _MOST_TESTS_NAMED:
            reading.problems.unknown_codes[f"test {shown(test or '')}"] += count

    values: dict[str, Column] = {}
    numbers, fields = np.full(len(sheet), -1), [match.field for match in rows_of]
    for match, rows in rows_of.items():
        numbers[rows] = fields.index(match.field)
        for name, column in _one_test(table.take(rows), match).items():
            values.setdefault(name, blank(len(sheet), column.dtype))[rows] = column
    return values, numbers


def with_listing_day(at_listing: Table, updates: Table) -> Table:
    """Add the labs of a listings table, joined to any update of that day that agrees with them."""
    at_listing = at_listing.take(has_values(at_listing))
    if not len(at_listing) or not len(updates):
        return at_listing if len(at_listing) else updates
    owner = "listing_id" if "listing_id" in updates else "patient_id"
    listing = positions(updates[owner], at_listing.get(owner, TEXT))
    rows = np.flatnonzero((listing >= 0) & (updates["date"] == at_listing["date"][listing]))
    for name in set(at_listing.drop(*MOMENT, *PLACE).names).intersection(updates.names):
        own, other = at_listing[name][listing[rows]], updates[name][rows]
        rows = rows[(own == other) | is_missing(own) | is_missing(other)]
    joined, first = np.unique(listing[rows], return_index=True)
    alone = np.setdiff1d(np.arange(len(at_listing)), joined)

    both = Table.concat([at_listing.take(alone), updates, at_listing.take(joined)])
    own_rows = np.arange(len(alone) + len(updates))
    return coalesce(both, np.concatenate([own_rows, rows[first] + len(alone)]))


def _match_test(test: str, reading: Reading) -> Match | None:
    if test in LAB_OF_CODE:
        return Match(LAB_OF_CODE[test], Rank.OWN)
    match = match_header(test)
    if match and match.field == "cvvhd":
        return Match("dialysis", Rank.OWN)
    if match and match.field in UPDATE_FIELDS and match.rank != Rank.QUALIFIED:
        return Match(match.field, Rank.OWN, match.unit)
    return next((Match(n, Rank.OWN) for n in kept_names(reading) if key(n) == key(test)), None)


def _one_test(table: CentreTable, match: Match) -> dict[str, Column]:
    """Read the rows of one test as if their values were a column of that name."""
    name, value = match.field, table.sheet["value"]
    cells = table.reading.translated(name, value.cells)
    columns = {name: attrs.evolve(value, header=name, cells=cells)}
    if "unit" in table:
        columns[f"{name}_unit"] = table.sheet["unit"]
    sheet = attrs.evolve(table.sheet, columns=columns)
    if name not in UPDATE_FIELDS:
        return {name: read_kept(sheet, name)}
    return attrs.evolve(table, sheet=sheet, units={name: match.unit}).fields([name])
