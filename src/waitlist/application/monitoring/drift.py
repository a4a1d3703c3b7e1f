"""Whether the candidates of today look like those of an earlier list."""

from collections.abc import Iterator

import attrs
import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.table import Floats, Table, factorize, is_missing

#: An input has drifted when its mean has moved by this many standard deviations, and by so many
#: standard errors that chance is unlikely among all the inputs checked.
LARGE_SHIFT = 0.25
STANDARD_ERRORS = 3.5
FEWEST_ROWS = 20
MISSING = "missing"

_MEANS = ("meld3", *LABS, "lab_age", "age", "bmi", "karnofsky")
_SKEWED = ("bilirubin", "inr", "creatinine", "lab_age")
_SHARES = ("female", "dialysis", "active", "exception", "diabetes")
_CATEGORIES = ("blood_type", "diagnosis")
_COMMONEST = 4


@attrs.frozen
class Drift:
    """One input then and now. `shift` is in SDs."""

    input: str
    #: The value whose share of the list is compared, such as 1 for yes; None compares medians.
    level: float | str | None
    before: float
    now: float
    shift: float
    drifted: bool


def drift(before: Table, now: Table) -> list[Drift]:
    """Compare two lists of states, in their values and in how often a lab is missing."""
    both = Table.concat([before, now])
    found = []
    for name, level, values in _measures(both):
        old, new = (part[~np.isnan(part)] for part in np.split(values, [len(before)]))
        if min(len(old), len(new)) >= FEWEST_ROWS and np.nanstd(values) > 0:
            found.append(_drift(name, level, old, new))
    return found


def _measures(both: Table) -> Iterator[tuple[str, float | str | None, Floats]]:
    for name in _MEANS:
        yield name, None, both[name]
    for name in _SHARES:
        yield name, 1.0, both[name]
    for name in LABS:
        yield name, MISSING, np.isnan(both[name]).astype(float)
    for name in _CATEGORIES:
        codes, levels = factorize(both[name])
        for code in np.argsort(-np.bincount(codes), kind="stable")[:_COMMONEST]:
            if levels[code] is not None:
                yield name, levels[code], np.where(is_missing(both[name]), np.nan, codes == code)


def _drift(name: str, level: float | str | None, old: Floats, new: Floats) -> Drift:
    middle = np.median if level is None else np.mean
    shown = float(middle(old)), float(middle(new))
    if level is None and name in _SKEWED:
        old, new = np.log1p(old), np.log1p(new)
    shift = float((new.mean() - old.mean()) / np.concatenate([old, new]).std())
    least = max(LARGE_SHIFT, STANDARD_ERRORS * (1 / len(old) + 1 / len(new)) ** 0.5)
    return Drift(name, level, *shown, shift, abs(shift) > least)
