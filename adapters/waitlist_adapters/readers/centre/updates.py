"""Dated rows: panels of values, status histories, dialysis treatments and exceptions."""

from collections.abc import Mapping
from datetime import date

import attrs
import numpy as np
import polars as pl

from waitlist.domain.fields import ANNOUNCES_OUTCOME, EXCEPTION_UNTIL, LABS, UPDATE_FIELDS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.result import Status
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Column,
    Floats,
    Table,
    Texts,
    blank,
    is_missing,
    run_starts,
)
from waitlist_adapters.readers.centre.results import (
    are_qualified,
    marked_by,
    read_panel_results,
    read_results,
)
from waitlist_adapters.readers.centre.survey import OWNERS
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.dates import SECONDS_PER_DAY
from waitlist_adapters.readers.rows import OFFSET, group_numbers, has_values

OUTCOMES = np.array([outcome.value for outcome in Outcome], dtype=TEXT)
_ACTIVE = {"active": 1.0, "status_1": 1.0, "inactive": 0.0}
_BY_EXCEPTION = r"(?i)^(active|[mp]eld)[\W\d]*(with |hcc |[mp]eld )?exception[\W\d]*$"


@attrs.frozen
class Part:
    """What one table gave, under the names of `Extract`."""

    listings: Table = attrs.field(factory=Table)
    updates: Table = attrs.field(factory=Table)
    results: Table = attrs.field(factory=Table)
    treatments: Table = attrs.field(factory=Table)
    snapshot: Table = attrs.field(factory=Table)
    at_listing: Table = attrs.field(factory=Table)
    deaths: Table = attrs.field(factory=Table)
    merges: Table = attrs.field(factory=Table)
    withdrawals: Table = attrs.field(factory=Table)
    #: An owner, `removed_on` and any `outcome`, for the listings of the same import.
    endings: Table = attrs.field(factory=Table)
    #: An owner and listing fields, likewise.
    details: Table = attrs.field(factory=Table)


def read_updates(table: CentreTable, whose: Mapping[str, Column] | None = None) -> Part:
    """Labs and other values, with a column for each or one to a row."""
    of_listings = whose is not None
    whose = whose or table.owner() | table.moments()
    if table.survey.has_results:
        results, updates = read_results(table, whose)
        return Part(updates=updates, results=results, deaths=deaths_in(table, whose))

    table = with_plain_labs(table)
    results, stands, names = Table(), np.ones(len(table), dtype=bool), list(UPDATE_FIELDS)
    if are_qualified(table):
        results, stands = read_panel_results(table, whose)
        names = [name for name in names if name not in LABS]
    values = update_values(table, names) | table.kept()
    for lab in (lab for lab in LABS if lab in values):
        empty = table.sheet[lab].take(np.isnan(values[lab]) & ~table.sheet.bad)
        worded = empty.parse(bool, np.dtype(bool), blank=False)
        table.reading.problems.left_out["results with no value"] += int(worded.sum())
    if "status" in table and not of_listings:
        said = table.sheet["status"].meanings("status")
        why = "ends a listing, which a table of updates cannot do. Give it among the listings."
        table.sheet["status"].flag(np.isin(said, [*OUTCOMES, "removed"]), why)
        values = state_values(table, said) | values
    filled = has_values(table.placed({**whose, **values})) & stands
    table.require("date", whose["date"], filled)
    if not of_listings and not len(results):
        table.reading.problems.left_out["no values"] += int((~filled & ~table.sheet.bad).sum())
    updates = table.sound({**whose, **values}, filled)
    return Part(
        updates=updates, results=results, deaths=Table() if of_listings else deaths_in(table, whose)
    )


def with_plain_labs(table: CentreTable) -> CentreTable:
    """Let "Latest INR" stand for a table's INR, and a lone lab have the table's unit and bound."""
    columns, found = dict(table.sheet.columns), dict(table.survey.found)
    for lab in LABS:
        timed = (f"current_{lab}", f"listing_{lab}")
        if lab not in columns and (role := next((r for r in timed if r in columns), None)):
            columns[lab], found[lab] = columns.pop(role), found[role]
    labs = [lab for lab in LABS if lab in columns]
    for part in ("unit", "bound") if len(labs) == 1 else ():
        if part in columns:
            columns.setdefault(f"{labs[0]}_{part}", columns[part])
    return attrs.evolve(table.holding(**columns), survey=attrs.evolve(table.survey, found=found))


def update_values(table: CentreTable, names: list[str]) -> dict[str, Column]:
    """The named update fields of a table with a column for each."""
    values = table.fields(names)
    if ANNOUNCES_OUTCOME in table:
        values[ANNOUNCES_OUTCOME] = table.sheet.yes_no(ANNOUNCES_OUTCOME)
    if "exception_score" in table and "exception" in names:
        score = table.field("allocation_score", "exception_score")["allocation_score"]
        values.setdefault("exception", (score > 0).astype(NUMBER))
        holds = (values["exception"] == 1) & (score > 0)
        values["allocation_score"] = np.where(holds, score, values.get("allocation_score", np.nan))
    if "ends_on" in table and "exception" in names:
        values[EXCEPTION_UNTIL] = table.sheet.dates("ends_on")
        values.setdefault("exception", 1.0 - np.isnat(values[EXCEPTION_UNTIL]))
    return values


def state_values(table: CentreTable, said: Texts) -> dict[str, Column]:
    """`active` from the words of a status; and `status_1` or `exception`, if it ever says so."""
    if (said == "inactive").any():
        table.settled.relied_on |= {"status", "inactive"}
    # Plain "waiting" means active only where others are said not to be.
    words = _ACTIVE | ({"waiting": 1.0} if "inactive" in table.relied_on else {})
    active = np.array([words.get(word) for word in said.tolist()], dtype=NUMBER)
    values = {"active": np.fmin(active, 1 - table.inactive()) if "inactive" in table else active}
    excepted = table.sheet["status"].matches(_BY_EXCEPTION) & (active == 1)
    for name, holds in (("status_1", said == "status_1"), ("exception", excepted)):
        if holds.any() or name in table.relied_on:
            table.settled.relied_on.add(name)
            values[name] = np.where(np.isnan(active), np.nan, holds)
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


def of_livers(table: CentreTable) -> CentreTable:
    if "organ" not in table:
        return table
    other = table.sheet["organ"].meanings("organ") == "other"
    return table.without(other, "rows of other organs' candidates", "organ")


def read_statuses(table: CentreTable) -> Part:
    """A row for each change of status, or for each period of one."""
    table = of_livers(table)
    cancelled = marked_by(table, "cancelled")
    withdrawals = _taken_back(table, cancelled, ["active"])
    table = table.without(cancelled, "cancelled rows", "cancelled")
    sheet, owner, when = table.sheet, table.owner(), table.moments()
    said = sheet["status"].meanings("status")
    values = state_values(table, np.where(said == "waiting", "active", said))
    values |= table.fields(UPDATE_FIELDS)
    if not any(role in table for role in ("status", "active", "inactive")):
        values["active"] = np.zeros(len(table))  # periods of inactivity
    ended = np.isin(said, [*OUTCOMES, "removed"])
    filled = has_values(table.placed(values))
    table.require("date", when["date"], filled | ended)
    table.require("status", said, ~filled & ~np.isnat(when["date"]))
    order = _in_order(table, table.placed(owner | when), values["active"])

    reason = sheet["outcome"].take(ended).meanings("outcome")
    outcome = np.where(said == "removed", blank(1, TEXT), said)
    outcome[ended] = np.where(is_missing(reason), outcome[ended], reason)
    endings = table.sound(owner | {"removed_on": when["date"], "outcome": outcome}, ended)
    updates = table.placed(owner | when | values).take(order[(filled & ~sheet.bad)[order]])
    resumed = _resumptions(table, table.placed(owner | when), values["active"] == 0)
    return Part(
        updates=Table.concat([updates, resumed]),
        endings=endings,
        deaths=deaths_in(table, owner),
        withdrawals=withdrawals,
    )


def read_treatments(table: CentreTable) -> Part:
    """A row for each dialysis treatment, or for each run of continuous filtration."""
    modality = table.sheet["modality"].meanings("modality")
    table, modality = (
        table.without(modality == "none", "treatments other than dialysis", "modality"),
        modality[modality != "none"],
    )
    sheet, owner, when = table.sheet, table.owner(), table.moments()
    missed = (sheet["decision"].meanings("decision") == "refused") | marked_by(table, "cancelled")
    table.settled.relied_on.update(
        role for role in ("decision", "cancelled") if missed.any() and role in table
    )
    table.require("date", when["date"], ~missed)

    continuous = modality == "continuous"
    if "modality" not in table and table.survey.is_titled(r"c[rk]rt|cvvh\w*"):
        continuous = ~continuous
    last_day, last_second = sheet.moments("ends_on")
    begins_a_period = "ends_on" in table or table.survey["date"].says(r"start\w*|onset|first")
    goes_on = (
        np.isnat(last_day) & begins_a_period & (continuous | np.isnan(when.get("second", np.nan)))
    )
    today = np.datetime64(table.reading.options.extracted_on or date.today()) + 1
    last_day = np.where(goes_on & ("ends_on" in table), today, last_day)
    hours = (_seconds(last_day, last_second) - _seconds(when["date"], when.get("second"))) / 3600
    sheet["ends_on"].flag(last_day < when["date"], "is before the start. Correct one.")
    stated = np.fmax(sheet.numbers("hours"), sheet.numbers("minutes") / 60)
    lone = group_numbers(table.placed(owner), list(owner))
    lone = np.bincount(lone, minlength=len(table))[lone] == 1
    why = (
        "begins a period of dialysis, not one treatment. Give a row for each treatment, or if "
        'it counts throughout, give its end and translate the modality to "continuous".'
    )
    unclear = (hours > 24) | (goes_on & ("ends_on" in table or lone.all()))
    sheet["date"].flag(unclear & np.isnan(stated) & ~continuous & ~missed, why)
    hours = np.where(continuous, np.where(np.isnan(stated), hours, stated), np.nan)
    status = np.where(missed, Status.CANCELLED.value, blank(1, TEXT))
    return Part(treatments=table.sound(owner | when | {"hours": hours, "status": status}))


def read_exceptions(table: CentreTable) -> Part:
    """A row for each exception, from the day on which it holds."""
    table = of_livers(table)
    decision = table.sheet["decision"].meanings("decision")
    never = (decision == "ended") & table.sheet["date"].cells.is_null().to_numpy()
    unwanted = (decision == "refused") | never | marked_by(table, "cancelled")
    withdrawals = _taken_back(table, unwanted, ["exception", "allocation_score", EXCEPTION_UNTIL])
    table = table.without(unwanted, "exceptions that were not granted", "decision")
    began, until = table.sheet.dates("date"), table.sheet.dates("ends_on")
    table.require("date", began)
    today = np.datetime64(table.reading.options.extracted_on or date.today())
    why = "says that the exception has ended, but not when. Give its last day."
    table.sheet["decision"].flag((decision[~unwanted] == "ended") & ~(until <= today), why)
    table.sheet["ends_on"].flag(until < began, "is before the start. Correct one.")
    table.settled.relied_on.update({"ends_on"} if not np.isnat(until).all() else ())

    values: dict[str, Column] = {"date": began, "exception": np.ones(len(table))}
    values |= (
        table.field("allocation_score", "exception_score") if "exception_score" in table else {}
    )
    values |= {EXCEPTION_UNTIL: until} if "ends_on" in table else {}
    ahead = began > today
    table.reading.problems.left_out["exceptions that have yet to begin"] += int(ahead.sum())
    return Part(updates=table.sound(table.owner() | values, ~ahead), withdrawals=withdrawals)


def _taken_back(table: CentreTable, void: Bools, fields: list[str]) -> Table:
    """What an earlier delivery stored of rows that are `void`, unless one of their day stands."""
    if not void.any() or not table.survey.before:
        return Table()
    table = table.quietly()
    rows = table.placed(table.owner() | table.moments()).drop(OFFSET)
    day = group_numbers(rows, [*OWNERS, "date"])
    today = np.datetime64(table.reading.options.extracted_on or date.today())
    rows = rows.take(~np.isin(day, day[~void]) & (rows["date"] <= today))
    return Table.concat([rows.assign(field=np.full(len(rows), name, TEXT)) for name in fields])


def _seconds(days: Column, seconds: Floats | None) -> Floats:
    whole = np.where(np.isnat(days), np.nan, days.astype(np.int64) * float(SECONDS_PER_DAY))
    return whole + (0 if seconds is None else np.nan_to_num(seconds))


def _in_order(table: CentreTable, rows: Table, active: Floats) -> Column:
    """The rows from first to last. Changes of one moment follow the file, if it runs one way."""
    owner, moment = group_numbers(rows, OWNERS), _seconds(rows["date"], rows.get("second"))
    by_owner = np.argsort(owner, kind="stable")
    steps = np.diff(moment[by_owner])[~run_starts(owner[by_owner])[1:]]
    forwards, backwards = not (steps < 0).any(), not (steps > 0).any()
    order = np.arange(len(rows))[:: 1 if forwards else -1]
    if not forwards and not backwards:
        first = group_numbers(rows, [*OWNERS, "date", "second"])
        why = "has two statuses, and nothing says which came last. Add times, or sort the file."
        table.sheet["date"].flag(np.abs(active - active[first]) > 0, why)
    return order


def _resumptions(table: CentreTable, rows: Table, inactive: Bools) -> Table:
    """Being active again at the end of each inactive period that no other row follows at once."""
    ends = table.sheet.dates("ends_on")
    over = inactive & (ends <= np.datetime64(table.reading.options.extracted_on or date.today()))
    owner = group_numbers(rows, OWNERS) << 23
    starts = np.sort(owner + rows["date"].astype(np.int64))
    last, own = owner + ends.astype(np.int64), owner + rows["date"].astype(np.int64)
    followed = np.searchsorted(starts, last + 1, "right") > np.searchsorted(
        starts, np.maximum(last - 1, own), "right"
    )
    resumed = rows.select([*OWNERS, "file", "line"]).assign(date=ends, active=np.ones(len(rows)))
    return resumed.take(over & ~followed & ~table.sheet.bad)
