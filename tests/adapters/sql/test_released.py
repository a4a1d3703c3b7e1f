"""Databases written by releases. Never regenerate one; add a file for each new format.

Each holds simulated listings, a kept column, a correction, a withdrawal and an erasure, then one
run without a model and one by each backend.
"""

import gzip
import multiprocessing
import os
import signal
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory

import waitlist
import waitlist_migrations
from tests.fixtures.files import row_of

#: The head of each database's chain when it was written.
HEADS = {
    "0001": "cef90c2d5ce63a945f37a6baa79d77980744f3d83ae08558dd3136bd55e6a622",
    "0002": "84f0115da52b6b0ea956bc97549cd02dfa53f7c73f32f88218beca039835a334",
}
VIEW = "SELECT * FROM waitlist_{}_forecasts ORDER BY run_id, listing_key, within_days"

processes = multiprocessing.get_context("forkserver")


def unzipped(version, path):
    stored = Path(__file__).parent / "released" / f"{version}.db.gz"
    path.write_bytes(gzip.decompress(stored.read_bytes()))
    return path


@pytest.fixture
def first_release(sql, tmp_path):
    """The rows of format 0001, in a database of each kind."""
    if sql.engine.name == "sqlite":
        unzipped("0001", Path(sql.engine.url.database))
        return
    file = sa.create_engine(f"sqlite:///{unzipped('0001', tmp_path / 'released.db')}")
    scripts, stored = ScriptDirectory(Path(waitlist_migrations.__file__).parent), sa.MetaData()
    with closing(file.connect()) as old, sql.engine.begin() as new:
        with Operations.context(MigrationContext.configure(new)):
            scripts.get_revision("0001").module.upgrade()
        new.exec_driver_sql("CREATE TABLE waitlist_version (version_num varchar(32) PRIMARY KEY)")
        stored.reflect(old)
        for table in stored.tables.values():
            new.execute(table.insert(), [row._asdict() for row in old.execute(table.select())])
    file.dispose()


@pytest.mark.parametrize("version", HEADS)
def test_a_released_backup_restores_verifies_replays_and_forecasts_the_same(version, tmp_path):
    backup = unzipped(version, tmp_path / "backup.db")
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.restore(backup)
        assert centre.verify(HEADS[version])
        assert centre.models()["model"].tolist() == ["default", "cox", "rsf", "deephit"]
        runs = [centre.run(number) for number in centre.runs()["run_id"]]
        assert len(runs) >= 5
        for given in runs:
            assert centre.replay(given)
        for given in runs[1:]:
            centre.use_model(given.entry.model_id)
            again = centre.score(on=given.entry.on, days=given.entry.days)
            assert again["death_91"] == pytest.approx(given["death_91"], abs=1e-9)
        assert centre.verify(HEADS[version])


def upgrade_until_killed(database, statement_start):
    def on_statement(connection, cursor, statement, *_):
        if statement.lstrip().startswith(statement_start):
            os.kill(os.getpid(), signal.SIGKILL)

    sa.event.listen(sa.Engine, "before_cursor_execute", on_statement)
    waitlist.connect(database).upgrade()


@pytest.mark.usefixtures("first_release")
def test_a_killed_upgrade_changes_nothing_and_a_whole_one_keeps_the_views(database, empty, sql):
    def state():
        facts = sql("SELECT * FROM waitlist_updates ORDER BY 1, 2, 3, 4, 5")
        return sa.inspect(sql.engine).get_table_names(), facts, views()

    def views():
        return [sql(VIEW.format(which)) for which in ("past", "current")]

    before = state()
    for statement in ("CREATE INDEX", "UPDATE waitlist_version"):
        child = processes.Process(target=upgrade_until_killed, args=(database, statement))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        assert state() == before

    assert empty.upgrade() == ("0001", "0002")
    assert empty.verify(HEADS["0001"])
    assert views() == before[2]
    assert empty.replay(2)
    empty.erase(row_of(empty.listings(), empty.run(2)["listing_id"][0])["patient_id"])
    assert empty.verify(HEADS["0001"])


@pytest.mark.usefixtures("first_release")
def test_an_upgrade_will_not_break_a_hosts_view_of_the_facts(empty, sql):
    sql("CREATE VIEW mine AS SELECT key, inr FROM waitlist_updates")
    with pytest.raises(waitlist.StoreError, match="the view mine reads waitlist_updates"):
        empty.upgrade()
    assert sql("SELECT * FROM mine")
