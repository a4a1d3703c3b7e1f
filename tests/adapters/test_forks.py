"""Forked workers, as under gunicorn with preload, Celery or multiprocessing."""

import multiprocessing
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pytest
import sqlalchemy as sa

import waitlist
from tests.fixtures.files import LISTINGS, latest, table
from waitlist_adapters import forks

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
processes = multiprocessing.get_context("fork")


def forked(work, *arguments):
    """Start `work` in a child, and give a function that waits for its result or its refusal."""
    ours, theirs = processes.Pipe()

    def run():
        try:
            theirs.send(work(*arguments))
        except waitlist.WaitlistError as error:
            theirs.send(str(error))

    child = processes.Process(target=run, daemon=True)
    child.start()
    theirs.close()

    def result():
        try:
            assert ours.poll(30), "the child hangs"
            return ours.recv()
        finally:
            child.kill()
            child.join()

    return result


@pytest.mark.parametrize(("through", "inherits"), [("url", True), ("engine", False)])
def test_children_lose_nothing_when_the_parent_closes(database, centre, through, inherits):
    engine = sa.create_engine(database)
    location = database if through == "url" else engine
    parents = waitlist.connect(location)
    parents.listings()
    begun, closed = processes.Barrier(3), processes.Event()

    def work(listing_id):
        own, seen = parents if inherits else waitlist.connect(location), []
        for day in range(26, 29):
            own.update(listing_id, date=date(2021, 2, day), inr=day / 10)
            seen += [(row["listing_id"], row["inr"]) for row in own.score([listing_id])]
            if day == 26:
                begun.wait(60), closed.wait(60)
        return seen

    children = {name: forked(work, name) for name in ("007", "L2")}
    begun.wait(60)
    assert len(parents.listings()) == 3
    parents.close(), centre.close(), engine.dispose()
    closed.set()

    for name, result in children.items():
        assert result() == [(name, 2.6), (name, 2.7), (name, 2.8)]
    assert (centre.verify().ok, centre.verify().entries) == (True, 13)


def test_a_fork_waits_for_another_threads_write(centre):
    inside = threading.Event()

    def write():
        with centre.store.together():
            inside.set()
            for day in range(1, 6):
                centre.update("007", date=date(2021, 2, day), inr=2)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        inside.wait()
        child = forked(lambda: centre.update("L2", date=date(2021, 3, 1), inr=3).batch)
    assert (writer.result(), child()) == (None, 7)
    assert centre.verify()


def test_a_child_refuses_a_file_that_the_host_held_open_across_the_fork(tmp_path):
    centre = waitlist.connect(tmp_path / "centre.db")
    centre.ingest(table(LISTINGS))
    with closing(sqlite3.connect(tmp_path / "centre.db")) as held:
        held.execute("SELECT * FROM waitlist_version").fetchall()
        assert "open when this process was forked" in forked(centre.score)()
    assert forked(lambda: centre.score().id)() == 1


def test_a_child_refuses_its_parents_transaction_and_leaves_it_whole(database, centre):
    with sa.create_engine(database, poolclass=sa.NullPool).begin() as host:
        joined = waitlist.connect(host)
        joined.update("L2", date=date(2021, 3, 1), inr=3)
        assert "forked" in forked(joined.score)()
        assert "forked" in forked(lambda: waitlist.connect(host).score())()
    assert latest(centre, "L2")["inr"] == 3


def test_a_child_does_not_write_to_its_own_copy_of_memory():
    centre = waitlist.connect(":memory:")
    centre.ingest(table(LISTINGS))
    assert "forked" in forked(centre.score)()


def test_a_child_reads_and_writes_files_after_its_parent_has(database, centre, tmp_path):
    many = "".join(f"M{number},2021-01-01,50,F\n" for number in range(50))
    (tmp_path / "more.csv").write_text("listing_id,listed_on,age,sex\n" + many)
    (tmp_path / "bad.csv").write_text("listing_id,listed_on\nB1,never\n")
    centre.ingest(tmp_path / "more.csv", dry_run=True)

    def work():
        centre.ingest(tmp_path / "more.csv")
        with pytest.raises(waitlist.BadInput, match="never"):
            centre.ingest(tmp_path / "bad.csv")
        centre.report(tmp_path / "report")
        return len(centre.score()), len(centre.export(tmp_path / "out"))

    assert forked(work)() == (52, 4)
    assert not forks.is_child()


def test_a_child_reads_an_open_file(centre, tmp_path):
    (tmp_path / "labs.csv").write_text("listing_id,date,inr\nL2,2021-03-01,2.5\n")

    def work():
        with (tmp_path / "labs.csv").open("rb") as file:
            return centre.ingest(file).changed

    assert forked(work)() == ("L2",)


LATE_IMPORT = """
import os, signal, sqlite3, polars
polars.DataFrame({"a": range(99_999)}).group_by("a").len()
held = sqlite3.connect("held.db")
held.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine (a)")
if os.fork():
    os._exit(os.wait()[1] > 0)
signal.alarm(60)
own = sqlite3.connect("own.db")
own.executescript("PRAGMA journal_mode = WAL; CREATE TABLE mine (a)")
import waitlist
for name in ("own.db", "held.db"):
    try:
        print(*waitlist.connect(name).ingest(b"listing_id,listed_on\\nL1,2021-01-04").changed)
    except waitlist.WaitlistError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of an earlier fork")
def test_a_child_may_be_the_first_to_import_waitlist(tmp_path):
    command = [sys.executable, "-c", LATE_IMPORT]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    stored, refused = done.stdout.splitlines()
    assert (stored, "fork" in refused) == ("L1", True)


KILLED_WITH_WORKERS = """
import os, time, joblib
from waitlist.application.training.folds import in_parallel
parent = os.getpid()
def work():
    os.kill(parent, 9)
    time.sleep(90)
with joblib.parallel_config(n_jobs=2):
    in_parallel([work], 0, lambda *_: None, "")
"""


def test_workers_end_with_a_parent_that_is_killed():
    # The workers inherit these pipes, so `run` returns only when every one of them has ended.
    command = [sys.executable, "-c", KILLED_WITH_WORKERS]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == -9
