"""The default model as it is stored and served."""

from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist.survival.hazards import incidence_from_hazards
from waitlist_adapters.models.backend import Arrays
from waitlist_adapters.models.default.basis import Basis, link_parts
from waitlist_adapters.models.default.network import (
    COMPETING,
    LAYERS,
    UNTREATED,
    Inputs,
    Ops,
    Weights,
    gru_state,
    output,
)

_NETWORK = "network."
#: Arrays that files of formats 1 and 2 hold under another name.
_FORMER_NAMES = {"kept": "additive_share", "evening": "normalising"}
#: An earlier draw is at least a day earlier, and so has a time of at least log(1 + 1).
_LEAST_TIME = 0.1


def hazards_from(log_hazards: Column) -> Column:
    return np.exp(log_hazards.clip(-40, 6))


@attrs.frozen(eq=False)
class Ensemble:
    """An additive hazard for each cause, and networks that correct them.

    The first axis of `links` and `coefficients` holds the fit, then samples of its posterior.
    The fields with a default are absent from a file of format 1.
    """

    basis: Basis
    edges: Floats
    #: Shape (1 + samples, causes, intervals, parts).
    links: Floats
    #: Shape (1 + samples, causes, columns).
    coefficients: Floats
    #: What the `entering` terms, each cause's index and the `sums` are scaled by for the networks.
    relevance: Floats
    entering: Ints | slice = slice(None)
    #: Shape (sums, columns): further sums of the additive effects.
    sums: Floats = attrs.field()
    #: Which encoded columns are terms of the additive hazards. The rest carry the sequence.
    additive: Bools | None = None
    #: From those other columns, and then a 1, to the steps: (columns + 1, steps, values).
    sequence: Floats = attrs.field(factory=lambda: np.zeros((1, 0, 1)))
    #: By cause, and then for any death without a transplant: the weight of the additive effects
    #: beside the networks' output.
    additive_share: Floats = attrs.field()
    #: The causes that it can forecast from what is published, with no event in training.
    presumed: Ints = attrs.field(factory=lambda: np.zeros(0, np.int64))
    weights: Weights = attrs.field(factory=dict)

    @sums.default
    def _no_sums(self) -> Floats:
        return self.coefficients[0, :0]

    @additive_share.default
    def _wholly_additive(self) -> Floats:
        return np.ones(self.links.shape[1])

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        arrays = {_FORMER_NAMES.get(name, name): array for name, array in arrays.items()}
        weights = {n.removeprefix(_NETWORK): a for n, a in arrays.items() if n.startswith(_NETWORK)}
        for depth in range(LAYERS if "layer.0" in arrays else 0):  # format 1: the bias is a row
            layer, name = arrays[f"layer.{depth}"], f"{COMPETING}.{depth}"
            weights |= {name: layer[:, :-1], f"{name}.bias": layer[:, -1:]}
        return cls(
            Basis(*(arrays[name] for name in attrs.fields_dict(Basis))),
            **{name: arrays[name] for name in attrs.fields_dict(cls) if name in arrays},
            weights={name: array.astype(float) for name, array in weights.items()},
        )

    def arrays(self) -> Arrays:
        own = attrs.asdict(self, filter=lambda _, value: isinstance(value, np.ndarray))
        weights = {_NETWORK + name: array for name, array in self.weights.items()}
        return attrs.asdict(self.basis) | own | weights

    def incidence(self, x: Floats, days: Ints) -> Floats:
        """Of each cause, and then for a waiting list that of death without a transplant."""
        inputs, causes = self.inputs(x), self.links.shape[1]
        of = (
            np.arange(len(self.additive_share)) % causes
        )  # the one after the causes builds on death
        log_hazards = self.links[0, of, :, 0] + self.additive_share[:, None] * inputs.effects[:, of]
        hazards = hazards_from(log_hazards + self._outputs(inputs).mean(axis=0))
        parts = [hazards[:, :causes], hazards[:, causes:]] if len(of) > causes else [hazards]
        return np.hstack([incidence_from_hazards(part, self.edges, days) for part in parts])

    def posterior_samples(self, x: Floats, days: Ints) -> Floats:
        """The forecast under each posterior sample of the additive hazards, with one network."""
        inputs, causes = self.inputs(x), self.links.shape[1]
        indices = self.coefficients @ self.basis.columns(self.basis.normalised(self._additive(x)))
        outputs = self._outputs(inputs)[:, :, :causes]
        outputs = outputs + (self.additive_share[:causes, None] - 1) * inputs.effects
        sampled = (
            (self.links[sample] @ link_parts(indices[sample])).transpose(2, 0, 1)
            + outputs[sample % len(outputs)]
            for sample in range(1, len(indices))
        )
        return np.stack(
            [incidence_from_hazards(hazards_from(d), self.edges, days) for d in sampled], 1
        )

    def inputs(self, x: Floats) -> Inputs:
        normalised = self.basis.normalised(self._additive(x))
        columns = self.basis.columns(normalised)
        index = self.coefficients[0] @ columns
        terms = np.hstack([normalised[:, self.entering], index.T, (self.sums @ columns).T])
        rest = (
            x[:, ~self.additive]
            if len(self.sequence) > 1 and self.additive is not None
            else x[:, :0]
        )
        steps = (np.tensordot(rest, self.sequence[:-1], 1) + self.sequence[-1]).swapaxes(0, 1)
        there = steps[..., :1] > _LEAST_TIME
        return Inputs(
            terms * self.relevance,
            np.concatenate([steps * there, there], axis=2),
            (self.links[0, ..., 1:] @ link_parts(index)[:, 1:]).transpose(2, 0, 1),
        )

    def _additive(self, x: Floats) -> Floats:
        return x if self.additive is None or self.additive.all() else x[:, self.additive]

    def _outputs(self, inputs: Inputs) -> Floats:
        """What each member adds to each log hazard, as (members, rows, hazards, intervals)."""
        rows, hazards, intervals = len(inputs.terms), len(self.additive_share), self.links.shape[2]
        names = [name for name in (COMPETING, UNTREATED) if f"{name}.0" in self.weights]
        if not names:
            return np.zeros((1, rows, hazards, intervals))
        state = gru_state(self.weights, inputs.steps, Ops())
        found = [output(self.weights, name, inputs.terms, state, Ops()) for name in names]
        # Rows of the listing day alone teach nothing about death without a transplant.
        rest = np.zeros((len(found[0]), rows, hazards * intervals - sum(f.shape[2] for f in found)))
        return np.concatenate([*found, rest], axis=2).reshape(len(rest), rows, hazards, intervals)
