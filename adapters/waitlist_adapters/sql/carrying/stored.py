"""Every version that an earlier format stored of one source's facts."""

from typing import Self

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.fields import FORMER_IDS, recorded
from waitlist.domain.moments import slot_of
from waitlist.domain.table import Ints, Table, run_starts, unequal
from waitlist_adapters.sql import bulk, encoding, tables
from waitlist_adapters.sql.carrying.headers import Headers
from waitlist_adapters.sql.packing import unpack_extra

#: A user's own column could have one of these names, which statements now need for themselves.
_TAKEN = (
    *("table", "said_on", "serial", "rank", "typed", "is_held", "is_carried", "alive_until"),
    *("withdrawn", "rejects", "through", "transplanted_on", "transplanted_elsewhere"),
)
RENAMED = {name: f"kept_{name}" for name in _TAKEN}


def free_name(name: str) -> str:
    """The name under which one of the user's own columns is kept from now on."""
    return RENAMED.get(name, name)


@attrs.frozen(eq=False)
class Versions:
    """Each row has the day `said_on` of its batch, and whether a person `typed` it."""

    #: In order of key and batch.
    listings: Table
    #: In order of slot and batch, with all that format 0002 noted beside their values.
    updates: Table
    #: Oldest first.
    results: Table

    @classmethod
    def read(cls, connection: sa.Connection, listings: Table, headers: Headers) -> Self:
        facts, updates = (
            headers.stamped(_decoded(connection, table, listings["key"]))
            for table in (tables.listing_facts, tables.updates)
        )
        names = listings["listing_id"][np.searchsorted(listings["key"], facts["key"])]
        results = bulk.read(connection, _of_keys(tables.results), keys=listings["key"])

        # A merge copied the duplicate's updates. Whoever typed the merge did not type those.
        former = recorded(facts, FORMER_IDS)
        merges = unequal(former, np.roll(former, 1)) & ~run_starts(facts["key"])
        typed = updates["typed"] & ~np.isin(updates["batch"], facts["batch"][merges])
        return cls(
            facts.assign(listing_id=names),
            updates.assign(typed=typed).sorted_by(slot_of(updates)),
            headers.stamped(results.sorted_by(results["turn"])),
        )


def _of_keys(table: sa.Table) -> sa.Select[tuple[object, ...]]:
    return sa.select(table).where(bulk.among(table.c.key, "keys")).order_by(*table.primary_key)


def _decoded(connection: sa.Connection, table: sa.Table, keys: Ints) -> Table:
    parts = bulk.chunks(connection, _of_keys(table), keys=keys)
    rows = bulk.joined((unpack_extra(encoding.values_of(table, part)) for part in parts), len(keys))
    return Table({free_name(name): column for name, column in rows.columns.items()})
