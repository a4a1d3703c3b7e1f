import math

import numpy as np
from pytest import approx

from waitlist.domain.table import Table
from waitlist.research.baseline import Summary, baseline_table

FIRST = np.arange(6) < 3
GROUPS = {"First": FIRST, "Second": ~FIRST}


def describe(values, groups=GROUPS):
    return baseline_table(Table({"x": values}), ["x", "absent"], groups)


def test_a_number_gets_quartiles_and_a_rank_test():
    # Rank sums 6 and 15: H = 12 / (6 * 7) * (36 + 225) / 3 - 21 = 27/7, on one degree of freedom.
    [row] = describe(np.arange(1.0, 7))

    assert [s.quartiles for s in row.summaries.values()] == [
        (2.25, 3.5, 4.75),
        (1.5, 2, 2.5),
        (4.5, 5, 5.5),
    ]
    assert row.p_value == approx(math.erfc(math.sqrt(27 / 7 / 2)))


def test_text_gets_a_row_per_level_with_shares_of_those_known():
    # The table [[2, 0], [0, 3]] is perfectly associated, so chi-square is its total, 5.
    rows = describe(np.array(["A", "A", None, "O", "O", "O"], dtype=object))

    assert [(r.level, r.summaries["All"], r.missing) for r in rows] == [
        ("O", Summary(5, count=3), 1),
        ("A", Summary(5, count=2), 1),
    ]
    assert [r.p_value for r in rows] == [approx(math.erfc(math.sqrt(5 / 2))), None]


def test_nothing_is_tested_without_variation_or_a_second_group():
    assert describe(np.zeros(6))[0].p_value is None
    assert describe(np.full(6, 4.0))[0].p_value is None
    assert describe(np.array([1.0, 0] * 3), {})[0].p_value is None
    [row] = describe(np.array([2, 3, 4, np.nan, np.nan, np.nan]))
    assert (row.p_value, row.summaries["Second"]) == (None, Summary(0))
