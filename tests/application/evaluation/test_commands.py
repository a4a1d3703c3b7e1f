"""`evaluate` and `recalibrate`, from a real database to their output."""

import json
from datetime import date

import attrs
import numpy as np
import pytest
from pytest import approx

import waitlist
from waitlist_adapters.exports.layouts import write_extract

SMALL = {"rows": "listing", "days": [91], "folds": 2, "bootstrap": 100, "scores": ["meld3"]}


@pytest.fixture(scope="module")
def registry(simulated, tmp_path_factory):
    """A store with a trained model, and that model as a file."""
    folder = tmp_path_factory.mktemp("registry")
    with waitlist.connect(folder / "registry.db") as centre:
        centre.ingest(simulated(500, seed=1))
        centre.train("meld3", horizon=400)  # a model of one score trains in a moment
        centre.export_model(folder / "model.safetensors")
    return folder / "registry.db", folder / "model.safetensors"


@pytest.fixture
def centre(tmp_path):
    with waitlist.connect(tmp_path / "centre.db") as opened:
        yield opened


def test_evaluate_cross_validates_the_current_kind_of_model_and_writes_a_page(
    cli, registry, tmp_path
):
    ran = cli(
        *("evaluate", "--db", registry[0], "--out", tmp_path, "--format", "json"),
        *("--rows", "listing", "--folds", 2, "--days", "91,5000"),
    )
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["method"], results["models"]) == ("cross-validation", ["meld3_fitted"])
    assert results["figures"] == ran.rows
    assert {row["subgroup"] for row in ran.rows} == {
        *("all", "sex", "age", "race", "diagnosis", "blood_type", "era")
    }
    assert "Day 5000 is left out" in ran.stderr
    assert {row["feature"] for row in results["importance"]} == {
        *("bilirubin", "inr", "creatinine", "sodium", "albumin", "dialysis", "female")
    }
    assert "Simulated data" in (tmp_path / "index.html").read_text()


def test_a_backtest_starts_on_the_day_asked_for_and_retrains_halfway(registry):
    with waitlist.connect(registry[0]) as stored:
        found = stored.evaluate(backtest="2020-03-01", **SMALL)
    # Thirteen days, 30 apart, fit before the list ends. The first model takes seven.
    assert found.retrained_on == (date(2020, 3, 1), date(2020, 9, 27))
    assert (found.data["first_day"], found.data["last_day"]) == (
        date(2020, 3, 1),
        date(2021, 2, 24),
    )


def test_external_files_and_an_external_database_agree(cli, registry, simulated, centre, tmp_path):
    other = simulated(150, seed=2)
    centre.ingest(other)
    write_extract(other, tmp_path / "files")
    with waitlist.connect(registry[0]) as stored:
        from_files = stored.evaluate(external=tmp_path / "files", **SMALL)
    ran = cli(
        *("evaluate", "--db", registry[0], "--external", tmp_path / "centre.db"),
        *("--out", tmp_path / "out", "--rows", "listing", "--days", 91, "--format", "json"),
    )
    brier = next(row for row in ran.rows if row["metric"] == "brier")
    assert (brier["model"], brier["rows"]) == ("model 1", 150)
    assert brier["estimate"] == approx(from_files.figure("model 1", "brier", 91).estimate)


def test_a_models_own_training_listings_are_no_external_test(cli, registry, tmp_path):
    ran = cli("evaluate", "--db", registry[0], "--external", registry[0], "--out", tmp_path / "out")
    assert ran.exit_code == 1
    assert "trained on these very listings" in ran.stderr
    assert not (tmp_path / "out").exists()


def test_a_simulated_model_is_not_tested_on_or_fitted_to_real_candidates(
    registry, simulated, centre
):
    centre.ingest(attrs.evolve(simulated(100, seed=2), simulated=False))
    centre.import_model(registry[1])
    for use in (centre.recalibrate, lambda: centre.evaluate(external=centre)):
        with pytest.raises(waitlist.InvalidValue, match="trained on simulated listings"):
            use()


def test_forecasts_made_elsewhere_are_rivals(simulated, centre):
    extract = simulated(200, seed=3)
    died = np.isin(extract.listings["outcome"], ["death", "too_sick"])
    died &= extract.listings["removed_on"] <= extract.listings["listed_on"] + 91
    centre.ingest(attrs.evolve(extract, listings=extract.listings.assign(seer_death_91=died * 1.0)))
    found = centre.evaluate(models=["meld3"], rivals=["seer"], **SMALL)
    assert found.figure("seer", "brier", 91).estimate == 0
    assert found.difference("meld3_fitted", "seer", "auc", 91).estimate < 0
    with pytest.raises(waitlist.InvalidValue, match="no kept column is named nobody"):
        centre.evaluate(models=["meld3"], rivals=["nobody"], **SMALL)


def test_sixty_candidates_with_two_deaths_still_get_a_page(simulated, centre, tmp_path):
    extract = simulated(60, seed=4)
    outcome = extract.listings["outcome"].copy()
    outcome[np.flatnonzero(np.isin(outcome, ["death", "too_sick"]))[2:]] = "other"
    centre.ingest(attrs.evolve(extract, listings=extract.listings.assign(outcome=outcome)))
    found = centre.evaluate(tmp_path, models=["meld3"], **SMALL | {"folds": 5})
    assert found.figure("meld3_fitted", "auc", 91).reason
    assert found.figure("meld3_fitted", "auc", 91, of=2).low > 0
    assert (tmp_path / "index.html").exists()


def test_recalibration_fits_an_imported_model_to_a_centre_short_of_organs(
    cli, registry, simulated, centre, tmp_path
):
    centre.ingest(simulated(300, seed=5, transplant_rate=0.2))
    parent = centre.import_model(registry[1])
    before = centre.score(on="2021-03-02")

    ran = cli("recalibrate", "--db", tmp_path / "centre.db", "--format", "json")
    year = next(row for row in ran.rows if (row["outcome"], row["day"]) == ("transplant", 365))
    assert year["expected_before"] > 1.3 * year["observed"]
    assert year["expected_after"] == approx(year["observed"], rel=0.1)
    assert year["brier_after"] < year["brier_before"]

    assert centre.model().card.parent == parent.id
    after = centre.score(on="2021-03-02")
    assert after["transplant_365"].mean() < 0.8 * before["transplant_365"].mean()
    assert (after["death_30"] <= after["death_365"]).all()
    assert (after["waiting_365"] > 0).all()

    centre.recalibrate()
    again = centre.score(on="2021-03-02")
    assert again["transplant_365"] == approx(after["transplant_365"], abs=0.05)
    assert centre.verify().ok


def test_recalibration_needs_outcomes(registry, simulated, centre):
    centre.ingest(simulated(8, seed=1))
    centre.import_model(registry[1])
    with pytest.raises(waitlist.TooFewEvents, match="at least 10 listings with an outcome"):
        centre.recalibrate()
    assert len(centre.models()) == 1
