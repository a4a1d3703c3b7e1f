"""Dated rows that give values, with a column for each or one to a row."""

from collections.abc import Mapping, Sequence

import numpy as np

from waitlist.domain import fields
from waitlist.domain.extract import Extract
from waitlist.domain.fields import ANNOUNCES_OUTCOME, EXCEPTION_UNTIL, LABS
from waitlist.domain.table import NUMBER, Column, Table
from waitlist_adapters.readers.centre import statuses
from waitlist_adapters.readers.centre.kinds import has_results
from waitlist_adapters.readers.centre.results import are_qualified, read_panel_results, read_results
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.rows import has_values


def read_updates(table: CentreTable, of_listings: Mapping[str, Column] | None = None) -> Extract:
    """A table of its own, or the values among listings, whose owners and moments are given."""
    whose = of_listings or table.owner() | table.when()
    if has_results(table.columns):
        results, updates = read_results(table, whose)
        return Extract(updates=updates, results=results)

    table, names = with_plain_labs(table), [*fields.UPDATE_FIELDS, *fields.EVENT_FIELDS]
    results, stands = Table(), np.ones(len(table), dtype=bool)
    if are_qualified(table):
        results, stands = read_panel_results(table, whose)
        names = [name for name in names if name not in LABS]
    values = update_values(table, names, whose["date"]) | table.kept()
    for lab in values.keys() & LABS:
        empty = table[lab].take(np.isnan(values[lab]) & ~table.bad)
        table.count(empty.parse(bool, np.dtype(bool), blank=False), "results with no value")
    if "status" in table and not of_listings:
        said = statuses.statuses_in(table)
        why = "ends a listing, which a table of updates cannot do. Give it among the listings."
        table["status"].flag(statuses.has_ended(said), why)
        values = statuses.state_values(table, said) | values
    filled = has_values(table.placed(values)) & stands
    table.require("date", whose["date"], filled)
    if not of_listings and not len(results):
        table.count(~filled & ~table.bad, "no values")
    return Extract(updates=table.sound({**whose, **values}, filled), results=results)


def with_plain_labs(table: CentreTable) -> CentreTable:
    """Let "Latest INR" stand for a table's INR, and a lone lab have the table's unit and bound."""
    roles = {lab: table.first_of(lab, f"current_{lab}", f"listing_{lab}") for lab in LABS}
    roles = {lab: role for lab, role in roles.items() if role in table}
    if len(roles) == 1:
        roles |= {f"{min(roles)}_{part}": part for part in ("unit", "bound") if part in table}
    return table.holding(**{name: table[role] for name, role in roles.items()} | {**table.columns})


def update_values(
    table: CentreTable, names: Sequence[str], days: Column | None = None
) -> dict[str, Column]:
    """The named update fields of a table with a column for each, on `days` or the extract's."""
    values = table.fields(names)
    if ANNOUNCES_OUTCOME in table:
        values[ANNOUNCES_OUTCOME] = table[ANNOUNCES_OUTCOME].yes_no()
    if "exception_score" in table and "exception" in names:
        score = statuses.exception_scores(table)
        values.setdefault("exception", (score > 0).astype(NUMBER))
        on = np.datetime64(table.reading.day) if days is None else days
        holds = (values["exception"] == 1) & (score > 0) & ~(table.dates("ends_on") < on)
        values["allocation_score"] = np.where(holds, score, values.get("allocation_score", np.nan))
    if "ends_on" in table and "exception" in names:
        values[EXCEPTION_UNTIL] = table.dates("ends_on")
        values.setdefault("exception", 1.0 - np.isnat(values[EXCEPTION_UNTIL]))
    return values
