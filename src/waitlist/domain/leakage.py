"""Listing fields that would leak the outcome into training, because a source overwrites them.

These checks change nothing in the record. They keep a field out of a model, whose card says so.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import Bools, Column, Table, is_missing

#: A field is overwritten once extracts have changed it for this many, and this share, of those
#: who were waiting. Fewer changes are corrections.
_FEWEST_CHANGED, _LEAST_SHARE = 5, 0.03

#: Fields that describe a passing state, each with tests for its grave values.
_GRAVE: dict[str, list[Callable[[Column], Bools]]] = {
    "medical_condition": [lambda v: v == "icu", lambda v: v != "home"],
    "karnofsky": [lambda v: v <= 20, lambda v: v <= 40],
}
#: After this wait, a state at listing does not multiply the odds of death by as much as this.
_FADES_IN, _MOST_ODDS = np.timedelta64(180, "D"), 3


def overwritten_fields(listings: Table, earlier_values: Mapping[str, Table]) -> tuple[str, ...]:
    """`earlier_values` gives, by field, each `listing` that changed and the day `until` it did."""
    removed_on, changing = recorded(listings, "removed_on"), []
    for name, earlier in earlier_values.items():
        waiting = (~(removed_on < earlier["until"].min())).sum()
        if len(set(earlier["listing"])) >= max(_FEWEST_CHANGED, _LEAST_SHARE * waiting):
            changing.append(name)
    return tuple(dict.fromkeys([*changing, *_states_of_the_last_days(listings)]))


def _states_of_the_last_days(listings: Table) -> Iterator[str]:
    """The states that mark out those who died long after listing, and so are not of the listing.

    The odds ratio must pass `_MOST_ODDS` by two standard errors of its logarithm.
    """
    end = np.fmin(recorded(listings, "removed_on"), recorded(listings, "followed_until"))
    lasted = listings.select([*_GRAVE, "outcome"]).take(end - listings["listed_on"] > _FADES_IN)
    for name in lasted.select(_GRAVE).names:
        rows = lasted.take(~is_missing(lasted[name]))
        died = np.isin(recorded(rows, "outcome"), [Outcome.DEATH.value, Outcome.TOO_SICK.value])
        for is_grave in _GRAVE[name]:
            counts = np.bincount(2 * died + is_grave(rows[name]), minlength=4) + 0.5
            if np.log(counts) @ [1, -1, -1, 1] - 2 * (1 / counts).sum() ** 0.5 > np.log(_MOST_ODDS):
                yield name
                break
