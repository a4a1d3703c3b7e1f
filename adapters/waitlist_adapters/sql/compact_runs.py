"""The compact form of a run, which plain SQL can still read.

From one night to the next most of a forecast's inputs are the same. Such a row names the earlier
run that has them as its `base`, and lists in `changes` the few that moved, such as age. Its chances
for the first four days are in its own slots, and only those of later days have rows in `chances`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import NUMBER, TEXT, Column, Ints, Table, is_missing, pick, positions
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.hashed import BY_VALUE
from waitlist_adapters.sql.packing import lengths, split
from waitlist_adapters.sql.tables import SLOTS, SLOTTED, chances, forecasts, listings, runs

Queries = tuple[sa.Select[Any], sa.Select[Any]]

_INPUTS = ("input_texts", "input_numbers")
_HASHED = [*BY_VALUE[forecasts.name].numbers, *BY_VALUE[forecasts.name].texts]
#: What a row with a `base` leaves empty.
_SHARED = [name for name in _HASHED if name not in ("run", "key", "lab_age")]
_CHANGE = np.dtype([("place", "<u2"), ("bits", "<u8")])
#: Beyond this share of changed inputs, a row becomes the base of later ones.
_MOST_CHANGED = 0.5

_base = forecasts.alias("base")
_IS_BASE = (_base.c.key == forecasts.c.key) & (
    _base.c.run == sa.func.coalesce(forecasts.c.base, forecasts.c.run)
)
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
            forecasts.c.base.is_not(None) & ~sa.exists().where(_IS_BASE, _base.c.base.is_(None)),
            forecasts.c.base.is_not(None) & _any_filled(*_SHARED),
            forecasts.c.base.is_(None) & _any_filled("changes"),
            forecasts.c.base >= forecasts.c.run,
            *(
                runs.c[f"day_{slot}"].is_(None) & _any_filled(*(f"{o}_{slot}" for o in SLOTTED))
                for slot in SLOTS
            ),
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
        now, then = given[name], bases[name]
        same &= (now == then) | ((now != now) & (then != then))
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
    return np.frombuffer(b"".join(numbers), "<u8")


def queries(*wanted: sa.ColumnElement[bool], inputs: bool = True) -> Queries:
    """What `read` needs to find the forecasts that meet some conditions."""
    names = [name for name in _HASHED if inputs or name not in _INPUTS]
    columns = [(_base if name in _SHARED else forecasts).c[name] for name in names]
    slots = [forecasts.c[f"{outcome}_{slot}"] for slot in SLOTS for outcome in SLOTTED]
    own = sa.select(*columns, *slots, *[forecasts.c.changes] * inputs).where(_IS_BASE, *wanted)
    belongs = (chances.c.run == forecasts.c.run) & (chances.c.key == forecasts.c.key)
    return own, sa.select(chances).where(belongs, *wanted)


_SLOT_DAYS = (
    sa.select(*(runs.c[f"day_{slot}"] for slot in SLOTS), runs.c.id)
    .where(bulk.among(runs.c.id, "ids"))
    .order_by(runs.c.id)
)


def read(connection: sa.Connection, of: Queries, **parameters: Any) -> tuple[Table, Table]:
    """Forecasts in full, by run and key, and their chances with a row a day, in no order."""
    rows = bulk.read(connection, of[0], **parameters)
    # Sorted here, because ORDER BY tempts SQLite to scan every run for one listing.
    rows = rows.take(np.lexsort((rows["key"], rows["run"])))
    days = bulk.read(connection, _SLOT_DAYS, ids=np.unique(rows["run"]))
    by_day = [bulk.read(connection, of[1], **parameters)]
    of_run = positions(rows["run"], days["id"])
    days = Table({slot: pick(days[f"day_{slot}"], of_run) for slot in SLOTS})
    for slot in SLOTS:
        slotted = {outcome: rows[f"{outcome}_{slot}"] for outcome in SLOTTED}
        held = rows.select(["run", "key"]).assign(day=days[slot], **slotted)
        held = held.take(~np.isnan(days[slot]))
        by_day.append(with_waiting(held.assign(day=held["day"].astype(np.int64))))
        rows = rows.drop(*(f"{outcome}_{slot}" for outcome in SLOTTED))
    if "changes" in rows:
        rows = rows.assign(input_numbers=_changed(rows["input_numbers"], rows["changes"]))
    return rows.drop("changes"), Table.concat(by_day).select(chances.c.keys())


def read_parts(connection: sa.Connection, of: Queries, **parameters: Any) -> dict[sa.Table, Table]:
    """The same rows in the order in which they are hashed."""
    rows, by_day = read(connection, of, **parameters)
    order = np.lexsort((by_day["day"], by_day["key"], by_day["run"]))
    return {forecasts: rows, chances: by_day.take(order)}


def parts_about(connection: sa.Connection, keys: Ints) -> dict[sa.Table, Table]:
    return read_parts(connection, queries(bulk.among(forecasts.c.key, "keys")), keys=keys)


def _changed(numbers: Column, changes: Column) -> Column:
    rows = np.flatnonzero(changes)
    bits, edges = _bits(numbers[rows]).copy(), np.append(0, np.cumsum(lengths(numbers[rows])))
    listed = np.frombuffer(b"".join(changes[rows]), _CHANGE)
    starts = (edges[:-1] // 8).repeat(lengths(changes[rows]) // _CHANGE.itemsize)
    bits[starts + listed["place"]] = listed["bits"]
    numbers = numbers.copy()
    numbers[rows] = split(bits.tobytes(), edges)
    return numbers
