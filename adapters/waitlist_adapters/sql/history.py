"""Reading facts as they were known after a given batch."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import sqlalchemy as sa

from waitlist.domain.history import History
from waitlist.domain.ledger import Batch
from waitlist.domain.table import DATE, Ints, Table, blank, is_missing, run_starts
from waitlist.domain.versions.coverage import Coverage, sightings
from waitlist_adapters.sql import bulk, chain
from waitlist_adapters.sql.packing import unpack_extra, unpack_keys
from waitlist_adapters.sql.tables import BATCH, batches, listing_facts, listings, updates

_later = listing_facts.alias("later")
_SIMULATED = sa.select(batches.c.simulated).order_by(batches.c.id).limit(1)
_LISTINGS = (
    sa.select(listings.c.source, listings.c.listing_id, listing_facts)
    .where(listings.c.key == listing_facts.c.key)
    .order_by(listing_facts.c.key)
)


def read_history(
    connection: sa.Connection, keys: Ints | None, waiting_on: date | None, batch: int | None
) -> History:
    batch = chain.last_number(connection, BATCH) if batch is None else batch
    query = _LISTINGS.where(is_latest(batch))
    if keys is not None:
        query = query.where(bulk.among(connection, listing_facts.c.key, keys))
    if waiting_on is not None:
        query = query.where(is_waiting(waiting_on))
    facts = _with_follow_up(connection, unpack_extra(bulk.read(connection, query)), batch)

    everyone = keys is None and waiting_on is None
    rows = versions(connection, updates, None if everyone else facts["key"], batch)
    latest = np.roll(run_starts(rows["key"], rows["date"], rows["second"], rows["draw"]), -1)
    rows = rows.take(latest)
    recorded = [name for name in rows.names if not is_missing(rows[name]).all()]
    rows = (
        rows.select(["date", "batch", *recorded])
        .drop("key", "draw")
        .assign(listing=np.searchsorted(facts["key"], rows["key"]))
    )
    return History(facts, rows, simulated=bool(is_simulated(connection)), batch=batch)


def versions(
    connection: sa.Connection, table: sa.Table, keys: Ints | None, batch: int | None = None
) -> Table:
    """Every version up to `batch` of the rows of some or all listings, in primary-key order."""
    if keys is not None and not len(keys):
        return Table({c.name: np.empty(0, bulk.dtype_of(c)) for c in table.c}).drop("extra")
    query = sa.select(table).order_by(*table.primary_key)
    if keys is not None:
        query = query.where(bulk.among(connection, table.c.key, keys))
    if batch is not None:
        query = query.where(table.c.batch <= batch)
    return unpack_extra(bulk.read(connection, query))


def read_batches(connection: sa.Connection) -> list[Batch]:
    shown = batches.c["id", "source", "format", "extracted_on", "simulated"]
    return [
        Batch(**{c.name: row._mapping[c] for c in shown}, stamp=chain.stamp_of(row))
        for row in connection.execute(chain.stamped(BATCH, *shown))
    ]


def is_simulated(connection: sa.Connection) -> bool | None:
    return connection.scalar(_SIMULATED)


def is_latest(batch: int) -> sa.ColumnElement[bool]:
    """The row of `listing_facts` that stood after `batch`."""
    same = (_later.c.key == listing_facts.c.key) & (_later.c.batch <= batch)
    return (
        listing_facts.c.batch
        == sa.select(sa.func.max(_later.c.batch)).where(same).scalar_subquery()
    )


def is_waiting(day: date) -> sa.ColumnElement[bool]:
    """`History.waiting_on` for the database, which spares reading those who have left."""
    removed_on = listing_facts.c.removed_on
    return (listing_facts.c.listed_on <= day) & (removed_on.is_(None) | (removed_on > day))


def extracts(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Iterator[Coverage]:
    """What each extract covered, newest first, read only as far as it is wanted."""
    query = sa.select(batches).where(batches.c.typed == sa.false(), *conditions)
    query = query.order_by(batches.c.extracted_on.desc(), batches.c.id.desc())
    done, size = 0, 1
    while rows := connection.execute(query.offset(done).limit(size)).all():
        for row in rows:
            listed, updated = unpack_keys(row.listed), unpack_keys(row.updated)
            yield Coverage(
                row.extracted_on, listed, updated, row.first_update, row.last_update, row.is_full
            )
        done, size = done + size, size * 8


def _with_follow_up(connection: sa.Connection, facts: Table, batch: int) -> Table:
    followed_until, dropped_on = blank(len(facts), DATE), blank(len(facts), DATE)
    for source in set(facts["source"]):
        own = facts["source"] == source
        known = (batches.c.source == source) & (batches.c.id <= batch)
        listing_files = extracts(connection, known, batches.c.listed.is_not(None))
        followed_until[own], dropped_on[own] = sightings(facts["key"][own], listing_files)
    return facts.assign(followed_until=followed_until, dropped_on=dropped_on)
