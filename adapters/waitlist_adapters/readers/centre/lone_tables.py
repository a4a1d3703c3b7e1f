"""Tables that are read on their own and never stored: labs to score, and donors."""

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.fields import LABS, LISTING_FIELDS
from waitlist.domain.standing import without_store
from waitlist.domain.table import DATE, TEXT, Column, Table, pick
from waitlist_adapters.readers.centre.doubts import refuse_if_unclear
from waitlist_adapters.readers.centre.headers import TIMED_LABS
from waitlist_adapters.readers.centre.results import are_qualified, read_panel_results, read_results
from waitlist_adapters.readers.centre.survey import ENDINGS, Survey
from waitlist_adapters.readers.centre.table import CentreTable, with_date_orders
from waitlist_adapters.readers.centre.updates import with_plain_labs
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET, PLACE, coalesce, group_numbers

_PERSON = ["patient_id", "sex", "age", "birth_date", "listed_on"]
_PANEL = [*LABS, "dialysis", "ascites", "encephalopathy"]
_ANY_DAY = np.datetime64("2000-01-01")

PANEL_COLUMNS = ["listing_id", "date", *_PERSON, *_PANEL, *(f"{lab}_bound" for lab in LABS)]


def has_labs(survey: Survey) -> bool:
    return survey.has_results or survey.has_any(*LABS, *TIMED_LABS)


def read_panels(survey: Survey, reading: Reading) -> Table:
    """Every row, in order. One that is bad, or does not count, keeps its place but no lab."""
    unneeded = {*LISTING_FIELDS, *ENDINGS, "status"} - {"patient_id", *_PERSON}
    survey.ties = {role: column for role, column in survey.ties.items() if role not in unneeded}
    undated = {role: found for role, found in survey.found.items() if role != "listed_on"}
    refuse_if_unclear(attrs.evolve(survey, found=undated), reading.problems, alone=True)
    reading.problems.raise_any()
    (table,) = with_date_orders([CentreTable.of(survey, reading, every_row=True)])
    sheet = table.sheet
    person: dict[str, Column] = {}
    person |= {"listing_id": sheet.identifiers("listing_id")} if "listing_id" in table else {}
    person |= {"date": sheet.dates("date")} if "date" in table else {}
    person |= table.fields(_PERSON) | table.kept()
    if survey.has_results:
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
        raise BadInput([f"{table.survey.contents.name}: none of its tests is a lab ({labs})."])
    first = panels.get("listing_id", TEXT).astype(np.int64)
    order = np.argsort(first, kind="stable")
    person = coalesce(people, draw).take(np.searchsorted(np.unique(draw), first[order]))
    return person.assign(**panels.drop("listing_id", "date", "second").take(order).columns)


def read_donors(survey: Survey, reading: Reading) -> Table:
    absent = [name for name in ("date", "blood_type") if name not in survey]
    if absent:
        name = survey.contents.name
        raise BadInput([f"{name}: has no {role} column. Add one." for role in absent])
    (table,) = with_date_orders([CentreTable.of(survey, reading)])
    donors = {"date": table.sheet.dates("date")} | table.fields(["blood_type", "centre", "region"])
    table.require("date", donors["date"])
    table.require("blood_type", donors["blood_type"])
    return Table(donors).take(~table.sheet.bad)
