"""Going through the few rows that people have changed, one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from waitlist.domain.table import Table

Row = dict[str, Any]


def grouped(rows: Table, *names: str) -> Iterator[list[Row]]:
    """Each run of rows that are equal in the named columns."""
    return (list(group) for _, group in groupby(rows.records(), itemgetter(*names)))


def dtypes_of(rows: Table) -> dict[str, np.dtype[Any]]:
    return {name: column.dtype for name, column in rows.columns.items()}


def as_table(rows: Sequence[Row], dtypes: Mapping[str, np.dtype[Any]]) -> Table:
    """It has exactly the columns of `dtypes`, blank where a row lacks one."""
    return Table({n: np.array([row.get(n) for row in rows], t) for n, t in dtypes.items()})
