"""Finding a registry's columns in a copy whose headers say their units."""

import re
from collections.abc import Iterable, Mapping

import attrs

from waitlist_adapters.readers.cells import key
from waitlist_adapters.readers.centre.headers import match_header
from waitlist_adapters.readers.datasets import as_codes
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.cells import RegistryCells
from waitlist_adapters.readers.registries.columns import Columns, Measured
from waitlist_adapters.readers.sources import Source

_WITH_UNIT = re.compile(r"([^(\[]+)[(\[](.*)[)\]]")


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
            known = match_header(header)
            name = column_of.get(known.field, parts[1]) if known else parts[1]
            if not reading.has(source, name):
                columns[key(name)], units[key(name)] = header, parts[2]
    own = reading.mapping
    mapping = attrs.evolve(own, columns={**columns, **own.columns}, units={**units, **own.units})
    return attrs.evolve(reading, mapping=mapping)
