"""Forecasting models behind the `Backends` port. Serving loads only numpy and safetensors."""

from waitlist_adapters.models.backend import Backend, Formula, Predictor, TrainingData
from waitlist_adapters.models.registry import ModelBackends, register

__all__ = ["Backend", "Formula", "ModelBackends", "Predictor", "TrainingData", "register"]
