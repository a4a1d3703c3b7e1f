"""Recognising a registry's tables, and loading the columns that are needed."""

import re
from collections.abc import Sequence

import attrs

from waitlist.domain.extract import Extract
from waitlist.domain.table import Table
from waitlist_adapters.readers.centre.table import kept_names
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.assembly import assemble
from waitlist_adapters.readers.registries.cells import RegistryCells, in_date_order
from waitlist_adapters.readers.registries.columns import ADDED, load_cells, with_units_of
from waitlist_adapters.readers.registries.registrations import read_registrations
from waitlist_adapters.readers.registries.schema import (
    ORGAN,
    SIMULATED,
    ExceptionColumns,
    HistoryColumns,
    ListingColumns,
    Registry,
)
from waitlist_adapters.readers.registries.statuses import read_approvals, read_history
from waitlist_adapters.readers.sources import Source

_Layout = ListingColumns | HistoryColumns | ExceptionColumns

_OF_ANOTHER_ORGAN = re.compile("kipa|thor|kidpan|intestine", re.IGNORECASE)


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
    headers = {name: reading.mapping.header_for(name).upper() for name in kept_names(reading)}
    return [n for n, h in headers.items() if h.startswith(ADDED) or layout.keepable.fullmatch(h)]


def _refuse_to_keep_the_future(
    sources: Sequence[Source], tables: Sequence[RegistryCells], reading: Reading
) -> None:
    for name in kept_names(reading):
        present = any(reading.has(source, name) for source in sources)
        if present and not any(name in cells.kept for cells in tables):
            reading.problems.refusals.append(
                f"{name} cannot be kept: it may have been recorded after the day that its row "
                f"describes, and would give outcomes away. Name a column of your own {ADDED}..."
            )
