"""Importance and effect curves, on outcomes whose causes are known."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import waitlist
from waitlist.application.evaluation.inspection import ColumnGroup, mean_effects, shuffled_drops
from waitlist.domain.table import Table
from waitlist.survival.metrics.follow_up import FollowUp


@pytest.fixture(scope="module")
def fitted():
    """Bilirubin drives death, and blood type AB transplant."""
    random = np.random.default_rng(0)
    blood = pd.get_dummies(random.choice(["O", "A", "AB"], 900), prefix="abo", dtype=float)
    X = blood.assign(bilirubin=random.normal(size=900), noise=random.normal(size=900))
    death, transplant = (random.exponential(200 * np.exp(-x)) for x in (X.bilirubin, 2 * X.abo_AB))
    days, cause = np.ceil(np.minimum(death, transplant)), np.where(death < transplant, 1, 2)
    return waitlist.fit(X[:600], days[:600], cause[:600]), X[600:], days[600:], cause[600:]


def test_each_cause_has_its_own_leading_feature_and_one_hot_columns_move_together(fitted):
    drops = waitlist.importance(*fitted, day=91).to_pandas()
    assert drops.groupby("cause").feature.first().tolist() == ["bilirubin", "abo_*"]
    assert set(drops.feature) == {"abo_*", "bilirubin", "noise"}
    assert drops.query("feature == 'noise'")["mean"].abs().max() < 0.03


def test_a_caller_names_groups(fitted):
    drops = waitlist.importance(
        *fitted, day=91, groups={"labs": ["bilirubin", "noise"]}, shuffles=2
    )
    assert set(drops["feature"]) == {"abo_*", "labs"}
    with pytest.raises(waitlist.InvalidValue, match="'inr', which is not a feature"):
        waitlist.importance(*fitted, day=91, groups={"labs": ["inr"]})


def test_effect_curves_show_direction(fitted):
    curve = waitlist.effect_curves(*fitted[:2], day=91).to_pandas().query("feature == 'bilirubin'")
    assert curve.death.is_monotonic_increasing
    assert curve.transplant.iloc[-1] < curve.transplant.iloc[0]


def test_shuffling_a_perfect_ranking_costs_a_half_and_an_unused_feature_nothing():
    days = np.arange(400.0)
    features = Table({"used": -days, "unused": days})
    inputs = {name: ColumnGroup((name,)) for name in features.names}
    seen = FollowUp.of(days, np.ones(400))
    drops = shuffled_drops(lambda rows: rows["used"][:, None, None], inputs, features, seen, [400])
    assert drops["mean"] == approx([0.5, 0], abs=0.015)
    assert drops["sd"] == approx([1 / (3 * 400**0.5), 0], abs=0.006)  # half of Kendall's tau's


def test_an_effect_is_the_mean_forecast_with_everyone_at_that_value():
    features = Table({"a": np.array([0.0, 1, 1]), "b": np.array([0.1, 0.2, 0.6])})
    found = mean_effects(
        lambda r: (r["a"] * r["b"])[:, None, None], {"a": ColumnGroup(("a",))}, features
    )
    assert (found["value"].tolist(), found["death"]) == ([0, 1], approx([0, 0.3]))
