"""One import in progress, and what a format must do to take part in it."""

from datetime import date
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain import fields
from waitlist.domain.contract import Contract, replaces_contract
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question
from waitlist_adapters.readers.files import read_toml
from waitlist_adapters.readers.source_rows import SourceRows
from waitlist_adapters.readers.sources import Cells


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
        options = attrs.evolve(options, mapping=document)
        return cls(options, problems, stored, mapping, contract, day, candidates)

    def of_source(self, name: str) -> Self:
        """The same import under the contract of a registry, unless the user has named a source."""
        given = self.options
        stored = given.contract if given.source else given.contracts.get(name, Contract())
        own = self.start(attrs.evolve(given, contract=stored), candidates=self.candidates)
        own.problems, own.mapping = self.problems, attrs.evolve(own.mapping, keep=own.contract.keep)
        return own

    @property
    def keep(self) -> tuple[str, ...]:
        """The columns to keep, with those that earlier imports of the source kept."""
        earlier = self.mapping.keep if self.candidates else self.contract.keep
        return tuple(dict.fromkeys([*earlier, *self.options.keep]))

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

    def note(self, **shown: Any) -> None:
        """Put into the contract what the input has shown of itself."""
        self.contract = attrs.evolve(self.contract, **shown)

    def take(self, answer: Choice) -> None:
        self.mapping = self.mapping.amended(answer.mapping)
        self.contract = self.contract.amended(answer.mapping)

    def rows_of(self, cells: Cells, *, lenient: bool = False, hold: bool = False) -> SourceRows:
        """The places of the loaded rows."""
        count = len(next(iter(cells.columns.values())))
        lines = np.arange(1, count + 1) if cells.lines is None else cells.lines
        unit = "row" if cells.lines is None else "line"
        return SourceRows(self.problems, cells.name, lines, unit, lenient, {} if hold else None)

    def leave_out_broken(self, cells: Cells, *, lenient: bool = False) -> None:
        """Count and report the lines that do not fit under the header."""
        lines = np.array(list(cells.broken))
        self.problems.left_out["wrong number of cells"] += len(lines)
        if not lenient:
            self.problems.bad_rows(lines, lambda line: cells.broken[line][0], cells.name)
