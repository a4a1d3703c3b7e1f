"""One import in progress, and what a format must do to take part in it."""

from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Protocol, Self

import attrs
import numpy as np

from waitlist.domain import fields
from waitlist.domain.contract import Contract, replaces_contract
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.files import read_toml
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.source_rows import SourceRows
from waitlist_adapters.readers.sources import Cells, Source


@attrs.define(eq=False)
class Reading:
    options: ReadOptions
    problems: Problems
    #: The source's contract before this import, or the one that the mapping puts in its place.
    stored: Contract
    #: What this import's mapping and answers say.
    mapping: Contract
    #: The two together, and whatever else the import has settled so far.
    contract: Contract
    #: The day that the input describes.
    day: date
    #: The rows are people to forecast, who need no identifier or listing date.
    candidates: bool = False

    @classmethod
    def start(cls, options: ReadOptions, *, candidates: bool = False) -> Self:
        document, name = options.mapping or {}, "The mapping"
        if isinstance(document, str | Path):
            path = Path(document)
            document, name = read_toml(path), path.name
        contract = options.contract.amended(document, name)
        stored, mapping = options.contract, Contract.of(document)
        if replaces_contract(document):
            stored, mapping = contract, Contract()
        problems = Problems(skip_bad=options.skip_bad, accept=options.accept)
        day = options.extracted_on or options.today
        return cls(options, problems, stored, mapping, contract, day, candidates)

    @property
    def kept(self) -> list[str]:
        """The columns that this import is asked to keep, and that are not stored anyway."""
        built_in = {*fields.FIELDS, *fields.PERSONAL_FIELDS}
        names = dict.fromkeys([*self.options.keep, *self.mapping.keep])
        return [name for name in names if name not in built_in]

    def ask(self, question: Question, *, postpone: bool = False) -> Choice | None:
        """Like `Problems.ask`. An answer amends the contract."""
        if answer := self.problems.ask(question, postpone=postpone):
            self.take(answer)
        return answer

    def take(self, answer: Choice) -> None:
        self.mapping = self.mapping.amended(answer.mapping)
        self.contract = self.contract.amended(answer.mapping)

    def header_for(self, name: str) -> str:
        """The user's header for a column, or else its own name. "" means not to read it."""
        header = self.mapping.header(name)
        return name if header is None else header

    def has(self, source: Source, *names: str) -> bool:
        """Whether the source has all these columns, under their own or the user's headers."""
        return {key(self.header_for(name)) for name in names} <= set(map(key, source.headers)) - {
            ""
        }

    def sheet(self, source: Source, names: Iterable[str], *, lenient: bool = False) -> Sheet:
        """Load those of the named columns that the source has, as the mapping translates them."""
        keys = list(map(key, source.headers))
        found = {name: key(self.header_for(name)) for name in names if self.has(source, name)}
        if twice := [name for name, wanted in found.items() if keys.count(wanted) > 1]:
            raise BadInput([f"{source.name}: has two columns {n}. Remove one." for n in twice])
        positions = {name: keys.index(wanted) for name, wanted in found.items()}
        cells = source.load(sorted(set(positions.values())) or [0])
        rows = self.rows_of(cells, lenient=lenient)
        self.leave_out_broken(cells, len(keys), lenient=lenient)
        columns = {
            name: CellColumn(source.headers[at], cells.columns[at], rows).translated(
                self.mapping.words(name)
            )
            for name, at in positions.items()
        }
        options = self.options
        return Sheet(columns, rows, options.today, options.date_order, options.decimal)

    def rows_of(self, cells: Cells, *, lenient: bool = False, hold: bool = False) -> SourceRows:
        """The places of the loaded rows."""
        count = len(next(iter(cells.columns.values())))
        lines = np.arange(1, count + 1) if cells.lines is None else cells.lines
        unit = "row" if cells.lines is None else "line"
        return SourceRows(self.problems, cells.name, lines, unit, lenient, {} if hold else None)

    def leave_out_broken(self, cells: Cells, width: int, *, lenient: bool = False) -> None:
        """Count and report the lines that do not have `width` cells."""
        faults = cells.faults(width)
        self.problems.left_out["wrong number of cells"] += len(faults)
        if not lenient:
            self.problems.bad_rows(np.array(list(faults)), faults.__getitem__, cells.name)


class Format(Protocol):
    """A way of laying out a waiting list in tables."""

    @property
    def name(self) -> str: ...

    def recognises(self, source: Source, reading: Reading) -> bool:
        """Whether the headers are those of one of this format's tables."""

    def read(self, sources: Sequence[Source], reading: Reading) -> Extract:
        """Read the tables that it recognised, reporting faults to `reading.problems`."""
