"""Measures of a forecast's accuracy under competing risks, and estimators of incidence."""

from waitlist.survival.metrics import *  # noqa: F403
from waitlist.survival.metrics import __all__ as __all__
