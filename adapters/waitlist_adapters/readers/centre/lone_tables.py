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
from waitlist_adapters.readers.centre.table import CentreTable, with_date_orders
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
    (table,) = with_date_orders([CentreTable.of(binding, reading, every_row=True)])
    panels = _panels(table)
    report_unread([table], reading)
    return panels


def _panels(table: CentreTable) -> Table:
    sheet = table.sheet
    person: dict[str, Column] = {}
    person |= {"listing_id": sheet.identifiers("listing_id")} if "listing_id" in table else {}
    person |= {"date": sheet.dates("date")} if "date" in table else {}
    person |= table.fields(_PERSON) | table.kept()
    if has_results(sheet.columns):
        return _panels_of_results(table, Table(person))

    table, unscored = with_plain_labs(table), np.zeros(len(table), dtype=bool)
    if are_qualified(table):
        results, stands = read_panel_results(table, {"date": np.full(len(table), _ANY_DAY)})
        table, unscored = table.take(stands), ~stands
    rows = np.where(unscored, -1, np.cumsum(~unscored) - 1)
    values = {name: pick(column, rows) for name, column in table.fields(_PANEL).items()}
    for lab in (lab for lab in LABS if f"{lab}_status" in table):
        void = results["line"][(results["test"] == lab) & (results["status"] == "cancelled")]
        values[lab] = np.where(np.isin(sheet.lines, void), np.nan, values[lab])
    return Table(person | values).blanked(values, sheet.bad)


def _panels_of_results(table: CentreTable, people: Table) -> Table:
    """A row for each person and moment, with the results that stand."""
    when = table.moments() if "date" in table else {"date": np.full(len(table), _ANY_DAY, DATE)}
    when.pop(OFFSET, None)
    draws = people.assign(**when)
    draw = group_numbers(draws, ["listing_id", "patient_id", *when])
    results, _ = read_results(table, {"listing_id": draw.astype(str).astype(TEXT), **when})
    extract = Extract(results=results.drop(*PLACE), preliminary=table.reading.options.preliminary)
    panels = without_store(extract).updates
    if not len(panels) and len(table) and not table.sheet.bad.any():
        labs = ", ".join(LABS)
        raise BadInput([f"{table.binding.table.name}: none of its tests is a lab ({labs})."])
    first = recorded(panels, "listing_id").astype(np.int64)
    order = np.argsort(first, kind="stable")
    person = coalesce(people, draw).take(np.searchsorted(np.unique(draw), first[order]))
    return person.assign(**panels.drop("listing_id", "date", "second").take(order).columns)


def read_donors(binding: Binding, reading: Reading) -> Table:
    absent = [name for name in ("date", "blood_type") if name not in binding]
    if absent:
        name = binding.table.name
        raise BadInput([f"{name}: has no {role} column. Add one." for role in absent])
    (table,) = with_date_orders([CentreTable.of(binding, reading)])
    donors = {"date": table.sheet.dates("date")} | table.fields(["blood_type", "centre", "region"])
    table.require("date", donors["date"])
    table.require("blood_type", donors["blood_type"])
    report_unread([table], reading)
    return Table(donors).take(~table.sheet.bad)
