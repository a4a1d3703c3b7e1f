"""What can be set for the survival forests."""

from typing import Any, Literal

import attrs
from attrs.validators import ge, gt, le, optional

_SHARE_OR_NONE: Any = optional([gt(0), le(1)])


@attrs.frozen(kw_only=True)
class Settings:
    #: Trees for each cause.
    trees: int = attrs.field(default=80, validator=ge(1))
    #: The fewest rows in a leaf. By default it grows with the data and with a cause's rarity.
    leaf: int | None = attrs.field(default=None, validator=optional(ge(1)))
    #: The share of the terms tried at each split; None for the square root of their number.
    features: float | None = attrs.field(default=0.7, validator=_SHARE_OR_NONE)
    #: The share of the rows drawn for each tree. By default it falls as the data grows.
    sample: float | None = attrs.field(default=None, validator=_SHARE_OR_NONE)
    #: Whether each term tried offers one cut at random, or the best of all its cuts.
    cuts: Literal["random", "best"] = "random"
    #: Whether trees may also split on a linear risk score for each cause.
    risk_scores: bool = True
    bins: Literal["widening", "monthly"] = "widening"
    #: Threads; None for as many as there are cores.
    jobs: int | None = attrs.field(default=None, validator=optional(ge(1)))


PRESETS = {
    "classic": {
        "trees": 100,
        "leaf": 15,
        "features": None,
        "sample": 1.0,
        "cuts": "best",
        "risk_scores": False,
    },
}
