"""What the team's pages say of a living donor's graft now, against waiting for a later one."""

import numpy as np

from waitlist.application.benefit.gain import Comparison
from waitlist.application.review.scored_list import ScoredList
from waitlist.domain.flags import joined
from waitlist.domain.ports.models import after_transplant_of
from waitlist.domain.table import Bools, Floats, Table


def gains_of(now: ScoredList, rows: Bools) -> Table:
    """The worklist's columns for some candidates, if the model knows life after transplant."""
    if not (comparison := _usual(now)):
        return Table()
    features = now.features.take(rows)
    gains = comparison.gains(features, with_range=False).select(["days_gained", "within_days"])
    return gains.assign(flags=joined(comparison.flags(features), now.forecasts["flags"][rows]))


def conversation(now: ScoredList) -> dict[str, Table]:
    """The `benefit` and `courses` of `CandidateDetails`, in which `row` is a place in `now`."""
    if not (comparison := _usual(now)):
        return {}
    rows, steps = np.arange(len(now)), comparison.steps
    transplanted, waiting = comparison.curves(now.features)
    crossing = crossing_day(steps, transplanted - waiting)
    courses = {"row": rows.repeat(len(steps)), "day": np.tile(steps, len(rows))}
    return {
        "benefit": comparison.stored(now.features).assign(row=rows, crossing_day=crossing),
        "courses": Table(
            courses | {"transplanted": transplanted.ravel(), "waiting": waiting.ravel()}
        ),
    }


def crossing_day(days: Floats, lead: Floats) -> Floats:
    """The day from which each row's `lead` stays at 0 or above; NaN if it ends below 0."""
    behind, rows = lead < 0, np.arange(len(lead))
    last = np.minimum(len(days) - 1 - behind[:, ::-1].argmax(axis=1), len(days) - 2)
    before, after = lead[rows, last], lead[rows, last + 1]
    crosses = (before < 0) & (after >= 0)
    part = before / np.where(crosses, before - after, 1)
    day = np.where(crosses, days[last] + part * np.diff(days)[last], 0)
    return np.where(behind[:, -1], np.nan, np.ceil(day))


def _usual(now: ScoredList) -> Comparison | None:
    knows = now.loaded and after_transplant_of(now.loaded.model)
    return Comparison.of(now.loaded) if knows else None
