"""The scores against Kim et al.'s Table 4 and against cases worked from the formulas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import waitlist
from waitlist.domain.calculators import remeld_na, ukeld
from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import LAB_FIELDS
from waitlist.domain.scores import as_score, meld3_points
from waitlist.domain.table import Table

INPUTS = ("female", "bilirubin", "sodium", "inr", "creatinine", "albumin")
NEEDS = {
    "meld": ("bilirubin", "inr", "creatinine"),
    "meld_na": ("bilirubin", "inr", "creatinine", "sodium"),
    "meld3": INPUTS,
    "meld3_no_albumin": INPUTS[:-1],
}
F, M = True, False

# Inputs; MELD, MELD-Na, MELD 3.0 and that without albumin; published mortality in % at 30 and 90.
TABLE_4 = [
    ((M, 2.5, 131, 1.0, 1.2, 3.8), (12, 18, 16, 16), (0.9, 2.6)),
    ((F, 2.5, 131, 1.0, 1.2, 3.8), (12, 18, 17, 18), (1.1, 3.1)),
    ((M, 6, 131, 1.5, 1.5, 3.5), (22, 26, 25, 25), (4.3, 12.1)),
    ((M, 6, 131, 1.5, 1.5, 2.2), (22, 26, 26, 25), (5.3, 14.5)),
    ((F, 6, 131, 1.5, 1.5, 2.2), (22, 26, 27, 27), (6.4, 17.5)),
    ((M, 12, 128, 2.2, 1.8, 2.0), (30, 33, 34, 34), (19.8, 47.1)),
    ((M, 12, 128, 2.2, 2.8, 2.0), (35, 36, 38, 39), (35.8, 72.3)),
    ((F, 12, 128, 2.2, 2.8, 2.0), (35, 36, 39, 40), (41.8, 79.1)),
]

# Inputs; the four scores; MELD 3.0 at ages 12 to 17; MELD 3.0 before rounding and capping.
BOUNDARIES = {
    "all floors": ((M, 0.3, 140, 0.8, 0.5, 4.5), (6, 6, 6, 6), 7, 6.0),
    "sex term": ((F, 1, 137, 1, 1, 3.5), (6, 6, 7, 7), 7, 7.33),
    "MELD 11.34 skips sodium": ((M, 1, 125, 1.55, 1, 3.5), (11, 11, 20, 21), 21, 19.8237),
    "MELD 11.69 takes sodium": ((M, 1, 125, 1.6, 1, 3.5), (12, 23, 20, 21), 21, 20.1123),
    "sodium floor": ((M, 3, 115, 1.5, 1.5, 3), (19, 27, 26, 27), 28, 26.4422),
    "sodium ceiling": ((M, 3, 150, 1.5, 1.5, 3), (19, 19, 20, 19), 21, 19.7662),
    "creatinine 3": ((M, 3, 137, 1.5, 3, 3.5), (26, 26, 27, 27), 28, 26.9339),
    "creatinine ceilings": ((M, 3, 137, 1.5, 6, 3.5), (28, 28, 27, 27), 28, 26.9339),
    "on dialysis": ((M, 3, 137, 1.5, 0.8, 3.5, True), (28, 28, 27, 27), 28, 26.9339),
    "albumin floor": ((M, 3, 137, 1.5, 1, 1.0), (15, 15, 18, 15), 20, 18.3953),
    "albumin reversal": ((M, 3, 137, 1.5, 3, 1.5), (26, 26, 27, 27), 28, 26.6130),
    "sodium reversal": ((M, 40, 125, 1, 1, 3.5), (20, 28, 22, 23), 23, 22.0373),
    "cap": ((F, 40, 125, 4, 4, 2), (40, 40, 40, 40), 40, 47.9666),
}

repeatable = settings(derandomize=True, max_examples=50, deadline=None, database=None)
candidates = st.fixed_dictionaries(
    {name: st.floats(field.low, field.high) for name, field in LAB_FIELDS.items()}
    | {"female": st.booleans(), "dialysis": st.booleans()}
)


def named(values):
    return {"dialysis": False} | dict(zip((*INPUTS, "dialysis"), values, strict=False))


def score(name, inputs, **changes):
    inputs = inputs | changes
    wanted = (*NEEDS[name], "dialysis", "age", "capped")
    return getattr(waitlist, name)(**{key: inputs[key] for key in wanted if key in inputs})


def family(inputs, **changes):
    return tuple(score(name, inputs, **changes) for name in NEEDS)


TYPICAL = named(TABLE_4[4][0])


@pytest.mark.parametrize(("values", "scores", "mortality"), TABLE_4)
def test_the_papers_worked_cases_agree(values, scores, mortality):
    risks = [100 * waitlist.meld3_mortality(scores[2], day) for day in (30, 90)]

    assert family(named(values)) == scores
    assert risks == approx(mortality, abs=1)


@pytest.mark.parametrize("case", BOUNDARIES)
def test_each_bound_and_threshold_is_applied(case):
    values, scores, adolescent, unrounded = BOUNDARIES[case]
    state = Table({name: np.array([float(value)]) for name, value in named(values).items()})

    assert family(named(values)) == scores
    assert score("meld3", named(values), age=15) == adolescent
    assert meld3_points(state) == approx([unrounded], abs=5e-5)


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_columns_of_any_kind_give_the_same_scores_as_single_values(column):
    cases = [*TABLE_4, *BOUNDARIES.values()]
    inputs = {name: column([float(named(case[0])[name]) for case in cases]) for name in TYPICAL}

    assert np.transpose(family(inputs)).tolist() == [list(case[1]) for case in cases]


def test_a_single_value_stands_for_every_row_of_a_long_column():
    albumin = np.tile([3.5, 2.2], 20_000)

    assert score("meld3", TYPICAL, albumin=albumin, female=False).tolist() == [25, 26] * 20_000


def test_one_candidate_gets_a_plain_integer():
    assert {type(each) for each in family(TYPICAL)} == {int}


def test_the_cap_can_be_lifted():
    inputs = named(BOUNDARIES["cap"][0])
    uncapped = [score(name, inputs, capped=False) for name in ("meld", "meld3", "meld3_no_albumin")]

    assert uncapped == [49, 48, 50]


def test_meld_runs_from_6_to_40():
    assert waitlist.meld(bilirubin=30, inr=4, creatinine=4) == 40
    assert waitlist.meld(bilirubin=0.4, inr=0.9, creatinine=0.6) == 6


def test_halves_round_up():
    state = Table({"age": np.full(3, 50.0)})

    assert as_score(np.array([10.5, 11.5, 12.499]), state, capped=True).tolist() == [11, 12, 12]


def test_adolescents_get_the_womens_points_and_children_no_meld():
    boy = TYPICAL | {"female": False}

    assert [score("meld3", boy, age=age) for age in (11.9, 12, 17.9, 18)] == [None, 27, 27, 26]
    assert family(boy, age=5) == (None,) * 4


@pytest.mark.parametrize("missing", [None, float("nan"), pd.NA, ""], ids=repr)
@pytest.mark.parametrize("name", INPUTS)
def test_a_missing_input_gives_no_score_and_is_never_floored(name, missing):
    for each, whole in zip(NEEDS, TABLE_4[4][1], strict=True):
        expected = None if name in NEEDS[each] else whole
        assert score(each, TYPICAL, **{name: missing}) == expected
    scores = score("meld3", TYPICAL, **{name: [TYPICAL[name], missing]})
    np.testing.assert_array_equal(scores, [27, np.nan])


def test_dialysis_does_not_stand_in_for_a_missing_creatinine():
    assert family(TYPICAL, creatinine=None, dialysis=True) == (None,) * 4


def test_real_extremes_are_accepted():
    # 3.78 ln 64 + 11.2 ln 6.7 + 9.57 ln 1.5 + 6.43 = 47.3
    extreme = TYPICAL | {"sodium": 101, "bilirubin": 64, "inr": 6.7}

    assert family(extreme) == (40,) * 4
    assert score("meld", extreme, capped=False) == 47


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"creatinine": 133}, "creatinine 133 is outside 0.05-30 mg/dL"),
        ({"albumin": [2.2, 22]}, "albumin 22 is outside"),
        ({"bilirubin": -1}, "bilirubin -1 is outside"),
        ({"inr": float("inf")}, "inr inf is outside"),
        ({"female": "F"}, "female must be a number"),
        ({"inr": [1, 2], "sodium": [130, 131, 132]}, "differ in length: inr 2, sodium 3"),
    ],
)
def test_a_value_that_cannot_be_right_is_refused(change, message):
    with pytest.raises(InvalidValue, match=message):
        score("meld3", TYPICAL, **change)


@repeatable
@given(candidates)
def test_every_score_is_from_6_to_40_and_the_cap_changes_nothing_below(inputs):
    assert all(6 <= each <= 40 for each in family(inputs))
    assert family(inputs) == tuple(min(each, 40) for each in family(inputs, capped=False))


@repeatable
@given(candidates, st.sampled_from(["bilirubin", "inr", "creatinine"]), st.floats(0, 1))
def test_a_worse_bilirubin_inr_or_creatinine_never_lowers_a_score(inputs, lab, step):
    worse = min(inputs[lab] * (1 + 3 * step), LAB_FIELDS[lab].high)

    assert np.all(np.greater_equal(family(inputs, **{lab: worse}), family(inputs)))


@repeatable
@given(candidates)
def test_dialysis_counts_as_the_highest_creatinine(inputs):
    assert family(inputs, dialysis=True) == family(inputs, dialysis=False, creatinine=30)


@repeatable
@given(candidates)
def test_a_woman_gets_one_or_two_more_points_of_meld3(inputs):
    woman, man = (score("meld3", inputs, female=sex, capped=False) for sex in (F, M))

    assert woman - man in (1, 2)


@repeatable
@given(candidates)
def test_sodium_only_ever_adds_to_meld(inputs):
    assert score("meld_na", inputs) >= score("meld", inputs) == score("meld_na", inputs, sodium=137)


def test_mortality_matches_the_formula_worked_by_hand():
    at_30 = [0.92, 1.10, 1.86, 4.45, 5.29, 6.28, 20.06, 36.53, 41.87]
    at_90 = [2.64, 3.15, 5.29, 12.35, 14.55, 17.12, 47.69, 73.16, 79.20]
    scores = [16, 17, 20, 25, 26, 27, 34, 38, 39]

    assert 100 * waitlist.meld3_mortality(scores, 30) == approx(at_30, abs=0.005)
    assert 100 * waitlist.meld3_mortality(scores) == approx(at_90, abs=0.005)


def test_mortality_rises_with_the_score_and_with_time():
    risk = np.array([waitlist.meld3_mortality(range(6, 41), day) for day in range(15, 91, 15)])

    assert (np.diff(risk, axis=0) > 0).all() and (np.diff(risk, axis=1) > 0).all()
    assert risk.min() > 0 and risk.max() < 1


def test_mortality_needs_a_score_and_a_published_day():
    assert waitlist.meld3_mortality(None) is None
    with pytest.raises(InvalidValue, match="not for day 365"):
        waitlist.meld3_mortality(20, 365)


HEALTHY = {"bilirubin": 1, "albumin": 4, "inr": 1, "ascites": 0, "encephalopathy": 0}


@pytest.mark.parametrize(
    ("name", "values", "points"),
    [
        ("bilirubin", [1.99, 2, 3, 3.01], [5, 6, 6, 7]),
        ("albumin", [3.51, 3.5, 2.8, 2.79], [5, 6, 6, 7]),
        ("inr", [1.69, 1.7, 2.3, 2.31], [5, 6, 6, 7]),
        ("ascites", [0, 1, 2], [5, 6, 7]),
        ("encephalopathy", [0, 1, 2], [5, 6, 7]),
    ],
)
def test_child_pugh_changes_at_each_cut(name, values, points):
    assert [waitlist.child_pugh(**HEALTHY | {name: value}) for value in values] == points
    assert waitlist.child_pugh(**HEALTHY | {name: values}).tolist() == points
    assert waitlist.child_pugh(**HEALTHY | {name: None}) is None


def test_child_pugh_is_at_most_15():
    worst = {"bilirubin": 9, "albumin": 2, "inr": 3, "ascites": 2, "encephalopathy": 2}

    assert waitlist.child_pugh(**worst) == 15
    with pytest.raises(InvalidValue, match="encephalopathy 4 is outside 0-2"):
        waitlist.child_pugh(**worst | {"encephalopathy": 4})


@pytest.mark.parametrize(
    ("inr", "creatinine_umol", "bilirubin_umol", "sodium", "expected"),
    [
        (1, 54, 212, 126, 63),  # 0 + 5.92 + 16.77 - 394.47 + 435 = 63.22
        (1.5, 100, 50, 135, 56),  # 2.19 + 6.84 + 12.24 - 400.10 + 435 = 56.17
        (0.8, 900, 10, 160, 42),  # as 1, 400, 10 and 150: 8.90 + 7.21 - 408.69 + 435 = 42.41
        (1, 54, 212, 100, 73),  # sodium as 112: 5.92 + 16.77 - 384.86 + 435 = 72.83
    ],
)
def test_ukeld_takes_us_units(inr, creatinine_umol, bilirubin_umol, sodium, expected):
    labs = {"creatinine": creatinine_umol / 88.4, "bilirubin": bilirubin_umol / 17.1}
    assert ukeld(inr=inr, sodium=sodium, **labs) == expected


def test_remeld_na_runs_from_1_to_36_and_counts_dialysis_as_the_highest_creatinine():
    # 7.85 + 3.66 + 5.32 + 3.86 + 2.98 - 1.08 = 22.59; at creatinine 2.5 it is 25.84.
    labs = {"bilirubin": 6, "inr": 1.5, "creatinine": 1.5, "sodium": 131}
    assert (remeld_na(**labs), remeld_na(**labs, dialysis=True)) == (23, 26)
    extremes = {"bilirubin": [60, 0.1], "inr": [9, 0.6], "creatinine": [8, 0.3]}
    assert remeld_na(**extremes, sodium=[110, 145]).tolist() == [36, 1]
    assert remeld_na(**labs | {"sodium": None}) is None


PELD_INPUTS = ("age", "albumin", "bilirubin", "inr", "creatinine", "growth_z", "dialysis")


# From the tests of the R package liverscorer.
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((2, 3.2, 2.5, 1.4, 0.4, 0, False), 17),
        ((2, 3.2, 2.5, 1.4, 0.4, -5, False), 22),
        ((2, 1, 5, 2.5, 0.6, -3, False), 49),
        ((2, 1.5, 5, 15, 0.6, -3, False), 52),
        ((2, 1.5, 5, 2.5, 0.1, -3, False), 26),
        ((2, 1.5, 5, 2.5, 0.4, -3, True), 53),
        ((8, 4.6, 0.3, 1, 0.23, 0, False), 6),
    ],
)
def test_peld_cr_agrees_with_another_implementation(values, expected):
    assert waitlist.peld_cr(**dict(zip(PELD_INPUTS, values, strict=True))) == expected


def test_peld_cr_is_for_children_under_12_and_needs_every_lab_but_no_growth_z():
    labs = {"albumin": 3.2, "bilirubin": 2.5, "inr": 1.4, "creatinine": 0.4}

    assert waitlist.peld_cr(age=2, **labs) == 17
    # From age 5.5 on, 16.51 - 1.967 * 3.5 = 9.63.
    assert [waitlist.peld_cr(age=age, **labs) for age in (11.9, 12, None)] == [10, None, None]
    assert waitlist.peld_cr(age=2, **labs | {"inr": None}) is None
