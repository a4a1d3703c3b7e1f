"""Joining and thinning rows that have been read."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from waitlist.domain.problems import Problems
from waitlist.domain.table import (
    TEXT,
    Bools,
    Column,
    Ints,
    Table,
    factorize,
    is_missing,
    run_starts,
)

REPEATED_ROWS = "exact repeat of another row"

#: The columns that say where a row came from, for messages.
PLACE = ("file", "line")

#: The columns that say whose an update is and when it holds.
_MOMENT = ("listing_id", "patient_id", "date", "second")

#: The column that holds each row's seconds ahead of UTC, until `zones.on_one_clock` takes it away.
OFFSET = "_offset"


def group_numbers(table: Table, names: Sequence[str]) -> Ints:
    """For each row, the first row that equals it in the named columns. Missing equals missing."""
    columns = enumerate(table.select(names).columns.values())
    keys = pl.DataFrame({str(at): _numbered(c) if c.dtype == TEXT else c for at, c in columns})
    if not keys.width:
        return np.zeros(len(table), dtype=np.int64)
    first = keys.with_row_index("#").select(pl.col("#").first().over(keys.columns))
    return first.to_series().cast(pl.Int64).to_numpy()


def has_values(table: Table) -> Bools:
    """Which rows say anything beyond whose they are, when and from where."""
    return table.filled(table.drop(*_MOMENT, *PLACE, OFFSET).names)


def without_repeats(table: Table, problems: Problems) -> Table:
    """Less each row that a later row repeats exactly, so that the last word stays the last."""
    repeated = np.zeros(len(table), dtype=bool)
    if len(table) and len(crowded := _sharing_a_day(table)):
        backwards, facts = crowded[::-1], table.drop(*PLACE, "table")
        first = group_numbers(facts.take(backwards), facts.names)
        repeated[backwards] = first != np.arange(len(first))
    return problems.leave_out(table, repeated, REPEATED_ROWS)


def coalesce(table: Table, groups: Ints) -> Table:
    """One row for each of `group_numbers`, with the first value of each column that it has."""
    leaders = groups == np.arange(len(groups))
    if leaders.all():
        return table
    columns = table.columns.items()
    return Table({name: column[first_known(column, groups)[leaders]] for name, column in columns})


def first_known(column: Column, groups: Ints) -> Ints:
    """For each row, the first row of its group that has a value, or else the group's first."""
    known = np.flatnonzero(~is_missing(column))[::-1]
    origin = np.arange(len(column))
    origin[groups[known]] = known
    return origin[groups]


def _sharing_a_day(table: Table) -> Ints:
    """The rows that may have the owner and date of another. A false match does no harm."""
    mixed = table["date"].astype(np.int64)
    for owner in table.select(["listing_id", "patient_id"]).columns.values():
        mixed += _numbered(owner) << 20
    order = np.argsort(mixed, kind="stable")
    again = np.flatnonzero(np.diff(mixed[order]) == 0)
    return np.union1d(order[again], order[again + 1])


def _numbered(texts: Column) -> Ints:
    """Rows of one listing mostly lie together, so only the first of each run is looked up."""
    starts = np.flatnonzero(run_starts(texts))
    return factorize(texts[starts])[0].repeat(np.diff(starts, append=len(texts)))
