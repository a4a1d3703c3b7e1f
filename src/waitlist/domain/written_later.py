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

    A cause of death is blank for everyone who waits. A flag such as `died` is the same for all of
    them, which a marker of grave illness may also be. The marker is told apart because those who
    have it leave quickly, and by more than one outcome. The total days waited are filled in for
    everyone, and give away when each listing ended.
    """
    cause, missing = from_any_donor(history.cause), is_missing(values)
    waiting = cause == 0
    if waiting.all() or missing.all():
        return False
    if waiting.sum() >= _FEWEST_EXPECTED and missing[waiting].all():
        return True
    if values.dtype == NUMBER and _tells_the_wait(history, values, ~waiting & ~missing):
        return True
    codes = np.full(len(values), 0)
    codes[~missing] = 1 + factorize(values[~missing])[0]
    filled_in = codes != np.bincount(codes[waiting], minlength=1).argmax()
    return _hardly_any_wait(history, filled_in) or _all_end_alike(cause, filled_in)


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


def _hardly_any_wait(history: History, filled_in: Bools) -> bool:
    """Given how long these listings last, some should have been made too lately to have ended."""
    listings = history.listings
    room = np.sort(days_between(listings["listed_on"], listings["followed_until"]))
    expected = np.searchsorted(room, history.days[filled_in]).sum() / len(room)
    return _too_few(np.count_nonzero(history.cause[filled_in] == 0), expected)


def _all_end_alike(cause: Ints, filled_in: Bools) -> bool:
    """This also shows in a look back, where some of those who then waited have ended since."""
    ended = cause[(cause > 0) & filled_in]
    if not len(ended):
        return False
    commonest = np.bincount(ended).argmax()
    expected = len(ended) * np.mean(cause[cause > 0] != commonest)
    return _too_few(np.count_nonzero(ended != commonest), expected)


def _too_few(observed: int | np.integer, expected: float | np.floating) -> bool:
    return bool(expected >= _FEWEST_EXPECTED and observed < _SHARE_OF_EXPECTED * expected)
