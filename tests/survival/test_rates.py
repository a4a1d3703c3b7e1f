from math import log

import numpy as np
import pytest
from pytest import approx

from waitlist.survival.rates import by_day, cusum, cusum_limit, kaplan_meier, shrunken_ratio


def test_totals_by_day_are_those_of_a_plain_loop():
    rng = np.random.default_rng(0)
    start, stop, daily = rng.integers(-9, 30, 40), rng.integers(-9, 30, 40), rng.random(40)
    expected = [daily[(start < day) & (day <= stop)].sum() for day in range(20)]

    assert by_day(start, stop, daily, 20) == approx(expected)


def test_the_shrunken_ratio_is_the_mean_of_a_gamma_posterior():
    # Gamma(10, rate 6) is a chi-square of 20 degrees over 12, with tabled limits of 9.591, 34.170.
    assert shrunken_ratio(8, 4) == approx((10 / 6, 9.591 / 12, 34.170 / 12), abs=1e-4)


def test_the_cusum_rises_by_log_2_and_never_falls_below_zero():
    chart = cusum(np.array([0, 1, 0, 0, 2, 0]), np.array([0.3, 0.2, 0.4, 0.5, 0.1, 0.1]))

    jump = log(2)
    assert chart == approx([0, jump - 0.2, jump - 0.6, 0, 2 * jump - 0.1, 2 * jump - 0.2])


@pytest.mark.parametrize("expected", [3, 40, 300])
def test_about_one_in_twenty_simulated_charts_reaches_the_limit(expected):
    rng, limit = np.random.default_rng(expected), cusum_limit(expected)
    chart, highest, clock = np.zeros((3, 10_000))
    while (clock <= expected).any():
        gap = rng.exponential(size=len(clock))
        clock, chart = clock + gap, np.maximum(chart - gap, 0) + log(2)
        highest = np.where(clock <= expected, np.maximum(highest, chart), highest)

    assert 0.035 < (highest >= limit).mean() < 0.056


def test_kaplan_meier_gives_the_published_figures_of_the_6_mp_trial():
    # Freireich's treated arm, with the log-log limits that Klein and Moeschberger's method gives.
    relapsed, censored = (
        [6, 6, 6, 7, 10, 13, 16, 22, 23],
        [6, 9, 10, 11, 17, 19, 20, 25, 32, 32, 34, 35],
    )
    days = np.array(relapsed + censored)
    found = kaplan_meier(days, np.arange(21) < 9, np.array([5, 6, 10, 23, 35, 36]))

    assert found["survival"] == approx(
        [1, 0.857, 0.753, 0.448, 0.448, np.nan], abs=1e-3, nan_ok=True
    )
    assert found["low"][:4] == approx([0.025 ** (1 / 21), 0.620, 0.503, 0.188], abs=1e-3)
    assert found["high"][:4] == approx([1, 0.952, 0.889, 0.680], abs=1e-3)
    assert found["at_risk"].tolist() == [21, 21, 15, 6, 1, 0]
