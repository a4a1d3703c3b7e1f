"""The networks that correct the additive hazards, as they are both trained and served.

Every array of weights has one leading row for each member of the ensemble. The functions take
their two non-linear operations as `ops`, so that training can pass ones that keep gradients.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from waitlist.domain.table import Column

Weights = Mapping[str, Column]

#: The network for the competing causes, and the one for death without a transplant.
COMPETING, UNTREATED = "competing", "untreated"
LAYERS = 3


class Ops(NamedTuple):
    tanh: Callable[[Column], Column] = np.tanh
    relu: Callable[[Column], Column] = lambda values: np.maximum(values, 0)


class Inputs(NamedTuple):
    """What the networks read, and the hazards that they correct."""

    #: Shape (rows, values): terms of the additive model, and sums of its effects.
    terms: Column
    #: Shape (steps, rows, values), oldest first. A step's last value is 1, or all of its values
    #: are 0 if the candidate's history does not reach back so far.
    steps: Column
    #: Shape (rows, causes, intervals): each additive log hazard, less its baseline.
    effects: Column


def gru_state(weights: Weights, steps: Column, ops: Ops) -> Column | None:
    """The last state of a gated recurrent unit (GRU) that reads the steps; None without steps.

    In stored models, the weights of the update gate are named `gate`, those of the candidate
    state `news`, and those that read the state `memory`.
    """
    state = None
    for step in steps:
        gate, candidate = step @ weights["gate.step"], step @ weights["news.step"]
        if state is not None:
            gate = gate + state @ weights["gate.memory"]
            candidate = candidate + state @ weights["news.memory"]
        update, candidate = (ops.tanh(gate) + 1) * (step[..., -1:] / 2), ops.tanh(candidate)
        state = update * candidate if state is None else state + update * (candidate - state)
    return state


def output(weights: Weights, name: str, terms: Column, state: Column | None, ops: Ops) -> Column:
    """What the network `name` makes of the terms and the GRU state, through two hidden layers."""
    values = terms @ weights[f"{name}.0"] + weights[f"{name}.0.bias"]
    if state is not None:
        values = values + state @ weights[f"{name}.memory"]
    for depth in range(1, LAYERS):
        values = ops.relu(values) @ weights[f"{name}.{depth}"] + weights[f"{name}.{depth}.bias"]
    return values
