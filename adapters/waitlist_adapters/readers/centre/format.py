"""Telling a centre's tables apart, and joining them into an extract."""

from collections.abc import Collection, Sequence
from datetime import date

import attrs
import numpy as np

from waitlist.domain.extract import DEFAULT_SOURCE, Extract
from waitlist.domain.fields import AT_LISTING_FIELDS, LABS, LISTING_FIELDS, UPDATE_FIELDS
from waitlist.domain.table import DATE, TEXT, Column, Table, is_missing, positions
from waitlist_adapters.readers.centre.headers import find_columns
from waitlist_adapters.readers.centre.listings import OUTCOME_DATES, checked_listings, one_row_each
from waitlist_adapters.readers.centre.table import CentreTable, kept_names, share_date_order
from waitlist_adapters.readers.centre.updates import (
    RESULT_COLUMNS,
    WIDE_COLUMNS,
    result_values,
    standing_results,
    update_values,
    with_listing_day,
)
from waitlist_adapters.readers.problems import REPEATED_ROWS
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import as_panels, has_values, repeats, without_repeats
from waitlist_adapters.readers.sources import Source
from waitlist_adapters.readers.zones import on_one_clock

_OWNERS = ("listing_id", "patient_id")
#: What `export` adds to listings.
_EXPORTED = ("source", "followed_until")
_RENAME = "Rename the column, or name it in a --mapping file."


@attrs.frozen
class _Part:
    """What one table gave."""

    listings: Table = attrs.field(factory=Table)
    at_listing: Table = attrs.field(factory=Table)
    updates: Table = attrs.field(factory=Table)


class CentreFormat:
    name = "centre"

    def recognises(self, source: Source, reading: Reading) -> bool:
        found = find_columns(source, reading).keys()
        if reading.has(source, "run_id", "meld3") and not reading.candidates:
            return False  # forecasts, which lie beside the facts in an export
        placed = reading.candidates or found & {"listed_on", "date"}
        usable = len(found) + sum(reading.has(source, name) for name in kept_names(reading))
        return bool((placed and usable > 1) or found & set(LABS) or holds_results(found))

    def read(self, sources: Sequence[Source], reading: Reading) -> Extract:
        lone = reading.candidates and len(sources) == 1
        wanted = [_wanted(source, reading, lone=lone) for source in sources]
        reading.problems.raise_any()
        loaded = map(CentreTable.load, sources, wanted, [reading] * len(sources))
        tables = share_date_order([standing_results(t.without_empty_rows()) for t in loaded])
        parts = [_read_table(table, lone=lone) for table in tables]
        simulated = _simulated(tables, reading)
        source, extracted_on = _source(tables, reading), _followed_until(tables, reading)
        _check_kinds_agree([part.listings for part in parts], reading)
        _check_kinds_agree([part.updates for part in parts], reading)
        reading.problems.raise_any()

        flat = any("date" in table and ("listed_on" in table or lone) for table in tables)
        listings = Table.concat([part.listings for part in parts])
        listings = one_row_each(listings, reading.problems, count_repeats=not flat)
        at_listing = Table.concat([part.at_listing for part in parts])
        if len(at_listing):
            listed = positions(at_listing["listing_id"], listings["listing_id"]) >= 0
            at_listing = at_listing.take(listed & ~repeats(at_listing))
        updates = on_one_clock(Table.concat([part.updates for part in parts]))
        return Extract(
            listings,
            with_listing_day(at_listing, without_repeats(updates, reading.problems)),
            source=source,
            format=self.name,
            extracted_on=extracted_on,
            simulated=simulated,
        )


def holds_results(names: Collection[str]) -> bool:
    """Whether a table with these columns has one row per result."""
    return "test" in names and "value" in names


def _wanted(source: Source, reading: Reading, *, lone: bool) -> list[str]:
    """The columns to load from a table, after reporting any that it cannot do without."""
    found, refusals = find_columns(source, reading), reading.problems.refusals
    wanted = [*_OWNERS, "simulated", *(RESULT_COLUMNS if holds_results(found) else WIDE_COLUMNS)]
    wanted += ["date", "time"] if "date" in found else []
    wanted += ["unit"] if len(found.keys() & set(LABS)) == 1 else []
    if not lone and not found.keys() & set(_OWNERS):
        refusals.append(f"{source.name}: has no listing_id column. {_RENAME}")
    if "listed_on" in found:
        wanted += _EXPORTED if found.keys() >= set(_EXPORTED) and not reading.candidates else []
        return [*wanted, *LISTING_FIELDS, *OUTCOME_DATES, "female"]
    if lone:
        return [*wanted, *AT_LISTING_FIELDS, "female"]
    if "date" not in found:
        needed = "listed_on column (for listings) or date column (for updates)"
        refusals.append(f"{source.name}: has no {needed}. {_RENAME}")
    elif found.keys() & {"removed_on", *OUTCOME_DATES}:
        refusals.append(f"{source.name}: has removal dates but no listed_on column. {_RENAME}")
    elif not (found.keys() & {*WIDE_COLUMNS} or holds_results(found) or kept_names(reading)):
        needed = f"listed_on column (for listings) or lab column ({', '.join(LABS)})"
        refusals.append(f"{source.name}: has no {needed}. {_RENAME}")
    return wanted


def _read_table(table: CentreTable, *, lone: bool) -> _Part:
    owner = _owner(table)
    if "listed_on" not in table and not lone:
        return _Part(updates=_updates(table, owner))

    (identifiers,) = owner.values()
    owner, dated = {"listing_id": identifiers}, "date" in table
    names = [name for name in LISTING_FIELDS if not (dated and name in UPDATE_FIELDS)]
    rows = table.placed(owner | table.fields(names) | ({} if dated else table.kept()))
    if "listed_on" not in rows:
        rows = rows.assign(listed_on=np.full(len(rows), table.reading.options.extracted_on, DATE))
    rows = checked_listings(table, rows)
    if dated or holds_results(table.sheet.columns):
        updates = _updates(table, owner, undated=rows["listed_on"])
        return _Part(rows.take(~table.sheet.bad), updates=updates)

    values = update_values(table, [name for name in UPDATE_FIELDS if name not in LISTING_FIELDS])
    patient = dict(rows.select(["patient_id"]).columns)
    at_listing = table.placed(owner | patient | {"date": rows["listed_on"]} | values)
    sound = ~table.sheet.bad
    return _Part(rows.take(sound), at_listing.take(sound) if values else Table())


def _owner(table: CentreTable) -> dict[str, Column]:
    """The one column that says whose each row is. Candidates without one are numbered."""
    for name in filter(table.__contains__, _OWNERS):
        identifiers = table.sheet.identifiers(name)
        table.require(name, identifiers)
        return {name: identifiers}
    return {"listing_id": np.arange(1, len(table.sheet) + 1).astype(str).astype(TEXT)}


def _updates(table: CentreTable, owner: dict[str, Column], undated: Column | None = None) -> Table:
    """`undated` dates the rows of a table of listings that has no dates of its own."""
    sheet, left_out = table.sheet, table.reading.problems.left_out
    when = table.moments() if "date" in table or undated is None else {"date": undated}
    tests = None
    if holds_results(sheet.columns):
        values, tests = result_values(table)
    else:
        values = update_values(table, list(UPDATE_FIELDS)) | table.kept()
    rows = table.placed(owner | when | values)
    filled = has_values(rows)
    table.require("date", when["date"], filled)

    sound = ~sheet.bad
    known = sound if tests is None else sound & (tests >= 0)
    left_out["other tests"] += int((sound & ~known).sum())
    left_out["no values"] += int((known & ~filled).sum()) if undated is None else 0
    wanted = known & filled
    rows = rows if wanted.all() else rows.take(wanted)
    if tests is None:
        return rows
    repeated = repeats(rows)
    left_out[REPEATED_ROWS] += int(repeated.sum())
    return as_panels(rows.take(~repeated), tests[wanted][~repeated])


def _source(tables: Sequence[CentreTable], reading: Reading) -> str:
    """The source that exported listings name, so that they are not stored a second time."""
    named = {name for t in tables if "source" in t for name in t.sheet.text("source") if name}
    if len(named) > 1:
        reading.problems.refusals.append(
            f"The listings are of several sources ({', '.join(sorted(named)[:5])}), whose "
            "identifiers may clash. Read the rows of one source at a time."
        )
    return min(named, default=DEFAULT_SOURCE)


def _followed_until(tables: Sequence[CentreTable], reading: Reading) -> date | None:
    """The extract date of exported listings. Nobody still waiting may gain follow-up by it."""
    sheets = [table.sheet for table in tables if "followed_until" in table]
    days = [sheet.dates("followed_until") for sheet in sheets]
    if reading.options.extracted_on or not sum(map(len, days)):
        return None
    last = np.fmax.reduce(np.concatenate(days))
    for sheet, until in zip(sheets, days, strict=True):
        if ((until < last) & sheet["removed_on"].cells.is_null().to_numpy()).any():
            sheet["followed_until"].refuse(
                f"some who still wait were not followed until {last}, as the others were. "
                "If they were waiting then, pass --extracted-on."
            )
    return None if np.isnat(last) else date.fromisoformat(str(last))


def _simulated(tables: Sequence[CentreTable], reading: Reading) -> bool | None:
    marks: set[bool] = set()
    for table in tables:
        if len(table.sheet) and ("simulated" in table or "listed_on" in table):
            marks.update(np.unique(table.sheet.yes_no("simulated") == 1).tolist())
    if len(marks) > 1:
        reading.problems.refusals.append(
            "Some rows are marked as simulated and some are not. Keep real listings apart."
        )
    return max(marks, default=False if reading.candidates else None)


def _check_kinds_agree(tables: Sequence[Table], reading: Reading) -> None:
    for name in kept_names(reading):
        columns = [table[name] for table in tables if name in table]
        if len({column.dtype for column in columns if not is_missing(column).all()}) > 1:
            reading.problems.refusals.append(
                f"{name}: has numbers in one table and text in another. Make them alike."
            )
