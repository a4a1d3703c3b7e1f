"""One integer for the content of each row, so that millions of rows can be compared at once.

Fingerprints differ from one process to the next, and are never stored.
"""

from collections.abc import Iterable

import numpy as np

from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Column,
    Ints,
    Table,
    addresses,
    find_sorted,
    is_missing,
    run_starts,
)

_ROWS_IN_CACHE = 32_768
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(rows: Table, names: Iterable[str]) -> Ints:
    """Equal for rows with equal values in the named columns. An absent column counts as blank."""
    total = np.zeros(len(rows), np.uint64)
    for name, column in rows.select(names).columns.items():
        for start in range(0, len(rows), _ROWS_IN_CACHE):
            part = slice(start, start + _ROWS_IN_CACHE)
            total[part] += _scrambled(name, column[part])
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


def _scrambled(name: str, column: Column) -> Column:
    if column.dtype == TEXT:
        starts = np.flatnonzero(run_starts(addresses(column)))
        hashes = np.fromiter(map(hash, column[starts].tolist()), np.int64, len(starts))
        bits = hashes.view(np.uint64).repeat(np.diff(starts, append=len(column)))
    else:
        numbers = column.view(np.int64) if column.dtype == DATE else column
        bits = (numbers + 0.0).view(np.uint64)  # adding zero makes -0.0 the same as 0.0
    bits += np.uint64(hash(name) % 2**64)
    for _ in range(2):
        bits ^= bits >> np.uint64(32)
        bits *= _ODD
    bits *= ~is_missing(column)
    return bits
