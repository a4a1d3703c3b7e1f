"""Refusals. Each message says what was wrong and what to do about it."""

from collections.abc import Sequence
from typing import Any


class WaitlistError(Exception):
    """A request that was refused. The command line prints it without a traceback."""


class InvalidValue(WaitlistError, ValueError):
    """An argument or a value that cannot be right."""


class BadInput(InvalidValue):
    """Files or frames with one or more problems, each naming its place and its fix."""

    MOST_SHOWN = 20

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__(list(problems))
        self.problems = list(problems)
        #: What the import asks, if answers would mend it.
        self.questions: list[Any] = []

    def __str__(self) -> str:
        count = len(self.problems)
        lines = [f"Nothing was stored: {count} problem{'' if count == 1 else 's'}."]
        lines += self.problems[: self.MOST_SHOWN]
        if count > self.MOST_SHOWN:
            lines.append(f"... and {count - self.MOST_SHOWN} more.")
        return "\n  ".join(lines)


class BeyondFollowUp(InvalidValue):
    """A day later than the data behind a model or an estimate covers."""


class TooFewEvents(InvalidValue):
    """Too few outcomes to train or estimate from."""


class NotFound(WaitlistError, LookupError):
    """No such listing, patient, run or model."""


class MissingExtra(WaitlistError, ImportError):
    """An optional dependency is needed."""

    def __init__(self, what: str, extra: str) -> None:
        super().__init__(what, extra)

    def __str__(self) -> str:
        what, extra = self.args
        return (
            f'{what} needs the "{extra}" extra. '
            f'In a clone of waitlist, run: pip install ".[{extra}]"'
        )


class StoreError(WaitlistError):
    """The database cannot be opened, read or written."""


class ReadOnlyStore(StoreError):
    """The database can be read but not written."""


class NoWaitingList(StoreError):
    """The database is absent, or holds none of our tables."""
