"""One random survival forest per cause, combined into incidence."""

from collections.abc import Mapping
from typing import Any

from waitlist_adapters.models.backend import Arrays, TrainingData
from waitlist_adapters.models.research import research_extra, with_preset
from waitlist_adapters.models.rsf.serving import Forests
from waitlist_adapters.models.rsf.settings import PRESETS, Settings

SEARCH_SPACE = {"leaf": [None, 10, 40], "features": [0.7, 0.4, 1.0]}


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    with research_extra("a random survival forest"):
        from waitlist_adapters.models.rsf.training import train
    return train(data, with_preset(Settings, PRESETS, settings))


def load(arrays: Arrays) -> Forests:
    return Forests.of(arrays)
