"""One Cox proportional hazards model per cause, combined into incidence."""

from collections.abc import Mapping
from typing import Any

from waitlist_adapters.models.backend import Arrays, TrainingData, settings_from
from waitlist_adapters.models.cox.serving import CoxModels
from waitlist_adapters.models.cox.settings import Settings
from waitlist_adapters.models.research import research_extra

SEARCH_SPACE = {"penalty": [None, 1.0, 10.0, 100.0]}


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    with research_extra("CoxPH"):
        from waitlist_adapters.models.cox.training import train
    return train(data, settings_from(Settings, settings))


def load(arrays: Arrays) -> CoxModels:
    return CoxModels(**arrays)
