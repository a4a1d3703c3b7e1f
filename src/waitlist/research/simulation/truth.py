"""The true chance of each outcome, given the hidden state."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from waitlist.domain.simulation import SimulationSettings
from waitlist.domain.table import Floats, Table
from waitlist.research.simulation import course, hazards

_CAUSES = 4
_PATHS_AT_ONCE = 16_000  # few enough to stay in the processor's cache
_NEGLIGIBLE = 1e-4


def true_incidence(
    state: Table, days: Sequence[int], paths: int, settings: SimulationSettings, rng: Generator
) -> Floats:
    """Average `paths` futures of each row, in the shape (rows, causes, days).

    No future draws an outcome. Each adds up its exact chance of every outcome instead, so that
    only the course of the disease is left to chance.
    """
    result = np.zeros((len(state), _CAUSES, len(days)))
    step = max(1, _PATHS_AT_ONCE // paths)
    for first in range(0, len(state), step):
        rows = np.arange(first, min(first + step, len(state)))
        futures = _incidence(state.take(np.repeat(rows, paths)), days, settings, rng)
        result[rows] = (
            futures.reshape(len(days), len(rows), paths, _CAUSES).mean(2).transpose(1, 2, 0)
        )
    return result


def _incidence(
    state: Table, days: Sequence[int], settings: SimulationSettings, rng: Generator
) -> Floats:
    """Incidence along one future of each row, in the shape (days, rows, causes)."""
    count = len(state)
    result = np.zeros((len(days), count, _CAUSES))
    state = state.assign(path=np.arange(count), origin=state["day"], waiting=np.ones(count))
    so_far = np.zeros((_CAUSES, count))
    while len(state):
        rates = hazards.daily_rates(state, settings)
        total = rates.sum(axis=0)
        at_stake = rates * (state["waiting"] / total)
        begins, ends = state["day"] - state["origin"], state["turn"] - state["origin"]
        staying = np.exp(-total * (ends - begins))
        spent = state["waiting"] * staying < _NEGLIGIBLE
        for index, day in enumerate(days):
            rows = np.flatnonzero((begins < day) & ((day <= ends) | spent))
            left = -np.expm1(-total[rows] * (day - begins[rows]))
            result[index, state["path"][rows]] = (so_far[:, rows] + at_stake[:, rows] * left).T
        so_far += at_stake * (1 - staying)
        state = state.assign(waiting=state["waiting"] * staying)
        going_on = np.flatnonzero((ends < max(days)) & ~spent)
        if len(going_on) < len(state):
            state, so_far = state.take(going_on), so_far[:, going_on]
        state = course.take_turn(state, settings, rng)[0]
    return result
