"""Storing and reading scoring runs."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.forecast import chance_column
from waitlist.domain.ledger import RunEntry, Stamp
from waitlist.domain.ports.store import NewRun
from waitlist.domain.table import DATE, Column, Ints, Table, run_starts
from waitlist_adapters.sql import bulk, chain
from waitlist_adapters.sql.packing import pack_inputs, unpack_inputs
from waitlist_adapters.sql.tables import RUN, chances, forecasts, listings, runs

_PACKED = ("input_numbers", "input_texts")


def add_run(connection: sa.Connection, run: NewRun, stamp: Stamp) -> RunEntry:
    keys, days = run.candidates["key"], np.array(run.days)
    input_names, inputs = pack_inputs(run.inputs)
    header = {
        "on_date": run.on,
        "batch": run.batch,
        "listings": len(keys),
        "model": run.model_id,
        "in_sample": run.in_sample,
        "whole_list": run.whole_list,
        "days": json.dumps(run.days),
        "input_names": input_names,
    }
    by_day = {name: values.ravel() for name, values in run.chances.items()}
    parts = {
        forecasts: run.candidates.assign(**inputs),
        chances: Table({"key": keys.repeat(len(days)), "day": np.tile(days, len(keys)), **by_day}),
    }
    number = chain.append(connection, RUN, stamp, header, parts, chain.salts_of(connection, keys))
    return _entry(header | {"id": number}, stamp)


def read_runs(connection: sa.Connection, ids: Sequence[int] | None) -> list[RunEntry]:
    query = chain.stamped(RUN, runs)
    if ids is not None:
        query = query.where(bulk.among(connection, runs.c.id, [n for n in ids if 0 < n < 2**31]))
    rows = connection.execute(query)
    return [_entry(row._asdict(), chain.stamp_of(row)) for row in rows]


def read_forecasts(
    connection: sa.Connection, run_ids: Sequence[int] | None, keys: Ints | None, inputs: bool
) -> Table:
    asked = {"run": run_ids, "key": keys}
    wanted = [bulk.among(connection, forecasts.c[n], v) for n, v in asked.items() if v is not None]
    own = [column for column in forecasts.c if inputs or column.name not in _PACKED]
    query = sa.select(listings.c.source, listings.c.listing_id, *own)
    query = query.where(listings.c.key == forecasts.c.key, *wanted)
    rows = _in_order(bulk.read(connection, query))

    numbers, run = np.unique(rows["run"], return_inverse=True)
    query = sa.select(runs).where(bulk.among(connection, runs.c.id, numbers))
    headers = connection.execute(query.order_by(runs.c.id)).all()
    about = Table(
        {
            "run_id": numbers,
            "on": np.array([header.on_date for header in headers], dtype=DATE),
            "model_id": np.array([header.model for header in headers], dtype=float),
            "batch": np.array([header.batch for header in headers], dtype=np.int64),
            "in_sample": np.array([header.in_sample for header in headers], dtype=bool),
        }
    )
    table = about.take(run).assign(
        **rows.drop("run", "flags", *_PACKED).columns,
        **_chances(connection, wanted, rows),
        flags=rows["flags"],
    )
    if not inputs:
        return table
    names = np.array([header.input_names for header in headers], dtype=object)[run]
    return Table(dict(table.columns) | dict(_inputs(names, rows).drop(*table.names).columns))


def _in_order(rows: Table) -> Table:
    """Sorted here, because ORDER BY tempts SQLite to scan every run for one listing."""
    return rows.take(np.lexsort((rows["key"], rows["run"])))


def _chances(
    connection: sa.Connection, wanted: list[sa.ColumnElement[bool]], rows: Table
) -> dict[str, Column]:
    """One column per outcome and day that any of the forecasts has."""
    belongs = (chances.c.run == forecasts.c.run) & (chances.c.key == forecasts.c.key)
    found = bulk.read(connection, sa.select(chances).where(belongs, *wanted))
    row = np.searchsorted((rows["run"] << 32) + rows["key"], (found["run"] << 32) + found["key"])
    columns = {}
    for day in np.unique(found["day"]):
        for outcome in found.drop("run", "key", "day").names:
            given = (found["day"] == day) & ~np.isnan(found[outcome])
            if given.any():
                column = columns[chance_column(outcome, day)] = np.full(len(rows), np.nan)
                column[row[given]] = found[outcome][given]
    return columns


def _inputs(names: Column, rows: Table) -> Table:
    """Unpack each stretch of rows whose models read the same inputs."""
    edges = [*np.flatnonzero(run_starts(names)), len(rows)]
    stretches = [
        unpack_inputs(names[start], *(rows[name][start:end] for name in _PACKED)).assign(
            key=rows["key"][start:end]
        )
        for start, end in pairwise(edges)
    ]
    return Table.concat(stretches)


def _entry(header: dict[str, Any], stamp: Stamp) -> RunEntry:
    return RunEntry(
        id=header["id"],
        on=header["on_date"],
        batch=header["batch"],
        model_id=header["model"],
        days=tuple(json.loads(header["days"])),
        in_sample=header["in_sample"],
        whole_list=header["whole_list"],
        listings=header["listings"],
        stamp=stamp,
    )
