"""Joining and thinning rows that have been read."""

from collections.abc import Sequence

import numpy as np

from waitlist.domain.problems import Problems
from waitlist.domain.table import Bools, Column, Ints, Table, is_missing
from waitlist.record.fingerprints import fingerprints, first_of_each, is_repeated

REPEATED_ROWS = "exact repeat of another row"

#: The columns that say where a row came from, for messages.
PLACE = ("file", "line")

#: The columns that say whose an update is and when it holds.
_MOMENT = ("listing_id", "patient_id", "date", "second")

#: The column that holds each row's seconds ahead of UTC, until `zones.on_one_clock` takes it away.
OFFSET = "_offset"


def group_numbers(table: Table, names: Sequence[str]) -> Ints:
    """For each row, the first row that equals it in the named columns. Missing equals missing."""
    _, first, group = np.unique(fingerprints(table, names), return_index=True, return_inverse=True)
    return first[group]


def has_values(table: Table) -> Bools:
    """Which rows say anything beyond whose they are, when and from where."""
    return table.filled(table.drop(*_MOMENT, *PLACE, OFFSET).names)


def without_repeats(table: Table, problems: Problems) -> Table:
    """Less each row that a later row repeats exactly, so that the last word stays the last."""
    repeated, facts = is_repeated(fingerprints(table, _MOMENT)), table.drop(*PLACE, "table")
    repeated[repeated] = ~first_of_each(fingerprints(facts.take(repeated), facts.names)[::-1])[::-1]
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


def in_dispute(column: Column, groups: Ints) -> Bools:
    """Every row of each group whose values disagree. A blank agrees with anything."""
    differs = (column != column[first_known(column, groups)]) & ~is_missing(column)
    return np.isin(groups, groups[differs])
