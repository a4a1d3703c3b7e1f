"""The groups of candidates in which a model is also measured apart."""

import numpy as np

from waitlist.domain.table import TEXT, Dates, Floats, Ints, Table, Texts, factorize, is_missing

#: Levels with fewer patients than this are pooled.
FEWEST_PATIENTS = 20
POOLED = "small groups, pooled"
ERAS = 3

_AGE_LIMITS = (18, 50, 60, 70)
_AGE_BANDS = ("0-17", "18-49", "50-59", "60-69", "70+")


def subgroups_of(features: Table, patient: Ints) -> dict[str, Texts]:
    """A label per row for each of sex, age, race, diagnosis, blood type, centre and era.

    One on which the rows do not differ is left out.
    """
    labels = {
        "sex": features["sex"],
        "age": _age_bands(features["age"]),
        **features.select(["race", "diagnosis", "blood_type", "centre"]).columns,
        "era": _eras(features["on"]),
    }
    pooled = {name: _pooled(column, patient) for name, column in labels.items()}
    return {name: column for name, column in pooled.items() if len(set(column)) > 1}


def _age_bands(age: Floats) -> Texts:
    bands = np.array(_AGE_BANDS, TEXT)[np.searchsorted(_AGE_LIMITS, age, side="right")]
    return np.where(is_missing(age), np.array(None), bands)


def _eras(on: Dates) -> Texts:
    """Runs of whole calendar years, as equal in length as they can be."""
    year = on.astype("datetime64[Y]").astype(np.int64) + 1970
    labels = np.empty(len(on), TEXT)
    for years in np.array_split(np.unique(year), ERAS):
        labels[np.isin(year, years)] = "-".join(map(str, dict.fromkeys([*years[:1], *years[-1:]])))
    return labels


def _pooled(labels: Texts, patient: Ints) -> Texts:
    codes, levels = factorize(labels)
    patients = np.bincount(np.unique(patient * len(levels) + codes) % len(levels))
    small = patients < FEWEST_PATIENTS
    return np.where(small[codes], POOLED, labels) if small.sum() > 1 else labels
