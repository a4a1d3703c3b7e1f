"""The one batch that carries a source over."""

from collections.abc import Callable
from datetime import date

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.contract import Contract
from waitlist.domain.extract import CARRIED_OVER
from waitlist.domain.fields import recorded, value_names
from waitlist.domain.ledger import Stamp
from waitlist.domain.moments import EARLIEST_DATE, slot_of
from waitlist.domain.table import NUMBER, Table, is_missing, run_ends
from waitlist.record.changes import Changes
from waitlist.record.deliveries import Deliveries
from waitlist.record.derive import Record, derive_listings, derive_updates
from waitlist.record.follow_up import delayed_entry, follow_up
from waitlist.record.identity import Register
from waitlist.record.lab_values import latest_lab
from waitlist.record.left_truncation import first_day_covered
from waitlist.record.links import links_of
from waitlist.record.manifest import Manifest
from waitlist.record.ports import NewBatch
from waitlist.record.statements import Statements
from waitlist_adapters.sql import encoding
from waitlist_adapters.sql.carrying import events, pinning, results, updates
from waitlist_adapters.sql.carrying.headers import Headers
from waitlist_adapters.sql.carrying.listings import of_listings
from waitlist_adapters.sql.carrying.snapshots import with_snapshots
from waitlist_adapters.sql.carrying.stored import Versions, free_name
from waitlist_adapters.sql.facts import SqlFacts
from waitlist_adapters.sql.tables import batches
from waitlist_migrations.profiles import contract_of_profile

_SOURCES = sa.select(batches.c.source).where(batches.c.last_serial.is_(None)).distinct()
_CARRIED = sa.select(batches.c.source).where(batches.c.format == CARRIED_OVER)
#: Pinning a value can hide others, such as the derived no to dialysis after a yes.
_ROUNDS_OF_PINNING = 3


def carry_over(connection: sa.Connection, stamp: Callable[[], Stamp]) -> None:
    """Append a batch for each source that has batches of an earlier format and none of these."""
    facts = SqlFacts(connection, stamp)
    for source in sorted({*connection.scalars(_SOURCES)} - {*connection.scalars(_CARRIED)}):
        facts.append(_batch(facts, source))


def _batch(facts: SqlFacts, source: str) -> NewBatch:
    headers, register = Headers.read(facts.connection, source), Register(facts.listings(source))
    keys, numbers = register.listings["key"], facts.next_numbers()
    deliveries = facts.deliveries(source, headers.redates)
    kinds = facts.kept_kinds()
    batch = NewBatch(
        source=source,
        format=CARRIED_OVER,
        simulated=bool(facts.simulated()),
        manifest=Manifest(
            batch=numbers.batch,
            extracted_on=max(map(headers.day_of, headers.imports or headers.all)),
        ),
        kept={free_name(name): kinds[name] for name in kinds if free_name(name) not in kinds},
        contract=_contract(headers, register.listings, deliveries),
        redates=headers.redates,
    )
    if not len(keys):
        return batch

    said = _statements(Versions.read(facts.connection, register.listings, headers), headers)
    in_use = (name for name in said.listings.names if not is_missing(said.listings[name]).all())
    manifest = attrs.evolve(batch.manifest, fields=tuple(in_use), latest_lab=latest_lab(said))
    said, changes = _derived(
        said,
        Record(register, facts.updates(keys), Table()),
        manifest,
        facts,
        batch.contract or Contract(),
        deliveries.with_arriving(manifest),
    )
    return attrs.evolve(
        batch,
        manifest=manifest,
        statements=said,
        links=links_of(source, said, said, changes.after.register),
        listings=changes.listings,
        updates=changes.updates,
        events=changes.events,
    )


def _statements(versions: Versions, headers: Headers) -> Statements:
    """A duplicate's updates are left out, as the merge copied them to the surviving listing."""
    latest = versions.listings.take(run_ends(versions.listings["key"]))
    register = Register(latest)
    duplicates = latest["key"][~np.isnan(recorded(latest, "merged_into"))]
    noted = versions.updates.take(~np.isin(versions.updates["key"], duplicates))
    noted = noted.completed({"dialysis_derived": NUMBER, "from_snapshot": NUMBER})
    stated = noted.blanked(["dialysis"], noted["dialysis"] == noted["dialysis_derived"])
    panels, entries = updates.without_typed_changes(stated.drop(*encoding.RETIRED))

    is_latest = run_ends(slot_of(noted))
    dated = noted["from_snapshot"][is_latest] != 1
    panels, snapshots = with_snapshots(panels, ~dated, versions.listings, headers.undated_fields)
    panels = panels.assign(said_on=headers.last_covered(panels))
    # A row is marked as a list's if any one of its values came from a list.
    granted = dated | (not headers.lists_gave("exception", "exception_score", "ends_on"))
    granted &= bool(headers.columns_of("exceptions"))
    panels, exceptions = events.with_exceptions(panels, granted)
    held = dated | (not headers.lists_gave("active", "inactive"))
    held &= "ends_on" in headers.columns_of("statuses")
    panels, ends, holds = events.with_holds(panels, held, open_ones=headers.has_only_holds)

    is_treatment = versions.results["test"] == events.TREATMENT
    labs = versions.results.take(~is_treatment)
    labs = labs.assign(
        key=latest["key"][register.survivor[register.rows_of(labs["key"])]],
        changed=labs["changed"] - headers.seconds_ahead,
    )
    remembered = Table.concat([results.beside_updates(noted, is_latest), labs])
    panels, identified = results.with_results(panels, remembered)
    panels = Table.concat([panels.take(panels.filled(value_names(panels))), ends])
    treatments = events.treatments(versions.results.take(is_treatment))
    return attrs.evolve(
        of_listings(versions.listings, headers),
        panels=_with_owners(panels, register),
        snapshots=snapshots,
        results=_with_owners(identified, register),
        entries=entries,
        events=Table.concat([treatments, exceptions, holds, events.decisions(noted)]),
    )


def _with_owners(rows: Table, register: Register) -> Table:
    """Name each listing that is alone under its record number, so that a relisting gets its own."""
    listings = register.listings
    alone = np.bincount(register.patient_number)[register.patient_number] == 1
    by_number = alone & (listings["listing_id"] == register.patient)
    if not len(rows) or not by_number.any():
        return rows
    names = np.where(by_number, listings["listing_id"], np.array(None))
    return rows.assign(listing_id=names[register.rows_of(rows["key"])])


def _derived(
    said: Statements,
    stored: Record,
    manifest: Manifest,
    facts: SqlFacts,
    contract: Contract,
    deliveries: Deliveries,
) -> tuple[Statements, Changes]:
    """The statements as they are to be stored, and how what they give differs from the record.

    That is in form alone: for example, a duplicate listing no longer has updates of its own.
    """
    numbers = facts.next_numbers()
    said = said.numbered(batch=manifest.batch, first_serial=numbers.serial)
    register, _ = derive_listings(said, deliveries, contract, stored.register, numbers.key)
    changes = Changes(stored, derive_updates(said, deliveries, contract, register))
    for _ in range(_ROUNDS_OF_PINNING):
        if not (lost := pinning.lost_values(changes)):
            break
        for name, moments in lost.items():
            said = pinning.pinned(said, stored.updates, name, moments)
        said = said.numbered(batch=manifest.batch, first_serial=numbers.serial)
        changes = Changes(stored, derive_updates(said, deliveries, contract, register))
    return said, changes


def _contract(headers: Headers, listings: Table, deliveries: Deliveries) -> Contract:
    """What 0.2.0 remembered of the source, and what it worked out afresh on every import."""
    contract = Contract.of(contract_of_profile(headers.profile))
    return attrs.evolve(
        contract,
        list=headers.list_kind,
        covers_from=_covers_from(headers, listings, deliveries.lists),
        keep=tuple(name for name in contract.keep if free_name(name) == name),
    )


def _covers_from(headers: Headers, listings: Table, lists: list[Manifest]) -> date | None:
    """Where 0.2.0 found no delayed entry and today's rule would, it is before any listing."""
    if stated := headers.last("covers_from"):
        return date.fromisoformat(stated)
    if not len(listings):
        return None
    inferred = first_day_covered(listings, follow_up(listings, lists[::-1])[0])
    if inferred or not delayed_entry(listings, lists, Contract()):
        return inferred
    return date.fromisoformat(str(EARLIEST_DATE))
