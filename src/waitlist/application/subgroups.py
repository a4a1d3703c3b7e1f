"""The groups of candidates in which a model is also measured apart."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import (
    DATE,
    TEXT,
    Column,
    Dates,
    Floats,
    Ints,
    Table,
    Texts,
    as_text,
    factorize,
    is_missing,
)

USUAL = ("sex", "age", "race", "diagnosis", "blood_type", "centre", "era")

#: Levels with fewer patients than this are pooled.
FEWEST_PATIENTS = 20
POOLED = "small groups, pooled"
ERAS = 3

_COLUMNS = {"era": "on", "height": "height_cm", "weight": "weight_kg"}
#: Where each band after the first begins. Any other number is cut at its thirds.
_BANDS = {
    "age": (18, 50, 60, 70),
    "height_cm": (160, 170, 180),
    "bmi": (25, 30, 35),
    **dict.fromkeys(("meld", "meld_na", "meld3"), (15, 25)),
}
_MOST_UNBANDED = 4


def subgroups_of(features: Table, patient: Ints, names: Sequence[str] = USUAL) -> dict[str, Texts]:
    """A label per row for each named column, or for crossed columns as in "sex:height".

    "era" cuts the rows' days, `on`. A name on which the rows do not differ is left out.
    """
    groups = {name: _pooled(_crossed(features, name), patient) for name in names}
    return {name: labels for name, labels in groups.items() if len(set(labels)) > 1}


def columns_behind(names: Sequence[str]) -> list[str]:
    """The columns that `subgroups_of` reads."""
    parts = [part.strip() for name in names for part in name.split(":")]
    return [_COLUMNS.get(part, part) for part in parts]


def _crossed(features: Table, name: str) -> Texts:
    first, *others = (_levels(features, column) for column in columns_behind([name]))
    for other in others:
        known = ~is_missing(first) & ~is_missing(other)
        joined = np.full(len(first), None, TEXT)
        joined[known] = first[known] + ", " + other[known]
        first = joined
    return first


def _levels(features: Table, name: str) -> Texts:
    if name not in features:
        raise InvalidValue(
            f"{name!r} cannot be a subgroup: it is no field, score or kept column of the listings"
        )
    column: Column = features[name]
    if column.dtype == TEXT:
        return column
    if column.dtype == DATE:
        return _eras(column)
    if name in _BANDS:
        return _banded(column, _BANDS[name], whole=True)
    known = column[~is_missing(column)]
    if len(np.unique(known)) <= _MOST_UNBANDED:
        return as_text(column)
    return _banded(column, np.unique(np.quantile(known, [1 / 3, 2 / 3])).tolist(), whole=False)


def _banded(values: Floats, limits: Sequence[float], *, whole: bool) -> Texts:
    if whole:
        names = [f"{low}-{high - 1}" for low, high in pairwise([0, *limits])]
    else:
        names = [f"under {limits[0]:.3g}", *(f"{a:.3g} to {b:.3g}" for a, b in pairwise(limits))]
    bands = np.array([*names, f"{limits[-1]:.3g}+"], TEXT)
    return np.where(is_missing(values), np.array(None), bands[np.digitize(values, limits)])


def _eras(on: Dates) -> Texts:
    """Runs of whole calendar years, as equal in length as they can be."""
    year = on.astype("datetime64[Y]").astype(np.int64) + 1970
    labels = np.empty(len(on), TEXT)
    for years in np.array_split(np.unique(year[~np.isnat(on)]), ERAS):
        labels[np.isin(year, years)] = "-".join(map(str, dict.fromkeys([*years[:1], *years[-1:]])))
    return labels


def _pooled(labels: Texts, patient: Ints) -> Texts:
    codes, levels = factorize(labels)
    patients = np.bincount(np.unique(patient * len(levels) + codes) % max(len(levels), 1))
    small = patients < FEWEST_PATIENTS
    return np.where(small[codes], POOLED, labels) if small.sum() > 1 else labels
