"""Rules that keep or drop listings by what was known on the day of listing."""

import operator
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import UPDATE_FIELDS, recorded
from waitlist.domain.history import History
from waitlist.domain.state import state_on
from waitlist.domain.table import DATE, TEXT, Bools, Column, Table, blank, factorize, is_missing

Value = str | float


@attrs.frozen(kw_only=True)
class Condition:
    """What one field's value must be: all the parts that are given. Yes is 1 and no is 0."""

    one_of: tuple[Value, ...] | None = None
    none_of: tuple[Value, ...] | None = None
    at_least: float | None = None
    at_most: float | None = None
    above: float | None = None
    below: float | None = None

    def holds(self, values: Column, name: str) -> Bools:
        """Which values meet the condition. A missing value never does."""
        self._check_kind(values, name)
        holds = ~is_missing(values)
        if self.one_of is not None:
            holds &= _among(values, self.one_of)
        if self.none_of is not None:
            holds &= ~_among(values, self.none_of)
        for compare, bound in (
            (operator.ge, self.at_least),
            (operator.le, self.at_most),
            (operator.gt, self.above),
            (operator.lt, self.below),
        ):
            if bound is not None:
                holds &= compare(values, bound)
        return holds

    def _check_kind(self, values: Column, name: str) -> None:
        bounds = (self.at_least, self.at_most, self.above, self.below)
        given = [*(self.one_of or ()), *(self.none_of or ()), *(b for b in bounds if b is not None)]
        is_text = values.dtype == TEXT
        if any(isinstance(value, str) != is_text for value in given):
            holds = "text, so give it text in quotes" if is_text else "numbers, or true and false"
            raise InvalidValue(f"A cohort rule cannot compare {name} that way: it holds {holds}.")


def _among(values: Column, listed: Sequence[Value]) -> Bools:
    if values.dtype != TEXT:
        return np.isin(values, np.array(listed, dtype=float))
    wanted = {str(value).casefold() for value in listed}
    codes, distinct = factorize(values)
    return np.array([str(value).casefold() in wanted for value in distinct], dtype=bool)[codes]


@attrs.frozen
class Rule:
    """Drops the listings that match or, with `keep`, those that do not.

    A listing matches if it meets all the conditions, by field name, of any one alternative.
    """

    name: str
    alternatives: tuple[Mapping[str, Condition], ...]
    keep: bool = False

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.alternatives for name in each))

    def judge(self, facts: Table) -> tuple[Bools, Bools]:
        """Which listings stay, and for which a missing value could have changed that."""
        self._check_fields(facts)
        matches, might = np.zeros((2, len(facts)), dtype=bool)
        for conditions in self.alternatives:
            met = {name: each.holds(facts[name], name) for name, each in conditions.items()}
            matches |= np.all(list(met.values()), axis=0)
            might |= np.all([held | is_missing(facts[name]) for name, held in met.items()], axis=0)
        return matches == self.keep, might & ~matches

    def _check_fields(self, facts: Table) -> None:
        usable = [name for name in facts.names if facts[name].dtype != DATE]
        for name in self.fields:
            if name not in usable:
                raise InvalidValue(
                    f'The cohort rule "{self.name}" uses {name}, which is not a fact known at '
                    f"listing or a kept column. Choose from: {', '.join(usable)}."
                )


def facts_at_listing(history: History) -> Table:
    """Each listing at the close of its first day, with nothing presumed that no row records."""
    facts = state_on(history.corrected, np.arange(len(history)), history.listings["listed_on"])
    never = [
        name
        for name in UPDATE_FIELDS
        if is_missing(recorded(history.updates, name)).all() and name not in history.listings
    ]
    facts = facts.assign(**{name: blank(len(facts), facts[name].dtype) for name in never})
    lacking = is_missing(facts["secondary_diagnosis"])
    if lacking.all():
        return facts
    # On a list that records secondary diagnoses, an empty cell says that there is none.
    return facts.assign(secondary_diagnosis=np.where(lacking, "none", facts["secondary_diagnosis"]))
