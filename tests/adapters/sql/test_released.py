"""Databases written by releases. Never regenerate one; add a file for each new format.

`0001.db.gz` and `0002.db.gz` hold simulated listings, a kept column, a correction, a withdrawal and
an erasure, then one run without a model and one by each backend. `released/make_0002_nights.py`
says what `0002-nights.zip` holds. Expected values are what release 0.2.0 itself exported.
"""

import csv
import gzip
import multiprocessing
import shutil
import signal
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory

import waitlist
import waitlist_migrations
from tests.adapters.sql.killing import die_at
from tests.fixtures.files import row_of

RELEASED = Path(__file__).parent / "released"
MIGRATIONS = Path(waitlist_migrations.__file__).parent
#: The head of each database's chain when it was written.
HEADS = {
    "0001": "cef90c2d5ce63a945f37a6baa79d77980744f3d83ae08558dd3136bd55e6a622",
    "0002": "84f0115da52b6b0ea956bc97549cd02dfa53f7c73f32f88218beca039835a334",
}
VIEW = "SELECT * FROM waitlist_{}_forecasts ORDER BY run_id, listing_key, within_days"

processes = multiprocessing.get_context("forkserver")


def unzipped(version, path):
    path.write_bytes(gzip.decompress((RELEASED / f"{version}.db.gz").read_bytes()))
    return path


def load(file, version, sql):
    """Put the rows of a released SQLite file in a database of either kind, in the same format."""
    if sql.engine.name == "sqlite":
        shutil.copy(file, sql.engine.url.database)
        return
    engine, stored = sa.create_engine(f"sqlite:///{file}"), sa.MetaData()
    with closing(engine.connect()) as old, sql.engine.begin() as new:
        for script in [*ScriptDirectory(MIGRATIONS).iterate_revisions(version, None)][::-1]:
            script.module.upgrade(Operations(MigrationContext.configure(new)))
        new.exec_driver_sql("CREATE TABLE waitlist_version (version_num varchar(32) PRIMARY KEY)")
        stored.reflect(old)
        for table in stored.tables.values():
            if rows := [row._asdict() for row in old.execute(table.select())]:
                new.execute(table.insert(), rows)
    engine.dispose()


@pytest.fixture
def first_release(sql, tmp_path):
    load(unzipped("0001", tmp_path / "released.db"), "0001", sql)


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    shutil.unpack_archive(RELEASED / "0002-nights.zip", folder)
    return folder


@pytest.fixture(scope="module")
def _upgraded_original(nights):
    with waitlist.connect(nights / "upgraded.db") as centre:
        centre.restore(nights / "backup.db")
    return nights / "upgraded.db"


@pytest.fixture
def upgraded(_upgraded_original, tmp_path):
    with waitlist.connect(shutil.copy(_upgraded_original, tmp_path / "centre.db")) as centre:
        yield centre


def facts_in(folder):
    """The filled cells of an export's listings and updates.

    0.2.0 also wrote decisions among the updates, and a blank row for a withdrawn draw. It left
    `dialysis` blank, which reads as no, beside a treated patient's labs on another listing.
    """
    found = []
    for name in ("listings", "updates"):
        with (folder / f"{name}.csv").open(encoding="utf-8-sig") as file:
            for row in csv.DictReader(file):
                cells = {n: v for n, v in row.items() if v and (n, v) != ("dialysis", "0.0")}
                cells = {n: cells[n] for n in cells.keys() - {"batch", "referral", "simulated"}}
                if cells.keys() - {"source", "listing_id", "date", "time"}:
                    found.append(cells)
    return found


def exported(centre, folder):
    centre.export(folder)
    return facts_in(folder)


def import_night_four(centre, nights):
    centre.ingest(nights / "hospital-4", extracted_on="2024-03-22")
    centre.ingest(nights / "clinic-4", source="clinic", extracted_on="2024-03-22")
    centre.ingest(nights / "messages" / "later.hl7")


@pytest.mark.parametrize("version", HEADS)
def test_a_released_backup_restores_verifies_replays_and_forecasts_the_same(version, tmp_path):
    backup = unzipped(version, tmp_path / "backup.db")
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.restore(backup)
        assert centre.verify(HEADS[version]).head == HEADS[version]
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


def test_an_upgrade_keeps_the_facts_and_the_next_night_gives_what_the_release_gave(
    nights, empty, sql, tmp_path
):
    load(nights / "backup.db", "0002", sql)
    head = (nights / "head").read_text()
    assert empty.upgrade() == ("0002", "0003")
    assert empty.upgrade() == ("0003", "0003")
    checked = empty.verify(head)
    assert checked
    assert checked.head == head
    assert [bool(empty.replay(run)) for run in empty.runs()["run_id"]] == [True] * 3
    assert exported(empty, tmp_path / "before") == facts_in(nights / "before")

    import_night_four(empty, nights)
    assert exported(empty, tmp_path / "after") == facts_in(nights / "after")
    assert empty.verify(head)


def test_files_and_messages_that_come_again_change_no_fact(upgraded, nights, tmp_path):
    """They still hold what was corrected, withdrawn, moved, merged and erased."""

    def again(name, **options):
        return upgraded.ingest(nights / name, **options).changed

    assert again("simulated", source="simulated", extracted_on="2024-03-01") == ()
    assert again("clinic-3", source="clinic", extracted_on="2023-04-01") == ()
    assert again("hospital-3", extracted_on="2024-03-16") == ()
    assert again("hospital-3", extracted_on="2024-03-15") == ()
    assert again("hospital-1", extracted_on="2024-03-01") == ()
    for name in ("results", "corrections", "notices"):
        assert again(f"messages/{name}.hl7") == ()
    death = (nights / "messages/death.hl7").read_bytes()  # which is stamped before the death
    assert upgraded.ingest(death.replace(b"202403090900", b"202403140900")).changed == ()
    updates = [row for row in exported(upgraded, tmp_path / "again") if "date" in row]
    assert updates == [row for row in facts_in(nights / "before") if "date" in row]


def test_a_decision_is_carried_over_as_an_event(upgraded):
    (listing,) = upgraded.patient("112").listings
    decisions = [(event.date, event.text) for event in listing.events if event.kind == "referral"]
    assert decisions == [(date(2024, 3, 9), "no donor")]


def test_a_merge_of_an_earlier_release_cannot_be_undone(upgraded):
    with pytest.raises(waitlist.InvalidValue, match="merged before the database was upgraded"):
        upgraded.unmerge("110")


def test_erasure_reaches_what_was_carried_over(upgraded, nights, tmp_path):
    """The result of order A3 was first filed under patient 106, and then moved to 111."""
    upgraded.erase("111")
    assert upgraded.verify((nights / "head").read_text())
    upgraded.backup(tmp_path / "after.db")
    assert b"GENERAL/A3" not in (tmp_path / "after.db").read_bytes()
    assert b"GENERAL/A4" in (tmp_path / "after.db").read_bytes()


def test_the_upgrade_prints_each_sources_contract(nights, cli, tmp_path):
    result = cli("db", "upgrade", "--db", shutil.copy(nights / "backup.db", tmp_path))
    assert result.stdout.startswith("The database is now in format 0003.\n")
    clinic = result.stdout.split("The contract of clinic")[1].split("The contract of")[0]
    for line in ('creatinine = "umol/L"', 'patient_id = "MRN"', 'list = "whole"', '"team"'):
        assert line in clinic


def upgrade_until_killed(database, statement):
    die_at(statement)
    waitlist.connect(database).upgrade()


@pytest.mark.usefixtures("first_release")
def test_a_killed_upgrade_changes_nothing_and_a_whole_one_keeps_the_views(database, empty, sql):
    def state():
        facts = sql("SELECT * FROM waitlist_updates ORDER BY 1, 2, 3, 4, 5")
        return sa.inspect(sql.engine).get_table_names(), facts, views()

    def views():
        return [sql(VIEW.format(which)) for which in ("past", "current")]

    before = state()
    for statement in ("CREATE INDEX", "UPDATE waitlist_version", "INSERT INTO waitlist_ledger"):
        child = processes.Process(target=upgrade_until_killed, args=(database, statement))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        assert state() == before

    assert empty.upgrade() == ("0001", "0003")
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
