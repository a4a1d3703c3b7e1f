"""The MELD family, UKELD, reMELD-Na and Child-Turcotte-Pugh, on columns.

Labs are in US units, and a missing lab gives NaN. MELD 3.0 and its survival formula are from
Kim et al., Gastroenterology 2021;161:1887.
"""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import SI_PER_US_UNIT
from waitlist.domain.table import Floats, Table

CAP = 40
ADOLESCENT_FROM, ADULT_FROM = 12, 18

#: Survival without transplant, by day, at the MELD 3.0 score whose relative hazard is 1.
BASELINE_SURVIVAL = {15: 0.991, 30: 0.981, 45: 0.971, 60: 0.963, 75: 0.955, 90: 0.946}


class Score(Protocol):
    """A formula that ranks candidates by urgency."""

    def __call__(self, state: Table, *, capped: bool = True) -> Floats:
        """Score each row from its labs, `dialysis`, `female`, `age` and `age_at_listing`.

        Scores are whole numbers, at most 40 if `capped`, and NaN where an input is missing.
        """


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
    sodium, albumin = _sodium_deficit(state), 3.5 - np.clip(state.get("albumin"), 1.5, 3.5)
    adolescent = state.get("age_at_listing") < ADULT_FROM
    return (
        1.33 * np.where(adolescent, 1, state.get("female"))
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


def meld3_no_albumin(state: Table, *, capped: bool = True) -> Floats:
    """The variant of MELD 3.0 that was published for research."""
    bilirubin = _log_floored(state, "bilirubin")
    points = (
        1.40 * state.get("female")
        + 4.85 * bilirubin
        + _sodium_deficit(state) * (0.88 - 0.25 * bilirubin)
        + 9.66 * _log_floored(state, "inr")
        + 10.47 * _log_creatinine(state, most=3)
        + 6
    )
    return as_score(points, state, capped=capped)


MELD_FAMILY: Mapping[str, Score] = {
    "meld": meld,
    "meld_na": meld_na,
    "meld3": meld3,
    "meld3_no_albumin": meld3_no_albumin,
}


def ukeld(state: Table) -> Floats:
    """The United Kingdom's score, which has a scale of its own and no rule for dialysis."""
    bilirubin, creatinine = (
        state.get(lab) * SI_PER_US_UNIT[lab] for lab in ("bilirubin", "creatinine")
    )
    points = (
        5.395 * _log_floored(state, "inr")
        + 1.485 * np.log(np.clip(creatinine, 1, 400))
        + 3.13 * np.log(np.maximum(bilirubin, 1))
        - 81.565 * np.log(np.clip(state.get("sodium"), 112, 150))
        + 435
    )
    return as_score(points, state, capped=False)


def remeld_na(state: Table) -> Floats:
    """MELD-Na as refitted for Eurotransplant, which runs from 1 to 36."""
    creatinine = _log_creatinine(state, least=0.7, most=2.5)
    sodium = 138.6 - np.clip(state.get("sodium"), 120, 138.6)
    points = (
        9.03 * creatinine
        + 2.97 * np.log(np.clip(state.get("bilirubin"), 0.3, 27))
        + 9.52 * np.log(np.clip(state.get("inr"), 0.1, 2.6))
        + sodium * (0.392 - 0.351 * creatinine)
        + 7.85
    )
    return as_score(np.maximum(points, 1), state, capped=False)


#: Neither is on MELD's scale, so MELD's cap does not apply.
EUROPEAN_SCORES = {"ukeld": ukeld, "remeld_na": remeld_na}


def meld3_mortality(score: Floats, day: int) -> Floats:
    """The published risk of dying or becoming too sick by `day`, *without* a transplant."""
    if day not in BASELINE_SURVIVAL:
        days = ", ".join(map(str, BASELINE_SURVIVAL))
        raise InvalidValue(f"MELD 3.0 mortality is published for days {days}, not for day {day}")
    return 1 - BASELINE_SURVIVAL[day] ** np.exp(0.17698 * score - 3.56)


def child_pugh(state: Table) -> Floats:
    """Child-Turcotte-Pugh points: 5-6 is class A, 7-9 class B and 10-15 class C."""
    bilirubin, albumin, inr = (state.get(lab) for lab in ("bilirubin", "albumin", "inr"))
    points = 5 + state.get("ascites") + state.get("encephalopathy")
    points = points + (bilirubin >= 2) + (bilirubin > 3)
    points = points + (albumin <= 3.5) + (albumin < 2.8)
    points = points + (inr >= 1.7) + (inr > 2.3)
    return np.where(np.isnan(bilirubin + albumin + inr), np.nan, points)


def as_score(points: Floats, state: Table, *, capped: bool) -> Floats:
    """Round halves up and cap. A child under 12 has no MELD."""
    score = np.floor(points + 0.5)
    score[state.get("age") < ADOLESCENT_FROM] = np.nan
    return np.minimum(score, CAP) if capped else score


def _log_floored(state: Table, lab: str) -> Floats:
    return np.log(np.maximum(state.get(lab), 1))


def _log_creatinine(state: Table, *, least: float = 1, most: float) -> Floats:
    creatinine = np.clip(state.get("creatinine"), least, most)
    if (dialysed := state.get("dialysis") == 1).any():
        creatinine = np.maximum(creatinine, most * dialysed)
    return np.log(creatinine)


def _sodium_deficit(state: Table) -> Floats:
    return 137 - np.clip(state.get("sodium"), 125, 137)
