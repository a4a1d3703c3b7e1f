"""What an import asks instead of guessing, and the rows that wait for an answer."""

import datetime
import json
from collections.abc import Mapping, Sequence
from functools import reduce
from textwrap import indent
from typing import Any, Self

import attrs

from waitlist.domain.contract import UNDECIDED
from waitlist.domain.errors import BadInput


@attrs.frozen
class Choice:
    """One answer to a question."""

    #: What it means and what it does, as in "the date of death: it ends 5 listings".
    label: str
    #: The part of a mapping that gives this answer.
    mapping: Mapping[str, Any]


@attrs.frozen
class Question:
    """Something that the input cannot show. Its `text` names the place and gives sample values."""

    text: str
    choices: tuple[Choice, ...] = ()
    #: The choice that `--accept` takes. There is none unless it is nearly sure or changes nothing.
    proposal: Choice | None = None
    #: The part of a mapping to fill in, if it is not the first choice with its values left open.
    blank: Mapping[str, Any] | None = None
    #: The listings or patients whom it concerns. They are flagged while it waits for an answer.
    about: tuple[str, ...] = ()

    @property
    def drafted(self) -> Mapping[str, Any]:
        """Its part of a drafted mapping."""
        if self.proposal:
            return self.proposal.mapping
        return self.blank or _left_open(self.choices[0].mapping if self.choices else {})

    @property
    def in_one_line(self) -> str:
        """That part as one line of TOML, as in values.outcome.Moved = "???"."""
        import tomli_w

        *titles, line = tomli_w.dumps(self.drafted).splitlines()
        return ".".join([*(title[1:-1] for title in titles[:1]), line])

    def filled_in(self, answer: str) -> Mapping[str, Any]:
        """Its `blank`, with a typed word or whole number in the gap."""
        return _with_values(self.blank or {}, int(answer) if answer.isdecimal() else answer)

    @property
    def takes_typed_answer(self) -> bool:
        return self.filled_in("") != (self.blank or {})

    def as_json(self) -> str:
        """Without its text and whom it is about, which a held row keeps itself."""
        return json.dumps(attrs.asdict(attrs.evolve(self, text="", about=())))

    @classmethod
    def of_json(cls, stored: str, text: str) -> Self:
        parts = json.loads(stored)
        choices = tuple(Choice(**choice) for choice in parts["choices"])
        return cls(text, choices, parts["proposal"] and Choice(**parts["proposal"]), parts["blank"])

    def __str__(self) -> str:
        others = [choice.label for choice in self.choices if choice != self.proposal]
        lines = [self.text, *([f"Proposed: {self.proposal.label}."] if self.proposal else [])]
        if others:
            lines.append(f"{'Or' if self.proposal else 'Choose'}: {'; '.join(others)}.")
        return "\n    ".join(lines)


class Unanswered(BadInput):
    """An import that has `questions`, besides any other `problems`."""

    def __init__(self, questions: Sequence[Question], problems: Sequence[str] = ()) -> None:
        super().__init__([*problems, *(question.text for question in questions)])
        self.args = (list(questions), list(problems))
        self.questions = list(questions)

    @property
    def draft(self) -> str:
        """The text of a mapping file with each proposal, and a gap for each other answer."""
        import tomli_w

        return tomli_w.dumps(reduce(combined, (q.drafted for q in self.questions), {}))

    def __str__(self) -> str:
        faults = self.problems[: -len(self.questions) or None]
        counts = [_counted(len(faults), "problem"), _counted(len(self.questions), "question")]
        lines = [f"Nothing was stored: {' and '.join(filter(None, counts))}."]
        lines += [f"  {fault}" for fault in faults[: self.MOST_SHOWN]]
        if len(faults) > self.MOST_SHOWN:
            lines.append(f"  ... and {len(faults) - self.MOST_SHOWN} more.")
        lines += [indent(str(question), "  ") for question in self.questions]
        if not self.draft:
            accept = any(question.proposal for question in self.questions)
            return "\n".join([*lines, *(["", "To take the proposals, pass --accept."] * accept)])
        advice = "To answer, save this as mapping.toml, "
        if any(question.proposal for question in self.questions):
            advice = "To take the proposals, pass --accept. Or save this as mapping.toml, "
        edit = f"replace each {UNDECIDED}" if UNDECIDED in self.draft else "check it"
        lines += ["", f"{advice}{edit}, and pass --mapping mapping.toml:", "", self.draft]
        return "\n".join(lines)


def combined(mapping: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Two parts of a mapping as one. Where they differ, the second counts."""
    whole = dict(mapping)
    for name, part in more.items():
        before = whole.get(name)
        if isinstance(before, Mapping) and isinstance(part, Mapping):
            part = combined(before, part)
        elif isinstance(before, list) and isinstance(part, list):
            part = list(dict.fromkeys([*before, *part]))
        whole[name] = part
    return whole


def _left_open(mapping: Mapping[str, Any]) -> dict[str, Any]:
    return {n: _left_open(p) if isinstance(p, Mapping) else UNDECIDED for n, p in mapping.items()}


def _with_values(mapping: Mapping[str, Any], value: object) -> dict[str, Any]:
    return {
        name: _with_values(p, value) if isinstance(p, Mapping) else value if p == UNDECIDED else p
        for name, p in mapping.items()
    }


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count > 1)}" if count else ""


@attrs.frozen(kw_only=True)
class HeldRow:
    """A row that could not be read in full. It is read again when its question is answered."""

    #: The name of its table in the contract's `files`.
    table: str
    #: Its text by header, for the columns that the contract reads.
    cells: Mapping[str, str | None]
    #: What is wrong, with its place and its fix.
    problem: str
    #: The answers that would let it be read, if there are any.
    question: Question | None = None
    #: Whose it is and when it holds, as far as that could be read.
    listing_id: str | None = None
    patient_id: str | None = None
    date: datetime.date | None = None


#: The `problem` of a held row that a person has dropped. It waits for nothing.
DISCARDED = ""
