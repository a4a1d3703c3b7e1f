"""Forecasting models behind the `Backends` port. Serving loads only numpy and safetensors."""

from waitlist_adapters.models.backend import Backend, Predictor, TrainingData
from waitlist_adapters.models.backends import ModelBackends
from waitlist_adapters.models.registry import register

__all__ = ["Backend", "ModelBackends", "Predictor", "TrainingData", "register"]
