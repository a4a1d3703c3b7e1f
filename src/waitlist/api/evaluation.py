"""Evaluate and recalibrate models."""

from waitlist.api.base import Connected


class Evaluation(Connected):
    """Evaluate and recalibrate models."""
