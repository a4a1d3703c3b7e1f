"""The form of a model, the sample that it is fitted to, and the effects that a fit gives."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.table import Bools, Column, Floats, Ints, Table
from waitlist.research.meld3.formula import TIMES, Variable
from waitlist.survival.cox import CoxFit, fit_cox
from waitlist.survival.metrics.intervals import Z_95

#: A variable with no more distinct values than this is a grade, and enters as it is.
_MOST_GRADES = 12


@attrs.frozen
class Form:
    """Variables with their scales and bounds, and the pairs of them that interact."""

    variables: Mapping[str, Variable]
    interactions: tuple[str, ...] = ()

    @property
    def terms(self) -> list[str]:
        return [*self.variables, *self.interactions]

    @property
    def pairs(self) -> list[str]:
        """The name of every interaction that there could be."""
        return [TIMES.join(pair) for pair in combinations(self.variables, 2)]

    def changing(self, name: str, **changes: Any) -> Self:
        """The same form with one variable's scale, bounds or origin changed."""
        changed = attrs.evolve(self.variables[name], **changes)
        return attrs.evolve(self, variables={**self.variables, name: changed})

    def without(self, *names: str) -> Self:
        """The form less these variables and their interactions."""
        return type(self)(
            {name: variable for name, variable in self.variables.items() if name not in names},
            tuple(term for term in self.interactions if not {*names} & {*term.split(TIMES)}),
        )

    def design(self, state: Table) -> Floats:
        """A column per term."""
        distance = {
            name: variable.distance(variable.counted(state, name))
            for name, variable in self.variables.items()
        }
        columns = [math.prod(distance[name] for name in term.split(TIMES)) for term in self.terms]
        return np.array(columns).T


@attrs.frozen(eq=False)
class Sample:
    """Candidates on the day of listing, followed to death or else to censoring."""

    state: Table
    days: Ints
    died: Bools

    def __len__(self) -> int:
        return len(self.days)

    @cached_property
    def deaths(self) -> int:
        return int(self.died.sum())

    def take(self, rows: Column) -> Self:
        return type(self)(self.state.take(rows), self.days[rows], self.died[rows])

    def having(self, *names: str) -> Self:
        """Those with a value of each of `names`."""
        gaps = np.isnan([self.state[name] for name in names]).sum(axis=0)
        return self.take(gaps == 0)

    def is_continuous(self, name: str) -> bool:
        return len(np.unique(self.state[name])) > _MOST_GRADES

    def fit(self, form: Form, near: CoxFit | None = None) -> CoxFit:
        """Fit a form. A `near` fit with the same terms saves steps."""
        start = None if near is None else near.coefficients
        return fit_cox(form.design(self.state), self.days, self.died, start=start)


@attrs.frozen
class Effect:
    """A log hazard ratio, its 95% interval and its Wald test."""

    coefficient: float
    standard_error: float
    low: float
    high: float
    p_value: float

    @property
    def ratios(self) -> Floats:
        """The hazard ratio and its limits."""
        with np.errstate(over="ignore"):
            return np.exp([self.coefficient, self.low, self.high])

    @classmethod
    def of(cls, fit: CoxFit, column: int, *, per: float = 1.0) -> Self:
        """The effect of a rise of `per` in one column."""
        value, error = float(per * fit.coefficients[column]), per * fit.standard_errors[column]
        margin = float(Z_95 * error)
        return cls(value, float(error), value - margin, value + margin, float(fit.p_values[column]))
