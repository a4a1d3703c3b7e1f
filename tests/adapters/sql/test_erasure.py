"""An erased patient leaves no trace, stays out, and the record still verifies."""

import subprocess
from datetime import date
from pathlib import Path

import numpy as np

from tests.fixtures.files import latest, table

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
