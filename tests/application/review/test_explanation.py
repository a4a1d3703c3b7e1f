from datetime import date

import numpy as np
from pytest import approx

from waitlist import Listing, Update
from waitlist.domain.candidate import extract_of
from waitlist.domain.features import features_on
from waitlist.domain.history import History
from waitlist.domain.review.explanation import drivers, moves
from waitlist.domain.review.inputs import inputs_of

DAY = date(2021, 1, 1)


def features(*panels):
    listings = [Listing(n, DAY, updates=[Update(DAY, **labs)]) for n, labs in enumerate(panels)]
    history = History.of(extract_of(listings))
    return features_on(history, np.arange(len(panels)), history.listings["listed_on"])


def product(rows):
    return np.c_[rows["bilirubin"] * rows["inr"] / 100, rows["inr"] / 10]


def effects(table, row=0):
    return {r["input"]: (r["death"], r["transplant"]) for r in table.records() if r["row"] == row}


def test_a_driver_is_the_difference_from_the_typical_value_with_its_direction():
    # The medians are bilirubin 3 and INR 2. The first row's chance of death is 8 x 1 = 8%.
    rows = features(*({"bilirubin": b, "inr": i} for b, i in [(8, 1), (3, 2), (1, 3)]))
    found = drivers(product, inputs_of(["bilirubin", "inr"]), rows, rows)

    assert effects(found) == {"Bilirubin": approx((0.05, 0)), "INR": approx((-0.08, -0.1))}
    assert (found["value"][0], found["typical"][0]) == ("8 mg/dL", "3 mg/dL")
    assert effects(found, row=1) == {}


def test_a_lab_drives_a_model_that_reads_only_a_score():
    rows = features({"inr": np.e}, {"inr": 1}, {"inr": 1})
    found = drivers(
        lambda r: np.c_[r["severity"], r["severity"]], inputs_of(["severity"]), rows, rows
    )
    assert effects(found) == {"INR": approx((9.09, 9.09))}


def test_the_shares_of_a_change_add_up_to_it():
    # 2 x 1 = 2% becomes 4 x 3 = 12%. Bilirubin adds 2 or 6 by the order, and INR 8 or 4.
    before, now = features({"bilirubin": 2, "inr": 1}), features({"bilirubin": 4, "inr": 3})
    found = moves(product, inputs_of(["bilirubin", "inr", "sodium"]), before, now)
    assert effects(found) == {"Bilirubin": approx((0.04, 0)), "INR": approx((0.06, 0.2))}
