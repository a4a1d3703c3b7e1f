"""Data-quality flags: why a candidate's scores or forecast need care, whatever the model."""

from collections.abc import Mapping

import numpy as np

from waitlist.domain.dialysis import WINDOW_DAYS
from waitlist.domain.fields import ANNOUNCES_OUTCOME, LABS, SI_PER_US_UNIT, recorded
from waitlist.domain.history import History
from waitlist.domain.recertification import Recertification
from waitlist.domain.scores import score_flags
from waitlist.domain.state import last_recorded
from waitlist.domain.table import TEXT, Bools, Ints, Table, Texts, days_between, pick

HELD = "an import has a question about this patient"

#: Over a longer time, a patient's own course can look like a change of unit.
_JUMP_WITHIN_DAYS = 90


def data_quality_flags(state: Table, history: History) -> dict[str, Bools]:
    """Every flag of each listing of `history`, whose row of `state` has all its scores."""
    return _record_flags(state, history) | score_flags(state)


def _record_flags(state: Table, history: History) -> dict[str, Bools]:
    """What is stale or in question."""
    newest_lab = np.fmin.reduce([state[f"{lab}_age"] for lab in LABS])
    omitted = state["dialysis_age"] - newest_lab > WINDOW_DAYS
    dropped = recorded(history.listings, "dropped_on") <= state["on"]
    last = history.last_update(np.arange(len(history)), state["on"])
    return {
        HELD: recorded(history.listings, "is_held") == 1,
        "labs overdue": state["lab_age"] > Recertification().interval(state),
        "dialysis not restated with the latest labs": (state["dialysis"] == 1) & omitted,
        "missing from the latest full extract": dropped,
        "transplant or removal is pending": pick(recorded(history.updates, ANNOUNCES_OUTCOME), last)
        == 1,
        **_unit_flags(history.updates, history.first_update[:-1], last),
    }


def _unit_flags(updates: Table, first: Ints, last: Ints) -> dict[str, Bools]:
    """Values in use that may be in another unit."""
    flags = {}
    for lab in updates.select(SI_PER_US_UNIT).names:
        latest = last_recorded(updates, lab, first, last)
        earlier = last_recorded(updates, lab, first, latest - 1)
        draws = updates.select([lab, "date"])
        flags[f"{lab} jumped by the factor between its units"] = jumps(
            lab, draws.pick(latest), draws.pick(earlier)
        )
    return flags


def jumps(lab: str, later: Table, earlier: Table) -> Bools:
    """Which values of a lab are nearer to a change of unit than to any course of the illness.

    That is a change by over half of the factor between the lab's units, within a few months.
    """
    least = SI_PER_US_UNIT[lab] / 2
    soon = days_between(earlier["date"], later["date"]) <= _JUMP_WITHIN_DAYS
    return soon & ((later[lab] > earlier[lab] * least) | (earlier[lab] > later[lab] * least))


def as_flags(reasons: Mapping[str, Bools], more: Texts | None = None) -> Texts:
    """Each row's reasons, then its text in `more`, joined by "; "."""
    flags = np.full(len(next(iter(reasons.values()))), "", dtype=TEXT)
    for reason, rows in reasons.items():
        flags[rows] += f"{reason}; "
    if more is not None:
        flags += more
    return np.array([text.removesuffix("; ") for text in flags], dtype=TEXT)


def joined(*flags: Texts) -> Texts:
    """Several columns of flags as one."""
    return np.array(["; ".join(filter(None, row)) for row in zip(*flags, strict=True)], TEXT)
