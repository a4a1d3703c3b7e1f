"""Running queries on the driver, and reading their results as whole columns."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import chain
from operator import call
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from waitlist.domain.table import Column, Ints, Table, blank
from waitlist_adapters.sql.database import driver_of
from waitlist_adapters.sql.tables import dtypes_of

_PIECE = 20_000
_FETCHED = 2_000
_SPARE = 1.25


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
    return joined(chunks(connection, query, **parameters))


def rows_of(connection: sa.Connection, table: sa.Table, keys: Ints) -> Table:
    """A table's rows about some listings, in order of its primary key."""
    return joined(about(connection, sa.select(table).order_by(*table.primary_key), keys))


def about(
    connection: sa.Connection, query: sa.Select[Any], keys: Ints | None, **parameters: Any
) -> Iterator[Table]:
    """The `chunks` of a query that has a column `key`, for some keys or else for all."""
    if keys is None:
        return chunks(connection, query, **parameters)
    if len(keys) < _FETCHED or 2 * len(keys) < np.ptp(keys):
        return chunks(connection, _narrowed(query)[0], keys=keys, **parameters)
    # These are most of their range, which is quicker to read whole than key by key.
    low, wanted = int(keys.min()), np.bincount(keys - keys.min()) > 0
    parts = chunks(connection, _narrowed(query)[1], low=low, high=int(keys.max()), **parameters)
    return (part.take(wanted[part["key"] - low]) for part in parts)


@lru_cache(maxsize=64)
def _narrowed(query: sa.Select[Any]) -> tuple[sa.Select[Any], sa.Select[Any]]:
    key = query.selected_columns.key
    in_range = key.between(sa.bindparam("low"), sa.bindparam("high"))
    return query.where(among(key, "keys")), query.where(in_range)


def chunks(connection: sa.Connection, query: sa.Select[Any], **parameters: Any) -> Iterator[Table]:
    """The same result in one or more parts, small enough to stay in the processor's cache."""
    dtypes = dtypes_of(query)
    with closing(_cursor(connection, query, parameters)) as cursor:
        while True:
            rows = cursor.fetchmany(_FETCHED)
            cells = np.fromiter(chain.from_iterable(rows), object, len(rows) * len(dtypes))
            columns = zip(dtypes.items(), cells.reshape(-1, len(dtypes)).T, strict=True)
            yield Table({name: column.astype(dtype) for (name, dtype), column in columns})
            if len(rows) < _FETCHED:
                return


def joined(parts: Iterable[Table], fetched: int = 0) -> Table:
    """`Table.concat`, but keeping no part once it is copied, since fresh memory is slow.

    `fetched` is about how many rows of the database the parts come from, if that is known.
    """
    columns: dict[str, Column] = {}
    filled = room = 0
    for count, part in enumerate(parts, start=1):
        if not filled:
            columns, filled, room = dict(part.columns), len(part), len(part)
        elif len(part):
            if (end := filled + len(part)) > room:
                room = int(end * max(2, _SPARE * fetched / (count * _FETCHED)))
                columns = {n: _with_room(column[:filled], room) for n, column in columns.items()}
            for name in part.drop(*columns).names:
                columns[name] = _with_room(blank(filled, part[name].dtype), room)
            part = part.completed({name: column.dtype for name, column in columns.items()})
            for name, values in part.columns.items():
                if (dtype := np.result_type(values, columns[name])) != columns[name].dtype:
                    columns[name] = _with_room(columns[name][:filled].astype(dtype), room)
                columns[name][filled:end] = values
            filled = end
    return Table({name: column[:filled] for name, column in columns.items()})


def _with_room(column: Column, length: int) -> Column:
    longer = np.empty(length, column.dtype)
    longer[: len(column)] = column
    return longer


def execute(connection: sa.Connection, statement: Any, **parameters: Any) -> list[Any]:
    """The rows, as named tuples, of a statement that is built once and run often."""
    prepared = _prepared(statement, connection.dialect)
    with closing(_cursor(connection, statement, parameters)) as cursor:
        rows = cursor.fetchall() if prepared.readers else []
    return [prepared.row(*map(call, prepared.readers, row)) for row in rows]


def scalar(connection: sa.Connection, query: sa.Select[Any], **parameters: Any) -> Any:
    rows = execute(connection, query, **parameters)
    return rows[0][0] if rows else None


def _cursor(connection: sa.Connection, statement: Any, parameters: dict[str, Any]) -> Any:
    """The driver's own, as SQLAlchemy takes longer to run a small query than the database does."""
    given = {name: v.tolist() if hasattr(v, "dtype") else v for name, v in parameters.items()}
    if connection.dialect.driver == "psycopg2":  # whose binary values SQLAlchemy must convert
        return connection.execute(statement, given)
    prepared, driver = _prepared(statement, connection.dialect), driver_of(connection)
    given = prepared.constants | given
    values = {name: write(given[name]) for name, write in prepared.writers.items()}
    if connection.dialect.name == "postgresql":
        return driver.cursor(binary=True).execute(prepared.text, values)
    return driver.execute(prepared.text, [values[name] for name in prepared.order])


class _Prepared(NamedTuple):
    """A compiled statement, with what converts each of its parameters and of its columns."""

    text: str
    order: list[str]
    constants: dict[str, Any]
    writers: dict[str, Callable[[Any], Any]]
    readers: list[Callable[[Any], Any]]
    row: Callable[..., Any]


@lru_cache(maxsize=256)
def _prepared(statement: Any, dialect: sa.Dialect) -> _Prepared:
    def as_it_is(value: Any) -> Any:
        return value

    compiled, columns = statement.compile(dialect=dialect), statement.exported_columns
    parameters = {name: parameter for parameter, name in compiled.bind_names.items()}
    types = {name: parameter.type.dialect_impl(dialect) for name, parameter in parameters.items()}
    # Only SQLite has no dates and no booleans of its own.
    readers = [
        dialect.name == "sqlite" and c.type.dialect_impl(dialect).result_processor(dialect, None)
        for c in columns
    ]
    return _Prepared(
        text=compiled.string,
        order=compiled.positiontup,
        constants={name: p.value for name, p in parameters.items() if not p.required},
        writers={name: kind.bind_processor(dialect) or as_it_is for name, kind in types.items()},
        readers=[read or as_it_is for read in readers],
        row=namedtuple("Row", columns.keys(), rename=True),
    )


def pieces(connection: sa.Connection, table: sa.Table) -> Iterator[tuple[int, int]]:
    """Ranges, ends included, of the first column of a table's key. Each fits in memory."""
    first, *_ = table.primary_key
    edge = sa.select(first).order_by(first).offset(_PIECE).limit(1)
    low = -(2**31)
    while (high := connection.scalar(edge.where(first >= low))) is not None:
        yield low, high
        low = high + 1
    yield low, 2**31 - 1


def piece_of(connection: sa.Connection, table: sa.Table, low: int, high: int) -> Table:
    """The rows of one of a table's `pieces`, in order of its primary key."""
    first, *_ = key = table.primary_key
    return read(connection, sa.select(table).where(first.between(low, high)).order_by(*key))
