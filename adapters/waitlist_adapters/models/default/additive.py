"""One cause's hazard from an additive index, fitted as a penalised Poisson regression."""

import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist_adapters.models.default.basis import LINK_EXTREMES, link_parts, link_slopes, linked
from waitlist_adapters.models.default.fading import Design, Faded
from waitlist_adapters.models.default.intervals import TIME_SHAPES, Intervals
from waitlist_adapters.models.default.parameters import LINK, LINK_PARTS, OFFSETS, RATES, SHARED
from waitlist_adapters.models.default.prior import JointPrior, Kind, Prior

#: The curvature only steers each step and sets the shrinkage, so a sample of rows will do.
_CURVATURE_ROWS = 12_000
#: A gain in log posterior too small to be worth another step.
_SETTLED = 0.1
_MOST_HALVINGS = 10


class _Fit(NamedTuple):
    """The hazard at some values of the parameters. Each array is (intervals, rows)."""

    faded: Faded
    whole_index: Column
    expected: Column
    loss: float


class Additive:
    """A fit in progress. Its `values` are in the order that parameters.py gives."""

    #: For each row, the slope and the curvature of the log-likelihood in its index.
    residual: Column
    curvature: Column
    #: Of the log-likelihood in the parameters that are `learned`, at the last step's start.
    information: Floats
    #: The gradient that this quadratic approximation has where all parameters are 0.
    score: Floats

    def __init__(self, intervals: Intervals, cause: int, shared: Prior, caution: float) -> None:
        """`shared` is the prior of the link, the offsets and the rates of fading."""
        self._edges = intervals.edges
        self._events, self._exposure = intervals.events(cause), intervals.exposure
        self.repetition, self.caution = intervals.repetition(cause), caution
        self.evidence = float(self._events.sum()) / self.repetition
        count = len(self._events)
        self.prior = shared + Prior.of(Kind.BASELINE_STEP, np.zeros(count - 1, int))
        #: What other centres have shown, which then takes the place of `prior`.
        self.pooled: JointPrior | None = None
        self.values = self.prior.mean
        self.first_coefficient = len(self.values)
        self.learned = self.prior.variance > 0
        self._held = np.zeros((0, self.first_coefficient))

        # Each of these parameters scales one of the `_factors` by some amount in each interval.
        steps, share = np.tri(count).T[1:], intervals.discount / intervals.discount.sum()
        in_link = np.arange(LINK_PARTS).repeat(TIME_SHAPES)
        others = LINK_PARTS + np.arange(SHARED - LINK.stop)
        self._factor = np.r_[in_link, others, np.zeros(count - 1, int)]
        self._amount = np.vstack(
            [
                np.tile(intervals.shapes, (LINK_PARTS, 1)),
                np.ones((len(others), count)),
                steps - (steps @ share)[:, None],
            ]
        )
        self._in_link = np.eye(LINK_PARTS + len(others))[self._factor, :LINK_PARTS]

    @property
    def coefficients(self) -> Floats:
        return self.values[self.first_coefficient :]

    @property
    def effective_parameters(self) -> float:
        """The effective number of coefficients, after shrinkage."""
        explained = np.linalg.solve(self._belief.precision(self.information), self.information)
        return float(explained.diagonal()[self.first_coefficient :].sum())

    @property
    def _belief(self) -> Prior | JointPrior:
        return self.pooled or self.prior

    def extend(self, prior: Prior, learned: Bools) -> None:
        """Add coefficients for further columns. The rows inform only those that are `learned`."""
        self.prior += prior
        self.values = np.r_[self.values, prior.mean]
        self.learned = np.r_[self.learned, learned & (prior.variance > 0)]

    def hold(self, slopes: Floats) -> None:
        """Keep `slopes` times the first coefficients at 0 or above, and the link rising."""
        rising = np.einsum("ak,ap,vp->kva", self._amount, self._in_link, LINK_EXTREMES)
        rising = np.pad(rising.reshape(-1, self.first_coefficient), [(0, 0), (0, slopes.shape[1])])
        self._held = np.vstack([rising, np.pad(slopes, [(0, 0), (self.first_coefficient, 0)])])

    def fitting(
        self, events: Column, exposure: Column, prior: Prior, pooled: JointPrior | None
    ) -> Self:
        """A copy that goes on from these values, toward other events and under another prior."""
        other = copy.copy(self)
        other._events, other._exposure, other.prior, other.pooled = events, exposure, prior, pooled
        return other

    def improve(self, design: Design, steps: int) -> None:
        """Take Gauss-Newton steps, learning the shrinkage afresh before each."""
        decays = design.decays(self._edges)
        fit = self._fit(design, decays, self.values)
        for _ in range(steps):
            self._differentiate(design, decays, fit)
            if self.pooled is None:
                self.prior = self.prior.learned_from(
                    self.score, self.information, self.evidence, self.caution
                )
            target, belief = self._best_allowed(), self._belief
            before = fit.loss + belief.penalty(self.values)
            for _ in range(_MOST_HALVINGS):
                tried = self._fit(design, decays, target)
                if (gain := before - tried.loss - belief.penalty(target)) >= 0:
                    self.values, fit = target, tried
                    break
                target = (target + self.values) / 2
            if gain < _SETTLED:
                return

    def hazards(self, design: Design) -> Column:
        """The hazard that each row accumulates in each interval, as (intervals, rows)."""
        index = self._index(design, design.decays(self._edges), self.values)[-1]
        return np.exp(linked(self.link(self.values), link_parts(index)).clip(-40, 6))

    def posterior_errors(self, count: int, rng: Generator) -> Floats:
        """What to add to `values` for `count` samples of their Laplace approximation."""
        root = np.linalg.cholesky(self._belief.precision(self.information))
        errors = solve_triangular(root.T, rng.standard_normal((len(root), count // 2))).T
        return np.vstack([errors, -errors]) * (self.prior.variance > 0)

    def link(self, values: Floats) -> Floats:
        """Shape (intervals, parts): the weight of each of `link_parts` in the log hazard."""
        link = (self._amount.T * values[: self.first_coefficient]) @ self._in_link
        link[:, 0] += np.log(np.diff(self._edges))
        return link

    def _best_allowed(self) -> Floats:
        """The mode of the approximate posterior, among the values that `hold` allows."""
        mean, precision = self._belief.mean, self._belief.precision(self.information)
        best = mean + np.linalg.solve(precision, self.score - self.information @ mean)
        free = self.prior.variance > 0
        held = np.pad(self._held, [(0, 0), (0, len(best) - self._held.shape[1])])
        if (held @ best < 0).any():
            root = np.linalg.cholesky(precision)
            pushes = solve_triangular(root, (held * free).T, lower=True)
            force = nnls(pushes, -root.T @ best, maxiter=100 * len(held))[0]
            best = best + solve_triangular(root.T, pushes @ force)
        return np.where(free, best, mean)

    def _index(self, design: Design, decays: Column, values: Floats) -> tuple[Faded, Column]:
        lasting, fading = design.sums(values[self.first_coefficient :], values[OFFSETS])
        faded = Faded.of(fading[None], values[RATES], decays)
        return faded, lasting + faded.value()

    def _fit(self, design: Design, decays: Column, values: Floats) -> _Fit:
        faded, index = self._index(design, decays, values)
        log_hazard = linked(self.link(values), link_parts(index))
        expected = np.exp(log_hazard.clip(-40, 20)) * self._exposure
        loss = (expected - self._events * log_hazard).sum(dtype=float) / self.repetition
        return _Fit(faded, index, expected, float(loss))

    def _differentiate(self, design: Design, decays: Column, fit: _Fit) -> None:
        """Approximate the log-likelihood by its gradient and its expected information."""
        # These are the slopes of the log hazard in the lasting and the fading part of the index.
        slope = linked(self.link(self.values), link_slopes(fit.whole_index))
        slopes = np.stack([slope, slope * fit.faded.slope()])
        in_rates = (slope * each for each in fit.faded.slopes_in_rates(decays))
        factors = np.stack([*link_parts(fit.whole_index), *slopes, *in_rates], 1)
        excess_events = self._events - fit.expected
        residuals = np.einsum("kn,skn->sn", excess_events, slopes)
        self.residual = residuals[0]
        self.curvature = np.einsum("kn,kn->n", fit.expected * slope, slope)
        by_factor = (factors @ excess_events[..., None])[..., 0].T
        by_part = design.columns @ residuals.T
        gradient = np.r_[
            (self._amount * by_factor[self._factor]).sum(axis=1),
            np.where(design.fades, by_part[:, 1], by_part[:, 0]),
        ]

        rows, times = _most_informative(self.curvature)
        expected = fit.expected.take(rows, axis=1) * times
        information = self._information(
            design.take(rows), factors.take(rows, axis=2), slopes.take(rows, axis=2), expected
        )
        self.information = information * np.outer(self.learned, self.learned) / self.repetition
        self.score = gradient * self.learned / self.repetition + self.information @ self.values

    def _information(
        self, design: Design, factors: Column, slopes: Column, expected: Column
    ) -> Floats:
        """The sum, over intervals and rows, of expected events times each product of two slopes."""
        factor, amount, first = self._factor, self._amount, self.first_coefficient
        information = np.zeros((len(self.values),) * 2)
        weighted = factors * expected[:, None]
        squares = (weighted @ factors.swapaxes(1, 2))[:, factor][:, :, factor]
        information[:first, :first] = np.einsum("ak,bk,kab->ab", amount, amount, squares)

        # This adds up the intervals, for all the parameters that scale any factor.
        summing = np.eye(factors.shape[1])[factor, None] * amount[..., None]
        summing = summing.reshape(first, -1).astype(np.float32)
        parts = [np.flatnonzero(~design.fades), np.flatnonzero(design.fades)]
        for part, (chosen, slope) in enumerate(zip(parts, slopes, strict=True)):
            columns, at = design.columns[chosen], first + chosen
            cross = summing @ (weighted * slope[:, None]).reshape(summing.shape[1], -1) @ columns.T
            information[:first, at], information[at, :first] = cross, cross.T
            for others, other_slope in zip(parts[part:], slopes[part:], strict=True):
                curvature = np.einsum("kn,kn->n", expected * slope, other_slope)
                block = (columns * curvature) @ design.columns[others].T
                information[np.ix_(at, first + others)] = block
                information[np.ix_(first + others, at)] = block.T
        return information


def _most_informative(curvature: Column) -> tuple[Ints, Column]:
    """A systematic sample that favours the rows with most say, and how many each stands for."""
    if len(curvature) <= _CURVATURE_ROWS:
        return np.arange(len(curvature)), np.ones_like(curvature)
    share = curvature + curvature.mean() / 4 + 1e-20
    chance = np.minimum(share * (_CURVATURE_ROWS / share.sum()), 1)
    rows = np.flatnonzero(np.diff(np.floor(chance.cumsum(dtype=float)), prepend=0))
    return rows, 1 / chance[rows]
