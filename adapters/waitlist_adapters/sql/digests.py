"""The hashes of the record. Stored databases depend on every byte of what is hashed here.

The rows of one listing in one table and entry make a *leaf*, hashed with that listing's random
salt. An entry's digest covers its header row and its leaves, and the ledger chains the digests.
Erasure deletes rows and salt and keeps the leaves: the chain still verifies, and without the salt
a leaf cannot be tested against guesses.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from hashlib import sha256
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from waitlist.domain.table import TEXT, Column, Ints, Table, is_missing
from waitlist_adapters.sql.arrays import edges_of
from waitlist_adapters.sql.hashed import AS_STORED, BY_VALUE, EVEN_IF_EMPTY, Columns
from waitlist_adapters.sql.packing import lengths
from waitlist_adapters.sql.tables import as_stored

GENESIS = "0" * 64
_ROWS_AT_A_TIME = 4_000


class Leaf(NamedTuple):
    entry: int
    key: int
    digest: bytes


def leaves(table: str, rows: Table, entry: str, salts: Mapping[int, str]) -> Iterator[Leaf]:
    """Hash `rows` value by value. They are in primary-key order, and name their `entry`."""
    for part, edges, owners in _parts(rows, entry):
        records = _records(BY_VALUE[table], part)
        data, offsets = records.reshape(-1).data, (edges * records.shape[1]).tolist()
        for (number, key), (begin, end) in zip(owners, pairwise(offsets), strict=True):
            leaf = sha256(salts.get(key, "").encode())
            leaf.update(data[begin:end])
            yield Leaf(number, key, leaf.digest())


def stored_leaves(table: str, rows: Table, salts: Mapping[int, str]) -> Iterator[Leaf]:
    """Hash the `rows` of batches as they are stored, which needs no decoding.

    A leaf covers its salt and its number of rows. Then come, as doubles, each row's numbers and the
    length in bytes of each of its texts, or -1 for a missing one. Last come the texts themselves.
    """
    numeric, textual = AS_STORED[table]
    for part, edges, owners in _parts(rows, "batch"):
        cells = np.column_stack(_texts(textual, part)).ravel()
        texts = [cell.encode() if type(cell) is str else cell or b"" for cell in cells.tolist()]
        sizes = lengths(texts)
        stated = np.where(is_missing(cells), -1, sizes).reshape(len(part), -1)
        doubles = np.hstack([_numbers(numeric, part), stated]).astype("<f8")
        numbers, size, data = doubles.tobytes(), 8 * doubles.shape[1], b"".join(texts)
        offsets = np.append(0, np.cumsum(sizes))[edges * len(textual)].tolist()
        spans = zip(owners, pairwise(edges.tolist()), pairwise(offsets), strict=True)
        for (number, key), (a, b), (first, last) in spans:
            start = f"{salts.get(key, '')} {b - a} ".encode()
            content = start + numbers[a * size : b * size] + data[first:last]
            yield Leaf(number, key, sha256(content).digest())


def _parts(rows: Table, entry: str) -> Iterator[tuple[Table, Ints, Iterator[tuple[int, int]]]]:
    """A few leaves at a time: their rows, the edges between them, and the entry and key of each."""
    if not len(rows):
        return
    rows = rows.sorted_by(rows[entry])
    edges, first = edges_of(rows[entry], rows["key"]), 0
    while first < len(edges) - 1:
        last = max(first + 1, np.searchsorted(edges, edges[first] + _ROWS_AT_A_TIME, "right") - 1)
        starts = edges[first:last]
        owners = zip(rows[entry][starts].tolist(), rows["key"][starts].tolist(), strict=True)
        yield rows.take(slice(starts[0], edges[last])), edges[first : last + 1] - starts[0], owners
        first = last


def entry_digest(header: Mapping[str, Any], parts: Mapping[str, bytes]) -> str:
    """`parts` gives, for each table with rows in the entry, the hash of its leaves in key order."""
    values = {n: value for n, value in header.items() if value is not None or n in EVEN_IF_EMPTY}
    return _digest([values, parts])


def link(previous: str, entry: Mapping[str, Any]) -> str:
    """The hash of a ledger row, which covers every row before it."""
    return _digest([previous, {name: entry[name] for name in entry if name != "hash"}])


def _digest(value: object) -> str:
    def plain(item: date | bytes) -> str:
        return item.isoformat() if isinstance(item, date) else sha256(item).hexdigest()

    return sha256(json.dumps(value, sort_keys=True, default=plain).encode()).hexdigest()


def _records(columns: Columns, rows: Table) -> Column:
    """Each row as bytes of a fixed width: its numbers as doubles, then the hash of its texts."""
    hashes = np.zeros((len(rows), 32), np.uint8)
    if columns.texts:
        hashes = _text_hashes(_texts(columns.texts, rows))
    return np.hstack([_numbers(columns.numbers, rows).view(np.uint8), hashes])


def _numbers(names: Sequence[str], rows: Table) -> Column:
    numbers = np.full((len(rows), len(names)), np.nan, dtype="<f8")
    for place, name in enumerate(names):
        if name in rows:
            numbers[:, place] = as_stored(rows[name])
    numbers += 0.0  # -0.0 comes back from SQLite as 0.0
    numbers[np.isnan(numbers)] = np.nan  # one bit pattern for every NaN
    return numbers


def _texts(names: Sequence[str], rows: Table) -> list[Column]:
    rows = rows.completed(dict.fromkeys(names, TEXT))
    return [rows[name] for name in names]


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
