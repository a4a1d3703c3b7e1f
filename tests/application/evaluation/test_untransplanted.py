from datetime import date

import attrs
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import waitlist
from waitlist.application.evaluation.untransplanted import untransplanted
from waitlist.domain.landmarks import landmark_rows, listing_rows
from waitlist.domain.outcomes import any_donor
from waitlist.record.unstored import history_of
from waitlist.research.simulation.settings import PRESETS
from waitlist.survival.metrics.follow_up import Horizon


def test_weights_recover_the_true_risk_that_censoring_at_transplant_understates():
    made = waitlist.simulate(6000, seed=2, until=date(2024, 12, 31), settings=PRESETS["mash"])
    rows = listing_rows(attrs.evolve(history_of(made.extract), grouping=any_donor()))
    truth = made.incidence_at_listing([365], paths=2, transplants=False)[:, 0, 0].mean()
    censored = np.where(rows.cause == 2, 0, rows.cause)
    naive = waitlist.metrics.aalen_johansen(rows.days, censored, [365])[0, 0]

    (found,) = untransplanted(rows, [365])

    assert naive < 0.85 * truth
    assert Horizon(found.follow_up, 1, 365).observed.value == approx(truth, rel=0.08)


def test_a_recipients_weight_passes_to_those_as_sick_and_is_unmatched_if_there_are_none(tmp_path):
    # A and B are very sick, and C and D are well. A is transplanted on day 5, so B counts twice
    # and dies: 2/5. Censoring A would give 1/4. On day 30, E is transplanted with a MELD that is
    # 10 points above that of anyone left.
    listings = {
        "listing_id": list("ABCDE"),
        "listed_on": ["2020-01-01"] * 5,
        "age": [50] * 5,
        "sex": ["M"] * 5,
        "removed_on": ["2020-01-06", "2020-01-11", "2020-06-01", "2020-06-01", "2020-01-31"],
        "outcome": ["transplant", "death", "other", "other", "transplant"],
    }
    labs = {"listing_id": list("ABCDE"), "date": ["2020-01-01"] * 5, "inr": [4, 4, 1, 1, 2]}
    labs |= {"bilirubin": [20, 20, 1, 1, 2], "creatinine": [1] * 5}
    with waitlist.connect(tmp_path / "five.db") as centre:
        centre.ingest(pd.DataFrame(listings), pd.DataFrame(labs))
        rows = listing_rows(centre.workspace.history())

    early, late = untransplanted(rows, [20, 40])

    assert early.follow_up.weight == approx([0, 2, 1, 1, 1], abs=1e-6)
    assert Horizon(early.follow_up, 1, 20).observed.value == approx(2 / 5)
    assert (early.unmatched, late.unmatched) == approx((0, 1 / 5))
    assert late.follow_up.weight == approx([0, 2, 1.5, 1.5, 0], abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_weights_keep_their_sum(simulated, seed):
    rows = landmark_rows(attrs.evolve(history_of(simulated(200, seed=seed)), grouping=any_donor()))

    for found in untransplanted(rows, [30, 365]):
        assert found.follow_up.weight.sum() == approx(rows.weight.sum())


def test_no_risk_is_given_where_too_few_sick_people_stay_untransplanted(simulated, tmp_path):
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(simulated(150, seed=1, transplant_rate=10))
        found = centre.evaluate(tmp_path, days=[91], folds=2, bootstrap=0, subgroups=[])

    risk = found.figure("no model", "observed", 91, "death_without_transplant")
    assert np.isnan(risk.estimate) and "too few sick people" in risk.reason
    assert "not tested at 91 days: too few sick people" in (tmp_path / "index.html").read_text()
