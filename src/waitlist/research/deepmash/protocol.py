"""What the study does, in full and in its quick form."""

from collections.abc import Mapping
from typing import Any

import attrs

from waitlist.application.evaluation.inspection import SHUFFLES

DEEPHIT, FOREST, COX = PAPER_MODELS = ("deephit", "rsf", "cox")
SCORES = ("meld_na", "meld3")

#: The paper's features, all as of the day of listing.
FEATURES = (
    *("age", "female", "blood_type", "weight_kg", "bmi", "meld", "medical_condition"),
    *("ascites", "encephalopathy", "variceal_bleed", "bacterial_peritonitis", "diabetes"),
    *("hypertension", "dialysis", "karnofsky"),
    *("albumin", "bilirubin", "inr", "creatinine", "sodium"),
)

DAYS_PER_MONTH = 30.4375
MONTHS, LAST_MONTH = (1, 3, 6, 12), 120
TEST_SHARE = 0.1

#: The paper's DeepHit has monthly bins, and its forest splits on the features alone.
_AS_IN_THE_PAPER: Mapping[str, Mapping[str, Any]] = {
    DEEPHIT: {"bins": "monthly"},
    FOREST: {"risk_scores": False},
}


def day_of(month: int) -> int:
    """The last day of a month since listing."""
    return round(month * DAYS_PER_MONTH)


def month_of(day: int) -> int:
    return round(day / DAYS_PER_MONTH)


@attrs.frozen(kw_only=True)
class Protocol:
    """How much work each step does."""

    folds: int = 5
    #: Settings tried for each model, its defaults first.
    trials: int = 3
    #: By model, settings that every trial keeps.
    fixed: Mapping[str, Mapping[str, Any]] = _AS_IN_THE_PAPER
    bootstrap: int = 1000
    shuffles: int = SHUFFLES
    #: A larger cohort is sampled down to this.
    most_listings: int | None = None
    #: Train DeepHit with the authors' released settings instead of tuning it.
    authors: bool = False


FULL = Protocol()
QUICK = Protocol(
    folds=2,
    trials=1,
    fixed={
        DEEPHIT: {**_AS_IN_THE_PAPER[DEEPHIT], "networks": 1, "steps": 200},
        FOREST: {**_AS_IN_THE_PAPER[FOREST], "trees": 20},
    },
    bootstrap=200,
    shuffles=3,
    most_listings=3000,
)
