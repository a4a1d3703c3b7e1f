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
from waitlist.domain.table import DATE, Ints, Table, blank, is_missing, run_starts
from waitlist.domain.versions.coverage import Coverage, KeySet, sightings
from waitlist.domain.versions.draws import IDENTITY, slot_of
from waitlist_adapters.sql import bulk, chain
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
_EXTRACTS = (
    sa.select(batches)
    .where(batches.c.typed == sa.false(), batches.c.source == sa.bindparam("source"))
    .order_by(batches.c.extracted_on.desc(), batches.c.id.desc())
    .offset(sa.bindparam("skip"))
    .limit(sa.bindparam("count"))
)
_EXTRACTS_SINCE = _EXTRACTS.where(batches.c.extracted_on >= sa.bindparam("since"))
_LISTING_FILES = _EXTRACTS.where(batches.c.listed.is_not(None), batches.c.id <= _batch)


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
    recorded = [name for name in rows.names if not is_missing(rows[name]).all()]
    counts = np.diff(np.searchsorted(rows["key"], facts["key"]), append=len(rows))
    listing = np.arange(len(facts)).repeat(counts)
    return History(
        _with_follow_up(connection, facts, batch),
        rows.select(["date", "batch", *recorded]).drop("key", "draw").assign(listing=listing),
        simulated=bool(is_simulated(connection)),
        batch=batch,
    )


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


def extracts_since(connection: sa.Connection, source: str, since: date) -> Iterator[Coverage]:
    return _extracts(connection, _EXTRACTS_SINCE, source=source, since=since)


def _extracts(
    connection: sa.Connection, query: sa.Select[Any], **given: object
) -> Iterator[Coverage]:
    """What each extract covered, newest first, read only as far as it is wanted."""
    skip, count = 0, 1
    while rows := connection.execute(query, given | {"skip": skip, "count": count}).all():
        for row in rows:
            listed, updated = KeySet(row.listed), KeySet(row.updated)
            yield Coverage(
                row.extracted_on, listed, updated, row.first_update, row.last_update, row.is_full
            )
        skip, count = skip + count, count * 8


def _with_follow_up(connection: sa.Connection, facts: Table, batch: int) -> Table:
    followed_until, dropped_on = blank(len(facts), DATE), blank(len(facts), DATE)
    for source in set(facts["source"]):
        own = facts["source"] == source
        listing_files = _extracts(connection, _LISTING_FILES, source=source, batch=batch)
        followed_until[own], dropped_on[own] = sightings(facts["key"][own], listing_files)
    return facts.assign(followed_until=followed_until, dropped_on=dropped_on)
