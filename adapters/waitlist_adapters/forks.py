"""What a process that was forked, as by gunicorn, Celery or multiprocessing, has inherited.

A child has its parent's open files and sockets, but neither its file locks nor its threads. The
fork may have come before this package was imported, so the child asks Linux, once, when it first
needs to know. On other systems a fork shows only as a change of process number.
"""

import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_IMPORTED_IN = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among a process's flags in proc(5)


class _Inheritance(NamedTuple):
    is_child: bool = False
    has_polars: bool = False
    #: The number of each inherited descriptor, with the device and inode that it was open on.
    descriptors: tuple[tuple[int, tuple[int, int]], ...] = ()


def is_child() -> bool:
    return _inheritance(os.getpid()).is_child


def has_inherited_polars() -> bool:
    """Whether polars may be waiting for threads that stayed behind in the parent."""
    return _inheritance(os.getpid()).has_polars


def is_inherited(file: int | str) -> bool:
    """Whether a descriptor from the parent is still open on this socket or SQLite file."""
    descriptors, sought = _inheritance(os.getpid()).descriptors, _identity(file)
    return any(was == sought == _identity(number) for number, was in descriptors)


@lru_cache(maxsize=1)
def _inheritance(process: int) -> _Inheritance:
    try:
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    except OSError:
        flags = 0
    if process == _IMPORTED_IN and not flags & _FORKED_WITHOUT_EXEC:
        return _Inheritance()
    return _Inheritance(True, "polars" in sys.modules, _inherited_descriptors())


def _inherited_descriptors() -> tuple[tuple[int, tuple[int, int]], ...]:
    """The descriptors of sockets that the parent has too, and of SQLite files that lost a lock."""
    opened, unlocked = {}, set()
    for entry in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            name = opened[int(entry.name)] = str(entry.readlink()).removesuffix(" (deleted)")
            # SQLite locks a database's -shm file for as long as the database is open.
            details = Path("/proc/self/fdinfo", entry.name)
            if name.endswith("-shm") and "lock:" not in details.read_text():
                unlocked.add(name.removesuffix("-shm"))
    found = []
    for number, name in opened.items():
        own, parents = _identity(number), _identity(f"/proc/{os.getppid()}/fd/{number}")
        if own and (name in unlocked or (name.startswith("socket:") and own == parents)):
            found.append((number, own))
    return tuple(found)


def _identity(file: int | str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino
