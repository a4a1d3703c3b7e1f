"""Erasing listings while keeping the chain whole."""

import json
from collections.abc import Iterator

import sqlalchemy as sa

from waitlist.domain.fields import FORMER_IDS
from waitlist.domain.ledger import Erasure, Stamp
from waitlist.domain.table import Ints, Table
from waitlist_adapters.sql import barring, bulk, chain, compact_runs
from waitlist_adapters.sql.leaves import Hasher
from waitlist_adapters.sql.packing import unpack_extra
from waitlist_adapters.sql.tables import (
    BATCH,
    ERASABLE,
    ERASURE,
    RUN,
    erased,
    forecasts,
    listing_facts,
    listings,
)

_PART = {table: number for number, table in ERASABLE.items()}
_IDENTIFIERS = sa.select(
    listings.c.source, listings.c.listing_id, *listing_facts.c["patient_id", "extra"]
).where(listings.c.key == listing_facts.c.key, bulk.among(listings.c.key, "keys"))


def _names(connection: sa.Connection, keys: Ints) -> Iterator[barring.Name]:
    for row in unpack_extra(bulk.read(connection, _IDENTIFIERS, keys=keys)).records():
        yield barring.Name(row["source"], "listing_id", row["listing_id"])
        for one in [
            row["patient_id"] or row["listing_id"],
            *json.loads(row.get(FORMER_IDS) or "{}"),
        ]:
            yield barring.Name(row["source"], "patient_id", one)


def erase(connection: sa.Connection, keys: Ints, stamp: Stamp) -> Erasure:
    """Replace every row about `keys` by the digest of its leaf."""
    hasher = Hasher.of(connection, chain.salts_of(connection, keys))
    leaves = sorted(
        (leaf.key, _PART[table], leaf.entry, leaf.digest.hex())
        for table, rows in _rows_of(connection, keys)
        for leaf in hasher.leaves(table, rows)
    )
    stand_ins = Table.of_records(
        dict(zip(("key", "part", "entry", "digest"), leaf)) for leaf in leaves
    )
    header = {"listings": len(keys), **barring.header(connection, _names(connection, keys))}
    number = chain.append(connection, ERASURE, stamp, header, {erased: stand_ins})
    in_runs = sa.select(forecasts.c.run).where(bulk.among(forecasts.c.key, "keys"))
    whose = {"keys": keys.tolist()}
    whose["runs"] = connection.scalars(in_runs, whose).all()
    for table in ERASABLE.values():
        theirs = table.delete().where(bulk.among(table.c.key, "keys"))
        indexed = theirs.where(bulk.among(table.c.run, "runs")) if table in RUN.parts else theirs
        connection.execute(indexed, whose)
    return Erasure(id=number, listings=len(keys))


def _rows_of(connection: sa.Connection, keys: Ints) -> Iterator[tuple[sa.Table, Table]]:
    for table in BATCH.parts:
        query = sa.select(table).where(bulk.among(table.c.key, "keys"))
        yield table, bulk.read(connection, query.order_by(*table.primary_key), keys=keys)
    theirs = compact_runs.queries(bulk.among(forecasts.c.key, "keys"))
    yield from compact_runs.read_parts(connection, theirs, keys=keys).items()
