import numpy as np
from pytest import approx

from waitlist.survival.hazards import single_cause_risk


def test_constant_hazards_are_recovered_from_their_incidence():
    hazard, days = np.array([[0.002], [0.01], [0.001]]), np.array([7, 30, 365])
    incidence = hazard / 0.013 * -np.expm1(-0.013 * days)

    assert single_cause_risk(incidence[None])[0] == approx(-np.expm1(-hazard * days))
