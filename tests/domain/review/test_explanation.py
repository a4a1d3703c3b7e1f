from datetime import date, timedelta

import numpy as np
from pytest import approx

from waitlist import Listing, Update
from waitlist.domain.candidate_tables import extract_of
from waitlist.domain.features import features_on
from waitlist.domain.review.explanation import Explainer
from waitlist.domain.review.inputs import inputs_of, typical
from waitlist.record.unstored import history_of

DAY = date(2021, 1, 1)


def history(*people):
    """Each person is a list of panels a week apart, of which the last is on `DAY`."""
    listings = [
        Listing(
            n,
            DAY - timedelta(100),
            updates=[Update(DAY - timedelta(7 * ago), **p) for ago, p in enumerate(panels[::-1])],
        )
        for n, panels in enumerate(people)
    ]
    return history_of(extract_of(listings))


def features(known):
    return features_on(known, np.arange(len(known)), np.full(len(known), np.datetime64(DAY)))


def explainer(names, chances):
    return Explainer(inputs_of(names), ("death", "transplant"), features, chances)


def drivers(names, chances, *people):
    known = history(*people)
    now = features(known)
    return explainer(names, chances).drivers(known, now, typical(now, now.names))


def product(rows):
    return np.c_[rows["bilirubin"] * rows["inr"] / 100, rows["inr"] / 10]


def effects(table, row=0):
    own = (r for r in table.records() if r["row"] == row and abs(r["death"]) > 1e-12)
    return {r["input"]: (r["death"], r["transplant"]) for r in own}


def test_a_driver_is_the_difference_from_the_typical_value_with_its_direction():
    # The medians are bilirubin 3 and INR 2. The first row's chance of death is 8 x 1 = 8%.
    people = ([{"bilirubin": b, "inr": i}] for b, i in [(8, 1), (3, 2), (1, 3)])
    found = drivers(["bilirubin", "inr"], product, *people)

    assert effects(found) == {"bilirubin": approx((0.05, 0)), "inr": approx((-0.08, -0.1))}
    assert (found["value"][0], found["typical"][0]) == (8, 3)
    assert effects(found, row=1) == {}


def test_a_lab_drives_a_model_that_reads_only_a_score():
    people = ([{"inr": inr}] for inr in (np.e, 1, 1))
    found = drivers(["severity"], lambda r: np.c_[r["severity"], r["severity"]], *people)
    assert effects(found) == {"inr": approx((9.09, 9.09))}


def test_a_typical_value_is_no_driver_whatever_came_before_it():
    found = drivers(
        ["inr", "inr_trend", "karnofsky", "karnofsky_trend"],
        lambda r: np.c_[r["inr_trend"] + r["karnofsky_trend"], r["inr"]],
        [{"inr": 1, "karnofsky": 90}, {"inr": 2, "karnofsky": 70}],
        *[[{"inr": 2, "karnofsky": 70}]] * 2,
    )
    # The earlier INR weighs w = 2 ** (-7 / 120), so the trend is ln 2 x w / (1 + w) = 0.3396.
    expected = {"earlier_labs": (0.3396, 0), "latest_labs": (0.3396, 1)}
    assert effects(found) == {name: approx(both, abs=1e-4) for name, both in expected.items()}


def test_the_latest_labs_are_compared_with_those_before_them():
    well = {"bilirubin": 1, "inr": 1, "creatinine": 1, "sodium": 137, "albumin": 3.5}
    people = [well, well | {"inr": 3}, {"bilirubin": 5}], [well, {"inr": 3}, {"inr": 2}]
    found = drivers(["bilirubin", "inr"], product, *people)
    latest = found.take(found["input"] == "latest_labs")
    assert list(latest["death"]) == approx([0.15 - 0.03, 0.02 - 0.03])


def test_the_shares_of_a_change_add_up_to_it():
    # 2 x 1 = 2% becomes 4 x 3 = 12%. Bilirubin adds 2 or 6 by the order, and INR 8 or 4.
    old, new = history([{"bilirubin": 2, "inr": 1}]), history([{"bilirubin": 4, "inr": 3}])
    asked = explainer(["bilirubin", "inr", "sodium"], product)
    found = asked.moves(old, features(old), new, features(new))
    assert effects(found) == {"bilirubin": approx((0.04, 0)), "inr": approx((0.06, 0.2))}
