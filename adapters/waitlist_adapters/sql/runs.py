"""Storing and reading scoring runs."""

import json
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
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
_RUNS = chain.stamped(RUN, runs)
_SOME_RUNS = _RUNS.where(bulk.among(runs.c.id, "ids"))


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
        "look_back": run.look_back,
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
    if ids is None:
        rows = connection.execute(_RUNS)
    else:
        rows = connection.execute(_SOME_RUNS, {"ids": [int(n) for n in ids if 0 < n < 2**31]})
    return [_entry(row._asdict(), chain.stamp_of(row)) for row in rows]


def read_forecasts(
    connection: sa.Connection, run_ids: Sequence[int] | None, keys: Ints | None, inputs: bool
) -> Table:
    asked = {"run": None if run_ids is None else np.array(run_ids, dtype=int), "key": keys}
    asked = {name: values for name, values in asked.items() if values is not None}
    of_forecasts, of_chances = _queries(tuple(asked), inputs)
    rows = _in_order(bulk.read(connection, of_forecasts, **asked))

    numbers, run = np.unique(rows["run"], return_inverse=True)
    headers = connection.execute(_SOME_RUNS, {"ids": numbers.tolist()}).all()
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
        **_by_day(bulk.read(connection, of_chances, **asked), rows),
        flags=rows["flags"],
    )
    if not inputs:
        return table
    names = np.array([header.input_names for header in headers], dtype=object)[run]
    return Table(dict(table.columns) | dict(_inputs(names, rows).drop(*table.names).columns))


@cache
def _queries(narrowed_by: tuple[str, ...], inputs: bool) -> tuple[sa.Select[Any], sa.Select[Any]]:
    """The queries for some forecasts and for their chances."""
    wanted = [bulk.among(forecasts.c[name], name) for name in narrowed_by]
    own = [column for column in forecasts.c if inputs or column.name not in _PACKED]
    named = sa.select(listings.c.source, listings.c.listing_id, *own)
    belongs = (chances.c.run == forecasts.c.run) & (chances.c.key == forecasts.c.key)
    return (
        named.where(listings.c.key == forecasts.c.key, *wanted),
        sa.select(chances).where(belongs, *wanted),
    )


def _in_order(rows: Table) -> Table:
    """Sorted here, because ORDER BY tempts SQLite to scan every run for one listing."""
    return rows.take(np.lexsort((rows["key"], rows["run"])))


def _by_day(found: Table, rows: Table) -> dict[str, Column]:
    """The chances `found`, as one column per outcome and day that any of the `rows` has."""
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
    look_back = header["look_back"]
    if look_back is None:  # format 0001 has only the time in UTC; the day ends last at UTC-12
        look_back = (stamp.at - timedelta(hours=12)).date() > header["on_date"]
    return RunEntry(
        look_back=look_back,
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
