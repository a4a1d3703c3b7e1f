"""The reader port, for files and data frames of every supported format."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from waitlist.domain import fields
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.table import TEXT, Table, is_missing, positions
from waitlist_adapters.readers import registries
from waitlist_adapters.readers.centre.format import CentreFormat
from waitlist_adapters.readers.centre.lone_tables import (
    PANEL_COLUMNS,
    has_labs,
    read_donors,
    read_panels,
)
from waitlist_adapters.readers.centre.table import kept_names
from waitlist_adapters.readers.opening import open_inputs
from waitlist_adapters.readers.reading import Format, Reading
from waitlist_adapters.readers.sources import JsonText, Source

if TYPE_CHECKING:
    from waitlist.domain.cohorts import Cohort

_CENTRE = CentreFormat()


class FileReader:
    """Implements `ports.reader.Reader`."""

    def read(self, inputs: Sequence[object], options: ReadOptions) -> Extract:
        reading = Reading.start(options)
        return _extract(list(open_inputs(inputs, reading)), reading)

    def candidates(self, inputs: Sequence[object], options: ReadOptions) -> Extract:
        reading = Reading.start(options, candidates=True)
        extract = _extract(list(open_inputs(inputs, reading)), reading)
        return attrs.evolve(extract, updates=_by_listing(extract))

    def panels(self, given: object, options: ReadOptions) -> Table:
        reading = Reading.start(options, candidates=True)
        (parts,) = open_inputs([given], reading)
        reading.problems.raise_any()
        tables = [part for part in parts if not isinstance(part, JsonText)]
        formats = {_format_of(table, reading) for table in tables}
        if len(tables) < len(parts) or formats - {_CENTRE, None}:
            return _told(_panels_of(_extract([parts], reading)), reading)
        with_labs = [table for table in tables if has_labs(table, reading)]
        if not with_labs:
            name = tables[0].name if len(tables) == 1 else given
            no_labs = f"has no lab column ({', '.join(fields.LABS)})"
            raise BadInput(
                [f"{name}: {no_labs if any(t.headers for t in tables) else 'is empty'}."]
            )
        return _told(read_panels(_only(with_labs), reading), reading)

    def donors(self, given: object, options: ReadOptions) -> Table:
        reading = Reading.start(options)
        (parts,) = open_inputs([given], reading)
        reading.problems.raise_any()
        donors = read_donors(_only([p for p in parts if not isinstance(p, JsonText)]), reading)
        return _told(donors, reading)

    def cohort(self, name_or_path: Path | str) -> "Cohort":
        from waitlist_adapters.readers.cohorts import read_cohort

        return read_cohort(name_or_path)


def _extract(inputs: list[list[Source | JsonText]], reading: Reading) -> Extract:
    _check_keep(reading)
    tables, documents = _sort_by_format(inputs, reading)
    reading.problems.raise_any()
    extracts = [format.read(sources, reading) for format, sources in tables.items()]
    if documents:
        from waitlist_adapters.readers.fhir import read_fhir

        extracts.append(read_fhir(documents, reading))
    reading.problems.raise_any()

    options, first = reading.options, extracts[0]
    extract = attrs.evolve(
        first,
        updates=Table.concat([e.updates for e in extracts]) if extracts[1:] else first.updates,
        withdrawals=Table.concat([extract.withdrawals for extract in extracts]),
        source=options.source or first.source,
        extracted_on=options.extracted_on or first.extracted_on,
        notes=reading.problems.notes(),
    )
    absent = set(kept_names(reading)) - {*extract.listings.names, *extract.updates.names}
    if absent:
        raise BadInput([f"There is no column {name!r} to keep." for name in sorted(absent)])
    return extract


def _sort_by_format(
    inputs: list[list[Source | JsonText]], reading: Reading
) -> tuple[dict[Format, list[Source]], list[JsonText]]:
    """A folder or a workbook may hold other tables too, but each input must give something."""
    if not inputs:
        raise InvalidValue("Give at least one file, folder or frame to read.")
    tables: dict[Format, list[Source]] = {}
    documents: list[JsonText] = []
    problems = reading.problems
    for parts in inputs:
        unknown: list[Source | JsonText] = []
        for part in parts:
            if isinstance(part, JsonText) and part.is_fhir:
                documents.append(part)
            elif not isinstance(part, JsonText) and (format := _format_of(part, reading)):
                tables.setdefault(format, []).append(part)
            else:
                unknown.append(part)
        if len(unknown) == len(parts):
            problems.refusals += map(_not_recognised, unknown)
        problems.ignored_columns += [f"all of {source.name}" for source in unknown]
    if len(tables) > 1:
        found = " and ".join(f"{sources[0].name} is {f.name}" for f, sources in tables.items())
        problems.refusals.append(f"The formats differ: {found}. Read one format at a time.")
    return tables, documents


def _format_of(source: Source, reading: Reading) -> Format | None:
    return next((f for f in (*registries.FORMATS, _CENTRE) if f.recognises(source, reading)), None)


def _not_recognised(source: Source | JsonText) -> str:
    if isinstance(source, JsonText):
        return f"{source.name}: is JSON but not FHIR, as it has no resourceType. Save it as CSV."
    if not source.headers:
        return f"{source.name}: is empty."
    return (
        f"{source.name}: its columns are not those of a known table. Listings need listing_id and "
        "listed_on; updates need listing_id, date and labs. Rename the columns, or name them in a "
        "--mapping file. `waitlist template` writes examples."
    )


def _check_keep(reading: Reading) -> None:
    names = kept_names(reading)
    reading.problems.refusals += [
        f"A kept column cannot be called {name!r}. Give it another name in a --mapping file."
        for name in names
        if name not in fields.kept(names)
    ]


def _told(table: Table, reading: Reading) -> Table:
    """A table that gets no import summary, once its faults have been refused or warned of."""
    reading.problems.raise_any()
    if skipped := reading.problems.skipped:
        warnings.warn("\n  ".join(["Left out:", *skipped]), stacklevel=3)
    return table


def _only(tables: Sequence[Source]) -> Source:
    if len(tables) != 1:
        names = "; ".join(table.name for table in tables) or "none"
        raise BadInput([f"One table is needed, not {names}. Name one file, or pass --sheet."])
    return tables[0]


def _by_listing(extract: Extract) -> Table:
    """Updates that name only a patient, given to that patient's listing."""
    listings, updates = extract.listings, extract.updates
    if "patient_id" not in updates or "patient_id" not in listings or not len(listings):
        return updates
    row = positions(updates["patient_id"], listings["patient_id"])
    owner = updates.get("listing_id", TEXT).copy()
    found = (row >= 0) & is_missing(owner)
    owner[found] = listings["listing_id"][row[found]]
    return updates.assign(listing_id=owner)


def _panels_of(extract: Extract) -> Table:
    """The updates of a registry or a lab feed, beside what is known of their listings."""
    updates, listings = extract.updates, extract.listings
    if len(listings) and "listing_id" in updates:
        row = positions(updates["listing_id"], listings["listing_id"])
        updates = updates.take(row >= 0).assign(**listings.take(row[row >= 0]).columns)
    return updates.select(PANEL_COLUMNS)
