"""What the page calls variables and scores."""

from waitlist.application.score_names import SCORE_NAMES
from waitlist.domain.fields import FIELDS

_NAMES = {
    "age": "Age",
    "female": "Female sex",
    "height_cm": "Height",
    "bmi": "Body mass index",
    "diabetes": "Diabetes",
    "diagnosis": "Diagnosis",
    "bilirubin": "Bilirubin",
    "inr": "INR",
    "creatinine": "Creatinine",
    "sodium": "Sodium",
    "albumin": "Albumin",
    "dialysis": "Dialysis",
}
_SCORES = {**SCORE_NAMES, "derived": "Derived score", "derived_no_albumin": "Derived, no albumin"}


def label(name: str) -> str:
    """A variable or a score in words. The user's own columns keep their names."""
    return (_NAMES | _SCORES).get(name, name)


def in_sentence(name: str) -> str:
    """The label as it reads in the middle of a sentence."""
    words = label(name)
    return words.lower() if name in _NAMES and words[1].islower() else words


def unit(name: str) -> str:
    return FIELDS[name].unit if name in FIELDS else ""


def with_unit(name: str) -> str:
    return f"{label(name)} ({unit(name)})" if unit(name) else label(name)


BASELINE_VARIABLES = {name: with_unit(name) for name in (*_NAMES, "meld", "meld_na", "meld3")}
