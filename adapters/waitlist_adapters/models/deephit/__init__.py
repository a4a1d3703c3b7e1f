"""DeepHit (Lee et al., AAAI 2018): a network that gives the chance of each cause in each bin.

Here are its settings, and forecasts from its weights. Only training needs torch.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import count, takewhile
from typing import Any, Literal, Self

import attrs
import numpy as np
from attrs.validators import deep_iterable, ge, gt, lt, min_len, optional

from waitlist.domain.table import Floats, Ints
from waitlist.survival.hazards import locate
from waitlist_adapters.models.backend import Arrays, TrainingData, research_extra, with_preset

#: A stored model names its activation by its place here.
ACTIVATIONS = ("tanh", "relu", "silu")

_WIDTHS: Any = deep_iterable(ge(1), min_len(1))
_COUNT_OR_NONE: Any = optional(ge(1))


@attrs.frozen(kw_only=True)
class Settings:
    #: The widths of the layers of the shared network, and of those of each cause's own.
    shared: tuple[int, ...] = attrs.field(default=(32,), validator=_WIDTHS)
    specific: tuple[int, ...] = attrs.field(default=(16,), validator=_WIDTHS)
    activation: Literal["tanh", "relu", "silu"] = "silu"
    dropout: float = attrs.field(default=0.0, validator=[ge(0), lt(1)])
    bins: Literal["widening", "monthly"] = "widening"
    #: How far in log time the bins share what they learn; 0 for not at all.
    smoothing: float = attrs.field(default=1.5, validator=ge(0))
    #: Whether each term passes a learned gate, which starts nearly shut and so keeps out noise.
    gates: bool = True
    #: Networks trained side by side, whose forecasts are averaged.
    networks: int = attrs.field(default=4, validator=ge(1))

    #: The weights of the three terms of the loss, and the scale of the ranking term.
    likelihood: float = attrs.field(default=1.0, validator=gt(0))
    ranking: float = attrs.field(default=0.0002, validator=ge(0))
    calibration: float = attrs.field(default=0.01, validator=ge(0))
    sigma: float = attrs.field(default=0.5, validator=ge(0.02))

    learning_rate: float = attrs.field(default=0.015, validator=gt(0))
    weight_decay: float = attrs.field(default=0.1, validator=ge(0))
    batch: int = attrs.field(default=512, validator=ge(1))
    #: The most steps to take.
    steps: int = attrs.field(default=5000, validator=ge(1))
    #: Stop after this many checks of held-out patients without a gain; None never to stop early.
    patience: int | None = attrs.field(default=4, validator=_COUNT_OR_NONE)
    #: A torch device, such as "cuda". The trained model is served on the processor.
    device: str = "cpu"


PRESETS = {
    # The settings released with DeepMASH (Punchhi et al., J Med Internet Res 2026).
    "authors": {
        "shared": (15, 15, 15),
        "specific": (10,),
        "activation": "tanh",
        "dropout": 0.4,
        "bins": "monthly",
        "smoothing": 0.0,
        "gates": False,
        "networks": 1,
        "likelihood": 5.0,
        "ranking": 0.1,
        "calibration": 5.0,
        "sigma": 0.1,
        "learning_rate": 1e-4,
        "weight_decay": 0.0,
        "batch": 64,
        "steps": 50_000,
        "patience": None,
    },
}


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


SEARCH_SPACE = {"shared": [(32,), (64, 64)], "dropout": [0.0, 0.2], "learning_rate": [0.015, 0.005]}


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    with research_extra("DeepHit"):
        from waitlist_adapters.models.deephit.training import train
    return train(data, with_preset(Settings, PRESETS, settings)).export()


def load(arrays: Arrays) -> DeepHit:
    return DeepHit.of(arrays)
