"""The stored versions of facts, as an import sees and extends them."""

import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import lru_cache

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.dialysis import TREATMENT
from waitlist.domain.fields import Kind
from waitlist.domain.ledger import Stamp
from waitlist.domain.ports.facts import NewBatch
from waitlist.domain.source import SourceProfile
from waitlist.domain.table import TEXT, Bools, Ints, Table, Texts, distinct, run_starts
from waitlist.domain.versions.coverage import Coverage
from waitlist.domain.versions.draws import slot_of
from waitlist.domain.versions.precedence import Versions
from waitlist_adapters.sql import bulk, chain, coverage, erasure, history, lookup, tables
from waitlist_adapters.sql.notes import pack_notes
from waitlist_adapters.sql.packing import pack_extra
from waitlist_adapters.sql.tables import BATCH, batches, listing_facts, listings, results, updates

_SALT_BYTES = 16

_NAMES = (
    sa.select(listings.c.listing_id)
    .where(bulk.among(listings.c.key, "keys"))
    .order_by(listings.c.key)
)
_DETAILS = sa.select(batches.c.id, batches.c.details)
_LAST_OF_SOURCE = (
    _DETAILS.where(batches.c.source == sa.bindparam("source"))
    .order_by(batches.c.id.desc())
    .limit(1)
)
_NUMBERED = _DETAILS.where(batches.c.id == sa.bindparam("id"))

_ANY = sa.select(results.c.key).limit(1)
_OF_KEYS = (
    sa.select(results).where(bulk.among(results.c.key, "keys")).order_by(*results.primary_key)
)
_TREATMENTS = _OF_KEYS.where(results.c.test == sa.bindparam("test"))
_HOLDERS = sa.select(listings.c.key).where(
    listings.c.source == sa.bindparam("source"),
    listings.c.key.in_(sa.select(results.c.key).where(bulk.among(results.c.reference, "ids"))),
)


@lru_cache(maxsize=8)
def _profile_in(details: str) -> SourceProfile:
    return SourceProfile.from_json(json.loads(details)["profile"])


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

    def profile(self, source: str) -> SourceProfile:
        if number := self._profile_batch(source):
            return _profile_in(self.connection.execute(_NUMBERED, {"id": number}).one().details)
        return SourceProfile()

    def erased(self, source: str, column: str, identifiers: Texts) -> Bools:
        return erasure.barred(self.connection, source, column, identifiers)

    def next_key(self) -> int:
        used = (sa.func.max(table.c.key).select() for table in (listings, tables.erased))
        return 1 + max(self.connection.scalar(query) or 0 for query in used)

    def listing_versions(self, source: str, identifiers: Sequence[str] | None) -> Versions:
        rows = lookup.versions(self.connection, source, identifiers)
        return self._dated(rows.drop("source"), rows["key"])

    def listing_ids(self, keys: Ints) -> Texts:
        return bulk.read(self.connection, _NAMES, keys=keys)["listing_id"]

    def update_versions(self, keys: Ints) -> Versions:
        rows = history.versions(self.connection, updates, keys)
        return self._dated(rows, slot_of(rows))

    def results(self, source: str, keys: Ints, references: Texts) -> Table:
        return read_results(self.connection, source, keys, references)

    def treatments(self, keys: Ints) -> Table:
        return read_treatments(self.connection, keys)

    def extracts(self, source: str, since: date) -> Iterator[Coverage]:
        return coverage.extracts_since(self.connection, source, since)

    def listing_extracts(self, source: str) -> Iterator[Coverage]:
        return coverage.listing_extracts(self.connection, source, history.LATEST)

    def append(self, batch: NewBatch) -> int:
        new = batch.identities
        randomness, width = secrets.token_hex(_SALT_BYTES * len(new)), 2 * _SALT_BYTES
        new_salts = [randomness[at : at + width] for at in range(0, len(randomness), width)]
        parts = {
            listings: new.assign(
                source=np.full(len(new), batch.source, dtype=TEXT),
                salt=np.array(new_salts, dtype=TEXT),
            ),
            listing_facts: pack_extra(batch.listings.drop("listing_id"), listing_facts),
            updates: pack_extra(batch.updates, updates),
            tables.results: batch.results,
            tables.notes: pack_notes({"reason": batch.reasons}),
        }
        touched = distinct(np.empty(0, np.int64), *(p["key"] for p in parts.values() if len(p)))
        salts = chain.salts_of(self.connection, touched[~np.isin(touched, new.get("key"))])
        salts |= zip(new.get("key").tolist(), new_salts, strict=True)

        header, details = coverage.as_header(batch.coverage)
        if batch.profile is not None:
            details["profile"] = batch.profile.as_json()
        elif number := self._profile_batch(batch.source):
            details["profile_in"] = number  # so that finding it takes no search
        header |= {
            "source": batch.source,
            "format": batch.format,
            "simulated": batch.simulated,
            "typed": batch.typed,
            "kept": json.dumps({n: k.value for n, k in batch.kept.items()}) if batch.kept else None,
            "details": json.dumps(details),
        }
        return chain.append(self.connection, BATCH, self.stamp(), header, parts, salts)

    def _profile_batch(self, source: str) -> int | None:
        last = self.connection.execute(_LAST_OF_SOURCE, {"source": source}).first()
        details = json.loads(last.details or "{}") if last else {}
        return last.id if last and "profile" in details else details.get("profile_in")

    def _dated(self, rows: Table, slots: Ints) -> Versions:
        numbers = distinct(rows["batch"][run_starts(rows["batch"])])
        extracted_on, typed = coverage.authorities(self.connection, numbers.tolist())
        at = np.searchsorted(numbers, rows["batch"])
        return Versions(rows.drop("batch"), slots, rows["batch"], extracted_on[at], typed[at])


def read_results(connection: sa.Connection, source: str, keys: Ints, references: Texts) -> Table:
    """Every version, oldest first, of these listings and of any that has one of `references`."""
    if connection.scalar(_ANY) is None:
        return Table()
    if len(references):
        keys = distinct(keys, bulk.read(connection, _HOLDERS, source=source, ids=references)["key"])
    return bulk.read(connection, _OF_KEYS, keys=keys)


def read_treatments(connection: sa.Connection, keys: Ints) -> Table:
    return bulk.read(connection, _TREATMENTS, keys=keys, test=TREATMENT)
