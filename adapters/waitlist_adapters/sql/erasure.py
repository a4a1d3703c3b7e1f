"""Erasing listings while keeping the chain whole, and keeping them out of later imports."""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from hashlib import blake2b

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.fields import FORMER_IDS
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import TEXT, Bools, Ints, Table, Texts, factorize
from waitlist_adapters.sql import bulk, chain, compact_runs, digests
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
    listings.c.source, listings.c.listing_id, listing_facts.c["patient_id", "extra"]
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
