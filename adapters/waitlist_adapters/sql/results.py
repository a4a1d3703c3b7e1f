"""The remembered versions of results and of dialysis treatments."""

import sqlalchemy as sa

from waitlist.domain.dialysis import TREATMENT
from waitlist.domain.table import Ints, Table, Texts, distinct
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.tables import listings, results

_ANY = sa.select(results.c.key).limit(1)
_OF_KEYS = (
    sa.select(results).where(bulk.among(results.c.key, "keys")).order_by(*results.primary_key)
)
_TREATMENTS = _OF_KEYS.where(results.c.test == sa.bindparam("test"))
_HOLDERS = sa.select(listings.c.key).where(
    listings.c.source == sa.bindparam("source"),
    listings.c.key.in_(sa.select(results.c.key).where(bulk.among(results.c.reference, "ids"))),
)


def read_results(connection: sa.Connection, source: str, keys: Ints, references: Texts) -> Table:
    """Every version, oldest first, of these listings and of any that has one of `references`."""
    if connection.scalar(_ANY) is None:
        return Table()
    if len(references):
        keys = distinct(keys, bulk.read(connection, _HOLDERS, source=source, ids=references)["key"])
    return bulk.read(connection, _OF_KEYS, keys=keys)


def read_treatments(connection: sa.Connection, keys: Ints) -> Table:
    return bulk.read(connection, _TREATMENTS, keys=keys, test=TREATMENT)
