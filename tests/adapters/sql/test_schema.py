"""Creating, upgrading, sharing and copying the database."""

import shutil
import stat
from datetime import date
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import waitlist
import waitlist_migrations
from tests.fixtures.files import LISTINGS, UPDATES, table
from waitlist_adapters.sql import schema, tables

pytestmark = pytest.mark.usefixtures("real_migrations")

MARCH = date(2021, 3, 2)
TRIGGERS = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger' ORDER BY 1",
    "postgresql": "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1",
}


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Pretend that the package has gained a migration with the given last step."""

    def install(last_step="pass"):
        scripts = shutil.copytree(Path(waitlist_migrations.__file__).parent, tmp_path / "scripts")
        (scripts / "versions" / "9999_next.py").write_text(
            "import sqlalchemy as sa\n"
            f"revision, down_revision = '9999', '{tables.FORMAT}'\n"
            "def upgrade(op):\n"
            "    op.add_column('waitlist_updates', sa.Column('urea', sa.Double))\n"
            f"    {last_step}\n"
        )
        monkeypatch.setattr(schema, "SCRIPTS", str(scripts))
        monkeypatch.setattr(tables, "FORMAT", "9999")

    return install


def test_migrations_and_table_definitions_agree(centre, sql):
    options = {"version_table": tables.VERSION_TABLE, "compare_type": True}
    with sql.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts=options)
        assert context.get_current_revision() == tables.FORMAT
        assert compare_metadata(context, tables.metadata) == []


def test_an_old_database_waits_for_upgrade_which_keeps_rows_triggers_and_views(
    centre, sql, next_release
):
    sql("CREATE VIEW mine AS SELECT key, batch FROM waitlist_updates")
    triggers, head = sql(TRIGGERS[sql.engine.name]), centre.verify().head
    next_release()
    with pytest.raises(waitlist.StoreError, match="run: waitlist db upgrade"):
        centre.listings()

    assert centre.upgrade()[1] == "9999"

    assert centre.verify(head)
    assert sql(TRIGGERS[sql.engine.name]) == triggers
    assert len(sql("SELECT * FROM mine")) == 3


def test_a_failed_upgrade_changes_nothing(centre, sql, next_release):
    before = tables.FORMAT
    next_release("op.execute('SELECT * FROM no_such_table')")
    with pytest.raises(waitlist.StoreError, match="no_such_table"):
        centre.upgrade()
    assert sql("SELECT * FROM waitlist_version") == [(before,)]
    assert "urea" not in [c["name"] for c in sa.inspect(sql.engine).get_columns("waitlist_updates")]


def test_a_newer_database_is_refused(centre, sql):
    sql("UPDATE waitlist_version SET version_num = '9999'")
    for attempt in (centre.listings, centre.upgrade, lambda: centre.ingest(table(LISTINGS))):
        with pytest.raises(waitlist.StoreError, match="install a newer waitlist"):
            attempt()


def test_a_file_is_created_by_the_first_write_for_its_owner_alone(tmp_path):
    path = tmp_path / "a centre #1?.db"
    with waitlist.connect(path) as centre:
        with pytest.raises(waitlist.StoreError, match="no waiting list"):
            centre.score()
        assert list(tmp_path.iterdir()) == []
        centre.ingest(table(LISTINGS))
        assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o600}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("options", [{}, {"isolation_level": "AUTOCOMMIT"}])
def test_a_hosts_engine_keeps_its_tables_and_stays_open(database, options):
    engine = sa.create_engine(database, **options)
    if engine.name == "sqlite":
        sa.event.listen(engine, "connect", lambda c, _: c.execute("PRAGMA foreign_keys = ON"))
    with engine.begin() as host:
        host.exec_driver_sql("CREATE TABLE alembic_version (version_num text)")
        host.exec_driver_sql("INSERT INTO alembic_version VALUES ('theirs')")

    with waitlist.connect(engine) as centre:
        with pytest.raises(waitlist.BadInput):
            centre.ingest(table(UPDATES))
        assert sa.inspect(engine).get_table_names() == ["alembic_version"]
        centre.ingest(table(LISTINGS), table(UPDATES))
        assert len(centre.score(on=MARCH)) == 2

    with engine.connect() as host:
        assert host.exec_driver_sql("SELECT * FROM alembic_version").all() == [("theirs",)]
    engine.dispose()


def test_a_hosts_engine_that_begins_its_own_transactions_works(tmp_path):
    engine = sa.create_engine(
        f"sqlite:///{tmp_path}/host.db", connect_args={"isolation_level": None}
    )
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    with waitlist.connect(engine) as centre:
        centre.ingest(table(LISTINGS), table(UPDATES))
        assert centre.verify().entries == 1


def test_a_record_moves_whole_between_databases(trained_db, empty, tmp_path):
    with waitlist.connect(trained_db) as original:
        original.erase("P7")
        head, forecasts = original.verify().head, list(original.run(1))
    empty.restore(trained_db)
    empty.backup(tmp_path / "backup.db")

    with waitlist.connect(tmp_path / "backup.db") as copy:
        for centre in (empty, copy):
            assert centre.verify(head)
            assert centre.replay(1)
            assert list(centre.run(1)) == forecasts
    assert stat.S_IMODE((tmp_path / "backup.db").stat().st_mode) == 0o600
    with pytest.raises(waitlist.StoreError, match="exists"):
        empty.backup(tmp_path / "backup.db")
    with pytest.raises(waitlist.StoreError, match="already holds"):
        empty.restore(trained_db)
