"""Runs stay as they were given, and any edit of the record shows."""

import subprocess
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

import waitlist
from tests.fixtures.files import latest, row_of, table

MARCH = date(2021, 3, 2)


def test_without_a_model_a_run_gives_the_published_risk_without_transplant(centre):
    # Kim et al., Table 4: a score of 27 recomputes to 6.28% at 30 days and 17.12% at 90.
    row = row_of(centre.score(on=MARCH), "007")
    assert row["meld3"] == 27
    assert row["death_without_transplant_30"] == pytest.approx(0.0628, abs=5e-5)
    assert row["death_without_transplant_90"] == pytest.approx(0.1712, abs=5e-5)
    assert "death_30" not in row


def test_a_run_sees_nothing_after_its_day(centre):
    run = centre.score(on=date(2021, 1, 5))
    assert [(row["listing_id"], row["meld3"]) for row in run] == [("007", 17), ("L3", 34)]


def test_a_late_lab_changes_the_next_run_and_no_earlier_one(centre):
    first = centre.score(on=MARCH)
    centre.ingest(table("listing_id,date,albumin\n007,2021-02-27,3.5"))
    second = centre.score(["007"], on=MARCH)

    assert [(row["albumin"], row["meld3"]) for row in centre.audit("007")] == [(2.2, 27), (3.5, 26)]
    assert centre.replay(first.id)
    assert centre.replay(second.id)
    moved = row_of(centre.changes(first.id, second.id), "007")
    assert (moved["changed"], moved["meld3_change"]) == ("albumin", -1)


def test_a_withdrawn_result_leaves_the_next_run_but_not_the_first(centre):
    centre.update("007", date=MARCH, creatinine=5.0)
    centre.score(["007"], on=MARCH)
    centre.withdraw("007", "creatinine", date=MARCH)
    centre.score(["007"], on=MARCH)
    centre.update("007", date=MARCH, creatinine=1.0)
    centre.score(["007"], on=MARCH)

    assert centre.audit("007")["creatinine"].tolist() == [5.0, 1.5, 1.0]
    assert all(centre.replay(run_id) for run_id in (1, 2, 3))


def test_what_was_forecast_on_a_day_stands_beside_what_is_now_recorded(centre):
    centre.score(on=date(2021, 2, 26))
    centre.update("007", date=date(2021, 2, 25), creatinine=1.0)
    centre.score(on=MARCH)
    known = centre.known("007", date(2021, 2, 28))
    assert [(row["view"], row["creatinine"]) for row in known] == [
        ("as forecast", 1.5),
        ("as now recorded", 1.0),
    ]


def test_a_run_records_who_made_it_and_is_found_by_date(centre):
    centre.score(on=date(2021, 2, 1))
    centre.score(on=MARCH)
    (run,) = centre.runs(since=date(2021, 3, 1))
    assert (run["run_id"], run["made_by"], run["version"]) == (2, "tester", waitlist.__version__)
    assert run["made_at"].endswith("+00:00")


def test_nobody_waiting_is_an_empty_run_and_someone_who_left_is_refused(centre):
    run = centre.score(on=date(2020, 1, 1))
    assert len(run) == 0
    assert centre.replay(run.id)
    with pytest.raises(waitlist.InvalidValue, match="removed on 2021-02-01"):
        centre.score(["L3"], on=MARCH)


def test_stale_labs_and_unrestated_dialysis_are_flagged(centre):
    centre.update("L2", date=date(2021, 2, 10), dialysis=True)
    flags = row_of(centre.score(on=MARCH), "L2")["flags"]
    # Dialysis raises the score to 25, whose labs last 7 days; these are 10 days old.
    assert flags == "labs overdue; dialysis not restated with the latest labs"


@pytest.mark.parametrize("name", ["updates", "listings", "forecasts", "runs", "ledger"])
def test_triggers_refuse_edits(centre, sql, name):
    centre.score(on=MARCH)
    column = {"runs": "id", "ledger": "number"}.get(name, "key")
    rewrite = {
        "sqlite": "INSERT OR REPLACE INTO {0} SELECT * FROM {0}",
        "postgresql": "TRUNCATE {0}",
    }
    for statement in (
        f"UPDATE {{0}} SET {column} = 99",
        "DELETE FROM {0}",
        rewrite[sql.engine.name],
    ):
        with pytest.raises(sa.exc.DBAPIError, match="append-only"):
            sql(statement.format(f"waitlist_{name}"))


@pytest.mark.parametrize(
    ("name", "statement", "problem"),
    [
        ("updates", "UPDATE {} SET inr = 1.01 WHERE key = 2", "batch 1 was altered"),
        ("updates", "UPDATE {} SET date = date + 1 WHERE key = 2", "batch 1 was altered"),
        ("updates", "DELETE FROM {} WHERE key = 3", "batch 1 was altered"),
        (
            "updates",
            "INSERT INTO {} VALUES (1, 0, 0, 0, 9" + ", NULL" * 14 + ")",
            "not in the ledger",
        ),
        ("listings", "UPDATE {} SET listing_id = 'L4' WHERE key = 2", "batch 1 was altered"),
        ("listing_facts", "UPDATE {} SET outcome = 'death' WHERE key = 3", "batch 1 was altered"),
        ("batches", "UPDATE {} SET extracted_on = '2021-04-01'", "batch 1 was altered"),
        ("forecasts", "UPDATE {} SET flags = 'x' WHERE key = 1", "run 1 was altered"),
        ("chances", "UPDATE {} SET death_without_transplant = 0", "run 1 was altered"),
        ("runs", "DELETE FROM {}", "run 1 was altered"),
        ("ledger", "UPDATE {} SET made_by = 'other' WHERE kind = 'run'", "breaks at run 1"),
        ("ledger", "DELETE FROM {} WHERE kind = 'batch'", "breaks at run 1"),
    ],
)
def test_an_edit_behind_the_librarys_back_fails_verification(
    centre, tamper, name, statement, problem
):
    centre.score(on=MARCH)
    assert centre.verify()
    tamper(name, statement)
    assert problem in "\n".join(centre.verify().problems)


def test_an_edited_lab_fails_replay(centre, tamper):
    run = centre.score(on=MARCH)
    tamper("updates", "UPDATE {} SET inr = 1.01 WHERE key = 2")
    assert centre.replay(run.id).differing == ("L2",)


def test_an_exported_head_shows_that_the_last_run_was_removed(centre, tamper):
    centre.score(on=MARCH)
    head = centre.verify().head
    assert centre.verify(head)
    for name in ("chances", "forecasts", "runs"):
        tamper(name, "DELETE FROM {}")
    tamper("ledger", "DELETE FROM {} WHERE kind = 'run'")
    assert "entries were removed" in centre.verify(head).problems[0]


def test_erasure_leaves_no_trace_and_a_record_that_verifies(centre, sql):
    centre.update("L3", date=date(2020, 12, 1), creatinine=2.71828)
    runs = [centre.score(on=date(2021, 1, 20)), centre.score(on=MARCH)]
    head = centre.verify().head
    traces = [
        b"CARL-3",
        *(np.array(v, order).tobytes() for v in (12.3456, 2.71828) for order in ("<f8", ">f8")),
    ]
    assert sum(trace in _bytes_on_disk(sql) for trace in traces) == 3

    assert centre.erase("CARL-3") == 1

    assert not any(trace in _bytes_on_disk(sql) for trace in traces)
    assert centre.listings()["listing_id"].tolist() == ["007", "L2"]
    assert centre.verify(head)
    assert all(centre.replay(run.id) for run in runs)
    assert sql("SELECT listings FROM waitlist_erasures") == [(1,)]


def test_the_record_goes_on_after_erasures(centre):
    centre.score(on=date(2021, 1, 20))
    centre.erase("CARL-3")
    centre.erase("ANNA-1")
    centre.ingest(table("listing_id,listed_on\nL4,2021-03-01"))
    assert latest(centre, "L4")["bilirubin"] is None
    assert centre.verify()


def test_a_forged_erasure_fails_verification(centre, sql):
    sql("INSERT INTO waitlist_erased VALUES (2, 3, 1, 1, '00')")
    sql("DELETE FROM waitlist_updates WHERE key = 2")
    assert "erasure 1 has rows but is not in the ledger" in centre.verify().problems


def test_views_give_hosts_the_current_and_past_forecasts(centre, sql):
    centre.score(on=MARCH)
    centre.score(on=date(2021, 1, 20))
    query = (
        "SELECT listing_id, meld3 FROM waitlist_{}_forecasts WHERE within_days = 30 ORDER BY 1, 2"
    )
    assert sql(query.format("current")) == [("007", 27), ("L2", 16)]
    assert len(sql(query.format("past"))) == 5


def _bytes_on_disk(sql):
    if sql.engine.name == "sqlite":
        path = Path(sql.engine.url.database)
        files = list(path.parent.glob(f"{path.name}*"))
        return subprocess.check_output(["cat", *files])  # closing it here would drop SQLite's locks
    sql("CHECKPOINT")
    query = (
        "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
        "WHERE starts_with(relname, 'waitlist') AND relkind <> 'v'"
    )
    return b"".join(content for (content,) in sql(query))
