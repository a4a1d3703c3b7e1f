import numpy as np
import pytest
from pytest import approx

from waitlist.domain.errors import InvalidValue
from waitlist.domain.recertification import Recertification
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.table import Table


def reasons(rules, *rows, **more):
    columns = dict(zip(("death", "deceased_donor", "meld3"), np.array(rows, float).T, strict=True))
    more = {name: np.array(values, float) for name, values in more.items()}
    columns |= dict.fromkeys(["lab_age", "risen"], np.zeros(len(rows)))
    columns["death_without_transplant"] = np.full(len(rows), np.nan)
    return rules.referral_reasons(Table(columns | more)).tolist()


def test_meld_is_compared_with_the_risk_without_a_transplant():
    # MELD 25 stands for 12.4%, and 1.5 times that is 18.6%.
    rows = [(0.08, 0.7, 25)] * 2
    found = reasons(ReviewRules(day=90), *rows, death_without_transplant=[0.19, 0.18])
    assert found == ["MELD understates", ""]


def test_a_forecast_from_no_labs_at_all_puts_nobody_on_the_worklist():
    assert reasons(ReviewRules(), (0.2, 0.1, np.nan), lab_age=[np.nan]) == [""]


def test_the_worklist_takes_high_risk_with_low_access_and_risk_that_meld_understates():
    # Published 90-day risk: 5.3% at MELD 20, 12.4% at 25, 2.6% at 16.
    assert reasons(
        ReviewRules(day=90, high_death=0.05, low_access=0.25, understated=1.5),
        (0.06, 0.10, 20),
        (0.09, 0.60, 20),
        (0.06, 0.10, 16),
        (0.15, 0.70, 25),
        (0.04, 0.01, 6),
        (0.06, 0.10, np.nan),
    ) == [
        "high risk, low access",
        "MELD understates",
        "high risk, low access; MELD understates",
        "",
        "",
        "high risk, low access",
    ]


def test_the_published_risk_is_carried_to_a_later_day_at_a_constant_rate():
    assert ReviewRules(day=180).meld3_risk(np.array([20.0])) == approx([1 - 0.9471**2], abs=1e-4)


@pytest.mark.parametrize("wrong", [{"high_death": 5}, {"rise": float("nan")}, {"day": 0}])
def test_a_threshold_out_of_range_is_refused_by_name(wrong):
    with pytest.raises(InvalidValue, match=f"{next(iter(wrong))} must be from"):
        ReviewRules(**wrong)


def test_a_table_that_leaves_out_low_scores_is_refused():
    with pytest.raises(InvalidValue, match="must start at MELD 6"):
        ReviewRules(recertification=Recertification({25: 7}))
