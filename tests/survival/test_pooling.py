import numpy as np
import pytest
from pytest import approx

from waitlist.survival.pooling import LOGIT, pooled, pooled_ratio
from waitlist.survival.verdict import verdict


def test_three_centres_pooled_by_hand():
    # Estimates 0, 1 and 5, each with variance 1: the mean is 2 and Q = 4 + 1 + 9 = 14.
    # tau² = (14 - 2) / (3 - 3/3) = 6, and I² = 12/14. Each weighs 1/7, so the mean's variance is
    # 7/3, and Hartung and Knapp's factor (14/7) / 2 is 1. t is 4.3027 for 2 degrees, 12.706 for 1.
    found = pooled(np.array([0.0, 1, 5, 9]), np.array([1.0, 1, 1, np.nan]))

    assert (found.centres, found.estimate, found.tau**2) == approx((3, 2, 6))
    assert found.i_squared == approx(6 / 7)
    assert found.high == approx(2 + 4.3027 * (7 / 3) ** 0.5, abs=1e-3)
    assert found.new_centre_low == approx(2 - 12.706 * (7 / 3 + 6) ** 0.5, abs=1e-2)


def test_shares_are_pooled_on_their_log_odds_and_one_centre_is_no_pool():
    # The log odds are 0 and log 9, each with a standard error of 0.1, so their mean is log 3.
    assert pooled(np.array([0.5, 0.9]), np.array([0.025, 0.009]), LOGIT).estimate == approx(0.75)
    assert np.isnan(pooled(np.array([0.5]), np.array([0.05]), LOGIT).estimate)


def test_counts_are_pooled_as_lme4_pools_them():
    # glmer(o ~ 1 + offset(log(e)) + (1 | centre), family = poisson, nAGQ = 25)
    found = pooled_ratio(
        np.array([0.0, 0, 3, 7, 12, 1, 25]), np.array([2.5, 0.8, 4, 3.1, 10, 6, 14])
    )

    assert (found.centres, found.estimate, found.tau) == approx((7, 0.78078, 0.75353), abs=1e-3)


def test_alike_centres_pool_to_their_total_with_poissons_standard_error():
    # 400 events where 200 were expected: the log ratio's error is 1/20, and t(3) is 3.1824.
    found = pooled_ratio(np.array([40.0, 80, 120, 160]), np.array([20.0, 40, 60, 80]))

    assert (found.estimate, found.high) == approx((2, 2 * np.exp(3.1824 / 20)), rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_centres_with_no_event_keep_a_right_forecast_right(seed):
    random = np.random.default_rng(seed)
    expected = random.uniform(0.1, 2, 200)
    observed = random.poisson(expected) * 1.0

    found = pooled_ratio(observed, expected)

    assert found.centres == 200 > 1.3 * np.count_nonzero(observed)
    assert found.estimate == approx(observed.sum() / expected.sum(), rel=0.08)


@pytest.mark.parametrize(
    ("figures", "options", "expected"),
    [
        ((0.02, 0.01, 0.03), {}, "better"),
        ((0.02, 0.01, 0.03), {"lower_is_better": True}, "worse"),
        ((0.02, -0.01, 0.05), {}, "not clearly different"),
        ((0.0, -0.01, 0.01), {}, "tied"),
        ((0.02, np.nan, np.nan), {}, "too few events"),
        ((np.nan, np.nan, np.nan), {"few_events": False}, "too few events"),
        ((0.02, np.nan, np.nan), {"few_events": False}, "not tested"),
    ],
)
def test_a_verdict_follows_from_the_interval(figures, options, expected):
    assert verdict(*figures, **options) == expected
