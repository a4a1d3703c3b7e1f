"""Bring a model's forecasts in line with another list's outcomes, keeping what it learned.

Each cause's hazard is raised to one power and multiplied by one factor per window of time. Working
on hazards keeps every curve rising and the causes summing to at most 1.
"""

from functools import partial
from typing import Self

import attrs
import numpy as np

from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Floats, Ints

_FIRST_YEAR = (0, 3, 7, 14, 30, 60, 91, 137, 183, 274)
_YEAR = 365
#: The days on which the windows after the first begin. Each window has its own factor.
_WINDOW_STARTS = (30, 91, 183, 365)

#: Prior standard deviations of the log factor, of a window's departure from it, and of the power:
#: where the model already suits the list, and where it does not.
_SUITED, _UNSUITED = (0.04, 0.02, 0.02), (0.6, 0.1, 0.15)
#: The prior chance that it suits. Disease kills much alike everywhere, and access to organs varies.
_DEATH_SUITED, _OTHERS_SUITED = 0.9, 0.4

#: What happens this many days after a row counts a quarter as much as what happens at once.
_FADING_DAYS = 180
_LEAST = 1e-12
_NEWTON_STEPS, _CONVERGED = 100, 1e-8


def interval_edges(horizon: int) -> Ints:
    """The days, from 0 to `horizon`, between which a hazard is taken as constant."""
    edges = np.array([*_FIRST_YEAR, *range(_YEAR, horizon, _YEAR // 2)])
    return np.append(edges[edges < horizon], horizon)


@attrs.frozen(eq=False)
class Recalibration:
    """In interval k, a cause's hazard becomes `factor[cause, k] * hazard ** power[cause]`."""

    edges: Ints
    factor: Floats
    power: Floats

    @classmethod
    def fit(cls, hazards: Floats, edges: Ints, rows: TrainingRows) -> Self:
        """Learn from what followed each row, given `hazards_of` its forecast.

        Each cause is fitted as if the model suited the list and as if it did not, and the two are
        averaged by their posterior chances. So without clear evidence almost nothing changes.
        """
        days, cause = rows.days, rows.cause
        at_risk = np.maximum(days - 0.5 * (cause > 0), 0.5 * (cause > 0))
        exposure = ((at_risk[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1)
        ended_in = np.searchsorted(edges[1:], days)[:, None] == np.arange(len(edges) - 1)
        window = np.searchsorted(_WINDOW_STARTS, edges[:-1], side="right")
        # A distant outcome is counted by many of its patient's rows, and so by each of them less.
        weight = rows.weight[:, None] / (1 + edges[:-1] / _FADING_DAYS) ** 2
        lines = []
        for of in range(1, hazards.shape[1] + 1):
            events = ended_in * (cause == of)[:, None] * weight
            expected = exposure * hazards[:, of - 1] * weight
            once = _evidence_per_weight(events, rows)
            fit = partial(
                _fit_cause, np.log(hazards[:, of - 1]), window, events * once, expected * once
            )
            (near, near_evidence), (far, far_evidence) = fit(_SUITED), fit(_UNSUITED)
            prior = _DEATH_SUITED if of == Cause.DEATH else _OTHERS_SUITED
            log_odds = near_evidence - far_evidence + np.log(prior / (1 - prior))
            lines.append(far + (near - far) * (1 + np.tanh(log_odds / 2)) / 2)
        line = np.array(lines)
        return cls(edges, np.exp(line[:, :-1]), 1 + line[:, -1])

    def apply(self, hazards: Floats) -> Floats:
        """Recalibrate hazards of the shape (..., causes, intervals), of all causes or the first."""
        causes = slice(hazards.shape[-2])
        return self.factor[causes] * hazards ** self.power[causes, None]


def _evidence_per_weight(events: Floats, rows: TrainingRows) -> float:
    """Rows of one patient share an outcome, which should count once against the prior."""
    counted = np.bincount(rows.patient, events.sum(axis=1))
    if counted.any():
        return counted.sum() / (counted @ counted)
    return len(np.unique(rows.patient)) / rows.weight.sum()


def _fit_cause(
    log_hazard: Floats,
    window: Ints,
    events: Floats,
    expected: Floats,
    spread: tuple[float, float, float],
) -> tuple[Floats, float]:
    """A Poisson regression with the old hazard as offset, and the log of its evidence.

    Its parameters are the log factor, each window's departure from it, and the power less 1. Gives
    each interval's log factor and then that last parameter.
    """
    centre = (expected * log_hazard).sum(axis=0) / np.maximum(expected.sum(axis=0), _LEAST)
    excess = log_hazard - centre
    levels = np.column_stack([np.ones(len(window)), np.eye(window.max() + 1)[window]])
    spreads = np.repeat(spread, [1, levels.shape[1] - 1, 1])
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
    shift = levels @ line[:-1] + line[-1] * excess
    fit = (events * shift - expected * np.exp(shift)).sum() - line @ precision @ line / 2
    evidence = fit - np.log(spreads).sum() - np.linalg.slogdet(information + precision)[1] / 2
    return np.append(levels @ line[:-1] - line[-1] * centre, line[-1]), float(evidence)
