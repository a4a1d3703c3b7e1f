"""What is wrong with an import, gathered so that the user hears of everything at once."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from waitlist.domain.errors import BadInput
from waitlist.domain.questions import Choice, HeldRow, Question, Unanswered
from waitlist.domain.table import Bools, Ints, Table

#: One faulty column must not crowd the others out of the message.
_SHOWN_PER_FAULT = 5


def described(row: Mapping[str, Any], column: str, fault: str) -> str:
    """A fault of one cell, with its place and its value."""
    place = [row.get("file"), row.get("line") and f"line {row['line']:.0f}", column]
    return f"{', '.join(filter(None, place))}: '{row[column]}' {fault}."


@attrs.frozen(kw_only=True)
class ReadNotes:
    """What an import read and what it passed over, for its summary."""

    #: For each table, as in "labs.csv (results)", the role of each column that is read, by header.
    roles: Mapping[str, Mapping[str, str]] = attrs.field(factory=dict)
    ignored_columns: tuple[str, ...] = ()
    #: These three count by reason.
    left_out: Mapping[str, int] = attrs.field(factory=dict)
    made_missing: Mapping[str, int] = attrs.field(factory=dict)
    unknown_codes: Mapping[str, int] = attrs.field(factory=dict)
    #: The place and the fault of each row that `skip_bad` left out.
    skipped: tuple[str, ...] = ()
    #: The questions whose proposals were taken.
    accepted: tuple[Question, ...] = ()
    #: The questions that a nightly import went on without an answer to.
    postponed: tuple[Question, ...] = ()


@attrs.define(kw_only=True)
class Problems:
    """The faults and questions that refuse an import, and the counts of what it passed over."""

    #: Leave out a row with a fault, instead of refusing the import.
    skip_bad: bool = False
    #: Answer each question that has a proposal with that proposal.
    accept: bool = False
    #: How many of the rows that are skipped for one fault to list; None for all.
    most_skipped: int | None = None

    refusals: list[str] = attrs.field(factory=list)
    questions: list[Question] = attrs.field(factory=list)
    held: list[HeldRow] = attrs.field(factory=list)
    # The rest are as in `ReadNotes`.
    roles: dict[str, Mapping[str, str]] = attrs.field(factory=dict)
    ignored_columns: list[str] = attrs.field(factory=list)
    left_out: Counter[str] = attrs.field(factory=Counter)
    made_missing: Counter[str] = attrs.field(factory=Counter)
    unknown_codes: Counter[str] = attrs.field(factory=Counter)
    skipped: list[str] = attrs.field(factory=list)
    accepted: list[Question] = attrs.field(factory=list)
    postponed: list[Question] = attrs.field(factory=list)

    def ask(self, question: Question, *, postpone: bool = False) -> Choice | None:
        """The proposal under `accept`. Else the question refuses the import, unless postponed."""
        answer = question.proposal if self.accept else None
        asked = self.accepted if answer else self.postponed if postpone else self.questions
        if question not in asked:
            asked.append(question)
        return answer

    def bad_rows(self, rows: Ints, describe: Callable[[int], str], where: str) -> None:
        """Refuse rows that share a fault, or list them if bad rows are being skipped."""
        told = self.skipped if self.skip_bad else self.refusals
        shown = rows[: self.most_skipped if self.skip_bad else _SHOWN_PER_FAULT]
        told += map(describe, shown.tolist())
        if len(rows) > len(shown):
            told.append(f"{where}: and {len(rows) - len(shown):,} more like these.")

    def without(self, table: Table, faulty: Bools, column: str, fault: str, fix: str) -> Table:
        """Note the `faulty` rows of `table`, whose `column` has the `fault`, and give the rest."""

        def describe(at: int) -> str:
            (row,) = table.select(["file", "line", column]).take(np.array([at])).records()
            return described(row, column, f"{fault}; {fix}")

        self.bad_rows(np.flatnonzero(faulty), describe, column)
        return self.leave_out(table, faulty, f"rows whose {column} {fault}")

    def leave_out(self, table: Table, unwanted: Bools, reason: str) -> Table:
        """Count rows that are no fault of the user's, and give the rest."""
        if not unwanted.any():
            return table
        self.left_out[reason] += int(unwanted.sum())
        return table.take(~unwanted)

    def raise_any(self) -> None:
        refusals = list(dict.fromkeys(self.refusals))
        if self.questions:
            raise Unanswered(self.questions, refusals)
        if refusals:
            raise BadInput(refusals)

    def notes(self, earlier: ReadNotes | None = None) -> ReadNotes:
        """What has been noted, after the notes of an `earlier` step of the same import."""
        earlier = earlier or ReadNotes()
        return ReadNotes(
            roles={**earlier.roles, **self.roles},
            ignored_columns=tuple(dict.fromkeys([*earlier.ignored_columns, *self.ignored_columns])),
            left_out=dict(Counter(earlier.left_out) + self.left_out),
            made_missing=dict(Counter(earlier.made_missing) + self.made_missing),
            unknown_codes=dict(Counter(earlier.unknown_codes) + self.unknown_codes),
            skipped=(*earlier.skipped, *self.skipped),
            accepted=(*earlier.accepted, *self.accepted),
            postponed=(*earlier.postponed, *self.postponed),
        )
