"""Reading all of a centre's tables that come together, and joining them into an extract."""

from collections.abc import Callable, Sequence
from datetime import date

import attrs
import numpy as np

from waitlist.domain.contract import TableKind
from waitlist.domain.extract import DEFAULT_SOURCE, TABLES, Extract
from waitlist.domain.fields import LABS, recorded
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import TEXT, Table, is_missing, positions
from waitlist_adapters.readers.centre.binding import Binding, keep_of
from waitlist_adapters.readers.centre.contracts import contract_after
from waitlist_adapters.readers.centre.endings import listing_of
from waitlist_adapters.readers.centre.events import read_events, read_exceptions, read_treatments
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.joins import joined
from waitlist_adapters.readers.centre.kinds import OWNERS
from waitlist_adapters.readers.centre.listings import one_row_each, read_listings, read_patients
from waitlist_adapters.readers.centre.table import CentreTable, with_date_orders
from waitlist_adapters.readers.centre.unread import report_unread
from waitlist_adapters.readers.centre.updates import people_in, read_statuses, read_updates
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import without_repeats
from waitlist_adapters.readers.sources import Source
from waitlist_adapters.readers.zones import on_one_clock

_DATED = ("updates", "results", "events")


def is_of_a_centre(source: Source) -> bool:
    """Whether the headers alone show a table to be a centre's."""
    named = set(map(role_of, source.headers))
    placed = named & set(OWNERS) and named & {"listed_on", "date"}
    return bool(placed or named & set(LABS) or named >= {"test", "value"})


def read_centre(bindings: Sequence[Binding], reading: Reading) -> Extract:
    """Read tables of any kinds, each as its binding says."""
    problems = reading.problems
    wanted = [b for b in joined(bindings, reading) if b.kind in (TableKind.LISTINGS, *_READERS)]
    wanted = [binding for binding in wanted if len(binding.table) or not binding.lacking]
    read = {binding.table for binding in wanted}
    skipped = [b for b in bindings if b.table not in read and b.kind is not TableKind.DICTIONARY]
    problems.ignored_columns += [f"all of {binding.table.name}" for binding in skipped]

    tables = with_date_orders([CentreTable.of(binding, reading) for binding in wanted])
    listed = [table for table in tables if table.binding.kind is TableKind.LISTINGS]
    others = [table for table in tables if table not in listed]
    parts = [_of_table(_READERS[table.binding.kind](table), table) for table in others]
    elsewhere = Table.concat([part.listings for part in parts])
    parts = [attrs.evolve(part, listings=Table()) for part in parts]
    parts = [_of_table(read_listings(table, elsewhere), table) for table in listed] + parts
    rows = {name: Table.concat([getattr(part, name) for part in parts]) for name in TABLES}
    simulated, source = _simulated(tables, reading), _source(tables, reading)
    extracted_on = _followed_until(tables, reading) or _stated_day(listed)
    for name in ("listings", "updates"):
        _check_kinds_agree([getattr(part, name) for part in parts], reading)
    report_unread(tables, reading)
    problems.raise_any()

    flat = any(table.has_any("date", "status_date") for table in listed)
    listings = rows["listings"] = one_row_each(rows["listings"], problems, count_repeats=not flat)
    rows["deaths"] = Table.concat([rows["deaths"], _deaths_apart(elsewhere, listings, reading)])
    if not listed and not len(rows["deaths"]):
        _refuse_lone_facts(elsewhere, reading)
    rows["people"] = Table.concat([people_in(table) for table in others])
    unread = _other_listings(listed, listings)
    for name in (*_DATED, "snapshot", "at_listing"):
        if len(unread) and "listing_id" in rows[name]:
            theirs = positions(rows[name]["listing_id"], unread) >= 0
            rows[name] = problems.leave_out(
                rows[name], theirs, "rows of listings that were left out"
            )
    rows |= {name: on_one_clock(rows[name], reading) for name in _DATED}
    rows["updates"] = without_repeats(rows["updates"], problems)
    reading.contract = contract_after(tables, skipped, reading)
    return Extract(
        **rows,  # type: ignore[arg-type]
        source=source,
        extracted_on=extracted_on,
        simulated=simulated,
        presumed_units=tuple(sorted({lab for table in tables for lab in table.settled.presumed})),
    )


def _of_table(part: Extract, table: CentreTable) -> Extract:
    """With the table's name in the contract on each dated row."""
    dated = {name: rows for name in _DATED if len(rows := getattr(part, name))}
    name = np.array([table.binding.key], dtype=TEXT)
    named = {own: rows.assign(table=name.repeat(len(rows))) for own, rows in dated.items()}
    return attrs.evolve(part, **named)


def _read_merges(table: CentreTable) -> Extract:
    retired, into = (table.sheet.identifiers(f"{age}_patient_id") for age in ("old", "new"))
    table.require("old_patient_id", retired)
    table.require("new_patient_id", into)
    return Extract(merges=table.sound({"patient_id": retired, "into": into}))


_READERS: dict[TableKind | None, Callable[[CentreTable], Extract]] = {
    TableKind.UPDATES: read_updates,
    TableKind.RESULTS: read_updates,
    TableKind.STATUSES: read_statuses,
    TableKind.DIALYSIS: read_treatments,
    TableKind.EXCEPTIONS: read_exceptions,
    TableKind.EVENTS: read_events,
    TableKind.PATIENTS: read_patients,
    TableKind.MERGES: _read_merges,
}


def _other_listings(listed: Sequence[CentreTable], listings: Table) -> np.ndarray:
    """The identifiers of the listings that were left out, such as those for a kidney."""
    sifted = [
        t for t in listed if "listing_id" in t and t.settled.required & {"organ", "status", "phase"}
    ]
    given = set[str]()
    for table in sifted:
        given |= set(table.quietly().sheet.identifiers("listing_id")[~table.sheet.bad]) - {None}
    return np.array(sorted(given - set(recorded(listings, "listing_id"))), dtype=TEXT)


def _deaths_apart(elsewhere: Table, listings: Table, reading: Reading) -> Table:
    """The deaths among endings whose listings did not come too."""
    endings = elsewhere.take(~np.isnat(recorded(elsewhere, "removed_on")))
    if not len(endings):
        return Table()
    apart = endings.take(listing_of(endings, listings) < 0)
    died = apart["outcome"] == Outcome.DEATH
    if len(listings):
        reading.problems.left_out["removals of nobody among these listings"] += int((~died).sum())
    else:
        _refuse_lone_facts(apart.take(~died), reading)
    deaths = apart.take(died)
    return deaths.select([*OWNERS, "file", "line"]).assign(died_on=deaths["removed_on"])


def _refuse_lone_facts(rows: Table, reading: Reading) -> None:
    reading.problems.refusals += [
        f"{file}: has facts of listings, such as sex or removals, but no listed_on column. "
        "Give it together with the listings."
        for file in dict.fromkeys(recorded(rows, "file"))
    ]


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


def _stated_day(listed: Sequence[CentreTable]) -> date | None:
    """The day on which a report says that it was made."""
    days = [day for t in listed if "extracted_on" in t for day in t.sheet.dates("extracted_on")[:1]]
    return max(filter(None, (day.item() for day in days)), default=None)


def _simulated(tables: Sequence[CentreTable], reading: Reading) -> bool | None:
    marks: set[bool] = set()
    for table in tables:
        if len(table) and ("simulated" in table or "listed_on" in table):
            marks.update(np.unique(table.sheet.yes_no("simulated") == 1).tolist())
    if len(marks) > 1:
        reading.problems.refusals.append(
            "Some rows are marked as simulated and some are not. Keep real listings apart."
        )
    return max(marks, default=False if reading.candidates else None)


def _check_kinds_agree(tables: Sequence[Table], reading: Reading) -> None:
    for name in keep_of(reading):
        columns = [table[name] for table in tables if name in table]
        if len({column.dtype for column in columns if not is_missing(column).all()}) > 1:
            reading.problems.refusals.append(
                f"{name}: has numbers in one table and text in another. Make them alike."
            )
