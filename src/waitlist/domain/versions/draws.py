"""Which stored update an incoming one speaks of.

An update is identified by its listing, date, second and `draw`. The draw counts updates that share
the other three, in the order in which they were written.
"""

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.extract import UNTIMED
from waitlist.domain.table import Column, Ints, Table, is_missing, rank_in_run, run_starts
from waitlist.domain.versions.precedence import Versions, repeats

IDENTITY = ("key", "date", "second", "draw")

_KEY_BITS, _DAY_BITS, _SECOND_BITS, _DRAW_BITS = 22, 17, 17, 7  # the parts of a slot
MOST_LISTINGS = (1 << _KEY_BITS) - 2
MOST_DRAWS = 1 << _DRAW_BITS
EARLIEST_DATE = np.datetime64("1900-01-01")


def slot_of(updates: Table) -> Ints:
    """One integer per update that sorts by listing and then by time."""
    return _first_slot(updates["key"], updates["date"], updates["second"]) + updates["draw"]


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
    arriving = np.bincount(np.cumsum(starts))[np.cumsum(starts)]
    held = _draws_held(stored, moment)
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
    second = np.nan_to_num(withdrawals.get("second"), nan=UNTIMED).astype(np.int64)
    first = _first_slot(withdrawals["key"], withdrawals["date"], second)
    whole_day = typed & (second == UNTIMED)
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


def _first_slot(key: Column, day: Column, second: Column) -> Ints:
    days = (day - EARLIEST_DATE).astype(np.int64)
    return ((((key << _DAY_BITS) + days) << _SECOND_BITS) + second - UNTIMED) << _DRAW_BITS


def _draws_held(stored: Versions, moment: Ints) -> Ints:
    slots = stored.slot[run_starts(stored.slot)]
    return np.searchsorted(slots, moment + MOST_DRAWS) - np.searchsorted(slots, moment)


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
