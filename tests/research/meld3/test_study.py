"""The whole study, on a small simulated list."""

import json
from datetime import date

import attrs
import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

import waitlist
from waitlist.domain.cohorts import MASH, MELD3
from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.table import Table
from waitlist.record.unstored import history_of
from waitlist.research.meld3.exploration import height_by_sex
from waitlist.research.meld3.form import Sample
from waitlist.research.meld3.plan import DerivationPlan
from waitlist.research.meld3.population import enrol
from waitlist.research.meld3.study import study_meld3
from waitlist.research.simulation import simulate
from waitlist_adapters.cli import main
from waitlist_adapters.exports.score_files import load_scores
from waitlist_adapters.reporting.html import HtmlPages, render

PLAN = DerivationPlan()


@pytest.fixture(scope="module")
def extract():
    return simulate(2500, seed=1, until=date(2020, 12, 31)).extract


@pytest.fixture(scope="module")
def history(extract):
    return history_of(extract)


@pytest.fixture(scope="module")
def study(history):
    return study_meld3(history, MELD3, PLAN)


@pytest.fixture(scope="module")
def page(study, read_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    HtmlPages().publish("meld3/page", study, folder, study.results())
    return read_study(folder)


@pytest.fixture(scope="module")
def database(extract, tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "centre.db"
    with waitlist.connect(path) as centre:
        centre.ingest(extract)
    return path


def run(database, out, *arguments):
    command = ["study", "meld3", "--db", str(database), "--out", str(out), *arguments]
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_every_listing_is_accounted_for(study):
    everyone, *sets = study.sets.values()

    assert study.flow["removed"].sum() + everyone.candidates == 2500
    assert sum(each.candidates for each in sets) == everyone.candidates
    assert sum(each.deaths for each in study.tiers.values()) == everyone.deaths
    assert sets[1].candidates / (sets[0].candidates + sets[1].candidates) == approx(0.3, abs=0.01)
    assert max(sets[0].last_listed, sets[1].last_listed) < sets[2].first_listed
    tables = study.reclassification["derived"]
    assert (tables["women"].patients + tables["men"].patients == tables["all"].patients).all()
    assert tables["all"].deaths.sum() == sets[1].deaths


def test_no_patient_is_in_two_sets(history):
    shared = np.array([f"P{row % 1800}" for row in range(2500)], dtype=object)
    relisted = attrs.evolve(history, listings=history.listings.assign(patient_id=shared))

    population = enrol(relisted, MELD3, ["inr"], date(2016, 1, 1), seed=0)

    patients = [{*population[name].state["patient"]} for name in population.sets]
    assert len(patients) == 3 and sum(map(len, patients)) == len(set.union(*patients))


def test_the_later_period_has_no_say_in_the_score(history, study):
    later_from = study.sets["Later period"].first_listed
    earlier = history.take(history.listings["listed_on"] < np.datetime64(later_from))

    without = study_meld3(earlier, MELD3, PLAN, later_from=later_from)

    assert without.score == study.score
    assert "Nobody was listed late enough" in render("meld3/page", without)


def test_the_reported_c_is_that_of_the_saved_score_on_the_validation_set(history, study):
    held_back = enrol(history, MELD3, PLAN.variables, None, seed=0)["Validation"]
    points, days = study.score(held_back.state, capped=False), held_back.days
    died = np.flatnonzero(held_back.died)[:, None]
    outlasted = (days > days[died]) | ((days == days[died]) & ~held_back.died)
    by_pairs = (np.sign(points[died] - points)[outlasted].mean() + 1) / 2

    found = study.discrimination["Validation"].figure("derived", "harrell_c", 90)

    assert found.estimate == approx(by_pairs) and found.low < by_pairs < found.high


def test_any_cohort_is_followed_for_90_days(history):
    cohort = attrs.evolve(MASH, rules=())

    assert enrol(history, cohort, ["inr"], None, seed=0).sample.days.max() == 90


def test_a_list_without_albumin_is_refused_until_albumin_is_left_out(history):
    lacking = attrs.evolve(history, updates=history.updates.drop("albumin"))
    with pytest.raises(InvalidValue, match=r"albumin for [\d,]+\. Import the labs"):
        study_meld3(lacking, MELD3, PLAN)

    study = study_meld3(lacking, MELD3, DerivationPlan(variables=["female", "inr"]))

    models = {*study.discrimination["Validation"].figures["model"]}
    assert models == {"derived", "meld3_no_albumin", "meld_na", "meld"}
    assert "Published MELD 3.0 was" not in render("meld3/page", study)


def test_a_kept_column_can_be_a_variable_unless_it_holds_race(history):
    values = np.random.default_rng(0).normal(size=2500)
    kept = attrs.evolve(history, listings=history.listings.assign(grip=values, race_code=values))

    assert (
        "grip" in study_meld3(kept, MELD3, DerivationPlan(variables=["inr", "grip"])).score.points
    )
    for name in ("race", "race_code", "diagnosis", "days_waited"):
        with pytest.raises(InvalidValue, match=f"'{name}' cannot be a variable"):
            study_meld3(kept, MELD3, DerivationPlan(variables=["inr", name]))


def test_too_few_deaths_or_too_short_a_follow_up_is_refused(history):
    with pytest.raises(TooFewEvents, match=r"too few deaths.* 6 variables need at least 30"):
        study_meld3(history.take(np.arange(300)), MELD3, PLAN)
    with pytest.raises(TooFewEvents, match="none of the 0 stored listings"):
        study_meld3(history.take(np.arange(0)), MELD3, PLAN)
    with pytest.raises(BeyondFollowUp, match="the longest is 60 days"):
        study_meld3(history, attrs.evolve(MELD3, follow_up_days=60), PLAN)


def test_the_page_warns_of_few_deaths_and_says_what_it_estimates(page):
    for words in ("The development set has only", "Estimand.", "Sampling.", "influence-function"):
        assert words in page.text
    assert "Transplants are censored, which understates the risk" in page.text
    assert "0.8693" in page.text and "They were not computed here" in page.text
    assert not {"nan", "None"} & set(page.text.split())


@pytest.mark.parametrize("name", ["Validation", "Later period"])
def test_the_pages_verdicts_follow_from_its_results(page, name):
    found = page.results["discrimination"][name]
    pairs = [("derived", rival) for rival in ("derived_no_albumin", "meld3", "meld3_no_albumin")]
    pairs += [("derived", "meld_na"), ("derived", "meld")]
    pairs += [("meld3", "meld_na"), ("meld3_no_albumin", "meld_na")]
    expected = {
        (metric, *pair): page.between(found, *pair, metric=metric)
        for metric in ("harrell_c", "uno_c")
        for pair in pairs
    }

    shown = page.table(f"Paired differences in the {name.lower()}")

    assert [row[-1] for row in shown] == list(expected.values())
    assert f"Published MELD 3.0 was {expected['harrell_c', 'meld3', 'meld_na']}" in page.text


def test_diagnoses_are_compared_in_the_later_period_alone(page):
    found = page.results["discrimination"]["Later period"]
    groups = [
        row
        for row in found["figures"]
        if (row["subgroup"], row["model"], row["metric"]) == ("diagnosis", "meld3", "harrell_c")
    ]
    expected = [
        page.between(found, score, "meld_na", metric="harrell_c", subgroup="diagnosis", level=level)
        for level in [row["level"] for row in sorted(groups, key=lambda row: -row["events"])]
        for score in ("derived", "meld3")
    ]

    assert sum(row["rows"] for row in groups) == page.results["sets"]["Later period"]["candidates"]
    assert [row[-1] for row in page.table("by diagnosis")] == expected
    assert "too few events" in expected


def test_the_page_has_the_papers_tables(page):
    described = {row[0].split(":")[0] for row in page.table("Candidates on the day of listing")}
    _, _, meld_na, meld3, *_ = zip(*page.table("of those cases"), strict=True)

    assert {"Race", "Ascites", "Encephalopathy", "Child-Pugh score"} <= described
    assert "MELD-Na" in [row[0] for row in page.table("Univariable")]
    assert len(page.table("MELD-Na against MELD 3.0: women")) == 5
    # Kim et al., Table 4.
    assert list(meld_na) == ["18", "18", "26", "26", "26", "33", "36", "36"]
    assert list(meld3) == ["16", "17", "25", "26", "27", "34", "38", "39"]


def test_height_has_a_spline_within_each_sex():
    rng = np.random.default_rng(0)
    female = rng.integers(0, 2, 4000) * 1.0
    height = rng.normal(176 - 14 * female, 7)
    days = rng.exponential(200 * np.exp(0.05 * female * (height - 162)))  # among women alone
    state = Table({"female": female, "height_cm": height})

    curves = height_by_sex(Sample(state, np.minimum(np.ceil(days), 90), days <= 90))

    slopes = {sex: np.polyfit(curve.values, curve.spline, 1)[0] for sex, curve in curves.items()}
    assert slopes == approx({"women": -0.05, "men": 0}, abs=0.015)


@pytest.mark.usefixtures("blank_charts")
def test_a_rerun_leaves_only_its_own_scores(database, tmp_path):
    run(database, tmp_path, "--variables", "inr,albumin")
    assert (tmp_path / "derived_no_albumin.toml").exists()

    run(database, tmp_path, "--variables", "inr")

    assert [path.name for path in tmp_path.glob("*.toml")] == ["derived.toml"]


@pytest.mark.usefixtures("blank_charts")
def test_the_command_writes_the_page_the_results_and_scores_that_load(database, tmp_path):
    fixing = ["--ceiling", "creatinine=3", "--floor", "sodium=none", "--scale", "albumin=log"]

    result = run(database, tmp_path, *fixing, "--interactions", "sodium:bilirubin")

    scores = load_scores(*sorted(tmp_path.glob("*.toml")))
    results = json.loads((tmp_path / "results.json").read_text())
    page = (tmp_path / "index.html").read_text()
    assert result.stdout.splitlines() == [f"{name} = {score}" for name, score in scores.items()]
    assert results["derived"]["derived"]["score"]["points"] == scores["derived"].points
    variables = scores["derived"].variables
    assert (variables["creatinine"].high, variables["albumin"].scale) == (3, "log")
    assert list(scores["derived_no_albumin"].points)[-1] == "bilirubin × sodium"
    assert scores["derived"].simulated and str(scores["derived"]) in page
    assert "listing_id" not in json.dumps(results)
    assert page.count("sodium is in mmol/L") == page.count("Score = ") == 3
    assert result.stderr.count("creatinine is in mg/dL") == 2


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--ceiling", "3"], 2, "not in the form creatinine=3"),
        (["--floor", "inr=1", "--floor", "inr=2"], 2, "named twice"),
        (["--ceiling", "urea=3"], 1, "'urea' is not one of the variables"),
        (["--later-from", "1990-01-01"], 1, "too few deaths"),
    ],
)
def test_a_refused_command_says_why_and_writes_nothing(
    database, tmp_path, arguments, code, message
):
    result = run(database, tmp_path / "out", *arguments)

    assert (result.exit_code, message in result.stderr) == (code, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["index.html", "derived_no_albumin.toml"])
def test_a_folder_with_someone_elses_file_is_left_as_it_is(database, tmp_path, name):
    (tmp_path / name).write_text("mine")

    result = run(database, tmp_path)

    assert result.exit_code == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}
