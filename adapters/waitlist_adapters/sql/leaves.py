"""Hashing stored rows again, each in the way of the format in which it was first stored."""

from collections.abc import Iterator, Mapping

import attrs
import sqlalchemy as sa

from waitlist.domain.table import Table
from waitlist_adapters.sql import digests, encoding
from waitlist_adapters.sql.digests import Leaf
from waitlist_adapters.sql.tables import BATCH, RUN, batches, entry_of, listing_facts, updates

_LAST_EARLIER = sa.select(sa.func.max(batches.c.id)).where(batches.c.last_serial.is_(None))


@attrs.frozen
class Hasher:
    salts: Mapping[int, str]
    #: The last batch that was stored before format 0003, or 0.
    last_earlier: int

    @classmethod
    def of(cls, connection: sa.Connection, salts: Mapping[int, str]) -> "Hasher":
        return cls(salts, connection.scalar(_LAST_EARLIER) or 0)

    def leaves(self, table: sa.Table, rows: Table) -> Iterator[Leaf]:
        """Of rows in primary-key order. Those of a run are given in full, and others as stored."""
        if (kind := entry_of(table)) is not BATCH:
            salts = self.salts if kind is RUN else {}  # an erasure holds only digests
            yield from digests.leaves(table.name, rows, kind.name, salts)
            return
        is_earlier = rows["batch"] <= self.last_earlier
        if len(earlier := rows.take(is_earlier)):
            if table in (listing_facts, updates):
                encoding.require_regular(table, earlier)
                earlier = encoding.values_of(table, earlier)
            yield from digests.leaves(table.name, earlier, kind.name, self.salts)
        yield from digests.stored_leaves(table.name, rows.take(~is_earlier), self.salts)
