"""The default model as it is stored and served."""

from typing import Self

import attrs
import numpy as np

from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist.survival.hazards import bounded_by_subdistribution, incidence_from_hazards, locate
from waitlist_adapters.models.backend import Arrays
from waitlist_adapters.models.default.basis import Basis, link_parts, linked
from waitlist_adapters.models.default.earlier_formats import from_earlier_format
from waitlist_adapters.models.default.fading import Design, Faded
from waitlist_adapters.models.default.network import (
    COMPETING,
    NETWORK,
    UNTREATED,
    Inputs,
    Ops,
    Weights,
    gru_state,
    output,
)

#: An earlier draw is at least a day earlier, and so has a time of at least log(1 + 1).
_LEAST_TIME = 0.1
#: No factor touches this share of a hazard, so that every interval keeps some.
_UNSCALED_SHARE = 0.1
#: A tangent is measured over this part of a posterior sample's step.
_SMALL_STEP = 0.01


def hazards_from(log_hazards: Column) -> Column:
    return np.exp(log_hazards.clip(-40, 6))


def scaled_cumulatively(hazards: Column, log_factors: Column) -> Column:
    """The hazards whose sum up to the end of each interval is scaled by that interval's factor.

    A higher factor never lowers a risk. Yet it may lower a later hazard, as an acute illness does
    for those who outlive it.
    """
    scaled = np.maximum.accumulate(hazards.cumsum(axis=-1) * hazards_from(log_factors), axis=-1)
    return _UNSCALED_SHARE * hazards + (1 - _UNSCALED_SHARE) * np.diff(scaled, prepend=0)


@attrs.frozen(eq=False, kw_only=True)
class Ensemble:
    """An additive hazard for each cause, and networks that correct them.

    The first axis of `links` and `coefficients` holds the fit, then samples of its posterior.
    """

    basis: Basis
    edges: Floats
    #: Shape (1 + samples, hazards, intervals, parts). There is a hazard for each cause, and then
    #: for a waiting list that of death without a transplant.
    links: Floats
    #: Shape (1 + samples, hazards, columns).
    coefficients: Floats
    #: Shape (1 + samples, hazards, 2) and (1 + samples, hazards, DECAYS); see fading.py.
    offsets: Floats
    rates: Floats
    #: Which columns fade, and from the additive terms and then a 1 to the age of the labs.
    fades: Bools
    age: Floats
    causes: int = attrs.field(converter=int)
    #: From format 3, the network of death without a transplant scales its cumulative hazard, and
    #: the result limits the hazard of death.
    cumulative: bool = attrs.field(converter=bool)
    #: What the `entering` terms, each cause's index and the `sums` are scaled by for the networks.
    relevance: Floats
    entering: Ints | slice = slice(None)
    #: Shape (sums, columns): further sums of the additive effects.
    sums: Floats
    #: Which encoded columns are terms of the additive hazards. The rest carry the sequence.
    additive: Bools | None = None
    #: From those other columns, and then a 1, to the steps: (columns + 1, steps, values).
    sequence: Floats = attrs.field(factory=lambda: np.zeros((1, 0, 1)))
    #: For each hazard, the weight of the additive effects beside the networks' output.
    additive_share: Floats
    #: The causes that it can forecast from what is published, with no event in training.
    presumed: Ints = attrs.field(factory=lambda: np.zeros(0, np.int64))
    weights: Weights = attrs.field(factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        arrays = arrays if "rates" in arrays else from_earlier_format(arrays)
        weights = {n.removeprefix(NETWORK): a for n, a in arrays.items() if n.startswith(NETWORK)}
        return cls(
            basis=Basis(*(arrays[name] for name in attrs.fields_dict(Basis))),
            **{name: arrays[name] for name in attrs.fields_dict(cls) if name in arrays},
            weights={name: array.astype(float) for name, array in weights.items()},
        )

    def arrays(self) -> Arrays:
        own = attrs.asdict(self, filter=lambda _, value: isinstance(value, np.ndarray | int))
        weights = {NETWORK + name: array for name, array in self.weights.items()}
        return attrs.asdict(self.basis) | {n: np.asarray(a) for n, a in own.items()} | weights

    def incidence(self, x: Floats, days: Ints) -> Floats:
        """Of each cause, and then for a waiting list that of death without a transplant."""
        inputs = self.inputs(x)
        effects, outputs = self.additive_share[:, None] * inputs.effects, self._outputs(inputs)
        return self._incidence(self.links[0, ..., 0], effects, outputs.mean(axis=0), days)

    def posterior_samples(self, x: Floats, days: Ints) -> Floats:
        """The forecast under each posterior sample of the additive hazards, with one network.

        A sample moves the log hazards along their tangent at the fit. The parameters can make up
        for one another along curves, and a whole step in a straight line would leave those far.
        """
        inputs, design = self.inputs(x), self.design(x)
        needed = locate(self.edges, days)[0].max() + 1
        outputs = self._outputs(inputs)[..., :needed]
        relearned = (self.additive_share[:, None] - 1) * inputs.effects[..., :needed]
        decays, samples = design.decays(self.edges[: needed + 1]), []
        sampled = {
            name: getattr(self, name) for name in ("links", "coefficients", "offsets", "rates")
        }
        near = attrs.evolve(
            self, **{n: a[0] + _SMALL_STEP * (a - a[0]) for n, a in sampled.items()}
        )
        fitted = near._log_hazards(0, design, decays)
        for sample in range(1, len(self.links)):
            additive = fitted + (near._log_hazards(sample, design, decays) - fitted) / _SMALL_STEP
            samples.append(
                self._incidence(additive, relearned, outputs[sample % len(outputs)], days)
            )
        return np.stack(samples, axis=1)

    def design(self, x: Floats) -> Design:
        terms = self._additive(x)
        age = terms @ self.age[:-1] + self.age[-1] if len(self.age) else np.zeros(len(x))
        return Design(self.basis.columns(self.basis.normalised(terms)), self.fades, age)

    def inputs(self, x: Floats) -> Inputs:
        design = self.design(x)
        decays = design.decays(self.edges)
        # The networks read each cause's index with the weight that the labs have just now.
        index = self._index(0, design, decays[:, :1])[: self.causes, 0]
        normalised = design.columns[: self._additive(x).shape[1]]
        terms = np.vstack([normalised[self.entering], index, self.sums @ design.columns]).T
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
            self._log_hazards(0, design, decays) - self.links[0, ..., 0],
        )

    def _index(self, sample: int, design: Design, decays: Floats) -> Floats:
        """In the shape (hazards, intervals, rows)."""
        sums = design.sums(self.coefficients[sample], self.offsets[sample])
        return sums[:, :1] + Faded.of(sums[:, 1:], self.rates[sample], decays).value()

    def _log_hazards(self, sample: int, design: Design, decays: Floats) -> Floats:
        """The additive ones, in as many intervals as `decays` has: (rows, hazards, intervals)."""
        link = self.links[sample, :, : decays.shape[1]]
        return linked(link, link_parts(self._index(sample, design, decays))).transpose(2, 0, 1)

    def _incidence(self, base: Floats, effects: Floats, outputs: Floats, days: Ints) -> Floats:
        """`base` and `effects` sum to the log hazards that the networks' `outputs` correct."""
        hazards = hazards_from(base + (effects + outputs))
        competing, untreated = np.split(hazards, [self.causes], axis=1)
        if not untreated.shape[1]:
            return incidence_from_hazards(competing, self.edges, days)
        if self.cumulative:
            untreated = scaled_cumulatively(hazards_from(base + effects)[:, -1:], outputs[:, -1:])
            death, others = competing[:, Cause.DEATH - 1], competing[:, Cause.DEATH :].sum(axis=1)
            death[:] = bounded_by_subdistribution(death, untreated[:, 0], others)
        return np.hstack(
            [incidence_from_hazards(h, self.edges, days) for h in (competing, untreated)]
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
