"""The array type in which each type of database column travels."""

from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import DATE, NUMBER, TEXT, Column, days_between
from waitlist_adapters.sql.tables import Day

_EPOCH = np.datetime64(0, "D")


def dtype_of(column: sa.ColumnElement[Any]) -> np.dtype[Any]:
    if isinstance(column.type, Day):
        return DATE
    if isinstance(column.type, sa.Integer):
        return NUMBER if getattr(column, "nullable", False) else np.dtype(np.int64)
    return NUMBER if isinstance(column.type, sa.Double) else TEXT


@lru_cache(maxsize=64)
def dtypes_of(query: sa.Select[Any]) -> dict[str, np.dtype[Any]]:
    return {str(column.name): dtype_of(column) for column in query.selected_columns}


def as_stored(column: Column) -> Column:
    """Dates as day numbers; all else as it is."""
    return days_between(_EPOCH, column) if column.dtype == DATE else column


def quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
