"""What must be true of every listing. Each rule checks one listing or a million alike."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

#: The dates that the rules read, as numpy values or columns. A missing one is NaT.
DATES = ("listed_on", "removed_on", "died_on", "birth_date")


@attrs.frozen
class ListingRule:
    #: The field at fault, what is wrong with it, and what to do.
    field: str
    fault: str
    fix: str
    #: Takes the `DATES`, and `has_outcome`.
    is_broken: Callable[[Mapping[str, Any]], Any]

    def __str__(self) -> str:
        return f"{self.field} {self.fault}; {self.fix}"


RULES = (
    ListingRule(
        "outcome",
        "has no date",
        "give outcome and removed_on together",
        lambda facts: facts["has_outcome"] & np.isnat(facts["removed_on"]),
    ),
    ListingRule(
        "removed_on",
        "has no outcome",
        "give outcome and removed_on together",
        lambda facts: ~facts["has_outcome"] & ~np.isnat(facts["removed_on"]),
    ),
    ListingRule(
        "removed_on",
        "is before the listing date",
        "correct either",
        lambda facts: facts["removed_on"] < facts["listed_on"],
    ),
    ListingRule(
        "died_on",
        "is before the listing date",
        "correct either",
        lambda facts: facts["died_on"] < facts["listed_on"],
    ),
    ListingRule(
        "birth_date",
        "is after the listing date",
        "correct either",
        lambda facts: facts["birth_date"] > facts["listed_on"],
    ),
)
