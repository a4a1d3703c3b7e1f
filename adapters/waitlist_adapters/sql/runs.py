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
from waitlist_adapters.sql import bulk, chain, compact_runs
from waitlist_adapters.sql.encoding import unaltered
from waitlist_adapters.sql.packing import pack_inputs, paired, unpack_inputs
from waitlist_adapters.sql.tables import RUN, SLOTS, chances, forecasts, listings, runs

_PACKED = ("input_numbers", "input_texts")
_RUNS = chain.stamped(RUN, runs)
_WHOLE_RUNS = _RUNS.where(runs.c.whole_list)
_SOME_RUNS = _RUNS.where(bulk.among(runs.c.id, "ids"))

_given, _its_run = forecasts.alias("given"), runs.alias("its_run")
_STANDING_RUN = (
    sa.select(_given.c.run)
    .join(_its_run, _its_run.c.id == _given.c.run)
    .where(_given.c.key == listings.c.key, _its_run.c.look_back.is_not(True))
    .order_by(_its_run.c.on_date.desc(), _its_run.c.batch.desc(), _its_run.c.id.desc())
    .limit(1)
)
_STANDING = sa.select(
    listings.c.key, _STANDING_RUN.scalar_subquery().cast(sa.Double).label("run")
).where(bulk.among(listings.c.key, "keys"))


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
    } | {f"day_{slot}": day for slot, day in zip(SLOTS, run.days, strict=False)}
    given = run.candidates.assign(**inputs)
    by_day = {name: values.ravel() for name, values in run.chances.items()}
    by_day |= {"key": keys.repeat(len(days)), "day": np.tile(days, len(keys))}
    parts = {forecasts: given, chances: compact_runs.with_waiting(Table(by_day))}
    stored = compact_runs.compacted(connection, given, parts[chances], run.days)
    salts = chain.salts_of(connection, keys)
    number = chain.append(connection, RUN, stamp, header, parts, salts, stored)
    return _entry(header | {"id": number}, stamp)


def read_runs(
    connection: sa.Connection, ids: Sequence[int] | None = None, *, whole_list: bool = False
) -> list[RunEntry]:
    rows = connection.execute(chain.numbered(_WHOLE_RUNS if whole_list else _RUNS, RUN, ids))
    return [
        _entry(row._asdict() | {"look_back": _is_look_back(row)}, chain.stamp_of(row))
        for row in rows
    ]


def read_forecasts(
    connection: sa.Connection,
    *,
    runs: Sequence[int] | None = None,
    keys: Ints | None = None,
    inputs: bool = False,
) -> Table:
    asked = {"run": None if runs is None else np.array(runs, dtype=int), "key": keys}
    asked = {name: values for name, values in asked.items() if values is not None}
    rows, by_day = compact_runs.read(connection, _queries(tuple(asked), inputs), **asked).values()

    numbers, run = np.unique(rows["run"], return_inverse=True)
    headers = connection.execute(_SOME_RUNS, {"ids": numbers.tolist()}).all()
    about = Table(
        {
            "run_id": numbers,
            "on": np.array([header.on_date for header in headers], dtype=DATE),
            "model_id": np.array([header.model for header in headers], dtype=float),
            "batch": np.array([header.batch for header in headers], dtype=np.int64),
            "in_sample": np.array([header.in_sample for header in headers], dtype=bool),
            "look_back": np.array([_is_look_back(header) for header in headers], dtype=bool),
        }
    )
    table = about.take(run).assign(
        **rows.select(["source", "listing_id"]).columns,
        **rows.drop("source", "listing_id", "run", "flags", *_PACKED).columns,
        **_by_day(by_day, rows),
        flags=rows["flags"],
    )
    if not inputs:
        return table
    names = np.array([header.input_names for header in headers], dtype=object)[run]
    with unaltered():
        return Table({**table.columns, **_inputs(names, rows).drop(*table.names).columns})


def read_standing(connection: sa.Connection, keys: Ints, *, inputs: bool = False) -> Table:
    """Each listing's forecast for the latest day, leaving look-backs aside."""
    standing = bulk.read(connection, _STANDING, keys=keys)
    standing = standing.take(~np.isnan(standing["run"]))
    numbers = standing["run"].astype(np.int64)
    rows = read_forecasts(
        connection, runs=np.unique(numbers).tolist(), keys=standing["key"], inputs=inputs
    )
    return rows.take(np.isin(paired(rows["run_id"], rows["key"]), paired(numbers, standing["key"])))


@cache
def _queries(narrowed_by: tuple[str, ...], inputs: bool) -> compact_runs.Queries:
    wanted = [bulk.among(forecasts.c[name], name) for name in narrowed_by]
    found = compact_runs.queries(*wanted, inputs=inputs)
    named = found.own.add_columns(listings.c.source, listings.c.listing_id)
    return found._replace(own=named.where(listings.c.key == forecasts.c.key))


def _by_day(found: Table, rows: Table) -> dict[str, Column]:
    """The chances `found`, as one column per outcome and day that any of the `rows` has."""
    row = np.searchsorted(paired(rows["run"], rows["key"]), paired(found["run"], found["key"]))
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


def _is_look_back(row: sa.Row[Any]) -> bool:
    """Format 0001 recorded only the time of a run, in UTC. A day ends last at UTC-12."""
    if row.look_back is None:
        return bool((chain.stamp_of(row).at - timedelta(hours=12)).date() > row.on_date)
    return bool(row.look_back)


def _entry(header: dict[str, Any], stamp: Stamp) -> RunEntry:
    return RunEntry(
        id=header["id"],
        on=header["on_date"],
        batch=header["batch"],
        model_id=header["model"],
        days=tuple(json.loads(header["days"])),
        in_sample=header["in_sample"],
        whole_list=header["whole_list"],
        look_back=header["look_back"],
        listings=header["listings"],
        stamp=stamp,
    )
