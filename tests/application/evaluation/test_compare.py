"""`waitlist.evaluate` on arrays: intervals, differences, rivals and subgroups."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import waitlist
from benchmarks.intervals import draw
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.survival.folds import fold_numbers
from waitlist.survival.metrics import ranking
from waitlist.survival.metrics.follow_up import FollowUp, Horizon
from waitlist.survival.metrics.intervals import Resamples

AT = [30, 91]


@pytest.fixture(scope="module")
def sample():
    return draw(1500, np.random.default_rng(0))


@pytest.fixture(scope="module")
def compared(sample):
    forecasts = {**sample.forecasts(AT), "score": sample.hazards["first"][:, 0] * 1e4}
    return waitlist.evaluate(forecasts, sample.days, sample.cause, at=AT)


def test_every_figure_has_an_interval_and_says_how_it_treats_other_causes(compared):
    frame = compared.to_pandas()
    assert ((frame.low < frame.estimate) & (frame.estimate < frame.high)).all()
    assert set(frame[frame.other_causes == "censored"].metric) == {"harrell_c", "uno_c"}
    assert compared.to_polars().shape == frame.shape
    assert len(json.dumps([list(table) for table in compared.tables().values()])) > 0


def test_the_true_incidence_has_the_best_brier_score(compared):
    for rival in ("first", "second", "no model"):
        assert compared.difference("truth", rival, "brier", 91).estimate < 0


def test_a_score_is_only_ranked_and_only_for_death(compared):
    score = compared.to_pandas().query("model == 'score'")
    assert set(score.metric) == {"auc", "harrell_c", "uno_c"}
    assert set(score.cause) == {"death"}
    with pytest.raises(NotFound, match="no brier of 'score'"):
        compared.figure("score", "brier", 30)


def test_a_difference_can_be_read_in_either_order(compared):
    one = compared.difference("truth", "first", "auc", 91)
    other = compared.difference("first", "truth", "auc", 91)
    aucs = [compared.figure(model, "auc", 91).estimate for model in ("truth", "first")]
    assert one.estimate == approx(aucs[0] - aucs[1])
    assert (other.estimate, other.low, other.p_value) == (-one.estimate, -one.high, one.p_value)


def test_a_forecast_does_not_differ_from_itself(sample):
    risk = sample.forecasts(AT)["truth"]
    found = waitlist.evaluate({"a": risk, "b": risk}, sample.days, sample.cause, at=AT)
    same = found.difference("a", "b", "uno_c", 91)
    assert (same.low, same.high, same.p_value) == (0, 0, 1)


def test_without_censoring_the_interval_of_an_incidence_is_the_binomial_one():
    cause = np.repeat([1, 2], [200, 800])
    found = waitlist.evaluate({"m": cause}, np.ones(1000), cause, at=[1], bootstrap=5000)
    observed = found.figure("no model", "observed", 1)
    assert observed.standard_error == approx(math.sqrt(0.2 * 0.8 / 1000))
    assert (observed.low, observed.high) == approx((0.1764, 0.2259), abs=0.002)  # Wilson's


def test_first_order_replicates_follow_those_recomputed_in_full(sample):
    risk, resamples = sample.hazards["first"][:, 0], Resamples.of(np.arange(1500), 30, seed=1)

    def uno(weight=None):
        return ranking.uno_c(Horizon(FollowUp.of(sample.days, sample.cause, weight), 1, 365), risk)

    exact = np.array([uno(counts).value for counts in resamples.counts])
    error = exact - resamples.replicates(uno())
    assert error.std() < 0.15 * exact.std()


def test_copies_of_a_patient_do_not_narrow_the_interval(sample, compared):
    rows = np.tile(np.arange(1500), 3)
    given = {"truth": sample.forecasts(AT)["truth"][rows]}, sample.days[rows], sample.cause[rows]
    names = pd.Series(rows).map("P{}".format)
    once = compared.figure("truth", "auc", 91)
    by_patient = waitlist.evaluate(*given, at=AT, patient=names, metrics=["auc"])
    by_row = waitlist.evaluate(*given, at=AT, metrics=["auc"])
    assert by_patient.figure("truth", "auc", 91).low == approx(once.low)
    assert by_row.figure("truth", "auc", 91).standard_error == approx(once.standard_error / 3**0.5)


def test_a_seed_fixes_the_intervals(sample):
    def low(seed):
        score = {"s": sample.hazards["first"][:, 0]}
        found = waitlist.evaluate(score, sample.days, sample.cause, at=[91], seed=seed)
        return found.figure("s", "auc", 91).low

    assert low(1) == low(1) != low(2)


def test_a_rival_with_gaps_is_compared_on_the_rows_that_both_have(sample):
    whole, part = (sample.hazards[name][:, 0].copy() for name in ("truth", "first"))
    part[:500] = np.nan
    found = waitlist.evaluate({"whole": whole, "part": part}, sample.days, sample.cause, at=[91])
    aucs = [
        waitlist.metrics.auc(sample.days[500:], sample.cause[500:], score[500:], day=91)
        for score in (whole, part)
    ]
    gap = found.difference("whole", "part", "auc", 91)
    assert (gap.rows, gap.estimate) == (1000, approx(aucs[0] - aucs[1]))
    assert found.figure("whole", "auc", 91).rows == 1500


def test_each_subgroup_is_measured_on_its_own_rows(sample):
    sex = np.array(["F", "M", None, "M"] * 375)
    score = sample.hazards["truth"][:, 0]
    found = waitlist.evaluate({"s": score}, sample.days, sample.cause, [91], subgroups={"sex": sex})
    women = (column[sex == "F"] for column in (sample.days, sample.cause, score))
    assert found.figure("s", "auc", 91, subgroup=("sex", "F")).estimate == approx(
        waitlist.metrics.auc(*women, day=91)
    )
    assert set(found.figures["level"]) == {"all", "F", "M", "unknown"}


def test_a_fold_without_deaths_has_reasons_and_the_rest_is_computed():
    cause = np.repeat([1, 2, 0], [2, 38, 20])
    days = np.where(cause > 0, np.arange(60) + 1, 100)
    risk = np.random.default_rng(0).random((60, 2, 1)) / 2
    folds = {"fold": fold_numbers(cause, 5)}
    frame = waitlist.evaluate({"m": risk}, days, cause, at=[90], subgroups=folds).to_pandas()
    auc = frame.query("metric == 'auc' and subgroup == 'fold'").set_index("cause")
    assert list(auc.loc["death"].reason).count("no death event by day 90") == 3
    assert auc.loc["death"].estimate.notna().sum() == 2
    assert auc.loc["transplant"].estimate.notna().all()
    assert frame[frame.estimate.isna() | frame.low.isna()].reason.notna().all()


def test_a_day_beyond_follow_up_is_missing_with_the_reason():
    found = waitlist.evaluate({"m": np.full((3, 2), 0.2)}, [5, 9, 20], [1, 2, 0], at=[10, 30])
    assert found.figure("m", "brier", 10).estimate == approx((0.64 + 0.04 + 0.04) / 3)
    late = found.figure("m", "brier", 30)
    assert math.isnan(late.estimate)
    assert late.reason == "day 30 is beyond the longest follow-up, which is 20 days"


def test_whole_curves_add_the_papers_measures(sample, compared):
    grid = [7, 14, 30, 60, 91]
    found = waitlist.evaluate(sample.forecasts(grid), sample.days, sample.cause, at=AT, grid=grid)
    added = set(found.figures["metric"]) - set(compared.figures["metric"])
    assert added == {"time_dependent_c", "cec", "cec_balanced", "cec_baseline"}
    on_grid, alone = (each.figure("truth", "brier", 91, of=2) for each in (found, compared))
    assert on_grid.estimate == alone.estimate


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"forecasts": {}}, "one or more forecasts"),
        ({"forecasts": {"m": np.zeros((3, 2, 5))}}, r"m has the shape \(3, 2, 5\)"),
        ({"forecasts": {"m": np.full((3, 1), 20)}}, "not a chance"),
        ({"forecasts": {"no model": [1, 2, 3]}}, "cannot name a forecast"),
        ({"grid": [5, 20]}, "day 10 of at is not in grid"),
        ({"grid": [10, 5]}, "must rise"),
        ({"bootstrap": 10**9}, "bootstrap must be 20 to 20,000"),
        ({"patient": ["a", None, "b"]}, "patient is missing"),
        ({"subgroups": {"sex": ["F"]}}, "subgroup sex has the shape"),
        ({"metrics": ["accuracy"]}, "'accuracy' is no metric"),
        ({"metrics": ["cec"]}, "needs whole curves"),
    ],
)
def test_wrong_input_is_refused_by_name(wrong, message):
    given = {"forecasts": {"m": [1, 2, 3]}, "days": [5, 9, 20], "cause": [1, 2, 0], "at": [10]}
    with pytest.raises(InvalidValue, match=message):
        waitlist.evaluate(**{**given, **wrong})


def test_always_naming_one_event_leaves_room_for_three_patients_not_seen():
    cause, risk = np.repeat([1, 2], [10, 50]), np.tile([[0.1], [0.6]], (60, 1, 1))
    found = waitlist.evaluate({"a": risk, "b": risk}, np.ones(60), cause, at=[1], grid=[1])
    balanced = found.figure("a", "cec_balanced", 1)
    assert (balanced.low, balanced.high) == approx((0.5 - 3 / 10 / 2, 0.5 + 3 / 10 / 2))
    assert found.difference("a", "b", "cec", 1).high == approx(3 / 60)


def test_the_columns_of_a_frame_can_be_the_subgroups():
    groups = pd.DataFrame({"sex": ["F", "F", "M", "M"]})
    found = waitlist.evaluate(
        {"score": [2, 1, 1, 2]}, [5, 40] * 2, [1, 0] * 2, 30, subgroups=groups
    )
    assert [found.figure("score", "auc", 30, subgroup=("sex", s)).estimate for s in "FM"] == [1, 0]


def test_a_true_forecast_is_not_called_miscalibrated_because_the_sickest_were_censored():
    random = np.random.default_rng(0)
    rate = np.where(np.arange(4000) % 2, 0.02, 0.001)
    death, transplant = random.exponential(1 / rate), random.exponential(0.3 / rate)
    days, cause = np.minimum(death, transplant), np.where(death < transplant, 1, 2)
    truth = {"truth": -np.expm1(-rate * 365)[:, None]}

    found = waitlist.evaluate(truth, days, cause, [365], competing=False, bootstrap=0)
    alone = waitlist.evaluate(truth, death, np.ones(4000), [365], competing=False, bootstrap=0)

    assert found.figure("no model", "observed", 365).estimate < 0.8 * truth["truth"].mean()
    for metric in ("observed_expected", "calibration_slope"):
        refused = found.figure("truth", metric, 365)
        assert math.isnan(refused.estimate) and "let the causes compete" in refused.reason
    assert np.isnan(found.net_benefit["estimate"]).all()
    assert alone.figure("truth", "observed_expected", 365).estimate == approx(1, abs=0.03)


def test_equal_figures_on_one_death_are_no_tie():
    scores = {"first": [9, 1, 2, 3], "second": [9, 3, 2, 1]}
    found = waitlist.evaluate(scores, [5, 50, 60, 70], [1, 0, 0, 0], [30], bootstrap=20)
    gap = found.difference("first", "second", "harrell_c", 30)

    assert (gap.estimate, gap.verdict) == (0, "too few events")
