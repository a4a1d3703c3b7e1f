"""What is believed about a waiting list before its data is seen, which a small centre leans on.

None of it applies to a caller's own arrays, whose columns could be anything.
"""

import numpy as np

from waitlist.domain.features import SEVERITIES
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Ints
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default.prior import Kind, Prior

#: The log hazard per unit that a model starts from. A point of MELD 3.0 is a little under its
#: published 0.177, as a score ages; the rest are modest guesses in a direction not in doubt.
_STARTING_EFFECTS: dict[int, dict[str, float]] = {
    Cause.DEATH: {"severity": 0.14, "age": 0.012, "karnofsky": -0.002},
    Cause.TRANSPLANT: {"severity": 0.1, "active": 2.0},
}
#: Effects that differ from list to list and can be large, so are hardly shrunk.
_FREE = ("severity", "days_waited")
#: With this many deaths, the prior variance of every other effect on death is about halved.
_DEATHS_TO_LEAVE_MELD = 120


def prior_of_terms(data: TrainingData, group: Ints, cause: int) -> Prior:
    """The prior of each term's straight-line effect on a cause."""
    kind = np.where(np.bincount(group)[group] > 2, Kind.LEVEL, Kind.LINE)
    if cause not in _STARTING_EFFECTS or not _is_waiting_list(data):
        return Prior.of(kind, group)
    kind[[term.name in _FREE for term in data.terms]] = Kind.FIXED
    mean = [_STARTING_EFFECTS[cause].get(term.name, 0) * term.scale for term in data.terms]
    return Prior.of(kind, group, np.array(mean))


def doubt(data: TrainingData, cause: int) -> float:
    """How much harder to shrink toward MELD 3.0, which rests on far more deaths than a centre's."""
    if cause != Cause.DEATH or not _is_waiting_list(data):
        return 1
    deaths = len(np.unique(data.patient[data.cause == cause]))
    return 1 + (_DEATHS_TO_LEAVE_MELD / (deaths + 10)) ** 2


def _is_waiting_list(data: TrainingData) -> bool:
    return set(SEVERITIES) <= {term.name for term in data.terms}
