"""One integer for the content of each row, so that millions of rows can be compared at once.

Fingerprints differ from one process to the next, unless they are `lasting`. Those are stored with
statements, so the way in which they are made is part of the database's format and must not change.
"""

from collections.abc import Callable, Iterable, Sequence
from zlib import crc32

import numpy as np

from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Column,
    Ints,
    Table,
    addresses,
    factorize,
    find_sorted,
    is_missing,
    run_starts,
)

_CELLS_IN_CACHE = 65_536
_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def fingerprints(rows: Table, names: Iterable[str], *, lasting: bool = False) -> Ints:
    """Equal for rows with equal values in the named columns. An absent column counts as blank."""
    total = np.zeros(len(rows), np.uint64)
    columns, hashes = rows.select(names).columns, _lasting_hashes if lasting else _hashes
    seeds = hashes(list(columns))[:, np.newaxis]
    step = _CELLS_IN_CACHE // (len(columns) + 1) + 1
    for start in range(0, len(rows) if columns else 0, step):
        parts = [column[start : start + step] for column in columns.values()]
        bits = np.array([_bits(part, hashes) for part in parts])
        bits += seeds
        for _ in range(2):
            bits ^= bits >> _HALF
            bits *= _ODD
        bits ^= bits >> _HALF  # without which the sum would factor out the last product
        bits *= ~np.array(list(map(is_missing, parts)))
        total[start : start + step] = bits.sum(axis=0)
    return total.view(np.int64)


def among(values: Ints, others: Ints) -> Bools:
    """Like `np.isin`, but quicker on values that are spread as widely as fingerprints."""
    return find_sorted(values, np.sort(others)) >= 0


def shares(rows: Table, others: Table, names: Sequence[str]) -> Bools:
    """Which rows agree with one of `others` in all of the named columns."""
    return among(fingerprints(rows, names), fingerprints(others, names))


def is_repeated(values: Ints) -> Bools:
    """Which values occur more than once."""
    in_order = np.sort(values)
    return among(values, in_order[1:][in_order[1:] == in_order[:-1]])


def first_of_each(values: Ints) -> Bools:
    """Mark the first occurrence of each value."""
    first = ~is_repeated(values)
    several = np.flatnonzero(~first)
    first[several[np.unique(values[several], return_index=True)[1]]] = True
    return first


def _bits(column: Column, hashes: Callable[[Sequence[object]], Column]) -> Column:
    if column.dtype != TEXT:
        numbers = column.view(np.int64) if column.dtype == DATE else column
        return (numbers + 0.0).view(np.uint64)  # adding zero makes -0.0 the same as 0.0
    starts = run_starts(addresses(column))
    return hashes(column[starts].tolist())[starts.cumsum() - 1]


def _hashes(texts: Sequence[object]) -> Column:
    return np.fromiter(map(hash, texts), np.int64, len(texts)).view(np.uint64)


def _lasting_hashes(texts: Sequence[object]) -> Column:
    """The CRC-32 of each text forwards and backwards, which together make one of 64 bits."""
    codes, values = factorize(texts)
    encoded = [str(value).encode("utf-8", "surrogatepass") for value in values]
    forwards, backwards = (
        np.fromiter(map(crc32, some), np.uint64, len(encoded))
        for some in (encoded, [one[::-1] for one in encoded])
    )
    return np.asarray(forwards << _HALF | backwards)[codes]
