"""Which of two statements about one fact stands.

- A value fills a place that was never filled, and a blank changes nothing.
- A different value replaces the stored one only if its extract is no older than the last extract
  that stated the stored value.
- A value that a person corrected or withdrew never comes back. One that an extract corrected comes
  back only with an extract that is later, by its date or by what else it knows.
- What a person types always stands. Taking back an ending does not rule out a later one.
"""

from collections.abc import Callable, Mapping
from datetime import date
from functools import cached_property

import attrs
import numpy as np

from waitlist.domain.fields import BOOKKEEPING, EXCEPTION_UNTIL, FORMER_IDS, LAB_NOTES
from waitlist.domain.table import (
    DATE,
    Bools,
    Column,
    Dates,
    Ints,
    Table,
    blank,
    is_missing,
    run_starts,
)

#: Columns that are part of another column's value: "<0.2" is not 0.2.
_PARTS = {"outcome": ("removed_on",), "exception": (EXCEPTION_UNTIL,)}
_PARTS |= {lab: notes[:1] for lab, notes in LAB_NOTES.items()}
#: Columns that describe another column's value, and change only when it does.
_REMARKS: dict[str, tuple[str, ...]] = {"outcome": ("removal_code",), "patient_id": (FORMER_IDS,)}
_REMARKS |= {lab: notes[1:] for lab, notes in LAB_NOTES.items()}
_NOT_VALUES = {
    *BOOKKEEPING,
    *(name for group in (*_PARTS.values(), *_REMARKS.values()) for name in group),
}

#: Two reports of one ending differ by no more than this.
_HEARD_WITHIN = np.timedelta64(7, "D")

#: Gives the date of the last extract that covered each of some rows, if late enough to matter.
Confirmed = Callable[[Table], Dates]

#: An `Authority.knows` that is past every batch.
EVERY_BATCH = 2**31


def value_names(rows: Table) -> list[str]:
    """The columns that state facts, as opposed to placing or describing them."""
    return [name for name in rows.names if name not in _NOT_VALUES]


def says_something(rows: Table) -> Bools:
    filled = [~is_missing(rows[name]) for name in value_names(rows)]
    return np.asarray(np.logical_or.reduce([np.zeros(len(rows), dtype=bool), *filled]))


@attrs.frozen
class Authority:
    """What stands behind a statement: the date of its extract, or a person who typed it."""

    extracted_on: date
    typed: bool = False
    #: The extract has no date of its own and is only taken to be current.
    presumed: bool = False
    #: The last batch whose news the extract repeats, and which it therefore does not precede.
    knows: int = 0


@attrs.frozen(eq=False)
class Versions:
    """Every stored version of some rows, in order of `slot` (one per row) and then of `batch`."""

    rows: Table
    slot: Ints
    batch: Ints
    #: The extract date of each version, and whether a person typed it.
    extracted_on: Dates
    typed: Bools

    def latest(self, slots: Ints) -> Ints:
        """The position of the last version of each of `slots`, or -1."""
        found = np.searchsorted(self.slot, slots, side="right") - 1
        return np.where(np.append(self.slot, -1)[found] == slots, found, -1)

    @cached_property
    def current(self) -> "Versions":
        """The last version of each row."""
        return self.take(np.roll(run_starts(self.slot), -1))

    def of(self, keys: Ints) -> "Versions":
        """Those of some listings."""
        return self.take(np.isin(self.rows["key"], keys))

    def take(self, rows: Column) -> "Versions":
        marks: tuple[Column, ...] = (self.slot, self.batch, self.extracted_on, self.typed)
        return Versions(self.rows.take(rows), *(mark[rows] for mark in marks))

    def extended(self, rows: Table, slots: Ints, authority: Authority) -> "Versions":
        """These versions, followed by `rows` as the latest of their `slots`."""
        if not len(slots):
            return self
        both = Versions(
            Table.concat([self.rows, rows]),
            np.append(self.slot, slots),
            np.append(self.batch, np.full(len(slots), EVERY_BATCH)),
            np.append(self.extracted_on, np.full(len(slots), authority.extracted_on, DATE)),
            np.append(self.typed, np.full(len(slots), authority.typed)),
        )
        return both.take(np.argsort(both.slot, kind="stable")) if len(self.slot) else both


@attrs.frozen(eq=False)
class Merged:
    """What became of each incoming row, and the new versions of those that were news."""

    to_store: Table
    new: Bools
    changed: Bools
    #: The row had a value that lost to the stored one.
    overruled: Bools


@attrs.frozen(eq=False)
class Claims:
    """Incoming rows, which fill distinct `slots`, beside the `stored` versions."""

    stored: Versions
    incoming: Table
    slots: Ints
    #: By column, the rows whose value is to be taken back.
    withdrawn: Mapping[str, Bools] = attrs.field(factory=dict)
    #: By column, the rows whose sender says that theirs is the later value.
    revised: Mapping[str, Bools] = attrs.field(factory=dict)

    @cached_property
    def latest(self) -> Ints:
        return self.stored.latest(self.slots)

    @cached_property
    def repeated(self) -> Bools:
        """Which rows say nothing that the store does not."""
        same = self.latest >= 0
        if same.any():
            for name in self._names:
                stored = self.stored.rows.select([name, *_PARTS.get(name, ())]).take(self.latest)
                same &= ~self._contradicts(self.incoming, stored, name, slice(None))
        return same

    @property
    def knows(self) -> int:
        """See `Authority.knows`. What brings a new row is past every batch."""
        if (self.latest < 0).any():
            return EVERY_BATCH
        agreed = self.latest[self.repeated]
        return int(self.stored.batch[agreed[~self.stored.typed[agreed]]].max(initial=0))

    def merge(self, authority: Authority, confirmed: Confirmed | None) -> Merged:
        """Lay the rows over the stored ones. `confirmed` dates the last extract to cover rows."""
        new = self.latest < 0
        changed, overruled = np.zeros((2, len(new)), dtype=bool)
        rows = np.flatnonzero(~new & ~self.repeated)
        if not len(rows):
            return Merged(self.incoming.take(new), new, changed, overruled)

        incoming, slots = self.incoming.take(rows), self.slots[rows]
        past = self.stored.take(np.isin(self.stored.slot, slots))
        merged = self.stored.rows.take(self.latest[rows])
        merged = merged.assign(**incoming.select(BOOKKEEPING).columns)
        confirmed_on = confirmed(incoming) if confirmed else blank(len(rows), DATE)
        for name in self._names:
            value = [name, *_PARTS.get(name, ())]
            accepted = differs = self._contradicts(incoming, merged, name, rows)
            if not differs.any():
                continue
            if not authority.typed:
                prevails = _prevails(past, incoming.select(value), slots, value, authority)
                prevails &= ~(confirmed_on > np.datetime64(authority.extracted_on))
                prevails |= _never_filled(past, slots, name)
                if name in self.revised:
                    prevails |= self.revised[name][rows]
                accepted = differs & prevails
            for column in (*value, *_REMARKS.get(name, ())):
                if column in incoming or column in merged:
                    dtype = (merged if column in merged else incoming)[column].dtype
                    both = incoming.get(column, dtype), merged.get(column, dtype)
                    merged = merged.assign(**{column: np.where(accepted, *both)})
            changed[rows] |= accepted
            overruled[rows] |= differs & ~accepted
        to_store = Table.concat([self.incoming.take(new), merged.take(changed[rows])])
        order = np.argsort(np.append(np.flatnonzero(new), np.flatnonzero(changed)), kind="stable")
        return Merged(to_store.take(order), new, changed, overruled)

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys([*value_names(self.incoming), *self.withdrawn]))

    def _contradicts(self, claims: Table, stored: Table, name: str, rows: Ints | slice) -> Bools:
        different = differ(claims, stored, [name, *_PARTS.get(name, ())])
        stated = ~is_missing(claims.get(name)[different])
        if name in self.withdrawn:
            stated |= self.withdrawn[name][rows][different]
        different[different] = stated
        return different


def repeats(incoming: Table, stored: Table) -> Bools:
    """Which incoming rows say nothing that the stored row beside them does not."""
    same = np.ones(len(incoming), dtype=bool)
    for name in value_names(incoming):
        same &= is_missing(incoming[name]) | ~differ(incoming, stored, [name])
    return same


def differ(one: Table, other: Table, names: list[str]) -> Bools:
    """Which rows differ in any of `names`. Two missing values are alike."""
    different = np.zeros(max(len(one), len(other)), dtype=bool)
    for name in names:
        if name in one and name in other:
            left, right = one[name], other[name]
            unequal = left != right  # which None never is to None, but NaN is to NaN
            different |= (
                unequal if left.dtype == object else unequal & ((left == left) | (right == right))
            )
        elif name in one or name in other:
            different |= ~is_missing((one if name in one else other)[name])
    return different


def overlaid(earlier: Table, later: Table, slot_of: Callable[[Table], Ints]) -> Table:
    """The rows of both in order of slot, keeping the later where both fill one."""
    if not len(later):
        return earlier
    both = Table.concat([earlier, later])
    _, from_end = np.unique(slot_of(both)[::-1], return_index=True)
    return both.take(len(both) - 1 - from_end)


def _never_filled(past: Versions, slots: Ints, name: str) -> Bools:
    return ~np.isin(slots, past.slot[~is_missing(past.rows.get(name))])


def _prevails(
    past: Versions, claims: Table, slots: Ints, value: list[str], authority: Authority
) -> Bools:
    """Whether each claim would replace the latest of the `past` versions of its slot."""
    first = run_starts(past.slot)
    starts, position = np.flatnonzero(first), np.arange(len(first))
    order = np.argsort(slots)
    claim_of = order[np.cumsum(first) - 1]

    set_here = first | differ(past.rows, past.rows.select(value).take(position - 1), value)
    last_set, held_before = np.empty(len(slots), np.int64), np.empty(len(slots), bool)
    last_set[order] = np.maximum.reduceat(np.where(set_here, position, -1), starts)
    held = ~differ(past.rows, claims.take(claim_of), value)
    held_before[order] = np.logical_or.reduceat(held, starts)

    extracted_on, stated_on = np.datetime64(authority.extracted_on), past.extracted_on[last_set]
    later = (extracted_on > stated_on) & (not authority.presumed)
    later |= authority.knows >= past.batch[last_set]
    prevails = (extracted_on >= stated_on) & (~held_before | (later & ~past.typed[last_set]))
    if value[-1] in ("removed_on", "died_on"):
        ended, last_ended = past.rows.get(value[-1], DATE), blank(len(slots), DATE)
        last_ended[order] = np.fmax.reduceat(ended, starts)
        taken_back = past.typed[last_set] & np.isnat(ended[last_set])
        prevails |= taken_back & (claims.get(value[-1], DATE) > last_ended + _HEARD_WITHIN)
    return np.asarray(prevails)
