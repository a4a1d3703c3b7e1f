"""Inside a host program: its transactions, pools, drivers, schemas and migrations."""

import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import date
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import orm

import waitlist
from tests.adapters.sql.test_faults import unprivileged
from tests.fixtures.files import LISTINGS, UPDATES, latest, table
from waitlist import StoreError
from waitlist.domain.errors import ReadOnlyStore

pytestmark = pytest.mark.usefixtures("real_migrations")

MARCH = date(2021, 3, 2)
ORDER = sa.text("INSERT INTO orders VALUES (1)")


@pytest.fixture
def engines(database):
    """Makes the host's engines."""
    made = []

    def make(url=database, **options):
        made.append(sa.create_engine(url, **options))
        return made[-1]

    yield make
    for engine in made:
        engine.dispose()


@pytest.fixture
def orders(centre, sql):
    """Counts the host's own committed rows."""
    sql("CREATE TABLE orders (x integer)")
    return lambda: sql("SELECT count(*) FROM orders")[0][0]


@pytest.fixture
def postgresql(postgresql_cluster):
    engine = sa.create_engine(postgresql_cluster.new_database(), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql('CREATE SCHEMA north; CREATE SCHEMA "South Side"')
    return engine


def load(location):
    with waitlist.connect(location) as centre:
        centre.ingest(table(LISTINGS), table(UPDATES), extracted_on=MARCH)
        assert len(centre.score(on=MARCH)) == 2
        assert centre.verify()


@pytest.mark.parametrize(
    ("open_host", "host_writes_first"), [(sa.Engine.connect, False), (orm.Session, True)]
)
def test_a_lab_its_forecast_and_the_hosts_rows_end_together(
    centre, orders, engines, open_host, host_writes_first
):
    with open_host(engines()) as host:
        joined = waitlist.connect(host)
        for end, kept in [(host.rollback, 0), (host.commit, 1)]:
            if host_writes_first:
                host.execute(ORDER)
            joined.update("L2", date=MARCH, inr=2.5)
            assert joined.score(["L2"])["inr"].tolist() == [2.5]
            assert joined.verify()
            joined.close()
            if not host_writes_first:
                host.execute(ORDER)
            assert (orders(), len(centre.audit("L2"))) == (0, 0)
            end()
            assert (orders(), len(centre.audit("L2"))) == (kept, kept)
    assert centre.verify().entries == 3


def test_a_failure_halfway_through_a_write_undoes_only_that_write(centre, orders, engines, sql):
    if sql.engine.name == "sqlite":
        sql(
            "CREATE TRIGGER no BEFORE INSERT ON waitlist_ledger WHEN NEW.kind = 'run' "
            "BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    else:
        sql("ALTER TABLE waitlist_ledger ADD CHECK (kind <> 'run')")
    with engines().begin() as host:
        host.execute(ORDER)
        joined = waitlist.connect(host)
        joined.update("L2", date=MARCH, inr=2.5)
        with pytest.raises(StoreError):
            joined.score(["L2"])
        with pytest.raises(waitlist.NotFound):
            joined.audit("nobody")
        host.execute(ORDER)
    assert (orders(), latest(centre, "L2")["inr"]) == (2, 2.5)
    assert sql("SELECT count(*) FROM waitlist_runs") == [(0,)]


def test_the_tables_go_with_the_transaction_that_made_them(engines):
    with engines().connect() as host:
        joined = waitlist.connect(host)
        joined.ingest(table(LISTINGS))
        host.rollback()
        with pytest.raises(StoreError, match="no waiting list"):
            joined.listings()
        assert joined.ingest(table(LISTINGS)).batch == 1


def test_a_connection_that_autocommits_has_each_write_stored_at_once(centre, engines):
    with engines(isolation_level="AUTOCOMMIT").connect() as host:
        waitlist.connect(host).update("L2", date=MARCH, inr=2.5)
        assert latest(centre, "L2")["inr"] == 2.5


def test_an_erasure_that_could_not_be_finished_is_not_begun(centre, engines):
    with engines().begin() as host, pytest.raises(StoreError, match="within a transaction"):
        waitlist.connect(host).erase("ANNA-1")
    assert len(centre.listings()) == 3
    assert waitlist.connect(engines(poolclass=sa.StaticPool)).erase("ANNA-1") == 1


def test_rival_hosts_take_turns(centre, orders, engines):
    sessions = orm.scoped_session(orm.sessionmaker(engines()))
    joined = waitlist.connect(sessions)

    def work(day):
        sessions.execute(ORDER)
        joined.update("L2", date=date(2021, 2, day), inr=2)
        joined.score(["L2"])
        (sessions.commit if day % 2 else sessions.rollback)()
        assert joined.verify()
        assert len(joined.audit("L2")) <= 6
        sessions.remove()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 13)))
    assert (orders(), len(centre.audit("L2")), centre.verify().entries) == (6, 6, 13)


def test_a_hosts_snapshot_that_another_writer_overtook_is_refused(centre, orders, engines):
    with engines().connect() as host:
        sqlite = host.dialect.name == "sqlite"
        host.exec_driver_sql("BEGIN" if sqlite else "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        host.exec_driver_sql("SELECT * FROM orders").all()
        centre.update("007", date=MARCH, inr=3)
        with pytest.raises(StoreError, match="roll it back and try again"):
            waitlist.connect(host).update("L2", date=MARCH, inr=2)
    assert centre.verify().entries == 2


@pytest.mark.parametrize("pool", [sa.StaticPool, sa.SingletonThreadPool, sa.AssertionPool])
def test_no_pool_lets_us_end_the_hosts_transaction(centre, orders, engines, pool):
    engine = engines(poolclass=pool)
    guest = waitlist.connect(engine, lock_timeout=0.05)
    with engine.connect() as host:
        for end, kept in [(host.rollback, 0), (host.commit, 1)]:
            host.execute(ORDER)
            for call in (guest.listings, guest.score, lambda: guest.audit("nobody"), guest.close):
                with suppress(waitlist.WaitlistError):
                    call()
            assert orders() == 0
            end()
            assert orders() == kept
    guest.update("L2", date=MARCH, inr=2.5)
    assert latest(centre, "L2")["inr"] == 2.5
    assert centre.verify()


def test_threads_take_turns_on_a_database_in_memory():
    with waitlist.connect(":memory:") as centre, ThreadPoolExecutor(4) as pool:
        centre.ingest(table(LISTINGS), table(UPDATES))
        list(pool.map(lambda _: centre.score(["L2"]), range(12)))
        assert centre.verify().entries == 13


def test_a_full_disk_that_ends_the_hosts_transaction_lets_no_commit_follow(tmp_path):
    load(tmp_path / "host.db")
    with sa.create_engine(f"sqlite:///{tmp_path}/host.db", poolclass=sa.NullPool).connect() as host:
        host.exec_driver_sql("CREATE TABLE orders (x)")
        host.execute(ORDER)
        host.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="the disk is full"):
            for _ in range(200):
                waitlist.connect(host).score()
        with suppress(sa.exc.PendingRollbackError):
            host.commit()
            assert host.exec_driver_sql("SELECT * FROM orders").all() == [(1,)]


def test_the_host_gets_its_settings_back(postgresql):
    show = sa.text("SELECT name, setting FROM pg_settings WHERE name !~ 'plpgsql'")
    with postgresql.connect() as host:
        host.exec_driver_sql("SET search_path = north, public; SET lock_timeout = 7000")
        before = host.execute(show).all()
        load(host)
        assert host.execute(show).all() == before


@pytest.mark.parametrize("how", ["search_path", "engine's map", "connection's map"])
def test_each_schema_has_a_store_of_its_own(postgresql, how):
    load(postgresql)
    translated = {"schema_translate_map": {None: "South Side"}}
    with postgresql.connect() as host:
        if how == "search_path":
            host.exec_driver_sql('SET search_path = "South Side", public')
            location = host
        else:
            location = (postgresql if how == "engine's map" else host).execution_options(
                **translated
            )
        south = waitlist.connect(location)
        with pytest.raises(StoreError, match="no waiting list"):
            south.listings()
        south.ingest(table("listing_id,listed_on\nS1,2021-01-01"))
        assert south.listings()["listing_id"].tolist() == ["S1"]
        host.commit()
    assert "waitlist_ledger" in sa.inspect(postgresql).get_table_names("South Side")
    assert len(waitlist.connect(postgresql).listings()) == 3


def test_a_mistyped_schema_does_not_fall_through_to_the_next(postgresql):
    url = postgresql.url.update_query_dict({"options": "-csearch_path=nort,public"})
    with pytest.raises(StoreError, match="has no schema nort "):
        load(url)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_a_hosts_cursors_and_rounding_do_not_reach_the_record(postgresql, driver):
    module = pytest.importorskip(driver)
    options = {"options": "-cextra_float_digits=-10"}
    if driver == "psycopg":
        options["cursor_factory"] = module.ClientCursor
    url = postgresql.url.set(drivername=f"postgresql+{driver}")
    engine = sa.create_engine(url, connect_args=options, poolclass=sa.NullPool)
    load(engine)
    with engine.begin() as host:
        assert waitlist.connect(host).replay(waitlist.connect(host).score())
    assert waitlist.connect(postgresql).verify().entries == 3


def test_a_database_with_no_encoding_keeps_any_text(postgresql_cluster):
    postgresql_cluster.execute("CREATE DATABASE plain ENCODING SQL_ASCII TEMPLATE template0")
    url = postgresql_cluster.url("plain")
    with pytest.raises(StoreError, match='client_encoding="utf8"'):
        load(sa.create_engine(url, poolclass=sa.NullPool))
    with waitlist.connect(url) as centre:
        centre.ingest(table("listing_id,listed_on\nŁódź-1,2021-01-01"))
        assert centre.score(["Łódź-1"])["listing_id"].tolist() == ["Łódź-1"]
        assert centre.verify()


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("postgresql+pg8000:///centre", "driver pg8000 is not supported"),
        ("sqlite+aiosqlite:///centre.db", "driver aiosqlite is not supported"),
        (r"\\server\share\centre.db", "is a network path"),
        ("sqlite:///file://server/share/centre.db?uri=true", "is a network path"),
        (orm.sessionmaker(), "cannot connect through a sessionmaker"),
        (orm.Session(), "has no single engine"),
    ],
)
def test_what_cannot_be_used_is_named(location, message):
    with pytest.raises(StoreError, match=message):
        waitlist.connect(location)


def test_a_uri_names_a_file_and_may_ask_only_to_read_it(tmp_path):
    load(f"sqlite:///file:{tmp_path}/centre.db?uri=true")
    assert [file.name for file in tmp_path.iterdir()] == ["centre.db"]
    with waitlist.connect(f"sqlite:///file:{tmp_path}/centre.db?mode=ro&uri=true") as centre:
        assert len(centre.listings()) == 3
        with pytest.raises(ReadOnlyStore):
            centre.update("L2", inr=2)


@pytest.mark.parametrize("folder_mode", [0o555, 0o777])
def test_a_reader_without_the_right_to_write_sees_all_and_leaves_nothing(folder_mode):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "centre.db")
        load(path)
        with waitlist.connect(path) as reader:
            assert len(reader.listings()) == 3  # which also imports what it needs
        path.chmod(0o444)
        path.parent.chmod(folder_mode)
        with unprivileged():
            assert (len(reader.listings()), reader.store.writable) == (3, False)
            with pytest.raises(ReadOnlyStore):
                reader.score()
        assert list(path.parent.iterdir()) == [path]


def test_a_role_that_may_only_read_is_told_so(postgresql):
    load(postgresql)
    with postgresql.begin() as connection:
        connection.exec_driver_sql("CREATE ROLE onlooker LOGIN IN ROLE pg_read_all_data")
    replica = {"options": "-cdefault_transaction_read_only=on"}
    for url in (postgresql.url.set(username="onlooker"), postgresql.url.update_query_dict(replica)):
        with waitlist.connect(url) as centre:
            assert centre.verify()
            with pytest.raises(ReadOnlyStore):
                centre.update("L2", inr=2)


def test_the_filter_keeps_a_hosts_autogenerate_to_its_own_tables(centre, sql):
    sql("CREATE TABLE waitlist_wishes (x integer)")
    with sql.engine.connect() as host:
        options = {"include_name": waitlist.bootstrap.alembic_include_name}
        changes = compare_metadata(MigrationContext.configure(host, opts=options), sa.MetaData())
    assert [(action, found.name) for action, found in changes] == [
        ("remove_table", "waitlist_wishes")
    ]


def test_a_hosts_migration_may_make_the_first_write(tmp_path):
    (tmp_path / "versions").mkdir()
    (tmp_path / "env.py").write_text(
        "import sqlalchemy as sa\nfrom alembic import context\n"
        f"with sa.create_engine('sqlite:///{tmp_path}/host.db').connect() as connection:\n"
        "    context.configure(connection=connection)\n"
        "    with context.begin_transaction():\n"
        "        context.run_migrations()\n"
    )
    (tmp_path / "versions" / "first.py").write_text(
        "from alembic import op\nfrom tests.adapters.sql.test_database import load\n"
        "revision, down_revision = 'theirs', None\n"
        "def upgrade():\n"
        "    load(op.get_bind())\n"
        "    op.execute('CREATE TABLE orders (x)')\n"
    )
    config = Config()
    config.set_main_option("script_location", str(tmp_path))
    command.upgrade(config, "head")

    with closing(sqlite3.connect(tmp_path / "host.db")) as host:
        assert host.execute("SELECT * FROM alembic_version").fetchall() == [("theirs",)]
        assert host.execute("SELECT * FROM orders").fetchall() == []
    assert waitlist.connect(tmp_path / "host.db").verify().entries == 2
