"""The seven-day rule, against cases worked by hand and a count made the slow way."""

import numpy as np
import pytest

from waitlist.domain.dialysis import derive_dialysis, on_dialysis
from waitlist.domain.table import Table

NAN = np.nan


def days(numbers):
    return np.datetime64("2021-03-01") + np.array(numbers, dtype=int)


def treatments(*rows):
    """Each a day, or a day with the hour at which continuous filtration began and its hours."""
    day, hour, hours = np.array([r if isinstance(r, tuple) else (r, 0, 0) for r in rows], float).T
    keys = np.ones(len(rows), dtype=int)
    return Table({"key": keys, "date": days(day), "second": hour * 3600, "value": hours})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([4, 10], True),  # the week is days 4 to 10
        ([3, 10], False),
        ([9, 11], False),
        ([9, 9], False),
        ([(9, 8, 24)], True),
        ([(9, 8, 23)], False),
        ([(10, 8, 48)], False),  # only 16 hours have passed by the end of day 10
        ([(1, 12, 84)], True),  # until the end of day 4
        ([(1, 12, 83)], False),
    ],
)
def test_two_treatments_or_a_day_of_filtration_in_the_week_to_day_10(given, expected):
    found = on_dialysis(treatments(*given), np.array([1, 2]), days([10, 10]))

    assert found.tolist() == [expected, False]


def test_the_rule_agrees_with_counting_by_hand():
    random = np.random.default_rng(0)
    keys, treated = random.integers(1, 5, 60), random.integers(0, 90, 60)
    asked = [(key, day) for key in range(1, 5) for day in range(100)]
    table = Table({"key": keys, "date": days(treated), "value": np.zeros(60)})

    found = on_dialysis(table, np.array(asked)[:, 0], days(np.array(asked)[:, 1]))

    weeks = [{t for t in treated[keys == key] if day - 6 <= t <= day} for key, day in asked]
    assert found.tolist() == [len(week) >= 2 for week in weeks]


def test_what_was_stated_stands_and_what_was_derived_follows_the_treatments():
    rows = [
        # day, creatinine, dialysis, derived -> dialysis
        (2, 3.0, 0, NAN, 0),  # stated
        (3, 3.0, 0, 0, 1),  # derived before the treatments were known
        (4, NAN, 1, 1, NAN),  # its creatinine was withdrawn
        (20, NAN, 1, NAN, 1),
        (22, 2.0, NAN, NAN, NAN),  # within the week of a stated yes
        (30, 2.0, NAN, NAN, 0),
    ]
    day, creatinine, dialysis, derived, expected = np.array(rows).T
    updates = Table({"key": np.ones(6, dtype=int), "date": days(day), "creatinine": creatinine})

    after, changed = derive_dialysis(
        updates.assign(dialysis=dialysis, dialysis_derived=derived), treatments(0, 1)
    )

    np.testing.assert_array_equal(after["dialysis"], expected)
    assert np.flatnonzero(changed).tolist() == [1, 2, 5]
