"""What is wrong with an import, gathered so that the user hears of everything at once."""

from collections import Counter
from collections.abc import Callable
from typing import Self

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.extract import ReadNotes
from waitlist.domain.table import Bools, Column, Ints

#: One faulty column must not crowd the others out of the message.
_SHOWN_PER_FAULT = 5

BAD_ROWS = "bad values"
PRELIMINARY = "preliminary results (see --preliminary)"
REPEATED_ROWS = "exact repeat of another row"


@attrs.define
class Problems:
    """The faults that refuse an import, and the counts of what it passed over."""

    skip_bad: bool = False
    refusals: list[str] = attrs.field(factory=list)
    skipped: list[str] = attrs.field(factory=list)
    ignored_columns: list[str] = attrs.field(factory=list)
    left_out: Counter[str] = attrs.field(factory=Counter)
    made_missing: Counter[str] = attrs.field(factory=Counter)
    unknown_codes: Counter[str] = attrs.field(factory=Counter)

    def raise_any(self) -> None:
        if self.refusals:
            raise BadInput(list(dict.fromkeys(self.refusals)))

    def notes(self) -> ReadNotes:
        return ReadNotes(
            ignored_columns=tuple(dict.fromkeys(self.ignored_columns)),
            left_out=dict(+self.left_out),
            made_missing=dict(+self.made_missing),
            unknown_codes=dict(+self.unknown_codes),
            skipped=tuple(self.skipped),
        )

    def bad_rows(self, rows: Ints, describe: Callable[[int], str], where: str) -> None:
        """Refuse rows that share a fault, or list them all if bad rows are being skipped."""
        if self.skip_bad:
            self.skipped += map(describe, rows.tolist())
            return
        self.refusals += map(describe, rows[:_SHOWN_PER_FAULT].tolist())
        if len(rows) > _SHOWN_PER_FAULT:
            self.refusals.append(f"{where}: and {len(rows) - _SHOWN_PER_FAULT:,} more like these.")


@attrs.frozen(eq=False)
class Faults:
    """Reports faults in the rows of one table, and remembers which rows have any."""

    problems: Problems
    file: str
    lines: Ints
    #: What `lines` counts, such as "line" or "row".
    counted_in: str = "line"
    #: The user cannot mend the table, so a bad cell is counted as missing and its row stays.
    lenient: bool = False
    _marks: Bools = attrs.field()
    _rows: Ints | None = None

    @_marks.default
    def _unmarked(self) -> Bools:
        return np.zeros(len(self.lines), dtype=bool)

    @property
    def bad(self) -> Bools:
        return self._marks if self._rows is None else self._marks[self._rows]

    def take(self, rows: Column) -> Self:
        """The same record, addressed by position among some of the rows."""
        own = np.arange(len(self.lines)) if self._rows is None else self._rows
        return attrs.evolve(self, lines=self.lines[rows], rows=own[rows])

    def flag(self, header: str, wrong: Bools, why: str | Callable[[int], str]) -> None:
        """Report the cells of a column that are `wrong`. `why` may depend on the row."""
        rows = np.flatnonzero(wrong)
        if not len(rows):
            return
        if self.lenient:
            self.problems.made_missing[header] += len(rows)
            return

        def describe(row: int) -> str:
            fault = why if isinstance(why, str) else why(row)
            return f"{self.file}, {self.counted_in} {self.lines[row]}, {header}: {fault}"

        self.problems.bad_rows(rows, describe, f"{self.file}, {header}")
        self.problems.left_out[BAD_ROWS] += int((~self.bad[rows]).sum())
        self._marks[rows if self._rows is None else self._rows[rows]] = True

    def refuse(self, header: str, why: str) -> None:
        """Report a fault of a whole column, which leaving out rows would not cure."""
        self.problems.refusals.append(f"{self.file}, {header}: {why}")
        self._marks[slice(None) if self._rows is None else self._rows] = True
