import attrs
import numpy as np
import pytest
from pytest import approx

import waitlist
from waitlist_adapters.models import rsf
from waitlist_adapters.models.backend import widening_edges
from waitlist_adapters.models.rsf import PRESETS, Settings, with_scores
from waitlist_adapters.models.rsf.training import Quantiles, grow


@pytest.mark.parametrize("settings", [{}, PRESETS["classic"]])
def test_the_export_equals_scikit_survival(data, settings):
    settings, edges = {**settings, "trees": 5}, widening_edges(data.horizon)
    new = np.random.default_rng(1).normal(scale=2, size=(200, 3))

    forests = rsf.load(rsf.fit(data, settings))

    risk = forests.single_cause_risk(new, edges[1:])
    old, new = (with_scores(x, forests.scores) for x in (data.x, new))
    if settings.get("binned", True):
        old, new = map(Quantiles.of(old).apply, (old, new))
    for cause in (1, 2):
        forest = grow(old, cause, edges, data, Settings(**settings))
        survival = forest.predict_survival_function(new, return_array=True)
        assert risk[:, cause - 1] == approx(1 - survival[:, forest.unique_times_ > 0], abs=1e-6)


def test_the_single_cause_risk_overstates_the_incidence_as_the_hazards_say(data):
    model = waitlist.fit(data.x, data.days, data.cause, model="rsf", trees=30)
    death, transplant = 0.002 * np.exp(data.x[:, 0]), 0.004 * np.exp(-data.x[:, 1] / 2)
    alone = -np.expm1(-365 * death).mean()  # about 0.55
    competing = -(death / (death + transplant) * np.expm1(-365 * (death + transplant))).mean()

    assert model.single_cause_risk(data.x, [365])[:, 0].mean() == approx(alone, abs=0.05)
    assert model.incidence(data.x, [365])[:, 0].mean() == approx(competing, abs=0.03)


def test_risk_scores_reveal_a_risk_that_many_terms_share():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 16))
    hazard = 0.003 * np.exp(x.sum(axis=1) / 4)
    days, truth = rng.exponential(1 / hazard), -np.expm1(-91 * hazard)

    def error(**settings):
        model = waitlist.fit(x, days, np.ones(800), model="rsf", trees=20, **settings)
        return np.mean((model.incidence(x, [91])[:, 0, 0] - truth) ** 2)

    assert error() < error(risk_scores=False) / 2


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
