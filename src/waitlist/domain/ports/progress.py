"""How long work says how far it has come."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, task: str, done: int, total: int, /) -> None:
        """Report that `done` of `total` steps of `task` are finished."""


def silent(task: str, done: int, total: int, /) -> None:
    """Report nothing."""
