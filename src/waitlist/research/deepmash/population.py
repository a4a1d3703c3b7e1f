"""Who is in a cohort, in the terms in which the paper describes its own."""

from collections.abc import Sequence

import attrs
import numpy as np

from waitlist.domain.fields import FIELDS
from waitlist.domain.landmarks import Landmarks
from waitlist.domain.outcomes import Cause, Outcome
from waitlist.domain.review.inputs import label
from waitlist.domain.table import TEXT, Column, Table
from waitlist.research.baseline import BaselineRow, baseline_table
from waitlist.research.deepmash.protocol import FEATURES, day_of

_LABELS = {"female": "Female"}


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
    #: Of the transplants.
    deceased_donor: float | None = None
    #: Of the deaths and transplants.
    in_first_month: float | None = None


@attrs.frozen(eq=False)
class Population:
    flow: Table
    outline: Outline
    baseline: Sequence[BaselineRow]


def described(flow: Table, rows: Landmarks) -> Population:
    state = rows.features()
    died, transplanted = rows.cause == Cause.DEATH, rows.cause == Cause.TRANSPLANT
    groups = {"Died": died, "Transplanted": transplanted, "Censored": ~died & ~transplanted}
    meld = state["meld"][~np.isnan(state["meld"])]
    outcome = rows.history.listings.get("outcome", TEXT)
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
    return Population(flow, outline, baseline_table(state, _variables(), groups))


def _variables() -> dict[str, str]:
    units = {name: f" ({field.unit})" for name, field in FIELDS.items() if field.unit}
    return {name: _LABELS.get(name, label(name)) + units.get(name, "") for name in FEATURES}


def _mean(values: Column) -> float | None:
    return float(values.mean()) if len(values) else None
