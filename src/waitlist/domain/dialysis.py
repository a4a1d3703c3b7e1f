"""Whether a candidate counts as on dialysis, from the treatments that they had.

That takes treatments on two days, or 24 hours of continuous filtration, in the seven days before a
creatinine was drawn. Where both have a time of day, the seven days go by the clock. Otherwise they
are the day of the draw and the six before it.
"""

import numpy as np

from waitlist.domain.events import CONTINUOUS_DIALYSIS
from waitlist.domain.moments import SECONDS_PER_DAY, UNTIMED, day_of
from waitlist.domain.table import Bools, Ints, Table, days_between, find_sorted, run_starts

WINDOW_DAYS = 7
_LEAST_DAYS, _LEAST_HOURS = 2, 24
_SECONDS_PER_HOUR = 3600


def on_dialysis(treatments: Table, draws: Table) -> Bools:
    """The rule for each draw, which has `key`, `date` and `second`. Treatments are events."""
    continuous = treatments.take(treatments["kind"] == CONTINUOUS_DIALYSIS.name)
    filtered = _seconds_filtered(continuous, draws) >= _LEAST_HOURS * _SECONDS_PER_HOUR
    return (_days_treated(treatments, draws) >= _LEAST_DAYS) | filtered


def _days_treated(treatments: Table, draws: Table) -> Ints:
    """On how many days of each draw's week a treatment began."""
    treatments = treatments.sorted_by(day_of(treatments))
    starts = np.flatnonzero(run_starts(day_of(treatments)))
    treated_days, drawn_on = day_of(treatments)[starts], day_of(draws)
    earliest = np.minimum.reduceat(treatments["second"], starts)
    latest = np.maximum.reduceat(treatments["second"], starts)
    timed = draws["second"] != UNTIMED

    between = np.searchsorted(treated_days, drawn_on) - np.searchsorted(
        treated_days, drawn_on - WINDOW_DAYS, side="right"
    )
    same_day = find_sorted(drawn_on, treated_days)
    before_the_draw = (same_day >= 0) & (~timed | (earliest[same_day] <= draws["second"]))
    week_ago = find_sorted(drawn_on - WINDOW_DAYS, treated_days)
    within_the_week = (week_ago >= 0) & timed & (latest[week_ago] > draws["second"])
    return np.asarray(between + before_the_draw + within_the_week)


def _seconds_filtered(runs: Table, draws: Table) -> Ints:
    """How long filtration ran in each draw's week. Runs that overlap count once."""
    if not len(runs):
        return np.zeros(len(draws), np.int64)
    began_at = np.maximum(runs["second"], 0)
    until_end = days_between(runs["date"], runs["ends_on"]) * SECONDS_PER_DAY
    until_end += np.nan_to_num(runs["ends_second"]) - began_at
    length = np.where(np.isnan(runs["value"]), until_end, runs["value"] * _SECONDS_PER_HOUR)
    start = day_of(runs) * SECONDS_PER_DAY + began_at
    stop = start + np.rint(np.nan_to_num(length)).astype(np.int64)

    order = np.argsort(start)
    start, stop = start[order], np.maximum.accumulate(stop[order])
    start[1:] = np.maximum(start[1:], stop[:-1])
    total = np.append(0, np.cumsum(stop - start))

    def filtered_by(instants: Ints) -> Ints:
        finished = np.searchsorted(stop, instants)
        running_since = np.append(start, np.iinfo(np.int64).max)[finished]
        return np.asarray(total[finished] + np.maximum(instants - running_since, 0))

    drawn_at = np.where(draws["second"] == UNTIMED, SECONDS_PER_DAY, draws["second"])
    end = day_of(draws) * SECONDS_PER_DAY + drawn_at
    return filtered_by(end) - filtered_by(end - WINDOW_DAYS * SECONDS_PER_DAY)
