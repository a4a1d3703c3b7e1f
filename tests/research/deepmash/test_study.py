"""The quick study, from a real database to its page in a real browser."""

import json
import re
from collections import Counter
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

import waitlist
from waitlist.research.deepmash.protocol import PAPER_MODELS, Protocol
from waitlist.research.deepmash.scoring import leads, risk_alone
from waitlist_adapters.cli import main
from waitlist_adapters.exports.layouts import write_extract
from waitlist_adapters.models import deephit, rsf
from waitlist_adapters.models.backend import with_preset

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
    assert {row["other_causes"] for row in rows("like_for_like", "uno_c")} == {"competing"}
    assert {row["other_causes"] for row in rows("like_for_like", "brier")} == {"competing"}
    assert {row["model"] for row in rows("reproduction", "time_dependent_c")} == {
        *("deephit", "rsf", "cox", "default", "meld_na", "meld3")
    }


def test_sample_patients_have_rising_curves_and_no_identifier(results):
    assert [each["outcome"] for each in results["samples"]] == ["death"] * 2 + ["transplant"] * 2
    for patient in results["samples"]:
        assert set(patient) == {"outcome", "month", "features", "curves"}
        assert set(patient["features"]) == set(results["features"])
        curves = np.array(list(patient["curves"].values()))
        assert (np.diff(curves) >= 0).all()
        assert np.sum(patient["curves"]["deephit"], axis=0).max() <= 1 + 1e-9


def test_the_forest_and_deephits_loss_are_the_papers():
    fixed = Protocol.of().fixed
    forest = with_preset(rsf.Settings, rsf.PRESETS, fixed["rsf"])
    network = with_preset(deephit.Settings, deephit.PRESETS, fixed["deephit"])

    assert (forest.cuts, forest.binned, forest.risk_scores) == ("best", False, False)
    assert (network.likelihood, network.ranking, network.sigma, network.batch) == (5, 0.1, 0.1, 64)
    assert Protocol.of(authors=True).fixed["deephit"] == {"preset": "authors"}


def test_a_model_of_incidence_is_given_its_single_cause_risk():
    class ConstantHazards:
        def offers(self, method):
            return False

        def incidence(self, rows, days):
            return np.array([[[0.2], [0.7], [0.1]]]) * -np.expm1(-0.01 * np.array(days))

    risk = risk_alone(ConstantHazards(), None, [30, 365])

    assert risk[0] == approx(1 - np.exp([[-0.06, -0.73], [-0.21, -2.555]]))


def test_wilcoxon_covers_three_measures_at_four_horizons(results):
    tests = results["tested"]["test"]["wilcoxon"]

    assert {(each["metric"], each["day"]) for each in tests} == set(
        product(["time_dependent_c", "brier", "cec"], results["days"])
    )


@pytest.mark.parametrize(
    ("name", "caption"), [("test", "Who led on the"), ("external", "Who led in the external")]
)
def test_the_pages_verdicts_follow_from_its_results(folder, read_study, name, caption):
    page = read_study(folder)
    tested, three = page.results["tested"][name], {"deephit", "rsf", "cox"}
    found = tested["reproduction"]

    for lead, shown in zip(tested["leads"]["reproduction"], page.table(caption), strict=True):
        cause = "both" if lead["metric"] == "cec" else ("death", "transplant")[lead["of"] - 1]
        cell = {"metric": lead["metric"], "day": lead["day"], "cause": cause}
        each = {r: page.between(found, lead["model"], r, **cell) for r in three - {lead["model"]}}
        assert shown[-1] == each[lead["rival"]] != "worse"
        assert (shown[-1] == "better") == (set(each.values()) == {"better"})

    def tally(pairs, parts):
        verdicts = Counter(
            page.between(found, *pair, metric=metric, cause=cause, day=day)
            for pair, (metric, cause), day in product(pairs, parts, page.results["days"])
        )
        counts = [
            rf"not judged in {n} \({each}\)" if each == "too few events" else f"{each} in {n}"
            for each, n in sorted(verdicts.items())
        ]
        return "(,| and) ".join(counts) + "[.]"

    against_meld = tally(product(three, ["meld_na", "meld3"]), [("time_dependent_c", "death")])
    paper = list(product(["time_dependent_c", "brier"], ["death", "transplant"]))
    assert re.search(f"Of 24 comparisons[^.]* models were {against_meld}", page.text)
    assert re.search(f"the forest, DeepHit was {tally([('deephit', 'rsf')], paper)}", page.text)
    assert re.search(f"CoxPH, the forest was {tally([('rsf', 'cox')], paper)}", page.text)


def test_the_summary_counts_the_events_that_the_tables_rest_on(folder, read_study):
    page = read_study(folder)
    deaths, transplants = (row[-1] for row in page.table("Events in the test set"))

    assert re.search(f"with {deaths} deaths? and {transplants} transplants within 12 m", page.text)


def test_no_two_panels_of_a_figure_share_a_title(folder):
    figures = re.findall(r"<figure>.*?</figure>", (folder / "index.html").read_text(), re.DOTALL)
    titles = [re.findall(r"<h4>(.*?)</h4>", figure) for figure in figures]

    assert max(map(len, titles)) == 8
    assert all(len(set(each)) == len(each) for each in titles)


def test_equal_forecasts_are_tied_and_never_a_win():
    rng = np.random.default_rng(0)
    days, cause = rng.integers(1, 60, 300), rng.integers(0, 3, 300)
    same = rng.uniform(0, 0.5, (300, 2, 1))
    found = waitlist.evaluate(dict.fromkeys(PAPER_MODELS, same), days, cause, [30], grid=[30])

    assert [lead.verdict for lead in leads(found, [30])] == ["tied"] * 5


def test_the_page_stands_alone_in_a_browser_and_labels_what_is_published(folder, browser):
    page = browser.new_page()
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
    for words in ("Estimand.", "Sampling.", "influence-function", "Differences from the paper"):
        assert words in text
    assert not {"nan", "None"} & set(text.split())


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
