"""Tables that are read on their own and never stored: labs to score, and donors."""

import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.fields import LABS, UPDATE_FIELDS, recorded
from waitlist.domain.scores import SCORED_FIELDS
from waitlist.domain.table import DATE, TEXT, Column, Table, pick
from waitlist.record.unstored import without_store
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.kinds import ANY_LAB, has_results
from waitlist_adapters.readers.centre.results import are_qualified, read_panel_results, read_results
from waitlist_adapters.readers.centre.table import CentreTable, tables_of
from waitlist_adapters.readers.centre.unread import report_unread
from waitlist_adapters.readers.centre.updates import with_plain_labs
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET, PLACE, coalesce, group_numbers

_PERSON = ["patient_id", "sex", "age", "birth_date", "listed_on"]
_PANEL = [name for name in UPDATE_FIELDS if name in SCORED_FIELDS]
_ANY_DAY = np.datetime64("2000-01-01")

PANEL_COLUMNS = ["listing_id", "date", *_PERSON, *_PANEL, *(f"{lab}_bound" for lab in LABS)]


def has_labs(binding: Binding) -> bool:
    return has_results(binding.roles) or binding.has_any(*ANY_LAB)


def read_panels(binding: Binding, reading: Reading) -> Table:
    """Every row, in order. One that is bad, or does not count, keeps its place but no lab."""
    (table,) = tables_of([binding], reading, every_row=True)
    panels = _panels(table)
    report_unread([table], reading)
    return panels


def _panels(table: CentreTable) -> Table:
    person: dict[str, Column] = {}
    person |= {"listing_id": table["listing_id"].identifiers()} if "listing_id" in table else {}
    person |= {"date": table.dates("date")} if "date" in table else {}
    person |= table.fields(_PERSON) | table.kept()
    if has_results(table.columns):
        return _panels_of_results(table, Table(person))

    table, stands = with_plain_labs(table), np.ones(len(table), dtype=bool)
    if are_qualified(table):
        results, stands = read_panel_results(table, {"date": np.full(len(table), _ANY_DAY)})
    rows = np.where(stands, np.cumsum(stands) - 1, -1)
    values = {n: pick(column, rows) for n, column in table.take(stands).fields(_PANEL).items()}
    for lab in (lab for lab in LABS if f"{lab}_status" in table):
        void = results["line"][(results["test"] == lab) & (results["status"] == "cancelled")]
        values[lab] = np.where(np.isin(table.lines, void), np.nan, values[lab])
    return Table(person | values).blanked(values, table.bad)


def _panels_of_results(table: CentreTable, people: Table) -> Table:
    """A row for each person and moment, with the results that stand."""
    when = table.when() if "date" in table else {"date": np.full(len(table), _ANY_DAY, DATE)}
    when.pop(OFFSET, None)
    draws = people.assign(**when)
    draw = group_numbers(draws, ["listing_id", "patient_id", *when])
    results, _ = read_results(table, {"listing_id": draw.astype(str).astype(TEXT), **when})
    extract = Extract(results=results.drop(*PLACE), preliminary=table.reading.options.preliminary)
    panels = without_store(extract).updates
    if not len(panels) and len(table) and not table.bad.any():
        labs = ", ".join(LABS)
        raise BadInput([f"{table.binding.table.name}: none of its tests is a lab ({labs})."])
    first = recorded(panels, "listing_id").astype(np.int64)
    order = np.argsort(first, kind="stable")
    person = coalesce(people, draw).take(np.searchsorted(np.unique(draw), first[order]))
    return person.assign(**panels.drop("listing_id", "date", "second").take(order).columns)


def read_donors(binding: Binding, reading: Reading) -> Table:
    if absent := [role for role in ("date", "blood_type") if role not in binding]:
        raise BadInput([f"{binding.table.name}: has no {role} column. Add one." for role in absent])
    (table,) = tables_of([binding], reading)
    donors = {"date": table.dates("date")} | table.fields(["blood_type", "centre", "region"])
    table.require("date", donors["date"])
    table.require("blood_type", donors["blood_type"])
    report_unread([table], reading)
    return Table(donors).take(~table.bad)
