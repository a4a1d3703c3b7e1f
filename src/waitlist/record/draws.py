"""Setting the values that stand side by side, with a row for each draw."""

from collections.abc import Sequence

import numpy as np

from waitlist.domain.fields import NOTES, value_names
from waitlist.domain.moments import moment_of, rows_at, slot_at, slot_of
from waitlist.domain.table import (
    Ints,
    Table,
    blank,
    distinct,
    rank_in_run,
    run_starts,
)

PLACE = ("key", "date", "second", "draw")


def with_notes(name: str) -> list[str]:
    return [name, *NOTES.get(name, ())]


def as_updates(parts: Sequence[Table]) -> Table:
    """Join tables that have the columns of `PLACE` and some values, in order of their slots.

    The values of one moment and draw share a row. Where two differ in one field, that of the later
    part moves on to the next draw.
    """
    parts = [part.sorted_by(slot_of(part)) for part in parts if len(part)]
    if not parts:
        return rows_at(np.empty(0, np.int64))
    slots = [slot_of(part) for part in parts]
    names = list(dict.fromkeys(name for part in parts for name in value_names(part)))
    if len(parts) == 1 and run_starts(slots[0]).all():
        return parts[0].select([*PLACE, *(n for name in names for n in with_notes(name))])

    fields = {name: _values_of(name, parts, slots) for name in names}
    taken = distinct(*(slot for slot, _ in fields.values()))
    columns = {}
    for slot, values in fields.values():
        rows = np.searchsorted(taken, slot)
        for name, column in values.columns.items():
            columns[name] = blank(len(taken), column.dtype)
            columns[name][rows] = column
    return rows_at(taken).assign(**columns)


def _values_of(name: str, parts: list[Table], slots: list[Ints]) -> tuple[Ints, Table]:
    """One field's values with its notes, each in a slot of its own."""
    having = [(part, slot) for part, slot in zip(parts, slots, strict=True) if name in part]
    values = Table.concat([part.select(with_notes(name)) for part, _ in having])
    slot = np.concatenate([slot for _, slot in having])
    rows = np.flatnonzero(values.filled([name]))
    rows = rows[np.argsort(slot[rows], kind="stable")]
    rows = rows[run_starts(slot[rows], values[name][rows])]
    slot, values = slot[rows], values.take(rows)
    if not run_starts(slot).all():
        place = rows_at(slot)
        moment = moment_of(place)
        # Each draw comes after the one before it, and no earlier than its own number.
        step = rank_in_run(run_starts(moment))
        first = slot_at(moment, np.zeros(len(moment), np.int64))
        ahead = np.maximum.accumulate(first + np.maximum(place["draw"] - step, 0)) - first
        slot = slot_at(moment, step + ahead)
    return slot, values


def tidied(updates: Table) -> Table:
    """Without the rows that have lost all their values, and with the draws numbered afresh."""
    updates = updates.take(updates.filled(value_names(updates)))
    return updates.assign(draw=rank_in_run(run_starts(moment_of(updates))))
