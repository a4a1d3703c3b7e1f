"""What is recorded about a trained model, and the form in which it is stored."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import attrs


@attrs.frozen(kw_only=True)
class ModelCard:
    """How a model was made and how well it did. It holds no patient's identifier or values."""

    backend: str
    features: tuple[str, ...]
    causes: int
    #: The last day that the model can forecast.
    horizon: int
    simulated: bool
    #: The last day of the training data.
    trained_until: date
    cohort: str | None = None
    seed: int = 0
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    data: Mapping[str, Any] = attrs.field(factory=dict)
    validation: Mapping[str, Any] = attrs.field(factory=dict)
    #: The number of the model that this one recalibrates.
    parent: int | None = None


@attrs.frozen
class SavedModel:
    """A card with the safetensors bytes from which its model is rebuilt."""

    card: ModelCard
    weights: bytes = attrs.field(repr=False)
