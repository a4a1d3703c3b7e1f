"""Joins a registry's tables into one extract."""

from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np

from waitlist.domain.extract import Extract
from waitlist.domain.table import DATE, TEXT, Table, is_missing, positions
from waitlist_adapters.readers.problems import REPEATED_ROWS
from waitlist_adapters.readers.registries import removals, statuses
from waitlist_adapters.readers.registries.columns import filled
from waitlist_adapters.readers.registries.registrations import (
    Registrations,
    unusable,
    with_other_organs,
)
from waitlist_adapters.readers.registries.statuses import exception_updates
from waitlist_adapters.readers.rows import has_values

_NO_UPDATES = Table({"listing_id": np.empty(0, TEXT), "date": np.empty(0, DATE)})


def assemble(
    registered: Sequence[Registrations], history: Table, approvals: Table, left_out: Counter[str]
) -> Extract:
    """Link the listings of each person, and give each listing its updates in order."""
    extract = Extract(updates=statuses.in_order(Table.concat([_NO_UPDATES, history])))
    if registered:
        extract = _with_listings(extract.updates, registered, left_out)
    repeats = statuses.exact_repeats(extract.updates)
    left_out[REPEATED_ROWS] += int(repeats.sum())
    extract = attrs.evolve(
        extract, updates=statuses.without_repeated_labs(extract.updates.take(~repeats))
    )
    listings = _with_hcc(_with_hcc(extract.listings, extract.updates), approvals)
    updates = extract.updates
    if len(approvals) and is_missing(history.get("exception")).all():
        until = extract.extracted_on or extract.latest_date or approvals["date"].max().item()
        updates = Table.concat([updates, exception_updates(approvals, until)])
    if registered:
        updates = _of_waiting_listings(updates, listings, registered, left_out)
    return attrs.evolve(extract, listings=listings, updates=updates.drop(*statuses.WORKING))


def _with_listings(
    history: Table, registered: Sequence[Registrations], left_out: Counter[str]
) -> Extract:
    listings = Table.concat([each.listings for each in registered])
    faults = unusable(listings)
    left_out.update({reason: int(rows.sum()) for reason, rows in faults.items()})
    usable = ~np.any(list(faults.values()), axis=0)
    listings = removals.with_transfers_followed(listings.take(usable))
    listings = removals.with_transplants_counted_once(listings)
    listings = with_other_organs(listings, Table.concat([each.other_organs for each in registered]))

    # Ungraded findings wait for the history, or they would overwrite grades that are in the store.
    first_status = Table.concat(
        [
            each.listings.select(["listing_id"]).assign(
                **each.first_status.columns, **(each.ungraded.columns if len(history) else {})
            )
            for each in registered
        ]
    )
    first_status = first_status.take(usable).assign(date=listings["listed_on"])
    extracted_on = max(
        (each.extracted_on for each in registered if each.extracted_on), default=None
    )
    return Extract(listings, _opened_by(first_status, history), extracted_on=extracted_on)


def _opened_by(first_status: Table, history: Table) -> Table:
    """The history, with each listing's first status filling the gaps in its first day's first row.

    It becomes a row of its own only where the history starts later, so that no draw counts twice.
    """
    listing = positions(history["listing_id"], first_status["listing_id"])
    listed_on = np.append(first_status["date"], np.datetime64("NaT", "D"))[listing]
    on_first_day = np.flatnonzero(history["date"] == listed_on)
    opened, first = np.unique(listing[on_first_day], return_index=True)
    rows = on_first_day[first]

    facts = first_status.drop("listing_id", "date")
    columns = {name: history.get(name).copy() for name in facts.names}
    for name, values in filled(Table(columns).take(rows), facts.take(opened)).columns.items():
        columns[name][rows] = values
    history = history.assign(**columns)
    alone = has_values(first_status)
    alone[listing[history["date"] <= listed_on]] = False
    if not alone.any():
        return history
    return statuses.in_order(Table.concat([first_status.take(alone), history]))


def _with_hcc(listings: Table, rows: Table) -> Table:
    """An exception for HCC shows the cancer at listing only if it was in force by then."""
    rows = rows.take(rows.get(statuses.HCC_EXCEPTION) == 1)
    if not len(rows) or not len(listings):
        return listings
    listing = positions(rows["listing_id"], listings["listing_id"])
    hcc = listings.get("hcc").copy()
    hcc[listing[(listing >= 0) & (rows["date"] <= listings["listed_on"][listing])]] = 1
    return listings.assign(hcc=hcc)


def _of_waiting_listings(
    updates: Table, listings: Table, registered: Sequence[Registrations], left_out: Counter[str]
) -> Table:
    """Drop the rows of registrations that were left out, and rows from after a removal."""
    listing = positions(updates["listing_id"], listings["listing_id"])
    dropped = listing < 0
    seen = np.concatenate([each.identifiers for each in registered])
    dropped[dropped] = positions(updates["listing_id"][dropped], seen) >= 0
    late = updates["date"] > np.append(listings["removed_on"], np.datetime64("NaT", "D"))[listing]
    left_out["history rows of registrations that were left out"] += int(dropped.sum())
    left_out["history rows dated after removal"] += int(late.sum())
    return updates.take(~dropped & ~late)
