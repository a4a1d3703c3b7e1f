"""Moving whole columns in and out of tables, with no object per row."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import cache, lru_cache
from itertools import chain
from operator import call
from typing import Any, NamedTuple

import attrs
import numpy as np
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from waitlist.domain.table import NUMBER, Column, Ints, Table, blank, is_missing
from waitlist_adapters.sql.database import driver_of
from waitlist_adapters.sql.tables import as_stored, dtypes_of

_CHUNK = 20_000
_FETCHED = 2_000
_SPARE = 1.25
_FEW = 10
_INDEX_CACHE_KIB = 256_000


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
    """`Table.concat`, but keeping no part once it is copied, since fresh memory is slow."""
    stack = Stack(fetched)
    for part in parts:
        stack.add(part)
    return stack.table


@attrs.define(eq=False)
class Stack:
    """A table that grows by parts, each of which is copied into spare room."""

    #: About how many rows of the database the parts come from, if that is known.
    fetched: int = 0
    #: The first rows of each column are filled, and the rest are room.
    _columns: dict[str, Column] = attrs.field(init=False, factory=dict)
    _filled: int = attrs.field(init=False, default=0)
    _added: int = attrs.field(init=False, default=0)

    @property
    def table(self) -> Table:
        return Table(self._columns).take(slice(self._filled))

    def add(self, part: Table) -> None:
        filled, end, room = self._filled, self._filled + len(part), len(Table(self._columns))
        if not filled and (len(part) or not self._columns):
            self._columns, self._filled, self._added = dict(part.columns), end, 1
        if not filled or not len(part):
            return
        self._added += 1
        if end > room:
            room = int(end * max(2, _SPARE * self.fetched / (self._added * _FETCHED)))
            self._columns = {n: _with_room(c, room) for n, c in self.table.columns.items()}
        columns = self._columns
        for name in dict.fromkeys([*columns, *part.names]):
            if name not in columns:
                columns[name] = _with_room(blank(filled, part[name].dtype), room)
            values = part[name] if name in part else blank(len(part), columns[name].dtype)
            if (dtype := np.result_type(values, columns[name])) != columns[name].dtype:
                columns[name] = _with_room(columns[name][:filled].astype(dtype), room)
            columns[name][filled:end] = values
        self._filled = end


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
    writers = {
        n: p.type.dialect_impl(dialect).bind_processor(dialect) for n, p in parameters.items()
    }
    # Only SQLite has no dates and no booleans of its own.
    readers = [
        dialect.name == "sqlite" and c.type.dialect_impl(dialect).result_processor(dialect, None)
        for c in columns
    ]
    return _Prepared(
        text=compiled.string,
        order=compiled.positiontup,
        constants={name: p.value for name, p in parameters.items() if not p.required},
        writers={name: write or as_it_is for name, write in writers.items()},
        readers=[read or as_it_is for read in readers],
        row=namedtuple("Row", columns.keys(), rename=True),
    )


def insert(connection: sa.Connection, table: sa.Table, rows: Table) -> None:
    """Append `rows`, whose columns are all columns of `table`."""
    if not len(rows):
        return
    rows = Table({n: as_stored(c) for n, c in rows.columns.items() if not is_missing(c).all()})
    parts = (rows.take(slice(start, start + _CHUNK)) for start in range(0, len(rows), _CHUNK))
    if connection.dialect.name == "sqlite":
        places = ", ".join("?" * len(rows.names))
        statement = f"INSERT INTO {table.name} ({_quoted(rows.names)}) VALUES ({places})"
        with _in_bulk(connection, table) if len(rows) > _CHUNK else nullcontext():
            for chunk in parts:  # SQLite stores NaN as NULL
                columns = (column.tolist() for column in chunk.columns.values())
                driver_of(connection).executemany(statement, zip(*columns, strict=True))
    elif connection.dialect.driver == "psycopg" and len(rows) > _FEW:
        _copy(connection, table, rows.names, parts)
    else:
        for chunk in parts:
            connection.execute(_untyped_insert(table), list(chunk.records()))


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


def pieces(connection: sa.Connection, table: sa.Table) -> Iterator[tuple[int, int]]:
    """Ranges, ends included, of the first column of a table's key. Each fits in memory."""
    first, *_ = table.primary_key
    edge = sa.select(first).order_by(first).offset(_CHUNK).limit(1)
    low = -(2**31)
    while (high := connection.scalar(edge.where(first >= low))) is not None:
        yield low, high
        low = high + 1
    yield low, 2**31 - 1


def piece_of(connection: sa.Connection, table: sa.Table, low: int, high: int) -> Table:
    """The rows of one of a table's `pieces`, in order of its primary key."""
    first, *_ = key = table.primary_key
    return read(connection, sa.select(table).where(first.between(low, high)).order_by(*key))
