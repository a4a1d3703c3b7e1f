"""Whether a candidate counts as on dialysis, from the treatments that they had.

That takes two treatments, or 24 hours of continuous filtration, in the seven days that end with
the day of a creatinine.
"""

import numpy as np

from waitlist.domain.table import Bools, Dates, Ints, Table, distinct, rank_in_run, run_starts

#: The `test` under which treatments travel among results. The value is the hours, if continuous.
TREATMENT = "dialysis treatment"

#: The update column that repeats `dialysis` where the rule gave it, and nobody stated it.
DERIVED = "dialysis_derived"

WINDOW_DAYS = 7
_LEAST_TREATMENTS, _LEAST_HOURS = 2, 24
_LONGEST_HOURS = 366 * 24


def on_dialysis(treatments: Table, keys: Ints, days: Dates) -> Bools:
    """The rule for listing `keys[i]` on `days[i]`. Treatments of one day count once."""
    began, ends = _day_numbers(treatments["key"], treatments["date"]), _day_numbers(keys, days)
    treated_days = distinct(began)
    sessions = _sum_over_week(treated_days, np.ones(len(treated_days)), ends)

    continuous = treatments.take(treatments["value"] > 0)
    start = np.nan_to_num(continuous.get("second")) / 3600
    stop = start + np.minimum(continuous["value"], _LONGEST_HOURS)
    episode = np.repeat(np.arange(len(continuous)), np.ceil(stop / 24).astype(np.int64))
    day = rank_in_run(run_starts(episode))
    hours = np.minimum(stop[episode], 24 * (day + 1)) - np.maximum(start[episode], 24 * day)
    filtered_on = _day_numbers(continuous["key"], continuous["date"])[episode] + day
    order = np.argsort(filtered_on)
    filtered = _sum_over_week(filtered_on[order], hours[order], ends).round(6)
    return (sessions >= _LEAST_TREATMENTS) | (filtered >= _LEAST_HOURS)


def derive_dialysis(updates: Table, treatments: Table) -> tuple[Table, Bools]:
    """`updates`, in order of listing and time, with the rule applied; and which rows it changed.

    What a file or a person stated stands, and a stated yes holds for its own seven days.
    """
    before, derived = updates.get("dialysis"), updates.get(DERIVED)
    unstated = (before == derived) | (np.isnan(before) & np.isnan(derived))
    days = _day_numbers(updates["key"], updates["date"])
    stated_yes = _sum_over_week(days, (before == 1) & ~unstated, days) > 0
    treated = on_dialysis(treatments, updates["key"], updates["date"])
    measured = ~np.isnan(updates.get("creatinine"))
    ruled = np.where(measured & (treated | ~stated_yes), treated, np.nan)
    changed = unstated & (ruled != before) & ~(np.isnan(ruled) & np.isnan(before))
    columns = {"dialysis": before, DERIVED: derived}
    return updates.assign(**{n: np.where(changed, ruled, c) for n, c in columns.items()}), changed


def _day_numbers(keys: Ints, days: Dates) -> Ints:
    """Consecutive for the days of one listing, and far apart for different listings."""
    return (keys << 23) + days.astype(np.int64)


def _sum_over_week(days: Ints, amounts: np.ndarray, ends: Ints) -> np.ndarray:
    """The total of `amounts`, which fall on sorted `days`, in the week up to each of `ends`."""
    totals = np.append(0, np.cumsum(amounts))
    first, last = np.searchsorted(days, [ends - WINDOW_DAYS, ends], side="right")
    return np.asarray(totals[last] - totals[first])
