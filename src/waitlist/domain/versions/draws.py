"""Which stored update an incoming one speaks of.

An update is identified by its listing, date, second and `draw`. The draw counts updates that share
the other three, in the order in which they were written.
"""

from collections.abc import Sequence

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import UNTIMED
from waitlist.domain.fields import AS_TYPED, LAB_NOTES, LABS, UPDATE_FIELDS
from waitlist.domain.source import unit_jumps
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Column,
    Floats,
    Ints,
    Table,
    days_between,
    is_missing,
    rank_in_run,
    run_starts,
)
from waitlist.domain.versions.precedence import Authority, Claims, Versions, repeats

IDENTITY = ("key", "date", "second", "draw")

_KEY_BITS, _DAY_BITS, _SECOND_BITS, _DRAW_BITS = 22, 17, 17, 7  # the parts of a slot
MOST_LISTINGS = (1 << _KEY_BITS) - 2
MOST_DRAWS = 1 << _DRAW_BITS
EARLIEST_DATE = np.datetime64("1900-01-01")

#: Over a longer time, a patient's own course can look like a change of unit.
_JUMP_WITHIN_DAYS = 90
#: Fewer labs than this could be equal in two draws by chance.
_LABS_THAT_IDENTIFY = 3


def slot_of(updates: Table) -> Ints:
    """One integer per update that sorts by listing and then by time."""
    return _first_slot(updates["key"], updates["date"], updates["second"]) + updates["draw"]


def moment_of(rows: Table) -> Ints:
    """The slot of the first draw at each row's moment."""
    second = np.nan_to_num(rows.get("second"), nan=UNTIMED).astype(np.int64)
    return _first_slot(rows["key"], rows["date"], second)


def day_of(rows: Table) -> Ints:
    """The first slot of each row's day."""
    return moment_of(rows.select(["key", "date"]))


def alike(one: Floats, other: Floats) -> Bools:
    """Which values are the same but for rounding, as after a change of unit."""
    return np.asarray(abs(one - other) <= 0.005 * abs(other))


def jumps(lab: str, later: Table, earlier: Table) -> Bools:
    """Which values of a lab differ from the one before by about the factor between its units."""
    soon = days_between(earlier["date"], later["date"]) <= _JUMP_WITHIN_DAYS
    return soon & unit_jumps(lab, later[lab], earlier[lab])


def placed(incoming: Table, stored: Versions, *, typed: bool) -> Table:
    """Sort `incoming` and give each row the `second` and `draw` of the update it states.

    Draws pair off in order. Where fewer arrive than are stored, one that repeats a stored draw is
    that draw, and the others correct the last ones, which are those that scores use.
    """
    second = np.nan_to_num(incoming.get("second"), nan=UNTIMED).astype(np.int64)
    if typed:
        second = _or_last_of_day(incoming, second, stored)
    moment = _first_slot(incoming["key"], incoming["date"], second)
    incoming = incoming.assign(second=second)
    if (np.diff(moment) < 0).any():
        order = np.argsort(moment, kind="stable")
        incoming, moment = incoming.take(order), moment[order]

    starts = run_starts(moment)
    draw = rank_in_run(starts)
    if len(draw) and draw.max() >= MOST_DRAWS:
        raise InvalidValue(
            f"a listing has more than {MOST_DRAWS} updates on {incoming['date'][draw.argmax()]} "
            "that no time of day tells apart; add the time to their dates"
        )
    arriving = np.bincount(run := np.cumsum(starts))[run]
    held = draws_held(stored, moment)
    short = np.flatnonzero(arriving < held)
    draw[short] += (held - arriving)[short]
    if not typed and short.size:
        draw[short] = _repeated(incoming.take(short), moment[short], draw[short], stored)
    return incoming.assign(draw=draw)


def withdrawn_slots(withdrawals: Table, stored: Versions, *, typed: bool) -> Ints:
    """The slot that each withdrawal speaks of, or -1 if nothing is stored there.

    That is the last draw of its moment to have had the field. A person who gives no time means
    the last such draw of the day that still has it.
    """
    first = moment_of(withdrawals)
    whole_day = typed & (first == day_of(withdrawals))
    end = first + np.where(whole_day, MOST_DRAWS << _SECOND_BITS, MOST_DRAWS)
    if typed:
        stored = stored.current

    slots = np.full(len(withdrawals), -1)
    for field in set(withdrawals["field"]):
        asked = withdrawals["field"] == field
        holding = np.append(-1, stored.slot[~is_missing(stored.rows.get(field))])
        found = holding[np.searchsorted(holding, end[asked]) - 1]
        slots[asked] = np.where(found >= first[asked], found, -1)
    return slots


def withdraw(stored: Versions, slots: Ints, fields: Column, authority: Authority) -> Table:
    """New versions of the rows stored at `slots[i]`, with `fields[i]` made blank."""
    found = stored.latest(slots) >= 0
    distinct, row = np.unique(slots[found], return_inverse=True)
    marks = {}
    for field in set(fields[found]):
        marks[field] = np.isin(np.arange(len(distinct)), row[fields[found] == field])
        if field in AS_TYPED:
            marks[AS_TYPED[field]] = marks[field]
    identity = stored.rows.select(IDENTITY).take(stored.latest(distinct))
    return Claims(stored, identity, distinct, marks).merge(authority, None).to_store


def without_refuted(incoming: Table, stored: Versions) -> tuple[Table, Bools]:
    """`incoming` less the values that a person replaced or withdrew, in any draw of their day.

    The array marks the rows that lost one.
    """
    lost = np.zeros(len(incoming), dtype=bool)
    typed = np.flatnonzero(stored.typed & ~run_starts(stored.slot))
    if not len(typed):
        return incoming, lost
    before, after = stored.rows.take(typed - 1), stored.rows.take(typed)
    now, days = stored.rows.take(stored.latest(stored.slot[typed])), day_of(before)
    first, end = np.searchsorted(slot_of(incoming), [days, days + (MOST_DRAWS << _SECOND_BITS)])
    change = np.repeat(np.arange(len(typed)), end - first)
    row = first[change] + rank_in_run(run_starts(change))
    for name in incoming.select(UPDATE_FIELDS).names:
        if incoming[name].dtype == NUMBER:
            old, given = before.get(name)[change], incoming[name][row]
            refuted = (old != after.get(name)[change]) & ~alike(given, now.get(name)[change])
            if len(wrong := row[refuted & alike(given, old)]):
                marked = np.isin(np.arange(len(incoming)), wrong)
                incoming, lost = (
                    incoming.blanked([name, *LAB_NOTES.get(name, ())], marked),
                    lost | marked,
                )
    return incoming, lost


def redated_draws(new: Table, absent: Table) -> Table:
    """Withdrawals of the stored draws, `absent` from a file, whose labs it has at a `new` time."""

    def panels(rows: Table) -> list[tuple[object, ...]]:
        labs = np.array([rows.get(lab) for lab in LABS])
        telling = (~np.isnan(labs)).sum(axis=0) >= _LABS_THAT_IDENTIFY
        return list(zip(np.where(telling, rows["key"], -1), *np.nan_to_num(labs), strict=True))

    absent = absent.take(np.isin(absent["key"], new["key"]))
    given = {
        panel for panel in panels(new.take(np.isin(new["key"], absent["key"]))) if panel[0] != -1
    }
    return every(LABS, absent.take(np.array([panel in given for panel in panels(absent)], bool)))


def every(fields: Sequence[str], rows: Table) -> Table:
    """Withdrawals of each of `fields` from each of `rows`."""
    repeated = rows.select(IDENTITY).take(np.arange(len(rows)).repeat(len(fields)))
    return repeated.assign(field=np.resize(np.array(fields, dtype=TEXT), len(repeated)))


def _first_slot(key: Column, day: Column, second: Column) -> Ints:
    days = (day - EARLIEST_DATE).astype(np.int64)
    return ((((key << _DAY_BITS) + days) << _SECOND_BITS) + second - UNTIMED) << _DRAW_BITS


def draws_held(stored: Versions, moment: Ints) -> Ints:
    """How many draws the store has at each moment."""
    last = np.append(stored.slot, -1)[np.searchsorted(stored.slot, moment + MOST_DRAWS) - 1]
    return np.asarray((last - moment + 1).clip(0))


def _or_last_of_day(incoming: Table, second: Ints, stored: Versions) -> Ints:
    """A typed update with no time joins the day's last draw, so that it takes effect."""
    day = _first_slot(incoming["key"], incoming["date"], np.full(len(second), UNTIMED))
    last = np.searchsorted(stored.slot, day + (MOST_DRAWS << _SECOND_BITS)) - 1
    joins = (second == UNTIMED) & (last >= np.searchsorted(stored.slot, day))
    return np.where(joins, np.append(stored.rows["second"], UNTIMED)[last], second)


def _repeated(incoming: Table, moment: Ints, draw: Ints, stored: Versions) -> Ints:
    """Move each row to a stored draw that it repeats, unless two rows would then share one."""
    moved = draw.copy()
    for candidate in range(draw.max() + 1):
        latest = stored.latest(moment + candidate)
        moved[(latest >= 0) & repeats(incoming, stored.rows.take(latest))] = candidate
    clashes = moment[1:][np.diff(moment + moved) <= 0]
    return np.where(np.isin(moment, clashes), draw, moved)
