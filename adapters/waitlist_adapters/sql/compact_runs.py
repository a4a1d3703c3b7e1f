"""The compact form of a run, which plain SQL can still read.

From one night to the next most of a forecast's inputs are the same. Such a row names the earlier
run that has them as its `base`, and lists in `changes` the few that moved, such as age. Its chances
for the first four days are in its own slots, and only those of later days have rows in `chances`.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Column,
    Ints,
    Table,
    distinct,
    find_sorted,
    is_missing,
    unequal,
)
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.hashed import BY_VALUE
from waitlist_adapters.sql.packing import lengths, paired, split
from waitlist_adapters.sql.tables import SLOTS, SLOTTED, chances, forecasts, listings, runs


class Queries(NamedTuple):
    """Of some forecasts: their own rows, those that hold their inputs, and their later days."""

    own: sa.Select[Any]
    bases: sa.Select[Any]
    later: sa.Select[Any]


_INPUTS = ("input_texts", "input_numbers")
_HASHED = [*BY_VALUE[forecasts.name].numbers, *BY_VALUE[forecasts.name].texts]
#: What a row with a `base` leaves empty.
_SHARED = [name for name in _HASHED if name not in ("run", "key", "lab_age")]
_IN_SLOT = {slot: [f"{outcome}_{slot}" for outcome in SLOTTED] for slot in SLOTS}
_CHANGE = np.dtype([("place", "<u2"), ("bits", "<u8")])
#: Beyond this share of changed inputs, a row becomes the base of later ones.
_MOST_CHANGED = 0.5

_base = forecasts.alias("base")
_last_base = sa.select(sa.func.max(_base.c.run)).where(
    _base.c.key == listings.c.key, _base.c.base.is_(None)
)
_BASES = (
    sa.select(*forecasts.c["run", "key", *_SHARED])
    .where(bulk.among(listings.c.key, "keys"), forecasts.c.key == listings.c.key)
    .where(forecasts.c.run == _last_base.scalar_subquery())
    .order_by(listings.c.key)
)


def _any_filled(*names: str) -> sa.ColumnElement[bool]:
    return sa.or_(*(forecasts.c[name].is_not(None) for name in names))


#: The runs with a value where none belongs, which reading would pass over.
STRAYS = (
    sa.select(forecasts.c.run)
    .outerjoin(runs, runs.c.id == forecasts.c.run)
    .where(
        sa.or_(
            forecasts.c.base.is_not(None) & _any_filled(*_SHARED),
            forecasts.c.base.is_(None) & _any_filled("changes"),
            forecasts.c.base >= forecasts.c.run,
            *(runs.c[f"day_{slot}"].is_(None) & _any_filled(*_IN_SLOT[slot]) for slot in SLOTS),
        )
    )
    .distinct()
)


def with_waiting(by_day: Table) -> Table:
    """Add the chance of still waiting, worked out step by step as the views do."""
    given = by_day.completed(dict.fromkeys(SLOTTED, NUMBER))
    transplant, other = np.nan_to_num(given["transplant"]), np.nan_to_num(given["other"])
    return by_day.assign(waiting=np.maximum(1 - given["death"] - transplant - other, 0))


def compacted(
    connection: sa.Connection, given: Table, by_day: Table, days: Sequence[int]
) -> dict[sa.Table, Table]:
    """The rows to store for a run's forecasts and its chances, both in order of key."""
    slots = {
        f"{outcome}_{slot}": by_day[outcome][place :: len(days)]
        for place, slot in enumerate(SLOTS[: len(days)])
        for outcome in by_day.select(SLOTTED).names
    }
    bases = bulk.read(connection, _BASES, keys=given["key"])
    row = np.searchsorted(given["key"], bases["key"])
    alike, changes = _compared(given.take(row), bases)
    base, changed = np.full(len(given), np.nan), np.full(len(given), None, TEXT)
    base[row[alike]], changed[row[alike]] = bases["run"][alike], changes
    own = given.blanked(_SHARED, ~np.isnan(base)).assign(base=base, changes=changed, **slots)
    return {forecasts: own, chances: by_day.take(np.isin(by_day["day"], days[len(SLOTS) :]))}


def _compared(given: Table, bases: Table) -> tuple[Ints, Column]:
    """Which rows can share the base beside them, and the changes of each."""
    given = given.completed({name: bases[name].dtype for name in _SHARED})
    new, old = given["input_numbers"], bases["input_numbers"]
    new, old = (np.where(is_missing(column), np.array(b"", TEXT), column) for column in (new, old))
    same = lengths(new) == lengths(old)
    for name in (name for name in _SHARED if name != "input_numbers"):
        same &= ~unequal(given[name], bases[name])
    rows, width = np.flatnonzero(same), len(new[0]) // 8 if len(new) else 0
    now, then = (_bits(column[rows]).reshape(len(rows), width) for column in (new, old))
    moved = now != then
    few = moved.sum(axis=1) <= _MOST_CHANGED * width
    moved, now = moved[few], now[few]
    changes = np.empty(moved.sum(), _CHANGE)
    changes["place"], changes["bits"] = moved.nonzero()[1], now[moved]
    edges = np.append(0, np.cumsum(moved.sum(axis=1))) * _CHANGE.itemsize
    return rows[few], split(changes.tobytes(), edges)


def _bits(numbers: Column) -> Column:
    """Doubles as their bit patterns, in which NaN equals NaN."""
    return np.frombuffer(b"".join(numbers.tolist()), "<u8")


def queries(*wanted: sa.ColumnElement[bool], inputs: bool = True) -> Queries:
    """What `read` needs to find the forecasts that meet some conditions."""
    own = forecasts.c["run", "key", "lab_age", *chain(*_IN_SLOT.values()), *["changes"] * inputs]
    its_base = sa.func.coalesce(forecasts.c.base, forecasts.c.run).label("base")
    shared = _base.c["run", "key", *(name for name in _SHARED if inputs or name not in _INPUTS)]
    needed = sa.select(its_base, forecasts.c.key).where(*wanted)
    belongs = (chances.c.run == forecasts.c.run) & (chances.c.key == forecasts.c.key)
    return Queries(
        own=sa.select(*own, its_base).where(*wanted),
        bases=sa.select(*shared).where(sa.tuple_(*shared[:2]).in_(needed), _base.c.base.is_(None)),
        later=sa.select(chances).where(belongs, *wanted),
    )


_SLOT_DAYS = (
    sa.select(*(runs.c[f"day_{slot}"] for slot in SLOTS), runs.c.id)
    .where(bulk.among(runs.c.id, "ids"))
    .order_by(runs.c.id)
)


def read(connection: sa.Connection, of: Queries, **parameters: Any) -> dict[sa.Table, Table]:
    """Forecasts in full, and their chances with a row a day, each in the order of its key."""
    rows, bases, later = (bulk.read(connection, query, **parameters) for query in of)
    # Sorted here, because ORDER BY tempts SQLite to scan every run for one listing.
    rows, bases = (some.sorted_by(paired(some["run"], some["key"])) for some in (rows, bases))
    base = find_sorted(paired(rows["base"], rows["key"]), paired(bases["run"], bases["key"]))
    full = rows.assign(**bases.drop("run", "key").pick(base).columns)
    if "changes" in rows:
        full = full.assign(input_numbers=_changed(full["input_numbers"], rows["changes"]))
    full = full.select([*_HASHED, *full.drop("base", "changes", *chain(*_IN_SLOT.values())).names])

    by_day = Table.concat([_in_slots(connection, rows), later]).select(chances.c.keys())
    order = np.lexsort((by_day["day"], paired(by_day["run"], by_day["key"])))
    return {forecasts: full, chances: by_day.take(order)}


def _in_slots(connection: sa.Connection, rows: Table) -> Table:
    """The chances that some forecasts hold in their own rows, with a row a day."""
    days = bulk.read(connection, _SLOT_DAYS, ids=distinct(rows["run"]))
    days = days.drop("id").pick(find_sorted(rows["run"], days["id"]))
    by_day = Table(
        {name: rows[name].repeat(len(SLOTS)) for name in ("run", "key")}
        | {o: np.column_stack([rows[f"{o}_{slot}"] for slot in SLOTS]).ravel() for o in SLOTTED}
        | {"day": np.column_stack(list(days.columns.values())).ravel()}
    )
    by_day = by_day.take(~np.isnan(by_day["day"]))
    return with_waiting(by_day.assign(day=by_day["day"].astype(np.int64)))


def parts_about(connection: sa.Connection, keys: Ints) -> dict[sa.Table, Table]:
    return read(connection, queries(bulk.among(forecasts.c.key, "keys")), keys=keys)


def _changed(numbers: Column, changes: Column) -> Column:
    rows = np.flatnonzero(changes.astype(bool) & ~is_missing(numbers))
    bits, edges = _bits(numbers[rows]).copy(), np.append(0, np.cumsum(lengths(numbers[rows])))
    listed = np.frombuffer(b"".join(changes[rows].tolist()), _CHANGE)
    starts = (edges[:-1] // 8).repeat(lengths(changes[rows]) // _CHANGE.itemsize)
    bits[starts + listed["place"]] = listed["bits"]
    numbers = numbers.copy()
    numbers[rows] = split(bits.tobytes(), edges)
    return numbers
