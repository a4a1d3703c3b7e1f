"""DeepHit (Lee et al., AAAI 2018): a network that gives the chance of each cause in each bin."""

from collections.abc import Mapping
from typing import Any

from waitlist_adapters.models.backend import Arrays, TrainingData
from waitlist_adapters.models.deephit.serving import DeepHit
from waitlist_adapters.models.deephit.settings import PRESETS, Settings
from waitlist_adapters.models.research import research_extra, with_preset

SEARCH_SPACE = {"shared": [(32,), (64, 64)], "dropout": [0.0, 0.2], "learning_rate": [0.015, 0.005]}


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    with research_extra("DeepHit"):
        from waitlist_adapters.models.deephit.training import train
    return train(data, with_preset(Settings, PRESETS, settings)).export()


def load(arrays: Arrays) -> DeepHit:
    return DeepHit.of(arrays)
