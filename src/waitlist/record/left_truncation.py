"""Whether a list seems to lack those who left it before some day. An import then asks."""

from datetime import date

import numpy as np

from waitlist.domain.table import DATE, Dates, Floats, Ints, Table

#: Seeing none of 8 expected removals happens by chance once in 3,000 lists.
_LEAST_EXPECTED = 8
#: The share of the expected removals that may still be seen, as of patients listed again.
_MOST_SEEN = 0.15


def first_day_covered(listings: Table, until: date | Dates) -> date | None:
    """That day, for listings that are followed `until` another; None if there seems to be none.

    An extract of everyone on the list since some day holds earlier listings only if they lasted,
    so it shows years of waiting with hardly a removal. This finds the likeliest such change in the
    rate of removal, and gives it if listings begun later show that many were to be expected.
    """
    removed = ~np.isnat(listings["removed_on"])
    if removed.sum() < _LEAST_EXPECTED:
        return None
    start = listings["listed_on"].astype(np.int64)
    last_day = np.fmax(np.asarray(until, DATE), listings["listed_on"])
    end = np.where(removed, listings["removed_on"], last_day).astype(np.int64)

    days, before = np.unique(np.sort(end[removed]), return_index=True)
    time_before = _time_since(start, days) - _time_since(end, days)
    after, time_after = removed.sum() - before, (end - start).sum() - time_before
    rate_before, rate_after = before / time_before.clip(1), after / time_after.clip(1)
    fit = before * np.log(rate_before.clip(1e-300)) + after * np.log(rate_after)
    plausible = (rate_before < _MOST_SEEN * rate_after) & (before <= after) & (time_after > 0)
    if not plausible.any():
        return None
    change = np.where(plausible, fit, -np.inf).argmax()

    later = start >= days[change]
    waits, ended = np.sort((end - start)[later]), np.sort((end - start)[later & removed])
    hazard = np.append(0, np.cumsum(1 / (len(waits) - np.searchsorted(waits, ended))))
    unwatched = (np.minimum(end, days[change]) - start)[~later]
    expected = hazard[np.searchsorted(ended, unwatched)].sum()
    if expected < max(_LEAST_EXPECTED, before[change] / _MOST_SEEN):
        return None
    day: date = np.datetime64(int(days[change]) - 1, "D").item()
    return day


def _time_since(moments: Ints, days: Ints) -> Floats:
    """For each of `days`, the total time from the earlier of `moments` to that day."""
    moments = np.sort(moments)
    passed = np.searchsorted(moments, days)
    return np.asarray(passed * days - np.append(0, np.cumsum(moments))[passed], dtype=float)
