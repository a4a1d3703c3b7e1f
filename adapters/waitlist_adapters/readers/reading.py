"""One import in progress, and what a format must do to take part in it."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.contract import Contract
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.questions import Choice, Question
from waitlist.domain.vocabulary import key, tidy, word_key
from waitlist_adapters.readers.cells import CellColumn, distinct
from waitlist_adapters.readers.files import read_toml
from waitlist_adapters.readers.mapping import ColumnMapping
from waitlist_adapters.readers.problems import Faults, Problems
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.sources import Cells, Source


@attrs.define(eq=False)
class Reading:
    options: ReadOptions
    mapping: ColumnMapping
    problems: Problems
    #: The stored contract, with this import's mapping and the answers so far.
    contract: Contract
    #: The rows are people to forecast, who need no identifier or listing date.
    candidates: bool = False

    @classmethod
    def start(cls, options: ReadOptions, *, candidates: bool = False) -> Self:
        document, name = options.mapping or {}, "The mapping"
        if isinstance(document, str | Path):
            path = Path(document)
            document, name = read_toml(path), path.name
        old = {n: v for n, v in document.items() if n in attrs.fields_dict(ColumnMapping)}
        problems = Problems(skip_bad=options.skip_bad, accept=options.accept)
        contract = options.contract.amended(document, name)
        return cls(options, ColumnMapping.of(old, name), problems, contract, candidates)

    def ask(self, question: Question, *, postpone: bool = False) -> Choice | None:
        """Like `Problems.ask`. An answer amends the contract."""
        if answer := self.problems.ask(question, postpone=postpone):
            self.contract = self.contract.amended(answer.mapping)
        return answer

    def has(self, source: Source, *names: str) -> bool:
        """Whether the source has all these columns, under their own or the user's headers."""
        return {self._key(name) for name in names} <= set(map(key, source.headers)) - {""}

    def sheet(self, source: Source, names: Iterable[str], *, lenient: bool = False) -> Sheet:
        """Load those of the named columns that the source has."""
        keys = list(map(key, source.headers))
        found = {name: self._key(name) for name in names if self._key(name) in set(keys) - {""}}
        twice = [name for name, wanted in found.items() if keys.count(wanted) > 1]
        if twice:
            raise BadInput(
                [f"{source.name}: has two columns {name}. Remove one." for name in twice]
            )
        positions = {name: keys.index(wanted) for name, wanted in found.items()}
        return self.load(source, positions, lenient=lenient)

    def load(self, source: Source, positions: Mapping[str, int], *, lenient: bool = False) -> Sheet:
        """Load columns by position, with the values that the mapping translates replaced."""
        cells, faults = self.cells(source, sorted(set(positions.values())) or [0], lenient=lenient)
        values = self.mapping.values
        columns = {
            name: CellColumn(
                source.headers[at], translated(cells[at], values.get(key(name), {})), faults
            )
            for name, at in positions.items()
        }
        return Sheet(columns, faults, self.options.date_order, self.options.decimal)

    def cells(
        self, source: Source, positions: Sequence[int], *, lenient: bool = False
    ) -> tuple[Mapping[int, pl.Series], Faults]:
        """Columns by position, and the means to report faults in their rows."""
        cells = source.load(positions)
        self._report_broken(cells, lenient)
        count = len(next(iter(cells.columns.values())))
        lines = np.arange(1, count + 1) if cells.lines is None else cells.lines
        counted_in = "row" if cells.lines is None else "line"
        return cells.columns, Faults(self.problems, source.name, lines, counted_in, lenient)

    def _key(self, name: str) -> str:
        return key(self.mapping.header_for(name))

    def _report_broken(self, cells: Cells, lenient: bool) -> None:
        self.problems.left_out["wrong number of cells"] += len(cells.broken)
        if cells.broken and not lenient:
            self.problems.bad_rows(
                np.array(list(cells.broken)),
                lambda line: f"{cells.name}, line {line}: {cells.broken[line]}",
                cells.name,
            )


def translated(cells: pl.Series, words: Mapping[str, str]) -> pl.Series:
    """The cells, with those that a mapping translates replaced."""
    if not words:
        return cells
    codes, texts = distinct(cells)
    meant = [words.get(word_key(tidy(text)), text) for text in texts]
    return pl.Series([*meant, None], dtype=pl.String).gather(codes)


class Format(Protocol):
    """A way of laying out a waiting list in tables."""

    @property
    def name(self) -> str: ...

    def recognises(self, source: Source, reading: Reading) -> bool:
        """Whether the headers are those of one of this format's tables."""

    def read(self, sources: Sequence[Source], reading: Reading) -> Extract:
        """Read the tables that it recognised, reporting faults to `reading.problems`."""
