"""Hand-worked cases. Each is derived in docs/methods/evaluation.md.

row    A    B    C    D    E    F
day    10   20   20   30   40   50
cause  D    T    C    D    T    C
risk   .8   .6   .5   .4   .4   .1

One of the four who could be censored on day 20 is, so later rows weigh 4/3. At day 35 the weights
are 1, 1, 0, 4/3, 4/3, 4/3.
"""

import math
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from waitlist.application.evaluation.compare import evaluate
from waitlist.domain.errors import BeyondFollowUp, InvalidValue
from waitlist.survival import metrics

C, D, T = 0, 1, 2
SHUFFLE = [3, 2, 5, 0, 4, 1]
DAYS = np.array([10, 20, 20, 30, 40, 50])[SHUFFLE]
CAUSE = np.array([D, T, C, D, T, C])[SHUFFLE]
RISK = np.array([0.8, 0.6, 0.5, 0.4, 0.4, 0.1])[SHUFFLE]


def test_a_transplant_competes_with_death_instead_of_censoring_it():
    incidence = metrics.aalen_johansen(DAYS, CAUSE, [9, 30, 40])
    assert incidence == approx(np.array([[0, 7 / 18, 7 / 18], [0, 1 / 6, 7 / 18]]))
    assert metrics.kaplan_meier(DAYS, CAUSE, [30]) == approx([5 / 6 * 2 / 3])


def test_the_brier_score_weighs_those_who_stand_for_the_censored():
    brier = (0.04 + 0.36 + 4 / 3 * (0.36 + 0.16 + 0.01)) / 6
    assert metrics.brier(DAYS, CAUSE, RISK, day=35) == approx(brier)
    assert metrics.brier_gain(DAYS, CAUSE, RISK, day=35) == approx(1 - brier / (7 / 18 * 11 / 18))


def test_with_transplants_censored_the_brier_score_drops_them():
    # Two of five are censored on day 20, so later rows weigh 5/3.
    brier = (0.04 + 5 / 3 * (0.36 + 0.16 + 0.01)) / 6
    assert metrics.brier(DAYS, CAUSE, RISK, day=35, competing=False) == approx(brier)


def test_the_auc_counts_the_transplanted_as_controls():
    # A beats B, E and F: 11/3. D ties with E and beats F: 4/3 * (2/3 + 4/3).
    assert metrics.auc(DAYS, CAUSE, RISK, day=35) == approx((11 / 3 + 8 / 3) / (7 / 3 * 11 / 3))


def test_harrells_c_and_wolbers_form():
    # A beats all five; D ties with E and beats F. Wolbers adds D against B, which D loses.
    assert metrics.harrell_c(DAYS, CAUSE, RISK) == approx(6.5 / 7)
    assert metrics.harrell_c(DAYS, CAUSE, RISK, competing=True) == approx(6.5 / 8)
    assert metrics.harrell_c(DAYS, CAUSE, RISK, day=29) == 1


def test_unos_c_and_wolbers_form():
    assert metrics.uno_c(DAYS, CAUSE, RISK, day=35) == approx((5 + 1.5 * 25 / 9) / (5 + 50 / 9))
    assert metrics.uno_c(DAYS, CAUSE, RISK, day=35, competing=True) == approx(
        (5 + 1.5 * 16 / 9) / (5 + 32 / 9 + 4 / 3)
    )


def test_observed_over_expected():
    assert metrics.calibration(DAYS, CAUSE, RISK, day=35).observed_expected == approx(5 / 6)


def test_the_calibration_line_passes_through_two_groups():
    # Forecasts of 1/10 and 9/10 come true for 1 of 4 and 3 of 4: the slope is log 9 / log 81.
    cause = [D, T, T, T, D, D, D, T]
    found = metrics.calibration([5] * 8, cause, [0.1] * 4 + [0.9] * 4, day=5)
    assert found.slope == approx(0.5)
    assert found.group_rows.tolist() == [4, 4]
    assert found.group_expected == approx([0.1, 0.9])
    assert found.group_observed == approx([0.25, 0.75])


def test_net_benefit_charges_false_referrals_at_the_odds_of_the_threshold():
    found = metrics.net_benefit(DAYS, CAUSE, RISK, day=35, thresholds=[0.25, 0.5])
    assert found == approx([(7 / 3 - 7 / 3 / 3) / 6, (1 - 1) / 6])


@pytest.fixture(scope="module")
def curves():
    death = [[0.3, 0.8], [0.4, 0.6], [0.1, 0.5], [0.1, 0.4], [0.2, 0.3], [0.05, 0.1]]
    transplant = [[0.1, 0.15], [0.2, 0.3], [0.1, 0.2], [0.1, 0.2], [0.1, 0.6], [0.1, 0.2]]
    return {"m": np.stack([death, transplant], axis=1)[SHUFFLE]}


def test_the_time_dependent_c_ranks_each_pair_on_the_day_of_the_event(curves):
    # On day 20 A beats four of five; on day 35 D beats both.
    found = evaluate(curves, DAYS, CAUSE, at=[35], grid=[20, 35], bootstrap=0)
    assert found.figure("m", "time_dependent_c", 35).estimate == approx(6 / 7)


def test_coherence_with_its_baseline_and_balanced_form(curves):
    # Death is forecast as likelier for A and D, rightly, and for B, wrongly.
    def figures(**options):
        found = evaluate(curves, DAYS, CAUSE, at=[35], grid=[20, 35], bootstrap=0, **options)
        asked = [("m", "cec"), ("m", "cec_balanced"), ("no model", "cec_baseline")]
        return [found.figure(model, metric, 35).estimate for model, metric in asked]

    assert figures() == approx([7 / 10, 1 / 2, 7 / 10])
    assert figures(competing=False) == approx([2 / 3, 1 / 2, 2 / 3])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]])
def test_tied_days_give_the_same_incidence_in_any_order(order):
    days, cause = np.array([5, 5, 5, 9])[order], np.array([D, T, C, D])[order]
    assert metrics.aalen_johansen(days, cause, [5, 9]) == approx(
        np.array([[0.25, 0.75], [0.25, 0.25]])
    )


def test_censoring_on_the_day_of_a_death_counts_as_after_it():
    assert metrics.harrell_c([10, 10, 20], [D, C, C], [0.5, 0.9, 0.1]) == 0.5


def test_follow_up_long_after_the_horizon_changes_nothing():
    # The row censored on day 40 leaves the last two with a weight of 3/2.
    for last in (900, 150):
        brier = metrics.brier([30, 40, 100, last], [D, C, T, C], [0.5, 0.1, 0.2, 0.4], day=90)
        assert brier == approx((0.25 + 1.5 * (0.04 + 0.16)) / 4)


def test_observed_risk_in_calibration_allows_for_censoring():
    found = metrics.calibration([10, 20, 30, 40], [C, D, T, C], [0.1, 0.3, 0.2, 0.4], day=25)
    assert found.observed == approx(1 / 3)


def test_follow_up_cut_at_the_horizon_still_gives_a_figure():
    assert metrics.brier([10, 90, 90], [D, C, C], [0.5, 0.1, 0.2], day=90) == approx(0.3 / 3)


def test_events_on_the_day_of_listing_count():
    assert metrics.aalen_johansen([0, 0, 3, 4], [T, C, D, C], [0, 3]) == approx(
        np.array([[0, 3 / 8], [1 / 4, 1 / 4]])
    )


@pytest.mark.parametrize("metric", [metrics.brier, metrics.auc, metrics.uno_c, metrics.calibration])
def test_a_day_beyond_follow_up_is_refused(metric):
    with pytest.raises(BeyondFollowUp, match="day 51 is beyond the longest follow-up, which is 50"):
        metric(DAYS, CAUSE, RISK, day=51)


def test_a_figure_without_events_is_missing_with_the_reason():
    with pytest.warns(metrics.NotEstimable, match="no death event by day 5"):
        assert math.isnan(metrics.auc(DAYS, CAUSE, RISK, day=5))


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series])
def test_lists_and_frame_columns_give_plain_floats(column):
    found = metrics.harrell_c(*(column(each.tolist()) for each in (DAYS, CAUSE, RISK)))
    assert type(found) is float
    assert found == approx(6.5 / 7)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"risk": RISK * 100}, "not a chance between 0 and 1"),
        ({"risk": RISK[:5]}, "one number for each of the 6 rows"),
        ({"risk": [None, *RISK[1:]]}, "risk is missing or infinite in 1 rows"),
        ({"days": -DAYS}, "cannot be negative"),
        ({"cause": CAUSE / 2}, "cause must be 0 for censored"),
        ({"of": 0}, "of must be a cause"),
        ({"day": [10, 20]}, "day must be one number"),
        ({"weight": [0] * 6}, "weight cannot be"),
    ],
)
def test_wrong_input_is_refused_by_name(wrong, message):
    with pytest.raises(InvalidValue, match=message):
        metrics.brier(**{"days": DAYS, "cause": CAUSE, "risk": RISK, "day": 35, **wrong})


def test_a_c_index_on_100000_rows_builds_no_pair_matrix():
    days = np.arange(100_000)
    tracemalloc.start()
    found = metrics.harrell_c(days, np.ones(len(days)), -days)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == approx(1)
    assert peak < 600 * len(days)


@pytest.mark.parametrize("column", [pd.Series, pl.from_pandas, np.asarray])
def test_a_difference_of_dates_counts_in_days_and_dates_are_refused(column):
    waits = pd.Series(pd.to_timedelta([10, 20, 30, 40], "D"))
    assert metrics.aalen_johansen(column(waits), [0, 1, 2, 0], [25])[0] == approx([1 / 3])
    with pytest.raises(InvalidValue, match="days holds dates"):
        metrics.aalen_johansen(column(pd.Timestamp("2020-01-01") + waits), [0, 1, 2, 0], [25])
