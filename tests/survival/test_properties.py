"""The fast estimators against slow, obvious ones, on small tables full of ties."""

import attrs
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx

from waitlist.domain.errors import InvalidValue
from waitlist.survival import metrics
from waitlist.survival.folds import fold_numbers, held_out
from waitlist.survival.metrics import accuracy, ranking
from waitlist.survival.metrics.coherence import Coherence
from waitlist.survival.metrics.follow_up import FollowUp, Horizon

ROW = st.tuples(st.integers(0, 8), st.integers(0, 3), st.integers(0, 5), st.integers(1, 3))
#: An early death and a long follow-up make every figure at day 6 estimable.
TABLES = st.lists(ROW, max_size=25).map(
    lambda rows: np.array([*rows, (1, 1, 2, 1), (9, 0, 3, 1)]).T
)
quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def uncensored_before(day, days, cause):
    chance = 1.0
    for earlier in range(day):
        lost = np.sum((days == earlier) & (cause == 0))
        chance *= 1 - lost / (lost + np.sum(days > earlier))
    return chance


def c_pair_by_pair(days, cause, risk, *, weighted):
    kept = [uncensored_before(day, days, cause) if weighted else 1 for day in days]
    right = compared = 0
    for i in np.flatnonzero((cause == 1) & (days <= 6)):
        for j in range(len(days)):
            if days[j] > days[i] or (days[j] == days[i] and cause[j] != 1):
                weight = 1 / kept[i] ** 2
            elif cause[j] > 1:
                weight = 1 / (kept[i] * kept[j])
            else:
                continue
            compared += weight
            right += weight * (1 + np.sign(risk[i] - risk[j])) / 2
    return right / compared


@quick
@given(TABLES, st.booleans())
def test_c_indices_equal_a_loop_over_pairs(table, competing):
    days, cause, risk, _ = table
    seen = cause if competing else cause * (cause == 1)
    for metric, weighted in ((metrics.harrell_c, False), (metrics.uno_c, True)):
        assert metric(days, cause, risk, day=6, competing=competing) == approx(
            c_pair_by_pair(days, seen, risk, weighted=weighted)
        )


@quick
@given(TABLES)
def test_incidence_equals_the_product_limit_recursion(table):
    days, cause, _, _ = table
    waiting, incidence = 1.0, np.zeros(3)
    for day in range(7):
        hazard = np.array([np.sum((days == day) & (cause == of)) for of in (1, 2, 3)])
        incidence += waiting * hazard / np.sum(days >= day)
        waiting *= 1 - hazard.sum() / np.sum(days >= day)
    assert metrics.aalen_johansen(days, cause, [6], causes=3)[:, 0] == approx(incidence)


@quick
@given(TABLES, st.sampled_from([metrics.brier, metrics.auc, metrics.harrell_c, metrics.uno_c]))
def test_a_weight_equals_repeating_the_row(table, metric):
    days, cause, risk, weight = table
    repeated = (np.repeat(column, weight) for column in (days, cause, risk / 5))
    assert metric(days, cause, risk / 5, day=6, weight=weight) == approx(metric(*repeated, day=6))


ESTIMATORS = {
    "observed": lambda horizon, _: horizon.observed,
    "brier": accuracy.brier,
    "brier_gain": accuracy.brier_gain,
    "observed_expected": accuracy.observed_expected,
    "calibration_slope": accuracy.calibration_slope,
    "net_benefit": lambda horizon, risk: accuracy.net_benefit(horizon, risk, 0.3),
    "auc": ranking.auc,
    "harrell_c": ranking.harrell_c,
    "uno_c": ranking.uno_c,
    "time_dependent_c": lambda horizon, risk: ranking.time_dependent_c(
        horizon, np.stack([risk, -risk], axis=1), np.array([3.0, 6.0])
    ),
    "cec": lambda horizon, risk: Coherence(horizon.follow_up, 6, True).balanced(risk > 0.4),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_influence_is_the_derivative_by_how_often_a_row_counts(name):
    random = np.random.default_rng(0)
    rows = FollowUp.of(random.integers(0, 10, 80), random.integers(0, 3, 80), random.random(80) + 1)
    risk, direction = random.integers(1, 9, 80) / 10, random.normal(size=80)

    def moved(by):
        weight = rows.weight * (1 + by * direction)
        return ESTIMATORS[name](Horizon(attrs.evolve(rows, weight=weight), 1, 6), risk)

    slope = (moved(1e-4).value - moved(-1e-4).value) / 2e-4
    assert moved(0).influence @ direction == approx(slope, abs=1e-5)


@quick
@given(TABLES, st.integers(2, 5), st.integers(0, 9))
def test_folds_keep_patients_whole_and_spread_them_evenly(table, folds, seed):
    patient, cause, _, _ = table
    assume(len(set(patient)) >= folds)
    fold = fold_numbers(cause, folds, patient=patient, seed=seed)
    assert len(set(zip(patient, fold, strict=True))) == len(set(patient))
    died = [len(set(patient[(fold == each) & (cause == 1)])) for each in range(folds)]
    assert max(died) - min(died) <= 1


def test_a_tenth_of_each_outcome_is_held_out():
    cause = np.repeat([0, 1, 2], [200, 250, 550])
    assert np.bincount(cause[held_out(cause, 0.1)]).tolist() == [20, 25, 55]
    assert (held_out(cause, 0.1) != held_out(cause, 0.1, seed=1)).any()


def test_more_folds_than_patients_are_refused():
    with pytest.raises(InvalidValue, match="5 folds of 2 patients"):
        fold_numbers(np.array([1, 0, 2]), 5, patient=np.array(["a", "a", "b"]))
