"""Moving whole columns in and out of tables, with no object per row."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from waitlist.domain.table import NUMBER, TEXT, Column, Table, is_missing
from waitlist_adapters.sql import bulk_postgresql
from waitlist_adapters.sql.arrays import as_stored, dtypes_of, quoted
from waitlist_adapters.sql.database import driver_of

_CHUNK = 20_000
_FEW = 10
_SQLITE_VALUES_PER_STATEMENT = 999


def among(column: sa.ColumnElement[Any], name: str) -> sa.ColumnElement[bool]:
    """`column IN` the values of the one parameter `name`, however many they are."""
    kind = sa.ARRAY(column.type).with_variant(sa.JSON(), "sqlite")
    return _Among(column, sa.bindparam(name, type_=kind)).as_comparison(1, 2)


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"


def read(connection: sa.Connection, query: sa.Select[Any], **parameters: Any) -> Table:
    """The result of a query of integer, day, double, text and binary columns."""
    plain = {n: v.tolist() if isinstance(v, np.ndarray) else v for n, v in parameters.items()}
    if connection.dialect.driver == "psycopg":
        return bulk_postgresql.read(connection, query, plain)
    dtypes = dtypes_of(query)
    parts: dict[str, list[Column]] = {name: [] for name in dtypes}
    with connection.execute(query, plain) as result:
        while True:
            rows = result.cursor.fetchmany(_CHUNK)
            cells = np.fromiter(chain.from_iterable(rows), object).reshape(-1, len(dtypes))
            for (name, dtype), column in zip(dtypes.items(), cells.T, strict=True):
                parts[name].append(column.astype(dtype))
            if len(rows) < _CHUNK:
                break
    return Table({name: _joined(parts.pop(name)) for name in dtypes})


def _joined(parts: list[Column]) -> Column:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def insert(connection: sa.Connection, table: sa.Table, rows: Table) -> None:
    """Append `rows`, whose columns are all columns of `table`."""
    rows = Table({n: as_stored(c) for n, c in rows.columns.items() if not is_missing(c).all()})
    chunks = (rows.take(slice(start, start + _CHUNK)) for start in range(0, len(rows), _CHUNK))
    if connection.dialect.name == "sqlite":
        with _unguarded(connection, table) if len(rows) > _CHUNK else nullcontext():
            for chunk in chunks:
                _insert_sqlite(connection, table, chunk)
    elif connection.dialect.driver == "psycopg" and len(rows) > _FEW:
        bulk_postgresql.copy(connection, table, rows.names, chunks)
    else:
        untyped = sa.table(table.name, *map(sa.column, rows.names))
        for chunk in chunks:
            connection.execute(untyped.insert(), list(chunk.records()))


@contextmanager
def _unguarded(connection: sa.Connection, table: sa.Table) -> Iterator[None]:
    """Lift the trigger against REPLACE, which would add half to the time of a plain INSERT.

    No other connection sees it gone, and a rollback brings it back.
    """
    name, driver = f"{table.name}_insert", driver_of(connection)
    found = driver.execute("SELECT sql FROM sqlite_master WHERE name = ?", [name]).fetchall()
    driver.execute(f"DROP TRIGGER IF EXISTS {name}")
    yield
    for (definition,) in found:
        driver.execute(definition)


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
            statement = f"INSERT INTO {table.name} ({quoted(rows.names)}) VALUES {values}"
            lines = block.reshape(-1, count * width)
            driver_of(connection).executemany(
                statement, lines.tolist() if textual else (line.data for line in lines)
            )


def scan(connection: sa.Connection, table: sa.Table) -> Iterator[Table]:
    """A table in order of its primary key, in pieces that split no value of its first column."""
    first, *_ = table.primary_key
    ordered = sa.select(table).order_by(*table.primary_key)
    edge = sa.select(first).order_by(first).offset(5 * _CHUNK).limit(1)
    remaining: sa.ColumnElement[bool] = sa.true()
    while (last := connection.scalar(edge.where(remaining))) is not None:
        yield read(connection, ordered.where(remaining, first <= last))
        remaining = first > last
    yield read(connection, ordered.where(remaining))
