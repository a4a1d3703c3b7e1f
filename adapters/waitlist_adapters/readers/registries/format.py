"""Recognising a registry's tables, loading the columns needed, and joining them into an extract."""

import re
from collections.abc import Sequence

import attrs
import numpy as np

from waitlist.domain.extract import Extract
from waitlist.domain.fields import recorded
from waitlist.domain.problems import Problems
from waitlist.domain.table import DATE, NUMBER, TEXT, Table, Texts, is_missing, pick, positions
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries import follow_up, registrations, removals, statuses
from waitlist_adapters.readers.registries.schema import ADDED, SIMULATED, Layout, Registry
from waitlist_adapters.readers.registries.table import (
    RegistryTable,
    filled,
    has_role,
    in_date_order,
    places_of,
)
from waitlist_adapters.readers.rows import REPEATED_ROWS, has_values
from waitlist_adapters.readers.sheet import are_simulated
from waitlist_adapters.readers.sources import Source

_OF_ANOTHER_ORGAN = re.compile("kipa|thor|kidpan|intestine", re.IGNORECASE)
_NO_UPDATES = Table({"listing_id": np.empty(0, TEXT), "date": np.empty(0, DATE)})


def layout_of(source: Source, registry: Registry, reading: Reading) -> Layout | None:
    """Which of a registry's tables this is. The history repeats the listing's columns."""
    listings, history = registry.listings, registry.history
    if not has_role("listing_id", source, listings, reading):
        return None
    if has_role("date", source, registry.exceptions, reading):
        return registry.exceptions
    if has_role("date", source, history, reading):
        liver = has_role("inr", source, history, reading)
        return history if liver or not _OF_ANOTHER_ORGAN.search(source.name) else None
    if places_of("TRR_ID", source, reading) and not _has_removals(source, listings, reading):
        of_livers = not _OF_ANOTHER_ORGAN.search(source.name)
        operated = has_role("transplanted_on", source, listings, reading)
        return registry.transplants if of_livers and operated else None
    return listings if has_role("listed_on", source, listings, reading) else None


def _has_removals(source: Source, layout: Layout, reading: Reading) -> bool:
    roles = ("removal_code", "removed_on", "followed_until")
    coded, *dated = (has_role(role, source, layout, reading) for role in roles)
    return coded and any(dated)


def read_tables(sources: Sequence[Source], registry: Registry, reading: Reading) -> Extract:
    """Link the listings of each person, and give each listing its updates in order."""
    problems, tables = reading.problems, _loaded(sources, registry, reading)
    history = Table.concat([statuses.read_history(t) for t in tables[registry.history]])
    approvals = Table.concat([statuses.read_approvals(t) for t in tables[registry.exceptions]])
    registered = [
        registrations.read_registrations(table, with_history=bool(len(history)))
        for table in tables[registry.listings]
    ]
    simulated = bool(are_simulated(table[SIMULATED] for own in tables.values() for table in own))
    problems.raise_any()

    listings, updates, day = Table(), statuses.in_order(Table.concat([_NO_UPDATES, history])), None
    if registered:
        liver, other_organs = map(Table.concat, zip(*registered, strict=True))
        operations = tables[registry.transplants] if registry.transplants else []
        listings, day = removals.with_ends(follow_up.with_transplants(liver, operations))
        listings = removals.with_transfers_followed(registrations.usable(listings, problems))
        listings = removals.with_transplants_counted_once(listings)
        listings = registrations.with_other_organs(listings, other_organs)
        updates = _opened_by(listings.select(statuses.FINDINGS), listings, updates)
    updates = problems.leave_out(updates, statuses.exact_repeats(updates), REPEATED_ROWS)
    updates = statuses.without_repeated_labs(updates)
    listings = _with_hcc(_with_hcc(listings.drop(*statuses.FINDINGS), updates), approvals)
    events = approvals if is_missing(recorded(history, "exception")).all() else Table()
    if registered:
        given = np.concatenate([t.identifiers("listing_id") for t in tables[registry.listings]])
        updates = _while_listed(updates, listings, given, problems)
        events = _while_listed(events, listings, given, problems) if len(events) else events
    updates, events = updates.drop(*statuses.WORKING), events.drop(*statuses.WORKING)
    extract = Extract(listings, updates, events=events, extracted_on=day)
    return attrs.evolve(extract, simulated=simulated, lenient=True)


def _loaded(
    sources: Sequence[Source], registry: Registry, reading: Reading
) -> dict[Layout, list[RegistryTable]]:
    tables, refusals, listings = [], reading.problems.refusals, registry.listings
    for source in sources:
        if layout := layout_of(source, registry, reading):
            tables.append(RegistryTable.load(source, layout, reading, lenient=True))
        to_store = layout is listings and not reading.candidates
        if to_store and not _has_removals(source, listings, reading):
            removed_on = listings.roles.get("removed_on", listings.roles["followed_until"])
            refusals.append(
                f"{source.name}: needs {listings.roles['removal_code']} and {removed_on}, or "
                "everyone would seem to be waiting. Give any other names in a --mapping file."
            )
    for name in reading.kept:
        present = any(places_of(name, source, reading) for source in sources)
        if present and not any(name in table.kept for table in tables):
            refusals.append(
                f"{name} cannot be kept: it may have been recorded after the day that its row "
                f"describes, and would give outcomes away. Name a column of your own {ADDED}..."
            )
    reading.problems.raise_any()
    tables = list(in_date_order(tables))
    layouts = filter(None, [listings, registry.history, registry.exceptions, registry.transplants])
    return {layout: [table for table in tables if table.layout is layout] for layout in layouts}


def _opened_by(initial: Table, listings: Table, history: Table) -> Table:
    """The history, with each listing's first status filling the gaps in its first day's first row.

    It becomes a row of its own only where the history starts later, so that no draw counts twice.
    """
    listing = positions(history["listing_id"], listings["listing_id"])
    listed_on = pick(listings["listed_on"], listing)
    on_first_day = np.flatnonzero(history["date"] == listed_on)
    opened, first = np.unique(listing[on_first_day], return_index=True)
    rows = on_first_day[first]

    columns = {name: history.completed({name: NUMBER})[name].copy() for name in initial.names}
    for name, values in filled(Table(columns).take(rows), initial.take(opened)).columns.items():
        columns[name][rows] = values
    history = history.assign(**columns)
    initial = initial.assign(listing_id=listings["listing_id"], date=listings["listed_on"])
    alone = has_values(initial)
    alone[listing[history["date"] <= listed_on]] = False
    if not alone.any():
        return history
    return statuses.in_order(Table.concat([initial.take(alone), history]))


def _with_hcc(listings: Table, rows: Table) -> Table:
    """An exception for HCC shows the cancer at listing only if it was in force by then."""
    rows = rows.take(rows.completed({statuses.HCC_EXCEPTION: NUMBER})[statuses.HCC_EXCEPTION] == 1)
    if not len(rows) or not len(listings):
        return listings
    listing = positions(rows["listing_id"], listings["listing_id"])
    hcc = recorded(listings, "hcc").copy()
    hcc[listing[(listing >= 0) & (rows["date"] <= listings["listed_on"][listing])]] = 1
    return listings.assign(hcc=hcc)


def _while_listed(updates: Table, listings: Table, given: Texts, problems: Problems) -> Table:
    """Drop the rows from after a removal, and those of `given` registrations that were left out."""
    listing = positions(updates["listing_id"], listings["listing_id"])
    dropped = listing < 0
    dropped[dropped] = positions(updates["listing_id"][dropped], given) >= 0
    late = updates["date"] > pick(listings["removed_on"], listing)
    problems.left_out["history rows of registrations that were left out"] += int(dropped.sum())
    problems.left_out["history rows dated after removal"] += int(late.sum())
    return updates.take(~dropped & ~late)
