import attrs
import numpy as np
import pytest
from pytest import approx

import waitlist
from waitlist_adapters.models import rsf
from waitlist_adapters.models.research import widening_edges
from waitlist_adapters.models.rsf.settings import Settings
from waitlist_adapters.models.rsf.training import Quantiles, grow


@pytest.mark.parametrize("cuts", ["random", "best"])
def test_the_export_equals_scikit_survival(data, cuts):
    settings, edges = {"trees": 5, "cuts": cuts}, widening_edges(data.horizon)
    new = np.random.default_rng(1).normal(scale=2, size=(200, 3))
    quantiles = Quantiles.of(data.x)

    risk = rsf.load(rsf.fit(data, settings)).single_cause_risk(new, edges[1:])

    for cause in (1, 2):
        forest = grow(quantiles.apply(data.x), cause, edges, data, Settings(**settings))
        survival = forest.predict_survival_function(quantiles.apply(new), return_array=True)
        assert risk[:, cause - 1] == approx(1 - survival[:, forest.unique_times_ > 0], abs=1e-6)


def test_the_single_cause_risk_overstates_the_incidence_as_the_hazards_say(data):
    model = waitlist.fit(data.x, data.days, data.cause, model="rsf", trees=30)
    typical = np.random.default_rng(1).normal(scale=0.2, size=(50, 3))

    # At x = 0 and day 365: 1 - exp(-0.73) = 0.518, but 1/3 × (1 - exp(-2.19)) = 0.296.
    assert model.single_cause_risk(typical, [365])[:, 0].mean() == approx(0.518, abs=0.06)
    assert model.incidence(typical, [365])[:, 0].mean() == approx(0.296, abs=0.04)


def test_the_model_grows_with_the_bins_and_not_with_the_distinct_days(data):
    days = np.random.default_rng(1).permutation(3_000)[: len(data.days)]

    arrays = rsf.fit(attrs.evolve(data, days=days), {"trees": 2})

    assert arrays["survival"].shape[1] == 17


def test_the_number_of_threads_does_not_change_the_forest(data):
    one, two = (rsf.fit(data, {"trees": 4, "jobs": jobs}) for jobs in (1, 2))

    assert all(np.array_equal(one[name], two[name]) for name in one)


@pytest.mark.parametrize("model", ["rsf", "cox", "deephit"])
@pytest.mark.parametrize("day", [0, 3])
def test_events_that_all_share_a_day_give_their_shares(model, day):
    cause = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [500, 200, 300]))
    x = np.ones((1_000, 1))

    fitted = waitlist.fit(x, np.where(cause > 0, day, 3), cause, model=model)

    assert fitted.incidence(x[:1], [3])[0, :, 0] == approx([0.2, 0.3], abs=0.015)
