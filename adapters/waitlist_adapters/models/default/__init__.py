"""The default model: additive hazards with data-chosen shrinkage, corrected by small networks.

It serves with numpy alone. docs/methods/models.md explains the design.
"""

from collections.abc import Mapping
from typing import Any

import attrs
from attrs.validators import ge, le

from waitlist_adapters.models.backend import Arrays, TrainingData, settings_from
from waitlist_adapters.models.default import knowledge
from waitlist_adapters.models.default.serving import Ensemble


@attrs.frozen(kw_only=True)
class Settings:
    """What can be set. The defaults suit lists of any size."""

    #: Divides each effect's prior variance, so above 1 every effect is shrunk further.
    caution: float = attrs.field(default=1.0, validator=[ge(0.1), le(100)])
    #: The most products of two features that each cause may add in each round of screening.
    products: int = attrs.field(default=6, validator=[ge(0), le(50)])
    #: At 0 the model is only additive.
    networks: int = attrs.field(default=3, validator=[ge(0), le(20)])
    #: Units in each of the two hidden layers of the network for the competing causes.
    width: int = attrs.field(default=48, validator=[ge(1), le(256)])
    weight_decay: float = attrs.field(default=0.5, validator=[ge(0), le(10)])


SEARCH_SPACE = {
    "caution": [0.7, 1.0, 1.5, 2.5],
    "products": [0, 6, 15],
    "width": [24, 48, 72],
    "weight_decay": [0.2, 0.5, 1.0],
}

KNOWN_RANGES = knowledge.KNOWN_RANGES


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    from threadpoolctl import threadpool_limits

    from waitlist_adapters.models.default.training import train

    # The matrices are small, and one thread gives the same model on any number of cores.
    with threadpool_limits(1, "blas"):
        return train(data, settings_from(Settings, settings))


load = Ensemble.from_arrays
