"""Tables as callers see them: the rows that they are handed, and the frames that they give."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.scores import SCORES
from waitlist.domain.table import DATE, TEXT, Column, Table, Texts, as_numbers, is_blank, run_starts

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_WHOLE = frozenset([*SCORES, "lab_age", "model_id", "run_id"])

#: Text that all reads as numbers is a category, such as a centre's code, up to this many values.
_MOST_CODES = 30


@attrs.frozen(eq=False)
class Rows(Table):
    """A result. Index it by column name, loop over its rows as dicts, or convert it."""

    #: Columns that hold whole numbers but may be missing, and so travel as floats.
    whole: frozenset[str] = attrs.field(default=_WHOLE, kw_only=True, repr=False)

    @staticmethod
    def of(table: Table) -> "Rows":
        """Any table as rows. One that already is keeps its `whole` columns."""
        return table if isinstance(table, Rows) else Rows(table.columns)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        whole = self.whole.intersection(self.names)
        for record in self.records():
            yield record | {name: int(record[name]) for name in whole if record[name] is not None}

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(dict(self.columns))

    def to_polars(self) -> "pl.DataFrame":
        import polars as pl

        def texts(name: str, column: Texts) -> pl.Series:
            """Where rows repeat the one above, as updates do their listing, convert it once."""
            if run_starts(column[:1000]).sum() > 300:
                return pl.Series(name, column.tolist(), dtype=pl.String, strict=False)
            starts = run_starts(column)
            once = pl.Series(name, column[starts].tolist(), dtype=pl.String, strict=False)
            return once.gather(np.cumsum(starts) - 1)

        def series(name: str) -> pl.Series:
            column = self[name]
            if column.dtype == TEXT:
                return texts(name, column)
            if column.dtype == DATE:
                return pl.Series(name, column, dtype=pl.Date)
            values = pl.Series(name, column, nan_to_null=True)
            return values.cast(pl.Int64) if name in self.whole else values

        return pl.DataFrame([series(name) for name in self.names])


def has_names(given: Any) -> bool:
    return isinstance(given, Mapping) or hasattr(given, "columns") or _is_records(given)


def named_columns(given: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
    """The caller's columns, unconverted. Those of an array take `names`, or else x0, x1, ..."""
    if isinstance(given, Table):
        return dict(given.columns)
    if _is_records(given):
        keys = list(dict.fromkeys(key for row in given for key in row))
        return {str(key): [row.get(key) for row in given] for key in keys}
    if has_names(given):
        keys = list(getattr(given, "columns", given))
        if len(set(map(str, keys))) < len(keys):
            raise InvalidValue("two columns of X share a name; rename or drop one")
        return {str(key): given[key] for key in keys}

    matrix = given if isinstance(given, np.ndarray) else np.array(given, dtype=object)
    if matrix.ndim == 1:
        matrix = matrix[None] if names and len(names) > 1 else matrix[:, None]
    if matrix.ndim != 2:
        raise InvalidValue("X must be a data frame, a dict of columns or a two-dimensional array")
    names = names or [f"x{place}" for place in range(matrix.shape[1])]
    if len(names) != matrix.shape[1]:
        raise InvalidValue(
            f"X has {matrix.shape[1]} columns, and the model was trained on {len(names)}"
        )
    return dict(zip(names, matrix.T, strict=True))


def as_table(columns: Mapping[str, Any]) -> Table:
    """Convert each column to numbers, dates or text."""
    converted = {name: _column(name, values) for name, values in columns.items()}
    if len({len(column) for column in converted.values()}) > 1:
        raise InvalidValue("the columns of X differ in length")
    return Table(converted)


def _is_records(given: Any) -> bool:
    return isinstance(given, list) and bool(given) and isinstance(given[0], Mapping)


def _column(name: str, given: Any) -> Column:
    categorical = str(getattr(given, "dtype", "")).lower().startswith(("categor", "enum"))
    typed = hasattr(given, "dtype") and not categorical
    values = np.atleast_1d(np.asarray(given, dtype=None if typed else object))
    if values.ndim > 1:
        raise InvalidValue(f"{name} must hold one value for each row")
    if values.dtype.kind == "M":
        return values.astype(DATE)
    if values.dtype.kind in "OUS":
        items = [None if is_blank(item) else item for item in values.tolist()]
        known = set(items) - {None}
        if known and all(isinstance(item, date) for item in known):
            return np.array([item and item.isoformat()[:10] for item in items], dtype=DATE)
        if categorical or _is_text(known):
            return np.array(items, dtype=TEXT)
    numbers = as_numbers(values, name)
    if np.isinf(numbers).any():
        raise InvalidValue(f"{name} holds an infinite value; correct it, or leave it empty")
    return numbers


def _is_text(values: set[Any]) -> bool:
    if not values or not all(isinstance(value, str) for value in values):
        return False
    try:
        numbers = np.array(list(values), dtype=float)
    except ValueError:
        return True
    return all(map(str.isdigit, values)) and len(numbers) <= _MOST_CODES
