"""The seven-day rule, against cases worked by hand and a count made the slow way."""

import numpy as np
import pytest

from waitlist.domain.dialysis import on_dialysis
from waitlist.domain.moments import UNTIMED
from waitlist.domain.table import DATE, NUMBER, TEXT, Table


def moments(keys, days, hours):
    seconds = [UNTIMED if hour is None else hour * 3600 for hour in hours]
    dates = np.datetime64("2021-03-01") + np.array(days)
    return Table({"key": np.array(keys), "date": dates, "second": np.array(seconds)})


def treatments(keys, days, hours, lengths):
    """One with a length in hours is continuous."""
    kinds = np.array(["continuous_dialysis" if one else "dialysis" for one in lengths], TEXT)
    rows = moments(keys, days, hours).assign(kind=kinds, value=np.array(lengths, NUMBER))
    return rows.completed({"ends_on": DATE, "ends_second": NUMBER})


def session(day, hour=None, hours=None):
    return 1, day, hour, hours


@pytest.mark.parametrize(
    ("given", "drawn_at", "expected"),
    [
        ([session(4), session(10)], None, True),  # the week is days 4 to 10
        ([session(3), session(10)], None, False),
        ([session(9), session(11)], None, False),
        ([session(9, 8), session(9, 20)], None, False),
        ([session(8, 14), session(10, 14)], 6, False),  # the second came after the draw
        ([session(8, 14), session(10, 5)], 6, True),
        ([session(3, 14), session(8, 14)], 6, True),  # 160 hours before the draw
        ([session(3, 5), session(8, 14)], 6, False),  # 169 hours
        ([session(9, 8, 24)], None, True),
        ([session(9, 8, 23)], None, False),
        ([session(9, 8, 48)], 6, False),  # only 22 hours have passed
        ([session(10, 8, 48)], None, False),  # only 16 by the end of day 10
        ([session(1, 12, 84)], None, True),  # until the end of day 4
        ([session(1, 12, 83)], None, False),
    ],
)
def test_two_treatments_or_a_day_of_filtration_in_the_week_before_a_draw_on_day_10(
    given, drawn_at, expected
):
    draws = moments([1, 2], [10, 10], [drawn_at] * 2)

    assert on_dialysis(treatments(*zip(*given, strict=True)), draws).tolist() == [expected, False]


def test_the_rule_agrees_with_counting_by_hand():
    random = np.random.default_rng(0)
    keys, treated = random.integers(1, 5, 60), random.integers(0, 90, 60)
    asked = [(key, day) for key in range(1, 5) for day in range(100)]

    found = on_dialysis(
        treatments(keys, treated, [None] * 60, [None] * 60),
        moments(*zip(*asked, strict=True), [None] * len(asked)),
    )

    weeks = [{t for t in treated[keys == key] if day - 6 <= t <= day} for key, day in asked]
    assert found.tolist() == [len(week) >= 2 for week in weeks]
