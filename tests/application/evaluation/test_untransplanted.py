from datetime import date

import attrs
import numpy as np
from pytest import approx

import waitlist
from waitlist.application.evaluation.untransplanted import Untransplanted
from waitlist.domain.landmarks import landmark_rows, listing_rows
from waitlist.domain.outcomes import any_donor
from waitlist.domain.simulation import PRESETS
from waitlist.record.unstored import history_of
from waitlist.survival.metrics.follow_up import Horizon


def test_weights_recover_the_true_risk_that_censoring_at_transplant_understates():
    made = waitlist.simulate(6000, seed=2, until=date(2024, 12, 31), settings=PRESETS["mash"])
    rows = listing_rows(attrs.evolve(history_of(made.extract), grouping=any_donor()))
    truth = made.incidence_at_listing([365], paths=2, transplants=False)[:, 0, 0].mean()
    censored = np.where(rows.cause == 2, 0, rows.cause)
    naive = waitlist.metrics.aalen_johansen(rows.days, censored, [365])[0, 0]

    weighted = Horizon(Untransplanted.of(rows, seed=0).follow_up(365), 1, 365).observed.value

    assert naive < 0.85 * truth
    assert weighted == approx(truth, rel=0.08)


def test_a_rows_weight_does_not_depend_on_which_others_are_tested(simulated):
    rows = landmark_rows(attrs.evolve(history_of(simulated(300, seed=1)), grouping=any_donor()))
    late = rows.on > rows.history.entry[rows.listing] + 180
    of_all, of_survivors = (
        Untransplanted.of(each, seed=0).follow_up(365).weight for each in (rows, rows.take(late))
    )
    assert of_survivors == approx(of_all[late])
