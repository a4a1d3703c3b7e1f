"""A score of the registry appears in every output. PELD-Cr is the example.

The child's values and scores (17, and 22 with a z-score of -5) are in tests/domain/test_scores.py.
"""

import csv

import pytest

import waitlist
from waitlist.application import score
from waitlist.domain import scores

LOWER_BOUND = "PELD-Cr is a lower bound: no growth z-score"
LISTINGS = """listing_id,listed_on,age,sex,albumin,bilirubin,inr,creatinine,sodium,growth_z
small,2021-03-02,2,F,3.2,2.5,1.4,0.4,137,-5
unmeasured,2021-03-02,2,M,3.2,2.5,1.4,0.4,137,
adult,2021-03-02,50,F,2.2,6,1.5,1.5,131,
"""
EXPECTED = {"small": 22, "unmeasured": 17, "adult": None}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "listings.csv").write_text(LISTINGS)
    return tmp_path / "listings.csv"


@pytest.fixture
def children(file, tmp_path, last_day):
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(file, extracted_on=last_day, accept=True)
        yield centre


def peld(rows):
    return {row["listing_id"]: row["peld_cr"] for row in rows}


def test_every_list_gives_a_child_peld_cr(children, file, cli):
    run = children.score()
    lists = [run, children.run(run.id), children.listings(), children.waiting()]
    lists += [children.forecast(file), cli("meld", file, "--format", "json").rows]

    for rows in lists:
        assert peld(rows) == EXPECTED
        assert [row["listing_id"] for row in rows if LOWER_BOUND in row["flags"]] == ["unmeasured"]
    assert children.current_forecast("small")["peld_cr"].tolist() == [22]
    assert len(children.runs()) == 1
    assert children.replay(run.id)


def test_pages_and_the_export_give_it(children, tmp_path):
    assert ">PELD-Cr<" in children.report(tmp_path / "report").read_text(encoding="utf-8")
    children.export(tmp_path / "tables")

    with (tmp_path / "tables" / "forecasts.csv").open() as exported:
        assert peld(csv.DictReader(exported)) == {"small": "22", "unmeasured": "17", "adult": ""}


def test_a_short_table_has_its_column_only_for_a_child(children, cli, tmp_path):
    database = ("--db", tmp_path / "centre.db")

    assert "peld_cr" in cli("score", "small", *database).stdout
    assert "peld_cr" not in cli("score", "adult", *database).stdout


def test_a_run_from_before_a_score_was_added_still_verifies_and_replays(children, monkeypatch):
    earlier = children.score()
    monkeypatch.setattr(score, "SHOWN", (*score.SHOWN, "twice_inr"))  # as a new version would
    added = scores.ScoreDefinition(
        "twice_inr", "Twice INR", lambda state: 2 * state["inr"], ("inr",)
    )
    monkeypatch.setitem(scores.SCORES, added.name, added)

    assert children.run(children.score().id)["twice_inr"].tolist() == [2.8, 2.8, 3]
    assert "twice_inr" not in children.run(earlier.id)
    assert children.replay(earlier.id)
    assert children.verify()


def test_a_bound_is_flagged_where_it_matters_to_the_childs_own_score(children, last_day):
    children.update("small", date=last_day, creatinine="<0.3")  # PELD-Cr reads down to 0.2

    assert "creatinine is below the value shown" in children.score("small")["flags"][0]
