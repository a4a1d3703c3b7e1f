"""The stored statements and what stands, as an import sees and extends them."""

import json
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.contract import Contract
from waitlist.domain.errors import StoreError
from waitlist.domain.extract import TYPED
from waitlist.domain.fields import Kind
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import TEXT, Bools, Ints, Table, Texts, distinct
from waitlist.record.deliveries import Deliveries
from waitlist.record.manifest import Manifest
from waitlist.record.ports import NewBatch, NextNumbers
from waitlist.record.statements import Statements
from waitlist_adapters.sql import (
    barring,
    chain,
    contracts,
    encoding,
    events,
    held,
    history,
    manifests,
    related,
    statements,
    tables,
)
from waitlist_adapters.sql.notes import pack_notes
from waitlist_adapters.sql.packing import with_lines
from waitlist_adapters.sql.tables import BATCH, batches

_SALT_BYTES = 16

_KEPT = sa.select(batches.c.kept).where(batches.c.kept.is_not(None))
_LAST_SERIAL = sa.select(batches.c.last_serial).order_by(batches.c.id.desc()).limit(1)
_LAST_OF_EARLIER_FORMAT = sa.func.max(batches.c.id).select().where(batches.c.last_serial.is_(None))
_LAST_KEYS = [sa.func.max(table.c.key).select() for table in (tables.listings, tables.erased)]


@attrs.frozen
class SqlFacts:
    """The `Facts` port, within one transaction."""

    connection: sa.Connection
    stamp: Callable[[], Stamp]

    def simulated(self) -> bool | None:
        return history.is_simulated(self.connection)

    def kept_kinds(self) -> dict[str, Kind]:
        found = self.connection.scalars(_KEPT)
        return {name: Kind(kind) for text in found for name, kind in json.loads(text).items()}

    def contract(self, source: str) -> Contract:
        return contracts.read_contract(self.connection, source)

    def erased(self, source: str, column: str, identifiers: Texts) -> Bools:
        return barring.barred(self.connection, source, column, identifiers)

    def bar(self, source: str, erased: Sequence[str], others: Sequence[str]) -> None:
        barring.extend(self.connection, source, erased, others, self.stamp())

    def next_numbers(self) -> NextNumbers:
        return NextNumbers(
            batch=chain.last_number(self.connection, BATCH) + 1,
            key=max(0, *(self.connection.scalar(query) or 0 for query in _LAST_KEYS)) + 1,
            serial=(self.connection.scalar(_LAST_SERIAL) or 0) + 1,
        )

    def listings(self, source: str) -> Table:
        return history.standing_listings(self.connection, source, None)

    def identities(self, source: str) -> Table:
        return history.identities(self.connection, source)

    def related(
        self, source: str, names: Iterable[str], links: Iterable[str], keys: Ints
    ) -> tuple[Table, Ints]:
        given = set(filter(None, names))
        if related.is_most_of_the_list(self.connection, max(len(given), len(keys))):
            everyone = self.listings(source)
            unlisted = related.unlisted_keys(self.connection, source)
            return everyone, distinct(unlisted, everyone["key"])
        return related.related(self.connection, source, given, set(links), keys)

    def statements(self, keys: Ints) -> Statements:
        return statements.read_statements(self.connection, keys)

    def outline(self, keys: Ints) -> Statements:
        return statements.read_outline(self.connection, keys)

    def updates(self, keys: Ints) -> Table:
        return history.standing_updates(self.connection, keys)

    def events(self, keys: Ints) -> Table:
        return events.standing(self.connection, keys)

    def before_upgrade(self, keys: Ints) -> tuple[Table, Table]:
        last = self.connection.scalar(_LAST_OF_EARLIER_FORMAT) or 0
        return (
            history.versions(self.connection, tables.listing_facts, keys, last),
            history.versions(self.connection, tables.updates, keys, last),
        )

    def deliveries(self, source: str, redates: manifests.Redates | None = None) -> Deliveries:
        return self._manifests(source, redates or {}).deliveries()

    def manifests_since(self, source: str, day: date) -> list[Manifest]:
        return self._manifests(source, {}).imports_since(day)

    def latest_date(self, source: str) -> date | None:
        return self._manifests(source, {}).latest_date()

    def held(self, source: str) -> Table:
        return held.read_held(self.connection, source)

    def hold(self, source: str, rows: Table, settled: Ints) -> None:
        held.hold(self.connection, source, rows)
        held.release(self.connection, source, settled)

    def append(self, batch: NewBatch) -> int:
        numbers = self.next_numbers()
        if batch.manifest.batch != numbers.batch:
            raise StoreError("Another batch was stored while this one was made; run it again.")
        layout, said = statements.encode(batch.statements)
        parts = self._parts(batch) | {tables.statements: said}
        serials = [rows["serial"].max() for _, rows in batch.statements]
        header = manifests.as_header(batch.manifest, batch.redates) | {
            "source": batch.source,
            "format": batch.format,
            "simulated": batch.simulated,
            "typed": batch.format == TYPED,
            "kept": json.dumps({n: k.value for n, k in batch.kept.items()}) if batch.kept else None,
            "last_serial": int(max([numbers.serial - 1, *serials])),
            "layout": layout,
            "contract": None
            if batch.contract is None
            else contracts.write_contract(batch.contract),
        }
        return chain.append(self.connection, BATCH, self.stamp(), header, parts, self._salts(parts))

    def _manifests(self, source: str, further: manifests.Redates) -> manifests.Manifests:
        redates = {**manifests.read_redates(self.connection), **further}
        return manifests.Manifests(self.connection, source, redates)

    def _parts(self, batch: NewBatch) -> dict[sa.Table, Table]:
        """All but the statements, as they are stored."""
        awaited = related.awaited_links(self.connection, batch.source, batch.listings)
        given: dict[sa.Table, tuple[Table, Callable[[Table], Table]]] = {
            tables.listings: (batch.identities, lambda rows: _with_salts(rows, batch.source)),
            tables.listing_facts: (
                batch.listings.drop("listing_id", "source", "batch"),
                encoding.encode_facts,
            ),
            tables.updates: (batch.updates.drop("batch"), encoding.encode_updates),
            tables.events: (batch.events, events.encode),
            tables.links: (Table.concat([batch.links, awaited]), with_lines),
            tables.notes: (batch.reasons, lambda rows: pack_notes({"reason": rows})),
        }
        return {
            table: encode(rows.sorted_by(rows["key"]))
            for table, (rows, encode) in given.items()
            if len(rows)
        }

    def _salts(self, parts: Mapping[sa.Table, Table]) -> dict[int, str]:
        """Of every listing that has rows in `parts`. The unlisted have none."""
        keys, salts = distinct(*(rows["key"] for rows in parts.values() if len(rows))), {}
        if new := parts.get(tables.listings):
            salts = dict(zip(new["key"].tolist(), new["salt"], strict=True))
            keys = keys[~np.isin(keys, new["key"])]
        return salts | chain.salts_of(self.connection, keys[keys >= 0])


def _with_salts(identities: Table, source: str) -> Table:
    randomness, width = secrets.token_hex(_SALT_BYTES * len(identities)), 2 * _SALT_BYTES
    salts = [randomness[at : at + width] for at in range(0, len(randomness), width)]
    return identities.select(["key", "listing_id"]).assign(
        source=np.array([source], TEXT).repeat(len(salts)), salt=np.array(salts, TEXT)
    )
