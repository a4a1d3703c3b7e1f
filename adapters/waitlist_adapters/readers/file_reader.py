"""The reader port, for files and data frames of every supported format."""

import json
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from waitlist.domain import fields
from waitlist.domain.contract import Contract
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.extract import TABLES, Extract
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.table import Table, positions
from waitlist.record.unstored import without_store
from waitlist_adapters.readers.centre import lone_tables
from waitlist_adapters.readers.centre.binding import Binding, bind, check_mapping
from waitlist_adapters.readers.centre.format import is_of_a_centre, read_centre
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.loading import delivered_tables
from waitlist_adapters.readers.centre.lone_tables import has_labs
from waitlist_adapters.readers.centre.unread import held_tables
from waitlist_adapters.readers.drafting.drafter import settle
from waitlist_adapters.readers.opening import open_inputs
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries import read_registry, registry_of
from waitlist_adapters.readers.sources import Message, Source

if TYPE_CHECKING:
    from waitlist.domain.cohorts import Cohort


#: What each input holds.
_Opened = list[list[Source | Message]]
_OF_HELD = {"table", "problem", "content"}
_MOST_CODES_NAMED = 50


class FileReader:
    """Implements `ports.reader.Reader`."""

    def read(self, inputs: Sequence[object], options: ReadOptions) -> Extract:
        reading = Reading.start(_with_personal_names(options))
        if len(inputs) == 1 and isinstance(held := inputs[0], Table) and {*held.names} >= _OF_HELD:
            return _joined(_read_again(held, reading), reading)
        return _extract(list(open_inputs(inputs, reading)), reading)

    def candidates(self, inputs: Sequence[object], options: ReadOptions) -> Extract:
        reading = Reading.start(_with_personal_names(options), candidates=True)
        return _extract(list(open_inputs(inputs, reading)), reading)

    def lab_rows(self, given: object, options: ReadOptions) -> Table:
        reading = Reading.start(options, candidates=True)
        (parts,) = open_inputs([given], reading)
        if any(isinstance(part, Message) or registry_of(part, reading) for part in parts):
            return _told(_panels_of(without_store(_extract([parts], reading))), reading)
        delivered = delivered_tables(_tables_among([parts], reading)[0], reading)
        with_labs = [b.table for b in bind(delivered, reading, alone=True) if has_labs(b)]
        bindings = list(filter(has_labs, settle(with_labs or delivered, reading, alone=True)))
        if not bindings:
            reading.problems.raise_any()
            name = parts[0].name if len(parts) == 1 else given
            raise BadInput([f"{name}: has no lab column ({', '.join(fields.LABS)})."])
        return _told(lone_tables.read_panels(_only(bindings), reading), reading)

    def donors(self, given: object, options: ReadOptions) -> Table:
        reading = Reading.start(options)
        tables, _ = _tables_among(list(open_inputs([given], reading)), reading)
        check_mapping(reading)
        binding = _only(bind(delivered_tables(tables, reading), reading, alone=True))
        return _told(lone_tables.read_donors(binding, reading), reading)

    def contract(self, options: ReadOptions) -> Contract:
        reading = Reading.start(options)
        check_mapping(reading)
        return reading.contract

    def cohort(self, name_or_path: Path | str) -> "Cohort":
        from waitlist_adapters.readers.cohorts import read_cohort

        return read_cohort(name_or_path)


def _extract(inputs: _Opened, reading: Reading) -> Extract:
    if not inputs:
        raise InvalidValue("Give at least one file, folder or frame to read.")
    reading.problems.refusals += [
        f"A kept column cannot be called {name!r}. Give it another name in a --mapping file."
        for name in reading.kept
        if not fields.kept([name])
    ]
    extracts = _read_tables(inputs, reading)
    if messages := [part for parts in inputs for part in parts if isinstance(part, Message)]:
        from waitlist_adapters.readers.feeds import read_messages

        extracts.append(read_messages(messages, reading))
    reading.problems.raise_any()
    if not extracts:
        raise BadInput(["There is no table to read."])
    extract = _joined(extracts, reading)
    if wanted := set(reading.kept):
        tests = extract.results["test"] if len(extract.results) else ()
        if absent := sorted(wanted - {*extract.listings.names, *extract.updates.names, *tests}):
            fix = "If a model reads it, add it, empty where it was not measured."
            raise BadInput([f"There is no column {name!r} to keep. {fix}" for name in absent])
    return extract


def _read_again(held: Table, reading: Reading) -> list[Extract]:
    from waitlist_adapters.readers.feeds import TABLE, read_messages

    of_feeds = held["table"] == TABLE
    tables = list(held_tables(held.take(~of_feeds), reading))
    extracts = [read_centre(settle(tables, reading), reading)]
    if of_feeds.any():
        cells = [json.loads(content) for content in held["content"][of_feeds]]
        extracts.append(read_messages([], reading, held=cells))
    reading.problems.raise_any()
    return extracts


def _joined(extracts: Sequence[Extract], reading: Reading) -> Extract:
    options, first, problems = reading.options, extracts[0], reading.problems
    problems.unknown_codes = Counter(dict(problems.unknown_codes.most_common(_MOST_CODES_NAMED)))
    tables = {name: Table.concat([getattr(one, name) for one in extracts]) for name in TABLES}
    return attrs.evolve(
        first,
        **tables,  # type: ignore[arg-type]
        source=options.source or first.source,
        extracted_on=options.extracted_on or first.extracted_on,
        preliminary=options.preliminary,
        contract=first.contract or reading.contract,
        held=tuple(reading.problems.held),
        presumed_units=tuple(sorted({lab for one in extracts for lab in one.presumed_units})),
        notes=reading.problems.notes(),
    )


def _tables_among(inputs: _Opened, reading: Reading) -> tuple[list[Source], list[Source]]:
    """The tables that have headers, and those that were given by name, which must have them."""
    tables = [part for parts in inputs for part in parts if not isinstance(part, Message)]
    named = [table for table in tables if [table] in inputs]
    reading.problems.refusals += [f"{t.name}: is empty." for t in named if not t.headers]
    reading.problems.raise_any()
    return [table for table in tables if table.headers], named


def _read_tables(inputs: _Opened, reading: Reading) -> list[Extract]:
    """Read a registry's tables, or else a centre's."""
    tables, named = _tables_among(inputs, reading)
    first = next((table for table in tables if registry_of(table, reading)), None)
    if first is None:
        alone = reading.candidates and len(tables) == 1
        bindings = settle(delivered_tables(tables, reading), reading, needed=named, alone=alone)
        return [read_centre(bindings, reading)] if tables else []

    name = str(registry_of(first, reading))
    reading, own = reading.of_source(name), []
    for table in tables:
        found = registry_of(table, reading) or (table in named or is_of_a_centre(table)) * "centre"
        if found == name:
            own.append(table)
        elif found:
            formats = f"{first.name} is {name} and {table.name} is {found}"
            raise BadInput([f"The formats differ: {formats}. Read one format at a time."])
        else:
            reading.problems.ignored_columns.append(f"all of {table.name}")
    return [read_registry(name, own, reading)]


def _with_personal_names(options: ReadOptions) -> ReadOptions:
    """Keeping "Patient Name" keeps `name`, and no column that a model could read."""
    keep = [r if (r := role_of(n)) in fields.PERSONAL_FIELDS else n for n in options.keep]
    return attrs.evolve(options, keep=tuple(keep))


def _told(table: Table, reading: Reading) -> Table:
    """A table that gets no import summary, once its faults have been refused or warned of."""
    reading.problems.raise_any()
    if skipped := reading.problems.skipped:
        warnings.warn("\n  ".join(["Left out:", *skipped]), stacklevel=3)
    return table


def _only(bindings: Sequence[Binding]) -> Binding:
    if len(bindings) != 1:
        names = "; ".join(binding.table.name for binding in bindings) or "none"
        raise BadInput([f"One table is needed, not {names}. Name one file, or pass --sheet."])
    return bindings[0]


def _panels_of(extract: Extract) -> Table:
    """The updates of a registry or a lab feed, beside what is known of their listings."""
    updates, listings = extract.updates, extract.listings
    if len(listings) and "listing_id" in updates:
        row = positions(updates["listing_id"], listings["listing_id"])
        updates = updates.take(row >= 0).assign(**listings.take(row[row >= 0]).columns)
    return updates.select(lone_tables.PANEL_COLUMNS)
