"""What an import asks instead of guessing, and the rows that wait for an answer."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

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


class Unanswered(BadInput):
    """An import that has `questions`, besides any other `problems`."""

    def __init__(self, questions: Sequence[Question], problems: Sequence[str] = ()) -> None:
        super().__init__([*problems, *(question.text for question in questions)])
        self.args = (list(questions), list(problems))
        self.questions = list(questions)


@attrs.frozen(kw_only=True)
class HeldRow:
    """A row that could not be read in full. It is read again when its question is answered."""

    #: The name of its table in the contract's `files`.
    table: str
    #: Its text by header, for the columns that the contract reads.
    cells: Mapping[str, str | None]
    #: What is wrong, with its place and its fix.
    problem: str
    #: Whose it is and when it holds, as far as that could be read.
    listing_id: str | None = None
    patient_id: str | None = None
    date: datetime.date | None = None
