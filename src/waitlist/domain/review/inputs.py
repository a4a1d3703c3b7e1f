"""A model's inputs as a clinician thinks of them, and how to exchange one for other values."""

from collections.abc import Sequence

import attrs
import numpy as np

from waitlist.domain.features import COMPUTED, made_from, with_severity
from waitlist.domain.fields import FIELDS, LABS
from waitlist.domain.scores import MELD_FAMILY
from waitlist.domain.table import TEXT, Bools, Column, Table, factorize, is_missing

#: How the labs have moved, as against where they stand.
COURSE = ("recent_score_rise", "recent_urgency_rise")

_SCORES = {*COMPUTED, *MELD_FAMILY}
_BEHIND_SCORES = (*LABS, "dialysis", "female")

#: Columns that are exchanged together with the input that they belong to.
_PART_OF = {
    "weight_kg": "height_cm",
    "points_above_labs": "exception",
    "lasting_score_rise": "recent_score_rise",
    "lasting_urgency_rise": "recent_urgency_rise",
    "sodium_deficit": "sodium",
    "draw": "lab_age",
    "median_lab_age": "lab_age",
}


@attrs.frozen
class Input:
    """One thing known about a candidate. The first of its columns is the one that is shown."""

    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.columns[0]

    @property
    def shown(self) -> "Input":
        """This input without the columns that describe its past, such as its trend."""
        return Input(tuple(name for name in self.columns if not made_from(name)))

    def differs(self, one: Table, other: Table) -> Bools:
        """In which rows the two tables would show another value."""
        mine, theirs = one[self.name], other[self.name]
        return (mine != theirs) & ~(is_missing(mine) & is_missing(theirs))

    def exchanged(self, features: Table, other: Table) -> Table:
        """`features` with this input taken from `other`, and the scores that follow from it."""
        changed = features.assign(**other.select(self.columns).columns)
        scores = {name: score(changed) for name, score in MELD_FAMILY.items()}
        return with_severity(changed.assign(**scores))


def inputs_of(features: Sequence[str]) -> list[Input]:
    """The inputs behind a model's features. A score stands for the values it is made from."""
    names = [*(_BEHIND_SCORES if _SCORES & set(features) else ()), *features]
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for name in names if name not in _SCORES):
        origin = made_from(name) or name
        owner = _PART_OF.get(origin, origin)
        groups.setdefault(owner if owner in names else name, []).append(name)
    return [Input((owner, *(n for n in group if n != owner))) for owner, group in groups.items()]


def input_names(features: Sequence[str]) -> list[str]:
    """The names of those inputs, and of any field that is exchanged with one, as weight is."""
    columns = [(one.name, name) for one in inputs_of(features) for name in one.columns]
    return [name for owner, name in columns if name == owner or name in FIELDS]


def typical(features: Table, names: Sequence[str]) -> Table:
    """One row: the median number or the commonest text, missing if that is so for most rows."""
    return Table({name: _typical(name, features[name]) for name in names})


def _typical(name: str, values: Column) -> Column:
    if name.endswith("_trend"):
        return np.zeros(1)
    missing = is_missing(values)
    if 2 * missing.sum() > len(values):
        return values[missing][:1]
    known = values[~missing]
    if values.dtype != TEXT:
        return np.sort(known)[(len(known) - 1) // 2 :][:1]
    codes, distinct = factorize(known)
    return np.array([distinct[np.bincount(codes).argmax()]], dtype=TEXT)
