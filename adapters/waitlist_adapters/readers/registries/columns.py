"""How a registry's column holds a field. Each kind of column can be read and written."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

import attrs
import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.fields import FIELDS, Field
from waitlist.domain.table import NUMBER, TEXT, Column, Table, factorize, is_missing
from waitlist.domain.vocabulary import divisor
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.datasets import as_codes
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.cells import RegistryCells
from waitlist_adapters.readers.registries.codes import YES_NO, Codes
from waitlist_adapters.readers.sources import Source

#: Begins the header of a column that the user joined to a registry's table, as in ADDED_HBV.
ADDED = "ADDED_"

_WITH_UNIT = re.compile(r"([^(\[]+)[(\[](.*)[)\]]")


class RegistryColumn(Protocol):
    @property
    def name(self) -> str: ...

    def read(self, cells: RegistryCells, field: Field) -> dict[str, Column]:
        """The field's column in stored units, and a lab's bounds if it has any."""

    def write(self, values: Column, field: str) -> Column:
        """The cells that hold those values."""


#: For each field, the columns that may hold it. The first with a value in a row gives it.
Columns = Mapping[str, tuple[RegistryColumn, ...]]


@attrs.frozen
class Measured:
    """A number, in the field's own unit or else in `unit`, unless the user says otherwise."""

    name: str
    unit: str | None = None
    #: Mends a conversion to `unit` that was made with another factor than ours.
    rescale: float = 1

    def read(self, cells: RegistryCells, field: Field) -> dict[str, Column]:
        unit = cells.reading.mapping.unit(self.name) or cells.reading.mapping.unit(field.name)
        read = cells.field(self.name, field.name, unit, self.unit)
        if self.rescale != 1 and not unit and not cells.reading.options.units:
            read[field.name] = np.round(read[field.name] * self.rescale, 12)
        return read

    def write(self, values: Column, field: str) -> Column:
        return values * divisor(field, self.unit) if self.unit else values


@attrs.frozen
class Clipped:
    """A lab as MELD reads it, so that a value at either limit is only a bound."""

    name: str
    least: float = 1
    most: float = np.inf

    def read(self, cells: RegistryCells, field: Field) -> dict[str, Column]:
        values = Measured(self.name).read(cells, field)[field.name]
        bounds = np.select([values == self.least, values == self.most], [-1, 1], np.nan)
        return {field.name: values, f"{field.name}_bound": bounds}

    def write(self, values: Column, field: str) -> Column:
        return values.clip(self.least, self.most)


@attrs.frozen
class Coded:
    name: str
    table: Codes = attrs.field(factory=lambda: YES_NO)

    def read(self, cells: RegistryCells, field: Field) -> dict[str, Column]:
        return {field.name: cells.decoded(self.name, self.table, field.dtype)}

    def write(self, values: Column, field: str) -> Column:
        code_of = {meaning: code for code, meaning in reversed(list(self.table.items()))}
        cells = np.full(len(values), None, TEXT)
        given = ~is_missing(values)
        numbers, meanings = factorize(values[given])
        cells[given] = np.array([code_of.get(meaning) for meaning in meanings], TEXT)[numbers]
        return cells


@attrs.frozen
class Counted:
    """A count, of which any above 0 is a yes."""

    name: str

    def read(self, cells: RegistryCells, field: Field) -> dict[str, Column]:
        return {field.name: cells.whole_numbers(self.name).clip(0, 1)}

    def write(self, values: Column, field: str) -> Column:
        return values


@attrs.frozen
class Named:
    """An identifier or a name, taken as written."""

    name: str

    def read(self, cells: RegistryCells, field: Field) -> dict[str, Column]:
        return {field.name: cells.identifiers(self.name)}

    def write(self, values: Column, field: str) -> Column:
        return values


@attrs.frozen
class Added:
    """A field that the user joined to the registry's table, written as in a centre's files."""

    name: str

    def read(self, cells: RegistryCells, field: Field) -> dict[str, Column]:
        return cells.field(self.name, field.name)

    def write(self, values: Column, field: str) -> Column:
        return values


def added(fields: Iterable[str]) -> Columns:
    return {name: (Added(ADDED + name.upper()),) for name in fields}


def names_of(columns: Columns) -> Iterator[str]:
    return (column.name for choices in columns.values() for column in choices)


def read_fields(cells: RegistryCells, columns: Columns) -> Table:
    """Those of the fields that `cells` has a column for."""
    fields = Table()
    for name, choices in columns.items():
        for column in choices:
            if column.name in cells:
                fields = filled(fields, Table(column.read(cells, FIELDS[name])))
    return fields


def filled(table: Table, fallback: Table) -> Table:
    """`table`, with what it lacks taken from the same rows of `fallback`, bounds included."""
    columns = {}
    for name, other in fallback.columns.items():
        value = name.removesuffix("_bound")
        lacking = is_missing(table[value]) if value in table else None
        own = table.completed({name: other.dtype})[name]
        columns[name] = other if lacking is None else np.where(lacking, other, own)
    return table.assign(**columns)


def any_yes(cells: RegistryCells, names: tuple[str, ...]) -> Column:
    """Which rows say yes in any of these columns."""
    flags = [cells.decoded(name, YES_NO, NUMBER) == 1 for name in names if name in cells]
    return np.any([np.zeros(len(cells), dtype=bool), *flags], axis=0)


def load_cells(
    source: Source, names: Iterable[str], fields: Columns, reading: Reading, *, lenient: bool
) -> RegistryCells:
    """Load the named columns, among which are those of `fields`, and note the rest as ignored."""
    measured = {field: own[0].name for field, own in fields.items() if type(own[0]) is Measured}
    reading = with_units_of(source, reading, measured)
    sheet = reading.sheet(as_codes(source), filter(None, names), lenient=lenient)
    used = {column.header for column in sheet.columns.values()}
    reading.problems.ignored_columns += [h for h in source.headers if h and h not in used]
    return RegistryCells(sheet, reading)


def with_units_of(source: Source, reading: Reading, column_of: Mapping[str, str] = {}) -> Reading:
    """The reading as if the user's mapping named each header such as "CANHX_BILI (umol/L)".

    With `column_of` each field, "bilirubin (umol/L)" does as well.
    """
    columns, units = {}, {}
    for header in source.headers:
        if parts := _WITH_UNIT.fullmatch(header):
            name = column_of.get(role_of(header) or "", parts[1])
            if not reading.has(source, name):
                columns[name], units[name] = header, parts[2]
    implied = Contract(columns=columns, units=units)
    return attrs.evolve(reading, mapping=implied.overruled_by(reading.mapping))
