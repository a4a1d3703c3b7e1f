"""What a model knows about a candidate on a day. Training and scoring both come through here."""

import re
from collections.abc import Sequence

import numpy as np

from waitlist.domain.fields import LABS, kept
from waitlist.domain.history import History
from waitlist.domain.scores import MELD_FAMILY, meld3_points
from waitlist.domain.smoothing import trends
from waitlist.domain.state import state_on
from waitlist.domain.table import NUMBER, Dates, Floats, Ints, Table, is_missing

#: Days over which the weight of an earlier result halves.
HALF_LIFE_DAYS = 120
_RISE_HALF_LIVES = {"recent_score_rise": 20, "lasting_score_rise": 2000}

_GRADES = ("ascites", "encephalopathy", "karnofsky")
_TREND = "_trend"

#: Stand-ins, typical of a waiting list, that let `severity` rank a candidate who lacks a value.
_TYPICAL = {
    "bilirubin": 2.5,
    "inr": 1.4,
    "creatinine": 1.0,
    "sodium": 136.0,
    "albumin": 3.1,
    "female": 0.4,
}

#: Left out on purpose: race, identifiers, registries' own codes, and `multi_organ`, which a
#: registry may set after the day of listing.
_RECORDED = (
    *LABS,
    "dialysis",
    *_GRADES,
    "active",
    "exception",
    "status_1",
    "age",
    "female",
    "blood_type",
    "height_cm",
    "weight_kg",
    "bmi",
    "diagnosis",
    "diabetes",
    "hypertension",
    "bacterial_peritonitis",
    "variceal_bleed",
    "hbv",
    "hcv",
    "hcc",
    "previous_transplant",
    "medical_condition",
    "centre",
)
SEVERITIES = ("severity", "severity_smoothed")
#: The columns that `with_severity` computes from the others.
COMPUTED = (*SEVERITIES, "urgency", "urgency_usual", "priority")
#: The columns that carry the sequence of earlier draws: many, and not for showing one by one.
SEQUENCE: tuple[str, ...] = ()
_OF_THE_PAST = re.compile(r"(.+)_(?:trend|usual|earlier_\d+)")
_DERIVED = (*SEVERITIES, *_RISE_HALF_LIVES, "points_above_labs", "days_waited", "lab_age", "era")


def features_on(history: History, rows: Ints, days: Dates, needed: Sequence[str] = ()) -> Table:
    """Every column of `state_on`, and these:

    - `<name>_trend`, for each lab, grade and kept number: the last result less the smoothed one;
    - `severity`: unrounded, uncapped MELD 3.0, with a typical value for any missing input;
    - `severity_smoothed`: the same from the smoothed labs;
    - `recent_score_rise` and `lasting_score_rise`: how far `severity` stands above its level
      of the last weeks, and of the last years;
    - `points_above_labs`: what an exception adds to the score on record; 0 if not known;
    - `era`: the day itself.

    Pass a model's features as `needed`: a kept column that nobody in `history` has is then
    given as missing. A row depends neither on other listings nor on anything after its day.
    """
    updates, span = history.updates, (history.first_update[rows], history.last_update(rows, days))
    half_lives = (HALF_LIFE_DAYS, *_RISE_HALF_LIVES.values())
    of_labs = np.array([trends(updates, lab, *span, half_lives) for lab in LABS]).swapaxes(0, 1)
    usual = dict(zip(LABS, of_labs[0], strict=True))
    usual |= {n: trends(updates, n, *span, half_lives[:1])[0] for n in _smoothed_besides(updates)}

    state = state_on(history, rows, days)
    now, smoothed, *earlier = _severities(state, of_labs)
    features = state.assign(
        **{name + _TREND: trend for name, trend in usual.items()},
        **{name: now - level for name, level in zip(_RISE_HALF_LIVES, earlier, strict=True)},
        severity=now,
        severity_smoothed=smoothed,
        points_above_labs=np.fmax(state["allocation_score"] - now, 0) * state["exception"],
        era=days,
    )
    absent = [name for name in needed if name not in features]
    return features.assign(
        **{name: np.full(len(rows), 0.0 if name.endswith(_TREND) else np.nan) for name in absent}
    )


def with_severity(features: Table) -> Table:
    """Compute both severities from the labs and their trends, as after changing a lab."""
    now, smoothed = _severities(features, np.array([[features[lab + _TREND] for lab in LABS]]))
    return features.assign(severity=now, severity_smoothed=smoothed)


def model_inputs(history: History, features: Table) -> Table:
    """The columns of `features` that a model should learn from: those that hold any value.

    Kept dates are left out, as a date in an extract is often written after the day it describes.
    """
    own = [*kept(history.listings.names), *kept(history.updates.names)]
    own = [name for name in own if features[name].dtype.kind != "M" and not names_race(name)]
    given = [name for name in (*_RECORDED, *own) if not is_missing(features[name]).all()]
    changing = [name + _TREND for name in given if (abs(features.get(name + _TREND)) > 0).any()]
    derived = ["days_waited"]
    if set(LABS) & set(given):
        derived += [*SEVERITIES, "lab_age"]
        derived += [n for n in (*_RISE_HALF_LIVES, "points_above_labs") if features[n].any()]
    if len(np.unique(history.listings["listed_on"])) > 1:  # else the date is only a placeholder
        derived += ["era"]
    return features.select([*given, *changing, *derived])


def made_from(name: str) -> str | None:
    """The recorded value whose past a feature describes, such as `inr` for `inr_usual`."""
    found = _OF_THE_PAST.fullmatch(name)
    return found[1] if found else None


def own_columns(features: Sequence[str]) -> list[str]:
    """Those of a model's features that are the user's kept columns."""
    made = {*_DERIVED, *MELD_FAMILY, "female", *(name + _TREND for name in features)}
    return kept([name for name in features if name not in made])


def names_race(name: str) -> bool:
    """Whether a user's own column holds race or ethnicity, which is never a feature."""
    words = "".join(c if c.isalpha() else " " for c in name.lower()).split()
    return any(
        word == "race" or word.startswith(("ethnic", "ethcat", "hispanic")) for word in words
    )


def _smoothed_besides(updates: Table) -> list[str]:
    """What is smoothed besides the labs."""
    return [*_GRADES, *(name for name in kept(updates.names) if updates[name].dtype == NUMBER)]


def _severities(state: Table, lab_trends: Floats) -> Floats:
    """MELD 3.0 points now, and then with each of (smoothings, labs, rows) taken off the labs."""
    now = {n: np.where(np.isnan(state[n]), value, state[n]) for n, value in _TYPICAL.items()}
    factors = np.exp(-np.concatenate([np.zeros_like(lab_trends[:1]), lab_trends]))
    labs = {lab: now[lab] * factors[:, place] for place, lab in enumerate(LABS)}
    return meld3_points(state.select(["dialysis", "age_at_listing"]).assign(**now | labs))
