"""A coefficient with its interval."""

from typing import Self

import attrs

from waitlist.survival.cox import CoxFit
from waitlist.survival.metrics.intervals import Z_95

#: Standard errors on each side of a 95% interval.


@attrs.frozen
class Effect:
    """A log hazard ratio, its 95% interval and its Wald test."""

    coefficient: float
    standard_error: float
    low: float
    high: float
    p_value: float

    @classmethod
    def of(cls, fit: CoxFit, column: int, *, per: float = 1.0) -> Self:
        """The effect of a rise of `per` in one column."""
        value, error = float(per * fit.coefficients[column]), per * fit.standard_errors[column]
        margin = float(Z_95 * error)
        return cls(value, float(error), value - margin, value + margin, float(fit.p_values[column]))
