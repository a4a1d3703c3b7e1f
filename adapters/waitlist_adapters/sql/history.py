"""Reading facts as they were known after a given batch.

Queries are built once, because building one costs more than running it for a single listing.
"""

import json
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.history import History
from waitlist.domain.ledger import Batch
from waitlist.domain.table import Ints, Table, is_missing, run_starts
from waitlist.domain.versions.draws import IDENTITY, slot_of
from waitlist_adapters.sql import bulk, chain
from waitlist_adapters.sql.coverage import with_follow_up
from waitlist_adapters.sql.packing import unpack, unpack_extra
from waitlist_adapters.sql.tables import (
    BATCH,
    Day,
    batches,
    hashed,
    listing_facts,
    listings,
    updates,
)

#: A value of the parameter `batch` that hides no batch.
LATEST = 2**31 - 1

_batch, _day = sa.bindparam("batch", type_=sa.Integer), sa.bindparam("day", type_=Day)
_any = listing_facts.alias()
_last_batch = sa.select(sa.func.max(_any.c.batch)).where(
    _any.c.key == listing_facts.c.key, _any.c.batch <= _batch
)

#: Joins each listing to the row of `listing_facts` that stood after `batch`.
STANDING = (listings.c.key == listing_facts.c.key) & (
    listing_facts.c.batch == _last_batch.scalar_subquery()
)
#: `History.waiting_on(day)` for the database, which spares reading those who have left.
WAITING = (listing_facts.c.listed_on <= _day) & (
    listing_facts.c.removed_on.is_(None) | (listing_facts.c.removed_on > _day)
)
LISTED_AFTER = sa.select(listings.c.key).where(STANDING, listing_facts.c.listed_on > _day)

_ALL = (
    sa.select(listings.c.source, listings.c.listing_id, listing_facts)
    .where(listings.c.key == listing_facts.c.key, listing_facts.c.batch <= _batch)
    .order_by(*listing_facts.primary_key)
)
_BY_KEY = _ALL.where(bulk.among(listing_facts.c.key, "keys"))
_BY_DAY = _ALL.where(STANDING, WAITING)

_ALL_VERSIONS = {
    table: sa.select(table).where(table.c.batch <= _batch).order_by(*table.primary_key)
    for table in (listing_facts, updates)
}
_VERSIONS = {
    table: query.where(bulk.among(table.c.key, "keys")) for table, query in _ALL_VERSIONS.items()
}

_UPDATE_ORDER = ("date", "batch", *hashed(updates).c.keys())
_LAST_KEY = sa.select(sa.func.max(listings.c.key))
_SIMULATED = sa.select(batches.c.simulated).order_by(batches.c.id).limit(1)


def read_history(
    connection: sa.Connection, keys: Ints | None, waiting_on: date | None, batch: int | None
) -> History:
    batch = chain.last_number(connection, BATCH) if batch is None else batch
    query = _BY_KEY if keys is not None else _BY_DAY if waiting_on else _ALL
    parts = _by_listing(connection, query, batch=batch, keys=keys, day=waiting_on)
    latest = (unpacked(_latest(part, "key"), listing_facts) for part in parts)
    facts = bulk.joined(latest, count_listings(connection) if query is _ALL else 0)
    wanted = None if query is _ALL else facts["key"]
    rows = bulk.joined(map(_standing, _versions(connection, updates, wanted, batch)), len(facts))

    rows = rows.select([*_UPDATE_ORDER, *rows.names])
    counts = np.diff(np.searchsorted(rows["key"], facts["key"]), append=len(rows))
    listing = np.arange(len(facts)).repeat(counts)
    found = History(
        with_follow_up(connection, facts, batch, whole=query is _ALL),
        rows.drop("key").assign(listing=listing),
        simulated=bool(is_simulated(connection)),
        batch=batch,
    )
    duplicates = ~is_missing(facts.get("merged_into"))
    return found.take(~duplicates) if keys is None and duplicates.any() else found


def versions(
    connection: sa.Connection, table: sa.Table, keys: Ints | None, batch: int = LATEST
) -> Table:
    """Every version up to `batch` of the rows of some or all listings, each row's in order."""
    return bulk.joined(_versions(connection, table, keys, batch), 0 if keys is None else len(keys))


def _versions(
    connection: sa.Connection, table: sa.Table, keys: Ints | None, batch: int
) -> Iterator[Table]:
    query = (_ALL_VERSIONS if keys is None else _VERSIONS)[table]
    for packed in _by_listing(connection, query, keys=keys, batch=batch):
        rows = unpacked(packed, table)
        if table is updates and not run_starts(packed["key"]).all():
            rows = rows.take(np.argsort(slot_of(rows), kind="stable"))
        yield rows


def _by_listing(connection: sa.Connection, query: sa.Select[Any], **given: Any) -> Iterator[Table]:
    """A result that is in order of key, in parts that split no listing."""
    parts = bulk.chunks(connection, query, **given)
    held = next(parts)
    for part in parts:
        cut = np.searchsorted(held["key"], held["key"][-1])
        yield held.take(slice(cut))
        held = Table.concat([held.take(slice(cut, None)), part])
    yield held


def unpacked(packed: Table, table: sa.Table) -> Table:
    return unpack_extra(unpack(packed, table))


def _latest(rows: Table, *identity: str) -> Table:
    last = np.ones(len(rows), bool)
    last[:-1] = run_starts(*(rows[name] for name in identity))[1:]
    return rows.take(last)


def _standing(versions: Table) -> Table:
    """The last version of each update, without the columns that hold nothing."""
    rows = _latest(versions, *IDENTITY)
    recorded = (name for name in rows.names if not is_missing(rows[name]).all())
    return rows.select(["key", "date", "batch", *recorded]).drop("draw")


def read_batches(connection: sa.Connection, ids: Sequence[int] | None) -> list[Batch]:
    shown = batches.c["id", "source", "format", "extracted_on", "simulated"]
    query = chain.stamped(BATCH, *shown, batches.c.details)
    return [
        Batch(
            **{c.name: row._mapping[c] for c in shown},
            stamp=chain.stamp_of(row),
            details=json.loads(row.details or "{}"),
        )
        for row in connection.execute(chain.numbered(query, BATCH, ids))
    ]


def count_listings(connection: sa.Connection) -> int:
    """Erased ones may count."""
    return connection.scalar(_LAST_KEY) or 0


def is_simulated(connection: sa.Connection) -> bool | None:
    return connection.scalar(_SIMULATED)
