"""Telling what was read of some tables, asking about what could not be, and holding its rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

import attrs
import numpy as np
import polars as pl

from waitlist.domain.contract import TableKind
from waitlist.domain.fields import FIELDS, SI_PER_US_UNIT
from waitlist.domain.questions import HeldRow, Question
from waitlist.domain.table import Table
from waitlist.domain.vocabulary import OTHER_UNIT, divisor
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.kinds import KEPT, OWNERS
from waitlist_adapters.readers.centre.loading import InputTable
from waitlist_adapters.readers.centre.table import CentreTable, tables_of
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.source_rows import HeldFaults
from waitlist_adapters.readers.sources import open_records

#: A fault in more rows than this is one of the table, and refuses the import.
MOST_HELD = 1_000
#: Marks a held line that had the wrong number of cells, which no answer can mend.
_BROKEN = "(wrong number of cells)"


def report_unread(tables: Sequence[CentreTable], reading: Reading) -> None:
    problems = reading.problems
    for table in tables:
        binding, read = table.binding, table.binding.columns
        roles = {column.header: role.removeprefix(KEPT) for role, column in read.items()}
        problems.roles[f"{binding.table.name} ({binding.kind})"] = roles
        unread = (column.header for column in binding.table.columns if column not in read.values())
        problems.ignored_columns += filter(None, unread)
        _hold(table, binding.key, table.rows.held or {}, read.values())
    for table in {table.binding.table.cells: table for table in tables}.values():
        _hold_broken(table, reading)
    for question in _about_bare_labs(tables, reading):
        problems.ask(question)


def _about_bare_labs(tables: Sequence[CentreTable], reading: Reading) -> Iterator[Question]:
    """Labs with no unit that would be read in US units, beside others that are in SI units."""

    def in_si(units: Mapping[str, str]) -> list[str]:
        labs = [lab for lab in SI_PER_US_UNIT if lab in units]
        return [lab for lab in labs if divisor(lab, units[lab]) == SI_PER_US_UNIT[lab]]

    found = [{lab: unit for lab, (unit, _) in table.notes.units.items()} for table in tables]
    anywhere = [lab for units in (*found, reading.stored.units) for lab in in_si(units)]
    for table, own in zip(tables, map(in_si, found), strict=True):
        for lab in sorted(table.notes.presumed.difference(own)):
            if others := own if reading.stored.unit(lab) else anywhere:
                units = (OTHER_UNIT[lab], FIELDS[lab].unit)
                yield Question(
                    f"{table.binding.table.name}, {table[lab].header}: has no unit, and "
                    f"{others[0]} is in {OTHER_UNIT[others[0]]}. Which is its unit?",
                    tuple(table.binding.choice(unit, units={lab: unit}) for unit in units),
                )


def hold_whole(binding: Binding, reading: Reading) -> bool:
    """Hold all of a new table, if its known headers show dated facts and they are few enough."""
    table = binding.table
    is_plain = binding.kind is not TableKind.LISTINGS and "date" in binding and not binding.lacking
    if holds := is_plain and binding.has_any(*OWNERS) and len(table) <= MOST_HELD:
        fault = f"{table.name}: waits for an answer.", None
        faults: HeldFaults = dict.fromkeys(table.rows.lines.tolist(), fault)
        _hold(tables_of([binding], reading)[0], table.pattern, faults, table.columns)
    return holds


def _hold(table: CentreTable, name: str, faults: HeldFaults, columns: Iterable[CellColumn]) -> None:
    problems, lines = table.reading.problems, table.binding.table.rows.lines
    if len(faults) > MOST_HELD:
        first, _ = next(iter(faults.values()))
        problems.refusals.append(f"{first} With {len(faults):,} faulty rows, none is held.")
    elif faults:
        held = np.isin(lines, list(faults))
        cells = pl.DataFrame({c.header: c.cells.filter(held).cast(pl.String) for c in columns})
        theirs = table.take(np.isin(table.lines, list(faults))).quietly()
        owners = {role: theirs[role].identifiers() for role in OWNERS if role in theirs}
        placed = Table({**owners, "date": theirs.dates("date")})
        whose = dict(zip(theirs.lines.tolist(), placed.records(), strict=True))
        for line, row in zip(lines[held].tolist(), cells.to_dicts(), strict=True):
            (problem, question), own = faults[line], whose.get(line, {})
            if "other_id" in table:  # it will be read again without the listings beside it
                row |= {role: own.get(role) for role in owners}
            problems.held.append(
                HeldRow(table=name, cells=row, problem=problem, question=question, **own)
            )


def _hold_broken(table: CentreTable, reading: Reading) -> None:
    """A line with the wrong number of cells is taken to be of whom its place for an owner says."""
    cells, headers = table.binding.table.cells, list(table.binding.table.source.headers)
    if not reading.options.hold or len(cells.broken) > MOST_HELD:
        reading.leave_out_broken(cells)
        return
    owners = {r: c.header for r, c in table.binding.columns.items() if r in OWNERS}
    for fault, texts in cells.broken.values():
        row = dict(zip(headers, texts, strict=False))
        whose = {role: row.get(header, "").strip() or None for role, header in owners.items()}
        held = HeldRow(table=table.binding.key, cells={_BROKEN: None}, problem=fault, **whose)  # type: ignore[arg-type]
        reading.problems.held.append(held)


def held_tables(held: Table, reading: Reading) -> Iterator[InputTable]:
    """The tables that held rows make, as `Store.held` gives them, to be read again."""
    rows: list[tuple[str, Mapping[str, str | None]]] = []
    for row in held.records():
        cells = json.loads(row["content"])
        if _BROKEN not in cells:
            rows.append((row["table"], cells))
            continue
        whose = {name: row.get(name) for name in OWNERS}
        again = HeldRow(table=row["table"], cells=cells, problem=row["problem"], **whose)
        reading.problems.held.append(again)
    for (name, _), own in groupby(rows, lambda row: (row[0], sorted(row[1]))):
        table = InputTable.of(open_records([[cells for _, cells in own]], name), reading)
        yield attrs.evolve(table, part=name.partition(", ")[2] or None)
