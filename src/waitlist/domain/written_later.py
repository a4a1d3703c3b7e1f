"""Recognise target leakage: a kept column that is filled in only once a listing has ended."""

import numpy as np

from waitlist.domain.history import History
from waitlist.domain.outcomes import from_any_donor
from waitlist.domain.state import person_on
from waitlist.domain.table import (
    NUMBER,
    Bools,
    Column,
    Floats,
    Ints,
    blank,
    days_between,
    factorize,
    is_missing,
    run_starts,
)

#: A count is too low for chance if at least this many were expected, and it is under this share.
_FEWEST_EXPECTED, _SHARE_OF_EXPECTED = 7, 0.05
#: A value is tested on its own if this share of the listings has it.
_COMMON_SHARE = 0.01
#: Under proportional hazards, a correlation this high with the wait needs a hazard ratio above 5
#: for each standard deviation. That of MELD 3.0 for death is about 3.
_MOST_CORRELATION = 0.8
#: A dated value counts as one of the listing if it is from these first days at risk.
_FIRST_DAYS = 90


def at_listing(history: History, values: Column) -> Column:
    """From `values`, one for each update, each listing's first in its first days at risk.

    A file of labs may repeat a listing's outcome on every row, and this finds it. Later values are
    passed over, as a test that is done only in a last illness rightly foretells the end. For
    those who still wait any value counts, since it shows that the column needs no outcome.
    """
    listing, on = history.updates["listing"], history.updates["date"]
    early = on < np.minimum(history.entry + _FIRST_DAYS, history.end)[listing]
    rows = np.flatnonzero((early | (history.cause == 0)[listing]) & ~is_missing(values))
    rows = rows[run_starts(listing[rows])]
    first = blank(len(history), values.dtype)
    first[listing[rows]] = values[rows]
    return first


def follows_outcome(history: History, values: Column) -> bool:
    """Whether `values`, one for each listing, were written with its outcome in hand.

    Some value then rules out a way in which a listing can stand: nobody with a cause of death
    still waits, and nobody whose status is "died" had a transplant. A marker of grave illness is
    told apart because those who have it leave quickly, and by more than one outcome. The total
    days waited rule out nothing, but give away when each listing ended.
    """
    cause, missing = from_any_donor(history.cause), is_missing(values)
    waiting = cause == 0
    if waiting.all() or missing.all():
        return False
    if waiting.sum() >= _FEWEST_EXPECTED and missing[waiting].all():
        return True
    if values.dtype == NUMBER and _tells_the_wait(history, values, ~waiting & ~missing):
        return True
    groups = _groups(values, waiting)
    # Each further group is a further chance of a false alarm, so more must have been expected.
    fewest_expected = _FEWEST_EXPECTED + np.log(len(groups))
    return any(
        expected >= fewest_expected and observed < _SHARE_OF_EXPECTED * expected
        for group in groups
        for observed, expected in (_still_waiting(history, group), _ending_otherwise(cause, group))
    )


def _groups(values: Column, waiting: Bools) -> list[Bools]:
    """The listings with each common value, and those with any but the usual ones of the waiting.

    The latter joins values that are each rare, such as donors' ages or causes of death in words.
    """
    codes, missing = np.zeros(len(values), int), is_missing(values)
    codes[~missing] = 1 + factorize(values[~missing])[0]
    counts = np.bincount(codes)
    of_waiting = np.bincount(codes[waiting], minlength=len(counts))
    common = np.flatnonzero(counts >= max(_FEWEST_EXPECTED, _COMMON_SHARE * len(codes)))
    usual = of_waiting >= max(_FEWEST_EXPECTED, _COMMON_SHARE * waiting.sum())
    usual[of_waiting.argmax()] = True
    return [~usual[codes], *(codes == code for code in common)]


def _tells_the_wait(history: History, values: Floats, ended: Bools) -> bool:
    """Whether a number follows the length of the wait more closely than any prognosis could.

    Ranks find the wait on any scale. Allowing for the day and the age at listing finds it within
    the year or the age at removal. The correlation must pass the limit by three standard errors.
    """
    listings, days, values = history.listings, history.days[ended], values[ended]
    age = np.nan_to_num(person_on(listings, listings["listed_on"])["age"][ended])
    known = np.column_stack([np.ones(len(age)), listings["listed_on"][ended].astype(float), age])
    freedom = len(days) - known.shape[1] - 2
    if freedom < 1:
        return False
    rank, wait = (np.searchsorted(np.sort(each), each) for each in (values, days))
    closest = max(_correlation(values, days, known), _correlation(rank, wait, known[:, :1]))
    return bool(closest > np.tanh(np.arctanh(_MOST_CORRELATION) + 3 / freedom**0.5))


def _correlation(one: Column, other: Column, known: Floats) -> float:
    """The size of the partial correlation, or 0 if the `known` columns explain either."""
    both = np.column_stack([one, other]).astype(float)
    left = both - known @ np.linalg.lstsq(known, both)[0]
    if np.any(left.std(axis=0) <= 1e-9 * abs(both).max(axis=0)):
        return 0
    return float(abs(np.corrcoef(left.T)[0, 1]))


def _still_waiting(history: History, group: Bools) -> tuple[int, float]:
    """How many wait, and how many should, being listed too lately to have lasted as these do."""
    listings = history.listings
    room = np.sort(days_between(listings["listed_on"], listings["followed_until"]))
    expected = np.searchsorted(room, history.days[group]).sum() / len(room)
    return int(np.sum(history.cause[group] == 0)), expected


def _ending_otherwise(cause: Ints, group: Bools) -> tuple[int, float]:
    """How many ended by other than the group's commonest outcome, and how many should have.

    This also shows in a look back, where some of those who then waited have ended since.
    """
    ended = cause[(cause > 0) & group]
    commonest = np.bincount(ended, minlength=1).argmax()
    return int(np.sum(ended != commonest)), len(ended) * np.mean(cause[cause > 0] != commonest)
