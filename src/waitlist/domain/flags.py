"""Why a candidate's scores or forecast deserve doubt, whatever the model."""

from collections.abc import Mapping

import numpy as np

from waitlist.domain.fields import ANNOUNCES_OUTCOME, AS_TYPED, LABS, SI_PER_US_UNIT, TIMED
from waitlist.domain.history import History
from waitlist.domain.recertification import Recertification
from waitlist.domain.scores import ADOLESCENT_FROM
from waitlist.domain.state import last_recorded
from waitlist.domain.table import DATE, TEXT, Bools, Ints, Table, Texts, days_between, pick
from waitlist.domain.versions.draws import alike, jumps

_DIALYSIS_COUNTS_FOR_DAYS = 7

#: MELD 3.0 reads each lab only within these limits, so a bound beyond one loses nothing.
_READ_WITHIN = {
    "bilirubin": (1, np.inf),
    "inr": (1, np.inf),
    "creatinine": (1, 3),
    "sodium": (125, 137),
    "albumin": (1.5, 3.5),
}


def score_doubts(state: Table) -> dict[str, Bools]:
    """Why each row has no MELD 3.0, or only an inexact one."""
    child = state["age"] < ADOLESCENT_FROM
    adult_without_sex = np.isnan(state["female"]) & np.isnan(state["meld3"]) & ~child
    doubts = {"no MELD under age 12": child, "no sex recorded": adult_without_sex}
    doubts |= {f"no {lab}": np.isnan(state.get(lab)) for lab in LABS}
    for lab, (least, most) in _READ_WITHIN.items():
        if (bound := f"{lab}_bound") in state:
            doubts[f"{lab} is below the value shown"] = (state[bound] < 0) & (state[lab] > least)
            doubts[f"{lab} is above the value shown"] = (state[bound] > 0) & (state[lab] < most)
    return doubts


def record_doubts(state: Table, history: History) -> dict[str, Bools]:
    """What is stale in each row of `state`, which describes the same listing of `history`."""
    newest_lab = np.fmin.reduce([state[f"{lab}_age"] for lab in LABS])
    omitted = state["dialysis_age"] - newest_lab > _DIALYSIS_COUNTS_FOR_DAYS
    dropped = history.listings.get("dropped_on", DATE) <= state["on"]
    last = history.last_update(np.arange(len(history)), state["on"])
    return {
        "labs overdue": state["lab_age"] > Recertification().interval(state),
        "dialysis not restated with the latest labs": (state["dialysis"] == 1) & omitted,
        "missing from the latest full extract": dropped,
        "transplant or removal is pending": pick(history.updates.get(ANNOUNCES_OUTCOME), last) == 1,
        **_value_doubts(state, history.updates, history.first_update[:-1], last),
    }


def _value_doubts(state: Table, updates: Table, first: Ints, last: Ints) -> dict[str, Bools]:
    """Values in use that may be in another unit, or that hide what a person typed."""
    doubts = {}
    for lab in updates.select(SI_PER_US_UNIT).names:
        latest = last_recorded(updates, lab, first, last)
        earlier = last_recorded(updates, lab, first, latest - 1)
        doubts[f"{lab} jumped by the factor between its units"] = jumps(
            lab,
            updates.select([lab, "date"]).pick(latest),
            updates.select([lab, "date"]).pick(earlier),
        )
    for name, as_typed in AS_TYPED.items():
        if as_typed in updates:
            typed = updates.select([as_typed, "date"]).pick(
                last_recorded(updates, as_typed, first, last)
            )
            same_day = days_between(typed["date"], state["on"]) == state[f"{name}_age"]
            differs = (typed[as_typed] != TIMED) & ~alike(typed[as_typed], state[name])
            doubts[f"a draw of the same day hides the {name} that was typed"] = same_day & differs
    return doubts


def as_flags(doubts: Mapping[str, Bools], more: Texts | None = None) -> Texts:
    """Each row's reasons, then its text in `more`, joined by "; "."""
    flags = np.full(len(next(iter(doubts.values()))), "", dtype=TEXT)
    for reason, rows in doubts.items():
        flags[rows] += f"{reason}; "
    if more is not None:
        flags += more
    return np.array([text.removesuffix("; ") for text in flags], dtype=TEXT)
