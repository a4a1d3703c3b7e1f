"""The stored versions of facts, as an import sees and extends them."""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from datetime import date

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.fields import Kind
from waitlist.domain.ledger import Stamp
from waitlist.domain.ports.facts import NewBatch
from waitlist.domain.table import DATE, TEXT, Ints, Table, Texts, distinct, positions
from waitlist.domain.versions.coverage import Coverage
from waitlist.domain.versions.draws import slot_of
from waitlist.domain.versions.precedence import Versions
from waitlist_adapters.sql import bulk, chain, history
from waitlist_adapters.sql.packing import pack_extra
from waitlist_adapters.sql.tables import BATCH, batches, erased, listing_facts, listings, updates

_SALT_BYTES = 16

_OF_SOURCE = sa.select(listings.c.key).where(listings.c.source == sa.bindparam("source"))
_NAMED = _OF_SOURCE.add_columns(listings.c.listing_id).where(
    bulk.among(listings.c.listing_id, "ids")
)
_OF_PATIENTS = _OF_SOURCE.where(
    listings.c.key == listing_facts.c.key, bulk.among(listing_facts.c.patient_id, "ids")
)
_WAITING = _OF_SOURCE.where(history.STANDING, history.WAITING)
_DATES = (
    sa.select(batches.c.extracted_on, batches.c.typed)
    .where(bulk.among(batches.c.id, "ids"))
    .order_by(batches.c.id)
)


@attrs.frozen
class SqlFacts:
    """The `Facts` port, within one transaction."""

    connection: sa.Connection
    stamp: Callable[[], Stamp]

    def simulated(self) -> bool | None:
        return history.is_simulated(self.connection)

    def kept_kinds(self) -> dict[str, Kind]:
        found = self.connection.scalars(
            sa.select(batches.c.kept).where(batches.c.kept.is_not(None))
        )
        return {name: Kind(kind) for text in found for name, kind in json.loads(text).items()}

    def keys(self, source: str, listing_ids: Texts) -> Ints:
        if not len(listing_ids):
            return np.empty(0, dtype=np.int64)
        known = bulk.read(self.connection, _NAMED, source=source, ids=listing_ids)
        return np.append(known["key"], -1)[positions(listing_ids, known["listing_id"])]

    def patient_keys(self, source: str, patient_ids: Sequence[str]) -> Ints:
        return distinct(
            bulk.read(self.connection, _OF_PATIENTS, source=source, ids=patient_ids)["key"]
        )

    def waiting_keys(self, source: str, day: date) -> Ints:
        found = bulk.read(self.connection, _WAITING, source=source, day=day, batch=history.LATEST)
        return found["key"]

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
        return history.extracts_since(self.connection, source, since)

    def append(self, batch: NewBatch) -> int:
        new, coverage = batch.identities, batch.coverage
        randomness, width = secrets.token_hex(_SALT_BYTES * len(new)), 2 * _SALT_BYTES
        new_salts = [randomness[at : at + width] for at in range(0, len(randomness), width)]
        touched = distinct(batch.listings["key"], batch.updates["key"])
        salts = chain.salts_of(self.connection, touched[~np.isin(touched, new["key"])])
        salts |= zip(new["key"].tolist(), new_salts, strict=True)
        header = {
            "source": batch.source,
            "format": batch.format,
            "extracted_on": coverage.extracted_on,
            "simulated": batch.simulated,
            "typed": batch.typed,
            "is_full": bool(coverage.full),
            "kept": json.dumps({n: k.value for n, k in batch.kept.items()}) if batch.kept else None,
            "listed": coverage.listed.packed,
            "updated": coverage.updated.packed,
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

    def _dated(self, rows: Table, slots: Ints) -> Versions:
        numbers, batch = np.unique(rows["batch"], return_inverse=True)
        found = (
            self.connection.execute(_DATES, {"ids": numbers.tolist()}).all() if len(rows) else []
        )
        extracted_on = np.array([row.extracted_on for row in found], dtype=DATE)
        typed = np.array([row.typed for row in found], dtype=bool)
        return Versions(rows.drop("batch"), slots, extracted_on[batch], typed[batch])
