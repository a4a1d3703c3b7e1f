"""Train the networks, side by side, on what the additive hazards miss.

Each member leaves out some patients. Those decide, for each cause, how far the forecast moves from
the additive hazards to the networks'.
"""

import attrs
import numpy as np
from autograd import make_vjp
from autograd.builtins import tuple as traced_tuple
from autograd.extend import defvjp, primitive
from numpy.random import Generator

from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist_adapters.models.backend import TrainingData
from waitlist_adapters.models.default import Settings
from waitlist_adapters.models.default.intervals import Intervals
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
from waitlist_adapters.models.default.serving import Ensemble, hazards_from, scaled_cumulatively
from waitlist_adapters.models.default.steps import Chain, targets

#: These derivatives use the output, which is several times quicker than the library's own.
_TRACED = Ops(*map(primitive, Ops()))
defvjp(_TRACED.tanh, lambda result, _: lambda slope: slope * (1 - result * result))
defvjp(_TRACED.relu, lambda result, _: lambda slope: slope * (result > 0))

_FOLDS = 6
_RATE = 0.01
#: The weights that are kept are averaged over about this share of training.
_AVERAGED_SHARE = 0.15
_GRU_WIDTH, _UNTREATED_WIDTH = 24, 36
_TIME_KNOTS = 4
#: The mean number of days for which a target follows what really happened.
_STEP_DAYS = 60
#: An error in death without a transplant this many days ahead counts half as much as one at once.
_HALF_WEIGHT_DAYS = 365
#: What a death counts for beside another event, and an error in a next lab.
_DEATH_WEIGHT, _NEXT_LAB_WEIGHT = 1.5, 0.1
#: Learning by steps has targets with little noise, and with many events needs far less decay.
_STEPWISE_DECAY = 0.15
#: Learning by steps takes this many for each row to the power of 0.85.
_STEPS = 0.07
#: With this many patients who had an event, the networks are half trusted. Fully trusted, they
#: relearn this share of the additive effects, and death without a transplant takes this of them.
_EVENTS_TO_TRUST, _RELEARNED, _UNTREATED_SHARE = 2000, 0.25, 0.95
_SHARES = np.linspace(0, 1, 9, dtype=np.float32)
_CHUNK = 4096


@attrs.frozen(eq=False, kw_only=True)
class InputRoles:
    """What each value of `Inputs.terms` is to the networks."""

    #: 1 or -1 where it may only raise or only lower death without a transplant.
    sign: Floats
    #: Whether death without a transplant may depend on it at all.
    acts: Bools
    #: How hard all the weights from it are pulled to 0 together.
    sparsity: Floats
    #: Whether the networks must also predict its change by the next row. That task has far more
    #: data than the outcomes do, and so trains the GRU better.
    auxiliary_target: Bools


def with_networks(
    ensemble: Ensemble,
    data: TrainingData,
    intervals: Intervals,
    roles: InputRoles,
    effective_parameters: Floats,
    settings: Settings,
    rng: Generator,
) -> Ensemble:
    """`effective_parameters` counts those of each cause's additive hazard, after shrinkage."""
    problem = _TrainingProblem(ensemble, data, intervals, roles)
    optimiser = _Optimiser(problem.layout(settings), settings.networks, rng)
    decay = settings.weight_decay * (_STEPWISE_DECAY / problem.trust**3 if problem.chain else 1)
    fold = (rng.permutation(data.patient.max() + 1) % _FOLDS)[data.patient]
    left_out = [fold == member % _FOLDS for member in range(settings.networks)]

    count = len(data)
    steps = int(_STEPS * count**0.85 if problem.chain else 3.5 * count**0.5) + 1
    size = min(512 if problem.chain else 256, count // 100 + 8)
    # The events and exposure of `intervals` already carry each row's weight.
    sampling_weights = [(data.weight if problem.chain else 1.0) * ~mask for mask in left_out]
    batches = [rng.choice(count, (steps, size), p=each / each.sum()) for each in sampling_weights]
    for done, rows in enumerate(np.stack(batches, axis=1)):
        optimiser.step(problem.gradients(optimiser.weights, rows, rng), done / steps, decay)
        if done % 20 == 0:
            data.progress("Training", done, steps)

    weights = optimiser.averaged
    share = problem.shares(weights, left_out, effective_parameters)
    last = {COMPETING: problem.spread * share[: data.causes].repeat(problem.shapes.shape[1])}
    last |= {UNTREATED: problem.shapes * share[-1]} if problem.chain else {}
    for name, spread in last.items():
        for part in (f"{name}.{LAYERS - 1}", f"{name}.{LAYERS - 1}.bias"):
            weights[part] = weights[part][..., : len(spread)] @ spread
    additive_share = 1 - share * (1 - problem.start) if problem.chain else ensemble.additive_share
    return attrs.evolve(ensemble, additive_share=additive_share, weights=weights)


@attrs.frozen
class _Layer:
    """An array of weights: its shape, its spread at the start, and what holds each weight."""

    shape: tuple[int, int]
    spread: float
    #: 1 or -1 for a weight that keeps to that sign.
    sign: Column | float = 0
    used: Column | bool = True
    sparsity: Column | None = None


class _TrainingProblem:
    """The rows as the networks see them, and the slope of the Poisson loss on a batch of them."""

    def __init__(
        self, ensemble: Ensemble, data: TrainingData, intervals: Intervals, roles: InputRoles
    ) -> None:
        self._data, self._intervals, self._roles = data, intervals, roles
        self.chain = None if data.last_x is None else Chain.of(data)
        self._names = (COMPETING, UNTREATED) if self.chain else (COMPETING,)
        self._inputs = _inputs(ensemble, [data.x, *([] if data.last_x is None else [data.last_x])])
        self._baseline = ensemble.links[0, : data.causes + bool(self.chain), :, 0].astype(
            np.float32
        )
        self._emphasis = np.ones((data.causes, 1), np.float32)
        self._emphasis[0] = _DEATH_WEIGHT

        # With enough events, networks that must relearn some of the effects err differently from
        # the additive hazards, and the blend gains from that.
        events = len(np.unique(data.patient[data.cause > 0])) * bool(self.chain)
        self.trust = events / (events + _EVENTS_TO_TRUST)
        self.start = np.float32(1 - _RELEARNED * self.trust)

        edges = intervals.edges
        time = np.log(edges[1:] + edges[:-1] + edges[1] + 20)
        knots = np.linspace(time[0], time[-1] + 1e-9, _TIME_KNOTS)
        hats = [0.7 * np.interp(time, knots, one) for one in np.eye(_TIME_KNOTS)]
        #: How outputs spread over the intervals. None is negative, so each keeps its direction.
        self.shapes = np.array([np.ones(len(time)), *hats], np.float32)
        self.spread = np.kron(np.eye(data.causes, dtype=np.float32), self.shapes)
        auxiliary_target = self._inputs.terms[:, roles.auxiliary_target & bool(self.chain)]
        self._auxiliary = auxiliary_target / (auxiliary_target.std(axis=0) + 1e-6)

    def layout(self, settings: Settings) -> dict[str, _Layer]:
        """The untreated network's units rise with worse values, fall with them, or ignore them.

        Weights keep the signs that this asks for, so its output can only rise with them.
        """
        terms, steps, roles = self._inputs.terms, self._inputs.steps, self._roles
        first = float(terms[:5000].var(axis=0).sum() + 0.1) ** -0.5
        outputs = len(self.spread) + self._auxiliary.shape[1]
        layers: dict[str, _Layer] = {}
        for name in self._names:
            width = settings.width if name == COMPETING else _UNTREATED_WIDTH
            last = outputs if name == COMPETING else len(self.shapes)
            own = {
                "0": _Layer((terms.shape[1], width), first, sparsity=roles.sparsity),
                "1": _Layer((width, width), (2 / width) ** 0.5),
                "2": _Layer((width, last), 0),
            }
            own |= {f"{n}.bias": _Layer((1, a.shape[1]), a.spread / 2) for n, a in own.items()}
            if len(steps) and name == COMPETING:  # a worse past could move the GRU state either way
                own["memory"] = _Layer((_GRU_WIDTH, width), 0.1)
            layers |= {f"{name}.{part}": layer for part, layer in own.items()}
        if self.chain:
            unit = np.resize([1, -1, 0], _UNTREATED_WIDTH)
            for depth, (source, target) in enumerate([(roles.sign, unit), (unit, unit), (unit, 1)]):
                used = (source[:, None] == 0) | (target != 0)
                layers[f"{UNTREATED}.{depth}"] = attrs.evolve(
                    layers[f"{UNTREATED}.{depth}"],
                    sign=source[:, None] * target,
                    used=used if depth else used & roles.acts[:, None],
                )
        for name in ("gate", "news") if len(steps) else ():
            layers[f"{name}.step"] = _Layer((steps.shape[2], _GRU_WIDTH), 0.4)
            layers[f"{name}.memory"] = _Layer((_GRU_WIDTH, _GRU_WIDTH), 0.4 / _GRU_WIDTH**0.5)
        return layers

    def gradients(self, weights: Weights, rows: Ints, rng: Generator) -> Weights:
        """On a batch of (members, rows). The slope in a log hazard is expected less seen events.

        For death without a transplant it is the forecast less the target, as risks by each edge.
        """
        pull, found = make_vjp(self._outputs)(weights, rows, _TRACED)
        flat, intervals = rows.ravel(), self._intervals
        if self.chain:
            step = self.chain.step(flat, rng.geometric(1 / _STEP_DAYS, len(flat)))
            later = self._outputs(weights, step.later.reshape(rows.shape), Ops())
            events, exposure = targets(step, self._hazards(later, step.later), intervals.edges)
        else:
            events, exposure = intervals.seen(flat, self._data.causes)
        hazards, causes = self._hazards(found, flat), self._data.causes
        slope = (
            np.minimum(hazards[:, :causes] * exposure, 5) - events[:, :causes]
        ) * self._emphasis
        competing = slope.reshape(*rows.shape, -1).astype(np.float32) @ self.spread.T
        if not self.chain:
            return pull((competing,))
        following = self.chain.following(rows)
        change = self._auxiliary[following] - self._auxiliary[rows]
        missed = (found[0][..., len(self.spread) :] - change).clip(-1, 1) * _NEXT_LAB_WEIGHT
        competing = np.concatenate([competing, missed * (following != rows)[..., None]], axis=2)
        error = -np.expm1(-hazards[:, -1].cumsum(axis=1)) - events[:, -1].cumsum(axis=1)
        error /= 1 + intervals.edges[1:] / _HALF_WEIGHT_DAYS
        return pull((competing, error.reshape(*rows.shape, -1).astype(np.float32) @ self.shapes.T))

    def shares(
        self, weights: Weights, left_out: list[Bools], effective_parameters: Floats
    ) -> Floats:
        """For each hazard, the mean of `_SHARES` weighted by how well each fits those left out.

        The additive hazards were fitted to those patients too, so their likelihood is charged
        for their `effective_parameters`, as in Akaike's criterion.
        Death without a transplant is never seen, and takes at least the share of death.
        """
        causes = self._data.causes
        loss = np.zeros((len(_SHARES), causes))
        for member, mask in enumerate(left_out[:_FOLDS]):
            own = {name: array[member : member + 1] for name, array in weights.items()}
            for rows in np.array_split(np.flatnonzero(mask), mask.sum() // _CHUNK + 1):
                found = self._hazards(self._outputs(own, rows[None], Ops()), rows)[:, :causes]
                additive = hazards_from(
                    self._baseline[:causes] + self._inputs.effects[rows, :causes]
                )
                events, exposure = self._intervals.seen(rows, causes)
                move = np.log(found / additive)
                for place, share in enumerate(_SHARES):
                    expected = additive * exposure * np.exp(share * move)
                    loss[place] += (expected - events * share * move).sum((0, 2), dtype=float)
        loss /= [self._intervals.repetition(cause + 1) for cause in range(causes)]
        loss -= (
            np.outer(_SHARES, effective_parameters)
            * (1 - self.start)
            * np.any(left_out, axis=0).mean()
        )
        likelihood = np.exp(loss.min(axis=0) - loss)
        share = _SHARES @ likelihood / likelihood.sum(axis=0)
        return np.r_[share, max(share[0], _UNTREATED_SHARE * self.trust)]

    def _outputs(self, weights: Weights, rows: Ints, ops: Ops) -> tuple[Column, ...]:
        state = gru_state(weights, self._inputs.steps.take(rows, axis=1), ops)
        terms = self._inputs.terms.take(rows, axis=0)
        return traced_tuple([output(weights, name, terms, state, ops) for name in self._names])

    def _hazards(self, outputs: tuple[Column, ...], rows: Ints) -> Column:
        """In the shape (rows, hazards, intervals)."""
        spreads = zip(outputs, (self.spread, self.shapes), strict=False)
        added = np.concatenate([found[..., : len(by)] @ by for found, by in spreads], axis=2)
        effects = self._inputs.effects.take(rows, axis=0)[:, : len(self._baseline)]
        added = added.reshape(effects.shape).clip(-8, 5)
        additive = self._baseline + self.start * effects
        hazards = hazards_from(additive + added)
        if self.chain:
            hazards[:, -1] = scaled_cumulatively(hazards_from(additive[:, -1]), added[:, -1])
        return hazards


def _inputs(ensemble: Ensemble, matrices: list[Floats]) -> Inputs:
    """Of all rows, in single precision and built in pieces."""
    count, like = sum(map(len, matrices)), ensemble.inputs(matrices[0][:1])
    terms, effects = (np.empty((count, *a.shape[1:]), np.float32) for a in like[::2])
    steps, done = np.empty((len(like.steps), count, like.steps.shape[2]), np.float32), 0
    for x in matrices:
        for start in range(0, len(x), _CHUNK):
            part = ensemble.inputs(x[start : start + _CHUNK].astype(float))
            rows = slice(done, done := done + len(part.terms))
            terms[rows], steps[:, rows], effects[rows] = part
    return Inputs(terms, steps, effects)


class _Optimiser:
    """AdamW on one flat vector, of which every array of weights is a view."""

    def __init__(self, layers: dict[str, _Layer], members: int, rng: Generator) -> None:
        self._layers, self._members, self._done = layers, members, 0
        self._ends = np.cumsum([members * np.prod(layer.shape) for layer in layers.values()])
        vectors = np.zeros((6, self._ends[-1]), np.float32)
        self._flat, self._mean, self._variance, self._average, self._low, self._high = vectors
        self.weights, low, high = map(self._views, (self._flat, self._low, self._high))
        for name, layer in layers.items():
            drawn = rng.normal(0, layer.spread, self.weights[name].shape)
            signed = np.where(layer.sign, abs(drawn) * layer.sign / 2, drawn)
            self.weights[name][:] = signed * layer.used
            low[name][:] = np.where(np.less_equal(layer.sign, 0) & layer.used, -np.inf, 0)
            high[name][:] = np.where(np.greater_equal(layer.sign, 0) & layer.used, np.inf, 0)

    @property
    def averaged(self) -> dict[str, Column]:
        return self._views(self._average.copy())

    def step(self, gradients: Weights, share_done: float, decay: float) -> None:
        gradient = np.concatenate([gradients[name].ravel() for name in self._layers])
        self._done += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._variance += 0.01 * (gradient**2 - self._variance)
        rate = _RATE * (1 - 0.7 * share_done)
        warmed = rate * min(1, self._done / 20) * (1 - 0.99**self._done) ** 0.5
        self._flat *= 1 - rate * decay
        self._flat -= warmed * self._mean / (np.sqrt(self._variance) + 1e-6)
        for name, layer in self._layers.items():
            if layer.sparsity is not None:
                size = np.sqrt(np.mean(self.weights[name] ** 2, axis=2, keepdims=True)) + 1e-9
                self.weights[name] *= np.maximum(1 - rate * layer.sparsity[:, None] / size, 0)
        self._flat.clip(self._low, self._high, out=self._flat)
        span = self._done * min(1 / 3, _AVERAGED_SHARE / (share_done + 1e-9))
        self._average += (self._flat - self._average) / max(1, span)

    def _views(self, vector: Column) -> dict[str, Column]:
        pieces = zip(self._layers.items(), np.split(vector, self._ends[:-1]), strict=True)
        return {name: piece.reshape(self._members, *layer.shape) for (name, layer), piece in pieces}
