"""Recomputing every hash of the record."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.extract import CARRIED_OVER
from waitlist.domain.ledger import Verification
from waitlist_adapters.sql import bulk, chain, compact_runs, digests
from waitlist_adapters.sql.digests import Hasher, Leaf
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
    hasher = chain.hasher(connection, None)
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
    for table, leaves in _original_leaves(connection, kind, hasher):
        for entry, own in groupby(leaves, itemgetter(0)):
            parts[entry][table.name].update(b"".join(map(itemgetter(2), own)))
    for header in connection.execute(sa.select(kind.header)).mappings():
        hashes = {name: part.digest() for name, part in parts.pop(header["id"], {}).items()}
        yield header["id"], digests.entry_digest(dict(header), hashes)
    yield from ((number, "no header") for number in parts)
    if kind is RUN:
        yield from ((number, "a stray") for number in connection.scalars(compact_runs.STRAYS))


def _original_leaves(
    connection: sa.Connection, kind: EntryKind, hasher: Hasher
) -> Iterator[tuple[sa.Table, list[Leaf]]]:
    """The leaves of a piece of a table at a time, in order, as they were before any erasure."""
    gone, earlier = _stand_ins(connection, kind)
    # A piece is a range of the first column of a table's key, which is its entry or its listing.
    side = itemgetter(0 if kind is RUN else 1)
    for first in (forecasts,) if kind is RUN else kind.parts:
        for low, high in bulk.pieces(connection, first):
            if kind is RUN:
                found = compact_runs.queries(forecasts.c.run.between(low, high))
                later = sa.select(chances).where(chances.c.run.between(low, high))
                piece = compact_runs.read(connection, found._replace(later=later))
            else:
                piece = {first: bulk.piece_of(connection, first, low, high)}
            for table, rows in piece.items():
                leaves = list(hasher.leaves(table, rows))
                if earlier[table]:
                    leaves = list(filter(None, map(earlier[table].get, leaves, leaves)))
                deleted = [leaf for leaf in gone[table] if low <= side(leaf) <= high]
                yield table, sorted(leaves + deleted)


def _stand_ins(
    connection: sa.Connection, kind: EntryKind
) -> tuple[dict[sa.Table, list[Leaf]], dict[sa.Table, dict[Leaf, Leaf | None]]]:
    """By table, the leaves that were deleted; and what each redacted one was at first."""
    gone: dict[sa.Table, list[Leaf]] = defaultdict(list)
    earlier: dict[sa.Table, dict[Leaf, Leaf | None]] = defaultdict(dict)
    cuts = connection.execute(sa.select(redacted).order_by(redacted.c.erasure)).mappings().all()
    for row in (*cuts, *connection.execute(sa.select(erased)).mappings()):
        if (table := ERASABLE.get(row["part"])) in kind.parts:
            before, after = (_leaf(row, name) for name in ("digest", "remainder"))
            original = before and earlier[table].pop(before, before)
            if after:
                earlier[table][after] = original
            elif original:
                gone[table].append(original)
    return gone, earlier


def _leaf(row: sa.RowMapping, column: str) -> Leaf | None:
    digest = row.get(column)
    return (row["entry"], row["key"], bytes.fromhex(digest)) if digest else None
