"""Derivation from deaths whose true formula is known."""

from itertools import combinations

import attrs
import numpy as np
import pytest
from pytest import approx

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import FIELDS
from waitlist.domain.scores import meld3_mortality, meld3_points, meld_na
from waitlist.domain.table import Table
from waitlist.research.meld3.choices import holm, likelihood_ratio_p
from waitlist.research.meld3.derive import derive, derive_without
from waitlist.research.meld3.exploration import sex_or_height, spline_curves, univariable
from waitlist.research.meld3.form import Sample
from waitlist.research.meld3.plan import USUAL, DerivationPlan

PLAN = DerivationPlan()
TRUE_PAIRS = {"bilirubin × sodium", "creatinine × albumin"}


def sample_with(points, rows=8000, seed=0):
    """Wide, independent labs and many deaths, so that a small sample shows every true term."""
    random = np.random.default_rng(seed)
    female = random.integers(0, 2, rows) * 1.0
    state = Table(
        {
            "female": female,
            "age": random.integers(18, 76, rows) * 1.0,
            "height_cm": random.normal(177 - 14 * female, 7).round(),
            "bilirubin": random.lognormal(1, 1, rows).round(2),
            "inr": random.lognormal(0.4, 0.35, rows).round(2),
            "creatinine": random.lognormal(0.5, 0.7, rows).round(2),
            "sodium": random.normal(133, 8, rows).round(),
            "albumin": random.uniform(1.2, 4.8, rows).round(1),
            "dialysis": (random.random(rows) < 0.05) * 1.0,
        }
    )
    state = state.assign(meld_na=meld_na(state))
    rate = -np.log(0.946) / 90 * np.exp(0.17698 * points(state) - 3.56)
    dying = np.ceil(random.exponential(1 / rate))
    censored = np.minimum(random.integers(1, 400, rows), 90)
    return Sample(state, np.minimum(dying, censored).astype(int), dying <= censored)


@pytest.fixture(scope="module")
def sample():
    return sample_with(lambda state: meld3_points(state) + 5)


@pytest.fixture(scope="module")
def derived(sample):
    return derive(sample, PLAN, simulated=True)


def test_the_published_form_is_found_and_nothing_else(derived):
    variables = derived.score.variables

    assert {*derived.form.interactions} == TRUE_PAIRS
    assert variables["creatinine"].high == approx(3, abs=0.3)
    assert (variables["sodium"].low, variables["sodium"].high) == approx((125, 137), abs=2)
    assert variables["bilirubin"].high is variables["inr"].high is None
    assert [v.scale for v in variables.values()] == ["natural", *["log"] * 3, *["natural"] * 2]


def test_the_coefficients_are_the_published_ones_within_their_error(derived, published, sample):
    for term, points in published.points.items():
        for effect in (derived.effects[term], derived.effects_with_all_pairs[term]):
            assert effect.coefficient == approx(0.17698 * points, abs=3 * effect.standard_error)
    correlation = np.corrcoef(derived.score.unrounded(sample.state), meld3_points(sample.state))
    assert correlation[0, 1] > 0.99


def test_the_score_starts_at_6_and_meets_meld_na_at_the_80th_percentile(derived, sample):
    anchor = np.quantile(sample.state["meld_na"], 0.8)

    assert np.quantile(derived.score.unrounded(sample.state), [0, 0.8]) == approx(
        [6, anchor], abs=0.05
    )


@pytest.mark.parametrize("day", [30, 90])
def test_baseline_survival_gives_back_the_true_mortality(derived, sample, day):
    risk = derived.score.mortality(derived.score.unrounded(sample.state), day)

    assert np.abs(risk - meld3_mortality(meld3_points(sample.state) + 5, day)).mean() < 0.025


def test_the_variant_without_albumin_keeps_the_bounds_and_never_reads_albumin(derived, sample):
    variant = derive_without("albumin", sample, PLAN, derived)

    assert variant.form == derived.form.without("albumin")
    assert not np.isnan(variant.score(sample.state.drop("albumin"))).any()


def test_what_the_researcher_fixes_is_kept_and_estimated_bounds_widen_intervals(derived, sample):
    found = derived.score.variables
    plan = DerivationPlan(
        floors={name: variable.low for name, variable in found.items()},
        ceilings={name: variable.high for name, variable in found.items()},
        scales={name: variable.scale for name, variable in found.items()},
        interactions=[("sodium", "bilirubin"), ("creatinine", "albumin")],
    )

    fixed = derive(sample, plan, simulated=True)

    assert fixed.score == derived.score
    assert {bound.basis for bound in fixed.bounds} == {"fixed"} and not fixed.interactions
    assert fixed.effects["creatinine"].standard_error < derived.effects["creatinine"].standard_error


def test_other_variables_get_their_own_scale_and_direction():
    sample = sample_with(lambda s: 15 + 3 * s["bilirubin"].clip(1, 8) + (180 - s["height_cm"]) / 4)

    score = derive(
        sample, DerivationPlan(variables=["bilirubin", "height_cm"]), simulated=True
    ).score

    bilirubin, height = score.variables.values()
    assert (bilirubin.scale, bilirubin.high) == ("natural", approx(8, abs=0.5))
    assert (height.falling, height.low, height.high) == (True, None, None)
    assert score.points["bilirubin"] / score.points["height_cm"] == approx(12, rel=0.15)


def test_a_scale_is_never_kept_on_the_strength_of_a_bound_that_was_dropped():
    sample = sample_with(lambda state: 12 + 3 * state["bilirubin"].clip(1, 8), rows=1500)
    free, strict = (DerivationPlan(variables=["bilirubin"], alpha=a) for a in (0.05, 1e-300))

    with_bound, without = (derive(sample, plan, simulated=True).form for plan in (free, strict))

    assert with_bound.variables["bilirubin"].scale == "natural"
    assert without.variables["bilirubin"] == PLAN.starting_point("bilirubin")


def test_a_ceiling_is_placed_where_low_albumin_raises_the_risk_if_there_is_such_a_place():
    def dips_at_the_bottom(state):
        return np.interp(state["albumin"], [1.2, 2.2, 3.4, 4.8], [8, 30, 30, 12])

    sample = sample_with(dips_at_the_bottom, rows=1500)
    plan = DerivationPlan(variables=["albumin"], floors={"albumin": None})

    assert derive(sample, plan, simulated=True).score.points["albumin"] > 0


@pytest.mark.parametrize("seed", range(6))
def test_no_worse_lab_lowers_a_score_whatever_the_deaths_say(seed):
    random = np.random.default_rng(seed)
    pairs = random.permutation(list(combinations(PLAN.variables, 2)))[:4].tolist()
    plan = DerivationPlan(interactions=pairs)
    sample = sample_with(lambda s: 12 + 8 * np.log(s["inr"]) + s["albumin"] * seed, 300, seed)
    full = derive(sample, plan, simulated=True)
    anyone = Table(
        {lab: random.uniform(FIELDS[lab].low, FIELDS[lab].high, 3000) for lab in USUAL}
        | {name: random.integers(0, 2, 3000) * 1.0 for name in ("female", "dialysis")}
    )

    assert full.constrained
    for score in (full.score, derive_without("albumin", sample, plan, full).score):
        for lab, usual in USUAL.items():
            worst = np.full(3000, FIELDS[lab].low if usual.falling else FIELDS[lab].high)
            worse = anyone.assign(
                **{lab: anyone[lab] + random.random(3000) * (worst - anyone[lab])}
            )
            assert (score.unrounded(worse) >= score.unrounded(anyone) - 1e-9).all()


def test_a_lab_that_seems_protective_earns_nothing_and_the_rest_are_fitted_without_it():
    sample = sample_with(lambda s: 15 + 9 * np.log(s["inr"]) - 4 * np.log(s["bilirubin"]), 1500)
    fixed = {"ceilings": {"inr": None}, "scales": {"inr": "log"}, "interactions": []}

    both, alone = (
        derive(sample, DerivationPlan(variables=names, **fixed), simulated=True)
        for names in (["inr", "bilirubin"], ["inr"])
    )

    assert both.effects["bilirubin"].high < 0
    assert (both.constrained, both.score.points["bilirubin"]) == (("bilirubin",), 0)
    assert str(both.score) == str(alone.score)


def test_straight_lines_seldom_gain_a_bound_or_an_interaction():
    def straight(state):
        return 16 + np.log(state["bilirubin"].clip(1)) * 5 + np.log(state["inr"].clip(1)) * 9

    plan = DerivationPlan(variables=["female", "bilirubin", "inr", "age"])
    runs = [derive(sample_with(straight, 600, seed), plan, simulated=True) for seed in range(12)]

    assert sum(bool(run.form.interactions) for run in runs) <= 2
    assert sum(any(b.kept and b.basis == "tested" for b in run.bounds) for run in runs) <= 2


def test_splines_rise_with_creatinine_and_flatten_above_its_ceiling(derived, sample):
    curve = spline_curves(sample, derived.form)["creatinine"]
    at_1, at_3, at_7 = np.interp([1, 3, 7], curve.values, curve.spline)

    # The true slope is 0.177 (11.14 - 1.83 a), and a averages 0.9 here, so the rise is 1.85.
    assert at_3 - at_1 == approx(1.85, abs=0.3)
    assert at_7 - at_3 == approx(0, abs=0.25)
    assert (curve.low < curve.spline).all() and (curve.spline < curve.high).all()


def test_height_matters_only_through_sex(derived, sample):
    within = [each for each in univariable(sample, []) if each.among != "all"]
    sex, height, both = sex_or_height(sample, derived.form)

    assert [each.effect.low < 0 < each.effect.high for each in within] == [True, True]
    assert sex.gain > height.gain and height.height.high < 0
    assert both.height.low < 0 < both.height.high


def test_holm_steps_down_and_never_reverses_the_order():
    # Sorted, times 4, 3, 2, 1: 0.02, 0.03, 0.06, 0.04; the last is raised to the one before.
    assert holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1]
    assert likelihood_ratio_p(3.8415 / 2, 1) == approx(0.05, abs=1e-5)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"variables": []}, "from 1 to 20 different names"),
        ({"variables": ["inr", "inr"]}, "different names"),
        ({"ceilings": {"urea": 3}}, "'urea' is not one of the variables"),
        ({"ceilings": {"creatinine": 0.5}}, "creatinine: the lower bound 1 is not below"),
        ({"floors": {"inr": 0}}, "inr: on the log scale"),
        ({"floors": {"sodium": float("nan")}}, "sodium: .* finite"),
        ({"scales": {"inr": "root"}}, "log or natural"),
        ({"interactions": [("inr",)]}, "two different variables"),
        ({"alpha": 5}, "between 0 and 1"),
    ],
)
def test_a_plan_that_cannot_be_followed_is_refused(choices, message):
    with pytest.raises(InvalidValue, match=message):
        DerivationPlan(**choices)


def test_a_variable_that_does_not_vary_or_has_no_log_is_refused(sample):
    men = attrs.evolve(sample, state=sample.state.assign(female=np.zeros(len(sample))))
    with pytest.raises(InvalidValue, match="female is the same for everyone"):
        derive(men, PLAN, simulated=True)
    with pytest.raises(InvalidValue, match="female cannot go on the log scale"):
        derive(sample, DerivationPlan(scales={"female": "log"}), simulated=True)
