"""Whether the candidates of today look like those of an earlier list."""

from collections.abc import Iterator

import attrs
import numpy as np

from waitlist.domain.fields import LABS
from waitlist.domain.review.inputs import label
from waitlist.domain.table import Floats, Table, factorize, is_missing

#: An input has drifted when its mean has moved by this many standard deviations, and by so many
#: standard errors that chance is unlikely among all the inputs checked.
LARGE_SHIFT = 0.25
STANDARD_ERRORS = 3.5
FEWEST_ROWS = 20

_MEANS = ("meld3", *LABS, "lab_age", "age", "bmi", "karnofsky")
_SKEWED = ("bilirubin", "inr", "creatinine", "lab_age")
_SHARES = {
    "female": "Female",
    "dialysis": "On dialysis",
    "active": "Active",
    "exception": "With exception points",
    "diabetes": "With diabetes",
}
_CATEGORIES = ("blood_type", "diagnosis")
_COMMONEST = 4


@attrs.frozen
class Drift:
    """One input then and now: its median, or the share of the list. `shift` is in SDs."""

    input: str
    share: bool
    before: float
    now: float
    shift: float
    drifted: bool


def drift(before: Table, now: Table) -> list[Drift]:
    """Compare two lists of states, in their values and in how often a lab is missing."""
    both = Table.concat([before, now])
    found = []
    for name, values, share, logged in _measures(both):
        old, new = (part[~np.isnan(part)] for part in np.split(values, [len(before)]))
        if min(len(old), len(new)) >= FEWEST_ROWS and np.nanstd(values) > 0:
            found.append(_drift(name, old, new, share=share, logged=logged))
    return found


def _measures(both: Table) -> Iterator[tuple[str, Floats, bool, bool]]:
    for name in _MEANS:
        yield label(name), both[name], False, name in _SKEWED
    for name, text in _SHARES.items():
        yield text, both[name], True, False
    for name in LABS:
        yield f"{label(name)} missing", np.isnan(both[name]).astype(float), True, False
    for name in _CATEGORIES:
        codes, levels = factorize(both[name])
        for code in np.argsort(-np.bincount(codes), kind="stable")[:_COMMONEST]:
            if levels[code] is not None:
                has = np.where(is_missing(both[name]), np.nan, codes == code)
                yield f"{label(name)}: {levels[code]}", has, True, False


def _drift(name: str, old: Floats, new: Floats, *, share: bool, logged: bool) -> Drift:
    middle = np.mean if share else np.median
    shown = float(middle(old)), float(middle(new))
    if logged:
        old, new = np.log1p(old), np.log1p(new)
    shift = float((new.mean() - old.mean()) / np.concatenate([old, new]).std())
    least = max(LARGE_SHIFT, STANDARD_ERRORS * (1 / len(old) + 1 / len(new)) ** 0.5)
    return Drift(name, share, *shown, shift, abs(shift) > least)
