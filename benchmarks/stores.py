"""Simulated lists as files, and empty databases of each kind to put them in."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from benchmarks.measuring import WAITLIST, process_cost
from tests import postgresql

ON = date(2021, 3, 2)
KINDS = ("SQLite", "PostgreSQL")


def simulated_files(
    folder: Path, listings: int, seed: int = 77, until: date = ON, command: Path | str = WAITLIST
) -> Path:
    out = folder / f"list-{listings}-{seed}"
    process_cost(
        command, "simulate", "--listings", listings, "--seed", seed, "--until", until, "--out", out
    )
    return out


@contextmanager
def databases(kind: str, folder: Path) -> Iterator[Callable[[], str]]:
    """A source of URLs of empty databases. Both kinds wait for the disk at each commit."""
    if kind == "SQLite":
        numbers = itertools.count()
        yield lambda: f"sqlite:///{folder / f'{next(numbers)}.db'}"
        for file in folder.glob("*.db*"):
            file.unlink()
    else:
        with postgresql.cluster(durable=True) as cluster:
            yield cluster.new_database
