"""Moving whole columns in and out of tables, with no object per row."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import DATE, NUMBER, TEXT, Column, Table, days_between, is_missing
from waitlist_adapters.sql.database import driver_of
from waitlist_adapters.sql.tables import Day

_EPOCH = np.datetime64(0, "D")
_CHUNK = 20_000
_SQLITE_VALUES_PER_STATEMENT = 999


def dtype_of(column: sa.ColumnElement[Any]) -> np.dtype[Any]:
    """The array type in which a column of the database travels."""
    if isinstance(column.type, Day):
        return DATE
    if isinstance(column.type, sa.Integer):
        return np.dtype(np.int64)
    return NUMBER if isinstance(column.type, sa.Double) else TEXT


def as_stored(column: Column) -> Column:
    """Dates as day numbers; all else as it is."""
    return days_between(_EPOCH, column) if column.dtype == DATE else column


def among(
    connection: sa.Connection, column: sa.ColumnElement[Any], values: Sequence[Any] | Column
) -> sa.ColumnElement[bool]:
    """`column IN values`, as one parameter however many values there are."""
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if len(items) == 1:
        return column == items[0]
    if connection.dialect.name == "sqlite":
        return column.in_(
            sa.select(sa.column("value")).select_from(sa.func.json_each(json.dumps(items)))
        )
    return column.in_(sa.select(sa.func.unnest(sa.literal(items, sa.ARRAY(column.type)))))


def read(connection: sa.Connection, query: sa.Select[Any]) -> Table:
    """The result of a query of integer, day, double, text and binary columns."""
    dtypes = {column.name: dtype_of(column) for column in query.selected_columns}
    parts: dict[str, list[Column]] = {name: [] for name in dtypes}
    with connection.execute(query) as result:
        while True:
            rows = result.cursor.fetchmany(_CHUNK)
            cells = np.array(rows, dtype=object).reshape(len(rows), len(dtypes))
            for (name, dtype), column in zip(dtypes.items(), cells.T, strict=True):
                parts[name].append(column.astype(dtype))
            if len(rows) < _CHUNK:
                break
    return Table({name: _joined(parts.pop(name)) for name in dtypes})


def _joined(parts: list[Column]) -> Column:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def insert(connection: sa.Connection, table: sa.Table, rows: Table) -> None:
    """Append `rows`, whose columns are all columns of `table`."""
    filled = {n: as_stored(c) for n, c in rows.columns.items() if not is_missing(c).all()}
    for start in range(0, len(rows), _CHUNK):
        chunk = Table(filled).take(slice(start, start + _CHUNK))
        if connection.dialect.name == "sqlite":
            _insert_sqlite(connection, table, chunk)
        elif connection.dialect.driver == "psycopg" and len(chunk) > 10:
            _copy(connection, table, chunk)
        else:
            connection.execute(
                sa.table(table.name, *map(sa.column, chunk.names)).insert(), list(chunk.records())
            )


def _insert_sqlite(connection: sa.Connection, table: sa.Table, rows: Table) -> None:
    """Many rows to a statement. SQLite stores NaN as NULL, and binds it much faster than None."""
    width = len(rows.names)
    textual = any(column.dtype == TEXT for column in rows.columns.values())
    cells = np.empty((len(rows), width), dtype=TEXT if textual else NUMBER)
    for place, column in enumerate(rows.columns.values()):
        cells[:, place] = (
            np.where(is_missing(column), np.nan, column) if column.dtype == TEXT else column
        )

    each = _SQLITE_VALUES_PER_STATEMENT // width
    whole = len(rows) // each * each
    for block, count in ((cells[:whole], each), (cells[whole:], len(rows) - whole)):
        if len(block):
            values = ", ".join([f"({', '.join('?' * width)})"] * count)
            statement = f"INSERT INTO {table.name} ({_quoted(rows)}) VALUES {values}"
            driver_of(connection).executemany(statement, block.reshape(-1, count * width).tolist())


def _copy(connection: sa.Connection, table: sa.Table, rows: Table) -> None:
    import polars as pl

    def series(name: str) -> pl.Series:
        column, kind = rows[name], table.c[name].type
        if isinstance(kind, sa.LargeBinary):
            return "\\x" + pl.Series(name, column.tolist(), pl.Binary).bin.encode("hex")
        if column.dtype == TEXT:
            return pl.Series(name, column.tolist(), pl.String)
        numbers = pl.Series(name, column, nan_to_null=True)
        return numbers if isinstance(kind, sa.Double) else numbers.cast(pl.Int64)

    frame = pl.DataFrame({name: series(name) for name in rows.names})
    statement = f"COPY {table.name} ({_quoted(rows)}) FROM STDIN (FORMAT csv)"
    with driver_of(connection).cursor() as cursor, cursor.copy(statement) as copy:
        copy.write(frame.write_csv(include_header=False))


def _quoted(rows: Table) -> str:
    return ", ".join(f'"{name}"' for name in rows.names)


def scan(
    connection: sa.Connection, table: sa.Table, *conditions: sa.ColumnElement[bool]
) -> Iterator[Table]:
    """A table in order of its primary key, in pieces that split no value of its first column."""
    first, *_ = table.primary_key
    ordered = sa.select(table).where(*conditions).order_by(*table.primary_key)
    remaining: sa.ColumnElement[bool] = sa.true()
    while True:
        edge = sa.select(first).where(remaining, *conditions).order_by(first).offset(5 * _CHUNK)
        last = connection.scalar(edge.limit(1))
        if last is None:
            yield read(connection, ordered.where(remaining))
            return
        yield read(connection, ordered.where(remaining, first <= last))
        remaining = first > last
