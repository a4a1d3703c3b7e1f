"""The stored versions of facts, as an import sees and extends them."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from datetime import date

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.ledger import Stamp
from waitlist.domain.ports.store import NewBatch
from waitlist.domain.table import DATE, TEXT, Ints, Table, Texts, positions
from waitlist.domain.versions.coverage import Coverage
from waitlist.domain.versions.draws import slot_of
from waitlist.domain.versions.precedence import Versions
from waitlist_adapters.sql import bulk, chain, history
from waitlist_adapters.sql.packing import pack_extra, pack_keys
from waitlist_adapters.sql.tables import BATCH, batches, erased, listing_facts, listings, updates

_SALT_BYTES = 16


@attrs.frozen
class SqlFacts:
    """The `Facts` port, within one transaction."""

    connection: sa.Connection
    stamp: Callable[[], Stamp]

    def simulated(self) -> bool | None:
        return history.is_simulated(self.connection)

    def keys(self, source: str, listing_ids: Texts) -> Ints:
        if not len(listing_ids):
            return np.empty(0, dtype=np.int64)
        named = bulk.among(self.connection, listings.c.listing_id, listing_ids)
        query = sa.select(listings.c.key, listings.c.listing_id)
        known = bulk.read(self.connection, query.where(named, listings.c.source == source))
        return np.append(known["key"], -1)[positions(listing_ids, known["listing_id"])]

    def patient_keys(self, source: str, patient_ids: Sequence[str]) -> Ints:
        theirs = bulk.among(self.connection, listing_facts.c.patient_id, patient_ids)
        return self._keys_where(theirs, listings.c.source == source)

    def waiting_keys(self, source: str, day: date) -> Ints:
        batch = chain.last_number(self.connection, BATCH)
        waiting = history.is_waiting(day) & history.is_latest(batch)
        return self._keys_where(waiting, listings.c.source == source)

    def next_key(self) -> int:
        used = (self.connection.scalar(sa.func.max(t.c.key).select()) for t in (listings, erased))
        return 1 + max(key or 0 for key in used)

    def listing_versions(self, keys: Ints) -> Versions:
        rows = history.versions(self.connection, listing_facts, keys)
        return self._dated(rows, rows["key"])

    def update_versions(self, keys: Ints) -> Versions:
        rows = history.versions(self.connection, updates, keys)
        return self._dated(rows, slot_of(rows))

    def extracts(self, source: str, since: date) -> Iterator[Coverage]:
        recent = (batches.c.source == source) & (batches.c.extracted_on >= since)
        return history.extracts(self.connection, recent)

    def append(self, batch: NewBatch) -> int:
        new, coverage = batch.identities, batch.coverage
        randomness, width = secrets.token_hex(_SALT_BYTES * len(new)), 2 * _SALT_BYTES
        new_salts = [randomness[at : at + width] for at in range(0, len(randomness), width)]
        touched = np.union1d(batch.listings["key"], batch.updates["key"])
        salts = chain.salts_of(self.connection, np.setdiff1d(touched, new["key"]))
        salts |= zip(new["key"].tolist(), new_salts, strict=True)
        header = {
            "source": batch.source,
            "format": batch.format,
            "extracted_on": coverage.extracted_on,
            "simulated": batch.simulated,
            "typed": batch.typed,
            "is_full": bool(coverage.full),
            "listed": pack_keys(coverage.listed),
            "updated": pack_keys(coverage.updated),
            "first_update": coverage.first_update,
            "last_update": coverage.last_update,
        }
        parts = {
            listings: new.assign(
                source=np.full(len(new), batch.source, dtype=TEXT),
                salt=np.array(new_salts, dtype=TEXT),
            ),
            listing_facts: pack_extra(batch.listings, listing_facts),
            updates: pack_extra(batch.updates, updates),
        }
        return chain.append(self.connection, BATCH, self.stamp(), header, parts, salts)

    def _keys_where(self, *conditions: sa.ColumnElement[bool]) -> Ints:
        query = sa.select(listings.c.key).where(listings.c.key == listing_facts.c.key, *conditions)
        return np.unique(bulk.read(self.connection, query)["key"])

    def _dated(self, rows: Table, slots: Ints) -> Versions:
        numbers, batch = np.unique(rows["batch"], return_inverse=True)
        query = sa.select(batches.c.extracted_on, batches.c.typed).order_by(batches.c.id)
        query = query.where(bulk.among(self.connection, batches.c.id, numbers))
        found = self.connection.execute(query).all() if len(numbers) else []
        extracted_on = np.array([row.extracted_on for row in found], dtype=DATE)
        typed = np.array([row.typed for row in found], dtype=bool)
        return Versions(rows.drop("batch"), slots, extracted_on[batch], typed[batch])
