"""What `listings`, `forecast` and the export say of holds, decisions, removals and held rows."""

import csv
from datetime import date, timedelta

import pytest

import waitlist
from tests.fixtures.review import LABS
from waitlist import Event, Listing, Update
from waitlist.domain.flags import HELD

LISTED = date(2021, 1, 1)


@pytest.fixture
def centre(tmp_path, last_day):
    with waitlist.connect(tmp_path / "centre.db") as connected:
        yield connected


def written(path, text):
    path.write_text(text)
    return path


def test_the_planned_end_of_a_hold_is_neither_listed_nor_exported(centre, last_day, tmp_path):
    hold = Event("hold", date(2021, 2, 1), ends_on=last_day + timedelta(30))
    centre.ingest(Listing("L1", LISTED, age=60, updates=[Update(LISTED, **LABS)], events=[hold]))
    centre.update("L1", date=date(2021, 1, 20), referral="declined")
    centre.export(tmp_path / "tables")

    assert centre.listings()["active"].tolist() == [0]
    with (tmp_path / "tables" / "updates.csv").open() as file:
        rows = [(row["date"], row["active"][:1], row["referral"]) for row in csv.DictReader(file)]
    assert rows == [("2021-01-01", "", ""), ("2021-01-20", "", "declined"), ("2021-02-01", "0", "")]
    facts = {row["field"]: row["value"] for row in centre.record("L1").facts}
    assert (facts["hold"], facts["referral"]) == ("until 2021-04-01", "declined")


def test_someone_removed_as_too_sick_is_not_shown_as_dead(centre, cli, tmp_path):
    centre.ingest(Listing("L1", LISTED, removed_on=date(2021, 2, 1), outcome="too_sick"))

    assert "too sick" in cli("listings", "--db", tmp_path / "centre.db").stdout
    assert [(row["outcome"], row["removal"]) for row in centre.listings()] == [
        ("death", "too_sick")
    ]


def test_a_referral_is_read_in_the_units_of_the_centre(centre, tmp_path):
    listings = "listing_id,listed_on,bilirubin (umol/L)\nL1,2021-01-05,60\n"
    centre.ingest(written(tmp_path / "listings.csv", listings), accept=True)

    rows = centre.forecast(written(tmp_path / "referral.csv", "age,sex,bilirubin\n55,F,17.1\n"))

    assert rows["bilirubin"].tolist() == [1]


def test_a_referrals_page_has_the_units_and_the_names_of_the_centre(centre, tmp_path):
    listings = "listing_id,Name,listed_on,bilirubin (umol/L)\nL1,Ann,2021-01-05,60\n"
    centre.ingest(written(tmp_path / "listings.csv", listings), keep=["name"], accept=True)
    named = written(tmp_path / "named.csv", "Name,age,sex,bilirubin\nBo Roe,55,F,17.1\n")

    centre.forecast(named, out=tmp_path / "pages")

    page = (tmp_path / "pages" / "index.html").read_text(encoding="utf-8")
    assert [text for text in ("Bo Roe", "µmol/L", "UKELD", "reMELD-Na") if text not in page] == []
    assert len(centre.forecast(written(tmp_path / "bare.csv", "age,bilirubin\n55,17.1\n"))) == 1


def test_a_referral_is_scored_before_there_is_a_database(centre, tmp_path):
    text = f"age,sex,{','.join(LABS)}\n55,F,{','.join(map(str, LABS.values()))}\n"

    with pytest.warns(UserWarning, match="no waiting list"):
        rows = centre.forecast(written(tmp_path / "referral.csv", text), out=tmp_path / "pages")

    assert rows["meld3"].tolist() == [27]
    assert not (tmp_path / "centre.db").exists()


def test_a_patient_with_a_held_row_is_flagged_everywhere_and_earlier_runs_replay(
    centre, last_day, tmp_path
):
    labs = [Update(LISTED, **LABS)]
    centre.ingest(*(Listing(name, LISTED, age=60, updates=labs) for name in ("L1", "L2")))
    earlier = centre.score()
    updates = f"listing_id,date,inr\nL1,{last_day},150\nL2,{last_day},1.5\n"
    centre.nightly(written(tmp_path / "updates.csv", updates), out=tmp_path / "night")

    lists = [centre.score(), centre.listings(), centre.waiting(), centre.labs_due()]
    lists += [centre.candidate("L1").summary, centre.current_forecast("L1")]
    for rows in lists:
        assert [row["listing_id"] for row in rows if HELD in row["flags"]] == ["L1"]
    assert not any(HELD in flags for flags in centre.waiting(run=earlier.id)["flags"])
    assert centre.replay(earlier.id)
