"""Checks on what a caller hands to a metric."""

import numpy as np
from numpy.typing import ArrayLike

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Floats, as_numbers

MOST_CAUSES = 99

#: How far outside 0-1 single-precision rounding can leave a chance.
_ROUNDING = 1e-6


def per_row(values: ArrayLike, name: str, rows: int | None = None) -> Floats:
    """A caller's list, array or frame column as one finite number per row."""
    numbers = as_numbers(values, name)
    if numbers.ndim != 1 or rows not in (None, len(numbers)):
        wanted = "row" if rows is None else f"of the {rows} rows"
        raise InvalidValue(
            f"{name} has the shape {numbers.shape}; give one number for each {wanted}"
        )
    if unknown := np.count_nonzero(~np.isfinite(numbers)):
        raise InvalidValue(f"{name} is missing or infinite in {unknown} rows; leave those rows out")
    return numbers


def in_days(values: ArrayLike, name: str) -> ArrayLike:
    """Durations, such as one column of dates less another, as days. Numbers pass as they are.

    Taken as plain numbers, durations and dates would be counts of microseconds or the like.
    """
    if not hasattr(values, "dtype"):
        return values
    array = np.asarray(values)
    if array.dtype.kind == "M":
        raise InvalidValue(f"{name} holds dates; subtract the day on which follow-up began")
    return array / np.timedelta64(1, "D") if array.dtype.kind == "m" else values


def checked_days(values: ArrayLike, name: str) -> Floats:
    """One day or several."""
    days = np.atleast_1d(as_numbers(in_days(values, name), name))
    if days.ndim != 1 or not len(days) or not (np.isfinite(days) & (days >= 0)).all():
        raise InvalidValue(f"{name} must hold one or more days, none missing or negative")
    return days


def checked_chances(values: Floats, name: str) -> Floats:
    """Refuse percentages and scores where chances are needed. Missing values pass."""
    outside = (values < -_ROUNDING) | (values > 1 + _ROUNDING)
    if outside.any():
        raise InvalidValue(
            f"{name} holds {values[outside].flat[0]:g}, which is not a chance between 0 and 1"
        )
    return values


def checked_thresholds(values: ArrayLike) -> Floats:
    thresholds = as_numbers(values, "thresholds").ravel()
    if not ((thresholds > 0) & (thresholds < 1)).all():
        raise InvalidValue("thresholds must be chances above 0 and below 1")
    return thresholds
