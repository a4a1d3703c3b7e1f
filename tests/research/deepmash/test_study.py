"""The quick study, from a real database to its page in a real browser."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright
from pytest import approx

import waitlist
from waitlist_adapters.cli import main
from waitlist_adapters.exports.layouts import write_extract

pytest.importorskip("torch")
pytest.importorskip("sksurv")


@pytest.fixture(scope="module")
def folder(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deepmash")
    with waitlist.connect(folder / "centre.db") as centre:
        centre.ingest(simulated(600, seed=1, mash_only=True, years=15))
    write_extract(simulated(400, seed=2), folder / "other")
    arguments = ["--db", folder / "centre.db", "--external", folder / "other", "--out", folder]
    ran = CliRunner().invoke(
        main,
        ["study", "deepmash", "--quick", "--seed", "3", *map(str, arguments)],
        catch_exceptions=False,
    )
    assert ran.exit_code == 0, ran.output
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_a_tenth_is_held_out_and_the_settings_are_recorded(results):
    held = results["tested"]["test"]["listings"]
    assert held == approx(60, abs=4)
    assert held + results["development"] == 600
    assert (results["seed"], results["protocol"]["folds"]) == (3, 2)
    assert results["days"] == [30, 91, 183, 365]


def test_the_best_fold_of_each_model_is_kept(results):
    assert [tried["model"] for tried in results["tuning"]] == ["deephit", "rsf", "cox"]
    for tried in results["tuning"]:
        assert tried["kept_fold"] == np.argmax(tried["c_by_fold"]) + 1


def test_the_external_list_goes_through_the_same_cohort_rules(results):
    flow = results["populations"]["external"]["flow"]
    assert flow[0]["remaining"] == 400
    assert results["tested"]["external"]["listings"] == flow[-1]["remaining"] < 200


def test_the_reproduction_censors_the_other_cause_and_the_fair_comparison_does_not(results):
    def rows(part, metric):
        return [f for f in results["tested"]["test"][part]["figures"] if f["metric"] == metric]

    assert {row["other_causes"] for row in rows("reproduction", "brier")} == {"censored"}
    assert {row["other_causes"] for row in rows("like_for_like", "brier")} == {"competing"}
    assert {row["model"] for row in rows("reproduction", "time_dependent_c")} == {
        *("deephit", "rsf", "cox", "default", "meld_na", "meld3")
    }


def test_sample_patients_have_rising_curves_and_no_identifier(results):
    assert [each["outcome"] for each in results["samples"]] == ["death"] * 2 + ["transplant"] * 2
    for patient in results["samples"]:
        assert set(patient) == {"outcome", "month", "curves"}
        curves = np.array(list(patient["curves"].values()))
        assert (np.diff(curves) >= 0).all()
        assert curves.sum(axis=1).max() <= 1 + 1e-9


def test_the_page_stands_alone_in_a_browser_and_labels_what_is_published(folder):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((folder / "index.html").as_uri())
        text = page.inner_text("body")
        assert page.locator("figure img").count() > 20
    assert [url for url in requests if not url.startswith("data:")] == [
        (folder / "index.html").as_uri()
    ]
    for words in ("Simulated data", "quick version", "Published", "0.206", "for reproduction only"):
        assert words in text
    assert "nan" not in text.split()


def test_a_cohort_with_too_few_events_is_refused(cli, simulated, tmp_path):
    with waitlist.connect(tmp_path / "small.db") as centre:
        centre.ingest(simulated(20, seed=1, mash_only=True))
    ran = cli("study", "deepmash", "--db", tmp_path / "small.db", "--out", tmp_path / "out")
    assert ran.exit_code == 1
    assert "at least 10 deaths and 10 transplants" in ran.stderr


def test_the_stored_list_is_no_external_cohort(folder):
    refused = pytest.raises(waitlist.InvalidValue, match="600 external listings are also in")
    with waitlist.connect(folder / "centre.db") as centre, refused:
        centre.study_deepmash(external=centre)
