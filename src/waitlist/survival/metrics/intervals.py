"""95% intervals from resampling patients, with each replicate worked out to first order.

A resample counts each patient some number of times. Its effect on an estimate is taken as the sum
of those counts times the patients' influences, so all replicates of all figures are one matrix
product. Intervals widen as Student's t does when a few patients carry most of the influence.
"""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri, stdtr, stdtrit

from waitlist.domain.table import Column, Floats, Ints
from waitlist.survival.metrics.estimate import Estimate

#: The normal quantile of a two-sided 95% interval.
Z_95 = 1.959964

_LIMITS = np.array([0.025, 0.975])

#: Replicates are turned into floats this many at a time.
_CHUNK = 100
#: A standard error below this is rounding error.
_NO_SPREAD = 1e-10


@attrs.frozen
class Interval:
    """95% limits; for a difference, also the two-sided p-value that there is none."""

    low: float = np.nan
    high: float = np.nan
    standard_error: float = np.nan
    p_value: float = np.nan

    def widened(self, value: float, margin: float) -> "Interval":
        """Add `margin` in quadrature to each side, for what no resample of these rows can show."""
        if not margin:
            return self
        sides = np.nan_to_num([value - self.low, self.high - value, self.standard_error])
        return Interval(
            value - np.hypot(sides[0], margin), value + np.hypot(sides[1], margin), sides[2]
        )


@attrs.frozen(eq=False)
class Resamples:
    """Each row's patient, and how often each patient is drawn in each replicate."""

    patient: Ints
    counts: Column

    @classmethod
    def of(cls, patient: Ints, replicates: int, seed: int) -> Self:
        """Draw as many patients as there are, with replacement, `replicates` times."""
        codes = np.unique(patient, return_inverse=True)[1]
        patients, generator = int(codes.max()) + 1, np.random.default_rng(seed)
        counts = np.empty((replicates, patients), np.uint8)
        for row in counts:
            row[:] = np.bincount(generator.integers(patients, size=patients), minlength=patients)
        return cls(codes, counts)

    def intervals(self, estimates: Sequence[Estimate]) -> list[Interval]:
        """Bias-corrected and accelerated (BCa) percentiles. None for what no patient moves."""
        influences = np.empty((len(estimates), self.counts.shape[1]), np.float32)
        errors = np.empty(len(estimates))
        for at, estimate in enumerate(estimates):
            errors[at], influences[at] = _standardised(estimate, self.patient)
        values = [estimate.value for estimate in estimates]
        return list(map(_percentiles, values, errors, influences, self._shifts(influences)))

    def replicates(self, estimate: Estimate) -> Floats:
        """The estimate in each resample."""
        influence = np.bincount(self.patient, estimate.influence).astype(np.float32)
        return estimate.value + self._shifts(influence[None])[0].astype(np.float64)

    def _shifts(self, influences: Column) -> Floats:
        """How far each replicate moves each estimate, in the shape (estimates, replicates)."""
        chunks = (self.counts[at : at + _CHUNK] for at in range(0, len(self.counts), _CHUNK))
        return np.hstack([influences @ chunk.astype(np.float32).T for chunk in chunks])


def paired(difference: Estimate, patient: Ints, margin: float = 0.0) -> Interval:
    """A symmetric interval for a difference, which agrees with its p-value.

    The standard error is the spread that paired replicates tend to as their number grows, so none
    are drawn. `patient` numbers each row's patient, and `margin` is as in `Interval.widened`.
    """
    error, influence = _standardised(difference, patient)
    value = difference.value
    if not error and not margin:
        return Interval(0.0, 0.0, 0.0, 1.0) if abs(value) < _NO_SPREAD else Interval()
    freedom = _degrees_of_freedom(influence) if error else len(influence)
    quantile = stdtrit(freedom, _LIMITS[1])
    half = np.hypot(error * quantile, margin)
    p_value = 2 * stdtr(freedom, -abs(value) * quantile / half)
    return Interval(value - half, value + half, error, p_value)


def poisson_ratio(observed: float, expected: float, confidence: float = 0.95) -> Interval:
    """Garwood's exact limits of a Poisson count, over `expected`. They exist with no event too."""
    tail = (1 - confidence) / 2
    low = gammaincinv(observed, tail) if observed else 0.0
    return Interval(float(low / expected), float(gammaincinv(observed + 1, 1 - tail) / expected))


def _standardised(estimate: Estimate, patient: Ints) -> tuple[float, Column]:
    """The standard error, and each patient's influence in units of it."""
    influence = np.bincount(patient, estimate.influence)
    error = float(np.sqrt(influence @ influence))
    return (error, influence / error) if error > _NO_SPREAD else (0.0, 0 * influence)


def _percentiles(value: float, error: float, influence: Column, shifts: Floats) -> Interval:
    if not error:
        return Interval()
    # For a sum, this one figure is both the acceleration and the bias of BCa.
    skew = float((influence * influence) @ influence) / 6
    corrected = skew + ndtri(_LIMITS)
    levels = ndtr(skew + corrected / (1 - skew * corrected))
    widening = stdtrit(_degrees_of_freedom(influence), _LIMITS) / ndtri(_LIMITS)
    below, above = error * widening * np.quantile(shifts, levels, method="weibull")
    return Interval(value + min(below, 0), value + max(above, 0), error)


def _degrees_of_freedom(influence: Column) -> float:
    """About k - 1 when k patients with normal errors carry all the influence."""
    squares = influence * influence
    return max(3 / float(squares @ squares) - 1, 1)
