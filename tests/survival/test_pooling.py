import numpy as np
import pytest
from pytest import approx

from waitlist.survival.pooling import LOG, pooled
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


def test_ratios_are_pooled_on_their_logs_and_one_centre_is_no_pool():
    assert pooled(np.array([0.5, 2]), np.array([0.05, 0.2]), LOG).estimate == approx(1)
    assert np.isnan(pooled(np.array([0.5]), np.array([0.05]), LOG).estimate)


@pytest.mark.parametrize(
    ("figures", "options", "expected"),
    [
        ((0.02, 0.01, 0.03), {}, "better"),
        ((0.02, 0.01, 0.03), {"lower_is_better": True}, "worse"),
        ((0.02, -0.01, 0.05), {}, "not clearly different"),
        ((0.0, -0.01, 0.01), {}, "tied"),
        ((0.02, np.nan, np.nan), {}, "too few events"),
        ((np.nan, np.nan, np.nan), {"tested": False}, "too few events"),
        ((0.02, np.nan, np.nan), {"tested": False}, "not tested"),
    ],
)
def test_a_verdict_follows_from_the_interval(figures, options, expected):
    assert verdict(*figures, **options) == expected
