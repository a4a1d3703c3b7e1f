from datetime import date

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import waitlist
from waitlist.domain.extract import Extract
from waitlist.domain.features import SEQUENCE, features_on, left_out, model_inputs, own_columns
from waitlist.domain.history import History
from waitlist.domain.landmarks import landmark_rows, listing_rows
from waitlist.domain.table import DATE, TEXT, Table
from waitlist.record.unstored import history_of

UNTIL = date(2021, 3, 2)
SIMULATED = history_of(waitlist.simulate(60, seed=2, until=UNTIL).extract)


def listing(updates, removed_on=200, **fields):
    """One listing, made on day 0 and ended by death. `updates` has columns, and `date` in days."""
    one = {"listing_id": "L1", "outcome": "death", **fields}
    listings = Table({name: np.array([value], TEXT) for name, value in one.items()}).assign(
        listed_on=np.array([0], DATE), removed_on=np.array([removed_on], DATE)
    )
    columns = {name: np.array(v, DATE if name == "date" else float) for name, v in updates.items()}
    named = Table(columns).assign(listing_id=np.full(len(updates["date"]), "L1", TEXT))
    return history_of(Extract(listings, named))


def on(history, day, needed=()):
    return features_on(history, np.array([0]), np.array([day], DATE), needed)


def assert_same(one, other):
    assert next(one.records()) == {
        name: pytest.approx(value, abs=1e-12) if isinstance(value, float) else value
        for name, value in next(other.records()).items()
    }


@settings(max_examples=40)
@given(row=st.integers(0, 59), waited=st.integers(0, 500))
def test_nothing_later_and_no_other_listing_alters_a_days_features(row, waited):
    day = SIMULATED.listings["listed_on"][[row]] + waited
    among_all = features_on(SIMULATED, np.array([row]), day, SEQUENCE)

    alone_until_then = SIMULATED.take([row]).until(day[0].item())
    assert_same(features_on(alone_until_then, np.array([0]), day, SEQUENCE), among_all)

    updates = SIMULATED.updates
    later = updates["date"] > day
    numbers = {n: np.where(later, 1.0, c) for n, c in updates.columns.items() if c.dtype == float}
    rewritten = attrs.evolve(SIMULATED, updates=updates.assign(**numbers))
    assert_same(features_on(rewritten, np.array([row]), day, SEQUENCE), among_all)


def test_a_trend_is_the_last_result_less_a_mean_that_halves_every_120_days():
    # Logs 0 and ln 8 with weights 1/2 and 1 have the mean 2 ln 2, so the last stands ln 2 above.
    features = on(listing({"date": [0, 60, 120], "bilirubin": [1, np.nan, 8]}), 150)
    assert features["bilirubin_trend"] == pytest.approx(np.log(2))
    # With the typical sodium of 136, a point of log bilirubin is worth 4.56 - 0.24.
    assert features["severity"] - features["severity_smoothed"] == pytest.approx(4.32 * np.log(2))


def test_a_kept_column_that_nobody_has_is_given_as_if_unrecorded():
    needed = ["protime", "protime_trend"]
    absent = on(listing({"date": [0], "inr": [1]}), 5, needed).select(needed)
    unrecorded = on(listing({"date": [0, 9], "protime": [np.nan, 11]}), 5).select(needed)
    assert_same(absent, unrecorded)


def test_race_identifiers_and_unrecorded_fields_are_not_learned_from():
    updates = {"date": [0, 9], "protime": [10, 12]}
    history = listing(updates, race="Asian", ethnicity="Hispanic", patient_id="P1", ward="7")
    names = model_inputs(history, on(history, 9)).names
    assert {"protime", "protime_trend", "ward"} <= set(names)
    assert not {"race", "ethnicity", "patient_id", "listing_id", "inr", "severity", "era"} & set(
        names
    )
    assert own_columns(names) == ["ward", "protime"]


def test_landmarks_fall_on_the_first_day_updates_and_the_lattice_but_not_the_last_day():
    rows = landmark_rows(listing({"date": [0, 15, 15, 180], "inr": [1, 2, 3, 4]}, removed_on=180))
    assert_array_equal(rows.on.astype(int), [0, 15, 60, 120])
    assert_array_equal(rows.days, [180, 165, 120, 60])
    assert_array_equal(rows.features()["inr"], [1, 3, 3, 3])
    assert_array_equal(rows.cut(120).cause, [0, 0, 1, 1])


def test_an_update_that_announces_the_outcome_gives_no_row_and_no_value():
    rows = landmark_rows(
        listing({"date": [0, 50], "active": [1, 0], "announces_outcome": [0, 1]}, 70)
    )
    assert_array_equal(rows.on.astype(int), [0, 60])
    assert_array_equal(rows.features()["active"], [1, 1])


@pytest.mark.parametrize("make", [listing_rows, landmark_rows])
def test_a_listing_that_ends_on_its_first_day_gives_one_row_with_that_days_last_labs(make):
    rows = make(listing({"date": [0, 0], "inr": [1, 2]}, removed_on=0))
    assert (list(rows.days), list(rows.cause), list(rows.features()["inr"])) == ([0], [1], [2])


def test_which_days_give_rows_and_their_weights_do_not_depend_on_the_future():
    day = date(2018, 1, 1)
    whole, then = landmark_rows(SIMULATED), landmark_rows(SIMULATED.until(day))
    whole, then = (rows.take(rows.on < np.datetime64(day)) for rows in (whole, then))
    assert len(then) > 100
    assert_array_equal(whole.on, then.on)
    assert_array_equal(whole.weight, then.weight)


def test_earlier_draws_are_as_worked_by_hand():
    # INR 1.4, 2.8 and 5.6 on days 0, 120 and 240. Seen from day 240, the first two stood for 1/4
    # and 1/2 of all time, and the last counts 2^(60 / 120) - 1. A grade alone on day 200 is no
    # draw. The typical INR is 1.4, so the two steps hold log 2 and log 1.
    last = 2**0.5 - 1
    nan = np.nan
    updates = {"date": [0, 120, 200, 240], "inr": [1.4, 2.8, nan, 5.6]}
    row = on(listing(updates | {"karnofsky": [80, nan, 40, nan]}, 300), 240, SEQUENCE)
    assert row["inr_usual"] == pytest.approx(1.4 * 2 ** ((0.5 + 2 * last) / (0.75 + last)))
    assert row["karnofsky_usual"] == pytest.approx((80 * 0.75 + 40 * last) / (0.75 + last))
    steps = [row[f"{name}_earlier_{step}"][0] for step in (1, 2, 3) for name in ("draw", "inr")]
    assert steps == pytest.approx([np.log(121), np.log(2), np.log(241), 0, 0, 0])


def test_a_recent_low_and_a_long_run_mean_are_as_worked_by_hand():
    # INR is 1 for 45 days, which is one half-life, and then 2 for 37 days and 8 more to come. The
    # weights are 1/4 and 1/2, so the mean of the inverse cubes is (1/4 + 1/16) / (3/4) = 5/12.
    row = on(listing({"date": [0, 45], "inr": [1, 2]}, 100), 82, SEQUENCE)
    assert row["inr_recent_low"] == pytest.approx((12 / 5) ** (1 / 3))
    row = on(listing({"date": [0, 45], "inr": [2, 1]}, 100), 46, SEQUENCE)
    assert row["inr_recent_low"] == 1
    # The same weights again, with a half-life of 600 days and 60 days to come.
    row = on(listing({"date": [0, 600], "karnofsky": [90, 30]}, 1200), 1140, SEQUENCE)
    assert row["karnofsky_long_run"] == pytest.approx(50)


def test_urgency_is_meld_3_except_where_a_worse_lab_would_lower_it():
    def scores(**labs):
        row = on(listing({"date": [0], **{name: [value] for name, value in labs.items()}}), 0)
        return row["urgency_points"][0], row["severity"][0]

    urgency, severity = scores(creatinine=2, albumin=2, bilirubin=20, sodium=126)
    assert urgency == severity
    (well, published_well), (ill, published_ill) = (scores(creatinine=3, albumin=a) for a in (4, 2))
    assert published_ill < published_well
    assert ill == well


def test_time_before_a_source_began_to_cover_a_listing_gives_no_row():
    history = listing({"date": [0, 15, 100], "inr": [1, 2, 3]}, removed_on=130)
    late = attrs.evolve(history, listings=history.listings.assign(entered_on=np.array([70], DATE)))
    rows = landmark_rows(late)
    assert_array_equal(rows.on.astype(int), [70, 100, 120])
    assert_array_equal(rows.features()["inr"], [2, 3, 3])
    assert not len(listing_rows(late))


def test_a_referral_a_name_and_a_coordinator_give_no_row_and_no_feature():
    history = listing({"date": [0, 15], "inr": [1, np.nan]}, 50, name="A. B.", coordinator="C.")
    updates = history.updates.assign(referral=np.array([None, "referred"], TEXT))
    rows = landmark_rows(attrs.evolve(history, updates=updates))
    assert_array_equal(rows.on.astype(int), [0])
    inputs = model_inputs(rows.history, rows.features(SEQUENCE))
    assert not {"name", "coordinator", "referral"} & set(inputs.names)


def test_a_field_that_the_source_overwrites_is_left_out_with_its_reason(monkeypatch):
    monkeypatch.setattr(History, "overwritten", ("weight_kg", "bmi"))
    rows = landmark_rows(attrs.evolve(SIMULATED))
    assert not {"weight_kg", "bmi"} & set(model_inputs(rows.history, rows.features()).names)
    assert "overwrites" in left_out(SIMULATED)["weight_kg"]


def test_a_listings_own_referral_column_of_format_0001_still_reaches_its_model():
    listed = np.array(["2021-01-04"], "datetime64[D]")
    texts = {"source": "centre", "listing_id": "L1", "referral": "GP"}
    listings = Table({name: np.array([text], object) for name, text in texts.items()})
    updates = Table({"listing": np.array([0]), "date": listed})
    history = History(listings.assign(listed_on=listed, followed_until=listed), updates)
    assert features_on(history, np.array([0]), listed, ["referral"])["referral"].tolist() == ["GP"]
