"""What is believed about a waiting list before its data is seen, which a small centre leans on.

None of it applies to a caller's own arrays, whose columns could be anything.
"""

import numpy as np

from waitlist.domain.features import POINTS, WORSE, own_columns
from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import meld3_mortality
from waitlist.domain.table import Bools, Floats, Ints
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default.prior import Kind, Prior

#: The log hazard per unit that a model starts from. A point of MELD 3.0 is under its
#: published 0.177, as a score ages; the rest are modest guesses in a direction not in doubt.
_STARTING_EFFECTS: dict[int, dict[str, float]] = {
    Cause.DEATH: {
        "urgency_points": 0.07,
        "urgency_points_usual": 0.05,
        "age": 0.02,
        "karnofsky": -0.003,
        "karnofsky_usual": -0.006,
        "ascites_usual": 0.15,
        "encephalopathy_usual": 0.15,
        "hcc": 0.2,
        "diabetes": 0.1,
        "active": -0.15,
    },
    Cause.TRANSPLANT: {
        "priority_points": 0.14,
        "active": 2.5,
        "status_1": 1.0,
        "height_cm": 0.008,
        "blood_type=B": 0.3,
        "blood_type=AB": 0.7,
        "days_waited": -0.0003,
        "lab_age": -0.002,
    },
    Cause.OTHER: {"active": -1.0, "urgency_points": -0.03},
    Cause.LIVING_DONOR: {"active": 2.0},
}
#: Where a list lacks a feature, its starting effect goes to this one.
_STAND_INS = {"priority_points": "urgency_points"} | {n: n.removesuffix("_usual") for n in WORSE}
#: These fall or rise with the labs, but say only how soon an organ may come.
_ACCESS = ("points_above_labs", "priority_points")
_OF_THE_DAY = {*WORSE, *_ACCESS, "active", "exception", "status_1", "lab_age", "days_waited"}
#: With this many deaths, the prior variance of every other effect on death is about halved.
_DEATHS_TO_LEAVE_MELD = 120
#: How far a list's log hazard of death is expected to lie from the published one.
_FROM_PUBLISHED = 0.5
_PUBLISHED_SLOPE, _FEW_DEATHS = 0.177, 10


def prior_of_terms(data: TrainingData, group: Ints, cause: int) -> Prior:
    """The prior of each term's straight-line effect on a cause."""
    kind = np.where(np.bincount(group)[group] > 2, Kind.LEVEL, Kind.LINE)
    if not len(data.about):
        return Prior.of(kind, group)
    own = own_columns([term.feature for term in data.terms])
    kind[(kind == Kind.LINE) & np.array([t.feature in own for t in data.terms], bool)] = Kind.KEPT
    if cause not in _STARTING_EFFECTS or not starts_from_meld(data):
        return Prior.of(kind, group)
    names = np.array([term.name for term in data.terms])
    mean = np.zeros(len(names))
    for name, effect in _STARTING_EFFECTS[cause].items():
        mean[names == (name if name in names else _STAND_INS.get(name))] += effect
    if cause == Cause.DEATH:  # with hardly any deaths, the published slope itself
        lacking = _PUBLISHED_SLOPE - mean[np.isin(names, POINTS)].sum()
        mean[names == POINTS[0]] += lacking / (1 + (_deaths(data) / _FEW_DEATHS) ** 2)
    return Prior.of(kind, group, mean * [term.scale for term in data.terms])


def published_hazard(data: TrainingData, cause: int) -> tuple[float, float] | None:
    """For death, the log daily hazard that MELD 3.0 gives the average row, and its deviation."""
    if cause != Cause.DEATH or not starts_from_meld(data):
        return None
    (score,) = (term.mean for term in data.terms if term.name == "urgency_points")
    by_90_days = meld3_mortality(np.array(min(score, 40)), 90)
    return float(np.log(-np.log1p(-by_90_days) / 90)), _FROM_PUBLISHED


def shrinkage_factor(data: TrainingData, cause: int) -> float:
    """How much harder to shrink toward MELD 3.0, which rests on far more deaths than a centre's."""
    if cause != Cause.DEATH or not starts_from_meld(data):
        return 1
    return 1 + (_DEATHS_TO_LEAVE_MELD / (_deaths(data) + _FEW_DEATHS)) ** 2


def error_of_form(cause: int, events: int) -> Floats:
    """The standard deviations of a log hazard's level and slope that a posterior leaves out.

    They were set on simulated lists. Access to organs has thresholds and moves with the years, so
    it is known less well than death. With many `events` the networks mend a part.
    """
    deviations = (0.3, 0.13) if cause == Cause.DEATH else (0.48, 0.28)
    return np.multiply(deviations, 1 - 0.3 * events / (events + 3000))


def effects_on_death(data: TrainingData) -> tuple[Floats, Bools]:
    """For each term: 1 or -1 if it may only raise or only lower death, and if it may act at all."""
    names = [term.name if len(data.about) else "" for term in data.terms]
    return np.array([WORSE.get(name, 0) for name in names], float), ~np.isin(names, _ACCESS)


def in_points(data: TrainingData) -> Bools:
    """Which terms are scores, on which a log hazard is expected to be straight."""
    return np.array([term.name in POINTS and len(data.about) > 0 for term in data.terms], bool)


def changes_with_time(data: TrainingData) -> Bools:
    """Which terms are known to describe the day, and not the candidate."""
    return np.array([term.name in _OF_THE_DAY and len(data.about) > 0 for term in data.terms], bool)


def starts_from_meld(data: TrainingData) -> bool:
    return len(data.about) > 0 and "urgency_points" in {term.name for term in data.terms}


def _deaths(data: TrainingData) -> int:
    return len(np.unique(data.patient[data.cause == Cause.DEATH]))
