"""Values that arrive with no date. A changed one is a new state, and leaves the past as it was."""

import json
import re
from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

import numpy as np

from waitlist.domain.extract import Extract
from waitlist.domain.fields import (
    AT_LISTING_FIELDS,
    EXCEPTION_UNTIL,
    FROM_SNAPSHOT,
    LAB_NOTES,
    LABS,
    PRESUMED,
    SUPERSEDED,
    kept,
)
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import DATE, TEXT, Bools, Column, Dates, Ints, Table, is_missing, pick
from waitlist.domain.versions.precedence import differ, says_something, value_names
from waitlist.domain.vocabulary.spelling import phrase

#: What time does not change, so that another value can only be a correction.
_CONSTANT = ("patient_id", "listed_on", "age", "birth_date", "sex", "race", "blood_type")
_CHANGEABLE = [name for name in AT_LISTING_FIELDS if name not in (*_CONSTANT, "height_cm")]
_SAYS_CURRENT = re.compile(r"\b(curr?|current(ly)?|latest|last|most recent|now|today|at removal)\b")

#: Fields that describe a passing state, each with tests for its grave values.
_GRAVE: dict[str, list[Callable[[Column], Bools]]] = {
    "medical_condition": [lambda v: v == "icu", lambda v: v != "home"],
    "karnofsky": [lambda v: v <= 20, lambda v: v <= 40],
}
#: After this wait, a state at listing does not multiply the odds of death by as much as this.
_FADES_IN, _MOST_ODDS = np.timedelta64(180, "D"), 3


def headed_current(extract: Extract) -> set[str]:
    """The listing fields and kept columns whose headers say that they are not as at listing."""
    headers = {name: name for name in kept(extract.listings.names)}
    for table in extract.profile.tables if extract.profile else ():
        headers |= table.columns if table.kind in ("listings", "patients") else {}
    spaced = {name: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text) for name, text in headers.items()}
    return {name for name, text in spaced.items() if _SAYS_CURRENT.search(phrase(text))}


def foretelling(listings: Table) -> Iterator[str]:
    """The states that mark out those who died long after listing, as they are of their last days.

    The odds ratio must pass `_MOST_ODDS` by two standard errors of its logarithm.
    """
    end = np.fmin(listings.get("removed_on", DATE), listings.get("followed_until", DATE))
    lasted = listings.select([*_GRAVE, "outcome"]).take(end - listings["listed_on"] > _FADES_IN)
    for name in lasted.select(_GRAVE).names:
        rows = lasted.take(~is_missing(lasted[name]))
        died = np.isin(rows.get("outcome", TEXT), [Outcome.DEATH.value, Outcome.TOO_SICK.value])
        for is_grave in _GRAVE[name]:
            counts = np.bincount(2 * died + is_grave(rows[name]), minlength=4) + 0.5
            if np.log(counts) @ [1, -1, -1, 1] - 2 * (1 / counts).sum() ** 0.5 > np.log(_MOST_ODDS):
                yield name
                break


def with_superseded(before: Table, after: Table, day: date, in_use: set[str]) -> Table:
    """Listings `after` an extract of `day`, each noting the values that held until that day.

    A column that is not `in_use` is new to the source, and fills in the past.
    """
    notes = after.get(SUPERSEDED, TEXT).copy()
    for name in in_use.intersection([*_CHANGEABLE, *kept(after.names)]):
        rows = np.flatnonzero(differ(before, after, [name]))
        for row, old in zip(rows, before.select(["key", name]).take(rows).records(), strict=True):
            entry = [name, day.isoformat(), old.get(name)]
            notes[row] = json.dumps([*_entries(notes[row]), entry], default=str)
    return after.assign(**{SUPERSEDED: notes})


def without_superseded(listings: Table, names: list[str]) -> Table:
    """Listings whose `names` a person has corrected, for every day."""
    if SUPERSEDED not in listings:
        return listings
    left = ([e for e in _entries(text) if e[0] not in names] for text in listings[SUPERSEDED])
    return listings.assign(
        **{SUPERSEDED: np.array([json.dumps(e) if e else None for e in left], TEXT)}
    )


def _entries(text: str | None) -> list[list[Any]]:
    return list(json.loads(text or "[]"))


def with_listing_days(at_listing: Table, updates: Table) -> Table:
    """Values of the day of listing join an update of that day that agrees, or else precede it."""
    at_listing = at_listing.take(says_something(at_listing))
    if not len(at_listing) or not len(updates):
        return at_listing if len(at_listing) else updates
    own = np.full(1 + max(at_listing["key"].max(), updates["key"].max()), -1)
    own[at_listing["key"]] = np.arange(len(at_listing))
    own = own[updates["key"]]
    rows = np.flatnonzero((own >= 0) & (updates["date"] == at_listing["date"][own]))
    for name in updates.select(value_names(at_listing)).names:
        one, other = at_listing[name][own[rows]], updates[name][rows]
        rows = rows[(one == other) | is_missing(one) | is_missing(other)]
    joined, first = np.unique(own[rows], return_index=True)
    for name, given in at_listing.drop("key", "date").take(joined).columns.items():
        values, at = updates.get(name, given.dtype).copy(), rows[first]
        values[at] = np.where(is_missing(given), values[at], given)
        updates = updates.assign(**{name: values})
    alone = np.ones(len(at_listing), dtype=bool)
    alone[joined] = False
    return Table.concat([at_listing.take(alone), updates])


def news_of(snapshot: Table, told: Table, listed_on: Dates, *, current: bool) -> Table:
    """`snapshot`, a row per `key` with its `date`, less the values that files had `told` before.

    `told` holds the versions of their updates, in order of time, and `listed_on` is each row's.
    A lab that repeats the last snapshot is the same old draw, whatever has come in since; so is
    any value in a table that is not known to be `current`. One new lab renews those beside it.
    """
    row = np.searchsorted(snapshot["key"], told["key"])
    by_then = told["date"] <= snapshot["date"][row]
    undated, first_day = told.get(FROM_SNAPSHOT) == 1, told["date"] == listed_on[row]

    def last(values: Column, rows: Bools) -> Column:
        found = np.full(len(snapshot), -1)
        rows = rows & by_then & ~is_missing(values)
        found[row[rows]] = np.flatnonzero(rows)
        return pick(values, found)

    stale: dict[str, Bools] = {}
    superseded_lab = {}
    for name in value_names(snapshot):
        given, values = snapshot[name], told.get(name, snapshot[name].dtype)
        standing = last(values, by_then)
        if name in PRESUMED and current:
            standing = np.where(np.isnan(standing), PRESUMED[name], standing)
        repeated = np.zeros(len(snapshot), dtype=bool)
        if name in LABS or not current:
            previous = last(values, undated)
            as_listed = _marked(row[first_day & (values == given[row])], len(snapshot))
            repeated = np.where(is_missing(previous), as_listed, previous == given)
        stale[name] = is_missing(given) | repeated | (standing == given)
        superseded_lab[name] = repeated & (standing != given)

    if "exception" in stale and EXCEPTION_UNTIL in snapshot:
        ends = snapshot[EXCEPTION_UNTIL]
        stale["exception"] &= np.isnat(ends) | (
            ends == last(told.get(EXCEPTION_UNTIL, DATE), by_then)
        )
    drawn = np.logical_or.reduce([~stale[lab] for lab in LABS if lab in stale], initial=False)
    for name, rows in stale.items():
        if name in (*LABS, "dialysis"):
            rows = np.where(drawn, superseded_lab[name], rows)
        snapshot = snapshot.blanked([name, *LAB_NOTES.get(name, ())], rows)
    news = snapshot.take(says_something(snapshot))
    return news.assign(**{FROM_SNAPSHOT: np.ones(len(news))})


def _marked(rows: Ints, count: int) -> Bools:
    return np.bincount(rows, minlength=count) > 0
