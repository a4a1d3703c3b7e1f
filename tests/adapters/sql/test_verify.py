"""Edits are refused, and any that an administrator forces shows."""

from contextlib import contextmanager
from datetime import date

import pytest
import sqlalchemy as sa

import waitlist
from tests.fixtures.files import table
from waitlist_adapters.sql import tables

MARCH = date(2021, 3, 2)


@pytest.fixture
def used(centre):
    """A store with rows in every table that can be filled without training a model."""
    centre.update("L2", date=MARCH, referral="referred", reason="Unlike CARL-3")
    centre.merge("BERT-2", "BERT-9")
    centre.ingest(table("listing_id,date,ward\n007,2021-02-27,east"), keep=["ward"])
    for day in (date(2021, 1, 20), date(2021, 3, 1), MARCH):
        centre.score(on=day)
    centre.erase("CARL-3")
    return centre


@pytest.fixture
def after(used, sql):
    """The problems that statements cause, which run with the guards off and are then undone."""

    @contextmanager
    def unguarded(host):
        if host.dialect.name == "postgresql":
            host.exec_driver_sql("SET LOCAL session_replication_role = replica")
            yield
            return
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
        triggers = host.exec_driver_sql(query).all()
        for name, _ in triggers:
            host.exec_driver_sql(f"DROP TRIGGER {name}")
        yield
        for _, definition in triggers:
            host.exec_driver_sql(definition)

    def problems(*edits, then=(), head=None):
        host.exec_driver_sql("SAVEPOINT edit")
        try:
            with unguarded(host):
                assert all(host.exec_driver_sql(edit).rowcount for edit in edits)
            for statement in then:
                host.exec_driver_sql(statement)
            return "\n".join(waitlist.connect(host).verify(head).problems)
        finally:
            host.exec_driver_sql("ROLLBACK TO edit")

    with sql.engine.connect() as host:
        yield problems


@pytest.mark.parametrize(
    "name", ["statements", "updates", "listings", "forecasts", "runs", "ledger"]
)
def test_triggers_refuse_edits(centre, sql, name):
    centre.score(on=MARCH)
    column = {"runs": "id", "ledger": "number"}.get(name, "key")
    rewrite = {
        "sqlite": "INSERT OR REPLACE INTO {0} SELECT * FROM {0}",
        "postgresql": "TRUNCATE {0}",
    }
    edits = (f"UPDATE {{0}} SET {column} = 99", "DELETE FROM {0}", rewrite[sql.engine.name])
    for statement in edits:
        with pytest.raises(sa.exc.DBAPIError, match="append-only"):
            sql(statement.format(f"waitlist_{name}"))


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_change_to_any_column_of_any_table_shows(used, after, sql):
    used.close_meeting()
    assert not after()
    other = {
        sa.Text: "coalesce({} || ' ', 'x')",
        sa.LargeBinary: "CAST(coalesce({}, x'') || x'00' AS BLOB)",
        sa.Boolean: "NOT coalesce({}, 0)",
        sa.Date: "'1999-01-01'",
    }
    filled = [t for t in tables.metadata.sorted_tables if sql(f"SELECT 1 FROM {t.name}")]
    assert len(filled) == 15
    for stored in filled:
        key = ", ".join(column.name for column in stored.primary_key)
        last = f"({key}) = (SELECT {key} FROM {stored.name} ORDER BY 1 DESC LIMIT 1)"
        for column in stored.c:
            value = other.get(type(column.type), "coalesce({} + 1000, 1)").format(column.name)
            edit = f"UPDATE {stored.name} SET {column.name} = {value} WHERE {last}"
            assert after(edit), edit
        assert after(f"DELETE FROM {stored.name} WHERE {last}"), stored.name


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_value_that_reading_would_convert_back_shows(after):
    for edit in (
        "forecasts SET key = key + 0.5 WHERE key = 2",
        "listing_facts SET listed_on = listed_on + 0.25",
        "runs SET whole_list = 2",
        "runs SET on_date = replace(on_date, '-', '')",
        "forecasts SET meld3 = CAST(meld3 AS BLOB)",
        "forecasts SET meld3 = 'twenty'",
        "listings SET salt = CAST(salt AS BLOB)",
        "statements SET numbers = CAST(numbers AS TEXT)",
    ):
        assert "wrong type" in after(f"UPDATE waitlist_{edit}"), edit


def test_an_edit_names_its_entry(after):
    for edit, problem in {
        "UPDATE waitlist_updates SET numbers = replace(numbers, '2.5', '2.6')": "batch 1 was",
        "UPDATE waitlist_statements SET numbers = substr(numbers, 2)": "batch 1 was",
        "INSERT INTO waitlist_updates VALUES (2, 9, '[]', NULL)": "batch 9 has rows",
        "UPDATE waitlist_listing_facts SET texts = replace(texts, '\"F\"', '\"M\"')": "batch 1 was",
        "UPDATE waitlist_forecasts SET death_without_transplant_b = 0 WHERE run = 3": "run 3 was",
        "UPDATE waitlist_forecasts SET meld3 = 6 WHERE run = 3": "run 3 was",
        "INSERT INTO waitlist_forecasts (run, key, base) VALUES (3, 99, 2)": "run 3 was",
        "DELETE FROM waitlist_runs WHERE id = 1": "run 1 was",
        "UPDATE waitlist_ledger SET made_by = 'other' WHERE kind = 'run'": "breaks at run 1",
    }.items():
        assert problem in after(edit), edit


def test_an_altered_view_or_trigger_shows(after, sql):
    view = "waitlist_current_forecasts"
    (definition,) = {
        "sqlite": lambda: sql(f"SELECT sql FROM sqlite_master WHERE name = '{view}'"),
        "postgresql": lambda: sql(f"SELECT 'CREATE VIEW {view} AS ' || pg_get_viewdef('{view}')"),
    }[sql.engine.name]()[0]
    assert not after(then=[f"DROP VIEW {view}", definition])
    narrowed = definition.replace("facts.removed_on IS NULL", "facts.key <> 2")
    edits = [[f"DROP VIEW {view}"], [f"DROP VIEW {view}", narrowed]]
    edits += {
        "sqlite": [
            ["DROP TRIGGER waitlist_runs_update"],
            ["CREATE TRIGGER t BEFORE INSERT ON waitlist_runs BEGIN SELECT RAISE(IGNORE); END"],
            ["DROP TABLE waitlist_notes"],
        ],
        "postgresql": [
            ["ALTER TABLE waitlist_runs DISABLE TRIGGER waitlist_runs_update"],
            [
                "CREATE OR REPLACE FUNCTION waitlist_runs_guard() RETURNS trigger "
                "LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END'"
            ],
            [f"ALTER VIEW {view} RENAME death TO dying"],
            ["CREATE RULE r AS ON INSERT TO waitlist_forecasts DO INSTEAD NOTHING"],
            ["ALTER TABLE waitlist_forecasts ENABLE ROW LEVEL SECURITY"],
            ["ALTER TABLE waitlist_statements ALTER batch TYPE numeric"],
        ],
    }[sql.engine.name]
    for statements in edits:
        assert "altered or removed" in after(then=statements), statements


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_table_that_a_crash_would_empty_shows(after):
    problems = after(then=["ALTER TABLE waitlist_updates SET UNLOGGED"])
    assert problems == "the table waitlist_updates is UNLOGGED, so a crash would empty it"


def test_a_check_of_the_links_alone_reads_no_rows(centre, tamper):
    tamper("listing_facts", "UPDATE {} SET removed_on = listed_on")
    assert centre.store.verify(contents=False)
    tamper("ledger", "UPDATE {} SET made_by = 'other'")
    assert centre.store.verify(contents=False).problems == ("the chain breaks at batch 1",)


def test_an_edited_fact_fails_replay(centre, tamper):
    run = centre.score(on=MARCH)
    tamper("listing_facts", "UPDATE {} SET removed_on = listed_on WHERE key = 2")
    assert centre.replay(run.id).differing == ("L2",)


def test_an_exported_head_shows_that_the_last_entry_was_removed(used, after):
    used.score(on=MARCH)
    edits = (
        "DELETE FROM waitlist_forecasts WHERE run = 4",
        "DELETE FROM waitlist_runs WHERE id = 4",
        "DELETE FROM waitlist_ledger WHERE kind = 'run' AND number = 4",
    )
    assert "entries were removed" in after(*edits, head=used.verify().head)
