"""How far each parameter is shrunk, learned from the data by MacKay's evidence update.

Parameters come in groups, such as the bends of one feature or the levels of one category. Each
group has its own variance, drawn toward that of its kind. So a feature with a clear effect is
left almost free, and one without is shrunk to nearly nothing.
"""

import enum
from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Bools, Floats, Ints


class Kind(enum.IntEnum):
    LINE = 0
    BEND = 1
    LEVEL = 2
    PRODUCT = 3
    #: The line of a user's own column, which was kept because someone expects it to matter.
    KEPT = 4
    BASELINE_STEP = 5
    #: Keeps the variance that it was given.
    FIXED = 6


#: By kind, the standard deviation before any data, on the scale of the log hazard.
_USUAL = np.array([0.1, 0.025, 0.1, 0.1, 0.1, 0.08, 0.6])
#: How many parameters' worth of evidence it takes to move a kind.
_KIND_STRENGTH = 4.0
#: The same for a group within its kind, with as many events as groups. It takes more with fewer
#: events or more groups, as a lone effect then stands out mostly by chance.
_GROUP_STRENGTH = 2.2


@attrs.frozen(eq=False)
class Prior:
    """An independent normal distribution for each parameter. A variance of 0 fixes it."""

    mean: Floats
    variance: Floats
    group: Ints
    kind: Ints

    @classmethod
    def of(cls, kind: Ints | Kind, group: Ints, mean: Floats | None = None) -> Self:
        kinds = np.full(len(group), kind)
        return cls(np.zeros(len(group)) if mean is None else mean, _USUAL[kinds] ** 2, group, kinds)

    @classmethod
    def fixed(cls, mean: Floats, deviation: Floats) -> Self:
        return cls(mean, deviation**2, np.arange(len(mean)), np.full(len(mean), Kind.FIXED))

    def __add__(self, other: "Prior") -> "Prior":
        """These parameters and then the other's, in groups apart."""
        return Prior(
            np.r_[self.mean, other.mean],
            np.r_[self.variance, other.variance],
            np.r_[self.group, other.group + self.group.max(initial=-1) + 1],
            np.r_[self.kind, other.kind],
        )

    def only(self, free: Bools) -> Self:
        """With every other parameter fixed at 0."""
        kind = np.where(free, self.kind, Kind.FIXED)
        return attrs.evolve(self, mean=self.mean * free, variance=self.variance * free, kind=kind)

    def penalty(self, values: Floats) -> float:
        return float((values - self.mean) ** 2 @ self._weights / 2)

    def precision(self, information: Floats) -> Floats:
        """That of the posterior, given the likelihood's."""
        return information + np.diag(self._weights)

    @property
    def _weights(self) -> Floats:
        """A fixed parameter has no information either, so any weight keeps it at its mean."""
        return 1 / np.where(self.variance > 0, self.variance, 1)

    def learned_from(
        self, score: Floats, information: Floats, events: float, caution: float
    ) -> Self:
        """Update the variances, for a quadratic log-likelihood whose gradient at 0 is `score`.

        Those of the features' effects are divided by `caution`.
        """
        prior = self
        for _ in range(2):
            prior = prior._updated(score - information @ self.mean, information, events, caution)
        return prior

    def _updated(
        self, gradient: Floats, information: Floats, events: float, caution: float
    ) -> Self:
        root = _root_of_inverse(self.precision(information))
        squares = (root.T @ (root @ gradient)) ** 2
        freedom = (1 - (root**2).sum(axis=0) * self._weights).clip(0)

        def pooled(by: Ints, squares: Floats, toward: Floats, strength: float) -> Floats:
            total = np.bincount(by, squares)[by] + strength * toward
            return total / (np.bincount(by, freedom)[by] + strength)

        # The second pass counts each group at its kind's scale, so that a few large effects
        # do not loosen all the rest.
        counted = squares
        group_strength = np.clip(
            np.sqrt(self.group.max() / (events + 1)) * _GROUP_STRENGTH, 0.15, 3
        )
        for _ in range(2):
            usual = pooled(self.kind, counted, _USUAL[self.kind] ** 2, _KIND_STRENGTH)
            variance = pooled(self.group, squares, usual, group_strength)
            counted = squares * usual / variance
        variance = np.where(self.kind < Kind.KEPT, variance / caution, variance)
        return attrs.evolve(
            self, variance=np.where(self.kind == Kind.FIXED, self.variance, variance)
        )


@attrs.frozen(eq=False)
class JointPrior:
    """A normal distribution of all the parameters together, as other centres' data leaves it."""

    mean: Floats
    inverse_covariance: Floats

    def penalty(self, values: Floats) -> float:
        return float((values - self.mean) @ self.inverse_covariance @ (values - self.mean) / 2)

    def precision(self, information: Floats) -> Floats:
        """That of the posterior, given the likelihood's."""
        return information + self.inverse_covariance

    def holding(self, held: Bools) -> "JointPrior":
        """With some parameters left at their means, however the others move."""
        return JointPrior(self.mean, self.inverse_covariance * np.equal.outer(held, held))


def _root_of_inverse(matrix: Floats) -> Floats:
    """The triangular R for which R'R is the inverse. It is several times quicker than inverting."""
    from scipy.linalg.lapack import dtrtri

    return dtrtri(np.linalg.cholesky(matrix), lower=True)[0]
