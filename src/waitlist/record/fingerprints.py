"""One integer for the content of each row, so that millions of rows can be compared at once.

Fingerprints differ from one process to the next, unless they are `lasting`. Those are stored with
statements, so the way in which they are made is part of the database's format and must not change.
"""

from collections.abc import Iterable, Sequence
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

_ROWS_IN_CACHE = 32_768
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(rows: Table, names: Iterable[str], *, lasting: bool = False) -> Ints:
    """Equal for rows with equal values in the named columns. An absent column counts as blank."""
    total = np.zeros(len(rows), np.uint64)
    columns, hashes = rows.select(names).columns, _lasting_hashes if lasting else _hashes
    for column, seed in zip(columns.values(), hashes(list(columns)), strict=True):
        for start in range(0, len(rows), _ROWS_IN_CACHE):
            part = column[start : start + _ROWS_IN_CACHE]
            if part.dtype == TEXT:
                starts = np.flatnonzero(run_starts(addresses(part)))
                bits = hashes(part[starts].tolist()).repeat(np.diff(starts, append=len(part)))
            else:
                numbers = part.view(np.int64) if part.dtype == DATE else part
                bits = (numbers + 0.0).view(np.uint64)  # adding zero makes -0.0 the same as 0.0
            bits += seed
            for _ in range(2):
                bits ^= bits >> np.uint64(32)
                bits *= _ODD
            bits *= ~is_missing(part)
            total[start : start + _ROWS_IN_CACHE] += bits
    return total.view(np.int64)


def among(values: Ints, others: Ints) -> Bools:
    """Like `np.isin`, but quicker on values that are spread as widely as fingerprints."""
    return find_sorted(values, np.sort(others)) >= 0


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


def _hashes(texts: Sequence[object]) -> Column:
    return np.fromiter(map(hash, texts), np.int64, len(texts)).view(np.uint64)


def _lasting_hashes(texts: Sequence[object]) -> Column:
    """The CRC-32 of each text forwards and backwards, which together make one of 64 bits."""
    codes, values = factorize(texts)
    encoded = [str(value).encode(errors="surrogatepass") for value in values]
    return np.array([crc32(one) << 32 | crc32(one[::-1]) for one in encoded], np.uint64)[codes]
