"""Backups, which are SQLite files whatever the database, and restoring them."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.ledger import Stamp
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.database import Database, driver_of
from waitlist_adapters.sql.inserting import insert
from waitlist_adapters.sql.schema import Schema
from waitlist_adapters.sql.tables import ENTRY_KINDS, FORMAT, VERSION_TABLE, held, ledger


def back_up(schema: Schema, path: Path) -> None:
    schema.require()
    if os.path.lexists(path):
        raise StoreError(f"{path} exists; give the backup a new name.")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=f"{path.name}.unfinished-") as folder:
        draft = Path(folder, "backup.db")
        draft.touch(mode=0o600)
        with closing(Database.at(draft)) as database:
            if schema.database.file:
                _duplicate(schema.database, database)
            else:
                copy(schema, Schema(database))
        draft.replace(path)


def restore(path: Path, schema: Schema, stamp: Callable[[], Stamp]) -> None:
    """A backup in an earlier format is upgraded in memory, and so stays as it is."""
    with closing(Database.at(path)) as backup, closing(Database.at(":memory:")) as spare:
        Schema(backup).require()
        with backup.snapshot() as connection:
            older = connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").one()[0] < FORMAT
        if older:
            _duplicate(backup, spare)
            Schema(spare).upgrade(stamp)
        copy(Schema(spare if older else backup), schema)


def _duplicate(source: Database, target: Database) -> None:
    """Copy one SQLite database to another page by page, whatever its format."""
    with source.snapshot() as old, target.autocommit() as new:
        old.execute(sa.select(ledger).limit(1)).all()  # which fixes the moment copied
        # SQLite can give the copy another size of page only if it has no write-ahead log.
        (page_bytes,) = driver_of(old).execute("PRAGMA page_size").fetchone()
        driver_of(new).execute("PRAGMA journal_mode = DELETE").fetchall()
        driver_of(new).execute(f"PRAGMA page_size = {page_bytes}")
        driver_of(old).backup(driver_of(new))


def copy(source: Schema, target: Schema) -> None:
    """Copy the whole record, hashes included, into a database that has none."""
    with source.reading(still=True) as old, target.writing() as new:
        if new.scalar(sa.select(sa.func.count()).select_from(ledger)):
            raise StoreError(f"{target.database.name} already holds a waiting list; use a new one.")
        for table in (ledger, *(kind.header for kind in ENTRY_KINDS)):
            for rows in old.execute(sa.select(table)).mappings().partitions(100):
                new.execute(table.insert(), [dict(row) for row in rows])
        for table in (*(part for kind in ENTRY_KINDS for part in kind.parts), held):
            for low, high in bulk.pieces(old, table):
                insert(new, table, bulk.piece_of(old, table, low, high))
