"""Where the rows of one table came from, and which of them have a fault."""

from collections.abc import Callable, Mapping
from typing import Self

import attrs
import numpy as np

from waitlist.domain.contract import UNDECIDED
from waitlist.domain.fields import FIELDS, LABS, Kind
from waitlist.domain.outcomes import Outcome
from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import Bools, Column, Ints
from waitlist.domain.vocabulary import OTHER_TEST

BAD_ROWS = "bad values"
_MOST_WORDS_ASKED = 20
#: What a word can mean, for the roles that are no field with levels of its own.
_MEANINGS = {
    **dict.fromkeys(["test", "code"], (*LABS, OTHER_TEST)),
    **dict.fromkeys(["order", "specimen"], ("serum", "whole blood", "other")),
    "status": ("active", "inactive", *map(str, Outcome)),
    "result_status": ("final", "corrected", "preliminary", "cancelled"),
}

#: What is wrong with some cells, or with the cell of each row.
_Why = str | Callable[[int], str]
#: By its line, the first fault of each row, with any question that would settle it.
HeldFaults = dict[int, tuple[str, Question | None]]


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
    #: If bad rows are being held, their faults. They are then not reported.
    held: HeldFaults | None = None
    #: For each line of the whole table, whether a fault has been found in it.
    _marks: Bools = attrs.field()

    @_marks.default
    def _unmarked(self) -> Bools:
        return np.zeros(self.lines.max(initial=0) + 1, dtype=bool)

    @property
    def bad(self) -> Bools:
        return self._marks[self.lines]

    def take(self, rows: Column) -> Self:
        """The same record, addressed by position among some of the rows."""
        return attrs.evolve(self, lines=self.lines[rows])

    def unmarked(self) -> Self:
        """A record that reports in the same way, and whose marks are its own."""
        return attrs.evolve(self, marks=self._unmarked())

    def quietly(self) -> "SourceRows":
        """A record for reading what may be wrong: a fault loses the value and tells nobody."""
        return SourceRows(Problems(), self.file, self.lines, lenient=True)

    def flag(self, header: str, wrong: Bools, why: _Why, question: Question | None = None) -> bool:
        """Report the cells that are `wrong`; by a `question`, if an answer would settle them.

        Gives whether the question's proposal was accepted, so that they are not wrong after all.
        """
        rows, problems = np.flatnonzero(wrong), self.problems
        if self.lenient and len(rows):
            problems.made_missing[header] += len(rows)
        if self.lenient or not len(rows):
            return False

        def describe(row: int) -> str:
            place = f"{self.file}, {self.counted_in} {self.lines[row]}, {header}"
            return f"{place}: {why if isinstance(why, str) else why(row)}"

        asks = self.held is None and not problems.skip_bad
        if question and (asks or (question.proposal and problems.accept)):
            count = f" ({len(rows):,} rows)" if len(rows) > 1 else ""
            if problems.ask(attrs.evolve(question, text=describe(int(rows[0])) + count)):
                return True
        elif self.held is None:
            problems.bad_rows(rows, describe, f"{self.file}, {header}")
            problems.left_out[BAD_ROWS] += int((~self.bad[rows]).sum())
        else:
            answer = f" To answer, put in a mapping: {question.in_one_line}" if question else ""
            for row in rows.tolist():
                self.held.setdefault(int(self.lines[row]), (describe(row) + answer, question))
        self._marks[self.lines[rows]] = True
        return False

    def flag_words(
        self,
        header: str,
        role: str,
        codes: Ints,
        faults: Mapping[int, tuple[str, str]],
        is_word: Callable[[str], bool] = bool,
    ) -> None:
        """Report the text and the fault that some `codes` have, asking once about each word."""
        asked = [code for code in faults if role and is_word(faults[code][0])][:_MOST_WORDS_ASKED]
        levels = _MEANINGS.get(role) or _levels_of(role)
        for code in asked:
            word, fault = faults[code]
            choices = tuple(Choice(level, self._translating(role, word, level)) for level in levels)
            blank = None if choices else self._translating(role, word, UNDECIDED)
            self.flag(header, codes == code, fault, Question("", choices, blank=blank))
        if others := list(faults.keys() - asked):
            self.flag(header, np.isin(codes, others), lambda row: faults[codes[row]][1])

    def _translating(self, role: str, word: str, meant: str) -> Mapping[str, object]:
        """A word is translated in all of a source's tables, and a number only in its own."""
        values = {"values": {role: {word[:200]: meant}}}
        return {"files": {self.file: values}} if word.isdigit() else values

    def refuse(self, header: str, why: str) -> None:
        """Report a fault of a whole column, which leaving out rows would not cure."""
        self.problems.refusals.append(f"{self.file}, {header}: {why}")
        self._marks[self.lines] = True


def _levels_of(role: str) -> tuple[str, ...]:
    if role not in FIELDS:
        return ()
    return (
        ("yes", "no") if FIELDS[role].kind is Kind.YES_NO else tuple(map(str, FIELDS[role].levels))
    )
