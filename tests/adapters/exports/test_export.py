import csv
import io
from datetime import date, datetime

import polars as pl
import pytest
from click.testing import CliRunner

import waitlist
from waitlist_adapters.cli.app import main

NAMES = ["listings", "updates", "runs", "forecasts"]


@pytest.fixture(scope="module")
def database(samples, tmp_path_factory):
    """The SRTR sample, with a run that four listings waited for and a run for two."""
    path = tmp_path_factory.mktemp("export") / "centre.db"
    with waitlist.connect(path) as centre:
        centre.ingest(samples / "srtr")
        centre.correct("1004", centre="=1+1")
        centre.score(on=date(2020, 1, 1))
        centre.score(on=date(2021, 3, 2))
    return path


def run(database, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--db", str(database)])


def test_export_writes_every_fact_and_run_with_formulas_disarmed(database, tmp_path):
    assert run(database, "export", "--out", tmp_path).exit_code == 0
    tables = {name: pl.read_csv(tmp_path / f"{name}.csv") for name in NAMES}
    assert [len(table) for table in tables.values()] == [16, 202, 2, 4 + 2]
    assert tables["listings"].filter(listing_id=1004)["centre"].item() == "'=1+1"


def test_export_narrows_to_a_cohort_and_a_run(database, tmp_path):
    run(
        database, "export", "--out", tmp_path, "--cohort", "mash", "--run", 1, "--format", "parquet"
    )
    listings, _, runs, forecasts = (pl.read_parquet(tmp_path / f"{n}.parquet") for n in NAMES)
    ends = listings.select("listing_id", "outcome", "follow_up_days", "cause").rows()
    assert ends[:3] == [
        ("1003", "other", 56, 0),
        ("1006", "death", 567, 1),
        ("1008", "living_donor", 487, 2),
    ]
    assert runs["run_id"].to_list() == [1]
    assert forecasts["listing_id"].to_list() == ["1006", "1008", "1010"]


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "parquet"])
def test_exported_facts_can_be_imported_again(samples, tmp_path, file_format):
    with waitlist.connect(tmp_path / "a.db") as first, waitlist.connect(tmp_path / "b.db") as again:
        first.ingest(samples / "srtr")
        for hour, inr in [(14, 2.0), (9, 3.0)]:
            first.update("1004", date=datetime(2021, 3, 1, hour, 5), inr=inr)
        first.correct("1004", centre="=1+1")
        first.export(tmp_path / "out", format=file_format)
        again.ingest(tmp_path / "out")
        repeated = first.ingest(tmp_path / "out")
        assert (repeated.listings.unchanged, repeated.updates.unchanged) == (16, 204)
        assert list(again.listings()) == list(first.listings())
        assert again.history().updates["second"].max() == 14 * 3600 + 5 * 60


@pytest.mark.parametrize(
    ("second_row", "fault"),
    [("star,2021-03-02", "several sources"), ("srtr,2020-06-01", "not followed until 2021-03-02")],
)
def test_an_export_that_one_import_cannot_restore_is_refused(second_row, fault, tmp_path):
    path = tmp_path / "listings.csv"
    path.write_text(
        "listing_id,listed_on,source,followed_until\n"
        f"1,2020-01-01,srtr,2021-03-02\n2,2020-01-01,{second_row}\n"
    )
    assert fault in run(tmp_path / "a.db", "ingest", path).stderr


def test_an_unknown_run_is_refused_and_nothing_is_written(database, tmp_path):
    result = run(database, "export", "--out", tmp_path, "--run", 9)
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "There is no run 9" in result.stderr


def test_the_cohort_command_prints_the_flow_table(database):
    rows = list(
        csv.DictReader(io.StringIO(run(database, "cohort", "mash", "--format", "csv").stdout))
    )
    assert [(row["removed"], row["remaining"]) for row in rows[:3]] == [
        ("0", "16"),
        ("0", "16"),
        ("8", "8"),
    ]
    assert rows[-1]["remaining"] == "8"


def test_the_runs_and_forecasts_beside_exported_facts_are_not_read_as_labs(tmp_path):
    with waitlist.connect(":memory:") as centre, waitlist.connect(":memory:") as other:
        centre.ingest(b"listing_id,listed_on,sex\nA,2021-01-04,F")
        centre.update("A", date="2021-02-01", referral="referred")
        centre.score()
        centre.export(tmp_path)
        other.ingest(tmp_path)
        (listing,) = other.patient("A").listings
    assert (listing.updates, [event.text for event in listing.events]) == ((), ["referred"])


def test_listings_are_exported_in_the_order_of_their_fields_with_their_follow_up(tmp_path):
    with waitlist.connect(":memory:") as centre:
        centre.ingest(
            b"listing_id,listed_on,outcome,removed_on\nA,2021-01-04,transplant,2021-02-01"
        )
        for day in ("2021-09-01", "2021-05-01"):
            centre.update("A", date=day, contact="clinic")
        centre.update("A", date="2021-08-01", graft_failure="thrombosis")
        centre.export(tmp_path)
    (row,) = pl.read_csv(tmp_path / "listings.csv").to_dicts()
    assert (row["last_seen_on"], row["graft_failed_on"]) == ("2021-09-01", "2021-08-01")
    assert list(row)[3:8] == ["patient_id", "listed_on", "age", "birth_date", "sex"]
