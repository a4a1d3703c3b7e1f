"""Recomputing every hash of the record."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import repeat
from typing import Any

import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.extract import CARRIED_OVER
from waitlist.domain.ledger import Verification
from waitlist_adapters.sql import bulk, compact_runs, digests
from waitlist_adapters.sql.digests import Leaf
from waitlist_adapters.sql.leaves import Hasher
from waitlist_adapters.sql.structure import structural_problems, wrongly_typed
from waitlist_adapters.sql.tables import (
    BATCH,
    ENTRY_KINDS,
    ERASABLE,
    RUN,
    EntryKind,
    batches,
    chances,
    erased,
    forecasts,
    ledger,
    listings,
    redacted,
)

_UNREADABLE = (StoreError, ValueError, TypeError, AttributeError, OverflowError, LookupError)
_UPGRADES = sa.select(batches.c.id).where(batches.c.format == CARRIED_OVER)


def verify(connection: sa.Connection, head: str | None, *, contents: bool) -> Verification:
    """Without `contents`, only the links between the ledger's entries are checked."""
    tables, guards = structural_problems(connection) if contents else ([], [])
    if contents and (unreadable := tables or wrongly_typed(connection)):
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

    if contents:
        problems += _altered(connection, entries)
    count = _without_last_upgrade(connection, entries)
    return Verification(count, hashes[count], (*problems, *guards))


def _altered(connection: sa.Connection, entries: Sequence[sa.RowMapping]) -> Iterator[str]:
    known = bulk.read(connection, sa.select(listings.c.key, listings.c.salt))
    hasher = Hasher.of(connection, dict(zip(known["key"].tolist(), known["salt"], strict=True)))
    for kind in ENTRY_KINDS:
        recorded = {e["number"]: e["digest"] for e in entries if e["kind"] == kind.name}
        try:
            actual = dict(_digests(connection, kind, hasher))
        except _UNREADABLE:
            yield f"a stored {kind.name} was altered, and can no longer be read"
            continue
        for number in sorted(recorded.keys() | actual.keys()):
            if number not in recorded:
                yield f"{kind.name} {number} has rows but is not in the ledger"
            elif recorded[number] != actual.get(number):
                yield f"{kind.name} {number} was altered after it was stored"


def _without_last_upgrade(connection: sa.Connection, entries: Sequence[sa.RowMapping]) -> int:
    """How many entries lead to the head. An upgrade changes no fact, and so moves no head."""
    upgrades = {(BATCH.name, number) for number in connection.scalars(_UPGRADES)}
    count = len(entries)
    while count and (entries[count - 1]["kind"], entries[count - 1]["number"]) in upgrades:
        count -= 1
    return count


def _digests(
    connection: sa.Connection, kind: EntryKind, hasher: Hasher
) -> Iterator[tuple[int, str]]:
    """The digest of each entry of a kind, as its rows now stand."""
    parts: dict[int, dict[str, Any]] = defaultdict(lambda: defaultdict(sha256))
    for table, leaf in _original_leaves(connection, kind, hasher):
        parts[leaf.entry][table.name].update(leaf.digest)
    for header in connection.execute(sa.select(kind.header)).mappings():
        hashes = {name: part.digest() for name, part in parts.pop(header["id"], {}).items()}
        yield header["id"], digests.entry_digest(dict(header), hashes)
    yield from ((number, "no header") for number in parts)
    if kind is RUN:
        yield from ((number, "a stray") for number in connection.scalars(compact_runs.STRAYS))


def _original_leaves(
    connection: sa.Connection, kind: EntryKind, hasher: Hasher
) -> Iterator[tuple[sa.Table, Leaf]]:
    """The leaves of each table and entry in key order, as they were before any erasure."""
    gone, earlier = _stand_ins(connection, kind)
    for table, leaves in _leaves(connection, kind, hasher):
        if not gone and not earlier:
            yield from zip(repeat(table), leaves)
            continue
        for leaf in leaves:
            waiting = gone.get((table, leaf.entry))
            while waiting and waiting[-1].key < leaf.key:
                yield table, waiting.pop()
            if original := earlier.get((table, leaf), leaf):
                yield table, original
    for (table, _), waiting in gone.items():
        yield from ((table, leaf) for leaf in reversed(waiting))


def _stand_ins(
    connection: sa.Connection, kind: EntryKind
) -> tuple[dict[tuple[sa.Table, int], list[Leaf]], dict[tuple[sa.Table, Leaf], Leaf | None]]:
    """The deleted leaves of each table and entry, last key first; and what redacted ones were."""
    gone: dict[tuple[sa.Table, int], list[Leaf]] = defaultdict(list)
    earlier: dict[tuple[sa.Table, Leaf], Leaf | None] = {}
    cuts = connection.execute(sa.select(redacted).order_by(redacted.c.erasure)).mappings().all()
    for row in (*cuts, *connection.execute(sa.select(erased)).mappings()):
        if (table := ERASABLE.get(row["part"])) in kind.parts:
            before, after = (_leaf(row, name) for name in ("digest", "remainder"))
            original = before and earlier.pop((table, before), before)
            if after:
                earlier[table, after] = original
            elif original:
                gone[table, original.entry].append(original)
    return {place: sorted(leaves, reverse=True) for place, leaves in gone.items()}, earlier


def _leaf(row: sa.RowMapping, column: str) -> Leaf | None:
    digest = row.get(column)
    return Leaf(row["entry"], row["key"], bytes.fromhex(digest)) if digest else None


def _leaves(
    connection: sa.Connection, kind: EntryKind, hasher: Hasher
) -> Iterator[tuple[sa.Table, Iterator[Leaf]]]:
    """Those of every row in a kind's parts, a piece of a table at a time."""
    if kind is RUN:
        for low, high in bulk.pieces(connection, forecasts):
            own, _ = compact_runs.queries(forecasts.c.run.between(low, high))
            later = sa.select(chances).where(chances.c.run.between(low, high))
            for table, rows in compact_runs.read_parts(connection, (own, later)).items():
                yield table, hasher.leaves(table, rows)
        return
    for table in kind.parts:
        for rows in bulk.scan(connection, table):
            yield table, hasher.leaves(table, rows)
