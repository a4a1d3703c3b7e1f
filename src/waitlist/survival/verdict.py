"""The one rule that turns a difference and its interval into words."""

import enum
import math

#: A difference below this is rounding error.
_NOTHING = 1e-10


class Verdict(enum.StrEnum):
    BETTER = "better"
    WORSE = "worse"
    TIED = "tied"
    UNCLEAR = "not clearly different"
    TOO_FEW = "too few events"
    #: There is no interval for another reason, such as that none was asked for.
    UNTESTED = "not tested"


def verdict(
    difference: float,
    low: float,
    high: float,
    *,
    lower_is_better: bool = False,
    few_events: bool = True,
) -> Verdict:
    """Judge one forecaster against another, from the first's figure minus the second's.

    `low` and `high` are the limits of that difference, NaN where there is no interval.
    `few_events` says whether a lack of events is the reason for that.
    """
    if not math.isfinite(difference):
        return Verdict.TOO_FEW
    if abs(difference) < _NOTHING:
        return Verdict.TIED
    if math.isnan(low) or math.isnan(high):
        return Verdict.TOO_FEW if few_events else Verdict.UNTESTED
    if low <= 0 <= high:
        return Verdict.UNCLEAR
    return Verdict.BETTER if (difference < 0) == lower_is_better else Verdict.WORSE
