"""A centre's tables as they were delivered, before any column has a role."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

import attrs
import polars as pl

from waitlist.domain.contract import TableContract
from waitlist.domain.errors import BadInput
from waitlist.domain.vocabulary import key, word_key
from waitlist_adapters.readers.cells import distinct
from waitlist_adapters.readers.centre.headers import role_of, unit_in
from waitlist_adapters.readers.centre.names import MONTHS
from waitlist_adapters.readers.centre.samples import Sample
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.source_rows import HeldFaults, SourceRows
from waitlist_adapters.readers.sources import Cells, Source

#: The keys of the headers by which a REDCap data dictionary is read.
_CODEBOOK = ("variablefieldname", "fieldlabel", "choicescalculationsorsliderlabels")
#: The keys of the headers by which REDCap tells its repeating forms apart.
_FORMS = ("redcaprepeatinstrument", "repeatinstrument")
_FORM_NUMBERS = ("redcaprepeatinstance", "repeatinstance")
_MOST_PARTS = 200

_DATE_IN_NAME = re.compile(rf"(?i)(\d\d?\W?)?({MONTHS})[\W_]?\d[\d\W_]*\d|\d[-\d_.T ]{{2,}}\d")
_ANY_DIGIT = "[0-9]"


@attrs.frozen(eq=False)
class InputTable:
    """Every column of a file, a sheet or a frame, or of some of its rows."""

    name: str
    columns: Sequence[Sample]
    rows: SourceRows
    source: Source
    cells: Cells
    #: What its rows have in the column by which a table was divided, if it is such a part.
    part: str | None = None

    @classmethod
    def of(cls, source: Source, reading: Reading) -> Self:
        cells = source.load(range(len(source.headers)))
        rows, own = reading.rows_of(cells, hold=reading.options.hold), sorted(cells.columns.items())
        loaded = [Sample(source.headers[at], c, rows) for at, c in own]
        columns = [column for column in loaded if column.header or column.cells.count()]
        return cls(source.name, columns, rows, source, cells)

    def __len__(self) -> int:
        return len(self.rows.lines)

    @cached_property
    def title(self) -> str:
        """The last part of its name, less its ending and any date. "Sheet1" is no name."""
        last = re.split(", sheet |, |/", re.sub(r", sheet Sheet ?\d*$", "", self.name))[-1]
        last = re.sub(r"(\.[a-zA-Z]\w{1,7})+$", "", last).replace(_ANY_DIGIT, "*")
        last = _DATE_IN_NAME.sub(" ", last)
        return self.part or re.sub(r"(?<![^\W_])\d+|\d{4,}|\*", " ", last).strip(" _-")

    @property
    def is_nameless(self) -> bool:
        """Whether it is a frame, bytes or a stream, which `opening` only numbers."""
        return bool(re.fullmatch(r"(frame|input|standard input)( \d+)?", self.name))

    @property
    def pattern(self) -> str:
        """Its name, with a pattern for any date in it that a word cannot match."""
        name = self.name.replace("[", "?")
        return _DATE_IN_NAME.sub(lambda d: f"{_ANY_DIGIT * d[0][0].isdigit()}*{_ANY_DIGIT}", name)

    @cached_property
    def headers(self) -> set[str]:
        return {key(column.header) for column in self.columns}

    def column(self, header: str | None) -> Sample | None:
        """The column under a header. Its spelling counts only where two differ in nothing else."""
        if not header or key(header) not in self.headers:
            return None
        alike = (column for column in self.columns if key(column.header) == key(header))
        return min(alike, key=lambda column: column.header != header)

    def is_named(self, pattern: str) -> bool:
        return _matches(pattern, self.name)

    def entries(self, files: Mapping[str, TableContract]) -> Iterator[TableContract]:
        """What a contract's `files` say of the file that it is part of, and then of itself."""
        for name in dict.fromkeys([self.name.partition(", ")[0], self.name]):
            yield from (entry for pattern, entry in files.items() if _matches(pattern, name))


def delivered_tables(sources: Sequence[Source], reading: Reading) -> list[InputTable]:
    """Every table of some sources, with REDCap's labels, and divided where the contract says so."""
    tables = [InputTable.of(source, reading) for source in sources]
    for codebook in [table for table in tables if table.headers.issuperset(_CODEBOOK)]:
        tables = [_labelled(table, codebook) for table in tables if table is not codebook]
    return [part for table in tables for part in _parts(table, reading)]


def known_header(header: str, reading: Reading) -> str | None:
    """What a header names in any table, by the contract or else by the list."""
    entries = (reading.contract, *reading.contract.files.values())
    named = [r for entry in entries for r, own in entry.columns.items() if key(own) == key(header)]
    return named[0] if named else key(header) if key(header) in _CODEBOOK else role_of(header)


def _matches(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name.casefold(), pattern.casefold())


def _labelled(table: InputTable, codebook: InputTable) -> InputTable:
    """The table with words for REDCap's codes, and a field's label where that says more."""
    parts = (c.cells.cast(pl.String) for c in map(codebook.column, _CODEBOOK) if c)
    entries = {name: rest for name, *rest in zip(*parts, strict=True)}

    def labelled(column: Sample) -> Sample:
        label, choices = entries.get(column.header, (None, None))
        pairs = (choice.partition(",") for choice in (choices or "").split("|"))
        words = {word_key(code.strip()): word.strip() for code, _, word in pairs if word}
        if label and role_of(label) and (unit_in(label) or not role_of(column.header)):
            column = attrs.evolve(column, header=label)
        return column.translated(words)

    return attrs.evolve(table, columns=list(map(labelled, table.columns)))


def _parts(table: InputTable, reading: Reading) -> Iterator[InputTable]:
    """The table, or one for each of REDCap's forms or each value under a declared header."""
    declared = (entry.split_by for entry in table.entries(reading.contract.files))
    divider = next(filter(None, map(table.column, (*declared, *_FORMS))), None)
    if divider is None or not divider.cells.count():
        yield table
        return
    codes, values = distinct(divider.cells)
    if len(values) > _MOST_PARTS:
        raise BadInput([f"{table.name}, {divider.header}: has too many values to split by."])
    for code, value in [*sorted(enumerate(values), key=lambda pair: pair[1]), (-1, None)]:
        if (chosen := codes == code).any():
            name = f"{table.name}, {value}" if value else table.name
            held: HeldFaults | None = {} if reading.options.hold else None
            rows = attrs.evolve(table.rows.take(chosen), file=name, held=held)
            others = (c for c in table.columns if c is not divider)
            columns = [Sample(c.header, c.cells.filter(chosen), rows) for c in others]
            filled = [c for c in columns if c.cells.count() and key(c.header) not in _FORM_NUMBERS]
            yield attrs.evolve(table, name=name, columns=filled, rows=rows, part=value)
