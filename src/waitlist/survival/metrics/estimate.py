"""An estimate that knows how much each row moves it."""

from typing import Self

import attrs

from waitlist.domain.table import Floats


@attrs.frozen(eq=False)
class Estimate:
    """A value and its influence: the derivative with respect to how often each row is counted.

    Arithmetic applies the chain rule, so a figure written as a formula of weighted sums carries
    all that its interval needs.
    """

    value: float
    influence: Floats

    @classmethod
    def sum_of(cls, terms: Floats) -> Self:
        """The sum of one term per row."""
        return cls(float(terms.sum()), terms)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, self.influence + other.influence)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence)

    def __mul__(self, other: "Estimate") -> "Estimate":
        influence = self.influence * other.value + other.influence * self.value
        return Estimate(self.value * other.value, influence)

    def __truediv__(self, other: "Estimate") -> "Estimate":
        ratio = self.value / other.value
        return Estimate(ratio, (self.influence - ratio * other.influence) / other.value)

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.influence * factor)

    def complement(self) -> "Estimate":
        """One minus the estimate."""
        return Estimate(1 - self.value, -self.influence)
