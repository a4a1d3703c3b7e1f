"""Reading facts as they were known after a given batch.

Queries are built once, because building one costs more than running it for a single listing.
"""

import json
from collections.abc import Sequence
from datetime import date

import numpy as np
import sqlalchemy as sa

from waitlist.domain.history import History
from waitlist.domain.ledger import Batch
from waitlist.domain.table import Column, Ints, Table, is_missing, run_starts
from waitlist.domain.versions.draws import IDENTITY, slot_of
from waitlist_adapters.sql import bulk, chain
from waitlist_adapters.sql.coverage import with_follow_up
from waitlist_adapters.sql.packing import unpack, unpack_extra
from waitlist_adapters.sql.tables import BATCH, Day, batches, listing_facts, listings, updates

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

_SIMULATED = sa.select(batches.c.simulated).order_by(batches.c.id).limit(1)


def read_history(
    connection: sa.Connection, keys: Ints | None, waiting_on: date | None, batch: int | None
) -> History:
    batch = chain.last_number(connection, BATCH) if batch is None else batch
    query = _BY_KEY if keys is not None else _BY_DAY if waiting_on else _ALL
    packed = bulk.read(connection, query, batch=batch, keys=keys, day=waiting_on)
    standing = packed.take(np.roll(run_starts(packed["key"]), -1))
    facts = unpack_extra(unpack(standing, listing_facts))
    rows = versions(connection, updates, None if query is _ALL else facts["key"], batch)

    rows = rows.take(np.roll(run_starts(*(rows[name] for name in IDENTITY)), -1))
    recorded = [name for name in rows.names if _has_any(rows[name])]
    counts = np.diff(np.searchsorted(rows["key"], facts["key"]), append=len(rows))
    listing = np.arange(len(facts)).repeat(counts)
    found = History(
        with_follow_up(connection, facts, batch, whole=query is _ALL),
        rows.select(["date", "batch", *recorded]).drop("key", "draw").assign(listing=listing),
        simulated=bool(is_simulated(connection)),
        batch=batch,
    )
    duplicates = ~is_missing(facts.get("merged_into"))
    return found.take(~duplicates) if keys is None and duplicates.any() else found


def _has_any(column: Column) -> bool:
    return not (is_missing(column[:100]).all() and is_missing(column).all())


def versions(
    connection: sa.Connection, table: sa.Table, keys: Ints | None, batch: int = LATEST
) -> Table:
    """Every version up to `batch` of the rows of some or all listings, in primary-key order."""
    query = (_ALL_VERSIONS if keys is None else _VERSIONS)[table]
    packed = bulk.read(connection, query, keys=keys, batch=batch)
    rows = unpack_extra(unpack(packed, table))
    if table is updates and not run_starts(packed["key"]).all():
        rows = rows.take(np.argsort(slot_of(rows), kind="stable"))
    return rows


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


def is_simulated(connection: sa.Connection) -> bool | None:
    return connection.scalar(_SIMULATED)
