"""Why a candidate's scores or forecast deserve doubt, whatever the model."""

from collections.abc import Mapping

import numpy as np

from waitlist.domain.fields import ANNOUNCES_OUTCOME, LABS
from waitlist.domain.history import History
from waitlist.domain.recertification import Recertification
from waitlist.domain.scores import ADOLESCENT_FROM
from waitlist.domain.table import DATE, TEXT, Bools, Table, Texts, pick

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
    }


def as_flags(doubts: Mapping[str, Bools], more: Texts | None = None) -> Texts:
    """Each row's reasons, then its text in `more`, joined by "; "."""
    flags = np.full(len(next(iter(doubts.values()))), "", dtype=TEXT)
    for reason, rows in doubts.items():
        flags[rows] += f"{reason}; "
    if more is not None:
        flags += more
    return np.array([text.removesuffix("; ") for text in flags], dtype=TEXT)
