"""Cox's proportional hazards model, with Breslow's handling of ties.

Rows are sorted once and summed per distinct day, so a Newton step costs one product of the
design with itself, and memory stays linear in the rows.
"""

import math

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue, TooFewEvents
from waitlist.domain.table import Bools, Column, Floats, Ints, run_starts

_MOST_STEPS = 50
_MOST_HALVINGS = 30
_SMALLEST_GAIN = 1e-10  # in log-likelihood
_NEGLIGIBLE = 1e-10  # information, relative to the most that a direction could hold
_FLAT = 1e-15  # information, relative to that at the start
_LARGEST_EXPONENT = 200.0  # keeps the relative hazards of a trial step finite


@attrs.frozen(eq=False)
class CoxFit:
    """A fitted model. Hazards are relative to a row at `centre`, the mean of the training rows."""

    coefficients: Floats
    #: The inverse of the information, any penalty included; with clusters, the robust sandwich.
    covariance: Floats
    #: The partial log-likelihood, without the penalty, and the same with every coefficient 0.
    log_likelihood: float
    null_log_likelihood: float
    #: Parameters in effect: fewer than the columns under a penalty or with redundant columns.
    degrees_of_freedom: float
    centre: Floats
    #: Each day with an event, and Breslow's step in cumulative hazard on it for a row at `centre`.
    event_days: Floats
    hazard: Floats

    @property
    def standard_errors(self) -> Floats:
        """Each coefficient's standard error, which is 0 for a constant column."""
        return np.sqrt(np.diag(self.covariance))

    @property
    def p_values(self) -> Floats:
        """Two-sided Wald tests of each coefficient against 0; 1 for a constant column."""
        errors = self.standard_errors
        z = np.abs(self.coefficients) / np.where(errors > 0, errors, np.inf)
        return np.array([math.erfc(value / math.sqrt(2)) for value in z])

    def cumulative_hazard(self, days: Column) -> Floats:
        """The baseline cumulative hazard at the close of each of `days`."""
        steps = np.searchsorted(self.event_days, days, side="right")
        return np.append(0.0, np.cumsum(self.hazard))[steps]


def fit_cox(
    x: Floats,
    days: Column,
    event: Bools,
    *,
    weights: Floats | None = None,
    penalty: Floats | None = None,
    start: Floats | None = None,
    cluster: Ints | None = None,
    offset: Floats | None = None,
    nonnegative: Floats | None = None,
) -> CoxFit:
    """Maximise the partial log-likelihood less `b' penalty b / 2`, from `start` or else from 0.

    `x` has a row per subject and no missing values. Someone censored on a day is at risk for that
    day's events. A constant column gets the coefficient 0, and copies of a column share theirs.
    Rows that share a `cluster` number, such as one patient's, count as one independent unit.
    An `offset` is added to each row's linear predictor, and the baseline is that of an offset of 0.
    Each row of `nonnegative` is a contrast of the coefficients that must stay at 0 or above, which
    `start` must meet. The covariance takes no account of that.
    """
    risk_sets = _RiskSets(x, days, event, weights, offset)
    columns = x.shape[1]
    penalty = np.zeros((columns, columns)) if penalty is None else penalty

    at = null = risk_sets.at(np.zeros(columns))
    gradient, information = risk_sets.derivatives(at)
    basis = _estimable(information + penalty, risk_sets.most_information + np.diag(penalty))
    if start is not None:
        warm = risk_sets.at(basis @ (basis.T @ (information + penalty) @ start))
        if warm.penalised(penalty) > null.penalised(penalty):
            at, (gradient, information) = warm, risk_sets.derivatives(warm)

    for _ in range(_MOST_STEPS):
        slope = gradient - penalty @ at.coefficients
        root = _inverse_root(information + penalty, basis)
        step = root @ (root.T @ slope)
        if nonnegative is not None:
            step = _projected(at.coefficients + step, nonnegative, root) - at.coefficients
        better = _climb(risk_sets, at, step, penalty) if step @ slope > _SMALLEST_GAIN else None
        if better is None:
            break
        at, (gradient, information) = better, risk_sets.derivatives(better)

    root = _inverse_root(information + penalty, basis)
    covariance = root @ root.T
    degrees_of_freedom = float(np.sum(covariance * information))
    if cluster is not None:
        influence = covariance @ risk_sets.score_residuals(at, cluster)
        covariance = influence @ influence.T
    struck = risk_sets.events > 0
    return CoxFit(
        coefficients=at.coefficients,
        covariance=covariance,
        log_likelihood=at.log_likelihood,
        null_log_likelihood=null.log_likelihood,
        degrees_of_freedom=degrees_of_freedom,
        centre=risk_sets.centre,
        event_days=risk_sets.days[struck][::-1],
        hazard=(risk_sets.events / at.at_risk)[struck][::-1],
    )


@attrs.frozen(eq=False)
class _Point:
    """The model at one value of the coefficients: hazard per row, and its total per risk set."""

    coefficients: Floats
    log_likelihood: float
    relative_hazard: Floats
    at_risk: Floats

    def penalised(self, penalty: Floats) -> float:
        return float(self.log_likelihood - self.coefficients @ penalty @ self.coefficients / 2)


class _RiskSets:
    """Centred rows, latest day first, so that each risk set is a running total."""

    def __init__(
        self, x: Floats, days: Column, event: Bools, weights: Floats | None, offset: Floats | None
    ) -> None:
        weights = np.ones(len(days)) if weights is None else weights
        if not (np.isfinite(x).all() and np.isfinite(days).all()):
            raise InvalidValue("a Cox model cannot be fitted to missing or infinite values")
        if not weights @ event > 0:
            raise TooFewEvents("a Cox model cannot be fitted without a single event")
        order = np.argsort(days, kind="stable")[::-1]
        self.order = order = order[weights[order] > 0]
        self.weights = weights[order]
        self.offset = np.zeros(len(order)) if offset is None else offset[order]
        columns = np.take(x.T, order, axis=1).astype(np.float64, order="C", copy=False)
        first = columns[:, 0].copy()  # taken off first, so that a constant column is exactly 0
        columns -= first[:, None]
        shift = columns @ self.weights / self.weights.sum()
        columns -= shift[:, None]
        self.columns, self.centre = columns, first + shift

        self.starts = np.flatnonzero(run_starts(days[order]))
        self.sizes = np.diff(self.starts, append=len(order))
        self.days = days[order][self.starts].astype(np.float64)
        self.event_weights = self.weights * event[order]
        self.events = np.add.reduceat(self.event_weights, self.starts)
        self.observed = columns @ self.event_weights
        variance = np.einsum("ij,ij,j->i", columns, columns, self.weights) / self.weights.sum()
        self.most_information = variance * self.events.sum()

    def at(self, coefficients: Floats) -> _Point:
        predictor = coefficients @ self.columns + self.offset
        hazard = self.weights * np.exp(np.clip(predictor, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
        at_risk = np.cumsum(np.add.reduceat(hazard, self.starts))
        value = self.event_weights @ predictor - self.events @ np.log(at_risk)
        overflowed = predictor.max() > _LARGEST_EXPONENT
        return _Point(coefficients, -np.inf if overflowed else float(value), hazard, at_risk)

    def derivatives(self, at: _Point) -> tuple[Floats, Floats]:
        """The gradient of the log-likelihood, and the observed information."""
        means = self._means(at)
        expected = at.relative_hazard * self._while_at_risk(self.events / at.at_risk)
        scaled = self.columns * np.sqrt(expected)
        information = scaled @ scaled.T - (means * self.events) @ means.T
        return self.observed - means @ self.events, information

    def score_residuals(self, at: _Point, cluster: Ints) -> Floats:
        """Each cluster's share of the gradient, as columns."""
        means, steps = self._means(at), self.events / at.at_risk
        unexpected = self.event_weights - at.relative_hazard * self._while_at_risk(steps)
        members = np.unique(cluster[self.order], return_inverse=True)[1]
        residuals = (
            column * unexpected
            - self.event_weights * np.repeat(mean, self.sizes)
            + at.relative_hazard * self._while_at_risk(mean * steps)
            for column, mean in zip(self.columns, means, strict=True)
        )
        return np.array([np.bincount(members, residual) for residual in residuals])

    def _means(self, at: _Point) -> Floats:
        """Each column's mean in each risk set, weighted by hazard."""
        daily = np.add.reduceat(self.columns * at.relative_hazard, self.starts, axis=1)
        return np.cumsum(daily, axis=1) / at.at_risk

    def _while_at_risk(self, daily: Floats) -> Floats:
        """For each row, the total of `daily` up to its last day."""
        return np.repeat(np.cumsum(daily[::-1])[::-1], self.sizes)


def _climb(risk_sets: _RiskSets, at: _Point, step: Floats, penalty: Floats) -> _Point | None:
    """The first of a step and its halvings that improves the fit."""
    for halvings in range(_MOST_HALVINGS):
        trial = risk_sets.at(at.coefficients + step / 2**halvings)
        if trial.penalised(penalty) > at.penalised(penalty):
            return trial
    return None


def _estimable(information: Floats, most: Floats) -> Floats:
    """Directions in which the likelihood curves, as columns scaled to unit information."""
    scale = np.divide(1, np.sqrt(most), out=np.zeros_like(most), where=most > 0)
    values, vectors = np.linalg.eigh(information * np.outer(scale, scale))
    curved = values > _NEGLIGIBLE
    return scale[:, None] * vectors[:, curved] / np.sqrt(values[curved])


def _inverse_root(information: Floats, basis: Floats) -> Floats:
    """A matrix whose product with its transpose inverts `information` within `basis`.

    A direction that has gone flat gets a huge, finite variance.
    """
    values, vectors = np.linalg.eigh(basis.T @ information @ basis)
    return basis @ vectors / np.sqrt(np.maximum(values, _FLAT))


def _projected(target: Floats, nonnegative: Floats, root: Floats) -> Floats:
    """The point nearest to a Newton step's `target`, by the information, that meets the contrasts.

    The dual of that quadratic programme is a non-negative least-squares problem.
    """
    from scipy.optimize import nnls  # slow to import, and serving a model does without it

    pushes = root.T @ nonnegative.T
    multipliers = nnls(pushes, -np.linalg.lstsq(root, target)[0])[0]
    return target + root @ (pushes @ multipliers)
