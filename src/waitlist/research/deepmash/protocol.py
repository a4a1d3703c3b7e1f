"""What the study does, in full and in its quick form."""

from collections.abc import Mapping, Sequence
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

#: The authors' network and loss. Ten times their learning rate stands in for ten times the steps.
_DEEPHIT = {"preset": "authors", "steps": 5000, "learning_rate": 0.001}
#: The textbook forest, with the paper's monthly times. Folds already run on every core.
_FOREST = {"preset": "classic", "bins": "monthly", "jobs": 1}

Settings = Mapping[str, Any]


def day_of(month: int) -> int:
    """The last day of a month since listing."""
    return round(month * DAYS_PER_MONTH)


def month_ends(months: int, reach: int) -> list[int]:
    """The last day of each of the first `months`, as far as day `reach`."""
    return [day for day in map(day_of, range(1, months + 1)) if day <= reach]


@attrs.frozen(kw_only=True)
class Protocol:
    """How much work each step does."""

    folds: int = 5
    #: By model, the settings that every trial keeps, and how each trial departs from them.
    fixed: Mapping[str, Settings] = {DEEPHIT: _DEEPHIT, FOREST: _FOREST, COX: {}}
    trials: Mapping[str, Sequence[Settings]] = {
        DEEPHIT: ({}, {"dropout": 0.1}, {"shared": (64, 64), "specific": (32,)}),
        FOREST: ({"leaf": 15}, {"leaf": 40}, {"leaf": 100}),
        COX: ({}, {"penalty": 10}, {"penalty": 100}),
    }
    bootstrap: int = 1000
    shuffles: int = SHUFFLES
    #: A larger cohort is sampled down to this.
    most_listings: int | None = None
    #: DeepHit has the authors' released settings, learning rate included, and is not tuned.
    authors: bool = False

    @classmethod
    def of(cls, *, quick: bool = False, authors: bool = False) -> "Protocol":
        protocol = _QUICK if quick else cls()
        if not authors:
            return protocol
        steps = {"steps": protocol.fixed[DEEPHIT]["steps"]} if quick else {}
        fixed = {**protocol.fixed, DEEPHIT: {"preset": "authors", **steps}}
        trials = {**protocol.trials, DEEPHIT: ({},)}
        return attrs.evolve(protocol, fixed=fixed, trials=trials, authors=True)


_QUICK = Protocol(
    folds=2,
    fixed={
        DEEPHIT: {**_DEEPHIT, "steps": 300, "learning_rate": 0.005},
        FOREST: {**_FOREST, "trees": 20},
        COX: {},
    },
    trials=dict.fromkeys(PAPER_MODELS, ({},)),
    bootstrap=200,
    shuffles=3,
    most_listings=3000,
)
