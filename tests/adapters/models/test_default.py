"""The default model against hazards whose incidence can be worked out exactly."""

from datetime import date

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose

import waitlist
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.features import SEQUENCE, features_on
from waitlist.domain.fields import LABS
from waitlist.domain.history import History
from waitlist.domain.landmarks import listing_rows
from waitlist.domain.state import last_recorded
from waitlist.domain.table import DATE, TEXT, Table
from waitlist.record.unstored import history_of
from waitlist.research.simulation import PRESETS
from waitlist.survival.hazards import incidence_from_hazards
from waitlist_adapters.models import ModelBackends
from waitlist_adapters.models.default.basis import Basis
from waitlist_adapters.models.default.fading import DECAYS, Design, Faded
from waitlist_adapters.models.default.network import Ops, gru_state
from waitlist_adapters.models.default.serving import Ensemble, scaled_cumulatively
from waitlist_adapters.models.default.steps import AfterStep, Step, targets
from waitlist_adapters.models.encoding import Encoding

UNTIL = date(2021, 3, 2)


def drawn(log_hazards, count, seed=0):
    """Rows, days and causes from two constant hazards, and the true incidence by day 100."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((count, 6))
    rates = np.exp(log_hazards(x.T)) / 300
    times = np.vstack([rng.uniform(0, 900, count), rng.exponential(1 / rates)])
    truth = rates / rates.sum(axis=0) * -np.expm1(-100 * rates.sum(axis=0))
    return x, times.min(axis=0), times.argmin(axis=0), truth.T


def trained_on(history, **choices):
    backends, plan = ModelBackends(), TrainingPlan(**choices)
    return plan.train(backends, plan.rows_of(backends, history))


def error(model, x, truth):
    return np.sqrt(np.mean((model.incidence(x, [100])[..., 0] - truth) ** 2))


def test_hazards_combine_as_worked_by_hand():
    # Days 0-10: hazards 0.1 and 0.3, so 1 - e^-0.4 leave, a quarter of them by the first cause.
    # Days 10-30: hazards 0.2 and 0. By day 20 half has passed: e^-0.4 (1 - e^-0.1) more leave.
    risk = incidence_from_hazards(
        np.array([[0.1, 0.2], [0.3, 0]]), np.array([0, 10, 30]), np.array([0, 10, 20])
    )
    assert_allclose(risk, [[0, 0.082420, 0.146209], [0, 0.247260, 0.247260]], atol=1e-6)


def test_it_finds_a_bend_and_a_product_without_networks():
    x, days, cause, truth = drawn(lambda z: [np.abs(z[0]) - 1, 0.7 * z[1] * z[2]], 4000)
    without_either = np.sqrt(truth.var(axis=0).mean())
    assert error(waitlist.fit(x, days, cause, networks=0), x, truth) < 0.25 * without_either


def test_networks_add_what_no_sum_of_effects_can():
    x, days, cause, truth = drawn(
        lambda z: [np.abs(z[0] + z[1] - z[2]) - 1 + 0.4 * z[0], z[3]], 6000
    )
    additive = error(waitlist.fit(x, days, cause, networks=0, products=0), x, truth)
    assert error(waitlist.fit(x, days, cause, products=0), x, truth) < 0.7 * additive


def test_noise_is_shrunk_away_even_when_each_patient_has_many_rows():
    x, days, cause, truth = drawn(lambda z: [0 * z[0], 0 * z[0]], 300)
    once = waitlist.fit(x, days, cause)
    patient = np.arange(300).repeat(10)
    repeated = waitlist.fit(x[patient], days[patient], cause[patient], patient=patient)
    assert error(once, x, truth) < 0.04
    assert error(repeated, x, truth) < 0.04


def test_the_range_of_the_draws_mostly_holds_the_truth_and_narrows_with_data():
    widths = []
    for count in (400, 3200):
        x, days, cause, truth = drawn(lambda z: [0.6 * z[0], 0.4 * z[1] - 0.3 * z[2]], count)
        draws = waitlist.fit(x, days, cause).draws(x[:400], [100])[..., 0]
        low, high = np.quantile(draws, [0.05, 0.95], axis=1)
        assert np.mean((low < truth[:400]) & (truth[:400] < high)) > 0.75
        widths.append(np.mean(high - low))
    assert widths[1] < 0.6 * widths[0]


def test_a_centre_of_200_ranks_deaths_as_well_as_meld_and_is_calibrated():
    settings = PRESETS["single_centre"]
    history = history_of(waitlist.simulate(3000, seed=5, until=UNTIL, settings=settings).extract)
    own = np.arange(3000) % 15 == 0
    model = trained_on(history.take(own))
    rows = listing_rows(history.take(~own))
    rows = rows.take(~np.isnan(rows.features()["meld3"]))
    seen, features = (rows.days, rows.cause), rows.features(model.features)
    risk = model.incidence(features, [91])[:, 0, 0]
    assert waitlist.metrics.auc(*seen, risk, 91) >= waitlist.metrics.auc(
        *seen, features["meld3"], 91
    )
    assert waitlist.metrics.calibration(*seen, risk, 91).observed_expected == pytest.approx(
        1, abs=0.35
    )


def test_the_worked_example_of_the_docs():
    # One term x = 1, with index 0.5 for death and -1 for transplant. The link is the identity, but
    # in the second interval death's index counts 0.6. One network adds relu(x) * 0.2 to death.
    # Days 0-30:  death 0.02 e^(0.5 + 0.2) = 0.040275, transplant 0.3 e^-1 = 0.110364
    # Days 30-90: death 0.03 e^(0.3 + 0.2) = 0.049462, transplant 0.4 e^-1 = 0.147152
    # By day 30, 1 - e^-0.150639 = 0.139842 have left, and 0.040275 / 0.150639 of them died.
    # By day 60, 0.860158 (1 - e^-0.098307) = 0.080536 more, and 0.049462 / 0.196614 of them died.
    links = np.zeros((1, 2, 2, 4))
    links[0, :, :, 0], links[0, :, :, 1] = np.log([[0.02, 0.03], [0.3, 0.4]]), [[1, 0.6], [1, 1]]
    layers = [[[1], [0], [0]], [[1]], [[0.2, 0.2, 0, 0]]]
    model = Ensemble(
        basis=Basis(np.zeros(0, int), np.zeros((0, 4)), np.zeros((0, 2, 4)), np.zeros((0, 2), int)),
        edges=np.array([0, 30, 90]),
        links=links,
        coefficients=np.array([[[0.5], [-1.0]]]),
        offsets=np.zeros((1, 2, 2)),
        rates=np.zeros((1, 2, DECAYS)),
        fades=np.zeros(1, bool),
        age=np.zeros(0),
        causes=2,
        cumulative=True,
        sums=np.zeros((0, 1)),
        additive_share=np.ones(2),
        relevance=np.ones(3),
        weights={f"competing.{depth}": np.array([layer]) for depth, layer in enumerate(layers)}
        | {f"competing.{depth}.bias": np.zeros((1, 1, 1)) for depth in range(3)},
    )
    risk = model.incidence(np.ones((1, 1)), np.array([30, 60]))
    assert_allclose(risk[0], [[0.037388, 0.057648], [0.102454, 0.162729]], atol=2e-6)


def test_a_labs_weight_is_as_worked_by_hand():
    # With a rate of 0.5 for the decay over 150 days, and no other, the weight t days after a draw
    # is exp(0.5 (e^(-t/150) - e^(-60/150))). The middle of the interval is 10 days ahead.
    # Fresh: exp(0.5 (0.935507 - 0.670320)) = 1.141786. A year old: exp(0.5 (0.082085 - 0.670320)).
    design = Design(np.zeros((1, 2)), np.ones(1, bool), age=np.array([0.0, 365]))
    faded = Faded.of(np.ones((1, 2)), np.array([0, 0.5, 0, 0, 0]), design.decays(np.array([0, 20])))
    assert_allclose(faded.value(), [[1.141786, 0.745189]], atol=1e-6)


def test_an_extreme_result_fades_sooner_as_worked_by_hand():
    # A part of 2.5 lies (2 + sqrt(4 + 0.3)) / 2 = 2.036822 above the corner, and -1.5, 0.036822.
    # With a rate of 1.5, 100 days after the draw, that excess weighs
    # exp(1.5 (e^(-100/40) - e^(-15/40))) = 0.403409, so each part loses 0.596591 of its excess.
    design = Design(np.zeros((1, 2)), np.ones(1, bool), age=np.array([90.0, 90]))
    rates, decays = np.array([0, 0, 0, 0, 1.5]), design.decays(np.array([0, 20]))
    faded = Faded.of(np.array([[2.5, -1.5]]), rates, decays)
    assert_allclose(faded.value(), [[1.284850, -1.521968]], atol=1e-5)


def test_the_slopes_of_the_faded_part_are_those_of_its_value():
    rng, nudge = np.random.default_rng(0), 1e-6
    part, rates = rng.normal(0, 2, (1, 50)), rng.normal(0, 1, DECAYS)
    design = Design(part, np.ones(1, bool), age=rng.exponential(60, 50))
    decays = design.decays(np.array([0, 10, 90, 400]))
    faded = Faded.of(part, rates, decays)
    nudged = [Faded.of(part, rates + nudge * one, decays) for one in np.eye(DECAYS)]
    nudged += [Faded.of(part + nudge, rates, decays)]
    slopes = [(each.value() - faded.value()) / nudge for each in nudged]
    assert_allclose([*faded.slopes_in_rates(decays), faded.slope()], slopes, atol=1e-4)
    assert (faded.slope() > 0).all()


def test_scaling_a_cumulative_hazard_is_as_worked_by_hand():
    # The sums 0.1, 0.2 and 0.3, times 3, 1 and 2, are 0.3, 0.2 and 0.6. A sum cannot fall, so the
    # scaled hazards are 0.3, 0 and 0.3. They count for nine tenths, and the first for one tenth.
    assert_allclose(scaled_cumulatively(np.full(3, 0.1), np.log([3, 1, 2])), [0.28, 0.01, 0.28])


def test_the_gru_state_is_as_worked_by_hand_and_skips_absent_steps():
    # Step 1: share (tanh 0 + 1) / 2 = 0.5 of tanh 1 = 0.380797.
    # Step 2: share (tanh 0.380797 + 1) / 2 = 0.681700 of the way to tanh 2 gives 0.778385.
    weights = {"gate.step": [[0], [0]], "news.step": [[1], [0]], "gate.memory": [[1]]}
    weights = {name: np.array(value) for name, value in weights.items()} | {"news.memory": [[0]]}
    steps = np.array([[[0.0, 0]], [[1, 1]], [[2, 1]]])
    assert gru_state(weights, steps, Ops()).item() == pytest.approx(0.778385, abs=1e-6)


def test_a_step_is_what_happened_and_then_the_later_forecast():
    # Intervals 0-10 and 10-20. Every later forecast has hazards of 0.1, 0.3 and 0 in each, and of
    # 0.2 for death without a transplant. Four rows are seen for 10 days: the first goes on, and
    # the others then die, are transplanted, and leave for another reason.
    step = Step(np.full(4, 10, np.float32), np.arange(4), np.arange(4))
    hazards = np.tile(np.array([[0.1], [0.3], [0], [0.2]], np.float32), (4, 1, 2))
    events, exposure = targets(step, hazards, np.array([0, 10, 20]))
    left, untreated = 1 - np.exp(-0.4), 1 - np.exp(-0.2)
    assert_allclose(events[0, :, 1], [left / 4, 3 * left / 4, 0, untreated], atol=1e-6)
    assert_allclose(events[1:, :3, 0], np.eye(3))
    assert_allclose(exposure[:, 0], [[1, left / 0.4], [1, 0], [1, 0], [1, 0]], atol=1e-6)
    # Without transplants, the transplanted go on as the first does, and a leaver never dies.
    assert_allclose(events[:, 3], [[0, untreated], [1, 0], [0, untreated], [0, 0]], atol=1e-6)
    exposure = AfterStep.of(step, np.array([0, 10, 20])).without_transplant(hazards[:, 3])[1]
    assert_allclose(exposure[:, 1], [untreated / 0.2, 0, untreated / 0.2, 1], atol=1e-6)


@pytest.fixture(scope="module")
def registry():
    """A list large enough for networks, its model, and the history of those still waiting."""
    simulated = waitlist.simulate(1500, seed=3, until=UNTIL, settings=PRESETS["single_centre"])
    history = history_of(simulated.extract)
    return simulated, trained_on(history), history.take(simulated.waiting)


def features_now(model, waiting):
    today = np.full(len(waiting), UNTIL, DATE)
    return features_on(waiting, np.arange(len(waiting)), today, model.features)


def chances_now(model, waiting):
    return model.chances(features_now(model, waiting), [7, 91, 365, 1000])


def test_death_without_a_transplant_is_near_the_truth_and_always_above_death(registry):
    simulated, model, waiting = registry
    chances = chances_now(model, waiting)
    untreated = chances["death_without_transplant"]
    truth = simulated.incidence_at_end([365], paths=20, transplants=False)[:, 0, 0]
    assert untreated[:, 2].mean() == pytest.approx(truth.mean(), rel=0.2)
    assert np.corrcoef(untreated[:, 2], truth)[0, 1] > 0.75
    assert (untreated > chances["death"]).all()
    assert (np.diff(untreated) >= 0).all()


def spans(history):
    return history.first_update[:-1], history.first_update[1:] - 1


SWEEPS = {
    "bilirubin": [0.3, 1, 2, 5, 12, 29, 31, 70],
    "inr": [0.8, 1.2, 2, 4, 12],
    "creatinine": [0.3, 1, 2, 2.7, 2.8, 3.5, 12],
    "sodium": [145, 140, 134, 128, 120, 110],
    "albumin": [5, 3.6, 3, 2, 1],
    "dialysis": [0, 1],
    "ascites": [0, 1, 2],
    "encephalopathy": [0, 1, 2],
    "karnofsky": range(100, 0, -10),
}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_worse_last_result_never_lowers_death_without_a_transplant(registry, name):
    _, model, waiting = registry
    last = last_recorded(waiting.updates, name, *spans(waiting))
    risks = []
    for value in SWEEPS[name]:
        column = waiting.updates[name].copy()
        column[last[last >= 0]] = value
        swept = attrs.evolve(waiting, updates=waiting.updates.assign(**{name: column}))
        risks.append(chances_now(model, swept)["death_without_transplant"])
    assert np.diff(risks, axis=0).min() > -1e-9
    assert risks[-1].mean() >= risks[0].mean()


@pytest.mark.parametrize(("name", "values"), [*SWEEPS.items(), ("sodium", [145, 150, 165])])
def test_nor_does_a_worse_past(registry, name, values):
    _, model, waiting = registry
    last = last_recorded(waiting.updates, name, *spans(waiting))
    earlier = ~np.isnan(waiting.updates[name])
    earlier[last[last >= 0]] = False
    risks = []
    for value in values:
        updates = waiting.updates.assign(**{name: np.where(earlier, value, waiting.updates[name])})
        risks.append(chances_now(model, attrs.evolve(waiting, updates=updates)))
    assert np.diff([each["death_without_transplant"] for each in risks], axis=0).min() > -1e-9


@pytest.mark.parametrize(("name", "change"), [("karnofsky", -10), ("bilirubin", 0.1)])
def test_nor_does_a_new_result_that_is_a_little_worse(registry, name, change):
    _, model, waiting = registry
    rows, today = np.arange(len(waiting)), np.full(len(waiting), UNTIL, DATE)
    state = features_on(waiting, rows, today)
    added = Table({"listing": rows, "date": today, name: state[name] + change})
    updates = Table.concat([waiting.updates, added])
    later = attrs.evolve(waiting, updates=updates.take(updates["listing"].argsort(kind="stable")))
    before, after = (chances_now(model, h)["death_without_transplant"] for h in (waiting, later))
    drawn_together = np.ptp([state[f"{lab}_age"] for lab in LABS], axis=0) == 0
    assert (after - before)[drawn_together].min() > -1e-9


def test_earlier_labs_change_a_forecast_and_other_candidates_do_not(registry):
    _, model, waiting = registry
    together = chances_now(model, waiting)
    longest = np.diff(waiting.first_update).argmax()
    alone = chances_now(model, waiting.take([longest]))
    for name, chances in together.items():
        assert_allclose(alone[name][0], chances[longest], atol=1e-12)

    features = features_on(waiting, np.array([longest]), np.array([UNTIL], DATE), model.features)
    other_past = features.assign(**{name: features[name] + 0.3 for name in SEQUENCE})
    assert model.incidence(other_past, [91])[0, 1] != model.incidence(features, [91])[0, 1]


def test_a_pending_transplant_is_forecast_as_if_active(registry):
    _, model, waiting = registry
    one = waiting.take([0])
    pause = {"listing": np.zeros(1, int), "date": np.array([UNTIL], DATE), "active": np.zeros(1)}

    def transplant(**more):
        updates = Table.concat([one.updates, Table(pause | more)])
        return chances_now(model, attrs.evolve(one, updates=updates))["transplant"][0, 0]

    assert transplant(announces_outcome=np.ones(1)) == transplant(active=np.ones(1))
    assert transplant() < 0.5 * transplant(active=np.ones(1))


def test_death_without_a_transplant_has_a_range_around_it(registry):
    _, model, waiting = registry
    features = features_now(model, waiting)
    risk = model.chances(features, [365])["death_without_transplant"]
    samples = model.posterior_chances(features, [365])["death_without_transplant"]
    low, high = np.quantile(samples, [0.05, 0.95], axis=1)
    assert ((low < risk) & (risk < high)).all()


def candidates(labs, drawn_days_ago=0, **facts):
    """Men of 55 who were listed 400 days ago. Every value has an entry for each of them."""
    count, today = len(next(iter(labs.values()))), np.datetime64(UNTIL)
    names = np.arange(count).astype(str).astype(TEXT)
    listings = {"source": names, "listing_id": names, "sex": np.full(count, "M", TEXT)}
    listings |= {"listed_on": np.full(count, today - 400), "age": np.full(count, 55.0)}
    usual = {"bilirubin": 3, "inr": 1.5, "creatinine": 1, "sodium": 138, "albumin": 3, "active": 1}
    updates = {name: np.full(count, value, float) for name, value in (usual | labs).items()}
    updates |= {"listing": np.arange(count), "date": np.full(count, today - drawn_days_ago)}
    return History(Table(listings | facts), Table(updates))


@pytest.fixture(scope="module")
def small_centre():
    history = history_of(waitlist.simulate(300, seed=1, until=UNTIL).extract)
    return history, trained_on(history)


def test_a_high_score_says_less_when_its_labs_are_a_year_old(small_centre, registry):
    labs = {"bilirubin": [18, 18], "inr": [2.6, 2.6], "creatinine": [2.2, 2.2]}
    for model in (small_centre[1], registry[1]):
        chances = chances_now(model, candidates(labs, drawn_days_ago=np.array([0, 365])))
        for name in ("transplant", "death_without_transplant"):
            fresh, stale = chances[name][:, 1]
            assert stale < 0.95 * fresh


def test_status_1_brings_an_organ_within_days_even_where_nobody_has_had_it(small_centre):
    history, _ = small_centre
    never = history.updates.assign(status_1=np.zeros(len(history.updates)))
    model = trained_on(attrs.evolve(history, updates=never))
    chances = chances_now(model, candidates({"status_1": [0, 1]}))
    usual, urgent = chances["transplant"][:, 0]
    assert usual < 0.05 < 0.4 < urgent
    usual, urgent = chances["death_without_transplant"][:, 0]
    assert urgent > 1.5 * usual


def test_an_age_far_beyond_the_oldest_patients_is_flagged(small_centre, registry):
    people = candidates({"inr": [2, 2]}, age=np.array([95.0, 65]))
    for model in (small_centre[1], registry[1]):
        oldest, usual = model.flags(features_now(model, people))
        assert "outside the training range: age" in oldest
        assert "range: age" not in usual


def test_a_child_is_flagged_under_a_model_of_adults(small_centre):
    _, model = small_centre
    people = candidates({"inr": [2, 2]}, age=np.array([0.5, 55]))
    infant, adult = model.flags(features_now(model, people))
    assert infant.startswith("not to be trusted: the model was not trained on children")
    assert "trusted" not in adult


@pytest.mark.parametrize("name", ["default", "cox"])
def test_the_order_of_the_listings_changes_no_model(small_centre, name):
    history = small_centre[0].take(slice(150))
    listing = len(history) - 1 - history.updates["listing"]
    updates = history.updates.assign(listing=listing).take(listing.argsort(kind="stable"))
    backwards = History(history.listings.take(slice(None, None, -1)), updates)
    assert trained_on(history, model=name).saved() == trained_on(backwards, model=name).saved()


@pytest.mark.parametrize(
    ("lab", "values", "factors", "chance", "later"),
    [("sodium", [138, 153], (5, 5), 0.262, 0.262), ("bilirubin", [3, 25], (40, 1), 0.569, 0.059)],
    ids=["a high sodium", "deaths that come early"],
)
def test_a_risk_is_learned_from_labs_at_listing_only(lab, values, factors, chance, later):
    # Death is 1 in 1,500 a day. The second value multiplies that by one factor for 30 days, and by
    # the other afterwards. By day 91 the chances are 1 - exp(-(91, or 455, or 1261) / 1500).
    rng, count = np.random.default_rng(0), 700
    marked = rng.random(count) < 0.15
    early, late = (rng.exponential(1500 / np.where(marked, factor, 1)) for factor in factors)
    days = np.ceil(np.where(early < 30, early, 30 + late)).astype(int)
    history = candidates(
        {lab: np.take(values, marked)},
        drawn_days_ago=400,
        followed_until=np.full(count, UNTIL, DATE),
        removed_on=np.datetime64(UNTIL) - 400 + days,
        outcome=np.full(count, "death", TEXT),
    )
    model = trained_on(history)
    risk = model.incidence(listing_rows(history).features(model.features), [91])[:, 0, 0]
    assert_allclose(
        [risk[~marked].mean(), risk[marked].mean()], [0.059, chance], atol=0.03, rtol=0.1
    )
    # Whoever has outlived the first weeks has only the second factor left.
    rows, on = np.flatnonzero(marked), history.listings["listed_on"][marked] + 90
    risk = model.incidence(features_on(history, rows, on, model.features), [91])[:, 0, 0]
    assert risk.mean() == pytest.approx(later, abs=0.09)


def test_kept_labs_count_with_few_deaths():
    # 640 listings and about 70 deaths. Four of 20 kept labs reflect a cause that MELD misses.
    rng, count = np.random.default_rng(0), 3000
    liver, hidden = rng.standard_normal((2, count))
    labs = {"bilirubin": np.exp(1 + 0.8 * liver), "inr": 1 + np.exp(0.5 * liver - 0.7)}
    own = {f"lab{n}": rng.normal(hidden * (n < 4), 1) for n in range(20)}
    death, end = rng.exponential(5000 * np.exp(-0.6 * (liver + hidden))), rng.uniform(1, 900, count)
    listed = np.full(count, "2015-01-01", DATE)
    listings = {
        "source": np.full(count, "a", object),
        "listing_id": np.arange(count).astype(str).astype(object),
        "listed_on": listed,
        "followed_until": listed + 900,
        "removed_on": listed + np.ceil(np.minimum(death, end)).astype(int),
        "outcome": np.where(death < end, "death", "censored").astype(object),
    }

    def auc(columns):
        updates = Table({"listing": np.arange(count), "date": listed, **columns})
        history = History(Table(listings), updates)
        model, rows = trained_on(history.take(slice(640))), listing_rows(history)
        rows = rows.take(slice(640, None))
        risk = model.incidence(rows.features(model.features), [365])[:, 0, 0]
        return waitlist.metrics.auc(rows.days, rows.cause, risk, 365)

    assert auc(labs | own) > auc(labs) + 0.02


def test_a_state_that_training_never_saw_is_flagged_though_its_effect_is_known():
    rows = Table({"status_1": np.zeros(20), "active": np.ones(20)})
    encoding = Encoding.fit(rows, np.arange(20), dict.fromkeys(rows.names, (0.0, 1.0)))
    asked = Table({"status_1": np.array([0.0, 1, 0]), "active": np.array([1.0, 1, 0])})
    assert encoding.flags(asked).tolist() == [
        "",
        "outside the training range: status_1",
        "outside the training range: active",
    ]
