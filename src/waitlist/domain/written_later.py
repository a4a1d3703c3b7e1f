"""Recognise target leakage: a column of a listing that is filled in only once it has ended."""

import numpy as np

from waitlist.domain.history import History
from waitlist.domain.outcomes import from_any_donor
from waitlist.domain.table import Bools, Column, Ints, days_between, factorize, is_missing

#: A count is too low for chance if at least this many were expected, and it is under this share.
_FEWEST_EXPECTED, _SHARE_OF_EXPECTED = 7, 0.05


def follows_outcome(history: History, values: Column) -> bool:
    """Whether `values`, one for each listing, were written with its outcome in hand.

    A cause of death is blank for everyone who waits. A flag such as `died` is the same for all of
    them, which a marker of grave illness may also be. The marker is told apart because those who
    have it leave quickly, and by more than one outcome.
    """
    cause, missing = from_any_donor(history.cause), is_missing(values)
    waiting = cause == 0
    if waiting.all() or missing.all():
        return False
    if waiting.sum() >= _FEWEST_EXPECTED and missing[waiting].all():
        return True
    codes = np.full(len(values), 0)
    codes[~missing] = 1 + factorize(values[~missing])[0]
    filled_in = codes != np.bincount(codes[waiting], minlength=1).argmax()
    return _hardly_any_wait(history, filled_in) or _all_end_alike(cause, filled_in)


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
