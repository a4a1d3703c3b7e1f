"""AdamW with a moving average of the weights."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from waitlist_adapters.models.deephit.network import Networks
from waitlist_adapters.models.deephit.settings import Settings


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
