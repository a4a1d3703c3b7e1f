"""Training DeepHit, until patients who were held out gain no more."""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Self

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.optim.adamw import adamw

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Bools, Floats, Ints
from waitlist.survival.hazards import locate
from waitlist.survival.metrics import aalen_johansen
from waitlist_adapters.models.backend import EDGES, TrainingData
from waitlist_adapters.models.deephit import Settings, softened
from waitlist_adapters.models.deephit.network import Networks

_LEAST_MASS = 1e-12

_FEWEST_FOLDS = 5
_MOST_ROWS_CHECKED = 4096
_LEAST_GAIN = 3e-4  # in log-likelihood per row
_STEPS_BETWEEN_CHECKS = (5, 30)
_TASK = "Training DeepHit"


@attrs.frozen(eq=False)
class Outcomes:
    """How some rows ended, as masks with the rows last."""

    #: Shape (cells, rows): how much of each cell's mass agrees with what was seen.
    agrees: Tensor
    #: Shape (causes, rows): 1 for the cause that a row had.
    cause: Tensor
    #: Shape (bins, rows): 1 for the bin in which a row ended, and 1 for each bin before that.
    ended: Tensor
    outlasted: Tensor

    @classmethod
    def of(cls, days: Ints, cause: Ints, causes: int, edges: Floats, device: torch.device) -> Self:
        """A censored row agrees with all mass after its bin, and with the rest of that bin."""
        index, part = locate(edges, days)
        bins = np.arange(len(edges) - 1)[:, None]
        ended, had = bins == index, np.arange(1, causes + 1)[:, None] == cause
        to_come = ((bins > index) + ended * (1 - part)) * (cause == 0)
        agrees = np.vstack([*(had[:, None] * ended + to_come), cause == 0])
        masks = agrees, had, ended, bins < index
        return cls(*(torch.tensor(mask, dtype=torch.float32, device=device) for mask in masks))


def total_loss(mass: Tensor, outcomes: Outcomes, weight: Tensor, settings: Settings) -> Tensor:
    """`mass` is (networks, cells, rows), and `weight` is (networks, rows) with a mean near 1."""
    loss = settings.likelihood * likelihood_loss(mass, outcomes, weight)
    if not (settings.ranking or settings.calibration):
        return loss
    incidence = cumulative(mass, len(outcomes.ended))
    ranking = ranking_loss(incidence, outcomes, weight, settings.sigma)
    calibration = calibration_loss(incidence, outcomes, weight)
    return loss + settings.ranking * ranking + settings.calibration * calibration


def cumulative(mass: Tensor, bins: int) -> Tensor:
    """The incidence by the end of each bin, in the shape (networks, causes, bins, rows)."""
    return mass.new_ones(bins, bins).tril() @ torch.unflatten(mass[:, :-1], 1, (-1, bins))


def likelihood_loss(mass: Tensor, outcomes: Outcomes, weight: Tensor) -> Tensor:
    """The mean over rows of minus the log of the mass that agrees with what was seen."""
    return -(weight * torch.log((mass * outcomes.agrees).sum(dim=1) + _LEAST_MASS)).mean(dim=1)


def ranking_loss(incidence: Tensor, outcomes: Outcomes, weight: Tensor, sigma: float) -> Tensor:
    """exp(−(F_i(t) − F_j(t)) / σ), where i had the cause in bin t and j outlasted that bin.

    It is summed over i and averaged over j and the causes, as in the released DeepHit. Each
    term is a factor of i times a factor of j, so summing by bin needs no matrix of pairs.
    """
    _, causes, _, rows = incidence.shape
    factor, weight = torch.exp(incidence / sigma), weight[:, None, None]
    had_it = (weight * (outcomes.cause[:, None] * outcomes.ended) / factor).sum(dim=3)
    outlasted = (weight * outcomes.outlasted * factor).sum(dim=3)
    return (had_it * outlasted).sum(dim=(1, 2)) / (causes * rows)


def calibration_loss(incidence: Tensor, outcomes: Outcomes, weight: Tensor) -> Tensor:
    """The mean squared gap between the incidence in a row's last bin and what it had by then."""
    gap = (incidence * outcomes.ended).sum(dim=2) - outcomes.cause
    return (weight[:, None] * gap.square()).mean(dim=(1, 2))


@attrs.frozen(eq=False)
class _Batch:
    """Rows as the networks read them. A network ignores those to which it gives no weight."""

    x: Tensor
    outcomes: Outcomes
    weight: Tensor


@attrs.frozen(eq=False)
class _Rows:
    """The training rows, and which of them each network holds out, as (networks, rows)."""

    data: TrainingData
    held: Bools
    edges: Floats
    device: torch.device

    def to_train(self, size: int, rng: np.random.Generator) -> Iterator[_Batch]:
        """Shuffled rows without end, in batches of nearly equal size."""
        count = len(self.data.days)
        while True:
            for rows in np.array_split(rng.permutation(count), math.ceil(count / size)):
                yield self._batch(rows, ~self.held[:, rows])

    def to_check(self, rng: np.random.Generator) -> _Batch:
        rows = rng.permutation(np.flatnonzero(self.held.any(axis=0)))[:_MOST_ROWS_CHECKED]
        return self._batch(rows, self.held[:, rows])

    def _batch(self, rows: Ints, read: Bools) -> _Batch:
        data = self.data
        x, weight = (
            torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32)).to(self.device)
            for array in (softened(data.x[rows]).T, read * data.weight[rows])
        )
        ended = Outcomes.of(data.days[rows], data.cause[rows], data.causes, self.edges, self.device)
        return _Batch(x.expand(len(read), -1, -1), ended, weight)


class _EarlyStop:
    """Remembers the networks at their best on the rows that they hold out."""

    def __init__(self, held_out: _Batch, patience: int) -> None:
        self._held_out, self._patience = held_out, patience
        self._lowest, self._misses = math.inf, 0
        self.best: dict[str, Tensor] = {}

    def is_due(self, networks: Networks) -> bool:
        rows = self._held_out
        with torch.no_grad():
            loss = likelihood_loss(networks(rows.x), rows.outcomes, rows.weight).sum().item()
        self._misses = 0 if loss < self._lowest - _LEAST_GAIN else self._misses + 1
        if loss < self._lowest:
            self._lowest, self.best = loss, copy.deepcopy(networks.state_dict())
        return self._misses == self._patience


@torch.inference_mode(False)  # a host may have turned gradients off
def train(data: TrainingData, settings: Settings) -> Networks:
    """Each network holds out its own fold, and all stop when those folds together are best."""
    data = attrs.evolve(data, weight=data.weight / data.weight.mean())
    rng, device = np.random.default_rng(data.seed), _device(settings.device)
    edges = EDGES[settings.bins](data.horizon)
    rows = _Rows(data, _held_out(data, settings, rng), edges, device)
    stop = _EarlyStop(rows.to_check(rng), settings.patience) if settings.patience else None
    between = int(np.clip(len(data.days) / settings.batch, *_STEPS_BETWEEN_CHECKS))

    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    design = data.x.shape[1], edges, _marginal_logits(data, edges), settings, generator
    live, averaged = Networks(*design), Networks(*design).eval()
    optimiser = AveragedAdam(live, averaged, 2 * between, settings)
    for step, batch in enumerate(islice(rows.to_train(settings.batch, rng), settings.steps), 1):
        optimiser.step(total_loss(live(batch.x), batch.outcomes, batch.weight, settings).sum())
        if step % between == 0:
            data.progress(_TASK, step, settings.steps)
            if stop and stop.is_due(averaged):
                break
    data.progress(_TASK, settings.steps, settings.steps)

    if stop and stop.best:
        averaged.load_state_dict(stop.best)
    if not all(values.isfinite().all() for values in averaged.parameters()):
        raise InvalidValue("DeepHit's training diverged; lower learning_rate or ranking")
    return averaged


def _device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise InvalidValue(f"torch cannot use the device {name!r} here; try 'cpu'") from None


def _held_out(data: TrainingData, settings: Settings, rng: np.random.Generator) -> Bools:
    fold = rng.permutation(data.patient.max() + 1) % max(settings.networks, _FEWEST_FOLDS)
    return (fold[data.patient] == np.arange(settings.networks)[:, None]) & bool(settings.patience)


def _marginal_logits(data: TrainingData, edges: Floats) -> Floats:
    """Those of the Aalen-Johansen estimate, against the cell of no event."""
    incidence = aalen_johansen(
        data.days, data.cause, edges[1:], causes=data.causes, weight=data.weight
    )
    floor = 0.01 / len(data.days)
    return np.log((np.diff(incidence, prepend=0) + floor) / (1 - incidence[:, -1].sum() + floor))


class AveragedAdam:
    """Trains `live`, and keeps `averaged` at its recent mean, which evens out the batches.

    It calls torch's functional AdamW: the class imports torch's compiler, which takes longer
    than the training does.
    """

    def __init__(self, live: Networks, averaged: Networks, span: int, settings: Settings) -> None:
        """The mean is over about `span` steps."""
        self._live, self._averaged = list(live.parameters()), list(averaged.parameters())
        self._span, self._settings, self._steps = span, settings, 0
        self._means = [torch.zeros_like(values) for values in self._live]
        self._squares = [torch.zeros_like(values) for values in self._live]
        self._counts = [values.new_zeros(()) for values in self._live]

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._live)
        self._steps += 1
        share = max(1 / self._span, 4 / (self._steps + 3))  # forgets the first steps quickly
        with torch.no_grad():
            self._descend(gradients)
            for averaged, live in zip(self._averaged, self._live, strict=True):
                averaged.lerp_(live, share)

    def _descend(self, gradients: Sequence[Tensor]) -> None:
        adamw(
            list(self._live),
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            self._counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._settings.learning_rate,
            weight_decay=self._settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )
