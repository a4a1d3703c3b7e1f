"""A model's inputs as a clinician names them, and how to exchange one for other values."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from waitlist.domain.features import SEVERITIES, with_severity
from waitlist.domain.fields import FIELDS, LABS, Kind
from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.table import TEXT, Bools, Column, Table, Texts, factorize, is_missing

NOT_RECORDED = "not recorded"

_TREND = "_trend"
_SCORES = {*SEVERITIES, *MELD_FAMILY}
_BEHIND_SCORES = (*LABS, "dialysis", "female")

#: Columns that are exchanged together with the input that they belong to.
_PART_OF = {
    "weight_kg": "height_cm",
    "points_above_labs": "exception",
    "lasting_score_rise": "recent_score_rise",
}

_LABELS = {
    "meld": "MELD",
    "meld_na": "MELD-Na",
    "meld3": "MELD 3.0",
    "recent_score_rise": "Recent change in MELD",
    "inr": "INR",
    "bmi": "BMI",
    "hbv": "Hepatitis B",
    "hcv": "Hepatitis C",
    "hcc": "HCC",
    "female": "Sex",
    "height_cm": "Height",
    "weight_kg": "Weight",
    "active": "Status",
    "exception": "Exception points",
    "lab_age": "Age of labs",
    "patient_id": "Patient",
    "era": "Calendar date",
}
_UNITS = {name: field.unit for name, field in FIELDS.items()} | {
    "days_waited": "days",
    "lab_age": "days",
    "recent_score_rise": "points",
}
_GRADES = {name: ("no", "yes") for name, field in FIELDS.items() if field.kind is Kind.YES_NO} | {
    "female": ("male", "female"),
    "active": ("inactive", "active"),
    "ascites": ("absent", "slight", "moderate"),
    "encephalopathy": ("none", "grade 1-2", "grade 3-4"),
}


@attrs.frozen
class Input:
    """One thing known about a candidate. The first of its columns is the one that is shown."""

    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.columns[0]

    def differs(self, one: Table, other: Table) -> Bools:
        """In which rows the two tables disagree about this input."""
        return np.any([_differs(one[name], other[name]) for name in self.columns], axis=0)

    def exchanged(self, features: Table, other: Table) -> Table:
        """`features` with this input taken from `other`, and the scores that follow from it."""
        changed = features.assign(**other.select(self.columns).columns)
        scores = {name: score(changed) for name, score in MELD_FAMILY.items()}
        return with_severity(changed.assign(**scores))

    def shown(self, features: Table) -> Texts:
        """Each row's value in words. A value far from its recent ones says which way it went."""
        words = in_words(self.name, features[self.name])
        trend = features.get(self.name + _TREND)
        course = np.select([trend > 0.15, trend < -0.15], [", rising", ", falling"], "")
        return words + course.astype(TEXT)


def inputs_of(features: Sequence[str]) -> list[Input]:
    """The inputs behind a model's features. A score stands for the values it is made from."""
    names = [*(_BEHIND_SCORES if _SCORES & set(features) else ()), *features]
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for name in names if name not in _SCORES):
        owner = _PART_OF.get(name, name.removesuffix(_TREND))
        groups.setdefault(owner if owner in names else name, []).append(name)
    return [Input((owner, *(n for n in group if n != owner))) for owner, group in groups.items()]


def typical(features: Table, names: Sequence[str]) -> Table:
    """One row: the median number or the commonest text, missing if that is so for most rows."""
    return Table({name: _typical(name, features[name]) for name in names})


def label(name: str) -> str:
    """A column's name as a page shows it."""
    return _LABELS.get(name, name.replace("_", " ").capitalize())


def in_words(name: str, values: Column) -> Texts:
    """A column's values, rounded and in words."""
    if values.dtype.kind == "f":
        values = np.floor(values) if name == "age" else np.round(values, 2 if name in LABS else 1)
    codes, distinct = factorize(np.where(is_missing(values), np.array(None), values))
    return np.array([value_in_words(name, value) for value in distinct], dtype=TEXT)[codes]


def value_in_words(name: str, value: Any) -> str:
    """One value with its unit, or as the word that its code stands for."""
    if value is None:
        return NOT_RECORDED
    if not isinstance(value, float):
        return str(value)
    if name in _GRADES and value.is_integer():
        return _GRADES[name][int(value)]
    unit = _UNITS.get(name, "").removesuffix("s" if value == 1 else "")
    return f"{value:z,g} {unit}".strip()


def _typical(name: str, values: Column) -> Column:
    if name.endswith(_TREND):
        return np.zeros(1)
    missing = is_missing(values)
    if 2 * missing.sum() > len(values):
        return values[missing][:1]
    known = values[~missing]
    if values.dtype != TEXT:
        return np.sort(known)[(len(known) - 1) // 2 :][:1]
    codes, distinct = factorize(known)
    return np.array([distinct[np.bincount(codes).argmax()]], dtype=TEXT)


def _differs(one: Column, other: Column) -> Bools:
    return (one != other) & ~(is_missing(one) & is_missing(other))
