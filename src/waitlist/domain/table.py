"""Named columns of equal length: the form in which many rows travel.

Each kind of column has one array type and one spelling of "missing":

| Kind           | Array type       | Missing |
|----------------|------------------|---------|
| number, yes/no | `float64` (1, 0) | NaN     |
| text           | `object` of str  | None    |
| date           | `datetime64[D]`  | NaT     |

Integer and boolean columns, such as row numbers, have no missing values.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import count
from numbers import Real
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from waitlist.domain.errors import InvalidValue

Column = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]
Dates = NDArray[np.datetime64]

NUMBER = np.dtype(np.float64)
TEXT = np.dtype(object)
DATE = np.dtype("datetime64[D]")


def blank(length: int, dtype: np.dtype[Any]) -> Column:
    """A column of nothing but missing values."""
    column = np.empty(length, dtype if dtype.kind in "OM" else NUMBER)
    # An empty array of objects is already full of None.
    if dtype != TEXT:
        column.fill(None)
    return column


def copies(text: str | None, length: int) -> Texts:
    """A column of one text. `np.full` would make a new object for each row."""
    return np.array([text], TEXT).repeat(length)


def addresses(texts: Texts) -> Ints:
    """The `id` of each text. Equal texts are mostly one object, and integers compare quickly."""
    return np.frombuffer(texts.tobytes(), np.intp).reshape(texts.shape)


def is_missing(column: Column) -> Bools:
    """Which values of a column of any kind are missing."""
    if column.dtype == TEXT:
        return np.asarray(addresses(column) == id(None))
    return column != column


def pick(column: Column, rows: Ints) -> Column:
    """Values by position, missing where the position is -1."""
    if not len(column):
        return blank(len(rows), column.dtype)
    values = column[rows] if column.dtype.kind in "OM" else column[rows].astype(NUMBER, copy=False)
    values[rows < 0] = None
    return values


def unequal(one: Column, other: Column) -> Bools:
    """Which values differ. Two missing values are equal."""
    return np.asarray((one != other) & ~(is_missing(one) & is_missing(other)))


def as_text(column: Column) -> Texts:
    """Any values as text, whole numbers without a decimal point."""
    texts = blank(len(column), TEXT)
    known = ~is_missing(column)
    texts[known] = [v if isinstance(v, str) else f"{v:.15g}" for v in column[known].tolist()]
    return texts


def days_between(earlier: Dates | np.datetime64, later: Dates | np.datetime64) -> Floats:
    """Whole days from `earlier` to `later`; NaN where either is missing."""
    return np.asarray((later - earlier) / np.timedelta64(1, "D"))


def factorize(values: Iterable[Any]) -> tuple[Ints, list[Any]]:
    """Number the distinct values in order of first appearance; give the codes and the values."""
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    code_of: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(code_of.__getitem__, items), np.int64, len(items)), list(code_of)


def positions(values: Column, among: Column) -> Ints:
    """Where each of `values` stands in `among`, or -1."""
    codes, levels = factorize(values)
    place = dict(zip(among.tolist(), range(len(among)), strict=True))
    return np.array([place.get(value, -1) for value in levels], dtype=np.int64)[codes]


def run_starts(*keys: Column) -> Bools:
    """Mark the first row of each run of rows that are equal in all of `keys`."""
    starts = np.zeros(len(keys[0]), dtype=bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def run_ends(*keys: Column) -> Bools:
    """Mark the last row of each such run."""
    starts = run_starts(*keys)
    return np.concatenate([starts[1:], starts[:1]])


def distinct(*keys: Ints) -> Ints:
    """The values in any of `keys`, sorted and once each; quicker than `np.unique` on many."""
    values = np.sort(np.concatenate([np.empty(0, np.int64), *keys]))
    return values[run_starts(values)]


def find_sorted(values: Ints, among: Ints) -> Ints:
    """Where each of `values` stands in the sorted array `among`, or -1."""
    if not len(among):
        return np.full(len(values), -1)
    place = np.minimum(np.searchsorted(among, values), len(among) - 1)
    return np.where(among[place] == values, place, -1)


def rank_in_run(starts: Bools) -> Ints:
    """Count 0, 1, 2, ... afresh from each marked row."""
    row = np.arange(len(starts))
    return row - np.maximum.accumulate(np.where(starts, row, 0))


def as_numbers(values: Any, name: str) -> Floats:
    """A caller's number or numbers as floats. None, NaN, `pandas.NA` and "" are all missing."""
    try:
        return np.asarray(values, dtype=NUMBER)
    except (TypeError, ValueError):
        items = np.asarray(values, dtype=object)
    try:
        floats = [np.nan if is_blank(item) else float(item) for item in items.flat]
    except (TypeError, ValueError):
        raise InvalidValue(f"{name} must be a number, or empty if it is not known") from None
    return np.array(floats, dtype=NUMBER).reshape(items.shape)


def is_blank(value: object) -> bool:
    """Whether a caller's single value is one of the spellings of missing."""
    return value is None or str(value).strip() in ("", "nan", "<NA>", "NaT")


def _column_of(values: list[Any]) -> Column:
    known = [value for value in values if value is not None]
    if known and all(isinstance(value, date | np.datetime64) for value in known):
        return np.array(values, DATE)
    if known and all(isinstance(value, Real | np.bool_) for value in known):
        return np.array(values, None if len(known) == len(values) else NUMBER)
    return np.fromiter(values, TEXT, len(values))


@attrs.frozen(eq=False)
class Table:
    """Named columns of equal length. Methods give new tables and never write to a column."""

    columns: Mapping[str, Column] = attrs.field(factory=dict, repr=lambda c: repr(list(c)))

    @classmethod
    def of_records(cls, records: Iterable[Mapping[str, Any]]) -> Self:
        """The reverse of `records`. Integers and booleans stay so unless one is missing."""
        rows = list(records)
        names = dict.fromkeys(name for row in rows for name in row)
        return cls({name: _column_of([row.get(name) for row in rows]) for name in names})

    @classmethod
    def concat(cls, tables: Sequence["Table"]) -> Self:
        """Stack tables. A column that one of them lacks is missing in its rows."""
        filled = [table for table in tables if len(table)] or list(tables)
        if len(filled) == 1:
            return cls(filled[0].columns)
        dtypes = {name: table[name].dtype for table in filled for name in table.names}
        return cls(
            {
                name: np.concatenate(
                    [table[name] if name in table else blank(len(table), dtype) for table in filled]
                )
                for name, dtype in dtypes.items()
            }
        )

    def __len__(self) -> int:
        for column in self.columns.values():
            return len(column)
        return 0

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def take(self, rows: Column | slice) -> Self:
        """The rows picked by positions, a mask or a slice."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            if np.count_nonzero(rows) == len(rows) or not self.columns:
                return self
            # A mask is turned into positions once, which numpy would do again for each column.
            rows = np.arange(len(self))[rows]
        return self._with({name: column[rows] for name, column in self.columns.items()})

    def select(self, names: Iterable[str]) -> Self:
        """Those of the named columns that the table has, in that order."""
        columns = self.columns
        return self._with({name: columns[name] for name in names if name in columns})

    def pick(self, rows: Ints) -> Self:
        """Rows by position, all missing where the position is -1."""
        return self._with({name: pick(column, rows) for name, column in self.columns.items()})

    def sorted_by(self, order: Column) -> Self:
        """The rows in the order of a value for each, with ties as they were."""
        in_order = (order[1:] >= order[:-1]).all()
        return self if in_order else self.take(np.argsort(order, kind="stable"))

    def drop(self, *names: str) -> Self:
        columns = dict(self.columns)
        for name in columns.keys() & names:
            del columns[name]
        return self._with(columns)

    def assign(self, /, **columns: Column) -> Self:
        """Add or replace columns."""
        return self._with({**self.columns, **columns})

    def completed(self, dtypes: Mapping[str, np.dtype[Any]]) -> Self:
        """Add a blank column for each of these that the table lacks."""
        lacking = {n: blank(len(self), t) for n, t in dtypes.items() if n not in self.columns}
        return self.assign(**lacking) if lacking else self

    def blanked(self, names: Iterable[str], rows: Bools) -> Self:
        """Make the named columns missing in the marked rows."""
        named = self.select(names).columns
        return self.assign(**{n: np.where(rows, blank(1, c.dtype), c) for n, c in named.items()})

    def filled(self, names: Iterable[str]) -> Bools:
        """Which rows have a value in any of the named columns."""
        found = np.zeros(len(self), dtype=bool)
        for name in names:
            if np.count_nonzero(found) == len(found):
                break
            found |= ~is_missing(self[name])
        return found

    def records(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict of plain Python values, with None for missing."""
        plain = [[v if v == v else None for v in c.tolist()] for c in self.columns.values()]
        return (dict(zip(self.columns, row, strict=True)) for row in zip(*plain, strict=True))

    def _with(self, columns: Mapping[str, Column]) -> Self:
        return type(self)(columns) if type(self) is Table else attrs.evolve(self, columns=columns)
