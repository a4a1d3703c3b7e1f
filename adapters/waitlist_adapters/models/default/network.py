"""Small networks that learn what the additive hazards miss, trained side by side.

Each network leaves out a fifth of the patients. Those decide when training stops, and how much
of the correction to keep for each cause, which is none where it does not help.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.default.intervals import Intervals
from waitlist_adapters.models.default.serving import forward
from waitlist_adapters.models.default.settings import Settings

_FOLDS = 5
_BATCH = 256
_RATE = 0.01
#: How hard all the weights from one input are pulled to 0 together.
_INPUT_SPARSITY = 0.03
#: Steps for each square root of the rows, so time grows more slowly than the data.
_STEPS_PER_ROOT_ROW = 4.5
_CHECKS, _PATIENCE = 6, 2
#: The weights that are checked and kept are averaged over about this share of training.
_AVERAGED_SHARE = 0.06
#: Smaller steps for the slope and the bow over time than for the constant.
_SHAPE_SIZES = np.array([[1.0], [0.5], [0.25]])
_KEPT_SHARES = np.array([0, 0.25, 0.5, 0.75, 1], dtype=np.float32)
_CHECKED_SHARE = _KEPT_SHARES[3:4]


class _Rows(NamedTuple):
    inputs: Column
    #: Events that the additive models expect, for each cause and interval.
    expected: Column
    #: Events seen, summed into the networks' outputs.
    seen: Column

    def take(self, rows: Ints) -> "_Rows":
        return _Rows(*(column.take(rows, axis=0) for column in self))


def train_networks(
    inputs: Column, hazards: Column, intervals: Intervals, settings: Settings, rng: Generator
) -> list[Column]:
    """Layers for `forward`, whose output adds to the log of `hazards` (rows, causes, intervals)."""
    count, causes, _ = hazards.shape
    spread = np.kron(np.eye(causes), intervals.shapes * _SHAPE_SIZES).astype(np.float32)
    ended = (intervals.cause - 1).clip(0) * len(intervals.exposure) + intervals.last
    expected = np.ascontiguousarray(hazards * intervals.exposure.T[:, None]).reshape(count, -1)
    rows = _Rows(np.ascontiguousarray(inputs), expected, spread.T[ended] * intervals.event[:, None])

    fold = (rng.permutation(intervals.patient.max() + 1) % _FOLDS)[intervals.patient]
    left_out = [fold == member % _FOLDS for member in range(settings.networks)]
    held = [rows.take(np.flatnonzero(mask)) for mask in left_out]
    steps = int(_STEPS_PER_ROOT_ROW * np.sqrt(count) / _CHECKS) + 1
    shape = (_CHECKS, steps, min(_BATCH, count // 40 + 1))
    batches = [np.resize(rng.permutation(np.flatnonzero(~mask)), shape) for mask in left_out]

    trainer = _Trainer(inputs, spread, settings, _CHECKS * steps, rng)
    losses, checked = [], []
    for stretch in np.stack(batches, axis=2):
        for batch in stretch:
            trainer.step(rows.take(batch))
        checked.append(trainer.averaged_layers())
        losses.append(_held_out_loss(checked[-1], held, spread, _CHECKED_SHARE).sum())
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break

    *hidden, last = best = checked[np.argmin(losses)]
    by_share = _held_out_loss(best, held, spread, _KEPT_SHARES)
    kept = _KEPT_SHARES[by_share.argmin(axis=0)]
    return [*hidden, last @ spread * kept.repeat(len(intervals.exposure))] if kept.any() else []


def _held_out_loss(
    layers: list[Column], held: list[_Rows], spread: Column, shares: Column
) -> Floats:
    """The Poisson loss of each cause on keeping each share of the correction: (shares, causes)."""
    causes = len(spread) // len(_SHAPE_SIZES)
    loss = np.zeros((len(shares), causes))
    for member, rows in enumerate(held):
        output = forward([layer[member : member + 1] for layer in layers], rows.inputs)[-1][0]
        correction = (output @ spread).clip(-8, 8)
        reward = np.einsum("no,no->o", output, rows.seen).reshape(causes, -1).sum(axis=1)
        for place, share in enumerate(shares):
            expected = np.einsum("nk,nk->k", np.exp(share * correction), rows.expected)
            loss[place] += expected.reshape(causes, -1).sum(axis=1) - share * reward
    return loss


class _Trainer:
    """AdamW on one flat vector, of which every network's layers are views."""

    def __init__(
        self, inputs: Column, spread: Column, settings: Settings, steps: int, rng: Generator
    ) -> None:
        sizes = [inputs.shape[1], settings.width, settings.width, len(spread)]
        self._shapes = [(settings.networks, a + 1, b) for a, b in itertools.pairwise(sizes)]
        self._ends = np.cumsum(np.prod(self._shapes, axis=1))
        vectors = np.zeros((5, self._ends[-1]), np.float32)
        self._weights, self._gradient, self._mean, self._variance, self._average = vectors
        self._layers, self._gradients = self._views(self._weights), self._views(self._gradient)
        self._spread, self._decay, self._steps, self._done = spread, settings.weight_decay, steps, 0

        first, second, _ = self._layers  # the last starts at 0, and so does the correction
        first[:] = rng.normal(0, (inputs.var(axis=0).sum() + 0.1) ** -0.5, first.shape)
        second[:] = rng.normal(0, (2 / settings.width) ** 0.5, second.shape)

    def averaged_layers(self) -> list[Column]:
        return self._views(self._average.copy())

    def step(self, batch: _Rows) -> None:
        self._differentiate(batch)
        self._done += 1
        self._mean += 0.1 * (self._gradient - self._mean)
        self._variance += 0.01 * (self._gradient**2 - self._variance)
        rate = _RATE * min(1, self._done / 20) * (1 - 0.99**self._done) ** 0.5
        self._weights *= 1 - _RATE * self._decay
        self._weights -= rate * self._mean / (np.sqrt(self._variance) + 1e-6)

        from_inputs = self._layers[0][:, :-1]
        size = np.sqrt(np.mean(from_inputs**2, axis=2, keepdims=True)) + 1e-9
        from_inputs *= np.maximum(1 - _RATE * _INPUT_SPARSITY / size, 0)
        span = max(1, min(self._done, _AVERAGED_SHARE * self._steps))
        self._average += (self._weights - self._average) / span

    def _differentiate(self, batch: _Rows) -> None:
        outputs = forward(self._layers, batch.inputs)
        expected = np.exp(np.minimum(outputs[-1] @ self._spread, 4)) * batch.expected
        delta = expected @ np.ascontiguousarray(self._spread.T) - batch.seen
        ones = np.ones((1, delta.shape[1]), np.float32)
        for depth in reversed(range(len(self._layers))):
            np.matmul(outputs[depth].mT, delta, out=self._gradients[depth][:, :-1])
            np.matmul(ones, delta, out=self._gradients[depth][:, -1:])
            if depth:
                delta = delta @ np.ascontiguousarray(self._layers[depth][:, :-1].mT)
                delta *= outputs[depth] > 0

    def _views(self, vector: Column) -> list[Column]:
        pieces = np.split(vector, self._ends[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]
