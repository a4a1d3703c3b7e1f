"""Measures of a forecast's accuracy under competing risks, and estimators of incidence."""

from waitlist.domain.metrics import *  # noqa: F403
from waitlist.domain.metrics import __all__ as __all__
