"""An erased patient leaves no trace, stays out, and the record still verifies."""

import subprocess
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

import waitlist
from tests.fixtures.files import LISTINGS, UPDATES, latest, table
from waitlist_adapters.sql import erasure

MARCH = date(2021, 3, 2)


def test_erasure_leaves_no_trace_and_a_record_that_verifies(centre, sql):
    centre.update("L3", date=date(2020, 12, 1), creatinine=2.71828)
    runs = [centre.score(on=date(2021, 1, 20)), centre.score(on=MARCH)]
    head = centre.verify().head
    traces = [
        b"CARL-3",
        *(np.array(v, order).tobytes() for v in (12.3456, 2.71828) for order in ("<f8", ">f8")),
    ]
    assert sum(trace in _bytes_on_disk(sql) for trace in traces) >= 3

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


def test_only_the_erased_are_barred_until_they_are_readmitted(centre, sql):
    def barred(column, *identifiers, source="centre"):
        with sql.engine.connect() as connection:
            return erasure.barred(
                connection, source, column, np.array(identifiers, object)
            ).tolist()

    centre.erase("ANNA-1")
    assert barred("listing_id", "007", "7", "L2", "ANNA-1", None) == [True, True] + [False] * 3
    assert barred("patient_id", "ANNA-1", "007") == [True, False]
    assert barred("patient_id", "ANNA-1", source="srtr") == [False]

    with pytest.raises(waitlist.NotFound):
        centre.readmit("CARL-3")
    centre.readmit("ANNA-1")
    centre.ingest(table(LISTINGS), table(UPDATES))
    assert sorted(centre.listings()["listing_id"]) == ["007", "L2", "L3"]
    assert centre.verify()


def test_the_next_extract_brings_no_erased_patient_back_under_any_identifier(centre):
    centre.merge("ANNA-1", "ANNA-9")
    centre.erase("ANNA-9")
    centre.ingest(table(LISTINGS + "L8,ANNA-1,2021-03-01,61,F,O,,"), table(UPDATES))
    assert centre.listings()["listing_id"].tolist() == ["L2", "L3"]


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_postgresql_says_what_it_could_not_remove(centre, sql, database):
    role = f"app_{sql.engine.url.database}"
    sql(f"CREATE ROLE {role} LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    with waitlist.connect(sql.engine.url.set(username=role)) as stranger:
        for attempt in (lambda: stranger.erase("CARL-3"), stranger.scrub):
            with pytest.raises(waitlist.StoreError, match="only their owner"):
                attempt()

    with sql.engine.connect() as other, waitlist.connect(database, lock_timeout=0.1) as hurried:
        other.execution_options(isolation_level="REPEATABLE READ").execute(sa.text("SELECT 1"))
        with pytest.raises(waitlist.StoreError, match=r"traces remain.*open transaction"):
            hurried.erase("ANNA-1")
    assert b"ANNA-1" in _bytes_on_disk(sql)

    centre.scrub()
    assert not any(name in _bytes_on_disk(sql) for name in (b"ANNA-1", b"CARL-3"))


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
@pytest.mark.parametrize("gathered_before", [False, True])
def test_postgresql_keeps_no_sample_in_its_statistics(centre, sql, gathered_before):
    if gathered_before:
        sql("ALTER TABLE waitlist_listings ALTER listing_id SET STATISTICS -1")
    centre.ingest(table("listing_id,listed_on\nDORA-4,2021-03-01"))
    sql("ANALYZE")
    for patient in ("ANNA-1", "CARL-3", centre.listings()["patient_id"][1] or "L2", "DORA-4"):
        centre.erase(patient)
    assert not any(name in _bytes_on_disk(sql) for name in (b"ANNA-1", b"DORA-4"))


def _bytes_on_disk(sql):
    if sql.engine.name == "sqlite":
        path = Path(sql.engine.url.database)
        files = list(path.parent.glob(f"{path.name}*"))
        return subprocess.check_output(["cat", *files])  # closing it here would drop SQLite's locks
    sql("CHECKPOINT")
    query = (
        "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class "
        "WHERE relname ~ '^(waitlist|pg_statistic$|pg_toast_)' AND relkind <> 'v'"
    )
    return b"".join(content for (content,) in sql(query))
