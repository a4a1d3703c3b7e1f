"""What is believed about a waiting list before its data is seen, which a small centre leans on.

None of it applies to a caller's own arrays, whose columns could be anything.
"""

import numpy as np

from waitlist.domain.features import POINTS, RISES, WORSE, own_columns
from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import CAP, meld3_mortality
from waitlist.domain.table import Bools, Floats, Ints
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default.tune import T
from waitlist_adapters.models.default.parameters import LEVEL, LINK, OFFSETS, RATES, SHARED
from waitlist_adapters.models.default.prior import Kind, Prior

#: The log hazard per unit that a model starts from. A point of MELD 3.0 is under its
#: published 0.177, as a score ages; the rest are modest guesses in a direction not in doubt.
_STARTING_EFFECTS: dict[int, dict[str, float]] = {
    Cause.DEATH: {
        "urgency_points": T.get("up",0.11),
        "urgency_points_usual": T.get("uu",0.03),
        "sodium_excess": 0.05,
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
        "allocation_priority": T.get("ap",0.15),
        "active": 2.5,
        "status_1": T.get("s1",1.0),
        "height_cm": 0.008,
        "blood_type=B": 0.3,
        "blood_type=AB": 0.7,
        "days_waited": -0.0003,
        "lab_age": T.get("la",0),
    },
    Cause.OTHER: {"active": -1.0, "urgency_points": -0.03},
    Cause.LIVING_DONOR: {"active": 2.0},
}
#: Where a list lacks a feature, its starting effect goes to this one.
_STAND_INS = {"allocation_priority": "urgency_points"} | {n: n.removesuffix("_usual") for n in WORSE}
#: These fall or rise with the labs, but say only how soon an organ may come.
_ACCESS = ("points_above_labs", "priority_points", "allocation_priority")
_SODIUM = ("sodium", "sodium_usual")
_FADING = {*WORSE, *RISES, *_SODIUM, *_ACCESS, "medical_condition"} - (set() if T.get("fu",0) else {n for n in WORSE if n.endswith("usual")})
_OF_THE_DAY = {*WORSE, *RISES, *_SODIUM, *_ACCESS, "active", "exception", "status_1", "lab_age", "median_lab_age", "days_waited"}
KNOWN_RANGES = {**dict.fromkeys([*POINTS, "allocation_priority"], (6.0, float(CAP))), "status_1": (0., 1.), "active": (0., 1.), "sodium_excess": (0., 10.)}

#: With this many deaths, the prior variance of every other effect on death is about halved.
_DEATHS_TO_LEAVE_MELD = 120
#: How far a list's log hazard of death is expected to lie from the published one.
_FROM_PUBLISHED = 0.7
_PUBLISHED_SLOPE, _FEW_DEATHS = 0.177, 10


def prior_of_terms(data: TrainingData, group: Ints, cause: int, deaths: int) -> Prior:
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
        mean[names == POINTS[0]] += lacking / (1 + (deaths / _FEW_DEATHS) ** 2)
    scale = np.array([term.scale for term in data.terms])
    prior = Prior.of(kind, group, mean * scale)
    for name, sd in ({"urgency_points": T.get("ups",0.03),"sodium_excess": 0.1, "median_lab_age": T.get("las",0.15)/max(1,scale[names=="median_lab_age"].sum()), "days_waited": T.get("dws",0.07)/max(1,scale[names=="days_waited"].sum())} if cause == 1 else {"allocation_priority": T.get("aps",0.03), "active": T.get("acs",0.7), "status_1": 0.4} if cause==2 else {}).items():
        if sd:
            prior.variance[names == name] = (sd * scale[names == name]) ** 2
            prior.kind[names == name] = Kind.FIXED
    return prior


def shared_prior(data: TrainingData, cause: int, seen: float) -> Prior:
    mean, deviation = np.zeros((2, SHARED))
    mean[LEVEL], mean[3] = seen, 1
    deviation[LINK] = [3, T.get("bs",0.7), T.get("bb",0.25), 1e-3, T.get("ls",0.15) if starts_from_meld(data) else 0.3, 0.07, *[T.get("lb",0.14), 0.04, 0.015]*2]
    if cause == Cause.TRANSPLANT and starts_from_meld(data):
        mean[[6, 9]] = T.get("tb", [0, 0])
    if cause == Cause.DEATH and starts_from_meld(data):
        (score,) = (term.mean for term in data.terms if term.name == "urgency_points")
        by_90_days = meld3_mortality(np.array(min(score, CAP)), 90)
        mean[LEVEL], deviation[LEVEL] = np.log(-np.log1p(-by_90_days) / 90), T.get("pub",_FROM_PUBLISHED)
    if fading_terms(data).any():
        deviation[OFFSETS] = T.get("o0",0.3), T.get("o1",1)
        mean[RATES] = T.get("rd",[0.25, 0.25, 0.25, 0.1]) if cause == 1 else T.get("rt",[0,0,0,0.3])
        deviation[RATES] = T.get("rs",0.3)
    return Prior.fixed(mean, deviation)


def fading_terms(data: TrainingData) -> Bools:
    features = [term.feature for term in data.terms]
    repeated = {n for name in features if name.endswith("_trend") for n in (name, name.removesuffix("_trend"))}
    return np.isin(features, [*_FADING, *repeated]) & (len(data.about) > 0)


def age_of_labs(data: TrainingData) -> Floats:
    age = np.zeros(len(data.terms) + 1)
    for place, term in enumerate(data.terms):
        if term.name == "median_lab_age" and len(data.about):
            age[[place, -1]] = term.scale, term.mean
    return age


def shrinkage_factor(data: TrainingData, cause: int, deaths: int) -> float:
    """How much harder to shrink toward MELD 3.0, which rests on far more deaths than a centre's."""
    if cause != Cause.DEATH or not starts_from_meld(data):
        return 1
    return 1 + (T.get("dl",_DEATHS_TO_LEAVE_MELD) / (deaths + _FEW_DEATHS)) ** 2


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
    barred = [*_ACCESS, *RISES, *(_SODIUM if "sodium_deficit" in names else ())]
    return np.array([WORSE.get(name, 0) for name in names], float), ~np.isin(names, barred)


def in_points(data: TrainingData) -> Bools:
    """Which terms are scores, on which a log hazard is expected to be straight."""
    return np.array([term.name in KNOWN_RANGES and len(data.about) > 0 for term in data.terms], bool)


def changes_with_time(data: TrainingData) -> Bools:
    """Which terms are known to describe the day, and not the candidate."""
    return np.array([term.name in _OF_THE_DAY and len(data.about) > 0 for term in data.terms], bool)


def starts_from_meld(data: TrainingData) -> bool:
    return len(data.about) > 0 and "urgency_points" in {term.name for term in data.terms}


def known_products(data: TrainingData) -> Ints:
    names = [t.name for t in data.terms] if len(data.about) else []
    known = [(names.index(a), names.index(b)) for a, b in [("active","allocation_priority"),("hcc","allocation_priority"),("exception","allocation_priority"), *T.get("xp",[])] if a in names and b in names and T.get("kp",1)]
    return np.sort(np.array(known, int).reshape(-1, 2))


def variance_between_centres(data, cause, basis, prior):
    between = prior.variance * T.get("bt", 0.05) ** 2
    first = len(between) - len(basis.in_columns(np.zeros(len(data.terms), bool)))
    between[SHARED:first] = 0
    between[LEVEL] = (T.get("bl",0.05) if cause == 1 else 0.3) ** 2
    if cause != 1:
        between[OFFSETS.start] = T.get("bo", 0.4) ** 2
        era = basis.in_columns(np.array([t.name == "era" for t in data.terms]))
        between[first:][era] = T.get("be", 0.003) ** 2
    return between * (prior.variance > 0)
