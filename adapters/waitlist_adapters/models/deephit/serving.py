"""Forecasts from the weights of DeepHit networks."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count, takewhile
from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Floats, Ints
from waitlist_adapters.models.backend import Arrays
from waitlist_adapters.models.deephit.settings import ACTIVATIONS
from waitlist_adapters.models.hazards import locate

_FUNCTIONS: Mapping[str, Callable[[Floats], Floats]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}

Layer = tuple[Floats, Floats]


def softened(x: Floats) -> Floats:
    """Standardised terms with their tails drawn in, as labs are skewed and a few are extreme."""
    return np.arcsinh(x)


@attrs.frozen(eq=False, kw_only=True)
class DeepHit:
    """Networks of one design. A layer is its weights and its biases, and rows are columns."""

    #: What each network multiplies each term by, in the shape (networks, terms, 1).
    gates: Floats
    #: Weights in the shape (networks, outputs, inputs).
    shared: Sequence[Layer]
    #: Weights in the shape (networks, causes, outputs, inputs). The last layer gives the bins.
    specific: Sequence[Layer]
    activate: Callable[[Floats], Floats]
    edges: Floats

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        return cls(
            gates=arrays["gates"],
            shared=_layers(arrays, "shared"),
            specific=_layers(arrays, "specific"),
            activate=_FUNCTIONS[ACTIVATIONS[arrays["activation"].item()]],
            edges=arrays["edges"],
        )

    def incidence(self, x: Floats, days: Ints) -> Floats:
        """A bin's mass is spread evenly over its days."""
        mass = self.mass(x)
        before = np.pad(mass.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
        index, part = locate(self.edges, days)
        return before[..., index] + mass[..., index] * part

    def mass(self, x: Floats) -> Floats:
        """Each row's chance of each cause in each bin, in the shape (rows, causes, bins)."""
        hidden = inputs = self.gates * softened(x).T
        for weights, biases in self.shared:
            hidden = self.activate(weights @ hidden + biases)
        hidden = np.concatenate([inputs, hidden], axis=1)[:, None]
        for weights, biases in self.specific[:-1]:
            hidden = self.activate(weights @ hidden + biases)
        weights, biases = self.specific[-1]
        logits = weights @ hidden + biases

        # One softmax spans all causes and bins, and the cell of no event, whose logit is 0.
        largest = logits.max(axis=(1, 2), keepdims=True, initial=0)
        odds = np.exp(logits - largest)
        mass = odds / (odds.sum(axis=(1, 2), keepdims=True) + np.exp(-largest))
        return mass.mean(axis=0).transpose(2, 0, 1)


def _layers(arrays: Arrays, part: str) -> list[Layer]:
    names = takewhile(lambda name: f"{name}.weights" in arrays, (f"{part}.{i}" for i in count()))
    return [
        (arrays[f"{name}.weights"].astype(float), arrays[f"{name}.biases"].astype(float))
        for name in names
    ]
