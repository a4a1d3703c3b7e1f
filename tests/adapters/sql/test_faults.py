"""Killed processes, rival writers and broken surroundings, with real processes and databases."""

import multiprocessing
import os
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

import waitlist
from tests.adapters.sql.killing import die_at
from tests.fixtures.files import LISTINGS, UPDATES, table
from waitlist import StoreError

MARCH = date(2021, 3, 2)

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__, "tests.adapters.sql.preload"])

WORK = {
    "migrate": lambda centre: centre.upgrade(),
    "ingest": lambda centre: centre.ingest(waitlist.simulate(150, seed=0, until=MARCH).extract),
    "train": lambda centre: centre.train("meld3"),
    "score": lambda centre: centre.score(on=MARCH),
}


def work_until_killed(database, name, statement):
    die_at(statement)
    with waitlist.connect(database) as centre:
        WORK[name](centre)


def test_work_killed_at_any_write_leaves_none_of_it_and_a_rerun_succeeds(database, empty, sql):
    def state():
        return empty.verify() if sa.inspect(sql.engine).get_table_names() else None

    for name, statements, entries in [
        ("migrate", ("CREATE INDEX", "CREATE VIEW", "COMMIT"), 0),
        ("ingest", ("INSERT INTO waitlist_statements", "INSERT INTO waitlist_ledger", "COMMIT"), 1),
        ("train", ("INSERT INTO waitlist_ledger", "INSERT INTO waitlist_activations", "COMMIT"), 3),
        ("score", ("INSERT INTO waitlist_forecasts", "INSERT INTO waitlist_ledger", "COMMIT"), 4),
    ]:
        before = state()
        for statement in statements:
            child = processes.Process(target=work_until_killed, args=(database, name, statement))
            child.start()
            child.join()
            assert child.exitcode == -signal.SIGKILL
            assert state() == before
        WORK[name](empty)
        assert (state().ok, state().entries) == (True, entries)
    assert empty.replay(1)


def write(centre, writer):
    centre.ingest(table(f"listing_id,listed_on\nW{writer},2021-01-01"))
    for step in range(4):
        day = date(2021, 2, 1) + timedelta(days=4 * writer + step)
        centre.update(f"W{writer}", date=day, inr=1 + step)
        centre.score(on=MARCH)
    return True


def read(centre, _):
    centre.upgrade()
    return all(centre.verify().ok for _ in range(4))


def in_own_process(job, database, number):
    with waitlist.connect(database) as centre:
        return job(centre, number)


@pytest.mark.parametrize("workers", ["processes", "threads"])
def test_four_writers_and_two_readers_on_a_new_database_lose_nothing(database, empty, workers):
    jobs = list(enumerate([write] * 4 + [read] * 2))
    if workers == "threads":
        with ThreadPoolExecutor(6) as pool:
            done = [pool.submit(job, empty, number) for number, job in jobs]
    else:
        with ProcessPoolExecutor(6, processes) as pool:
            done = [pool.submit(in_own_process, job, database, number) for number, job in jobs]

    assert all(future.result() for future in done)
    assert len(empty.history().updates) == 16
    assert empty.runs()["run_id"].tolist() == list(range(1, 17))
    assert empty.verify().entries == 4 + 16 + 16
    assert all(empty.replay(run_id) for run_id in range(1, 17))


def test_a_backup_taken_during_writes_verifies(centre, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, centre, number) for number in range(2)]
        for number in range(3):
            centre.backup(tmp_path / f"{number}.db")
    assert all(writer.result() for writer in writers)
    for number in range(3):
        with waitlist.connect(tmp_path / f"{number}.db") as backup:
            assert backup.verify()
            assert centre.verify(backup.verify().head)


def test_a_lock_held_too_long_is_named(database, centre):
    with centre.store.facts(), waitlist.connect(database, lock_timeout=0.05) as rival:
        assert len(rival.listings()) == 3
        with pytest.raises(StoreError, match="locked by another writer"):
            rival.score(on=MARCH)


def test_a_full_disk_is_named_and_nothing_is_half_stored(trained_db):
    engine = sa.create_engine(f"sqlite:///{trained_db}")
    sa.event.listen(
        engine, "connect", lambda driver, _: driver.execute("PRAGMA max_page_count = 1")
    )
    with waitlist.connect(engine) as centre:
        before = centre.verify()
        with pytest.raises(StoreError, match="the disk is full"):
            centre.score(on=MARCH)
        assert centre.verify() == before


@contextmanager
def unprivileged():
    """Root may write to anything, so act as nobody."""
    root = os.geteuid() == 0
    os.seteuid(65534 if root else os.geteuid())
    try:
        yield
    finally:
        os.seteuid(0 if root else os.geteuid())


def test_a_read_only_file_is_named():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "centre.db")
        with waitlist.connect(path) as centre:
            centre.ingest(table(LISTINGS), table(UPDATES))
            centre.score(on=MARCH)
        path.chmod(0o444)
        Path(folder).chmod(0o777)
        with waitlist.connect(path) as centre, unprivileged():
            assert centre.verify()
            with pytest.raises(StoreError, match="is read-only"):
                centre.score(on=MARCH)


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"listing_id\n" * 500])
def test_a_damaged_file_gives_one_line(cli, trained_db, damage):
    trained_db.write_bytes(damage(trained_db.read_bytes()))
    for command in (["audit", "verify"], ["score"], ["db", "upgrade"]):
        result = cli(*command, "--db", trained_db)
        assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
        assert "is damaged or is not a waitlist database" in result.stderr


def test_a_model_cut_short_in_the_database_forecasts_nothing(cli, trained_db):
    with sa.create_engine(f"sqlite:///{trained_db}", poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("DROP TRIGGER waitlist_models_update")
        connection.exec_driver_sql("UPDATE waitlist_models SET weights = substr(weights, 1, 99)")
    result = cli("score", "--db", trained_db)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Model 1 was altered" in result.stderr


def test_a_lost_connection_is_named_and_the_next_call_reconnects(postgresql_cluster, caplog):
    database = postgresql_cluster.new_database()
    with waitlist.connect(database) as centre:
        centre.ingest(table(LISTINGS))
        with pytest.raises(StoreError, match="lost its connection"), centre.store.facts() as facts:
            postgresql_cluster.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                f"WHERE datname = '{sa.make_url(database).database}'"
            )
            facts.next_numbers()
        assert centre.verify().entries == 1
    assert not [record for record in caplog.records if record.exc_info]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@/centre?host={}",
        "postgresql://me@/centre?host={}&password=s3cret",
        "postgresql://me:a@s3cret@/centre?host={}",
        "postgresql://me:s3cret@:port/centre?host={}",
        "postgresql+nodriver://me:s3cret@/centre?host={}",
        "mysql://me:s3cret@/centre?unix_socket={}",
    ],
)
def test_a_password_is_never_printed(cli, tmp_path, url):
    result = cli("listings", "--db", url.format(tmp_path))
    assert result.exit_code == 1
    assert "s3cret" not in result.output
