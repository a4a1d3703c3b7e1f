"""Which of two statements about one fact stands.

- A value fills a place that was never filled, and a blank changes nothing.
- A different value replaces the stored one only if its extract is no older than the last extract
  that stated the stored value.
- A value that was corrected or withdrawn does not come back with an extract of the same date, nor
  with one whose date is only presumed, nor with any if a person typed the correction.
- What a person types always stands.
"""

from collections.abc import Mapping
from datetime import date

import attrs
import numpy as np

from waitlist.domain.fields import BOOKKEEPING, LAB_NOTES
from waitlist.domain.table import (
    DATE,
    Bools,
    Column,
    Dates,
    Ints,
    Table,
    blank,
    is_missing,
    pick,
    run_starts,
)

#: Columns that are part of another column's value: "<0.2" is not 0.2.
_PARTS = {"outcome": ("removed_on",)} | {lab: notes[:1] for lab, notes in LAB_NOTES.items()}
#: Columns that describe another column's value, and change only when it does.
_REMARKS = {"outcome": ("removal_code",)} | {lab: notes[1:] for lab, notes in LAB_NOTES.items()}
_NOT_VALUES = {
    *BOOKKEEPING,
    *(name for group in (*_PARTS.values(), *_REMARKS.values()) for name in group),
}


@attrs.frozen
class Authority:
    """What stands behind a statement: the date of its extract, or a person who typed it."""

    extracted_on: date
    typed: bool = False
    #: The extract has no date of its own and is only taken to be current.
    presumed: bool = False


@attrs.frozen(eq=False)
class Versions:
    """Every stored version of some rows, in order of `slot` (one per row) and then of batch."""

    rows: Table
    slot: Ints
    #: The extract date of each version, and whether a person typed it.
    extracted_on: Dates
    typed: Bools

    def latest(self, slots: Ints) -> Ints:
        """The position of the last version of each of `slots`, or -1."""
        found = np.searchsorted(self.slot, slots, side="right") - 1
        return np.where(found >= np.searchsorted(self.slot, slots), found, -1)

    @property
    def current(self) -> "Versions":
        """The last version of each row."""
        return self.take(np.roll(run_starts(self.slot), -1))

    def take(self, rows: Column) -> "Versions":
        return Versions(
            self.rows.take(rows), self.slot[rows], self.extracted_on[rows], self.typed[rows]
        )

    def extended(self, rows: Table, slots: Ints, authority: Authority) -> "Versions":
        """These versions, followed by `rows` as the latest of their `slots`."""
        both = Versions(
            Table.concat([self.rows, rows]),
            np.append(self.slot, slots),
            np.append(self.extracted_on, np.full(len(slots), authority.extracted_on, DATE)),
            np.append(self.typed, np.full(len(slots), authority.typed)),
        )
        return both.take(np.argsort(both.slot, kind="stable"))


@attrs.frozen(eq=False)
class Merged:
    """Each incoming row laid over its stored one, and what that did."""

    rows: Table
    new: Bools
    changed: Bools
    #: The row had a value that lost to the stored one.
    overruled: Bools

    @property
    def to_store(self) -> Table:
        return self.rows.take(self.new | self.changed)


def merge(
    stored: Versions,
    incoming: Table,
    slots: Ints,
    authority: Authority,
    confirmed_on: Dates,
    *,
    withdrawn: Mapping[str, Bools] | None = None,
    revised: Mapping[str, Bools] | None = None,
) -> Merged:
    """Lay `incoming`, whose rows fill distinct `slots`, over the `stored` versions.

    `confirmed_on` is the latest extract that covered each row. By column, `withdrawn` marks the
    rows whose value is to be taken back, and `revised` those whose sender says it is the later.
    """
    latest = stored.latest(slots)
    new = latest < 0
    changed, overruled = np.zeros((2, len(slots)), dtype=bool)
    if new.all():
        return Merged(incoming, new, changed, overruled)

    withdrawn, revised = withdrawn or {}, revised or {}
    merged = {name: pick(column, latest) for name, column in stored.rows.columns.items()}
    merged |= incoming.select(BOOKKEEPING).columns
    for name in [n for n in dict.fromkeys([*incoming.names, *withdrawn]) if n not in _NOT_VALUES]:
        value = [name, *_PARTS.get(name, ())]
        stated = ~is_missing(incoming.get(name)) | withdrawn.get(name, False)
        differs = stated & differ(incoming, Table(merged), value)
        accepted = differs.copy()
        contested = np.flatnonzero(differs & ~(new | revised.get(name, False) | authority.typed))
        if contested.size:
            accepted[contested] = _prevails(
                stored,
                incoming.select(value).take(contested),
                slots[contested],
                value,
                authority,
                confirmed_on[contested],
            )
        for column in (*value, *_REMARKS.get(name, ())):
            if accepted.any() and (column in incoming or column in merged):
                dtype = (merged[column] if column in merged else incoming[column]).dtype
                before = merged[column] if column in merged else blank(len(slots), dtype)
                merged[column] = np.where(accepted, incoming.get(column, dtype), before)
        changed |= accepted & ~new
        overruled |= differs & ~accepted
    return Merged(Table(merged), new, changed, overruled)


def repeats(incoming: Table, stored: Table) -> Bools:
    """Which incoming rows say nothing that the stored row beside them does not."""
    same = np.ones(len(incoming), dtype=bool)
    for name in set(incoming.names) - _NOT_VALUES:
        same &= is_missing(incoming[name]) | ~differ(incoming, stored, [name])
    return same


def differ(one: Table, other: Table, names: list[str]) -> Bools:
    """Which rows differ in any of `names`. Two missing values are alike."""
    different = np.zeros(max(len(one), len(other)), dtype=bool)
    for name in names:
        if name in one and name in other:
            left, right = one[name], other[name]
            different |= (left != right) & ~(is_missing(left) & is_missing(right))
        elif name in one or name in other:
            different |= ~is_missing((one if name in one else other)[name])
    return different


def _prevails(
    stored: Versions,
    claims: Table,
    slots: Ints,
    value: list[str],
    authority: Authority,
    confirmed_on: Dates,
) -> Bools:
    """Whether each claim, which differs from its slot's latest version, replaces it."""
    past = stored.take(np.isin(stored.slot, slots))
    first = run_starts(past.slot)
    starts, position = np.flatnonzero(first), np.arange(len(first))
    order = np.argsort(slots)
    claim_of = order[np.cumsum(first) - 1]

    previous = np.where(first, -1, position - 1)
    before = Table(
        {name: pick(past.rows[name], previous) for name in past.rows.select(value).names}
    )
    set_here = differ(past.rows, before, value)
    last_set = np.empty(len(slots), dtype=np.int64)
    last_set[order] = np.maximum.reduceat(np.where(set_here, position, -1), starts)
    held_before = np.empty(len(slots), dtype=bool)
    held = set_here & ~differ(past.rows, claims.take(claim_of), value)
    held_before[order] = np.logical_or.reduceat(held, starts)

    extracted_on, stated_on = np.datetime64(authority.extracted_on), past.extracted_on[last_set]
    revives = held_before & (
        (extracted_on == stated_on) | past.typed[last_set] | authority.presumed
    )
    return (last_set < 0) | ((extracted_on >= np.fmax(stated_on, confirmed_on)) & ~revives)
