"""Erasing listings while keeping the chain whole."""

import secrets
from collections import defaultdict
from functools import partial
from hashlib import blake2b

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import NotFound, StoreError
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import TEXT, Bools, Ints, Table, Texts, factorize
from waitlist_adapters.sql import bulk, chain, digests
from waitlist_adapters.sql.database import Database
from waitlist_adapters.sql.tables import (
    BATCH,
    ERASABLE,
    ERASURE,
    RUN,
    erased,
    erasures,
    forecasts,
    listing_facts,
    listings,
)

_ERASURES = sa.select(erasures)
_IDENTIFIERS = sa.select(
    listings.c.source, listings.c.listing_id, listing_facts.c.patient_id
).where(listings.c.key == listing_facts.c.key, bulk.among(listings.c.key, "keys"))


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
    known = bulk.read(connection, _IDENTIFIERS, keys=keys)
    found = {
        _keyed_digest(secret, row["source"], column, row[column] or row["listing_id"])
        for row in known.records()
        for column in ("listing_id", "patient_id")
    }
    return {"secret": secret, "barred": " ".join(sorted(found))}


def readmit(connection: sa.Connection, source: str, identifier: str, stamp: Stamp) -> None:
    """Let imports bring an erased patient back."""
    for secret, of_erasure in _standing(connection).items():
        for column in ("patient_id", "listing_id"):
            if number := of_erasure.get(_keyed_digest(secret, source, column, identifier)):
                chain.append(connection, ERASURE, stamp, {"listings": 0, "lifts": number})
                return
    raise NotFound(f"No erased patient of source {source} had the identifier {identifier!r}.")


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
    header = {"listings": len(keys), **_bar(connection, keys)}
    number = chain.append(connection, ERASURE, stamp, header, {erased: stand_ins})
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
