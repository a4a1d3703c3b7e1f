"""Dated rows that give values: panels of labs, and histories of status."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from waitlist.domain.events import HOLD
from waitlist.domain.extract import Extract
from waitlist.domain.fields import (
    ANNOUNCES_OUTCOME,
    EVENT_FIELDS,
    EXCEPTION_UNTIL,
    LABS,
    UPDATE_FIELDS,
    recorded,
)
from waitlist.domain.result import Status
from waitlist.domain.table import NUMBER, TEXT, Column, Floats, Table, blank, run_starts
from waitlist_adapters.readers.centre import statuses
from waitlist_adapters.readers.centre.events import as_events, seconds_of
from waitlist_adapters.readers.centre.kinds import OWNERS, has_results
from waitlist_adapters.readers.centre.results import (
    are_qualified,
    marked_by,
    read_panel_results,
    read_results,
)
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.rows import group_numbers, has_values


def read_updates(table: CentreTable, whose: Mapping[str, Column] | None = None) -> Extract:
    """Labs and other values, with a column for each or one to a row."""
    of_listings = whose is not None
    whose = whose or table.owner() | table.moments()
    deaths = Table() if of_listings else deaths_in(table, whose)
    if has_results(table.sheet.columns):
        results, updates = read_results(table, whose)
        return Extract(updates=updates, results=results, deaths=deaths)

    table = with_plain_labs(table)
    results, stands, names = Table(), np.ones(len(table), dtype=bool), [*UPDATE_FIELDS]
    if are_qualified(table):
        results, stands = read_panel_results(table, whose)
        names = [name for name in names if name not in LABS]
    values = update_values(table, [*names, *EVENT_FIELDS], whose["date"]) | table.kept()
    for lab in (lab for lab in LABS if lab in values):
        empty = table.sheet[lab].take(np.isnan(values[lab]) & ~table.sheet.bad)
        worded = empty.parse(bool, np.dtype(bool), blank=False)
        table.reading.problems.left_out["results with no value"] += int(worded.sum())
    if "status" in table and not of_listings:
        said = statuses.statuses_in(table)
        why = "ends a listing, which a table of updates cannot do. Give it among the listings."
        table.sheet["status"].flag(statuses.has_ended(said), why)
        values = statuses.state_values(table, said) | values
    filled = has_values(table.placed({**whose, **values})) & stands
    table.require("date", whose["date"], filled)
    if not of_listings and not len(results):
        table.reading.problems.left_out["no values"] += int((~filled & ~table.sheet.bad).sum())
    return Extract(updates=table.sound({**whose, **values}, filled), results=results, deaths=deaths)


def with_plain_labs(table: CentreTable) -> CentreTable:
    """Let "Latest INR" stand for a table's INR, and a lone lab have the table's unit and bound."""
    columns = dict(table.sheet.columns)
    for lab in LABS:
        timed = (f"current_{lab}", f"listing_{lab}")
        if lab not in columns and (role := next((r for r in timed if r in columns), None)):
            columns[lab] = columns.pop(role)
    labs = [lab for lab in LABS if lab in columns]
    for part in ("unit", "bound") if len(labs) == 1 else ():
        if part in columns:
            columns.setdefault(f"{labs[0]}_{part}", columns[part])
    return table.holding(**columns)


def update_values(
    table: CentreTable, names: list[str], days: Column | None = None
) -> dict[str, Column]:
    """The named update fields of a table with a column for each, on `days` or the extract's."""
    values = table.fields(names)
    if ANNOUNCES_OUTCOME in table:
        values[ANNOUNCES_OUTCOME] = table.sheet.yes_no(ANNOUNCES_OUTCOME)
    if "exception_score" in table and "exception" in names:
        score = statuses.exception_scores(table)
        values.setdefault("exception", (score > 0).astype(NUMBER))
        on = np.datetime64(table.reading.day) if days is None else days
        holds = (values["exception"] == 1) & (score > 0) & ~(table.sheet.dates("ends_on") < on)
        values["allocation_score"] = np.where(holds, score, values.get("allocation_score", np.nan))
    if "ends_on" in table and "exception" in names:
        values[EXCEPTION_UNTIL] = table.sheet.dates("ends_on")
        values.setdefault("exception", 1.0 - np.isnat(values[EXCEPTION_UNTIL]))
    return values


def deaths_in(table: CentreTable, whose: Mapping[str, Column]) -> Table:
    if "death_date" not in table:
        return Table()
    died_on = table.sheet.dates("death_date")
    owner = {name: whose[name] for name in OWNERS if name in whose}
    deaths = table.sound(owner | {"died_on": died_on}, ~np.isnat(died_on))
    return deaths.take(group_numbers(deaths, [*owner, "died_on"]) == np.arange(len(deaths)))


def people_in(table: CentreTable) -> Table:
    """The birth date and sex that a table gives each owner, by which the store checks who it is."""
    owners = [name for name in OWNERS if name in table][:1]
    if not (owners and "birth_date" in table and "sex" in table):
        return Table()
    roles = (*owners, "birth_date", "sex")
    first = pl.DataFrame({role: table.sheet[role].cells for role in roles})
    table = table.take(first.select(pl.struct(roles).is_first_distinct()).to_series().to_numpy())
    table = table.quietly()
    return table.sound(table.owner() | table.fields(roles[1:]))


def read_statuses(table: CentreTable) -> Extract:
    """A row for each change of status, or for each period of one.

    Its `listings` are the endings, for the listings of the same import.
    """
    table = statuses.of_livers(table)
    cancelled = marked_by(table, "cancelled") | marked_by(table, "stands")
    table.settled.required |= {"stands"} if cancelled.any() else set()
    withdrawn = _withdrawn(table.take(cancelled).quietly()) if cancelled.any() else Extract()
    table = table.without(cancelled, "cancelled rows", "cancelled")
    sheet, owner, when = table.sheet, table.owner(), table.moments()
    said, values = _statuses(table)
    ended, filled = statuses.has_ended(said), has_values(table.placed(values))
    table.require("date", when["date"], filled | ended)
    table.require("status", said, ~filled & ~np.isnat(when["date"]))
    order = _in_order(table, table.placed(owner | when), values["active"])

    outcome = np.where(statuses.is_any(said, statuses.OUTCOMES), said, blank(1, TEXT))
    reason = statuses.reasons_in(table.take(ended), said[ended], np.ones(ended.sum(), dtype=bool))
    outcome[ended] = np.where(statuses.is_any(reason, statuses.OUTCOMES), reason, outcome[ended])
    ending = {"removed_on": when["date"], **statuses.ending_columns(table, outcome)}

    periods = _are_holds(table, values["active"])
    holds = as_events(table.take(periods), HOLD.name)
    return Extract(
        listings=table.sound(owner | ending, ended),
        updates=table.placed(owner | when | values).take(
            order[(filled & ~periods & ~sheet.bad)[order]]
        ),
        results=withdrawn.results,
        events=Table.concat([holds, withdrawn.events]),
    )


def _statuses(table: CentreTable) -> tuple[Column, dict[str, Column]]:
    said = statuses.statuses_in(table)
    values = statuses.state_values(table, np.where(said == "waiting", "active", said))
    values |= table.fields(UPDATE_FIELDS)
    if not table.has_any("status", "urgency", "active", "inactive"):
        values["active"] = np.zeros(len(table))  # periods of inactivity
    return said, values


def _are_holds(table: CentreTable, active: Floats) -> Column:
    """Which rows are periods of inactivity, as opposed to changes of status."""
    only_holds = table.binding.columns.keys().isdisjoint(
        ["status", "urgency", "active", "inactive"]
    )
    return (active == 0) & (table.sheet["ends_on"].filled | (only_holds and "ends_on" in table))


def _withdrawn(table: CentreTable) -> Extract:
    """Rows that are marked as cancelled, which take back what an earlier delivery said."""
    active = _statuses(table)[1]["active"]
    periods, status = _are_holds(table, active), np.full(len(table), Status.CANCELLED.value, TEXT)
    changes = table.owner() | table.moments()
    changes |= {"test": np.full(len(table), "active", TEXT), "value": active, "status": status}
    holds = as_events(table.take(periods), HOLD.name, status=status[periods])
    return Extract(results=table.sound(changes, ~periods), events=holds)


def _in_order(table: CentreTable, rows: Table, active: Floats) -> Column:
    """The rows from first to last. Changes of one moment follow the file, if it runs one way."""
    owner, moment = group_numbers(rows, OWNERS), seconds_of(rows["date"], recorded(rows, "second"))
    by_owner = np.argsort(owner, kind="stable")
    steps = np.diff(moment[by_owner])[~run_starts(owner[by_owner])[1:]]
    forwards, backwards = not (steps < 0).any(), not (steps > 0).any()
    order = np.arange(len(rows))[:: 1 if forwards else -1]
    if not forwards and not backwards:
        first = group_numbers(rows, [*OWNERS, "date", "second"])
        why = "has two statuses, and nothing says which came last. Add times, or sort the file."
        table.sheet["date"].flag(np.abs(active - active[first]) > 0, why)
    return order
