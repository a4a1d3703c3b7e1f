"""Where the rows of one table came from, and which of them have a fault."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import attrs
import numpy as np

from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import Bools, Column, Ints

BAD_ROWS = "bad values"

#: What is wrong with some cells, or with the cell of each row.
_Why = str | Callable[[int], str]


@attrs.frozen
class UnknownWord:
    """A word that a column of some `role` has, and that a mapping could translate."""

    role: str
    header: str
    word: str
    #: Its first place and what it is not, as in "a.csv, line 2, Sex: 'Q' is not one of F, M."
    fault: str
    count: int


@attrs.frozen(eq=False)
class SourceRows:
    """Reports faults in the rows of one table to `problems`, and remembers the rows."""

    problems: Problems
    file: str
    lines: Ints
    #: What `lines` counts, such as "line" or "row".
    counted_in: str = "line"
    #: The user cannot mend the table, so a bad cell is counted as missing and its row stays.
    lenient: bool = False
    #: If bad rows are being held, the first fault of each by its line. They are then not reported.
    held: dict[int, str] | None = None
    unknown_words: list[UnknownWord] = attrs.field(factory=list)
    _marks: Bools = attrs.field()
    _taken: Ints | None = None

    @_marks.default
    def _unmarked(self) -> Bools:
        return np.zeros(len(self.lines), dtype=bool)

    @property
    def bad(self) -> Bools:
        return self._marks if self._taken is None else self._marks[self._taken]

    def take(self, rows: Column) -> Self:
        """The same record, addressed by position among some of the rows."""
        own = np.arange(len(self.lines)) if self._taken is None else self._taken
        return attrs.evolve(self, lines=self.lines[rows], taken=own[rows])

    def unmarked(self) -> Self:
        """A record that reports in the same way, and whose marks are its own."""
        return attrs.evolve(self, marks=self._unmarked(), taken=None)

    def question(self, header: str, rows: Bools, why: _Why, choices: Sequence[Choice]) -> Question:
        """A question about some cells, which names the first."""
        text = self._described(int(rows.argmax()), header, why) + _in_rows(int(rows.sum()))
        return Question(text, tuple(choices))

    def flag(self, header: str, wrong: Bools, why: _Why, question: Question | None = None) -> None:
        """Report the cells that are `wrong`; by a `question`, if an answer would settle them."""
        rows = np.flatnonzero(wrong)
        if not len(rows):
            return
        if self.lenient:
            self.problems.made_missing[header] += len(rows)
            return

        def describe(row: int) -> str:
            return self._described(row, header, why)

        if self.held is not None:
            for row in rows.tolist():
                self.held.setdefault(int(self.lines[row]), describe(row))
        if question and not self.problems.skip_bad:
            self.problems.ask(question, postpone=self.held is not None)
        elif self.held is None:
            self.problems.bad_rows(rows, describe, f"{self.file}, {header}")
            self.problems.left_out[BAD_ROWS] += int((~self.bad[rows]).sum())
        self._mark(rows)

    def flag_words(
        self, header: str, role: str, codes: Ints, faults: Mapping[int, tuple[str, str]]
    ) -> None:
        """Note each unknown word once. `faults` has the word and its fault for some `codes`."""
        if not faults:
            return
        wrong = np.isin(codes, list(faults))
        rows = np.flatnonzero(wrong)
        found = np.unique(codes[rows], return_index=True, return_counts=True)
        for code, first, count in zip(*found, strict=True) if role else ():
            word, fault = faults[code]
            told = f"{self._place(rows[first], header)}: {fault}{_in_rows(count)}"
            self.unknown_words.append(UnknownWord(role, header, word[:200], told, int(count)))
        if not role or self.lenient or self.problems.skip_bad or self.held is not None:
            self.flag(header, wrong, lambda row: faults[codes[row]][1])
        else:
            self._mark(rows)

    def refuse(self, header: str, why: str) -> None:
        """Report a fault of a whole column, which leaving out rows would not cure."""
        self.problems.refusals.append(f"{self.file}, {header}: {why}")
        self._mark(np.arange(len(self.lines)))

    def _described(self, row: int, header: str, why: _Why) -> str:
        return f"{self._place(row, header)}: {why if isinstance(why, str) else why(row)}"

    def _place(self, row: int, header: str) -> str:
        return f"{self.file}, {self.counted_in} {self.lines[row]}, {header}"

    def _mark(self, rows: Ints) -> None:
        self._marks[rows if self._taken is None else self._taken[rows]] = True


def _in_rows(count: int) -> str:
    return f" ({count:,} rows)" if count > 1 else ""
