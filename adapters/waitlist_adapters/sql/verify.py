"""Recomputing every hash of the record."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from waitlist.domain.ledger import Verification
from waitlist_adapters.sql import bulk, digests
from waitlist_adapters.sql.tables import ENTRY_KINDS, ERASABLE, EntryKind, erased, ledger, listings


def verify(connection: sa.Connection, head: str | None) -> Verification:
    entries = connection.execute(sa.select(ledger).order_by(ledger.c.position)).mappings().all()
    problems = []
    hashes = [digests.GENESIS]
    for entry in entries:
        if entry["hash"] != digests.link(hashes[-1], dict(entry)):
            problems.append(f"the chain breaks at {entry['kind']} {entry['number']}")
        hashes.append(entry["hash"])
    if head is not None and head.strip().lower() not in hashes:
        problems.append("the chain does not pass through the given head: entries were removed")

    salts = {
        key: str(salt)
        for key, salt in connection.execute(sa.select(listings.c.key, listings.c.salt))
    }
    for kind in ENTRY_KINDS:
        recorded = {e["number"]: e["digest"] for e in entries if e["kind"] == kind.name}
        try:
            actual = dict(_digests(connection, kind, salts))
        except (ValueError, TypeError, AttributeError, OverflowError):
            problems.append(f"a stored {kind.name} holds a value of the wrong type")
            continue
        for number in sorted(recorded.keys() | actual.keys()):
            if number not in recorded:
                problems.append(f"{kind.name} {number} has rows but is not in the ledger")
            elif recorded[number] != actual.get(number):
                problems.append(f"{kind.name} {number} was altered after it was stored")
    return Verification(len(entries), hashes[-1], tuple(problems))


def _digests(
    connection: sa.Connection, kind: EntryKind, salts: dict[int, str]
) -> Iterator[tuple[int, str]]:
    """The digest of each entry of a kind, as its rows now stand."""
    parts: dict[int, dict[str, Any]] = defaultdict(lambda: defaultdict(sha256))
    for table in kind.parts:
        for leaf in _leaves(connection, kind, table, salts):
            parts[leaf.entry][table.name].update(leaf.digest)
    for header in connection.execute(sa.select(kind.header)).mappings():
        hashes = {name: part.digest() for name, part in parts.pop(header["id"], {}).items()}
        yield header["id"], digests.entry_digest(dict(header), hashes)
    yield from ((number, "no header") for number in parts)


def _leaves(
    connection: sa.Connection, kind: EntryKind, table: sa.Table, salts: dict[int, str]
) -> Iterator[digests.Leaf]:
    """A table's leaves, those of each entry in key order, with the erased ones put back."""
    part = next((number for number, erasable in ERASABLE.items() if erasable is table), 0)
    gone: dict[int, list[digests.Leaf]] = defaultdict(list)
    query = sa.select(erased.c.entry, erased.c.key, erased.c.digest).where(erased.c.part == part)
    for entry, key, digest in connection.execute(query.order_by(erased.c.key.desc())):
        gone[entry].append(digests.Leaf(entry, key, bytes.fromhex(digest)))

    for rows in bulk.scan(connection, table):
        for leaf in digests.leaves(table, rows, rows[kind.name], salts):
            waiting = gone.get(leaf.entry)
            while waiting and waiting[-1].key < leaf.key:
                yield waiting.pop()
            yield leaf
    for waiting in gone.values():
        yield from reversed(waiting)
