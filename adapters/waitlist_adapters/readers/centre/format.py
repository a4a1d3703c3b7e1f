"""Reading all of a centre's tables that come together, and joining them into an extract."""

from collections.abc import Callable, Sequence
from datetime import date

import attrs
import numpy as np
import polars as pl

from waitlist.domain.contract import TableContract, TableKind
from waitlist.domain.extract import DEFAULT_SOURCE, TABLES, Extract
from waitlist.domain.fields import LABS, recorded
from waitlist.domain.outcomes import Outcome
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import DATE, TEXT, Table, blank, is_missing, positions
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.contracts import contract_after
from waitlist_adapters.readers.centre.endings import listing_of
from waitlist_adapters.readers.centre.events import did_not_happen, read_events, read_statuses
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.kinds import OWNERS
from waitlist_adapters.readers.centre.listings import one_row_each, read_listings, read_patients
from waitlist_adapters.readers.centre.table import CentreTable, tables_of
from waitlist_adapters.readers.centre.unread import report_unread
from waitlist_adapters.readers.centre.updates import read_updates
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import without_repeats
from waitlist_adapters.readers.sheet import are_simulated
from waitlist_adapters.readers.sources import Source
from waitlist_adapters.readers.terminology import resembles_lab, specimen_of
from waitlist_adapters.readers.zones import on_one_clock

_DATED = ("updates", "results", "events")


def is_of_a_centre(source: Source) -> bool:
    """Whether the headers alone show a table to be a centre's."""
    named = set(map(role_of, source.headers))
    placed = named & set(OWNERS) and named & {"listed_on", "date"}
    return bool(placed or named & set(LABS) or named >= {"test", "value"})


def read_centre(bindings: Sequence[Binding], reading: Reading) -> Extract:
    """Read tables of any kinds, each as its binding says."""
    problems, wanted = reading.problems, []
    for binding in (binding for binding in bindings if binding.kind is not TableKind.DICTIONARY):
        has_reader = binding.kind in (TableKind.LISTINGS, *_READERS)
        if has_reader and (len(binding.table) or not binding.lacking):
            wanted.append(_with_names_of_codes(binding, bindings))
        else:
            problems.ignored_columns.append(f"all of {binding.table.name}")
    tables = tables_of(wanted, reading)
    listed = [table for table in tables if table.binding.kind is TableKind.LISTINGS]
    others = [_by_stored_identifier(table, listed) for table in tables if table not in listed]
    for at, table in enumerate(others):
        if table.binding.kind is TableKind.PATIENTS:
            others[at] = table.without(did_not_happen(table), "cancelled rows", "cancelled")

    parts = [_READERS[table.binding.kind](table) for table in others]
    elsewhere = Table.concat([part.listings for part in parts])
    parts = [attrs.evolve(part, listings=Table()) for part in parts]
    parts = [read_listings(table, elsewhere) for table in listed] + parts
    rows = {name: Table.concat([getattr(part, name) for part in parts]) for name in TABLES}
    deaths = [_deaths(table) for table in others]
    simulated = are_simulated(t["simulated"] for t in tables if t.has_any("simulated", "listed_on"))
    source = _source(tables, reading)
    extracted_on = None if reading.options.extracted_on else _stated_day(listed)
    for name in ("listings", "updates"):
        _check_kinds_agree([getattr(part, name) for part in parts], reading)
    listings = rows["listings"] = one_row_each(rows["listings"], listed)
    report_unread([*listed, *others], reading)
    problems.raise_any()

    rows["deaths"] = Table.concat([*deaths, _deaths_apart(elsewhere, listings, reading)])
    if not listed and not len(rows["deaths"]):
        _refuse_lone_facts(elsewhere, reading)
    rows["people"] = Table.concat([_people(table) for table in others])
    unread = _other_listings(listed, listings)
    for name in (*_DATED, "snapshot", "at_listing") if len(unread) else ():
        theirs = positions(recorded(rows[name], "listing_id"), unread) >= 0
        rows[name] = problems.leave_out(rows[name], theirs, "rows of listings that were left out")
    rows |= {name: on_one_clock(rows[name], reading) for name in _DATED}
    rows["updates"] = without_repeats(rows["updates"], problems)
    reading.contract = contract_after(bindings, tables, reading)
    return Extract(
        **rows,  # type: ignore[arg-type]
        source=source,
        extracted_on=extracted_on,
        simulated=bool(simulated) if reading.candidates else simulated,
        presumed_units=tuple(sorted({lab for table in tables for lab in table.notes.presumed})),
    )


def _with_names_of_codes(binding: Binding, others: Sequence[Binding]) -> Binding:
    """With a dictionary's name for each code that may be a lab, which the contract then keeps."""
    names: dict[str, str] = {}
    for one in (o for o in others if o.kind is TableKind.DICTIONARY and "code" in binding):
        if one.roles >= {"code", "test"}:
            codes, tests = one.columns["code"].identifiers(), one.columns["test"].text()
            fluids = one.columns["specimen"].text() if "specimen" in one else [None] * len(codes)
            for code, test, fluid in zip(codes, tests, fluids, strict=True):
                if code and test and resembles_lab(test):
                    names[code] = OTHER_TEST if specimen_of(fluid or "") == OTHER_SPECIMEN else test
    rules = TableContract(values={"code": names}).overruled_by(binding.rules)
    return attrs.evolve(binding, rules=rules) if names else binding


def _by_stored_identifier(table: CentreTable, listed: Sequence[CentreTable]) -> CentreTable:
    """Turn a patient's other identifier, which the listings also give, into the stored one."""
    if "other_id" not in table:
        return table
    own = table["other_id"]
    for listings in (one.binding for one in listed):
        role = "patient_id" if "patient_id" in listings else "listing_id"
        if role in listings and (other := listings.table.column(own.header)):
            pairs = (column.cells.cast(pl.String) for column in (other, listings.columns[role]))
            stored_as, given = dict(zip(*pairs, strict=True)), own.cells.cast(pl.String)
            # One that the listings lack must not pass for somebody's stored identifier.
            cells = given.replace_strict(stored_as, default=f"{other.header} " + given)
            return table.holding(**{**table.columns, role: own.holding(cells)})
    if table.has_any(*OWNERS):  # as a held row has
        return table
    table.reading.problems.refusals.append(
        f"{table.rows.file}: names patients by {own.header!r}, but they are stored by another "
        "identifier. Add that column, or give the listings too."
    )
    return table


def _read_merges(table: CentreTable) -> Extract:
    retired, into = (table[f"{age}_patient_id"].identifiers() for age in ("old", "new"))
    table.require("old_patient_id", retired)
    table.require("new_patient_id", into)
    status = np.where(did_not_happen(table), Status.CANCELLED.value, blank(len(table), TEXT))
    return Extract(merges=table.sound({"patient_id": retired, "into": into, "status": status}))


_READERS: dict[TableKind | None, Callable[[CentreTable], Extract]] = {
    **dict.fromkeys([TableKind.UPDATES, TableKind.RESULTS], read_updates),
    **dict.fromkeys([TableKind.DIALYSIS, TableKind.EXCEPTIONS, TableKind.EVENTS], read_events),
    TableKind.STATUSES: read_statuses,
    TableKind.PATIENTS: read_patients,
    TableKind.MERGES: _read_merges,
}


def _once_each(table: CentreTable, *roles: str) -> CentreTable:
    """The first of the rows that have one owner and the same cells for some roles."""
    cells = pl.DataFrame({role: table[role].cells for role in (*OWNERS, *roles) if role in table})
    return table.take(cells.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy())


def _deaths(table: CentreTable) -> Table:
    """The dates of death that a table gives beside its own facts."""
    if "death_date" not in table:
        return Table()
    table = _once_each(table, "death_date")
    died_on = table.dates("death_date")
    return table.sound(table.quietly().owner() | {"died_on": died_on}, ~np.isnat(died_on))


def _people(table: CentreTable) -> Table:
    """The birth date and sex that a table gives each owner, by which the store checks who it is."""
    if not (table.has_any(*OWNERS) and "birth_date" in table and "sex" in table):
        return Table()
    table = _once_each(table, "birth_date", "sex").quietly()
    return table.sound(table.owner() | table.fields(["birth_date", "sex"]))


def _other_listings(listed: Sequence[CentreTable], listings: Table) -> np.ndarray:
    """The identifiers of the listings that were left out, such as those for a kidney."""
    sifted = (table for table in listed if table.notes.required & {"organ", "status", "phase"})
    given = {own for t in sifted for own in t.quietly()["listing_id"].identifiers()[~t.bad] if own}
    return np.array(sorted(given.difference(recorded(listings, "listing_id"))), dtype=TEXT)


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
    named = {name for t in tables if "source" in t for name in t["source"].text() if name}
    if len(named) > 1:
        reading.problems.refusals.append(
            f"The listings are of several sources ({', '.join(sorted(named)[:5])}), whose "
            "identifiers may clash. Read the rows of one source at a time."
        )
    return min(named, default=DEFAULT_SOURCE)


def _stated_day(listed: Sequence[CentreTable]) -> date | None:
    """The extract date that a report or an export states. Nobody may gain follow-up by it."""
    roles = {table: table.first_of("followed_until", "extracted_on") for table in listed}
    days = {table: table.dates(role) for table, role in roles.items()}
    last = np.fmax.reduce(np.concatenate([blank(1, DATE), *days.values()]))
    for table, until in days.items():
        if ((until < last) & ~table["removed_on"].filled).any():
            table[roles[table]].refuse(
                f"some who still wait were not followed until {last}, as the others were. "
                "If they were waiting then, pass --extracted-on."
            )
    return last.item()


def _check_kinds_agree(tables: Sequence[Table], reading: Reading) -> None:
    for name in reading.keep:
        columns = [table[name] for table in tables if name in table]
        if len({column.dtype for column in columns if not is_missing(column).all()}) > 1:
            reading.problems.refusals.append(
                f"{name}: has numbers in one table and text in another. Make them alike."
            )
