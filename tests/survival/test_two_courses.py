import numpy as np
from pytest import approx

from waitlist.application.review.conversation import crossing_day
from waitlist.survival.two_courses import Waiting, mean_days, steps_until, time_in_intervals


def waiting(death, treatment, edges, after, days):
    """One person, with constant daily rates while waiting."""
    steps = steps_until(days)
    lengths = np.diff(steps)[None]
    later = np.broadcast_to(after, (1, lengths.size, 1, len(after)))
    return Waiting(steps, death * lengths, treatment * lengths, np.array(edges), later)


def test_the_case_that_the_docs_work_by_hand():
    # Over 365 days. Waiting: death 0.002 and a graft 0.003 a day, so 0.005 in all.
    # After a graft now, death is 0.0005 a day; after a later one it is 0.001.
    #   e^-0.1825 = 0.83318    e^-1.825 = 0.16122    e^-0.365 = 0.69420
    #   graft now:  (1 - 0.83318) / 0.0005 = 333.63 days
    #   waiting:    alive(t) = e^-0.005t + 0.003 / (0.005 - 0.001) * (e^-0.001t - e^-0.005t)
    #               = 0.25 * 0.16122 + 0.75 * 0.69420 = 0.56095
    #               0.25 * 0.83878 / 0.005 + 0.75 * 0.30580 / 0.001 = 271.29 days
    course = waiting(0.002, 0.003, [0, 365], [0.001], 365)

    assert mean_days(np.array([0.0005]), np.array([365])) == approx(333.63, abs=0.01)
    assert course.alive()[0, -1] == approx(0.56095, abs=0.0001)
    assert course.mean_days() == approx([271.29], abs=0.1)


def test_an_early_risk_and_a_lasting_one():
    # 0.004 a day for 30 days, then 0.0002: (1 - e^-0.12) / 0.004 = 28.270 days, and then
    # e^-0.12 * (1 - e^-0.067) / 0.0002 = 0.88692 * 324.02 = 287.38.
    lengths = time_in_intervals(np.array([0, 30, 730]), 365)

    assert mean_days(np.array([0.004, 0.0002]), lengths) == approx(315.65, abs=0.01)


def test_a_treatment_that_changes_nothing_gains_nothing_however_soon_it_comes():
    for treatment in np.random.default_rng(0).lognormal(-6, 2, 20):
        course = waiting(0.001, treatment, [0, 1096], [0.001], 1096)

        assert course.mean_days() == approx([(1 - np.exp(-1.096)) / 0.001], abs=1)
        assert course.alive()[0] == approx(np.exp(-0.001 * steps_until(1096)[1:]), abs=0.002)


def test_where_two_curves_cross():
    lead = np.array([[0, -3, -1, 3], [0, 1, 2, 3], [0, 1, 1, -1]], dtype=float)

    np.testing.assert_equal(crossing_day(np.array([0, 10, 20, 60]), lead), [30, 0, np.nan])
