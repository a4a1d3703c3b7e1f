"""The forecast that a metric which censors the other causes is about."""

import numpy as np

from waitlist.domain.table import Floats
from waitlist.survival.recalibration import hazards_of


def single_cause_risk(incidence: Floats) -> Floats:
    """One minus each cause's own survival, from incidence as (..., causes, rising days).

    Give every cause, those of no interest too. Each keeps one share of the hazard between two
    days, so the days should be close where risks change fast.
    """
    return -np.expm1(-hazards_of(incidence).cumsum(axis=-1))
