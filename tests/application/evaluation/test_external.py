"""A stored model meets a list that is not like its own."""

import attrs
import numpy as np
import pytest

import waitlist
from waitlist.application.evaluation.designs import external_validation
from waitlist.application.training.plan import TrainingPlan
from waitlist.domain.table import Table
from waitlist.record.unstored import history_of
from waitlist_adapters.exports.score_files import save_scores
from waitlist_adapters.reporting.html import environment

SMALL = {"rows": "listing", "days": [91], "bootstrap": 0, "scores": "meld3"}


@pytest.fixture(scope="module")
def trained(simulated, tmp_path_factory):
    with waitlist.connect(tmp_path_factory.mktemp("trained") / "centre.db") as centre:
        centre.ingest(simulated(300, seed=1, centres=2))
        centre.train("cox", rows="listing")
        yield centre


@pytest.fixture(scope="module")
def other(simulated):
    return simulated(60, seed=2, centres=2)


def notes(found):
    worded = environment().get_template("evaluation/caveats.html").module.worded
    return [str(worded(caveat)) for caveat in found.caveats]


def relabelled(extract):
    centres = "other " + extract.listings["centre"]
    return attrs.evolve(extract, listings=extract.listings.assign(centre=centres))


def test_a_centre_label_carries_over_only_within_its_source(trained, other):
    loaded, plan = trained.workspace.models.current(), TrainingPlan(rows="listing")
    trials = [
        external_validation(loaded, history_of(each), plan, cohort=None, home=trained.history())
        for each in (other, attrs.evolve(other, source="elsewhere"), relabelled(other))
    ]
    same, apart, renamed = (loaded.model.incidence(each.features, [91]).sum() for each in trials)
    assert same != apart == renamed
    assert ["same centres" in " ".join(notes(each)) for each in trials] == [True, False, False]
    assert "as a national registry would" in notes(trials[1])[-1]


def test_a_patient_trained_on_under_another_listing_is_not_tested(simulated, tmp_path):
    (rest := tmp_path / "rest.toml").write_text('[[rules]]\nname="rest"\ndrop={centre="C2"}')
    (one := tmp_path / "one.toml").write_text('[[rules]]\nname="one"\nkeep={centre="C2"}')
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(simulated(400, seed=1, centres=2))
        centre.train("meld3", rows="listing", cohort=rest)
        found = centre.evaluate(external=centre, cohort=one, **SMALL)
        listings = centre.listings().to_pandas()
    training_rows, held = (set(listings.patient_id[listings.centre == c]) for c in ("C1", "C2"))
    assert training_rows & held
    assert set(found.forecasts["patient_id"]) == held - training_rows
    assert [each.kind for each in found.caveats] == ["seen", "rival missing"]


def test_listings_are_known_again_after_their_weights_were_updated(trained, simulated):
    extract = simulated(300, seed=1, centres=2)
    heavier = extract.listings.assign(weight_kg=extract.listings["weight_kg"] + 1)
    with pytest.raises(waitlist.InvalidValue, match="trained on these very listings"):
        trained.evaluate(external=attrs.evolve(extract, listings=heavier), **SMALL)


def test_inputs_that_the_list_lacks_are_named_and_have_no_effect_curve(trained, other, tmp_path):
    listings = other.listings.select(["listing_id", "listed_on", "removed_on", "outcome"])
    bare = attrs.evolve(other, listings=listings, updates=Table())
    found = trained.evaluate(tmp_path, external=bare, **SMALL)
    assert "bilirubin" in notes(found)[0]
    assert "MELD 3.0 is missing for every forecast, so it is not measured." in notes(found)
    assert "bilirubin" not in [row["feature"] for row in found.effects]
    assert "so imputed" in (tmp_path / "index.html").read_text()


@pytest.mark.usefixtures("blank_charts")
def test_a_simulated_score_on_a_real_list_is_measured_and_pointed_out(simulated, tmp_path):
    with waitlist.connect(tmp_path / "made_up.db") as made_up:
        made_up.ingest(simulated(900, seed=1))
        study = made_up.study_meld3(variables=["bilirubin", "inr"])
        save_scores({"mine": study.score}, tmp_path)
        own = made_up.evaluate(
            models="meld3", folds=2, **SMALL | {"scores": tmp_path / "mine.toml"}
        )
    assert "If the score mine was derived from these listings" in notes(own)[-1]
    with waitlist.connect(tmp_path / "real.db") as real:
        real.ingest(attrs.evolve(simulated(150, seed=2), simulated=False))
        found = real.evaluate(models="meld3", folds=2, **SMALL | {"scores": tmp_path / "mine.toml"})
        replay = real.allocate(tmp_path / "mine.toml", replications=1)
    assert found.figure("mine", "auc", 91).estimate > 0.5
    assert "The score mine was derived from simulated listings." in notes(found)
    assert "mine was derived from simulated candidates, and these are real." in replay.warnings


@pytest.mark.usefixtures("blank_charts")
def test_cross_validation_says_that_it_does_not_test_an_imported_model(trained, other, tmp_path):
    trained.export_model(tmp_path / "model.safetensors")
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(other)
        centre.import_model(tmp_path / "model.safetensors")
        assert notes(centre.evaluate(folds=2, **SMALL))[0].startswith("Model 1 was imported.")


def test_a_horizon_past_five_years_is_measured_where_follow_up_reaches_it(simulated, tmp_path):
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(simulated(300, seed=1, years=12, transplant_rate=0.2))
        found = centre.evaluate(models="meld3", folds=2, **SMALL | {"days": [2000]})
    assert np.isfinite(found.figure("meld3_fitted", "brier", 2000).estimate)
