"""The one table of what pages and terminals call things."""

import re

from waitlist.application.evaluation.result import ALL, UNKNOWN
from waitlist.application.subgroups import POOLED, columns_behind
from waitlist.domain.fields import FIELDS, Kind
from waitlist.domain.scores import SCORES

NOT_RECORDED = "not recorded"

#: Each as it reads inside a sentence. Any other name is shown with spaces for its underscores.
LABELS = {
    # Scores
    **{name: score.label for name, score in SCORES.items()},
    "derived": "derived score",
    "derived_no_albumin": "derived, no albumin",
    # Fields and features
    "inr": "INR",
    "bmi": "BMI",
    "hbv": "hepatitis B",
    "hcv": "hepatitis C",
    "hcc": "HCC",
    "female": "sex",
    "height_cm": "height",
    "weight_kg": "weight",
    "karnofsky": "Karnofsky score",
    "active": "status",
    "exception": "exception points",
    "lab_age": "age of labs",
    "days_waited": "time on the list",
    "recent_score_rise": "recent change in MELD",
    "recent_urgency_rise": "recent change in MELD",
    "lasting_score_rise": "lasting change in MELD",
    "lasting_urgency_rise": "lasting change in MELD",
    "time": "time on the list",
    "allocation_score": "score on record",
    "patient_id": "record number",
    "era": "calendar date",
    # Forecasters and policies
    "default": "default model",
    "cox": "CoxPH",
    "rsf": "forest",
    "deephit": "DeepHit",
    "everyone": "act on everyone",
    "random": "random order",
    # Outcomes
    "other": "other removal",
    "waiting": "still waiting",
    "death_without_transplant": "death without a transplant",
    # Measures
    "observed": "observed incidence",
    "expected": "mean forecast",
    "brier": "Brier score",
    "brier_gain": "gain over no model",
    "auc": "AUC",
    "harrell_c": "Harrell’s C",
    "uno_c": "Uno’s C",
    "time_dependent_c": "time-dependent C",
    "observed_expected": "observed / expected",
    "cec": "CEC",
    "cec_balanced": "balanced CEC",
    "cec_baseline": "always the commoner event",
}

_UNITS = {name: field.unit for name, field in FIELDS.items()} | {
    "days_waited": "days",
    "lab_age": "days",
    "recent_score_rise": "points",
}
#: Text that holds our own codes. Any other, such as a name, is shown exactly as it is.
_CODED = ("diagnosis", "secondary_diagnosis", "outcome")
_GRADES = {name: ("no", "yes") for name, field in FIELDS.items() if field.kind is Kind.YES_NO} | {
    "female": ("male", "female"),
    "active": ("inactive", "active"),
    "ascites": ("absent", "slight", "moderate"),
    "encephalopathy": ("none", "grade 1-2", "grade 3-4"),
}

#: The field of the upload form that stands for each option of `ingest`.
_FIELDS_FOR = {
    "--extracted-on": "Day of the export",
    "--units": "Units of the labs",
    "--date-order": "Order of dates",
    "--decimal": "Decimal mark",
}
_FOR_A_TERMINAL = re.compile(
    r"^\s.*(\s--[a-z]|`waitlist |run: waitlist|put in a mapping|, put \w+ = )"
)


def in_sentence(name: str) -> str:
    """A name as it reads in the middle of a sentence. A file's path stays as it is."""
    if "/" in name:
        return name
    if name.endswith("_fitted"):
        return f"{in_sentence(name.removesuffix('_fitted'))}, fitted"
    if (stem := name.rpartition("_")[0]) in LABELS and name not in LABELS:
        return f"{LABELS[stem]} {name.rpartition('_')[2]}"
    return LABELS.get(name, name.replace("_", " "))


def label(name: str) -> str:
    """A name as a heading."""
    return _capitalised(in_sentence(name))


def _capitalised(words: str) -> str:
    """A path, or a name with capitals of its own such as reMELD-Na, stays as it is."""
    first = words.partition(" ")[0]
    return words[:1].upper() + words[1:] if first.islower() and "/" not in first else words


def unit(name: str) -> str:
    return _UNITS.get(name, "")


def grades(name: str) -> tuple[str, ...]:
    """The words for a field's values 0, 1 and so on, if it has any."""
    return _GRADES.get(name, ())


def with_unit(name: str) -> str:
    return f"{label(name)} ({unit(name)})" if unit(name) else label(name)


def level_in_words(level: str, subgroup: str) -> str:
    """A subgroup's level as a reader says it: "no" for diabetes 0, "women, 160-169 cm"."""
    names = columns_behind([subgroup])
    parts = level.split(", ", len(names) - 1)
    if len(parts) < len(names) or level in (POOLED, UNKNOWN):
        return level
    return ", ".join(map(_one_level, parts, names))


def group_in_sentence(group: tuple[str, str]) -> str:
    """A subgroup's level within a sentence: "women", "centre Leeds", "diabetes: no"."""
    subgroup, level = group
    if group == ALL:
        return "the whole list"
    words = level_in_words(level, subgroup)
    if subgroup == "sex" and words != level:
        return words
    return f"{subgroup_name(subgroup)}{'' if subgroup == 'centre' else ':'} {words}"


def group_name(group: tuple[str, str]) -> str:
    """A subgroup's level as a heading: "Diabetes: no"."""
    subgroup, level = group
    return f"{_capitalised(subgroup_name(subgroup))}: {level_in_words(level, subgroup)}"


def subgroup_name(subgroup: str) -> str:
    return " and ".join(in_sentence(part.strip()) for part in subgroup.split(":"))


def _one_level(level: str, name: str) -> str:
    if name in _GRADES and level.isdigit():
        return in_words(float(level), name)
    if name == "sex":
        return {"F": "women", "M": "men"}.get(level, level)
    return f"{in_words(level, name)} {unit(name)}".strip()


def in_words(value: object, name: str) -> str:
    """A value of the column `name` with its unit, or as the word that its code stands for."""
    if value is None or value != value:
        return NOT_RECORDED
    if not isinstance(value, float):
        return str(value).replace("_", " ") if name in _CODED else str(value)
    if name in _GRADES and value.is_integer():
        return _GRADES[name][int(value)]
    return f"{value:z,g} {unit(name).removesuffix('s' if value == 1 else '')}".strip()


def for_a_page(message: str) -> str:
    """A message for someone with no terminal. It names fields, and drops advice on commands."""
    for option, field in _FIELDS_FOR.items():
        message = message.replace(option, f"“{field}”")
    sentences = re.split(r"(?<=[.?])(?=\s)", message)
    return "".join(one for one in sentences if not _FOR_A_TERMINAL.search(one)).strip() or message
