"""Erasing listings while keeping the chain whole."""

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import TEXT, Ints, Table
from waitlist_adapters.sql import bulk, chain, digests
from waitlist_adapters.sql.database import Database
from waitlist_adapters.sql.tables import BATCH, ERASABLE, ERASURE, RUN, erased, forecasts


def erase(connection: sa.Connection, keys: Ints, stamp: Stamp) -> int:
    """Replace every row about `keys` by the digest of its leaf."""
    salts = chain.salts_of(connection, keys)
    in_runs = sa.select(forecasts.c.run).where(bulk.among(forecasts.c.key, "keys")).distinct()
    whose = {"keys": keys.tolist()}
    whose["runs"] = connection.scalars(in_runs, whose).all()

    leaves, deletions = [], []
    for part, table in ERASABLE.items():
        kind = RUN if table in RUN.parts else BATCH
        theirs = bulk.among(table.c.key, "keys")
        if kind is RUN:
            theirs &= bulk.among(table.c.run, "runs")
        query = sa.select(table).where(theirs).order_by(*table.primary_key)
        rows = bulk.read(connection, query, **whose)
        found = digests.leaves(table, rows, rows[kind.name], salts)
        leaves += [(leaf.key, part, leaf.entry, leaf.digest.hex()) for leaf in found]
        deletions.append(table.delete().where(theirs))

    key, part_number, entry, digest = zip(*sorted(leaves), strict=True)
    stand_ins = Table(
        {
            "key": np.array(key),
            "part": np.array(part_number),
            "entry": np.array(entry),
            "digest": np.array(digest, dtype=TEXT),
        }
    )
    number = chain.append(connection, ERASURE, stamp, {"listings": len(keys)}, {erased: stand_ins})
    for deletion in deletions:
        connection.execute(deletion, whose)
    return number


def scrub(database: Database) -> None:
    """Rewrite the database's files, where deleted rows would otherwise linger."""
    with database.autocommit() as connection:
        if connection.dialect.name == "postgresql":
            names = ", ".join(table.name for table in ERASABLE.values())
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {names}")
            return
        connection.exec_driver_sql("VACUUM")
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise StoreError(f"The database {database.name} is in use by a reader.")
