"""Pooling, on lists whose hazards are known, and what a model's file gives away."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose

from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.history import History
from waitlist.domain.landmarks import listing_rows
from waitlist.domain.model_card import ModelCard
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import DATE, TEXT, Table
from waitlist_adapters.models import ModelBackends
from waitlist_adapters.models.default.parameters import SHARED
from waitlist_adapters.models.default.pooling import Contribution, shifted_prior
from waitlist_adapters.models.default.prior import Prior
from waitlist_adapters.models.default.summary import Summary, from_stored

BACKENDS, DAY = ModelBackends(), 200
MARKERS = [f"marker_{number}" for number in range(6)]


def centre(seed, count=150, access=1.0):
    """Constant hazards: death rises with six markers. Also the true chances of both by `DAY`."""
    rng = np.random.default_rng(seed)
    markers = rng.standard_normal((len(MARKERS), count))
    rates = np.array([np.exp(0.3 * markers.sum(axis=0)) / 1500, np.full(count, access / 600)])
    times = np.vstack([np.full(count, 400), rng.exponential(1 / rates)])
    listed = np.full(count, "2015-01-01", DATE)
    listings = {
        "source": np.full(count, "a", TEXT),
        "listing_id": np.arange(count).astype(str).astype(TEXT),
        "listed_on": listed,
        "followed_until": listed + 400,
        "removed_on": listed + np.ceil(times.min(axis=0)).astype(int),
        "outcome": np.array(["censored", "death", "transplant"], TEXT)[times.argmin(axis=0)],
        **dict(zip(MARKERS, markers, strict=True)),
    }
    updates = Table({"listing": np.arange(count), "date": listed})
    truth = rates / rates.sum(axis=0) * -np.expm1(-DAY * rates.sum(axis=0))
    return History(Table(listings), updates), truth.T


def changed(history, *dropped, **columns):
    return attrs.evolve(history, listings=history.listings.drop(*dropped).assign(**columns))


def trained(history, sources=()):
    plan = TrainingPlan(rows="listing", sources=tuple(sources), settings={"networks": 0})
    return plan.train(BACKENDS, plan.rows_of(BACKENDS, history))


def forecast(model, history):
    return model.incidence(listing_rows(history).features(), [DAY])[:, :2, 0]


def squared_error(model):
    history, truth = centre(99, 2000)
    return np.mean((forecast(model, history) - truth)[:, 0] ** 2)


@pytest.fixture(scope="module")
def lists():
    return [centre(seed)[0] for seed in range(8)]


@pytest.fixture(scope="module")
def models(lists):
    return [trained(history) for history in lists]


def test_pooling_goes_most_of_the_way_to_a_model_of_all_the_rows(lists, models):
    listings = Table.concat([history.listings for history in lists])
    listings = listings.assign(listing_id=np.arange(len(listings)).astype(str).astype(TEXT))
    updates = Table({"listing": np.arange(len(listings)), "date": listings["listed_on"]})
    own, together = squared_error(models[0]), squared_error(trained(History(listings, updates)))
    assert own - squared_error(trained(lists[0], models[1:])) > 0.75 * (own - together) > 0


def test_a_centre_keeps_its_own_access_to_organs(models):
    history, truth = centre(20, access=0.3)
    pooled = forecast(trained(history, models), history)
    assert pooled[:, 1].mean() == pytest.approx(truth[:, 1].mean(), abs=0.04)  # theirs is 0.26


@pytest.mark.parametrize("here", [0, 1], ids=["with a programme", "without"])
def test_a_centre_keeps_its_own_rate_of_living_donors(lists, here):
    def with_programme(history, donors):
        outcome = history.listings["outcome"].copy()
        outcome[np.flatnonzero(outcome == "transplant")[:donors]] = "living_donor"
        return changed(history, outcome=outcome)

    mixed = [with_programme(each, (30, 1)[place % 2]) for place, each in enumerate(lists[:6])]
    own = mixed.pop(here)
    rows, pooled = listing_rows(own), trained(own, map(trained, mixed))
    expected = pooled.incidence(rows.features(), [400])[:, Cause.LIVING_DONOR - 1].sum()
    assert expected == pytest.approx((30, 1)[here], rel=0.2, abs=1)


def test_centres_may_record_different_fields(lists, models):
    others = [trained(changed(each, MARKERS[n % 6])) for n, each in enumerate(lists[1:])]
    assert squared_error(trained(lists[0], others)) < 0.5 * squared_error(models[0])
    fewer = changed(lists[0], *MARKERS[:2])
    assert squared_error(trained(fewer, models[1:])) < squared_error(trained(fewer))


def test_shifts_toward_death_without_a_transplant_are_weighed_by_their_information():
    # Two centres found shifts of 0.2 and 0.5, with information 30 and 10. The prior has a mean of 1
    # and a precision of 1 / 0.5² = 4. So the mean moves by (6 + 5) / (30 + 10 + 4) = 0.25.
    others = [
        Contribution(Summary(np.array([s * i]), np.array([[i]]), np.array([s]), 9), np.eye(1), None)
        for s, i in [(0.2, 30.0), (0.5, 10.0)]
    ]
    shifted = shifted_prior(Prior.fixed(np.ones(1), np.array([0.5])), others)
    assert_allclose([shifted.mean[0], shifted.inverse_covariance[0, 0]], [1.25, 44])


def test_the_order_of_the_sources_does_not_matter(lists, models):
    one, other = (trained(lists[0], order) for order in (models[1:4], models[3:0:-1]))
    assert BACKENDS.save(one) == BACKENDS.save(other)


def test_a_pooled_model_passes_on_only_its_own_centres_evidence(lists, models):
    def information(model):
        return from_stored(model.arrays)[Cause.DEATH].information[0, 0]

    pooled = trained(lists[0], models[1:])
    assert information(pooled) == pytest.approx(information(models[0]), rel=0.2)


def test_a_file_holds_no_level_sum_or_extreme_of_fewer_than_five_patients(lists):
    place = np.arange(150)
    ward = np.where(place < 4, "Isolation", np.where(place % 2, "East", "West")).astype(TEXT)
    unusual = {"ward": ward, "rare": 1.0 * (place < 4), "antigen": np.r_[7777.0, place[1:] / 7]}
    model = trained(changed(lists[0], **unusual))
    assert b"Isolation" not in BACKENDS.save(model)
    (antigen,) = (number for number in model.header.encoding.numbers if number.name == "antigen")
    assert antigen.high < 40
    assert "rare" not in [term.name for term in model.header.encoding.terms]

    other = changed(lists[0], **unusual | {"antigen": np.r_[555.0, place[1:] / 7]})
    assert BACKENDS.save(trained(other)) == BACKENDS.save(model)


def test_an_outcome_of_fewer_than_five_patients_is_tied_to_no_feature(lists):
    outcome = lists[0].listings["outcome"].copy()
    outcome[np.flatnonzero(outcome == "transplant")[:3]] = "other"
    other = from_stored(trained(changed(lists[0], outcome=outcome)).arrays)[Cause.OTHER]
    assert other.events == 0
    assert_allclose([other.score[SHARED:], other.values[SHARED:]], 0)


@pytest.mark.parametrize(
    ("living", "given"),
    [(28, {"living_donors": 28}), (2, {}), (5, {"transplants": 30, "living_donors": 5})],
)
def test_an_exported_card_gives_no_count_or_figure_of_fewer_than_five_patients(living, given):
    figures = [{"events": 30, "listings": 4}, {"events": 30, "listings": 5}]
    card = ModelCard(
        backend="default",
        features=(),
        causes=3,
        horizon=1,
        simulated=False,
        trained_until=np.datetime64("2020-01-01").item(),
        data={"listings": 60, "deaths": 4, "transplants": 30, "living_donors": living},
        validation={"figures": figures},
    ).shareable()
    assert card.data == {"listings": 60, **given}
    assert card.validation["figures"] == figures[1:]
