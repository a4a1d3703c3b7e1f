"""The fastest ways in and out of PostgreSQL, through psycopg."""

from collections.abc import Iterator, Mapping
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

from waitlist.domain.table import TEXT, Column, Table
from waitlist_adapters.sql.arrays import dtypes_of, quoted
from waitlist_adapters.sql.database import driver_of
from waitlist_adapters.sql.tables import day_number


def read(connection: sa.Connection, query: sa.Select[Any], given: Mapping[str, Any]) -> Table:
    """Fetch each column of numbers as one string of doubles, so that no value becomes an object."""
    compiled = _by_column(query, connection.dialect)
    given = {name: day_number(v) if isinstance(v, date) else v for name, v in given.items()}
    with driver_of(connection).cursor(binary=True) as cursor:
        # A prepared plan that suited a new store would go on scanning it as it grows.
        cursor.execute(compiled.string, compiled.construct_params(given), prepare=False)
        fetched = cursor.fetchone()
    return Table(
        {
            name: np.array(values or [], TEXT)
            if dtype == TEXT
            else np.frombuffer(values or b"", ">f8").astype(float).astype(dtype)
            for (name, dtype), values in zip(dtypes_of(query).items(), fetched, strict=True)
        }
    )


@lru_cache(maxsize=64)
def _by_column(query: sa.Select[Any], dialect: sa.Dialect) -> SQLCompiler:
    """Aggregates take a sorted subquery's rows in order, where nothing else is done to them."""
    aggregates = [
        f'array_agg("{name}")'
        if dtype == TEXT
        else f"""string_agg(float8send(coalesce("{name}"::float8, 'NaN')), '')"""
        for name, dtype in dtypes_of(query).items()
    ]
    rows = query.offset(sa.literal_column("0")).subquery()  # so that it is planned on its own
    return sa.select(*map(sa.literal_column, aggregates)).select_from(rows).compile(dialect=dialect)


def copy(
    connection: sa.Connection, table: sa.Table, names: list[str], chunks: Iterator[Table]
) -> None:
    import polars as pl

    def series(name: str, column: Column) -> pl.Series:
        kind = table.c[name].type
        if isinstance(kind, sa.LargeBinary):
            return "\\x" + pl.Series(column.tolist(), dtype=pl.Binary).bin.encode("hex")
        if column.dtype == TEXT:
            return pl.Series(column.tolist(), dtype=pl.String)
        numbers = pl.Series(column, nan_to_null=True)
        return numbers if isinstance(kind, sa.Double) else numbers.cast(pl.Int64)

    statement = f"COPY {table.name} ({quoted(names)}) FROM STDIN (FORMAT csv)"
    with driver_of(connection).cursor() as cursor, cursor.copy(statement) as stream:
        for chunk in chunks:
            frame = pl.DataFrame({name: series(name, chunk[name]) for name in names})
            stream.write(frame.write_csv(include_header=False))
