"""The scheduled job, as cron runs it."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import pytest
import time_machine

import waitlist
from tests.fixtures.files import LISTINGS, UPDATES

#: The day after the feed's latest result.
TONIGHT = date(2021, 2, 26)

on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(TONIGHT) as traveller:
        yield traveller


@pytest.fixture
def feed(tmp_path):
    folder = tmp_path / "feed"
    folder.mkdir()
    (folder / "listings.csv").write_text(LISTINGS.lstrip())
    (folder / "updates.csv").write_text(UPDATES.lstrip())
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def job(cli, feed, out, database):
    return lambda *more, db=database: cli("nightly", feed, "--out", out, "--db", db, *more)


@on_sqlite
def test_it_leaves_forecasts_a_report_and_the_head_and_a_rerun_adds_nothing(job, out, empty):
    assert [job().exit_code, job().exit_code] == [0, 0]
    record = empty.verify()
    assert record.entries == 2
    assert (out / "heads.log").read_text() == f"Head: {record.head}\n"
    assert (out / "forecasts-2021-02-26.csv").read_text().count("\n") == 3
    assert (out / "report" / "index.html").exists()


def test_jobs_at_once_store_one_import_and_one_run(feed, out, database, empty):
    def run(folder):
        with waitlist.connect(database) as centre:
            return centre.nightly(feed, out=folder)

    with ThreadPoolExecutor(3) as pool:
        nights = list(pool.map(run, [out, out, out.with_name("elsewhere")]))
    assert [(bool(night), night.run.id) for night in nights] == [(True, 1)] * 3
    assert empty.verify().entries == 2


@on_sqlite
def test_a_stale_feed_exits_3_and_the_list_is_still_scored(job, clock, empty):
    clock.shift(timedelta(days=6))
    assert job().exit_code == 0
    clock.shift(timedelta(days=1))
    empty.update("L2", inr=2)  # what is typed or posted says nothing of the feed
    result = job()
    assert (result.exit_code, "latest result is of 2021-02-25" in result.stderr) == (3, True)
    assert empty.runs()["on"].tolist() == [date(2021, 3, 4), date(2021, 3, 5)]
    assert job("--stale-after", 8).exit_code == 0


@on_sqlite
def test_a_feed_that_has_turned_empty_goes_stale(job, feed, clock):
    job()
    (feed / "updates.csv").write_text(UPDATES.split()[0] + "\n")
    assert job().exit_code == 0
    for _ in range(2):
        clock.shift(timedelta(days=5))
        result = job()
    assert result.exit_code == 3


@on_sqlite
def test_an_altered_record_exits_4_and_is_left_as_evidence(job, tamper, sql, out, clock):
    job()
    tamper("listings", "UPDATE {} SET listing_id = 'X' WHERE listing_id = 'L2'")
    heads = (out / "heads.log").read_text()
    clock.shift(timedelta(days=1))
    result = job()
    assert (result.exit_code, "batch 1 was altered" in result.stderr) == (4, True)
    assert sql("SELECT count(*) FROM waitlist_ledger") == [(2,)]
    assert (out / "heads.log").read_text() == heads


@on_sqlite
def test_a_record_cut_short_or_gone_exits_4_until_it_is_back(job, empty, clock, tmp_path):
    job()
    empty.backup(tmp_path / "yesterday.db")
    clock.shift(timedelta(days=1))
    job()
    for other in ("yesterday.db", "yesterday.db", "gone.db"):
        assert job(db=tmp_path / other).exit_code == 4
    assert not (tmp_path / "gone.db").exists()
    assert job().exit_code == 0


@on_sqlite
def test_a_refused_import_or_a_spoilt_log_of_heads_exits_1(job, feed, out):
    job()
    (feed / "updates.csv").write_text(UPDATES.replace("listing_id,", ""))
    assert job().exit_code == 1
    (out / "heads.log").write_text("cleared")
    result = job()
    assert (result.exit_code, "holds no head" in result.stderr) == (1, True)


def test_a_model_that_has_drifted_exits_5(cli, shifted_db, clock, last_day, tmp_path):
    clock.move_to(last_day)
    with waitlist.connect(shifted_db) as centre:
        listing_id = centre.waiting()["listing_id"][0]
    (tmp_path / "labs.csv").write_text(f"listing_id,date,inr\n{listing_id},{last_day},1.9\n")
    result = cli("nightly", tmp_path / "labs.csv", "--out", tmp_path / "out", "--db", shifted_db)
    assert (result.exit_code, "Recalibrate" in result.stderr) == (5, True)


def test_a_job_on_a_released_database_is_told_once_to_upgrade_it(cli, feed, out, tmp_path):
    path = tmp_path / "released.db"
    released = Path(__file__).parents[1] / "adapters/sql/released/0001.db.gz"
    path.write_bytes(before := gzip.decompress(released.read_bytes()))
    for step in (["nightly", feed, "--out", out], ["ingest", feed], ["score"], ["monitor"]):
        result = cli(*step, "--db", path)
        assert (result.exit_code, result.stderr.count("The database")) == (1, 1)
        assert "back it up and run: waitlist db upgrade" in result.stderr
    assert path.read_bytes() == before
    assert cli("db", "backup", tmp_path / "backup.db", "--db", path).exit_code == 0


def test_its_own_forecasts_are_never_taken_for_input(cli, feed, tmp_path):
    def run(out):
        return cli("nightly", feed, "--out", out, "--db", tmp_path / "centre.db")

    assert "would be imported" in run(feed).stderr
    assert [run(feed / "out").exit_code for _ in range(2)] == [0, 0]


@on_sqlite
def test_neither_statuses_nor_typed_labs_hide_that_results_have_stopped(job, feed, clock, empty):
    job()
    clock.shift(timedelta(days=10))
    empty.update("L2", bilirubin=2, inr=2, creatinine=2, sodium=135, albumin=3)
    (feed / "updates.csv").write_text("listing_id,date,active\nL2,2021-03-07,no\n")
    result = job()
    assert (result.exit_code, "latest result is of 2021-02-25" in result.stderr) == (3, True)


@on_sqlite
def test_a_night_without_results_is_not_stale_after_a_night_with_one(job, feed, clock):
    job()
    clock.shift(timedelta(days=30))
    for rows in ("L2,2021-03-27,1.9\n", ""):
        (feed / "updates.csv").write_text("listing_id,date,inr\n" + rows)
        assert job().exit_code == 0


@on_sqlite
def test_the_head_is_kept_on_a_night_whose_import_is_refused(job, feed, out, empty):
    job()
    empty.update("L2", inr=2)
    (feed / "updates.csv").write_text("%PDF")
    assert job().exit_code == 1
    assert (out / "heads.log").read_text().endswith(f"Head: {empty.verify().head}\n")
