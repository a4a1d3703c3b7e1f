"""Who is in a cohort, in the terms in which the paper describes its own, and what it reports."""

from collections.abc import Sequence

import attrs
import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.landmarks import Landmarks
from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.table import Column, Table
from waitlist.research.baseline import BaselineRow, baseline_table
from waitlist.research.deepmash.protocol import DEEPHIT, FEATURES, FOREST, day_of


@attrs.frozen(kw_only=True)
class Outline:
    """Shares are of all listings unless named otherwise. None where it is not known."""

    listings: int
    women: float | None
    meld_mean: float | None
    meld_sd: float | None
    transplanted: float | None
    died: float | None
    censored: float | None = None
    #: The share of the transplants that came from a deceased donor.
    deceased_donor: float | None = None
    #: The share of the deaths and transplants that came in the first month.
    in_first_month: float | None = None


#: The paper's own figures. None of them is a result of ours.
PUBLISHED = {
    "source": "Punchhi et al., J Med Internet Res 2026;28:e68247",
    "srtr": Outline(
        listings=17_551,
        women=0.502,
        meld_mean=19.4,
        meld_sd=8.1,
        transplanted=0.546,
        died=0.256,
        censored=0.198,
        deceased_donor=0.938,
        in_first_month=0.25,
    ),
    "toronto": Outline(
        listings=167, women=0.461, meld_mean=22.1, meld_sd=6.6, transplanted=0.629, died=0.234
    ),
    "transplant_brier_at_12_months": {DEEPHIT: 0.206, FOREST: 0.228},
}


@attrs.frozen(eq=False)
class CohortDescription:
    flow: Table
    outline: Outline
    baseline: Sequence[BaselineRow]


def described(flow: Table, rows: Landmarks) -> CohortDescription:
    state = rows.features()
    died, transplanted = rows.cause == Cause.DEATH, rows.cause == Cause.TRANSPLANT
    groups = {"Died": died, "Transplanted": transplanted, "Censored": ~died & ~transplanted}
    meld = state["meld"][~np.isnan(state["meld"])]
    outcome = recorded(rows.history.listings, "outcome")
    outline = Outline(
        listings=len(rows),
        women=_mean(state["female"][~np.isnan(state["female"])]),
        meld_mean=_mean(meld),
        meld_sd=float(meld.std(ddof=1)) if len(meld) > 1 else None,
        transplanted=_mean(transplanted),
        died=_mean(died),
        censored=_mean(groups["Censored"]),
        deceased_donor=_mean(outcome[transplanted] != Outcome.LIVING_DONOR),
        in_first_month=_mean(rows.days[died | transplanted] <= day_of(1)),
    )
    return CohortDescription(flow, outline, baseline_table(state, FEATURES, groups))


def _mean(values: Column) -> float | None:
    return float(values.mean()) if len(values) else None
