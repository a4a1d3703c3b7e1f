from datetime import timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import chi2

import waitlist
from tests.fixtures.review import days_later, steady_list
from waitlist.application.monitoring.calibration import Advice, compare, spaced
from waitlist.application.monitoring.drift import drift
from waitlist.domain.state import state_on
from waitlist.domain.table import Table
from waitlist.record.unstored import history_of
from waitlist.research.simulation import simulate


def followed(days, cause, death=0.1, transplant=0.2, meld3=20.0):
    count = len(days)
    chances = {"death": death, "transplant": transplant, "meld3": meld3}
    return Table(
        {"days": np.array(days, dtype=float), "cause": np.array(cause), "patient": np.arange(count)}
        | {name: np.full(count, value, dtype=float) for name, value in chances.items()}
    )


def test_those_lost_to_follow_up_do_not_count_as_survivors():
    # One of four is lost on day 10. Of the other three, one dies and one gets a living donor's
    # liver by day 35, so the chance of each is 1/3: 4/3 events among four.
    result = compare(followed([10, 20, 30, 40], [0, 1, 4, 1]), day=35)
    assert (result.death.observed, result.death.expected) == approx((4 / 3, 0.4))
    assert result.transplant.observed == approx(4 / 3)


def test_the_interval_for_rare_events_is_poissons_exact_one():
    cause = np.r_[np.ones(4, int), np.zeros(19_996, int)]
    death = compare(followed(np.where(cause, 5, 99), cause, death=1e-4), day=30).death
    exact = chi2.ppf(0.0025, 8) / 2, chi2.ppf(0.9975, 10) / 2
    assert (death.ratio, death.low, death.high) == approx((2, exact[0] / 2, exact[1] / 2), rel=1e-3)


def test_the_forecast_is_ranked_beside_meld():
    rows = followed([5, 99, 99], [1, 0, 0], death=[0.3, 0.2, 0.1], meld3=[20, 30, 10])
    assert np.isnan(compare(rows, day=30).auc.forecast)
    auc = compare(Table.concat([rows] * 10), day=30).auc
    assert (auc.forecast, auc.meld3) == approx((1, 0.5))


def verdict(count, transplanted):
    cause = np.zeros(count, int)
    cause[:transplanted], cause[count - count // 10 :] = 2, 1
    return compare(followed(np.where(cause, 5, 99), cause), day=30).verdict


def test_a_verdict_needs_an_error_that_is_both_large_and_beyond_chance():
    assert verdict(1000, transplanted=120) is Advice.RECALIBRATE
    assert verdict(100, transplanted=12) is Advice.HOLDS
    assert verdict(100_000, transplanted=18_000) is Advice.HOLDS
    assert verdict(10, transplanted=2) is Advice.TOO_EARLY


def test_right_forecasts_rarely_raise_an_alarm_under_censoring():
    random, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        death, transplant = random.beta(1, 25, 300), random.beta(1, 8, 300)
        draw, lost = random.random(300), random.integers(1, 120, 300)
        cause = np.select([draw < death, draw < death + transplant], [1, 2], 0)
        days = np.where(cause, random.integers(1, 31, 300), 99)
        rows = followed(np.minimum(days, lost), cause * (days <= lost), death, transplant)
        alarms += compare(rows, day=30).verdict is Advice.RECALIBRATE
    assert alarms <= 6


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 100))))
def test_a_person_counts_again_only_once_their_last_forecast_has_run_out(forecasts):
    expected = []
    for person, day in sorted(forecasts):
        if not expected or expected[-1][0] != person or day >= expected[-1][1] + 30:
            expected.append((person, day))
    patient, days = np.array(forecasts, dtype=np.int64).reshape(-1, 2).T
    chosen = spaced(patient, days.astype("datetime64[D]"), 30)
    assert sorted(forecasts[row] for row in chosen) == expected


def test_drift_names_the_input_that_moved_and_no_other():
    history = history_of(simulate(1000, seed=0, until=np.datetime64("2020-01-01").item()).extract)
    state = state_on(history, np.arange(1000), history.listings["listed_on"])
    before, now = state.take(slice(0, None, 2)), state.take(slice(1, None, 2))

    assert not any(one.drifted for one in drift(before, now))
    found = drift(before, now.assign(creatinine=2 * now["creatinine"]))
    assert [one.input for one in found if one.drifted] == ["creatinine"]


def test_monitoring_is_quiet_when_nothing_changed(cli, steady_db, tmp_path):
    result = cli("monitor", "--db", steady_db, "--out", tmp_path, "--format", "json")
    assert (result.exit_code, result.rows[0]["level"]) == (0, "holds")
    assert "Inputs have drifted" not in result.stderr
    assert {"Period", "Sex", "Race"} <= {row["group"] for row in result.rows}
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    table = page.partition("behind the verdict")[2].partition("</table>")[0]
    assert "Model 1 holds. That means only that no error has shown yet" in page
    assert f">{result.rows[0]['transplant_expected']:.1f}<" in table


def test_monitoring_speaks_when_transplant_rates_shift_until_the_model_is_replaced(cli, shifted_db):
    result = cli("monitor", "--db", shifted_db)
    assert result.exit_code == 1
    assert "Recalibrate" in result.stderr

    with waitlist.connect(shifted_db) as centre:
        assert centre.monitor().recent.transplant.high < 1
        centre.train(model="meld3", rows="listing", horizon=91)
        assert centre.monitor().verdict == "too early"


def test_repeated_and_in_sample_runs_add_nothing_to_monitoring(steady, last_day):
    before = steady.monitor().groups["Sex"]
    steady.score(on=last_day - timedelta(60))
    steady.score(steady.run(5)["listing_id"][:20], on=last_day - timedelta(60))
    steady.score(on=last_day - timedelta(400))
    after = steady.monitor().groups["Sex"]
    assert [(c.forecasts, c.death) for c in after.values()] == [
        (c.forecasts, c.death) for c in before.values()
    ]


def test_a_look_back_does_not_displace_what_was_forecast_at_the_time(steady, last_day):
    with days_later(40):
        steady.ingest(steady_list(), extracted_on=last_day + timedelta(40))
        before = steady.monitor().recent
        steady.score(on=last_day - timedelta(20))
        assert steady.monitor().recent.death == before.death


def test_monitoring_says_how_many_forecasts_were_left_out_as_in_sample(steady, last_day):
    count = len(steady.score(on=last_day - timedelta(400)))
    assert f"left out as in-sample: {count}." in str(steady.monitor())
