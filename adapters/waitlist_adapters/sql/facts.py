"""The stored statements and what stands, as an import sees and extends them."""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Concatenate, ParamSpec, TypeVar

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.extract import TYPED
from waitlist.domain.fields import Kind
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import TEXT, Ints, Table, copies, distinct
from waitlist.record.deliveries import Deliveries
from waitlist.record.ports import NewBatch, NextNumbers
from waitlist_adapters.sql import (
    barring,
    bulk,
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
from waitlist_adapters.sql.notes import encode_reasons
from waitlist_adapters.sql.packing import with_lines
from waitlist_adapters.sql.tables import BATCH, batches

_SALT_BYTES = 16
_P = ParamSpec("_P")
_R = TypeVar("_R")

_KEPT = sa.select(batches.c.kept).where(batches.c.kept.is_not(None))
_LAST_NUMBERS = sa.select(
    *(
        sa.func.coalesce(query.scalar_subquery(), 0)
        for query in (
            sa.func.max(tables.ledger.c.number).select().where(tables.ledger.c.kind == BATCH.name),
            sa.select(batches.c.last_serial).order_by(batches.c.id.desc()).limit(1),
            sa.func.max(tables.listings.c.key).select(),
            sa.func.max(tables.erased.c.key).select(),
        )
    )
)


def _method(
    function: Callable[Concatenate[sa.Connection, _P], _R],
) -> Callable[Concatenate["SqlFacts", _P], _R]:
    return lambda self, /, *given, **named: function(self.connection, *given, **named)


@attrs.frozen
class SqlFacts:
    """The `Facts` port, within one transaction."""

    connection: sa.Connection
    stamp: Callable[[], Stamp]

    simulated = _method(history.is_simulated)
    contract = _method(contracts.read_contract)
    erased = _method(barring.barred)
    identities = _method(history.identities)
    related = _method(related.related)
    outline = _method(statements.read_outline)
    statements = _method(statements.read_statements)
    updates = _method(history.standing_updates)
    events = _method(events.standing)
    hold = _method(held.hold)
    held = _method(held.read_held)

    def kept_kinds(self) -> dict[str, Kind]:
        found = self.connection.scalars(_KEPT)
        return {name: Kind(kind) for text in found for name, kind in json.loads(text).items()}

    def bar(self, source: str, erased: Sequence[str], others: Sequence[str]) -> None:
        barring.extend(self.connection, source, erased, others, self.stamp())

    def next_numbers(self) -> NextNumbers:
        batch, serial, *keys = bulk.execute(self.connection, _LAST_NUMBERS)[0]
        return NextNumbers(batch=batch + 1, key=max(0, *keys) + 1, serial=serial + 1)

    def before_upgrade(self, keys: Ints) -> tuple[Table, Table]:
        last = self.connection.scalar(chain.LAST_EARLIER_BATCH) or 0
        return (
            history.versions(self.connection, tables.listing_facts, keys, last),
            history.versions(self.connection, tables.updates, keys, last),
        )

    def deliveries(self, source: str, redates: manifests.Redates | None = None) -> Deliveries:
        return self._manifests(source, redates or {}).deliveries()

    def latest_date(self, source: str) -> date | None:
        return self._manifests(source, {}).latest_date()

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
            tables.notes: (batch.reasons, encode_reasons),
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
        source=copies(source, len(salts)), salt=np.array(salts, TEXT)
    )
