"""The liver scores, on columns, and `SCORES`, the registry from which all their uses follow.

Labs are in US units, and a missing lab gives NaN. MELD 3.0 and its survival formula are from
Kim et al., Gastroenterology 2021;161:1887.
"""

import enum
from collections.abc import Callable, Mapping
from typing import Protocol, cast

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import LABS, SI_PER_US_UNIT, recorded
from waitlist.domain.table import Bools, Floats, Table

CAP = 40
ADOLESCENT_FROM, ADULT_FROM = 12, 18

#: Survival without transplant, by day, at the MELD 3.0 score whose relative hazard is 1.
BASELINE_SURVIVAL = {15: 0.991, 30: 0.981, 45: 0.971, 60: 0.963, 75: 0.955, 90: 0.946}

_MELD3_LIMITS = {
    "bilirubin": (1, np.inf),
    "inr": (1, np.inf),
    "creatinine": (1, 3),
    "sodium": (125, 137),
    "albumin": (1.5, 3.5),
}


class Score(Protocol):
    """A formula that ranks candidates by urgency."""

    def __call__(self, state: Table, *, capped: bool = True) -> Floats:
        """Score each row from its labs, `dialysis`, `female`, `age` and `age_at_listing`.

        Scores are whole numbers, at most 40 if `capped`, and NaN where an input is missing.
        """


class Shown(enum.IntEnum):
    """Where a score is shown, from the fewest places to the most."""

    #: In CSV, JSON, exports and stored runs.
    IN_DATA = 1
    #: Also on the pages of a centre that reports its labs in SI units.
    ON_SI_PAGES = 2
    #: Also on every centre's pages.
    ON_PAGES = 3
    #: Also in the short tables of a terminal.
    EVERYWHERE = 4


@attrs.frozen
class ScoreDefinition:
    """An entry of `SCORES`."""

    #: The name of its column.
    name: str
    label: str
    #: Gives whole numbers, and NaN for anyone who has no such score.
    formula: Callable[[Table], Floats]
    #: The update fields that the formula reads.
    reads: tuple[str, ...]
    shown: Shown = Shown.EVERYWHERE
    #: The formula is then a `Score`, which is capped at 40, and which models and policies may read.
    on_meld_scale: bool = False
    #: Gives, by the text of a flag, the rows whose score is missing or inexact for that reason.
    flags: Callable[[Table], Mapping[str, Bools]] | None = None


def meld(state: Table, *, capped: bool = True) -> Floats:
    """The original MELD, used for allocation from 2002."""
    points = (
        9.57 * _log_creatinine(state, most=4)
        + 3.78 * _log_floored(state, "bilirubin")
        + 11.20 * _log_floored(state, "inr")
        + 6.43
    )
    return as_score(points, state, capped=capped)


def meld_na(state: Table, *, capped: bool = True) -> Floats:
    """MELD-Na, which adjusts a rounded MELD above 11 for sodium."""
    base, deficit = meld(state, capped=capped), _sodium_deficit(state)
    points = base + (base > 11) * deficit * (1.32 - 0.033 * base)
    return as_score(points, state, capped=capped)


def meld3_points(state: Table) -> Floats:
    """MELD 3.0 before rounding and capping. Those listed under 18 get the women's points."""
    bilirubin, creatinine = _log_floored(state, "bilirubin"), _log_creatinine(state, most=3)
    sodium, albumin = _sodium_deficit(state), 3.5 - np.clip(recorded(state, "albumin"), 1.5, 3.5)
    adolescent = state["age_at_listing"] < ADULT_FROM if "age_at_listing" in state else False
    return (
        1.33 * np.where(adolescent, 1, state["female"])
        + 4.56 * bilirubin
        + sodium * (0.82 - 0.24 * bilirubin)
        + 9.09 * _log_floored(state, "inr")
        + 11.14 * creatinine
        + albumin * (1.85 - 1.83 * creatinine)
        + 6
    )


def meld3(state: Table, *, capped: bool = True) -> Floats:
    """MELD 3.0, used for allocation from 2023."""
    return as_score(meld3_points(state), state, capped=capped)


def _meld3_flags(state: Table) -> dict[str, Bools]:
    child = state["age"] < ADOLESCENT_FROM
    adult_without_sex = np.isnan(state["female"]) & np.isnan(state["meld3"]) & ~child
    return {
        "no MELD under age 12": child,
        "no sex recorded": adult_without_sex,
        **{f"no {lab}": np.isnan(recorded(state, lab)) for lab in LABS},
        **_inexact(state, _MELD3_LIMITS, ~child),
    }


def meld3_no_albumin(state: Table, *, capped: bool = True) -> Floats:
    """The variant of MELD 3.0 that was published for research."""
    bilirubin = _log_floored(state, "bilirubin")
    points = (
        1.40 * state["female"]
        + 4.85 * bilirubin
        + _sodium_deficit(state) * (0.88 - 0.25 * bilirubin)
        + 9.66 * _log_floored(state, "inr")
        + 10.47 * _log_creatinine(state, most=3)
        + 6
    )
    return as_score(points, state, capped=capped)


def ukeld(state: Table) -> Floats:
    """The United Kingdom's score, which has a scale of its own and no rule for dialysis."""
    bilirubin, creatinine = (
        recorded(state, lab) * SI_PER_US_UNIT[lab] for lab in ("bilirubin", "creatinine")
    )
    points = (
        5.395 * _log_floored(state, "inr")
        + 1.485 * np.log(np.clip(creatinine, 1, 400))
        + 3.13 * np.log(np.maximum(bilirubin, 1))
        - 81.565 * np.log(np.clip(recorded(state, "sodium"), 112, 150))
        + 435
    )
    return as_score(points, state, capped=False)


def remeld_na(state: Table) -> Floats:
    """MELD-Na as refitted for Eurotransplant, which runs from 1 to 36."""
    creatinine = _log_creatinine(state, least=0.7, most=2.5)
    sodium = 138.6 - np.clip(recorded(state, "sodium"), 120, 138.6)
    points = (
        9.03 * creatinine
        + 2.97 * np.log(np.clip(recorded(state, "bilirubin"), 0.3, 27))
        + 9.52 * np.log(np.clip(recorded(state, "inr"), 0.1, 2.6))
        + sodium * (0.392 - 0.351 * creatinine)
        + 7.85
    )
    return as_score(np.maximum(points, 1), state, capped=False)


#: The limits within which PELD-Cr reads each input.
_PELD_LIMITS = {
    "age": (1, 5.5),
    "albumin": (1, 1.9),
    "bilirubin": (1, 40),
    "inr": (1, 10),
    "creatinine": (0.2, 1.3),
    "growth_z": (-5, -2.1),
}


def peld_cr(state: Table) -> Floats:
    """The score of children under 12 from 2023 (OPTN Policy 9.1.E). It starts at 6 and has no cap.

    A missing `growth_z` counts as normal growth, which gives the lowest score that is possible.
    """
    age, albumin, bilirubin, inr, creatinine, growth_z = (
        np.clip(recorded(state, name), *limits) for name, limits in _PELD_LIMITS.items()
    )
    creatinine = np.where(recorded(state, "dialysis") == 1, 1.3, creatinine)
    predictor = (
        -0.1967 * age
        - 1.842 * np.log(albumin)
        + 0.7854 * np.log(np.minimum(bilirubin, 4))
        + 0.3434 * np.log(np.maximum(bilirubin, 4))
        + 1.981 * np.log(np.minimum(inr, 2))
        + 0.7298 * np.log(np.maximum(inr, 2))
        - 0.1807 * np.nan_to_num(growth_z, nan=-2.1)
        + 1.453 * np.log(creatinine)
    )
    score = np.maximum(np.floor(10 * (predictor + 1.5287) + 2.82 + 0.5), 6)
    return np.where(recorded(state, "age") < ADOLESCENT_FROM, score, np.nan)


def _peld_flags(state: Table) -> dict[str, Bools]:
    scored = ~np.isnan(state["peld_cr"])
    unmeasured = scored & np.isnan(recorded(state, "growth_z"))
    return {
        "PELD-Cr is a lower bound: no growth z-score": unmeasured,
        **_inexact(state, _PELD_LIMITS, scored),
    }


def meld3_mortality(score: Floats, day: int) -> Floats:
    """The published risk of dying or becoming too sick by `day`, *without* a transplant."""
    if day not in BASELINE_SURVIVAL:
        days = ", ".join(map(str, BASELINE_SURVIVAL))
        raise InvalidValue(f"MELD 3.0 mortality is published for days {days}, not for day {day}")
    return 1 - BASELINE_SURVIVAL[day] ** np.exp(0.17698 * score - 3.56)


def child_pugh(state: Table) -> Floats:
    """Child-Turcotte-Pugh points: 5-6 is class A, 7-9 class B and 10-15 class C."""
    bilirubin, albumin, inr = (recorded(state, lab) for lab in ("bilirubin", "albumin", "inr"))
    points = 5 + recorded(state, "ascites") + recorded(state, "encephalopathy")
    points = points + (bilirubin >= 2) + (bilirubin > 3)
    points = points + (albumin <= 3.5) + (albumin < 2.8)
    points = points + (inr >= 1.7) + (inr > 2.3)
    return np.where(np.isnan(bilirubin + albumin + inr), np.nan, points)


_OF_MELD = ("bilirubin", "inr", "creatinine", "dialysis")
_OF_MELD_NA = (*_OF_MELD, "sodium")

#: Every score by name. One that is added here is read from files, stored with each run, and given
#: by `meld`, `listings`, the pages and the export. It needs no migration.
SCORES = {
    score.name: score
    for score in (
        ScoreDefinition("meld", "MELD", meld, _OF_MELD, Shown.ON_PAGES, on_meld_scale=True),
        ScoreDefinition(
            "meld_na", "MELD-Na", meld_na, _OF_MELD_NA, Shown.ON_PAGES, on_meld_scale=True
        ),
        ScoreDefinition(
            "meld3",
            "MELD 3.0",
            meld3,
            (*_OF_MELD_NA, "albumin"),
            on_meld_scale=True,
            flags=_meld3_flags,
        ),
        ScoreDefinition(
            "meld3_no_albumin",
            "MELD 3.0, no albumin",
            meld3_no_albumin,
            _OF_MELD_NA,
            Shown.IN_DATA,
            on_meld_scale=True,
        ),
        ScoreDefinition(
            "ukeld", "UKELD", ukeld, ("bilirubin", "inr", "creatinine", "sodium"), Shown.ON_SI_PAGES
        ),
        ScoreDefinition("remeld_na", "reMELD-Na", remeld_na, _OF_MELD_NA, Shown.ON_SI_PAGES),
        ScoreDefinition(
            "child_pugh",
            "Child-Pugh score",
            child_pugh,
            ("bilirubin", "albumin", "inr", "ascites", "encephalopathy"),
            Shown.IN_DATA,
        ),
        ScoreDefinition(
            "peld_cr", "PELD-Cr", peld_cr, (*_OF_MELD, "albumin", "growth_z"), flags=_peld_flags
        ),
    )
}

MELD_FAMILY: Mapping[str, Score] = {
    name: cast(Score, score.formula) for name, score in SCORES.items() if score.on_meld_scale
}

#: The update fields that any score reads.
SCORED_FIELDS = tuple(dict.fromkeys(name for score in SCORES.values() for name in score.reads))


def scores_of(state: Table, *, capped: bool = True) -> Table:
    """A column for each of `SCORES`. Only the MELD family has a cap to lift."""
    return Table(
        {
            name: MELD_FAMILY[name](state, capped=capped)
            if score.on_meld_scale
            else score.formula(state)
            for name, score in SCORES.items()
        }
    )


def scores_shown(place: Shown) -> list[str]:
    """The names of the scores that are shown in a place."""
    return [name for name, score in SCORES.items() if score.shown >= place]


def score_flags(state: Table) -> dict[str, Bools]:
    """Why each row lacks a score, or has only an inexact one. `state` has the scores' columns."""
    flags: dict[str, Bools] = {}
    for score in SCORES.values():
        for text, rows in score.flags(state).items() if score.flags else ():
            flags[text] = flags[text] | rows if text in flags else rows
    return flags


def as_score(points: Floats, state: Table, *, capped: bool) -> Floats:
    """Round halves up and cap. A child under 12 has no MELD."""
    score = np.floor(points + 0.5)
    score[recorded(state, "age") < ADOLESCENT_FROM] = np.nan
    return np.minimum(score, CAP) if capped else score


def _inexact(
    state: Table, limits: Mapping[str, tuple[float, float]], scored: Bools
) -> dict[str, Bools]:
    """Flags for results such as "<0.5". A bound beyond a score's own `limits` loses nothing."""
    flags = {}
    for lab, (least, most) in limits.items():
        if (name := f"{lab}_bound") in state:
            bound, value = np.where(scored, state[name], 0), state[lab]
            flags[f"{lab} is below the value shown"] = (bound < 0) & (value > least)
            flags[f"{lab} is above the value shown"] = (bound > 0) & (value < most)
    return flags


def _log_floored(state: Table, lab: str) -> Floats:
    return np.log(np.maximum(recorded(state, lab), 1))


def _log_creatinine(state: Table, *, least: float = 1, most: float) -> Floats:
    creatinine = np.clip(recorded(state, "creatinine"), least, most)
    if (dialysed := recorded(state, "dialysis") == 1).any():
        creatinine = np.maximum(creatinine, most * dialysed)
    return np.log(creatinine)


def _sodium_deficit(state: Table) -> Floats:
    return 137 - np.clip(recorded(state, "sodium"), 125, 137)
