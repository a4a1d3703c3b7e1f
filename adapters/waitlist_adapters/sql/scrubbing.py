"""Rewriting a database's files, so that nothing of the erased rows lingers in them."""

import time

import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist_adapters.sql.database import Database
from waitlist_adapters.sql.tables import ERASABLE, held

#: Seconds to wait for other transactions, as most end in a moment.
_PATIENCE = 5.0
_TABLES = [table.name for table in (*ERASABLE.values(), held)]
_STATISTICS = ["pg_catalog.pg_statistic", "pg_catalog.pg_statistic_ext_data"]

_FILES = sa.text("SELECT pg_relation_filenode(name) FROM unnest(CAST(:names AS text[])) name")
#: Whatever can still see rows deleted before the transaction `now`, which VACUUM then keeps.
_ONLOOKERS = sa.text(
    """
    SELECT who FROM (
        SELECT 'the open transaction of process ' || pid, backend_xid FROM pg_stat_activity
        UNION ALL
        SELECT 'the open transaction of process ' || pid, backend_xmin FROM pg_stat_activity
        WHERE pid <> pg_backend_pid() AND coalesce(datname = current_database(), true)
        UNION ALL SELECT 'the prepared transaction ' || gid, transaction FROM pg_prepared_xacts
        UNION ALL SELECT 'the replication slot ' || slot_name, xmin FROM pg_replication_slots
    ) held (who, since)
    WHERE age(since) > age(CAST(CAST(:now AS text) AS xid))
    """
)
#: A new store gathers no statistics of patients' values. One from format 0001 did, and does.
_GATHERS_STATISTICS = sa.text(
    """
    SELECT attstattarget IS DISTINCT FROM 0 OR EXISTS (
        SELECT 1 FROM pg_stats
        WHERE schemaname = current_schema() AND attname IN ('listing_id', 'patient_id')
          AND starts_with(tablename, 'waitlist_')
    )
    FROM pg_attribute WHERE attrelid = to_regclass('waitlist_listings') AND attname = 'listing_id'
    """
)
#: ANALYZE leaves the old statistics of a table that is now empty.
_STALE = """
    SELECT c.oid FROM pg_class c JOIN pg_stats s ON s.tablename = c.relname
    WHERE s.schemaname = current_schema() AND c.oid = to_regclass(s.tablename)
      AND c.relname = ANY(CAST(:names AS text[])) AND c.reltuples = 0
"""


def scrub(database: Database) -> None:
    """Raises `StoreError`, saying what remains and why, unless nothing does."""
    with database.autocommit() as connection:
        if connection.dialect.name == "postgresql":
            _scrub_postgresql(connection, min(_PATIENCE, database.lock_timeout))
            return
        connection.exec_driver_sql("VACUUM")
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise StoreError(f"The database {database.name} is in use by a reader.")


def _scrub_postgresql(connection: sa.Connection, patience: float) -> None:
    if not _rewrite(connection, _TABLES, patience):
        raise StoreError(
            "The erased rows are still in the tables' files, which only their owner may rewrite; "
            "connect as that role."
        )
    if not connection.scalar(_GATHERS_STATISTICS):
        return
    stale = connection.execute(sa.text(_STALE), {"names": _TABLES}).first()
    if stale and connection.scalar(
        sa.select(sa.func.has_table_privilege(_STATISTICS[0], "DELETE"))
    ):
        forget = sa.text(f"DELETE FROM {_STATISTICS[0]} WHERE starelid IN ({_STALE})")
        connection.execute(forget, {"names": _TABLES})
        stale = None
    if stale or not _rewrite(connection, _STATISTICS, patience):
        raise StoreError(
            "Samples of identifiers and values may still be in the planner's statistics "
            f"(pg_statistic); connect as {'a superuser' if stale else 'the owner of the database'}."
        )


def _rewrite(connection: sa.Connection, names: list[str], patience: float) -> bool:
    """Whether each table got a new file. VACUUM passes over one that is not ours with a warning."""
    now = connection.exec_driver_sql("SELECT CAST(xid(pg_current_xact_id()) AS text)").scalar()
    deadline = time.monotonic() + patience
    while onlooker := connection.scalar(_ONLOOKERS, {"now": now}):
        if time.monotonic() > deadline:
            raise StoreError(f"The data files must keep the erased rows for {onlooker}; end it.")
        time.sleep(0.05)
    before = connection.scalars(_FILES, {"names": names}).all()
    connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(names)}")
    return set(before).isdisjoint(connection.scalars(_FILES, {"names": names}))
