"""Appending to the ledger, and reading who made its entries."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from operator import itemgetter
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import Ints, Table
from waitlist_adapters.sql import bulk, digests
from waitlist_adapters.sql.inserting import insert
from waitlist_adapters.sql.tables import ENTRY_KINDS, EntryKind, batches, ledger, listings

_LAST_NUMBER = sa.select(sa.func.max(ledger.c.number)).where(ledger.c.kind == sa.bindparam("kind"))
_LAST_NUMBER_BY = _LAST_NUMBER.where(ledger.c.made_at <= sa.bindparam("by"))
_HEAD = (
    sa.select(ledger.c.position, ledger.c.hash, _LAST_NUMBER.correlate(None).scalar_subquery())
    .order_by(ledger.c.position.desc())
    .limit(1)
)
_SALTS = sa.select(listings.c.key, listings.c.salt)
#: A statement that is built once is not compiled again.
_INSERTS = {table: table.insert() for table in (ledger, *(kind.header for kind in ENTRY_KINDS))}
#: Format 0003 gave every batch a `last_serial`.
LAST_EARLIER_BATCH = sa.func.max(batches.c.id).select().where(batches.c.last_serial.is_(None))


def last_number(connection: sa.Connection, kind: EntryKind, by: datetime | None = None) -> int:
    """The number of the latest entry of a kind, or of the last made `by` a moment; 0 if none."""
    query, moment = _LAST_NUMBER_BY if by else _LAST_NUMBER, by and by.astimezone(UTC).isoformat()
    return bulk.scalar(connection, query, kind=kind.name, by=moment) or 0


def append(
    connection: sa.Connection,
    kind: EntryKind,
    stamp: Stamp,
    header: Mapping[str, Any],
    parts: Mapping[sa.Table, Table] | None = None,
    salts: Mapping[int, str] | None = None,
    stored: Mapping[sa.Table, Table] | None = None,
) -> int:
    """Store an entry with its rows, each part in primary-key order, and give its number.

    `stored` gives the compact form of the parts, where the caller makes it.
    """
    head = bulk.execute(connection, _HEAD, kind=kind.name)
    position, previous, last = head[0] if head else (0, digests.GENESIS, 0)
    number = (last or 0) + 1
    header = {**dict.fromkeys(kind.header.c.keys()), **header, "id": number}
    bulk.execute(connection, _INSERTS[kind.header], **header)

    def in_entry(rows: Table) -> Table:
        return rows.assign(**{kind.name: np.full(len(rows), number)})

    parts = {table: in_entry(rows) for table, rows in (parts or {}).items() if len(rows)}
    hashes = {}
    for table, rows in parts.items():
        insert(connection, table, in_entry(stored[table]) if stored else rows)
        leaves = digests.Hasher(salts or {}).leaves(table, rows)
        hashes[table.name] = sha256(b"".join(map(itemgetter(2), leaves))).digest()

    entry = {
        "position": position + 1,
        "kind": kind.name,
        "number": number,
        "made_by": stamp.by,
        "made_at": stamp.at.isoformat(),  # as text, because SQLite would drop the offset
        "version": stamp.version,
        "digest": digests.entry_digest(header, hashes),
    }
    bulk.execute(connection, _INSERTS[ledger], **entry, hash=digests.link(previous, entry))
    return number


def is_intact(connection: sa.Connection, kind: EntryKind, header: Mapping[str, Any]) -> bool:
    """Whether an entry that has no rows but its header is as it was stored."""
    own = (ledger.c.kind == kind.name) & (ledger.c.number == header["id"])
    return connection.scalar(sa.select(ledger.c.digest).where(own)) == digests.entry_digest(
        header, {}
    )


def salts_of(connection: sa.Connection, keys: Ints | None) -> dict[int, str]:
    """The salt of every listing, or of some distinct ones, which must all still be stored."""
    found = bulk.joined(bulk.about(connection, _SALTS, keys))
    if keys is not None and len(found) < len(keys):
        raise StoreError(
            "A patient was erased while this ran, so nothing was stored; run it again."
        )
    return dict(zip(found["key"].tolist(), found["salt"], strict=True))


def hasher(connection: sa.Connection, keys: Ints | None) -> digests.Hasher:
    """For the stored rows of those listings."""
    return digests.Hasher(salts_of(connection, keys), connection.scalar(LAST_EARLIER_BATCH) or 0)


def stamped(kind: EntryKind, *columns: sa.ColumnElement[Any] | sa.Table) -> sa.Select[Any]:
    """A query of header `columns`, oldest first, whose rows `stamp_of` can read."""
    belongs = (ledger.c.kind == kind.name) & (ledger.c.number == kind.header.c.id)
    query = sa.select(*columns, ledger.c.made_by, ledger.c.made_at, ledger.c.version)
    return query.join_from(kind.header, ledger, belongs).order_by(kind.header.c.id)


def numbered(query: sa.Select[Any], kind: EntryKind, ids: Sequence[int] | None) -> sa.Select[Any]:
    """Narrow a query of headers to some entries, unless `ids` is None."""
    if ids is None:
        return query
    possible = [int(number) for number in ids if 0 < number < 2**31]
    return query.where(bulk.among(kind.header.c.id, "ids")).params(ids=possible)


def stamp_of(row: sa.Row[Any]) -> Stamp:
    return Stamp(row.made_by, datetime.fromisoformat(row.made_at), row.version)
