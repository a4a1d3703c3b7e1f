"""`train` and `models`, on real SQLite files."""

from datetime import date

import attrs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import waitlist

UNTIL = date(2021, 3, 2)
RECENT = waitlist.SimulationSettings(years=1.5)


@pytest.fixture(scope="module")
def extract():
    return waitlist.simulate(300, seed=4, until=UNTIL).extract


@pytest.fixture
def db(tmp_path, extract):
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(extract)
    return tmp_path / "centre.db"


def test_the_card_compares_the_model_with_meld_on_held_out_patients(cli, trained_db):
    card = cli("models", "show", "--db", trained_db, "--format", "json").rows
    assert (card["causes"], card["simulated"], card["trained_until"]) == (4, True, "2021-03-02")
    assert "race" not in card["features"]
    assert 400 <= card["validation"]["patients"] < card["data"]["patients"] / 2
    transplant = card["validation"]["figures"][2]
    assert (transplant["outcome"], transplant["day"]) == ("transplant", 91)
    assert transplant["auc"] > transplant["meld3_auc"] > 0.6
    assert transplant["brier"] < transplant["meld3_brier"] < transplant["no_model_brier"]
    assert "beside MELD 3.0 alone" in cli("models", "show", "--db", trained_db).stdout


def test_options_reach_the_card_and_an_earlier_model_can_be_used_again(cli, db):
    assert "Model 1" in cli("train", "--db", db, "--rows", "listing", "--model", "meld3").stdout
    options = "--rows listing --until 2019-12-31 --horizon 200 --seed 3 --set caution=2"
    card = cli("train", "--db", db, *options.split(), "--format", "json").rows
    assert (card["trained_until"], card["horizon"], card["seed"]) == ("2019-12-31", 200, 3)
    assert card["settings"] == {"caution": 2}
    assert card["data"]["rows"] == card["data"]["listings"] < 300

    assert cli("models", "use", 1, "--db", db).exit_code == 0
    listed = cli("models", "list", "--db", db, "--format", "json").rows
    assert [(m["model"], m["current"]) for m in listed] == [("meld3", True), ("default", False)]


def test_too_few_events_are_refused_with_the_number_needed(cli, samples, tmp_path):
    cli("ingest", samples / "centre", "--db", tmp_path / "small.db")
    result = cli("train", "--db", tmp_path / "small.db")
    assert result.exit_code == 1
    assert "at least 20 deaths or transplants, and these listings have 12" in result.stderr
    assert cli("models", "list", "--db", tmp_path / "small.db", "--format", "json").rows == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --horizon 4000", "horizon must be from 1 to 3653"),
        ("train --model magic", "no model named 'magic'"),
        ("train --until 1990-01-01", "no listings to train on"),
        ("models show", "no model yet"),
        ("models use 7", "7"),
        ("models import nowhere.safetensors", "nowhere.safetensors"),
    ],
)
def test_a_bad_request_is_refused_with_its_reason(cli, db, arguments, message):
    result = cli(*arguments.split(), "--db", db)
    assert result.exit_code == 1
    assert message in result.stderr


def test_a_stored_model_that_is_not_current_is_not_called_missing(cli, db):
    cli("train", "--db", db, "--rows", "listing", "--model", "meld3", "--no-current")
    result = cli("recalibrate", "--db", db)
    assert result.exit_code == 1
    assert "no stored model is current" in result.stderr


def test_an_exported_model_forecasts_the_same_in_another_database(cli, trained_db, db, tmp_path):
    file = tmp_path / "national.safetensors"
    assert cli("models", "export", file, "--db", trained_db).exit_code == 0
    assert cli("models", "import", file, "--db", db).exit_code == 0
    simulated = waitlist.simulate(60, seed=9, until=UNTIL)
    waiting = simulated.extract.listings.take(simulated.waiting)
    updates = simulated.extract.updates
    updates = updates.take(np.isin(updates["listing_id"], waiting["listing_id"]))
    candidates = attrs.evolve(simulated.extract, listings=waiting, updates=updates)
    with waitlist.connect(trained_db) as there, waitlist.connect(db) as here:
        assert here.model().card.validation == there.model().card.validation
        theirs, ours = (centre.forecast(candidates, on=UNTIL) for centre in (there, here))
    assert len(ours)
    assert_array_equal(ours["death_91"], theirs["death_91"])


def test_a_model_from_fit_cannot_be_imported(cli, db, cohort, tmp_path):
    waitlist.fit(*cohort).save(tmp_path / "model")
    assert "has no model card" in cli("models", "import", tmp_path / "model", "--db", db).stderr


def test_a_list_with_only_a_kept_lab_trains_and_scores_one_who_lacks_it(extract, tmp_path):
    listings = extract.listings.select(["listing_id", "listed_on", "removed_on", "outcome"])
    lacking = listings["listing_id"][np.isnat(listings["removed_on"])][0]
    updates = extract.updates.select(["listing_id", "date"]).assign(protime=extract.updates["inr"])
    updates = updates.take(updates["listing_id"] != lacking)
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(attrs.evolve(extract, listings=listings, updates=updates))
        card = centre.train().card
        alone, everyone = centre.score([lacking], on=UNTIL), centre.score(on=UNTIL)
    assert {"protime", "protime_trend"} <= set(card.features)
    assert card.validation["figures"][0]["meld3_auc"] is None
    assert "imputed: protime" in alone["flags"][0]
    assert alone["death_91"] == pytest.approx(
        everyone["death_91"][everyone["listing_id"] == lacking]
    )


def with_outcomes(extract, **changed):
    outcome = extract.listings["outcome"]
    outcome = np.array([changed.get(each, each) for each in outcome], dtype=object)
    return attrs.evolve(extract, listings=extract.listings.assign(outcome=outcome))


def test_a_centre_with_no_deaths_starts_from_the_published_hazard(tmp_path):
    extract = waitlist.simulate(50, seed=2, until=UNTIL, settings=RECENT).extract
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(with_outcomes(extract, death="censored", too_sick="censored"))
        with pytest.raises(waitlist.TooFewEvents, match="at least 10 deaths and 20"):
            centre.train("cox")
        assert centre.train().card.data["deaths"] == 0
        run = centre.score(on=UNTIL, days=[90])
        sicker = [
            centre.what_if(run["listing_id"][0], on=UNTIL, days=[90], inr=inr, creatinine=3)
            for inr in (2, 3, 4)
        ]
    risks = [rows["death_without_transplant_90"][1] for rows in sicker]
    assert np.diff(np.log(risks)).min() > 0.25  # beyond any score that this list has seen
    ratio = run["death_without_transplant_90"] / waitlist.meld3_mortality(run["meld3"])
    assert 0.3 < np.nanmedian(ratio) < 1.2


def test_an_outcome_that_training_never_saw_has_no_column(extract, tmp_path):
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(with_outcomes(extract, other="censored", improved="censored"))
        centre.train("meld3")
        run = centre.score(on=UNTIL, days=[91])
        assert centre.replay(run).ok
    assert "other_91" not in run
    assert run["death_91"] + run["transplant_91"] + run["waiting_91"] == pytest.approx(1)


def test_the_cards_figures_have_intervals_and_the_events_within_each_horizon(trained_db):
    with waitlist.connect(trained_db) as centre:
        soon, later, *_ = centre.model().card.validation["figures"]
    assert soon["events"] < later["events"] < later["rows"]
    assert soon["events"] / soon["rows"] == pytest.approx(soon["observed"], rel=0.6)
    for name in ("auc", "meld3_auc", "brier", "observed"):
        assert soon[f"{name}_low"] < soon[name] < soon[f"{name}_high"]


def test_predictors_are_the_only_features_and_race_cannot_be_one(cli, db):
    chosen = ["bilirubin", "age", "blood_type"]
    card = cli("train", "--db", db, "--predictors", ",".join(chosen), "--format", "json").rows
    assert card["features"] == card["data"]["predictors"] == chosen
    for name in ("race", "listing_id", "name", "bilirubine"):
        assert (
            f"'{name}' cannot be a predictor"
            in cli("train", "--db", db, "--predictors", name).stderr
        )


def test_a_model_knows_which_listings_it_saw_until_it_is_exported(db, tmp_path):
    with waitlist.connect(db) as centre:
        card = centre.train("meld3", until=date(2018, 1, 1)).card
        listings = centre.history().listings
        centre.export_model(tmp_path / "model")
        imported = centre.import_model(tmp_path / "model").card
    assert_array_equal(card.saw(listings["key"]), listings["listed_on"] <= date(2018, 1, 1))
    assert not imported.saw(listings["key"]).any()


def test_a_new_model_is_compared_with_the_current_one_and_need_not_replace_it(cli, db, tmp_path):
    assert "comparison" not in cli("train", "--db", db, "--model", "meld3", "--format", "json").rows
    card = cli("train", "--db", db, "--model", "meld", "--no-current", "--format", "json").rows
    with waitlist.connect(db) as centre:
        old = centre.score(on=UNTIL, days=[91])
        centre.export_model(tmp_path / "model")
        centre.use_model(2)
        new = centre.score(on=UNTIL, days=[91])
    assert (card["current"], set(old["model_id"])) == (False, {1})

    death = card["comparison"]["summary"][0]
    assert death["mean_before"] == pytest.approx(old["death_91"].mean())
    sizes = abs(new["death_91"] - old["death_91"])
    assert death["mean_absolute_change"] == pytest.approx(sizes.mean())
    assert death["largest_change"] == pytest.approx(sizes.max())
    change = np.maximum(*(abs(new[name] - old[name]) for name in ("death_91", "transplant_91")))
    assert card["comparison"]["moved"][0]["listing_id"] == old["listing_id"][change.argmax()]

    said = cli("models", "import", tmp_path / "model", "--no-current", "--db", db)
    assert "Model 3 against model 2" in said.stdout
    assert old["listing_id"][change.argmax()] in said.stdout
    assert "not current" in said.stderr
    assert "No forecast changes" in cli("models", "compare", 3, "--against", 1, "--db", db).stdout


def test_a_simulated_model_is_not_imported_among_real_listings(trained_db, extract, tmp_path):
    with waitlist.connect(trained_db) as there, waitlist.connect(tmp_path / "real.db") as here:
        there.export_model(tmp_path / "model")
        here.ingest(attrs.evolve(extract, simulated=False))
        with pytest.raises(waitlist.InvalidValue, match="trained on simulated listings"):
            here.import_model(tmp_path / "model")
        assert not len(here.models())
