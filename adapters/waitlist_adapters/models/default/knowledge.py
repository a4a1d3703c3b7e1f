"""What is believed about a waiting list before its data is seen, which a small centre leans on.

None of it applies to a caller's own arrays, whose columns could be anything.
"""

import numpy as np

from waitlist.domain.features import POINTS, RISES, WORSE, own_columns
from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import CAP, meld3_mortality
from waitlist.domain.table import Bools, Floats, Ints, Texts
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default.parameters import LEVEL, LINK, OFFSETS, RATES, SHARED, SLOPE
from waitlist_adapters.models.default.prior import Kind, Prior

#: The log hazard per unit that a model starts from. A point of MELD 3.0 is under its
#: published 0.177, as a score ages; the rest are modest guesses in a direction not in doubt.
_STARTING_EFFECTS: dict[int, dict[str, float]] = {
    Cause.DEATH: {
        "urgency_points": 0.11,
        "points_recent_low": 0.03,
        "sodium_excess": 0.05,
        "age": 0.02,
        "karnofsky": -0.003,
        "karnofsky_usual": -0.006,
        "ascites_usual": 0.15,
        "encephalopathy_usual": 0.15,
        "hcc": 0.2,
        "diabetes": 0.1,
        "active": -0.15,
        "status_1": 0.7,
    },
    Cause.TRANSPLANT: {
        "allocation_priority": 0.15,
        "active": 2.5,
        "status_1": 1.0,
        "height_cm": 0.008,
        "blood_type=B": 0.3,
        "blood_type=AB": 0.7,
        "days_waited": -0.0003,
        "lab_age": -0.001,
    },
    Cause.OTHER: {"active": -1.0, "urgency_points": -0.03},
    Cause.LIVING_DONOR: {"active": 2.0},
}
#: The standard deviations, per unit, of the effects that are not shrunk along with the rest.
_DEVIATIONS: dict[int, dict[str, float]] = {
    Cause.DEATH: {"urgency_points": 0.03, "sodium_excess": 0.1, "status_1": 0.4},
    Cause.TRANSPLANT: {"allocation_priority": 0.03, "active": 0.7, "status_1": 0.4},
}
#: The same for the effects of time on death, per standard deviation of the feature.
_DEVIATIONS_OF_TIME = {"median_lab_age": 0.3, "days_waited": 0.07}
#: Where a list lacks a feature, its starting effect goes to this one.
_STAND_INS = {name: name.removesuffix("_usual") for name in WORSE}
_STAND_INS |= dict.fromkeys(["allocation_priority", "points_recent_low"], "urgency_points")
#: A score counts for less in allocation while a candidate is inactive or has an exception.
_ALTER_PRIORITY = ("active", "hcc", "exception")

#: These fall or rise with the labs, but say only how soon an organ may come.
_ACCESS = ("points_above_labs", "priority_points", "allocation_priority")
_SODIUM = ("sodium", "sodium_usual", "sodium_deficit_usual")
_FROM_RESULTS = {*WORSE, *RISES, *_SODIUM, *_ACCESS}
#: A usual value describes the lasting disease, so only the latest results fade.
_FADING = {
    name for name in _FROM_RESULTS if not name.endswith(("_usual", "_recent_low", "_long_run"))
} | {"medical_condition"}
_OF_THE_DAY = {*_FROM_RESULTS, *_DEVIATIONS_OF_TIME, "active", "exception", "status_1", "lab_age"}

#: A starting effect holds over the whole of these ranges, even where a list's rows stop short.
KNOWN_RANGES = {
    **dict.fromkeys([*POINTS, "allocation_priority"], (6.0, float(CAP))),
    **dict.fromkeys(["status_1", "active"], (0.0, 1.0)),
    "sodium_excess": (0.0, 10.0),
}

#: With this many deaths, the prior variance of every other effect on death is about halved.
_DEATHS_TO_LEAVE_MELD = 120
_MELD_LABS = ("bilirubin", "inr", "creatinine")
#: How far a list's log hazard of death may lie from the published one, with few deaths and many.
_FROM_PUBLISHED = 0.5, 0.7
_PUBLISHED_SLOPE, _FEW_DEATHS = 0.177, 10

#: For each of `link_parts`, the standard deviation of its weight under each shape over time. The
#: index's own weight is all but fixed, since the coefficients carry its scale.
_LINK_DEVIATIONS = [[3, 0.7, 0.25], [0.001, 0.3, 0.07], [0.14, 0.04, 0.015], [0.14, 0.04, 0.015]]
#: Where the labs are known, their fading explains most of the change in the index over time.
_CHANGE_BESIDE_FADING = 0.15
_OFFSET_DEVIATIONS, _RATE_DEVIATIONS = (0.3, 1), (0.3, 0.3, 0.3, 0.3, 1.2)
#: Illness moves on whether or not it is measured. Other outcomes follow the score on record.
#: An extreme result marks an acute illness on many lists but not on all, so its rate is left wide.
_RATES_OF_DEATH, _RATES_OF_OTHERS = (0.2, 0.25, 0.25, 0.1, 1.5), (0, 0, 0, 0.3, 0)

#: Before any data, the standard deviation of an effect between centres as a share of its prior's.
_ALIKE_BETWEEN_CENTRES = 0.05
#: The same in log hazards for the level of a cause, and for the index of any but death.
#: Programmes of living donation differ far more than the rest.
_LEVEL_BETWEEN, _INDEX_BETWEEN = 0.3, 0.4
_OTHER_LEVELS_BETWEEN: dict[int, float] = {Cause.DEATH: 0.05, Cause.LIVING_DONOR: 1.0}


def prior_of_terms(data: TrainingData, group: Ints, cause: int, deaths: int) -> Prior:
    """The prior of each term's straight-line effect on a cause."""
    kind = np.where(np.bincount(group)[group] > 2, Kind.LEVEL, Kind.LINE)
    if not len(data.about):
        return Prior.of(kind, group)
    features = [term.feature for term in data.terms]
    kind[(kind == Kind.LINE) & np.isin(features, own_columns(features))] = Kind.KEPT
    if cause not in _STARTING_EFFECTS or not starts_from_meld(data):
        return Prior.of(kind, group)

    names, scale = _names(data), np.array([term.scale for term in data.terms])
    mean, deviation = np.zeros((2, len(names)))
    for name, effect in _STARTING_EFFECTS[cause].items():
        mean[names == (name if name in names else _STAND_INS.get(name))] += effect
    for name, per_unit in _DEVIATIONS.get(cause, {}).items():
        deviation[names == name] = per_unit * scale[names == name]
    if cause == Cause.DEATH:
        for name, per_deviation in _DEVIATIONS_OF_TIME.items():
            deviation[names == name] = per_deviation
        # With hardly any deaths, the slope is the published one itself.
        lacking = _PUBLISHED_SLOPE - mean[np.isin(names, POINTS)].sum()
        mean[names == POINTS[0]] += lacking * _share_of_published(deaths)
    variance = np.where(deviation, deviation**2, Prior.of(kind, group).variance)
    return Prior(mean * scale, variance, group, np.where(deviation, Kind.FIXED, kind))


def shared_prior(data: TrainingData, cause: int, log_rate: float, deaths: int) -> Prior:
    """The prior of the link, the offsets and the rates. `log_rate` is the cause's crude rate."""
    mean, deviation = np.zeros((2, SHARED))
    mean[LEVEL], mean[SLOPE] = log_rate, 1
    deviation[LINK] = np.ravel(_LINK_DEVIATIONS)
    if starts_from_meld(data):
        deviation[SLOPE + 1] = _CHANGE_BESIDE_FADING
    if cause == Cause.DEATH and starts_from_meld(data):
        (score,) = (term.mean for term in data.terms if term.name == "urgency_points")
        by_90_days = meld3_mortality(np.array(min(score, CAP)), 90)
        mean[LEVEL] = np.log(-np.log1p(-by_90_days) / 90)
        deviation[LEVEL] = _FROM_PUBLISHED[deaths >= _FEW_DEATHS]
    if fading_terms(data).any():
        mean[RATES] = _RATES_OF_DEATH if cause == Cause.DEATH else _RATES_OF_OTHERS
        deviation[OFFSETS], deviation[RATES] = _OFFSET_DEVIATIONS, _RATE_DEVIATIONS
        # The published hazard is as steep for an extreme score as for any other.
        mean[RATES.stop - 1] *= 1 - _share_of_published(deaths)
    return Prior.fixed(mean, deviation)


def _share_of_published(deaths: int) -> float:
    """How far the starting model of death is MELD 3.0's own: wholly, with no deaths."""
    return 1 / (1 + (deaths / _FEW_DEATHS) ** 2)


def variance_between_centres(cause: int, prior: Prior) -> Floats:
    """Of each parameter. Centres are supposed alike in who dies, and unlike in access to organs."""
    between = prior.variance * _ALIKE_BETWEEN_CENTRES**2 * (prior.kind != Kind.BASELINE_STEP)
    between[LEVEL] = _OTHER_LEVELS_BETWEEN.get(cause, _LEVEL_BETWEEN) ** 2
    if cause != Cause.DEATH:
        between[OFFSETS.start] = _INDEX_BETWEEN**2
    return between * (prior.variance > 0)


def known_products(data: TrainingData) -> Ints:
    """The pairs of terms whose product every list has, so that centres can pool it."""
    names = _names(data)
    (others,) = np.nonzero(np.isin(names, _ALTER_PRIORITY))
    pairs = [
        (other, at) for at in np.flatnonzero(names == "allocation_priority") for other in others
    ]
    return np.sort(np.array(pairs, int).reshape(-1, 2))


def fading_terms(data: TrainingData) -> Bools:
    """Which terms come from the latest results, among them any kept number that is repeated."""
    features = [term.feature for term in data.terms]
    trends = [name for name in features if name.endswith("_trend")]
    repeated = [name.removesuffix("_trend") for name in trends]
    return np.isin(features, [*_FADING, *trends, *repeated]) & (len(data.about) > 0)


def age_of_labs(data: TrainingData) -> Floats:
    """The weights that turn the terms, and then a 1, back into the days since the labs."""
    age = np.zeros(len(data.terms) + 1)
    for place in np.flatnonzero(_names(data) == "median_lab_age"):
        age[place], age[-1] = data.terms[place].scale, data.terms[place].mean
    return age


def shrinkage_factor(data: TrainingData, cause: int, deaths: int) -> float:
    """How much harder to shrink toward MELD 3.0, which rests on far more deaths than a centre's.

    A list that lacks one of the score's chief labs has only part of it, which is trusted less.
    """
    if cause != Cause.DEATH or not np.isin(["urgency_points", *_MELD_LABS], _names(data)).all():
        return 1
    return 1 + (_DEATHS_TO_LEAVE_MELD / (deaths + _FEW_DEATHS)) ** 2


def error_of_form(cause: int, events: int) -> Floats:
    """The standard deviations of a log hazard's level and slope that a posterior leaves out.

    They were set on simulated lists. Access to organs has thresholds and moves with the years, so
    it is known less well than death. With many `events` the networks mend a part.
    """
    deviations = (0.3, 0.13) if cause == Cause.DEATH else (0.48, 0.28)
    return np.multiply(deviations, 1 - 0.3 * events / (events + 3000))


def effects_on_death(data: TrainingData) -> tuple[Floats, Bools]:
    """For each term: 1 or -1 if it may only raise or only lower death, and if it may act at all.

    A rise may not act, as a worse past lowers it. Sodium acts through its deficit and its excess.
    """
    names = _names(data)
    barred = [*_ACCESS, *RISES, *(_SODIUM if "sodium_deficit" in names else ())]
    return np.array([WORSE.get(name, 0) for name in names], float), ~np.isin(names, barred)


def in_points(data: TrainingData) -> Bools:
    """Which terms are scores or the like, on which a log hazard is expected to be straight."""
    return np.isin(_names(data), list(KNOWN_RANGES))


def changes_with_time(data: TrainingData) -> Bools:
    """Which terms are known to describe the day, and not the candidate."""
    return np.isin(_names(data), list(_OF_THE_DAY))


def starts_from_meld(data: TrainingData) -> bool:
    return "urgency_points" in _names(data)


def _names(data: TrainingData) -> Texts:
    """The name of each term of a waiting list. A caller's own terms are nameless here."""
    return np.array([term.name if len(data.about) else "" for term in data.terms], object)
