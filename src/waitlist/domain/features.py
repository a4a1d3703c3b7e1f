"""What a model knows about a candidate on a day. Training and scoring both come through here."""

from collections.abc import Sequence

import numpy as np

from waitlist.domain.fields import LABS, kept
from waitlist.domain.history import History
from waitlist.domain.scores import meld3_points
from waitlist.domain.state import state_on
from waitlist.domain.table import NUMBER, Dates, Floats, Ints, Table, is_missing

#: A smoothed value weighs this many of the latest results, halving a weight every so many days.
RESULTS_SMOOTHED = 8
HALF_LIFE_DAYS = 120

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
    "ascites",
    "encephalopathy",
    "karnofsky",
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
_DERIVED = ("severity", "severity_smoothed", "days_waited", "lab_age", "era")


def features_on(history: History, rows: Ints, days: Dates, needed: Sequence[str] = ()) -> Table:
    """Every column of `state_on`, and these:

    - `severity`: unrounded, uncapped MELD 3.0, with a typical value for any missing input;
    - `severity_smoothed`: the same from the smoothed labs;
    - `<name>_trend`, for each lab and kept number: the last result less the smoothed value, on
      a log-like scale; 0 with fewer than two results;
    - `era`: the day itself.

    Pass a model's features as `needed`: a kept column that nobody in `history` has is then
    given as missing. A row depends neither on other listings nor on anything after its day.
    """
    state = state_on(history, rows, days)
    first, last = history.first_update[rows], history.last_update(rows, days)
    trends = {
        name + _TREND: _trend(history.updates, name, first, last) for name in _smoothed(history)
    }
    features = with_severity(state.assign(**trends, era=days))
    for name in needed:
        if name not in features:
            absent = np.full(len(rows), 0.0 if name.endswith(_TREND) else np.nan)
            features = features.assign(**{name: absent})
    return features


def with_severity(features: Table) -> Table:
    """Compute both severities from the labs and their trends, as after changing a lab."""
    now = {n: np.where(np.isnan(features[n]), value, features[n]) for n, value in _TYPICAL.items()}
    smoothed = {lab: now[lab] * np.exp(-features[lab + _TREND]) for lab in LABS}
    current = features.select(["dialysis", "age_at_listing"]).assign(**now)
    return features.assign(
        severity=meld3_points(current), severity_smoothed=meld3_points(current.assign(**smoothed))
    )


def model_inputs(history: History, features: Table) -> Table:
    """The columns of `features` that a model should learn from: those that hold any value.

    Kept dates are left out, as a date in an extract is often written after the day it describes.
    """
    own = [*kept(history.listings.names), *kept(history.updates.names)]
    own = [name for name in own if features[name].dtype.kind != "M" and not names_race(name)]
    given = [name for name in (*_RECORDED, *own) if not is_missing(features[name]).all()]
    trends = [name + _TREND for name in _smoothed(history) if name in given]
    derived = [name for name in _DERIVED if not is_missing(features[name]).all()]
    return features.select([*given, *trends, *derived])


def names_race(name: str) -> bool:
    """Whether a user's own column holds race or ethnicity, which is never a feature."""
    words = "".join(c if c.isalpha() else " " for c in name.lower()).split()
    return any(
        word == "race" or word.startswith(("ethnic", "ethcat", "hispanic")) for word in words
    )


def _smoothed(history: History) -> list[str]:
    updates = history.updates
    return [*LABS, *(name for name in kept(updates.names) if updates[name].dtype == NUMBER)]


def _trend(updates: Table, name: str, first: Ints, last: Ints) -> Floats:
    """How far each row's last result of `name` stands above the weighted mean of its results."""
    recorded = np.flatnonzero(~np.isnan(updates.get(name)))
    if not len(recorded):
        return np.zeros(len(last))
    scale = np.log if name in LABS else np.arcsinh  # a kept number may be 0 or below
    values, days = scale(updates[name][recorded]), updates["date"][recorded].astype(np.int64)

    latest = np.searchsorted(recorded, last, side="right") - 1
    window = latest[:, None] - np.arange(RESULTS_SMOOTHED)
    own = window >= np.searchsorted(recorded, first)[:, None]
    window = np.where(own, window, window[:, :1])
    weight = own * np.exp2((days[window] - days[window[:, :1]]) / HALF_LIFE_DAYS)
    above = values[window[:, :1]] - values[window]
    return (weight * above).sum(axis=1) / np.maximum(weight.sum(axis=1), 1)
