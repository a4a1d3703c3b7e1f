"""Recomputing every hash of the record."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.ledger import Verification
from waitlist.domain.table import Table
from waitlist.domain.versions.precedence import differ
from waitlist_adapters.sql import bulk, compact_runs, digests
from waitlist_adapters.sql.packing import pack, unpack
from waitlist_adapters.sql.structure import structural_problems, wrongly_typed
from waitlist_adapters.sql.tables import (
    ENTRY_KINDS,
    ERASABLE,
    RUN,
    EntryKind,
    chances,
    erased,
    forecasts,
    ledger,
    listings,
)

_UNREADABLE = (StoreError, ValueError, TypeError, AttributeError, OverflowError, IndexError)


def verify(connection: sa.Connection, head: str | None) -> Verification:
    tables, guards = structural_problems(connection)
    if unreadable := tables or wrongly_typed(connection):
        return Verification(0, digests.GENESIS, (*unreadable, *guards))

    entries = connection.execute(sa.select(ledger).order_by(ledger.c.position)).mappings().all()
    problems = []
    hashes = [digests.GENESIS]
    for entry in entries:
        if entry["hash"] != digests.link(hashes[-1], dict(entry)):
            problems.append(f"the chain breaks at {entry['kind']} {entry['number']}")
        hashes.append(entry["hash"])
    if head is not None and head.strip().lower() not in hashes:
        problems.append("the chain does not pass through the given head: entries were removed")

    known = bulk.read(connection, sa.select(listings.c.key, listings.c.salt))
    salts = dict(zip(known["key"].tolist(), known["salt"], strict=True))
    for kind in ENTRY_KINDS:
        recorded = {e["number"]: e["digest"] for e in entries if e["kind"] == kind.name}
        try:
            actual = dict(_digests(connection, kind, salts))
        except _UNREADABLE:
            problems.append(f"a stored {kind.name} was altered, and can no longer be read")
            continue
        for number in sorted(recorded.keys() | actual.keys()):
            if number not in recorded:
                problems.append(f"{kind.name} {number} has rows but is not in the ledger")
            elif recorded[number] != actual.get(number):
                problems.append(f"{kind.name} {number} was altered after it was stored")
    return Verification(len(entries), hashes[-1], (*problems, *guards))


def _digests(
    connection: sa.Connection, kind: EntryKind, salts: dict[int, str]
) -> Iterator[tuple[int, str]]:
    """The digest of each entry of a kind, as its rows now stand."""
    parts: dict[int, dict[str, Any]] = defaultdict(lambda: defaultdict(sha256))
    for table, leaf in _leaves(connection, kind, salts):
        parts[leaf.entry][table.name].update(leaf.digest)
    for header in connection.execute(sa.select(kind.header)).mappings():
        hashes = {name: part.digest() for name, part in parts.pop(header["id"], {}).items()}
        yield header["id"], digests.entry_digest(dict(header), hashes)
    yield from ((number, "no header") for number in parts)
    if kind is RUN:
        yield from ((number, "a stray") for number in connection.scalars(compact_runs.STRAYS))


def _leaves(
    connection: sa.Connection, kind: EntryKind, salts: dict[int, str]
) -> Iterator[tuple[sa.Table, digests.Leaf]]:
    """The leaves of each table and entry in key order, with the erased ones put back."""
    gone: dict[tuple[sa.Table, int], list[digests.Leaf]] = defaultdict(list)
    for row in connection.execute(sa.select(erased).order_by(erased.c.key.desc())):
        if (table := ERASABLE.get(row.part)) in kind.parts:
            gone[table, row.entry].append(
                digests.Leaf(row.entry, row.key, bytes.fromhex(row.digest))
            )

    for table, rows in _rows(connection, kind):
        for leaf in digests.leaves(table, rows, rows[kind.name], salts):
            waiting = gone.get((table, leaf.entry))
            while waiting and waiting[-1].key < leaf.key:
                yield table, waiting.pop()
            yield table, leaf
    for (table, _), waiting in gone.items():
        yield from ((table, leaf) for leaf in reversed(waiting))


def _rows(connection: sa.Connection, kind: EntryKind) -> Iterator[tuple[sa.Table, Table]]:
    """Every row of a kind's parts, in pieces, as it is hashed."""
    if kind is RUN:
        for low, high in bulk.pieces(connection, forecasts):
            own, _ = compact_runs.queries(forecasts.c.run.between(low, high))
            later = sa.select(chances).where(chances.c.run.between(low, high))
            yield from compact_runs.read_parts(connection, (own, later)).items()
        return
    for table in kind.parts:
        for stored in bulk.scan(connection, table):
            rows = unpack(stored, table)
            if rows is not stored and differ(pack(rows, table), stored, stored.names).any():
                raise ValueError("not as it would have been packed")
            yield table, rows
