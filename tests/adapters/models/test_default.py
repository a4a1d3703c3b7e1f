"""The default model against hazards whose incidence can be worked out exactly."""

from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose

import waitlist
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.history import History
from waitlist.domain.landmarks import listing_rows
from waitlist.research.simulation import PRESETS
from waitlist_adapters.models import ModelBackends
from waitlist_adapters.models.hazards import incidence_from_hazards


def drawn(log_hazards, count, seed=0):
    """Rows, days and causes from two constant hazards, and the true incidence by day 100."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((count, 6))
    rates = np.exp(log_hazards(x.T)) / 300
    times = np.vstack([rng.uniform(0, 900, count), rng.exponential(1 / rates)])
    truth = rates / rates.sum(axis=0) * -np.expm1(-100 * rates.sum(axis=0))
    return x, times.min(axis=0), times.argmin(axis=0), truth.T


def trained_on(history, **choices):
    backends, plan = ModelBackends(), TrainingPlan(**choices)
    return plan.train(backends, plan.rows_of(backends, history))


def error(model, x, truth):
    return np.sqrt(np.mean((model.incidence(x, [100])[..., 0] - truth) ** 2))


def test_hazards_combine_as_worked_by_hand():
    # Days 0-10: hazards 0.1 and 0.3, so 1 - e^-0.4 leave, a quarter of them by the first cause.
    # Days 10-30: hazards 0.2 and 0. By day 20 half has passed: e^-0.4 (1 - e^-0.1) more leave.
    risk = incidence_from_hazards(
        np.array([[0.1, 0.2], [0.3, 0]]), np.array([0, 10, 30]), np.array([0, 10, 20])
    )
    assert_allclose(risk, [[0, 0.082420, 0.146209], [0, 0.247260, 0.247260]], atol=1e-6)


def test_it_finds_a_bend_and_a_product_without_networks():
    x, days, cause, truth = drawn(lambda z: [np.abs(z[0]) - 1, 0.7 * z[1] * z[2]], 4000)
    without_either = np.sqrt(truth.var(axis=0).mean())
    assert error(waitlist.fit(x, days, cause, networks=0), x, truth) < 0.25 * without_either


def test_networks_add_what_no_sum_of_effects_can():
    x, days, cause, truth = drawn(
        lambda z: [np.abs(z[0] + z[1] - z[2]) - 1 + 0.4 * z[0], z[3]], 6000
    )
    additive = error(waitlist.fit(x, days, cause, networks=0, products=0), x, truth)
    assert error(waitlist.fit(x, days, cause, products=0), x, truth) < 0.7 * additive


def test_noise_is_shrunk_away_even_when_each_patient_has_many_rows():
    x, days, cause, truth = drawn(lambda z: [0 * z[0], 0 * z[0]], 300)
    once = waitlist.fit(x, days, cause)
    patient = np.arange(300).repeat(10)
    repeated = waitlist.fit(x[patient], days[patient], cause[patient], patient=patient)
    assert error(once, x, truth) < 0.04
    assert error(repeated, x, truth) < 0.04


def test_the_range_of_the_draws_mostly_holds_the_truth_and_narrows_with_data():
    widths = []
    for count in (400, 3200):
        x, days, cause, truth = drawn(lambda z: [0.6 * z[0], 0.4 * z[1] - 0.3 * z[2]], count)
        draws = waitlist.fit(x, days, cause).draws(x[:400], [100])[..., 0]
        low, high = np.quantile(draws, [0.05, 0.95], axis=1)
        assert np.mean((low < truth[:400]) & (truth[:400] < high)) > 0.75
        widths.append(np.mean(high - low))
    assert widths[1] < 0.6 * widths[0]


def test_a_centre_of_200_ranks_deaths_as_well_as_meld_and_is_calibrated():
    settings, until = PRESETS["single_centre"], date(2021, 3, 2)
    history = History.of(waitlist.simulate(3000, seed=5, until=until, settings=settings).extract)
    own = np.arange(3000) % 15 == 0
    model = trained_on(history.take(own))
    rows = listing_rows(history.take(~own))
    rows = rows.take(~np.isnan(rows.features()["meld3"]))
    seen, features = (rows.days, rows.cause), rows.features(model.features)
    risk = model.incidence(features, [91])[:, 0, 0]
    assert waitlist.metrics.auc(*seen, risk, 91) >= waitlist.metrics.auc(
        *seen, features["meld3"], 91
    )
    assert waitlist.metrics.calibration(*seen, risk, 91).observed_expected == pytest.approx(
        1, abs=0.35
    )
