"""A centre's listings: one row each, with an outcome only where it has a date."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from waitlist.domain import fields
from waitlist.domain.extract import Extract
from waitlist.domain.fields import AT_LISTING_FIELDS, LABS, LISTING_FIELDS, UPDATE_FIELDS, recorded
from waitlist.domain.outcomes import ELSEWHERE, WAITING, Outcome
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import (
    DATE,
    TEXT,
    Column,
    Table,
    blank,
    days_between,
    is_missing,
    positions,
)
from waitlist.domain.vocabulary.phrases import OPEN_STATUSES
from waitlist_adapters.readers.centre.endings import SAYS_WAITING, endings_apart, with_endings
from waitlist_adapters.readers.centre.kinds import OWNERS, has_results
from waitlist_adapters.readers.centre.statuses import (
    TRANSPLANTED,
    has_ended,
    is_any,
    of_livers,
    state_values,
)
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.centre.updates import read_updates, update_values, with_plain_labs
from waitlist_adapters.readers.rows import (
    PLACE,
    REPEATED_ROWS,
    coalesce,
    first_known,
    group_numbers,
    has_values,
    in_dispute,
)

_SHORTEST_ADULTS_CM = 100
_EXCEPTION = ["exception", "allocation_score"]
_STAGES = ("status", "phase")
_ENDING = ("removed_on", "outcome", ELSEWHERE)


def read_listings(table: CentreTable, elsewhere: Table) -> Extract:
    """Listings and their values, completed by what tables of other kinds say `elsewhere`."""
    table = of_livers(table)
    table = _with_referrals(table) if table.reading.candidates else _without_unlisted(table)
    identifiers = next(iter(table.owner().values()))
    if "listing_id" in table:
        table.require("listing_id", identifiers)

    names = [*AT_LISTING_FIELDS, *fields.AFTER_TRANSPLANT_FIELDS, "removal_code", ELSEWHERE]
    names = [name for name in names if not ("date" in table and name in UPDATE_FIELDS)]
    facts = _person(table, names) | ({} if "date" in table else table.kept())
    rows = table.placed({"listing_id": identifiers} | facts)
    if "listed_on" not in rows:
        rows = rows.assign(listed_on=np.full(len(rows), table.reading.day, DATE))
    if _has_dates(table):  # REDCap and others leave a listing's own columns blank on its later rows
        listed_on, same = rows["listed_on"], group_numbers(rows, ["listing_id"])
        first = listed_on[first_known(listed_on, same)]
        rows = rows.assign(listed_on=np.where(np.isnat(listed_on), first, listed_on))
    table.require("listed_on", rows["listed_on"])

    endings = elsewhere.take(~np.isnat(recorded(elsewhere, "removed_on")))
    rows, state = with_endings(table, _with_details(rows, elsewhere.drop(*_ENDING)), endings)
    _check_bodies(table, rows)
    return _with_values(table, rows, state)


def _without_unlisted(table: CentreTable) -> CentreTable:
    for role in filter(table.__contains__, _STAGES):
        unlisted = table.quietly()[role].meanings("status") == "unlisted"
        unlisted &= ~table["listed_on"].filled
        table = table.without(unlisted, "people who are not listed", role)
    return table


def _with_referrals(table: CentreTable) -> CentreTable:
    """Among people to forecast, those who were never listed are listed today.

    Their status is that of a referral, and is not read unless it is a death or a transplant.
    """
    columns, read = dict(table.columns), [*OPEN_STATUSES, Outcome.DEATH.value, *TRANSPLANTED]
    for role in filter(table.__contains__, _STAGES):
        said = table.quietly()[role].meanings("status")
        referred = np.flatnonzero(
            table[role].filled & ~table["listed_on"].filled & ~is_any(said, read)
        )
        for name, cell in ((role, None), ("listed_on", str(table.reading.day))):
            if name in table and len(referred):
                cells = columns[name].cells.cast(pl.String).clone().scatter(referred, cell)
                columns[name] = columns[name].holding(cells)
    return table.holding(**columns)


def read_patients(table: CentreTable) -> Extract:
    """Facts of patients or of their listings' ends, as `listings` that have no listing date."""
    table = of_livers(table)
    owner, ending = table.owner(), endings_apart(table)
    names = [n for n in (*AT_LISTING_FIELDS, *fields.AFTER_TRANSPLANT_FIELDS) if n != "patient_id"]
    facts = _person(table, names) | table.kept()
    rows = table.sound(owner | facts | ending, bool(facts) | ~np.isnat(ending["removed_on"]))
    return Extract(listings=rows)


def one_row_each(listings: Table, tables: Sequence[CentreTable]) -> Table:
    """Join the rows that some tables give of each listing. They may have blanks, but not differ."""
    if not len(listings):
        return listings.drop(SAYS_WAITING)
    by_patient = listings["listing_id"] == recorded(listings, "patient_id")
    relisted = listings.assign(day=np.where(by_patient, listings["listed_on"], blank(1, DATE)))
    groups = group_numbers(relisted, ["listing_id", "day"])
    repeated, doubtful = groups != np.arange(len(groups)), np.zeros(len(listings), dtype=bool)
    why = "differs from another row with the same listing_id. Make them agree, or renumber one."
    for name, column in listings.drop(*PLACE).columns.items() if repeated.any() else ():
        disputed = listings.select(PLACE).take(rows := in_dispute(column, groups) & ~doubtful)
        for table in tables:
            lines = disputed["line"][disputed["file"] == table.rows.file]
            table.flag(name, np.isin(table.lines, lines), why)
        doubtful |= rows
    if not any(table.has_any("date", "status_date") for table in tables):
        tables[0].count(repeated & ~doubtful, REPEATED_ROWS)
    listings = coalesce(listings, groups).take(~doubtful[~repeated])
    if SAYS_WAITING in listings:
        waiting = (listings[SAYS_WAITING] == 1) & is_missing(listings["outcome"])
        listings = listings.assign(outcome=np.where(waiting, WAITING, listings["outcome"]))
    return listings.drop(SAYS_WAITING)


def _person(table: CentreTable, names: list[str]) -> dict[str, Column]:
    facts = table.fields(names)
    facts |= {name: table[name].text() for name in fields.PERSONAL_FIELDS if name in table}
    if "birth_year" in table and "birth_date" not in table and "age" not in table:
        facts["birth_year"] = table.numbers("birth_year")
    if "organ" in table and "multi_organ" not in table:
        organs = table["organ"].meanings("organ")
        more = {"liver_kidney": "kidney", "liver_other": "other"}
        if any(organ in more for organ in set(organs)):
            facts["multi_organ"] = np.array([more.get(organ) for organ in organs], dtype=TEXT)
    return facts


def _with_details(rows: Table, details: Table) -> Table:
    """Fill a listing's blanks from a table of patients."""
    for owner in (name for name in OWNERS if name in details and name in rows):
        named = details.take(~is_missing(details[owner]))
        named = coalesce(named, group_numbers(named, [owner]))
        theirs = named.drop(*OWNERS, *PLACE).pick(positions(rows[owner], named[owner]))
        for name, column in theirs.columns.items():
            own = rows.columns.get(name, column)
            rows = rows.assign(**{name: np.where(is_missing(own), column, own)})
    if "birth_year" in rows:
        year = rows["listed_on"].astype("datetime64[Y]").astype(np.int64) + 1970
        unknown = np.isnan(recorded(rows, "age")) & np.isnat(recorded(rows, "birth_date"))
        rows = rows.assign(age=np.where(unknown, year - rows["birth_year"], recorded(rows, "age")))
    return rows.drop("birth_year")


def _check_bodies(table: CentreTable, rows: Table) -> None:
    age = days_between(recorded(rows, "birth_date"), rows["listed_on"]) / DAYS_PER_YEAR
    ages = LISTING_FIELDS["age"]
    why = f"and the date of listing give an age outside {ages.limits}. Correct one."
    past = rows["listed_on"] <= np.datetime64(table.reading.options.today)  # else that is the fault
    table["birth_date"].flag(ages.implausible(age) & past, why)
    heights = recorded(rows, "height_cm")[np.fmax(age, recorded(rows, "age")) >= 18]
    if (heights < _SHORTEST_ADULTS_CM).sum() > (heights >= _SHORTEST_ADULTS_CM).sum():
        table["height_cm"].refuse(
            f"most adults are under {_SHORTEST_ADULTS_CM} cm. "
            'If heights are in inches, rename the column "height (in)".'
        )


def _with_values(table: CentreTable, rows: Table, state: Column) -> Extract:
    """Listings with the labs and statuses beside them: dated, of the listing's day, or current."""
    listing = dict(rows.select(["listing_id", "listed_on"]).columns)
    by_patient = "listing_id" not in table and "patient_id" in table and _has_dates(table)
    whose = {"patient_id" if by_patient else "listing_id": rows["listing_id"]}
    current, changes = _statuses(table, rows, state, whose)
    beside_a_status = table.has_any("status", "urgency") and "date" not in table
    table = table.dropping("inactive", *["active"] * beside_a_status)
    if table.has_any("exception_score", "ends_on"):
        current |= update_values(table, _EXCEPTION)
        table = table.dropping("exception_score", "ends_on", *_EXCEPTION)
    first = _timed_labs(table, "listing")
    table = table.dropping(*(f"listing_{lab}" for lab in LABS))
    # By `listed_on`, the record moves these values if the listing date is corrected.
    listing_day = dict.fromkeys(["date", "listed_on"], rows["listed_on"])
    updates = [_filled(table, whose | listing_day, first), changes]

    part = Extract()
    undated: dict[str, Column] = {}
    others = [name for name in UPDATE_FIELDS if name not in (*LISTING_FIELDS, *LABS)]
    if "date" in table or has_results(table.columns):
        when = table.when() if "date" in table else listing_day
        part = read_updates(table, whose | when)
    elif _has_dates(table):  # each lab has its own
        current |= update_values(table, others)
        rest = [r for r in table.columns if not r.removeprefix("current_").startswith(LABS)]
        part = read_updates(table.dropping(*rest), whose | {"date": blank(len(rows), DATE)})
    else:
        latest = _timed_labs(table, "current")
        table = with_plain_labs(table.dropping(*(f"current_{lab}" for lab in LABS)))
        # What has no word for its time is of the other time than the labs that have one.
        (current if first else undated).update(table.fields(LABS))
        (current if first or latest else undated).update(update_values(table, others))
        current |= latest
        declared = tuple(table.reading.contract.current)
        current |= {name: undated.pop(name) for name in [*undated] if name.startswith(declared)}
    ended = ~np.isnat(recorded(rows, "removed_on"))
    snapshot = Table(current).blanked([*fields.STATUS_FIELDS, fields.EXCEPTION_UNTIL], ended)
    return Extract(
        listings=rows.take(~table.bad),
        updates=Table.concat([*updates, part.updates]),
        results=part.results,
        snapshot=_filled(table, listing, snapshot.columns),
        at_listing=_filled(table, listing, undated),
    )


def _has_dates(table: CentreTable) -> bool:
    """Whether the values beside the listings are dated."""
    dates = ("date", *(f"{lab}_date" for lab in LABS))
    return table.has_any(*dates) or has_results(table.columns)


def _statuses(
    table: CentreTable, rows: Table, state: Column, whose: dict[str, Column]
) -> tuple[dict[str, Column], Table]:
    """The current status, unless a listing's rows are its history; and the dated changes."""
    values, same = state_values(table, state), group_numbers(rows, ["listing_id", "listed_on"])
    is_history = bool(in_dispute(values["active"], same).any())
    if not table.has_any("status_date", "date"):
        why = "differs from another row of the listing. Make them agree, or give each a date."
        differs = in_dispute(np.where(has_ended(state), -1, values["active"]), same)
        table[table.first_of("status", "urgency", "inactive", "active")].flag(differs, why)
    if "status_date" not in table and not (is_history and "date" in table):
        return values, Table()
    since = table.when(table.first_of("status_date", "date"))
    dated = Table(values).blanked(values, ~(since["date"] >= rows["listed_on"]))
    return {} if is_history else values, _filled(table, whose | since, dated.columns)


def _timed_labs(table: CentreTable, when: str) -> dict[str, Column]:
    labs = [lab for lab in LABS if f"{when}_{lab}" in table]
    return {n: column for lab in labs for n, column in table.field(lab, f"{when}_{lab}").items()}


def _filled(table: CentreTable, keys: Mapping[str, Column], values: Mapping[str, Column]) -> Table:
    given = has_values(table.placed(values))
    return table.sound({**keys, **values}, given) if given.any() else Table()
