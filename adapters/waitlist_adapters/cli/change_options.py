"""Options of the commands that change the record."""

from collections.abc import Callable
from typing import Any

import click


def accounted_for(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `reason` and `author`."""
    reason = click.option("--reason", metavar="TEXT", help="Why, for the audit.")
    author = click.option("--author", metavar="NAME", help="Whose change it is. [default: yours]")
    return reason(author(command))
