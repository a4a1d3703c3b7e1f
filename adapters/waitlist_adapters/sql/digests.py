"""The hashes of the record. Stored databases depend on every byte of what is hashed here.

The rows of one listing in one table and entry make a *leaf*, hashed with that listing's random
salt. An entry's digest covers its header row and its leaves, and the ledger chains the digests.
Erasure deletes rows and salt and keeps the leaves: the chain still verifies, and without the salt
a leaf cannot be tested against guesses.
"""

import json
from binascii import hexlify
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from hashlib import sha256
from itertools import repeat
from typing import Any

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import TEXT, Column, Ints, Table, is_missing
from waitlist_adapters.sql import encoding
from waitlist_adapters.sql.arrays import edges_of
from waitlist_adapters.sql.hashed import AS_STORED, BY_VALUE, EVEN_IF_EMPTY, Columns
from waitlist_adapters.sql.packing import lengths, split
from waitlist_adapters.sql.tables import BATCH, ERASURE, as_stored, entry_of

GENESIS = "0" * 64
_ROWS_AT_A_TIME = 2_000

#: The number of an entry, a key, and the digest of their rows in one table.
Leaf = tuple[int, int, bytes]
#: Gives, from the rows of some leaves and the edges between them, each part of their bytes.
_Content = Callable[[Table, Ints], list[Column]]


@attrs.frozen
class Hasher:
    """Hashes rows in the way of the format in which they were first stored."""

    salts: Mapping[int, str]
    #: The last batch that was stored before format 0003, or 0.
    last_earlier: int = 0

    def leaves(self, table: sa.Table, rows: Table) -> Iterator[Leaf]:
        """Of rows in primary-key order. Those of a run are given in full, and others as stored."""
        kind = entry_of(table)
        salts = {} if kind is ERASURE else self.salts  # an erasure holds only digests
        as_it_is = np.zeros(len(rows), dtype=bool)
        if kind is BATCH and len(rows):
            as_it_is = rows["batch"] > self.last_earlier
        if not as_it_is.all():
            values = encoding.as_first_stored(table, rows.take(~as_it_is))
            yield from _leaves(values, kind.name, salts, partial(_by_value, BY_VALUE[table.name]))
        if as_it_is.any():
            content = partial(_as_stored, AS_STORED[table.name])
            yield from _leaves(rows.take(as_it_is), kind.name, salts, content)


def _leaves(rows: Table, entry: str, salts: Mapping[int, str], content: _Content) -> Iterator[Leaf]:
    rows = rows.sorted_by(rows[entry])
    edges, first = edges_of(rows[entry], rows["key"]), 0
    while first < len(edges) - 1:
        last = max(first + 1, edges.searchsorted(edges[first] + _ROWS_AT_A_TIME, "right") - 1)
        some, first = edges[first : last + 1], last
        numbers, keys = (rows[name][some[:-1]].tolist() for name in (entry, "key"))
        parts = content(rows.take(slice(some[0], some[-1])), some - some[0])
        salted = zip(map(str.encode, map(salts.get, keys, repeat(""))), *parts, strict=True)
        hashes = [sha256(data).digest() for data in map(b"".join, salted)]
        yield from zip(numbers, keys, hashes, strict=True)


def _as_stored(columns: Columns, rows: Table, edges: Ints) -> list[Column]:
    """Doubles for each row, and then the texts of all. This needs no decoding.

    The doubles are the leaf's number of rows, the row's numbers, and the length in bytes of each
    of its texts, or -1 for a missing one.
    """
    cells = np.array(_texts(columns.texts, rows), TEXT).T.ravel()
    texts = [cell.encode() if type(cell) is str else cell or b"" for cell in cells.tolist()]
    sizes, counts = lengths(texts), edges[1:] - edges[:-1]
    stated = np.where(is_missing(cells), -1, sizes).reshape(len(rows), -1)
    doubles = np.column_stack([counts.repeat(counts), _numbers(columns.numbers, rows), stated])
    offsets = np.append(0, sizes.cumsum())[edges * len(columns.texts)]
    numbers = split(doubles.astype("<f8").tobytes(), edges * 8 * doubles.shape[1])
    return [numbers, split(b"".join(texts), offsets)]


def _by_value(columns: Columns, rows: Table, edges: Ints) -> list[Column]:
    """Each row as bytes of a fixed width: its numbers as doubles, then the hash of its texts."""
    hashes = np.zeros((len(rows), 32), np.uint8)
    if columns.texts:
        hashes = _text_hashes(_texts(columns.texts, rows))
    records = np.hstack([_numbers(columns.numbers, rows).view(np.uint8), hashes])
    return [split(records.tobytes(), edges * records.shape[1])]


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
    digests = b"".join([sha256(data).digest() for data in map(b"\xff".join, parts)])
    hashes = np.zeros((len(columns[0]), 32), dtype=np.uint8)
    hashes[rows] = np.frombuffer(digests, np.uint8).reshape(-1, 32)
    return hashes


def _encoded(column: Column) -> list[bytes]:
    """Text as UTF-8, bytes as hexadecimal, and missing as 0xFE, which no UTF-8 holds either."""
    return [
        b"\xfe" if value is None else value.encode() if isinstance(value, str) else hexlify(value)
        for value in column.tolist()
    ]
