"""What can be set for DeepHit."""

from typing import Any, Literal

import attrs
from attrs.validators import deep_iterable, ge, gt, lt, min_len, optional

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
