"""Bring a model's forecasts in line with another list's outcomes, keeping what it learned.

Each cause's hazard is raised to one power and multiplied by one factor per window of time. Working
on hazards keeps every curve rising and the causes summing to at most 1.
"""

from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Bools, Floats, Ints

_FIRST_YEAR = (0, 3, 7, 14, 30, 60, 91, 137, 183, 274)
_YEAR = 365
#: The days on which the windows after the first begin. Each window has its own factor.
_WINDOW_STARTS = (30, 91, 183, 365)

#: Prior standard deviations of the log factor, of a window's departure from it, and of the power.
#: With few events they hold a recalibration close to "no change".
_LEVEL_SPREAD, _WINDOW_SPREAD, _POWER_SPREAD = 1.0, 0.2, 0.2

_LEAST = 1e-12
_NEWTON_STEPS, _CONVERGED = 100, 1e-8


def interval_edges(horizon: int) -> Ints:
    """The days, from 0 to `horizon`, between which a hazard is taken as constant."""
    edges = np.array([*_FIRST_YEAR, *range(_YEAR, horizon, _YEAR // 2)])
    return np.append(edges[edges < horizon], horizon)


def hazards_of(incidence: Floats) -> Floats:
    """The hazard accumulated in each interval, from incidence (..., causes, intervals' ends)."""
    steps = np.maximum(np.diff(incidence, prepend=0), _LEAST)
    waiting = np.maximum(1 - incidence.sum(axis=-2, keepdims=True), _LEAST)
    total = np.maximum(-np.diff(np.log(waiting), prepend=0), _LEAST)
    return total * steps / steps.sum(axis=-2, keepdims=True)


@attrs.frozen(eq=False)
class Recalibration:
    """In interval k, a cause's hazard becomes `factor[cause, k] * hazard ** power[cause]`."""

    edges: Ints
    factor: Floats
    power: Floats

    @classmethod
    def fit(
        cls, hazards: Floats, edges: Ints, days: Ints, cause: Ints, patient: Ints, weight: Floats
    ) -> Self:
        """Maximise the likelihood of what followed each row, given `hazards_of` its forecast."""
        at_risk = np.maximum(days - 0.5 * (cause > 0), 0.5 * (cause > 0))
        exposure = ((at_risk[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1)
        ended_in = np.searchsorted(edges[1:], days)[:, None] == np.arange(len(edges) - 1)
        window = np.searchsorted(_WINDOW_STARTS, edges[:-1], side="right")
        lines = []
        for of in range(1, hazards.shape[1] + 1):
            events = ended_in & (cause == of)[:, None]
            counted = weight * _evidence_per_weight(events.any(axis=1), patient, weight)
            weighted = (counted[:, None] * each for each in (events, exposure))
            lines.append(_fit_cause(np.log(hazards[:, of - 1]), window, *weighted))
        return cls(edges, *map(np.array, zip(*lines, strict=True)))

    def apply(self, hazards: Floats) -> Floats:
        """Recalibrate hazards of the shape (..., causes, intervals)."""
        return self.factor * hazards ** self.power[:, None]


def _evidence_per_weight(had_event: Bools, patient: Ints, weight: Floats) -> float:
    """Rows of one patient share an outcome, which should count once against the prior."""
    if had_event.any():
        return len(np.unique(patient[had_event])) / weight[had_event].sum()
    return len(np.unique(patient)) / weight.sum()


def _fit_cause(
    log_hazard: Floats, window: Ints, events: Floats, exposure: Floats
) -> tuple[Floats, float]:
    """A Poisson regression with the old hazard as offset; gives each interval's factor, and power.

    The parameters are the log factor, each window's departure from it, and the power less 1.
    """
    expected = exposure * np.exp(log_hazard)
    centre = (expected * log_hazard).sum(axis=0) / np.maximum(expected.sum(axis=0), _LEAST)
    excess = log_hazard - centre
    levels = np.column_stack([np.ones(len(window)), np.eye(window.max() + 1)[window]])
    spreads = [_LEVEL_SPREAD, *[_WINDOW_SPREAD] * (levels.shape[1] - 1), _POWER_SPREAD]
    precision = np.diag(np.power(spreads, -2))

    line = np.zeros(len(precision))
    for _ in range(_NEWTON_STEPS):
        fitted = expected * np.exp(levels @ line[:-1] + line[-1] * excess)
        residual, leaning = events - fitted, fitted * excess
        score = np.append(residual.sum(axis=0) @ levels, (residual * excess).sum())
        across = (leaning.sum(axis=0) @ levels)[None]
        information = np.block(
            [[levels.T * fitted.sum(axis=0) @ levels, across.T], [across, (leaning * excess).sum()]]
        )
        step = np.linalg.solve(information + precision, score - precision @ line)
        line += step / max(1.0, np.abs(step[:-1]).max(), 4 * abs(step[-1]))
        if np.abs(step).max() < _CONVERGED:
            break
    return np.exp(levels @ line[:-1] - line[-1] * centre), 1 + float(line[-1])
