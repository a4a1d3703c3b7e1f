"""Appending whole columns to a table, in the way that is quickest on each database."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import NUMBER, Column, Table, is_missing
from waitlist_adapters.sql.database import driver_of
from waitlist_adapters.sql.tables import as_stored

_CHUNK = 20_000
#: So few rows are not worth the round trips of COPY, and so many are worth lifting a trigger.
_FEW, _MANY = 10, 1_000
_INDEX_CACHE_KIB = 256_000
#: What any build of SQLite allows in a statement.
_MOST_PARAMETERS = 999


def insert(connection: sa.Connection, table: sa.Table, rows: Table) -> None:
    """Append `rows`, whose columns are all columns of `table`."""
    if not len(rows):
        return
    if len(rows) > _FEW:
        rows = rows.drop(*(name for name in rows.names if is_missing(rows[name]).all()))
    rows = Table({name: as_stored(column) for name, column in rows.columns.items()})
    parts = (rows.take(slice(start, start + _CHUNK)) for start in range(0, len(rows), _CHUNK))
    if connection.dialect.name == "sqlite":
        with _in_bulk(connection, table) if len(rows) > _MANY else nullcontext():
            for chunk in parts:
                _insert_values(connection, table, chunk)
    elif connection.dialect.driver == "psycopg" and len(rows) > _FEW:
        _copy(connection, table, rows.names, parts)
    else:
        for chunk in parts:
            connection.execute(_untyped_insert(table), list(chunk.records()))


def _insert_values(connection: sa.Connection, table: sa.Table, rows: Table) -> None:
    """Many rows to a statement, which is much quicker. SQLite stores NaN as NULL."""
    width, driver = len(rows.names), driver_of(connection)
    cells: list[object] = [None] * (width * len(rows))
    for place, column in enumerate(rows.columns.values()):
        cells[place::width] = column.tolist()
    start = f"INSERT INTO {table.name} ({_quoted(rows.names)}) VALUES "
    row, step = f"({','.join('?' * width)})", _MOST_PARAMETERS // width * width
    for first in range(0, len(cells), step):
        some = cells[first : first + step]
        driver.execute(start + ",".join([row] * (len(some) // width)), some)


@cache
def _untyped_insert(table: sa.Table) -> sa.Insert:
    return sa.table(table.name, *map(sa.column, table.c.keys())).insert()


def _copy(
    connection: sa.Connection, table: sa.Table, names: list[str], parts: Iterator[Table]
) -> None:
    kinds = {sa.Double: "float8", sa.Text: "text", sa.LargeBinary: "bytea"}
    types = [kinds.get(type(table.c[name].type), "int4") for name in names]
    statement = f"COPY {table.name} ({_quoted(names)}) FROM STDIN (FORMAT binary)"
    with driver_of(connection).cursor() as cursor, cursor.copy(statement) as stream:
        stream.set_types(types)
        for chunk in parts:
            for row in zip(*map(_plain, chunk.columns.values(), types), strict=True):
                stream.write_row(row)


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _plain(column: Column, kind: str) -> list[Any]:
    if column.dtype != NUMBER:
        return column.tolist()
    numbers = np.nan_to_num(column).astype(np.int64) if kind == "int4" else column
    return np.where(np.isnan(column), np.array(None), numbers).tolist()


@contextmanager
def _in_bulk(connection: sa.Connection, table: sa.Table) -> Iterator[None]:
    """Lift the trigger against REPLACE, with which SQLite journals each row by itself.

    No other connection sees it gone, and a rollback brings it back. An empty table's indexes are
    lifted too. Any that are left get a cache, as their entries come in no order.
    """
    driver, lifted = driver_of(connection), [f"{table.name}_insert"]
    is_empty = not driver.execute(f"SELECT 1 FROM {table.name} LIMIT 1").fetchall()
    lifted += [str(index.name) for index in table.indexes if is_empty]
    query = "SELECT type, name, sql FROM sqlite_master WHERE name = ?"
    found = [row for name in lifted for row in driver.execute(query, [name]).fetchall()]
    (cache,) = driver.execute("PRAGMA cache_size").fetchone()
    for kind, name, _ in found:
        driver.execute(f"DROP {kind} {name}")
    driver.execute(f"PRAGMA cache_size = {-_INDEX_CACHE_KIB if table.indexes else cache}")
    try:
        yield
        for _, _, definition in found:
            driver.execute(definition)
    finally:
        driver.execute(f"PRAGMA cache_size = {cache}")
