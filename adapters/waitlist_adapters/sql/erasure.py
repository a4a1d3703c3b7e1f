"""Erasing listings while keeping the chain whole, and keeping them out of later imports."""

import json
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from hashlib import blake2b

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import InvalidValue, NotFound, StoreError
from waitlist.domain.fields import FORMER_IDS
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import TEXT, Bools, Ints, Table, Texts, factorize
from waitlist_adapters.sql import bulk, chain, compact_runs, digests
from waitlist_adapters.sql.database import Database
from waitlist_adapters.sql.packing import unpack, unpack_extra
from waitlist_adapters.sql.tables import (
    BATCH,
    ERASABLE,
    ERASURE,
    RUN,
    EntryKind,
    batches,
    erased,
    erasures,
    forecasts,
    listing_facts,
    listings,
)

_PART = {table: number for number, table in ERASABLE.items()}
_ERASURES = sa.select(erasures)
_IDENTIFIERS = sa.select(
    listings.c.source, listings.c.listing_id, *listing_facts.c["patient_id", "extra"]
).where(listings.c.key == listing_facts.c.key, bulk.among(listings.c.key, "keys"))

#: Seconds to wait for other transactions, as most end in a moment.
_PATIENCE = 5.0
_TABLES = [table.name for table in ERASABLE.values()]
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


def barred(connection: sa.Connection, source: str, column: str, identifiers: Texts) -> Bools:
    """Which values of `column`, "listing_id" or "patient_id", are an erased patient's."""
    found = np.zeros(len(identifiers), dtype=bool)
    for secret, of_erasure in _standing(connection).items():
        codes, values = factorize(identifiers)
        digest = partial(_keyed_digest, secret, source, column)
        found |= np.array([bool(v) and digest(v) in of_erasure for v in values], bool)[codes]
    return found


def _standing(connection: sa.Connection) -> dict[str, dict[str, int]]:
    """By secret, the erasure that made each digest, unless it has been lifted."""
    rows = connection.execute(_ERASURES).all()
    lifted = {row.lifts for row in rows}
    standing: dict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        if row.barred and row.id not in lifted:
            standing[row.secret] |= dict.fromkeys(row.barred.split(), row.id)
    return standing


def _keyed_digest(secret: str, source: str, column: str, identifier: str) -> str:
    """Leading zeros are ignored, because spreadsheets drop them."""
    message = "\0".join([source, column, identifier.lstrip("0")])
    return blake2b(message.encode(), key=secret.encode(), digest_size=16).hexdigest()


def _bar(connection: sa.Connection, keys: Ints) -> dict[str, str]:
    """Digests of every identifier that some listings ever had, under the store's one secret."""
    secret = next(iter(_standing(connection)), None) or secrets.token_hex(32)
    found = set()
    for row in unpack_extra(bulk.read(connection, _IDENTIFIERS, keys=keys)).records():
        digest = partial(_keyed_digest, secret, row["source"])
        patient = [row["patient_id"] or row["listing_id"], *json.loads(row.get(FORMER_IDS) or "{}")]
        found |= {digest("listing_id", row["listing_id"])}
        found |= {digest("patient_id", identifier) for identifier in patient}
    return {"secret": secret, "barred": " ".join(sorted(found))}


def readmit(connection: sa.Connection, source: str | None, identifier: str, stamp: Stamp) -> None:
    """Let imports bring an erased patient back."""
    sources = (
        [source] if source else connection.scalars(sa.select(batches.c.source).distinct()).all()
    )
    standing = _standing(connection)
    for column in ("patient_id", "listing_id"):
        found = {
            of_erasure.get(_keyed_digest(secret, one, column, identifier))
            for secret, of_erasure in standing.items()
            for one in sources
        } - {None}
        if len(found) > 1:
            raise InvalidValue(f"{identifier!r} was erased in two sources; choose with --source.")
        if found:
            chain.append(connection, ERASURE, stamp, {"listings": 0, "lifts": found.pop()})
            return
    raise NotFound(f"No erased patient had the identifier {identifier!r}.")


def erase(connection: sa.Connection, keys: Ints, stamp: Stamp) -> int:
    """Replace every row about `keys` by the digest of its leaf."""
    salts = chain.salts_of(connection, keys)
    leaves = [
        (leaf.key, _PART[table], leaf.entry, leaf.digest.hex())
        for entry, table, rows in _rows_of(connection, keys)
        for leaf in digests.leaves(table, rows, rows[entry.name], salts)
    ]
    key, part_number, entry, digest = zip(*sorted(leaves), strict=True)
    stand_ins = Table(
        {
            "key": np.array(key),
            "part": np.array(part_number),
            "entry": np.array(entry),
            "digest": np.array(digest, dtype=TEXT),
        }
    )
    header = {"listings": len(keys), **_bar(connection, keys)}
    number = chain.append(connection, ERASURE, stamp, header, {erased: stand_ins})
    in_runs = sa.select(forecasts.c.run).where(bulk.among(forecasts.c.key, "keys"))
    whose = {"keys": keys.tolist()}
    whose["runs"] = connection.scalars(in_runs, whose).all()
    for table in ERASABLE.values():
        theirs = table.delete().where(bulk.among(table.c.key, "keys"))
        indexed = theirs.where(bulk.among(table.c.run, "runs")) if table in RUN.parts else theirs
        connection.execute(indexed, whose)
    return number


def _rows_of(connection: sa.Connection, keys: Ints) -> Iterator[tuple[EntryKind, sa.Table, Table]]:
    for table in BATCH.parts:
        query = sa.select(table).where(bulk.among(table.c.key, "keys"))
        rows = bulk.read(connection, query.order_by(*table.primary_key), keys=keys)
        yield BATCH, table, unpack(rows, table)
    theirs = compact_runs.queries(bulk.among(forecasts.c.key, "keys"))
    for table, rows in compact_runs.read_parts(connection, theirs, keys=keys).items():
        yield RUN, table, rows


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
