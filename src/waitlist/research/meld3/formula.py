"""A derived score: bounded variables, points per term, and the survival that a score implies."""

import math
from collections.abc import Mapping
from typing import Literal

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import recorded
from waitlist.domain.scores import as_score
from waitlist.domain.table import NUMBER, Floats, Table

LOWEST_SCORE = 6
#: The score whose survival is stored as the baseline.
REFERENCE_SCORE = 20
#: Joins two variables in the name of their interaction.
TIMES = " × "

Scale = Literal["natural", "log"]


@attrs.frozen
class Variable:
    """How a column enters a formula: clipped to its bounds, then measured from `origin`.

    The distance is counted downward if `falling`, as in (137 − sodium), and is the log of a ratio
    on the log scale. Someone on dialysis counts as having at least `on_dialysis`.
    """

    scale: Scale = "natural"
    origin: float = 0.0
    falling: bool = False
    low: float | None = None
    high: float | None = None
    on_dialysis: float | None = None

    def __attrs_post_init__(self) -> None:
        limits = [value for value in (self.origin, self.low, self.high) if value is not None]
        if not all(map(math.isfinite, [*limits, self.on_dialysis or 0])):
            raise InvalidValue("an origin or a bound must be a finite number")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise InvalidValue(f"the lower bound {self.low:g} is not below the upper {self.high:g}")
        if self.scale == "log" and min(limits) <= 0:
            raise InvalidValue("on the log scale the origin and the bounds must be above 0")

    def counted(self, state: Table, name: str) -> Floats:
        """Each row's value once dialysis is allowed for, before the bounds."""
        values = state.completed({name: NUMBER})[name]  # a file need not have every variable
        if values.dtype != NUMBER:
            raise InvalidValue(f"the score needs {name} to be a number")
        if self.on_dialysis is None:
            return values
        return np.where(
            recorded(state, "dialysis") == 1, np.maximum(values, self.on_dialysis), values
        )

    def distance(self, values: Floats) -> Floats:
        """What a coefficient multiplies. NaN for a missing value or one that has no log."""
        values = np.clip(values, self.low, self.high)
        if self.scale == "log":
            distance = np.log(np.where(values > 0, values, np.nan) / self.origin)
        else:
            distance = values - self.origin
        return -distance if self.falling else distance

    def written(self, name: str) -> str:
        """The distance as a formula would print it."""
        origin = f"{self.origin:g}".replace("-", "−")
        if self.origin < 0 and not self.falling:
            return f"({name} + {-self.origin:g})"
        first, second = (origin, name) if self.falling else (name, origin)
        if self.scale == "log":
            return f"ln({first})" if second == "1" else f"ln({first} / {second})"
        return first if second == "0" else f"({first} − {second})"


@attrs.frozen
class DerivedScore:
    """A `Score` that a study derived, with the mortality that each score implies."""

    constant: float
    #: Points per unit of a variable's distance, or of the product of two: "bilirubin × sodium".
    points: Mapping[str, float]
    variables: Mapping[str, Variable]
    #: The log hazard ratio of one point.
    log_hazard_per_point: float
    #: Survival at `REFERENCE_SCORE` by day, with transplants censored.
    baseline_survival: Mapping[int, float]
    #: Whether the candidates it was derived from were simulated.
    simulated: bool

    def __attrs_post_init__(self) -> None:
        if not self.points:
            raise InvalidValue("a score needs points for at least one term")
        unknown = {name for term in self.points for name in term.split(TIMES)} - {*self.variables}
        if unknown:
            raise InvalidValue(f"{min(unknown)!r} has points but is not among the variables")
        numbers = [self.constant, self.log_hazard_per_point, *self.points.values()]
        if not all(map(math.isfinite, numbers)):
            raise InvalidValue("points must be finite numbers")
        if not all(0 <= survival <= 1 for survival in self.baseline_survival.values()):
            raise InvalidValue("a baseline survival must be from 0 to 1")

    def __call__(self, state: Table, *, capped: bool = True) -> Floats:
        """Whole scores from 6, at most 40 if `capped`, and NaN where an input is missing."""
        return as_score(self.unrounded(state), state, capped=capped)

    def unrounded(self, state: Table) -> Floats:
        """The score before rounding and capping."""
        distance = {
            name: variable.distance(variable.counted(state, name))
            for name, variable in self.variables.items()
        }
        total = np.full(len(state), self.constant, dtype=NUMBER)
        for term, points in self.points.items():
            total += points * math.prod(distance[name] for name in term.split(TIMES))
        return np.maximum(total, LOWEST_SCORE)

    def mortality(self, score: Floats, day: int) -> Floats:
        """The risk of dying or becoming too sick by `day`, with transplants censored.

        It understates the risk without a transplant, as those who worsen get organs first.
        """
        if day not in self.baseline_survival:
            days = ", ".join(map(str, self.baseline_survival))
            raise InvalidValue(f"this score has a mortality for days {days}, not for day {day}")
        hazard_ratio = np.exp(self.log_hazard_per_point * (np.asarray(score) - REFERENCE_SCORE))
        return 1 - self.baseline_survival[day] ** hazard_ratio

    @property
    def hazard_ratio_per_point(self) -> float:
        return math.exp(self.log_hazard_per_point)

    def written_term(self, term: str) -> str:
        return TIMES.join(self.variables[name].written(name) for name in term.split(TIMES))

    def __str__(self) -> str:
        terms = (
            f"{'−' if points < 0 else '+'} {abs(points):g} {self.written_term(term)}"
            for term, points in self.points.items()
            if points
        )
        return " ".join([f"{self.constant:.2f}".replace("-", "−"), *terms])
