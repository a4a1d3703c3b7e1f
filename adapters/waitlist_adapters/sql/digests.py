"""The hashes of the record. Stored databases depend on every byte of what is hashed here.

The rows of one listing in one table and entry make a *leaf*, hashed with that listing's random
salt. An entry's digest covers its header row and its leaves, and the ledger chains the digests.
Erasure deletes rows and salt and keeps the leaves: the chain still verifies, and without the salt
a leaf cannot be tested against guesses.
"""

import json
from collections.abc import Iterator, Mapping
from datetime import date
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import TEXT, Column, Table, is_missing, run_starts
from waitlist_adapters.sql.tables import ADDED, as_stored, dtype_of, hashed

GENESIS = "0" * 64
_ROWS_AT_A_TIME = 4_000


class Leaf(NamedTuple):
    entry: int
    key: int
    digest: bytes


def leaves(
    table: sa.Table, rows: Table, entries: Column, salts: Mapping[int, str]
) -> Iterator[Leaf]:
    """Hash `rows`, which are in primary-key order and belong to `entries`, by entry and key."""
    if (np.diff(entries) < 0).any():
        order = np.argsort(entries, kind="stable")
        rows, entries = rows.take(order), entries[order]
    keys = rows.get("key")
    edges = np.append(np.flatnonzero(run_starts(entries, keys)), len(rows))
    first = 0
    while first < len(edges) - 1:
        last = max(first + 1, np.searchsorted(edges, edges[first] + _ROWS_AT_A_TIME, "right") - 1)
        starts = edges[first:last]
        records = _records(hashed(table), rows.take(slice(starts[0], edges[last])))
        offsets = ((edges[first : last + 1] - starts[0]) * records.shape[1]).tolist()
        data = records.reshape(-1).data
        groups = zip(
            entries[starts].tolist(), keys[starts].tolist(), offsets, offsets[1:], strict=False
        )
        for entry, key, begin, end in groups:
            leaf = sha256(salts.get(key, "").encode())
            leaf.update(data[begin:end])
            yield Leaf(entry, key, leaf.digest())
        first = last


def entry_digest(header: Mapping[str, Any], parts: Mapping[str, bytes]) -> str:
    """`parts` gives, for each table with rows in the entry, the hash of its leaves in key order."""
    values = {n: value for n, value in header.items() if value is not None or n not in ADDED}
    return _digest([values, parts])


def link(previous: str, entry: Mapping[str, Any]) -> str:
    """The hash of a ledger row, which covers every row before it."""
    return _digest([previous, {name: entry[name] for name in entry if name != "hash"}])


def _digest(value: object) -> str:
    def plain(item: date | bytes) -> str:
        return item.isoformat() if isinstance(item, date) else sha256(item).hexdigest()

    return sha256(json.dumps(value, sort_keys=True, default=plain).encode()).hexdigest()


def _records(table: sa.Table, rows: Table) -> Column:
    """Each row as bytes of a fixed width: its numbers as doubles, then the hash of its texts."""
    textual = [column.name for column in table.c if dtype_of(column) == TEXT]
    numeric = [column.name for column in table.c if column.name not in textual]
    records = np.full((len(rows), len(numeric) + 4), np.nan, dtype="<f8")
    for place, name in enumerate(numeric):
        if name in rows:
            records[:, place] = as_stored(rows[name])
    records += 0.0  # -0.0 comes back from SQLite as 0.0
    records[np.isnan(records)] = np.nan  # one bit pattern for every NaN
    data = records.view(np.uint8)
    data[:, -32:] = _text_hashes([rows.get(name, TEXT) for name in textual]) if textual else 0
    return data


def _text_hashes(columns: list[Column]) -> Column:
    """32 bytes a row; zeros where it has no text. No UTF-8 holds 0xFF, which joins the parts."""
    rows = np.flatnonzero(~np.logical_and.reduce([is_missing(column) for column in columns]))
    parts = zip(*(_encoded(column[rows]) for column in columns), strict=True)
    digests = b"".join([sha256(b"\xff".join(row)).digest() for row in parts])
    hashes = np.zeros((len(columns[0]), 32), dtype=np.uint8)
    hashes[rows] = np.frombuffer(digests, np.uint8).reshape(-1, 32)
    return hashes


def _encoded(column: Column) -> Iterator[bytes]:
    """Text as UTF-8, bytes as hexadecimal, and missing as 0xFE, which no UTF-8 holds either."""
    values = column.tolist()
    known = set(values) - {None}
    code = {v: (v if isinstance(v, str) else v.hex()).encode() for v in known} | {None: b"\xfe"}
    return map(code.__getitem__, values)
