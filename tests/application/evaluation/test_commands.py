"""`evaluate` and `recalibrate`, from a real database to their output."""

import json
import re
import shutil
from datetime import date

import attrs
import numpy as np
import pandas as pd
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


@pytest.mark.usefixtures("blank_charts")
def test_external_files_and_an_external_database_agree(cli, registry, simulated, centre, tmp_path):
    other = simulated(150, seed=2)
    centre.ingest(*write_extract(other, tmp_path / "files"))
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


@pytest.mark.usefixtures("blank_charts")
def test_each_verdict_on_the_page_is_that_of_its_results(registry, tmp_path):
    def twin(rows):
        return waitlist.load_scores("meld3")["meld3"](rows, capped=False)

    scores = {"meld3": "meld3", "twin": twin, "backwards": lambda rows: -rows["bilirubin"]}
    with waitlist.connect(registry[0]) as stored:
        found = stored.evaluate(tmp_path, **SMALL | {"scores": scores})
    page = " ".join((tmp_path / "index.html").read_text().split())
    gaps = json.loads((tmp_path / "results.json").read_text())["differences"]
    auc = {
        (g["model"], g["rival"]): g
        for g in gaps
        if (g["metric"], g["cause"], g["subgroup"]) == ("auc", "death", "all")
    }
    assert auc["meld3", "twin"]["verdict"] == "tied"
    assert auc["meld3_fitted", "backwards"]["low"] > 0
    assert "That is better than backwards" in page
    close = auc["meld3_fitted", "meld3"]
    sides = {1: "better than", 0: "not clearly different from", -1: "worse than"}
    assert f"That is {sides[(close['low'] > 0) - (close['high'] < 0)]} MELD 3.0" in page
    assert "first-order (influence-function) bootstrap" in page
    assert found.difference("twin", "backwards", "auc", 91).verdict == "better"


@pytest.mark.usefixtures("blank_charts")
def test_without_intervals_the_comparison_is_still_shown(registry, tmp_path):
    with waitlist.connect(registry[0]) as stored:
        stored.evaluate(tmp_path, **SMALL | {"bootstrap": 0})
    assert "That is not tested against MELD 3.0: " in (tmp_path / "index.html").read_text()


@pytest.mark.usefixtures("blank_charts")
def test_the_held_out_forecasts_give_the_figures_again_elsewhere(cli, registry, tmp_path):
    ran = cli(
        *("evaluate", "--db", registry[0], "--out", tmp_path, "--format", "json"),
        *("--rows", "listing", "--folds", 2, "--days", 30, "--subgroup", "sex:height"),
        *("--forecasts", tmp_path / "held_out.csv"),
    )
    rows = pd.read_csv(tmp_path / "held_out.csv")
    expected = next(r for r in ran.rows if (r["metric"], r["cause"]) == ("expected", "death"))

    assert len(rows) == rows.listing_id.nunique() == 500
    assert rows.groupby("patient_id").fold.nunique().max() == 1
    assert rows.meld3_fitted_death_30.mean() == approx(expected["estimate"])
    assert {row["subgroup"] for row in ran.rows} == {"all", "sex:height"}
    assert "L17" not in (tmp_path / "results.json").read_text()


@pytest.mark.usefixtures("blank_charts")
def test_weighted_figures_follow_from_the_held_out_forecasts_by_hand(simulated, centre, tmp_path):
    centre.ingest(simulated(200, seed=1))
    found = centre.evaluate(tmp_path, days=[91], folds=2, bootstrap=0, subgroups=[])
    rows = found.forecasts.to_pandas()
    died = ((rows.cause == 1) & (rows.days <= 91)).to_numpy()
    days, risk = rows.days.to_numpy(), rows.default_death_others_censored_91.to_numpy()
    outlasts = (days > days[died, None]) | ((days == days[died, None]) & ~died)
    pairs = outlasts * np.outer(rows.weight[died], rows.weight)
    right = (risk[died, None] > risk) + 0.5 * (risk[died, None] == risk)
    untreated = np.average(
        rows.default_death_without_transplant_91, weights=rows.weight_without_transplant_91
    )

    assert found.figure("default", "harrell_c", 91).estimate == approx(
        np.average(right, weights=pairs)
    )
    assert found.figure("default", "expected", 91, "death_without_transplant").estimate == approx(
        untreated
    )
    assert "A later row weighs the square root" in (tmp_path / "index.html").read_text()


def test_a_users_score_changes_no_other_column(registry):
    def days(rows):
        rows["age"][:] = 0
        return rows["inr"]

    with waitlist.connect(registry[0]) as stored:
        plain = stored.evaluate(**SMALL).forecasts.to_pandas()
        found = stored.evaluate(subgroups=["centre"], **SMALL | {"scores": [days, waitlist.meld3]})
    rows = found.forecasts.to_pandas()
    pd.testing.assert_frame_equal(rows.drop(columns="days_score"), plain)
    assert found.caveats[-1].about == {"name": "centre"}  # there is only one


def test_the_exported_rows_are_those_that_a_model_trains_on(cli, registry, tmp_path):
    chosen = ("--predictors", "age, inr", "--rows", "listing", "--model", "cox")
    cli("rows", "--db", registry[0], *chosen, "--out", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    with waitlist.connect(shutil.copy(registry[0], tmp_path)) as stored:
        stored.train("cox", rows="listing", predictors=["age", "inr"])
        ours = stored.hazard_ratios().to_pandas()
    again = waitlist.fit(rows[["age", "inr"]], rows.days, rows.cause, model="cox")

    assert again.hazard_ratios()["hazard_ratio"] == approx(ours.hazard_ratio, nan_ok=True)


def test_centres_are_held_out_in_turn_and_pooled(simulated, centre, tmp_path):
    centre.ingest(simulated(900, seed=6, centres=4))
    found = centre.evaluate(tmp_path, models=["meld3"], by_centre=True, **SMALL | {"folds": None})
    pooled = found.pooled.to_pandas().set_index(["model", "metric", "cause"])
    ratios = [
        found.figure("meld3_fitted", "observed_expected", 91, 2, subgroup=group).estimate
        for group in found.levels["centre"]
    ]
    transplant = pooled.loc["meld3_fitted", "observed_expected", "transplant"]

    assert (found.data["rounds"], transplant.centres) == (4, 4)
    assert min(ratios) < transplant.estimate < max(ratios)
    assert transplant.i_squared > 0.5  # the simulated centres differ in their access to organs
    assert "Does it travel?" in (tmp_path / "index.html").read_text()


@pytest.mark.usefixtures("blank_charts")
def test_the_terminal_gives_the_figures_within_centres_too(cli, simulated, centre, tmp_path):
    centre.ingest(simulated(300, seed=6, centres=3))
    ran = cli(
        *("evaluate", "--db", tmp_path / "centre.db", "--out", tmp_path, "--by-centre"),
        *("--model", "meld3", "--rows", "listing", "--days", 365, "--bootstrap", 50),
        *("--subgroup", "sex"),
    )
    assert "auc" in ran.stdout.partition("within each centre")[2]


@pytest.mark.usefixtures("blank_charts")
def test_centres_too_small_to_show_still_count_toward_the_pooled_ratio(simulated, centre, tmp_path):
    extract = simulated(300, seed=6)
    labels = np.resize(np.array([f"C{number}" for number in range(30)], object), 300)
    centre.ingest(attrs.evolve(extract, listings=extract.listings.assign(centre=labels)))
    found = centre.evaluate(tmp_path, models=["meld3"], by_centre=True, subgroups=[], **SMALL)
    pooled = (
        found.pooled.to_pandas().query("model == 'meld3_fitted'").set_index(["metric", "cause"])
    )
    whole = found.figure("meld3_fitted", "observed_expected", 91).estimate

    assert pooled.centres["observed_expected", "death"] >= 28
    assert pooled.estimate["observed_expected", "death"] == approx(whole, rel=0.1)
    assert pooled.centres["auc", "death"] == 0


@pytest.mark.usefixtures("blank_charts")
def test_the_page_and_the_terminal_name_each_group_that_is_off(cli, simulated, centre, tmp_path):
    extract = simulated(700, seed=6)
    spared = ~np.isin(extract.listings["outcome"], ["death", "too_sick"])
    spared &= np.arange(700) % 3 == 0
    labels = np.where(spared, "St <b>Luke</b>", "Elsewhere").astype(object)
    centre.ingest(attrs.evolve(extract, listings=extract.listings.assign(centre=labels)))
    ran = cli(
        *("evaluate", "--db", tmp_path / "centre.db", "--out", tmp_path, "--format", "json"),
        *("--model", "meld3", "--rows", "listing", "--folds", 2, "--days", 365),
        *("--subgroup", "centre,diabetes"),
    )
    page = (tmp_path / "index.html").read_text()
    ratios = {
        row["level"]: row
        for row in ran.rows
        if (row["metric"], row["cause"]) == ("observed_expected", "death")
    }
    quiet, checks = ratios["St <b>Luke</b>"], [r for r in ran.rows if r["direction"]]
    mean = next(
        row["estimate"]
        for row in ran.rows
        if (row["metric"], row["cause"], row["level"]) == ("expected", "death", quiet["level"])
    )

    # With no event, Poisson's upper limit is 3.69 events.
    assert (quiet["events"], quiet["low"]) == (0, 0)
    assert quiet["high"] == approx(3.69 / (mean * quiet["rows"]), rel=0.2)
    assert re.search(
        r"death within 365 days were too high for.* St <b>Luke</b> \(ratio 0.00\)", ran.stderr
    )
    assert re.search(
        r"death within 365 days were too low for.* centre Elsewhere \(ratio 1", ran.stderr
    )
    assert len(re.findall(r"\((ratio|slope) −?\d", ran.stderr)) == len(checks)
    assert "centre St &lt;b&gt;Luke&lt;/b&gt; (ratio 0.00)" in page and "<b>Luke" not in page
    assert "Diabetes: no" in page and "Diabetes: 0" not in page


@pytest.mark.usefixtures("blank_charts")
def test_with_other_causes_censored_the_page_says_why_calibration_is_missing(registry, tmp_path):
    with waitlist.connect(registry[0]) as stored:
        stored.evaluate(tmp_path, competing=False, subgroups=["sex"], **SMALL)
    summary, _, tables = (tmp_path / "index.html").read_text().partition("<h2")
    assert "Calibration is not judged with other causes censored" in summary
    assert "Not estimated with other causes censored" in tables


def test_a_simulated_model_is_not_tested_on_or_fitted_to_real_candidates(
    registry, simulated, centre
):
    centre.import_model(registry[1])
    centre.ingest(attrs.evolve(simulated(100, seed=2), simulated=False))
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
