"""A centre's tables as they were delivered, before any column has a role."""

import re
from collections.abc import Iterator, Sequence
from typing import Self

import attrs
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist.domain.table import Bools
from waitlist.domain.vocabulary import key, word_key
from waitlist_adapters.readers.cells import CellColumn, distinct
from waitlist_adapters.readers.centre.headers import role_of, unit_in
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.source_rows import SourceRows
from waitlist_adapters.readers.sources import Cells, Source

#: The keys of the headers by which a REDCap data dictionary is read.
CODEBOOK = ("variablefieldname", "fieldlabel", "choicescalculationsorsliderlabels")
#: The keys of the headers by which REDCap tells its repeating forms apart.
_FORMS = ("redcaprepeatinstrument", "repeatinstrument")
_FORM_NUMBERS = ("redcaprepeatinstance", "repeatinstance")
_MOST_PARTS = 200

MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?"
)
DATE_IN_NAME = re.compile(rf"(?i)(\d\d?\W?)?({MONTHS})[\W_]?\d[\d\W_]*\d|\d[-\d_.T ]{{2,}}\d")
ANY_DIGIT = "[0-9]"


@attrs.frozen(eq=False)
class InputTable:
    """Every column of a file, a sheet or a frame, or of some of its rows."""

    name: str
    columns: Sequence[CellColumn]
    rows: SourceRows
    source: Source
    cells: Cells
    #: What its rows have in the column by which a table was divided, if it is such a part.
    part: str | None = None

    @classmethod
    def of(cls, source: Source, cells: Cells, reading: Reading) -> Self:
        rows = reading.rows_of(cells, hold=reading.options.hold)
        columns = [
            CellColumn(source.headers[at], c, rows) for at, c in sorted(cells.columns.items())
        ]
        return cls(
            source.name, [c for c in columns if c.header or c.cells.count()], rows, source, cells
        )

    def __len__(self) -> int:
        return len(self.rows.lines)

    @property
    def title(self) -> str:
        """The last part of its name, less its ending and any date. "Sheet1" is no name."""
        last = re.split(", sheet |, |/", re.sub(r", sheet Sheet ?\d*$", "", self.name))[-1]
        last = re.sub(r"(\.[a-zA-Z]\w{1,7})+$", "", last).replace(ANY_DIGIT, "*")
        last = DATE_IN_NAME.sub(" ", last)
        return self.part or re.sub(r"(?<![^\W_])\d+|\d{4,}|\*", " ", last).strip(" _-")

    @property
    def is_codebook(self) -> bool:
        return all(map(self.column, CODEBOOK))

    def column(self, header: str | None) -> CellColumn | None:
        """The column under a header. Its spelling counts only where two differ in nothing else."""
        alike = [c for c in self.columns if header and key(c.header) == key(header)]
        return min(alike, key=lambda column: column.header != header, default=None)

    def labelled_by(self, codebook: "InputTable") -> Self:
        """The table with words for REDCap's codes, and a field's label where that says more."""
        parts = (c.cells.cast(pl.String) for c in map(codebook.column, CODEBOOK) if c)
        entries = {name: rest for name, *rest in zip(*parts, strict=True)}

        def labelled(column: CellColumn) -> CellColumn:
            label, choices = entries.get(column.header, (None, None))
            pairs = (choice.partition(",") for choice in (choices or "").split("|"))
            words = {word_key(code.strip()): word.strip() for code, _, word in pairs if word}
            if label and role_of(label) and (unit_in(label) or not role_of(column.header)):
                column = attrs.evolve(column, header=label)
            return column.translated(words)

        return attrs.evolve(self, columns=list(map(labelled, self.columns)))

    def parts(self, split_by: str | None) -> Iterator[Self]:
        """The table, or one for each value of a column, as for each of REDCap's forms."""
        column = next(filter(None, map(self.column, (split_by, *_FORMS))), None)
        if column is None or not column.cells.count():
            yield self
            return
        codes, values = distinct(column.cells)
        if len(values) > _MOST_PARTS:
            raise BadInput([f"{self.name}, {column.header}: has too many values to split by."])
        for code, value in sorted(enumerate(values), key=lambda pair: pair[1]):
            yield attrs.evolve(
                self._some(codes == code, f"{self.name}, {value}", column), part=value
            )
        if (codes < 0).any():
            yield self._some(codes < 0, self.name, column)

    def _some(self, chosen: Bools, name: str, divider: CellColumn) -> Self:
        """Some of the rows, with only the columns that they fill."""
        held: dict[int, str] | None = None if self.rows.held is None else {}
        rows = attrs.evolve(self.rows.take(chosen), file=name, held=held)
        columns = [CellColumn(c.header, c.cells.filter(chosen), rows) for c in self.columns]
        unsaid = (key(divider.header), *_FORM_NUMBERS)
        filled = [c for c in columns if c.cells.count() and key(c.header) not in unsaid]
        return attrs.evolve(self, name=name, columns=filled, rows=rows)


def load_all(source: Source, reading: Reading) -> Cells:
    """Every column, but for a frame's lists or images under headers that mean nothing."""
    positions = range(len(source.headers))
    try:
        return source.load(positions)
    except BadInput:
        return source.load([at for at in positions if _is_wanted(source, at, reading)] or [0])


def _is_wanted(source: Source, at: int, reading: Reading) -> bool:
    """Whether a column can be loaded, or is one whose failure to load must be told."""
    if not source.is_frame or known_header(source.headers[at], reading):
        return True
    try:
        source.load([at])
    except BadInput:
        return key(source.headers[at]) in map(key, reading.kept)
    return True


def known_header(header: str, reading: Reading) -> str | None:
    """What a header names in any table, by the contract or else by the list."""
    entries = (reading.contract, *reading.contract.files.values())
    named = [r for entry in entries for r, own in entry.columns.items() if key(own) == key(header)]
    return named[0] if named else key(header) if key(header) in CODEBOOK else role_of(header)
