"""The default model as it is stored and served."""

from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.backend import Arrays
from waitlist_adapters.models.default.basis import Basis
from waitlist_adapters.models.default.link import link_parts
from waitlist_adapters.models.hazards import incidence_from_hazards

_LAYER = "layer."


def forward(layers: list[Column], inputs: Column) -> list[Column]:
    """The inputs and each layer's output, as (networks, rows, units).

    A layer has the shape (networks, inputs + 1, units), and its last row is its bias.
    """
    outputs = [inputs]
    for depth, layer in enumerate(layers, 1):
        output = outputs[-1] @ layer[:, :-1]
        output += layer[:, -1:]
        outputs.append(output if depth == len(layers) else np.maximum(output, 0, out=output))
    return outputs


def hazards_from(log_hazards: Column) -> Column:
    return np.exp(log_hazards.clip(-40, 6))


@attrs.frozen(eq=False)
class Ensemble:
    """An additive hazard for each cause, and networks that correct them.

    The first axis of `links` and `coefficients` holds the fit, then draws from its posterior.
    """

    basis: Basis
    edges: Floats
    #: Shape (1 + draws, causes, intervals, parts).
    links: Floats
    #: Shape (1 + draws, causes, columns).
    coefficients: Floats
    #: What each term, and then each cause's index, is multiplied by on entering the networks.
    relevance: Floats
    layers: list[Column] = attrs.field(factory=list)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            Basis(*(arrays[name] for name in attrs.fields_dict(Basis))),
            **{name: arrays[name] for name in ("edges", "links", "coefficients", "relevance")},
            layers=[
                arrays[name].astype(float) for name in sorted(arrays) if name.startswith(_LAYER)
            ],
        )

    def arrays(self) -> Arrays:
        own = attrs.asdict(self, filter=attrs.filters.exclude("basis", "layers"))
        layers = {f"{_LAYER}{depth}": layer for depth, layer in enumerate(self.layers)}
        return attrs.asdict(self.basis) | own | layers

    def incidence(self, x: Floats, days: Ints) -> Floats:
        evened = self.basis.evened(x)
        index = self.coefficients[0] @ self.basis.columns(evened)
        log_hazards = self.log_hazards(index) + self._corrections(evened, index).mean(axis=0)
        return incidence_from_hazards(hazards_from(log_hazards), self.edges, days)

    def draws(self, x: Floats, days: Ints) -> Floats:
        """Each posterior draw of the additive hazards, under one network's correction."""
        evened = self.basis.evened(x)
        indices = self.coefficients @ self.basis.columns(evened)
        corrections = self._corrections(evened, indices[0])
        drawn = (
            self.log_hazards(indices[draw], draw) + corrections[draw % len(corrections)]
            for draw in range(1, len(indices))
        )
        return np.stack(
            [incidence_from_hazards(hazards_from(d), self.edges, days) for d in drawn], 1
        )

    def log_hazards(self, index: Column, draw: int = 0) -> Column:
        """From each cause's index (causes, rows) to the shape (rows, causes, intervals)."""
        return (self.links[draw].astype(index.dtype) @ link_parts(index)).transpose(2, 0, 1)

    def network_inputs(self, evened: Column, index: Column) -> Column:
        inputs = np.hstack([evened, index.T])
        inputs *= self.relevance.astype(inputs.dtype)
        return inputs

    def _corrections(self, evened: Floats, index: Floats) -> Floats:
        if not self.layers:
            return np.zeros(1)
        output = forward(self.layers, self.network_inputs(evened, index))[-1]
        return output.reshape(*output.shape[:2], *self.links.shape[1:3])
