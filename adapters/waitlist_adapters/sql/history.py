"""Reading facts as they were known after a given batch.

Queries are built once, because building one costs more than running it for a single listing.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.fields import recorded, value_names
from waitlist.domain.history import History
from waitlist.domain.ledger import Batch
from waitlist.domain.moments import slot_of
from waitlist.domain.table import Ints, Table, is_missing, run_ends, run_starts
from waitlist.record.draws import PLACE
from waitlist_adapters.sql import bulk, chain
from waitlist_adapters.sql.encoding import decode
from waitlist_adapters.sql.hashed import BY_VALUE
from waitlist_adapters.sql.manifests import read_redates, with_follow_up
from waitlist_adapters.sql.tables import (
    BATCH,
    LATEST,
    Day,
    batches,
    listing_facts,
    listings,
    updates,
)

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
_LISTED_AFTER = sa.select(listings.c.key).where(STANDING, listing_facts.c.listed_on > _day)

_VERSIONS = {
    table: sa.select(table).where(table.c.batch <= _batch).order_by(*table.primary_key)
    for table in (listing_facts, updates)
}
_ALL = (
    _VERSIONS[listing_facts]
    .with_only_columns(listings.c.source, listings.c.listing_id, listing_facts)
    .where(listings.c.key == listing_facts.c.key)
)
_BY_DAY = _ALL.where(STANDING, WAITING)
_IDENTITIES = _ALL.with_only_columns(
    listings.c.listing_id, *listing_facts.c["key", "patient_id", "listed_on", "removed_on", "extra"]
).where(listings.c.source.concat("") == sa.bindparam("source"))  # which no index must serve

_UPDATE_ORDER = ("date", "batch", *BY_VALUE[updates.name].numbers)
_PLACED = {"source", "listing_id"}.union(*BY_VALUE[listing_facts.name])
_NAMES = sa.select(*listings.c["key", "source", "listing_id"]).order_by(listings.c.key)
_LAST_KEY = sa.select(sa.func.max(listings.c.key))
_LATEST_LAB = sa.select(sa.func.max(batches.c.latest_lab)).where(batches.c.latest_lab.is_not(None))
_SIMULATED = sa.select(batches.c.simulated).order_by(batches.c.id).limit(1)


def read_history(
    connection: sa.Connection,
    *,
    keys: Ints | None = None,
    waiting_on: date | None = None,
    batch: int | None = None,
) -> History:
    batch = chain.last_number(connection, BATCH) if batch is None else batch
    whole = keys is None and not waiting_on
    query = _ALL if whole or keys is not None else _BY_DAY
    facts = _listings(connection, query, keys, batch=batch, day=waiting_on)
    rows = standing_updates(connection, None if whole else facts["key"], batch)
    found = _history(connection, facts, rows, batch, whole=whole)
    duplicates = ~is_missing(recorded(facts, "merged_into"))
    return found.take(~duplicates) if keys is None and duplicates.any() else found


def read_as_known(connection: sa.Connection, keys: Ints, batches: Ints) -> History:
    def known(table: sa.Table) -> Table:
        rows = versions(connection, table, keys)
        return rows.take(rows["batch"] <= batches[np.searchsorted(keys, rows["key"])])

    names = bulk.joined(bulk.about(connection, _NAMES, keys))
    facts = (facts := known(listing_facts)).take(run_ends(facts["key"]))
    facts = facts.assign(**names.take(np.searchsorted(names["key"], facts["key"])).columns)
    return _history(connection, facts, _standing(known(updates)), int(batches.max()), whole=False)


def _history(
    connection: sa.Connection, facts: Table, rows: Table, batch: int, *, whole: bool
) -> History:
    counts = np.diff(np.searchsorted(rows["key"], facts["key"]), append=len(rows))
    return History(
        with_follow_up(connection, facts, batch, whole=whole),
        rows.drop("key", "draw").assign(listing=np.arange(len(facts)).repeat(counts)),
        simulated=bool(is_simulated(connection)),
        batch=batch,
    )


def standing_listings(connection: sa.Connection, source: str, keys: Ints | None = None) -> Table:
    """Some or all of a source's listings as they stand, in order of key."""
    rows = _listings(connection, _ALL, keys, batch=LATEST)
    return rows.drop("source").take(rows["source"] == source)


def identities(connection: sa.Connection, source: str) -> Table:
    """All of a source's listings, with only the facts that have columns of their own or `extra`."""
    return _listings(connection, _IDENTITIES, None, batch=LATEST, source=source)


def is_of_source(table: sa.Table) -> sa.ColumnElement[bool]:
    """The condition that a row's batch is of the parameter `source`."""
    source = sa.select(batches.c.source).where(batches.c.id == table.c.batch)
    return source.scalar_subquery() == sa.bindparam("source")


def standing_updates(connection: sa.Connection, keys: Ints | None, batch: int = LATEST) -> Table:
    """The updates of some or all listings as they stood after `batch`, in order of their slots."""
    parts = map(_standing, _versions(connection, updates, keys, batch))
    rows = bulk.joined(parts, count_listings(connection) if keys is None else len(keys))
    return rows.select([*_UPDATE_ORDER, *sorted(rows.names)])


def _listings(
    connection: sa.Connection, query: sa.Select[Any], keys: Ints | None, **given: Any
) -> Table:
    parts = _by_listing(bulk.about(connection, query, keys, **given))
    latest = (decode(listing_facts, part.take(run_ends(part["key"]))) for part in parts)
    is_whole = keys is None and query is not _BY_DAY
    rows = bulk.joined(latest, count_listings(connection) if is_whole else 0)
    # The columns of `extra` come last, in an order that does not depend on which part had them.
    return rows.select([*(name for name in rows.names if name in _PLACED), *sorted(rows.names)])


def versions(
    connection: sa.Connection, table: sa.Table, keys: Ints | None, batch: int = LATEST
) -> Table:
    """Every version up to `batch` of the rows of some or all listings, each row's in order."""
    return bulk.joined(_versions(connection, table, keys, batch), 0 if keys is None else len(keys))


def _versions(
    connection: sa.Connection, table: sa.Table, keys: Ints | None, batch: int
) -> Iterator[Table]:
    for stored in _by_listing(bulk.about(connection, _VERSIONS[table], keys, batch=batch)):
        rows = decode(table, stored)
        if table is updates and not run_starts(stored["key"]).all():
            rows = rows.take(np.argsort(slot_of(rows), kind="stable"))
        yield rows


def _by_listing(parts: Iterator[Table]) -> Iterator[Table]:
    """A result that is in order of key, in parts that split no listing."""
    held = next(parts)
    for part in filter(len, parts):
        cut = np.searchsorted(held["key"], part["key"][0])
        yield held.take(slice(cut))
        held = Table.concat([held.take(slice(cut, None)), part])
    yield held


def _standing(versions: Table) -> Table:
    """The last version of each draw, without the rows and columns that hold nothing."""
    rows = versions.take(run_ends(*(versions[name] for name in PLACE)))
    rows = rows.take(rows.filled(value_names(rows)))
    filled = (name for name in rows.names if not is_missing(rows[name]).all())
    return rows.select([*PLACE, "batch", *filled])


def read_batches(connection: sa.Connection, ids: Sequence[int] | None = None) -> list[Batch]:
    """Each with its date as last corrected."""
    query = chain.stamped(BATCH, *batches.c["id", "source", "format", "extracted_on", "simulated"])
    redates = read_redates(connection)
    return [
        Batch(
            id=row.id,
            source=row.source,
            format=row.format,
            extracted_on=redates[row.id][0] if row.id in redates else row.extracted_on,
            simulated=row.simulated,
            stamp=chain.stamp_of(row),
        )
        for row in connection.execute(chain.numbered(query, BATCH, ids))
    ]


def listed_after(connection: sa.Connection, day: date, batch: int) -> Ints:
    return bulk.read(connection, _LISTED_AFTER, day=day, batch=batch)["key"]


def latest_lab(connection: sa.Connection) -> date | None:
    return connection.scalar(_LATEST_LAB)


def count_listings(connection: sa.Connection) -> int:
    """Erased ones may count."""
    return connection.scalar(_LAST_KEY) or 0


def is_simulated(connection: sa.Connection) -> bool | None:
    return bulk.scalar(connection, _SIMULATED)
