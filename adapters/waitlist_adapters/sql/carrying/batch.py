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
from waitlist.domain.moments import slot_of
from waitlist.domain.table import Table, is_missing, run_ends
from waitlist.record.follow_up import follow_up
from waitlist.record.identity import Register
from waitlist.record.lab_values import latest_lab
from waitlist.record.left_truncation import first_day_covered
from waitlist.record.manifest import Manifest
from waitlist.record.ports import NewBatch
from waitlist.record.revision import Arrival, Stored, revise
from waitlist.record.statements import Statements
from waitlist_adapters.sql import encoding, history
from waitlist_adapters.sql.carrying import events, results, snapshots
from waitlist_adapters.sql.carrying.files import Files
from waitlist_adapters.sql.carrying.headers import Headers
from waitlist_adapters.sql.carrying.listings import of_listings
from waitlist_adapters.sql.carrying.pinning import pinned
from waitlist_adapters.sql.carrying.stored import RENAMED, read_versions
from waitlist_adapters.sql.carrying.updates import without_typed_changes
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
    headers = Headers.read(facts.connection, source)
    listings = history.standing_listings(facts.connection, source)
    contract = _contract(headers, listings, facts.deliveries(source, headers.redates).lists)
    kinds = facts.kept_kinds()
    day = max(map(headers.day_of, headers.imports or headers.all))
    batch = NewBatch(
        source=source,
        format=CARRIED_OVER,
        simulated=bool(facts.simulated()),
        manifest=Manifest(batch=facts.next_numbers().batch, extracted_on=day),
        kept={new: kinds[old] for old, new in RENAMED.items() if old in kinds and new not in kinds},
        contract=contract,
        redates=headers.redates,
    )
    if not len(listings):
        return batch

    versions = read_versions(facts.connection, listings, headers)
    contract = snapshots.with_current_labs(contract, listings, versions[1])
    has_own_lists = any(one.listed and one.format == "centre" for one in headers.imports)
    said = _statements(*versions, headers, Files(contract, has_own_lists))
    in_use = (name for name in said.listings.names if not is_missing(said.listings[name]).all())
    manifest = attrs.evolve(batch.manifest, fields=tuple(in_use), latest_lab=latest_lab(said))
    stored = Stored(facts, source, Register(listings), listings["key"])
    for left in reversed(range(1 + _ROUNDS_OF_PINNING)):
        arrival = Arrival(said, stored)
        revision = revise(arrival, manifest, contract, redates=headers.redates)
        if not left or (said := pinned(said, revision.changes)) is arrival.said:
            break
    # What still differs is form alone: a duplicate listing no longer has updates of its own.
    return attrs.evolve(
        batch,
        contract=contract,
        manifest=revision.manifest,
        statements=revision.new,
        links=revision.links,
        listings=revision.changes.listings,
        updates=revision.changes.updates,
        events=revision.changes.events,
    )


def _statements(
    listings: Table, updates: Table, remembered: Table, headers: Headers, files: Files
) -> Statements:
    """From stored versions. A duplicate's updates are left out, as the merge copied them."""
    register = Register(listings.take(run_ends(listings["key"])))
    duplicates = register.listings["key"][~np.isnan(recorded(register.listings, "merged_into"))]
    updates = updates.take(~np.isin(updates["key"], duplicates))
    stated = updates.blanked(["dialysis"], updates["dialysis"] == updates["dialysis_derived"])
    panels, typed_values = without_typed_changes(stated.drop(*encoding.RETIRED))

    latest = updates.take(run_ends(slot_of(updates)))
    of_lists = latest["from_snapshot"] == 1
    panels, undated = snapshots.set_apart(panels, of_lists, listings, files)
    panels = panels.assign(said_on=headers.last_said(panels))
    panels, exceptions = events.with_exceptions(panels, of_lists, files)
    panels, ends, holds = events.with_holds(panels, of_lists, files)

    is_treatment = remembered["test"] == events.TREATMENT
    labs = remembered.take(~is_treatment)
    # A time of change with no zone was read as UTC, and so may be too late by the zone's offset.
    labs = labs.assign(
        key=register.listings["key"][register.survivor[register.rows_of(labs["key"])]],
        changed=labs["changed"] - max((headers.last("profile") or {}).get("zone") or 0, 0),
    )
    panels, labs = results.set_apart(panels, Table.concat([results.beside_updates(updates), labs]))

    panels = panels.take(panels.filled(value_names(panels)))
    treatments = events.treatments(remembered.take(is_treatment))
    return attrs.evolve(
        of_listings(listings, headers, files),
        panels=Table.concat([files.as_given(panels, register), ends]),
        snapshots=undated,
        results=files.as_given(labs, register),
        typed_values=typed_values,
        events=Table.concat([treatments, exceptions, holds, events.decisions(updates)]),
    )


def _contract(headers: Headers, listings: Table, lists: list[Manifest]) -> Contract:
    """What 0.2.0 remembered of the source, and what it worked out afresh on every import."""
    contract = Contract.of(contract_of_profile(headers.last("profile") or {}))
    first = min((one.batch for one in lists), default=None)
    kinds = {one.kind for one in lists if one.batch != first}
    return attrs.evolve(
        contract,
        list=kinds.pop() if len(kinds) == 1 else None,  # if they varied, the next import asks
        covers_from=_covers_from(headers, listings, lists),
        keep=tuple(name for name in contract.keep if name not in RENAMED),
    )


def _covers_from(headers: Headers, listings: Table, lists: list[Manifest]) -> date | None:
    """The day that was stated, or else the one that 0.2.0 inferred from the removals."""
    if stated := headers.last("covers_from"):
        return date.fromisoformat(stated)
    if not len(listings):
        return None
    return first_day_covered(listings, follow_up(listings, lists[::-1])[0])
