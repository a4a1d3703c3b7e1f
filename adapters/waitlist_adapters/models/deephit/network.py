"""DeepHit's network in torch, several of them at once.

Layers this small cost torch more to call than to compute, so the networks share every call.
Randomness comes from a generator of their own, which leaves the host's seed alone.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from waitlist.domain.table import Floats
from waitlist_adapters.models.backend import Arrays
from waitlist_adapters.models.deephit import ACTIVATIONS, Settings

_FUNCTIONS = {"tanh": torch.tanh, "relu": torch.relu, "silu": nn.functional.silu}
#: Blurring averages Adam's steps, which would leave the last layer the slowest to learn.
_BLURRED_GAIN = 2
_FIRST_GATE = 0.2


class Layer(nn.Module):
    """A linear layer for each of `copies`, from (copies, inputs, rows) to the outputs."""

    def __init__(
        self, copies: tuple[int, ...], inputs: int, outputs: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        shape = *copies, outputs, inputs
        weights = torch.empty(shape, dtype=torch.float32, device=generator.device)
        bound = 1 / math.sqrt(max(inputs, 1))
        self.weights = nn.Parameter(weights.uniform_(-bound, bound, generator=generator))
        self.biases = nn.Parameter(weights.new_zeros(*copies, outputs, 1))

    def in_effect(self) -> tuple[Tensor, Tensor]:
        """The weights and the biases that multiply and shift the inputs."""
        return self.weights, self.biases

    def forward(self, x: Tensor) -> Tensor:
        """Copies that `x` does not tell apart, such as the causes, read the same inputs."""
        weights, biases = self.in_effect()
        groups = len(x), biases.numel() // len(x)
        return torch.baddbmm(biases.reshape(*groups, 1), weights.reshape(*groups, x.shape[1]), x)


class Output(Layer):
    """The layer of the bins' logits. It starts by giving every row the `marginal` ones.

    What it learns is blurred over time, so that a bin with few events borrows from its neighbours.
    """

    def __init__(
        self, inputs: int, marginal: Floats, blur: Floats, networks: int, generator: torch.Generator
    ) -> None:
        causes, bins = marginal.shape
        super().__init__((networks, causes), inputs, bins, generator)
        nn.init.zeros_(self.weights)
        self.marginal = self.weights.new_tensor(marginal[..., None])
        self.blur = self.weights.new_tensor(blur)

    def in_effect(self) -> tuple[Tensor, Tensor]:
        return self.blur @ self.weights, self.marginal + self.blur @ self.biases


class Networks(nn.Module):
    """A shared network feeds one for each cause, which also reads the input itself."""

    def __init__(
        self,
        terms: int,
        edges: Floats,
        marginal: Floats,
        settings: Settings,
        generator: torch.Generator,
    ) -> None:
        """`marginal` holds the logits of the average row, in the shape (causes, bins)."""
        super().__init__()
        self.edges, self.settings, self.generator = edges, settings, generator
        self.causes, networks = len(marginal), settings.networks
        self.shared = [
            Layer((networks,), *sizes, generator) for sizes in pairwise([terms, *settings.shared])
        ]
        self.specific = [
            Layer((networks, self.causes), *sizes, generator)
            for sizes in pairwise([terms + settings.shared[-1], *settings.specific])
        ]
        blur = _blur(edges, settings.smoothing)
        self.output = Output(settings.specific[-1], marginal, blur, networks, generator)
        self.layers = nn.ModuleList([*self.shared, *self.specific, self.output])
        gates = self.output.biases.new_ones(networks, terms, 1)
        self.gates = nn.Parameter(gates * _FIRST_GATE) if settings.gates else gates

    def forward(self, x: Tensor) -> Tensor:
        """From (networks, terms, rows) to the mass of each cell, as (networks, cells, rows).

        The cells are each cause's bins in turn, and last that of no event by the final bin.
        """
        networks, _, rows = x.shape
        hidden = x = x * self.gates
        for layer in self.shared:
            hidden = self._activate(layer(hidden))
        hidden = torch.cat([x, hidden], dim=1)
        for layer in self.specific:
            hidden = self._activate(layer(hidden)).view(networks * self.causes, -1, rows)
        logits = self.output(hidden).view(networks, -1, rows)
        return nn.functional.pad(logits, (0, 0, 0, 1)).softmax(dim=1)

    def export(self) -> Arrays:
        """What `DeepHit.of` takes."""
        parts = {"shared": self.shared, "specific": [*self.specific, self.output]}
        arrays = {
            f"{part}.{place}.{name}": values.numpy(force=True)
            for part, layers in parts.items()
            for place, layer in enumerate(layers)
            for name, values in zip(("weights", "biases"), layer.in_effect(), strict=True)
        }
        activation = np.array([ACTIVATIONS.index(self.settings.activation)])
        gates = self.gates.numpy(force=True)
        return {**arrays, "gates": gates, "activation": activation, "edges": self.edges}

    def _activate(self, x: Tensor) -> Tensor:
        x = _FUNCTIONS[self.settings.activation](x)
        if not (self.training and self.settings.dropout):
            return x
        kept = 1 - self.settings.dropout
        return x * (torch.empty_like(x).uniform_(generator=self.generator).lt_(kept) / kept)


def _blur(edges: Floats, smoothing: float) -> Floats:
    """For each bin, weights on all bins that fall with the distance between them in log time."""
    time = np.log(edges[1:] + edges[:-1] + 7)
    if not smoothing:
        return np.eye(len(time))
    near = np.exp(-np.abs(time[:, None] - time) / smoothing) * np.diff(np.log(edges + 3.5))
    return near / near.sum(axis=1, keepdims=True) * _BLURRED_GAIN
