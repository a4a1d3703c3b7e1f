"""`benefit` on real databases, from learning life after transplant to the audit."""

import shutil

import attrs
import numpy as np
import pytest
from pytest import approx

import waitlist
from tests.fixtures.economies import ADDITIVE
from tests.fixtures.review import LAST_DAY
from waitlist.application.training.after_transplant import with_life_after_transplant
from waitlist.domain.after_transplant import at_operation, transplants
from waitlist.domain.errors import InvalidValue, NotFound, TooFewEvents
from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.models import after_transplant_of
from waitlist.record.unstored import history_of
from waitlist_adapters.models.after_transplant.terms import TERMS
from waitlist_adapters.models.backends import ModelBackends

GAINS = [
    "alive_transplanted",
    "alive_waiting",
    "days_gained",
    "days_gained_low",
    "days_gained_high",
]


def simulate(listings, seed=0, **world):
    settings = waitlist.SimulationSettings(centres=1, **world)
    return waitlist.simulate(listings, seed=seed, until=LAST_DAY, settings=settings)


def trained(extract, path=":memory:"):
    centre = waitlist.connect(path)
    centre.ingest(extract)
    centre.train(settings=ADDITIVE)
    return centre


def test_the_command_gives_both_courses_and_its_run_replays(cli, steady, steady_db):
    rows = cli("benefit", "--days", 730, "--db", steady_db, "--format", "json").rows

    assert len(rows) == len(steady.waiting())
    for row in rows:
        assert row["days_gained_low"] < row["days_gained"] < row["days_gained_high"]
        assert 0 < row["alive_waiting"] < 1 and 0 < row["alive_transplanted"] < 1
        assert 730 * row["alive_waiting"] < row["days_alive_waiting"] < 730
    run, one = rows[0]["run_id"], rows[0]["listing_id"]
    steady.update(one, creatinine=4)
    assert steady.replay(run).ok and steady.verify().ok
    (stored,) = (each for each in steady.audit(one) if each["run_id"] == run)
    assert [stored[name] for name in GAINS] == [rows[0][name] for name in GAINS]


def test_a_replay_recomputes_the_gain(steady, monkeypatch):
    run = steady.benefit(steady.waiting()["listing_id"][:2], donor="deceased", dcd=True)
    assert steady.replay(run).ok

    monkeypatch.setattr("waitlist.survival.two_courses._STEPS", 5)
    assert not steady.replay(run).ok


def test_erasing_a_patient_erases_their_gain(steady):
    run = steady.benefit()
    steady.erase(steady.patient(run["listing_id"][0]).patient_id)

    assert run["listing_id"][0] not in steady.run(run.id)["listing_id"]
    assert steady.replay(run).ok and steady.verify().ok


def test_a_gain_is_the_same_alone_in_the_list_on_the_worklist_and_on_the_page(steady):
    everyone, listed = steady.benefit(), steady.worklist()
    name = listed["listing_id"][0]
    (among_all,) = everyone.take(everyone["listing_id"] == name)

    for (alone,) in (steady.benefit(name), steady.candidate(name).benefit):
        assert [alone[n] for n in GAINS] == approx([among_all[n] for n in GAINS], abs=1e-7)
    assert listed["days_gained"][0] == approx(among_all["days_gained"])
    assert listed["run_id"][0] != everyone.id  # the night's run is still the list's


def test_a_worse_donor_gains_less_and_leaves_waiting_as_it_was(steady):
    young = steady.benefit(donor="deceased", donor_age=25)
    old = steady.benefit(donor="deceased", donor_age=95, dcd=True)

    assert (old["days_gained"] < young["days_gained"]).all()
    assert old["alive_waiting"] == approx(young["alive_waiting"])
    assert all("so high a donor's age" in flags for flags in old["flags"])
    assert not any("donor's age" in flags for flags in young["flags"])


def test_a_later_transplant_finds_a_well_candidate_sicker(steady):
    after = after_transplant_of(steady.workspace.model(None).model)
    history = steady.history()
    rows = at_operation(history, transplants(history))
    rows = rows.take(rows["urgency_points"] < 13)
    rows = rows.drop("living_donor", "donor_age", "dcd")

    now, later = after.rates(rows, np.array([730.0]))
    assert later[:, 0].mean(axis=1)[:, 0].mean() > 1.1 * now[:, 0].mean()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"days": 0}, "whole numbers from 1"),
        ({"days": 3000}, "day 3000 is beyond"),
        ({"donor": "split"}, "living or deceased"),
        ({"dcd": True}, "only a deceased donor"),
        ({"donor_age": 150}, "within 0-110 years"),
        ({"donor_age": "old"}, "must be a number"),
    ],
)
def test_an_impossible_question_is_refused_and_stores_nothing(steady, asked, message):
    head = steady.verify().head
    with pytest.raises(InvalidValue, match=message):
        steady.benefit(**asked)
    assert steady.verify().head == head


def test_with_no_model_it_is_refused(untrained):
    with pytest.raises(NotFound, match="no model yet"):
        untrained.benefit()


@pytest.fixture(scope="module")
def small():
    return simulate(100).extract


@pytest.fixture(scope="module")
def unfollowed(small, tmp_path_factory):
    """A centre that knows of its recipients' deaths, but not when the others were last seen."""
    path = tmp_path_factory.mktemp("unfollowed") / "list.db"
    listings = small.listings.drop("last_seen_on")
    trained(attrs.evolve(small, listings=listings), path).close()
    return path


def test_deaths_without_contacts_are_refused_with_the_reason(cli, unfollowed):
    refused = cli("benefit", "--db", unfollowed)

    assert refused.exit_code == 1
    assert "most living recipients have no last_seen_on" in refused.stderr


@pytest.mark.parametrize(
    ("listings", "lacking", "why"),
    [(300, "died_on", "deaths seem not to be recorded"), (20, "", "fewer than 20 recipients")],
)
def test_too_little_is_learned_from_contacts_without_deaths_or_from_a_handful(
    listings, lacking, why
):
    history = history_of(simulate(listings).extract)
    history = attrs.evolve(history, listings=history.listings.drop(lacking))

    assert why in with_life_after_transplant(ModelBackends(), None, history, (), 0)[1]["refused"]


def test_another_centres_file_gives_what_this_one_lacks(steady, unfollowed, tmp_path):
    steady.export_model(tmp_path / "other.safetensors")
    with waitlist.connect(shutil.copy(unfollowed, tmp_path)) as centre:
        with pytest.raises(TooFewEvents):
            centre.benefit()
        note = centre.pool(tmp_path / "other.safetensors").card.data["after_transplant"]
        pooled = centre.benefit(days=365)["alive_transplanted"]
        centre.import_model(tmp_path / "other.safetensors")
        theirs = centre.benefit(days=365)["alive_transplanted"]

    assert note["recipients"] == 0
    assert (
        note["pooled_recipients"] == steady.model_card().card.data["after_transplant"]["recipients"]
    )
    assert pooled == approx(theirs, abs=0.03)


@pytest.fixture(scope="module")
def recipients():
    history = history_of(simulate(3000).extract)
    return at_operation(history, transplants(history))


def learn(rows, rate, seed=0, sources=()):
    """The model of recipients who die at a constant `rate` a day, and are followed for 3 years."""
    lived = np.ceil(np.random.default_rng(seed).exponential(1 / rate, len(rows))).astype(int)
    seen = TrainingRows(inputs=rows, days=lived.clip(max=1096), cause=(lived <= 1096).astype(int))
    return ModelBackends().train_after_transplant(seen, None, sources=sources)


def test_many_deaths_overrule_the_published_survival_and_give_the_true_effect(recipients):
    model = learn(recipients, 0.001 * 2 ** recipients["dcd"])

    brain, circulatory = (
        model.cumulative_hazard(recipients.assign(dcd=np.full(len(recipients), dcd)), [30, 1096])
        for dcd in (0.0, 1.0)
    )
    assert brain.mean(axis=0) == approx([0.03, 1.096], rel=0.2)
    assert (circulatory / brain)[:, 1].mean() == approx(2, rel=0.25)


def test_a_few_recipients_lean_on_published_survival_and_share_nothing(recipients):
    few = recipients.take(slice(20))
    model = learn(few, np.r_[0.1, np.full(19, 1e-9)])

    # 1 of 20 died within a year, and the published share is 10.1%.
    assert 0.05 < np.mean(-np.expm1(-model.cumulative_hazard(few, [365]))) < 0.12
    assert not model.score.any() and not model.information.any()


def test_a_trait_of_a_few_recipients_is_in_no_summary_and_is_flagged(recipients):
    rows = recipients.assign(dcd=(np.arange(len(recipients)) < 4).astype(float))
    model, place = learn(rows, 0.0005), list(TERMS).index("dcd")

    assert not model.information[place].any() and model.score[place] == 0
    assert "few or none had a DCD donor" in model.flags(rows.take(slice(1)))[0]


def test_pooled_summaries_come_near_to_all_the_rows(recipients):
    rate = 0.0002 * np.exp(0.6 * recipients["dcd"] - 0.5 * (recipients["female"] - 0.4))
    parts = np.array_split(np.arange(len(recipients)), 10)
    own, *others = (learn(recipients.take(p), rate[p], seed) for seed, p in enumerate(parts))
    pooled = learn(recipients.take(parts[0]), rate[parts[0]], sources=others)

    def error(model):
        return np.mean(np.log(model.cumulative_hazard(recipients, [1096])[:, 0] / 1096 / rate) ** 2)

    assert error(pooled) < 0.6 * error(own)


def test_the_gain_is_near_the_truth(steady):
    gained = steady.benefit(days=365, donor_age=37)["days_gained"]
    truth = simulate(1000, centre_effect=0, years=4).days_gained_at_end(365, paths=30)

    assert gained.mean() == approx(truth.mean(), abs=8)
    assert np.corrcoef(gained, truth)[0, 1] > 0.5


def test_no_gain_is_found_where_a_transplant_does_nothing():
    with trained(simulate(600, years=4, sham_transplants=True).extract) as centre:
        none = centre.benefit(on=LAST_DAY, days=365)

    assert np.mean(none["days_gained_low"] > 0) < 0.1
    assert none["days_gained"].mean() < 5
