"""The default model: additive hazards with data-chosen shrinkage, corrected by small networks.

It serves with numpy alone. docs/methods/models.md explains the design.
"""

from collections.abc import Mapping
from typing import Any

from waitlist_adapters.models.backend import Arrays, TrainingData, settings_from
from waitlist_adapters.models.default.serving import Ensemble
from waitlist_adapters.models.default.settings import SEARCH_SPACE, Settings

__all__ = ["SEARCH_SPACE", "fit", "load"]


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    from threadpoolctl import threadpool_limits

    from waitlist_adapters.models.default.training import train

    # The matrices are small, and one thread gives the same model on any number of cores.
    with threadpool_limits(1, "blas"):
        return train(data, settings_from(Settings, settings)).arrays()


load = Ensemble.from_arrays
