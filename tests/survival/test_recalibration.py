"""Recalibration on hazards whose true relation to the outcomes is known."""

import numpy as np
from pytest import approx

from waitlist.domain.landmarks import TrainingRows
from waitlist.survival.hazards import hazards_of, incidence_from_hazards
from waitlist.survival.recalibration import Recalibration, interval_edges

EDGES = interval_edges(365)


def outcomes(rates, random):
    times = random.exponential(1 / rates)
    days = np.ceil(times.min(axis=1)).astype(int)
    return np.minimum(days, 365), np.where(days > 365, 0, times.argmin(axis=1) + 1)


def recalibrated(forecast_rates, days, cause, copies=1):
    rows = np.tile(np.arange(len(days)), copies)
    hazards = forecast_rates[:, :, None] * np.diff(EDGES)
    seen = TrainingRows(days=days[rows], cause=cause[rows], patient=rows)
    found = Recalibration.fit(hazards[rows], EDGES, seen)
    return found, found.apply(hazards).sum(axis=2) / 365


def test_hazards_are_recovered_from_incidence():
    hazards = np.random.default_rng(0).random((3, 2, len(EDGES) - 1)) / 5
    assert hazards_of(incidence_from_hazards(hazards, EDGES, EDGES[1:])) == approx(hazards)


def test_a_wrong_level_and_a_wrong_spread_are_both_put_right():
    random = np.random.default_rng(0)
    rates = 2e-3 * np.exp(0.6 * random.normal(size=(8000, 2)))
    forecast = np.column_stack([2e-3 * (rates[:, 0] / 2e-3) ** 2, 3 * rates[:, 1]])
    found, corrected = recalibrated(forecast, *outcomes(rates, random))
    assert found.power == approx([0.5, 1], abs=0.06)
    assert np.median(corrected / rates, axis=0) == approx([1, 1], abs=0.06)


def test_copies_of_a_patient_are_no_more_evidence():
    random = np.random.default_rng(0)
    rates = 2e-3 * np.exp(random.normal(size=(15, 2)))
    seen = outcomes(rates, random)
    assert recalibrated(rates, *seen, copies=10)[1] == approx(recalibrated(rates, *seen)[1])


def test_a_cause_that_never_happened_becomes_rarer_but_stays_possible():
    rates = np.full((50, 2), 1e-3)
    _, corrected = recalibrated(rates, np.full(50, 200), np.ones(50, dtype=int))
    assert (corrected[:, 1] > 0).all()
    assert (corrected[:, 1] < 0.5e-3).all()


def test_a_model_that_already_suits_a_small_list_is_left_almost_alone():
    random, changes = np.random.default_rng(0), []
    for _ in range(10):
        rates = [5e-4, 2e-3] * np.exp(0.8 * random.normal(size=(300, 2)))
        changes.append(np.log(recalibrated(rates, *outcomes(rates, random))[1] / rates)[:, 0])
    # About 45 deaths would, unaided, put the level out by 1 / sqrt(45), which is 15%.
    assert np.sqrt(np.mean(np.square(changes))) < 0.06
