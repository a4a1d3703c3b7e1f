"""Recognising a registry's tables, loading the columns needed, and joining them into an extract."""

import re
from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np

from waitlist.domain.extract import Extract
from waitlist.domain.fields import recorded
from waitlist.domain.table import DATE, NUMBER, TEXT, Table, is_missing, positions
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries import removals, statuses
from waitlist_adapters.readers.registries.cells import RegistryCells, in_date_order
from waitlist_adapters.readers.registries.columns import ADDED, filled, load_cells, with_units_of
from waitlist_adapters.readers.registries.registrations import (
    Registrations,
    read_registrations,
    unusable,
    with_other_organs,
)
from waitlist_adapters.readers.registries.schema import (
    ORGAN,
    SIMULATED,
    ExceptionColumns,
    HistoryColumns,
    ListingColumns,
    Registry,
)
from waitlist_adapters.readers.registries.statuses import (
    exception_updates,
    read_approvals,
    read_history,
)
from waitlist_adapters.readers.rows import REPEATED_ROWS, has_values
from waitlist_adapters.readers.sources import Source

_Layout = ListingColumns | HistoryColumns | ExceptionColumns

_OF_ANOTHER_ORGAN = re.compile("kipa|thor|kidpan|intestine", re.IGNORECASE)

_NO_UPDATES = Table({"listing_id": np.empty(0, TEXT), "date": np.empty(0, DATE)})


@attrs.frozen(eq=False)
class RegistryFormat:
    registry: Registry

    @property
    def name(self) -> str:
        return self.registry.name

    def recognises(self, source: Source, reading: Reading) -> bool:
        return self._layout(source, reading) is not None

    def read(self, sources: Sequence[Source], reading: Reading) -> Extract:
        registry, problems = self.registry, reading.problems
        layouts = {source: self._layout(source, reading) for source in sources}
        loaded = {self._load(s, layout, reading): layout for s, layout in layouts.items() if layout}
        _refuse_to_keep_the_future(sources, list(loaded), reading)
        problems.raise_any()

        tables = in_date_order({cells: layout.dates for cells, layout in loaded.items()})
        registered, history, approvals = [], [], []
        for cells, layout in zip(tables, loaded.values(), strict=True):
            if isinstance(layout, ListingColumns):
                registered.append(read_registrations(cells, registry))
            elif isinstance(layout, HistoryColumns):
                history.append(read_history(cells, registry))
            else:
                approvals.append(read_approvals(cells, registry.listing_id, layout))
        marks = {bool((t.sheet.yes_no(SIMULATED) == 1).any()) for t in tables if len(t)}
        if len(marks) > 1:
            problems.refusals.append("Only some tables are marked as simulated. Keep them apart.")
        problems.raise_any()
        return attrs.evolve(
            assemble(registered, Table.concat(history), Table.concat(approvals), problems.left_out),
            source=self.name,
            format=self.name,
            simulated=True in marks,
            lenient=True,
        )

    def _layout(self, source: Source, reading: Reading) -> _Layout | None:
        """Which of the registry's tables this is. The history repeats the listing's columns."""
        registry, reading = self.registry, with_units_of(source, reading)
        if not reading.has(source, registry.listing_id):
            return None
        if reading.has(source, registry.exceptions.began_on):
            return registry.exceptions
        if reading.has(source, registry.history.date):
            liver = reading.has(source, registry.history.status.fields["inr"][0].name)
            return registry.history if liver or not _OF_ANOTHER_ORGAN.search(source.name) else None
        of_transplants = reading.has(source, "TRR_ID") and not self._has_removals(source, reading)
        if reading.has(source, registry.listings.listed_on) and not of_transplants:
            return registry.listings
        return None

    def _has_removals(self, source: Source, reading: Reading) -> bool:
        columns, reading = self.registry.listings, with_units_of(source, reading)
        ends = (columns.removed_on, columns.followed_until)
        return reading.has(source, columns.removal_code) and any(
            reading.has(source, name) for name in ends
        )

    def _load(self, source: Source, layout: _Layout, reading: Reading) -> RegistryCells:
        names = [self.registry.listing_id, ORGAN, SIMULATED, *layout.names]
        if isinstance(layout, ListingColumns) and not (
            reading.candidates or self._has_removals(source, reading)
        ):
            reading.problems.refusals.append(
                f"{source.name}: needs {layout.removal_code} and {layout.removed_on}, or everyone "
                "would seem to be waiting. Give any other names in a --mapping file."
            )
        kept = [] if isinstance(layout, ExceptionColumns) else _keepable(layout, reading)
        cells = load_cells(source, [*names, *kept], layout.every_field, reading, lenient=True)
        return attrs.evolve(cells, kept=tuple(name for name in kept if name in cells))


def _keepable(layout: ListingColumns | HistoryColumns, reading: Reading) -> list[str]:
    headers = {name: reading.header_for(name).upper() for name in reading.kept}
    return [n for n, h in headers.items() if h.startswith(ADDED) or layout.keepable.fullmatch(h)]


def _refuse_to_keep_the_future(
    sources: Sequence[Source], tables: Sequence[RegistryCells], reading: Reading
) -> None:
    for name in reading.kept:
        present = any(reading.has(source, name) for source in sources)
        if present and not any(name in cells.kept for cells in tables):
            reading.problems.refusals.append(
                f"{name} cannot be kept: it may have been recorded after the day that its row "
                f"describes, and would give outcomes away. Name a column of your own {ADDED}..."
            )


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
    if len(approvals) and is_missing(recorded(history, "exception")).all():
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
    columns = {name: history.completed({name: NUMBER})[name].copy() for name in facts.names}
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
    rows = rows.take(rows.completed({statuses.HCC_EXCEPTION: NUMBER})[statuses.HCC_EXCEPTION] == 1)
    if not len(rows) or not len(listings):
        return listings
    listing = positions(rows["listing_id"], listings["listing_id"])
    hcc = recorded(listings, "hcc").copy()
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
