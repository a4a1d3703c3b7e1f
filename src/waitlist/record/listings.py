"""Which of a listing's fields stand, and what each was before an extract changed it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.fields import (
    AT_LISTING_FIELDS,
    LISTING_FIELDS,
    PERSONAL_FIELDS,
    REMOVAL_FIELDS,
    SUPERSEDED,
    kept,
    recorded,
)
from waitlist.domain.moments import listing_day
from waitlist.domain.outcomes import WAITING
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import (
    Bools,
    Column,
    Dates,
    Ints,
    Table,
    days_between,
    find_sorted,
    is_missing,
    pick,
    run_ends,
    run_starts,
    unequal,
)
from waitlist.record.deliveries import Deliveries
from waitlist.record.statements import is_carried

#: What time does not change, so that another value can only be a correction.
_CONSTANT = ("patient_id", "listed_on", "age", "birth_date", "sex", "race", "blood_type")
_CHANGEABLE = [name for name in AT_LISTING_FIELDS if name not in (*_CONSTANT, "height_cm")]

#: The fields of one ending, which stand or fall together.
ENDING = [name for name in REMOVAL_FIELDS if name != "died_on"]


def in_order_of_rank(rows: Table, stay: Ints, deliveries: Deliveries) -> Table:
    """What the lists have said of each `stay`, from the lowest rank to the highest.

    A row appears again if the source came back to it. Each has the `rank` and `batch` of its
    delivery, and the day `said_on` from which a changed value holds.
    """
    said = deliveries.changes(rows, stay)
    return rows.take(said["row"]).assign(
        listing=said["subject"],
        rank=said["rank"],
        batch=said["batch"],
        is_carried=is_carried(rows)[said["row"]] & (rows["batch"][said["row"]] == said["batch"]),
        said_on=never_falling(said["subject"], said["snapshot_on"]),
    )


def never_falling(subject: Ints, days: Dates) -> Dates:
    """The days of each subject's rows, with none later than that of a row which outranks it."""
    numbers = listing_day(subject, days)
    return np.asarray(days - (numbers - np.minimum.accumulate(numbers[::-1])[::-1]))


def standing_fields(said: Table, deliveries: Deliveries, contract: Contract) -> Table:
    """A row for each stay. The latest value of each field stands, and a blank changes nothing."""
    stay = said["listing"]
    names = said.select([*LISTING_FIELDS, *PERSONAL_FIELDS, "merged_into", *kept(said.names)]).names
    if "age" in contract.current and "age" in said:
        said = said.assign(age=_age_at_listing(said))
    said = said.completed({name: field.dtype for name, field in REMOVAL_FIELDS.items()})

    def latest(marked: Bools) -> Ints:
        """For each stay, its last marked row, or -1."""
        last = np.maximum.accumulate(np.where(marked, np.arange(len(said)), -1))[run_ends(stay)]
        return np.where(last >= np.flatnonzero(run_starts(stay)), last, -1)

    standing = said.select([*names, *REMOVAL_FIELDS])
    waiting = said["outcome"] == WAITING
    if not run_starts(stay).all():
        fields = {n: pick(said[n], latest(~is_missing(said[n]))) for n in names if n not in ENDING}
        ending = said.select(ENDING).pick(latest(said.filled(["outcome", "removed_on"])))
        died_on = pick(said["died_on"], latest(waiting | ~np.isnat(said["died_on"])))
        standing = Table({**fields, **ending.columns, "died_on": died_on})
    standing = standing.blanked(ENDING, standing["outcome"] == WAITING)
    return standing.assign(**{SUPERSEDED: _earlier_values(said, deliveries, contract)})


def _age_at_listing(said: Table) -> Column:
    """From ages on the day of the extract. One that has not changed since tells nothing new."""
    waited = days_between(said["listed_on"], said["said_on"]) / DAYS_PER_YEAR
    waited[said["is_carried"]] = 0
    news = run_starts(said["listing"], said["age"], said["listed_on"])
    return np.where(news, np.maximum(said["age"] - waited, 0).round(2), np.nan)


def _earlier_values(said: Table, deliveries: Deliveries, contract: Contract) -> Column:
    """The `SUPERSEDED` column, which keeps what a later extract changed out of the past."""
    notes = recorded(said, SUPERSEDED)[run_starts(said["listing"])]
    notes[said["listing"][said["is_carried"]]] = recorded(said, SUPERSEDED)[said["is_carried"]]
    changed: dict[int, list[list[Any]]] = defaultdict(list)
    for name in said.select([*_CHANGEABLE, *kept(said.names)]).names:
        if name not in contract.at_listing:
            changes = _changes(said, name, deliveries, is_current=name in contract.current)
            for stay, until, value in changes:
                changed[stay].append([name, until.isoformat(), value])
    for stay, found in changed.items():
        earlier = json.loads(notes[stay] or "[]")
        notes[stay] = json.dumps([*earlier, *(e for e in found if e not in earlier)], default=str)
    return notes


def _changes(
    said: Table, name: str, deliveries: Deliveries, *, is_current: bool
) -> Iterator[tuple[Any, ...]]:
    """Each stay whose field changed, with the day of the change and the value until then.

    A field that the contract calls current is unknown before its first extract. So is one that a
    list first left blank, whereas a column that is new to the source fills in the past.
    """
    stay, first = said["listing"], run_starts(said["listing"])
    if first.all() and not is_current:
        return
    wanted = is_current | ~(first & run_ends(stay))
    rows = said.select(["listing", "said_on", "batch", name]).take(wanted)
    filled = ~is_missing(rows[name])
    if (blank_at_first := first[wanted] & ~filled).any():
        manifests = deliveries.numbered(rows["batch"][blank_at_first])
        with_column = [batch for batch, manifest in manifests.items() if name in manifest.fields]
        filled |= blank_at_first & np.isin(rows["batch"], with_column)
    rows = rows.take(filled)
    rows = rows.take(run_ends(rows["listing"], rows["said_on"]))  # one day's last word mends it

    begins = run_starts(rows["listing"])
    before = pick(rows[name], np.where(begins, -1, np.arange(len(rows)) - 1))
    changed = unequal(rows[name], before) & (is_current | ~begins)
    changed &= ~_is_before_upgrade(rows, said)
    found = rows.select(["listing", "said_on"]).assign(value=before).take(changed)
    yield from (tuple(row.values()) for row in found.records())


def _is_before_upgrade(rows: Table, said: Table) -> Bools:
    """Which rows are no later than a carried one, which has brought its own earlier values."""
    carried = said.select(["listing", "said_on"]).take(said["is_carried"])
    carried = carried.take(run_ends(carried["listing"]))
    until = pick(carried["said_on"], find_sorted(rows["listing"], carried["listing"]))
    return np.asarray(rows["said_on"] <= until)
