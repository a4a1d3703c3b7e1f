"""One cause's hazard from an additive index, fitted as a penalised Poisson regression."""

from collections.abc import Iterator

import attrs
import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import nnls

from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist_adapters.models.default.basis import (
    LINK_DEVIATION,
    LINK_EXTREMES,
    LINK_MEAN,
    Basis,
    link_parts,
    link_slopes,
)
from waitlist_adapters.models.default.intervals import TIME_SHAPES, Intervals
from waitlist_adapters.models.default.prior import Kind, Prior

#: The curvature only steers each step and sets the shrinkage, so a sample of rows will do.
_CURVATURE_ROWS = 12_000
#: A gain in log posterior too small to be worth another step.
_SETTLED = 0.1
_MOST_HALVINGS = 10
#: Every pair is tried where this many multiplications allow. Beyond that, one of a pair must be
#: among the strongest terms.
_MULTIPLICATIONS, _FEWEST_STRONG = 2 * 10**8, 12


@attrs.frozen(eq=False)
class _Fit:
    index: Column
    #: Events expected in each interval and row.
    expected: Column
    loss: float


class Additive:
    """A fit in progress. Its `values` are the baseline's steps, the link, then the coefficients."""

    #: For each row, the slope and the curvature of the log-likelihood in its index.
    residual: Column
    curvature: Column
    _information: Floats

    def __init__(
        self, intervals: Intervals, cause: int, caution: float, start: tuple[float, float] | None
    ) -> None:
        """Start from one log rate for everyone, with its deviation; by default the rate seen."""
        self._intervals, self._events = intervals, intervals.events(cause)
        self.repetition, self._caution = intervals.repetition(cause), caution
        self._evidence = float(self._events.sum()) / self.repetition
        days = intervals.exposure.sum(axis=1, dtype=float) @ np.diff(intervals.edges)
        level, deviation = start or (np.log((self._events.sum() + 0.01) / days), 3.0)
        self._prior = (
            Prior.fixed(np.array([level]), np.array([deviation]))
            + Prior.of(Kind.BASELINE_STEP, np.zeros(len(self._events) - 1, int))
            + Prior.fixed(LINK_MEAN.ravel(), LINK_DEVIATION.ravel())
        )
        self.values = self._prior.mean
        self._own = len(self.values)
        self._used, self._held = np.ones(self._own, bool), np.zeros((0, 0))

        # Each of those parameters scales one part of the link by some amount in each interval.
        count = len(self._events)
        self._part = np.r_[np.zeros(count, int), 1 + np.arange(LINK_MEAN.size) // TIME_SHAPES]
        self._amount = np.vstack([np.tri(count).T, np.tile(intervals.shapes, (len(LINK_MEAN), 1))])

    @property
    def coefficients(self) -> Floats:
        return self.values[self._own :]

    @property
    def effective_parameters(self) -> float:
        """The effective number of coefficients, after shrinkage."""
        explained = np.linalg.solve(self._prior.precision(self._information), self._information)
        return float(explained.diagonal()[self._own :].sum())

    def extend(self, prior: Prior, used: Bools) -> None:
        """Add the coefficients of further columns. Those not `used` stay at 0."""
        self._prior += prior
        self.values = np.r_[self.values, prior.mean * used]
        self._used = np.r_[self._used, used]

    def hold(self, slopes: Floats) -> None:
        """Keep `slopes` times the first coefficients at 0 or above, and the link rising."""
        parts = np.eye(len(LINK_MEAN) + 1)[self._part]
        rising = np.einsum("ak,ap,vp->kva", self._amount, parts, LINK_EXTREMES)
        self._held = block_diag(rising.reshape(-1, self._own), slopes)

    def improve(self, columns: Column, steps: int) -> None:
        """Take Gauss-Newton steps, learning the shrinkage afresh before each."""
        fit = self._fit(columns, self.values)
        for _ in range(steps):
            gradient = self._differentiate(columns, fit)
            pull = gradient + self._information @ (self.values - self._prior.mean)
            for _ in range(2):
                self._prior = self._prior.learned_from(
                    pull, self._information, self._evidence, self._caution
                )
            prior = self._prior
            precision = prior.precision(self._information)
            target = self._allowed(prior.mean + np.linalg.solve(precision, pull), precision)

            before = fit.loss + prior.penalty(self.values)
            for _ in range(_MOST_HALVINGS):
                tried = self._fit(columns, target)
                if (gain := before - tried.loss - prior.penalty(target)) >= 0:
                    self.values, fit = target, tried
                    break
                target = (target + self.values) / 2
            if gain < _SETTLED:
                return

    def posterior_samples(self, count: int, rng: Generator) -> tuple[Floats, Floats]:
        """Links and coefficients: the fit, then `count` samples of its Laplace approximation."""
        spread, axes = np.linalg.eigh(self._prior.precision(self._information))
        steps = rng.standard_normal((count // 2, len(spread))) / np.sqrt(spread.clip(0.1)) @ axes.T
        values = self.values + np.vstack([np.zeros(len(spread)), steps, -steps]) * self._used
        return np.array([self._link(sample) for sample in values]), values[:, self._own :]

    def _allowed(self, best: Floats, precision: Floats) -> Floats:
        """The values nearest to `best`, as the posterior measures distance, that `hold` allows."""
        held = np.pad(self._held, [(0, 0), (0, len(best) - self._held.shape[1])])
        if (held @ best >= 0).all():
            return best
        root = np.linalg.cholesky(precision)
        pushes = solve_triangular(root, held.T, lower=True)
        force = nnls(pushes, -root.T @ best, maxiter=100 * len(held))[0]
        return best + solve_triangular(root.T, pushes @ force)

    def _link(self, values: Floats) -> Floats:
        """Shape (intervals, parts): the weight of each of `link_parts` in the log hazard."""
        link = (self._amount.T * values[: self._own]) @ np.eye(len(LINK_MEAN) + 1)[self._part]
        link[:, 0] += np.log(np.diff(self._intervals.edges))
        return link

    def _fit(self, columns: Column, values: Floats) -> _Fit:
        index = values[self._own :].astype(np.float32) @ columns
        log_hazard = self._link(values).astype(np.float32) @ link_parts(index)
        expected = np.exp(log_hazard.clip(-40, 20)) * self._intervals.exposure
        loss = (expected - self._events * log_hazard).sum(dtype=float) / self.repetition
        return _Fit(index, expected, float(loss))

    def _differentiate(self, columns: Column, fit: _Fit) -> Floats:
        """Give the gradient of the log-likelihood, and keep its expected information."""
        part, amount, parts = self._part, self._amount, link_parts(fit.index)
        slope = self._link(self.values).astype(np.float32) @ link_slopes(fit.index)
        excess_events, pull = self._events - fit.expected, fit.expected * slope
        self.residual = np.einsum("kn,kn->n", excess_events, slope)
        self.curvature = np.einsum("kn,kn->n", pull, slope)
        own_gradient = (amount * (parts @ excess_events.T)[part]).sum(axis=1)
        gradient = np.r_[own_gradient, columns @ self.residual]

        rows, times = _most_informative(self.curvature)
        parts, columns = parts[:, rows], columns.take(rows, axis=1)
        squares = (parts[:, None] * parts) @ (fit.expected[:, rows] * times).T
        own = np.einsum("ak,bk,abk->ab", amount, amount, squares[part][:, part])
        cross = (amount.astype(np.float32) @ (pull[:, rows] * times) * parts[part]) @ columns.T
        columns *= np.sqrt(self.curvature[rows] * times)
        information = np.block([[own, cross], [cross.T, columns @ columns.T]])
        self._information = information * np.outer(self._used, self._used) / self.repetition
        return gradient * self._used / self.repetition


def _most_informative(curvature: Column) -> tuple[Ints, Column]:
    """A systematic sample that favours the rows with most say, and how many each stands for."""
    if len(curvature) <= _CURVATURE_ROWS:
        return np.arange(len(curvature)), np.ones_like(curvature)
    share = curvature + curvature.mean() / 4 + 1e-20
    chance = np.minimum(share * (_CURVATURE_ROWS / share.sum()), 1)
    rows = np.flatnonzero(np.diff(np.floor(chance.cumsum(dtype=float)), prepend=0))
    return rows, 1 / chance[rows]


def promising_pairs(
    models: list[Additive], basis: Basis, terms: Column, group: Ints, patient: Ints, most: int
) -> Ints:
    """For each cause, up to `most` new pairs of terms whose product explains what is left over."""
    squares = terms**2
    found = {
        (min(pair), max(pair))
        for model in models
        for pair in _passing(model, basis, terms, squares, group, patient, most)
    }
    return np.array(sorted(found - set(map(tuple, basis.pairs))), dtype=np.int64)


def _passing(
    model: Additive,
    basis: Basis,
    terms: Column,
    squares: Column,
    group: Ints,
    patient: Ints,
    most: int,
) -> Iterator[tuple[int, int]]:
    """Score tests, at a level that allows for the number of pairs tried.

    A pair must pass twice: with the variance that the model expects, and with that seen among
    patients. Either alone is fooled by a value that few patients have.
    """
    by_strength = np.argsort(-basis.strengths(model.coefficients), kind="stable")
    strong = by_strength[: max(_FEWEST_STRONG, _MULTIPLICATIONS // (terms.size + 1))]
    rank = np.argsort(by_strength)
    tried = (rank[strong, None] < rank) & (group[strong, None] != group)
    score = (terms[strong] * model.residual) @ terms.T
    variance = (squares[strong] * model.curvature) @ squares.T * model.repetition
    chi_square = score**2 / (variance + 1) * tried
    level = 2 * np.log(tried.sum() + 10)

    passed = 0
    for place in np.argsort(-chi_square, axis=None, kind="stable")[: 4 * most]:
        if chi_square.flat[place] <= level or passed == most:
            return
        one, other = strong[place // len(terms)], place % len(terms)
        by_patient = np.bincount(patient, terms[one] * terms[other] * model.residual)
        if by_patient.sum() ** 2 > 0.75 * level * (by_patient @ by_patient):
            passed += 1
            yield one, other
