"""Writing files, which may hold patient data: privately, whole, and never over another's.

A file is known as ours by the fraction of a second in its modification time, which is set to a
checksum of its kind, size and whole seconds. Saving it from any other program undoes that. So no
list of files is needed, and every format can carry the mark.

Copies, files on a disk that keeps whole seconds, and those of version 0.1.0 have no mark. Where
files that are written together all lack it, their writer may know them by their content.
"""

import os
import stat
import tempfile
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from waitlist.domain.errors import InvalidValue

_SECOND, _TICK = 10**9, 100  # in nanoseconds; Windows keeps time in ticks of 100


@contextmanager
def private_file(path: Path, kind: str = "", *, claimed: bool = False) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that takes the name `path` once it is complete.

    It replaces only a file that `claim` allows, unless the caller has `claimed` it already.
    """
    unclaimed = [] if claimed else [path]
    claim(unclaimed, kind)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(prefix=".", suffix=".part", dir=path.parent)
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
        size, now = draft.stat().st_size, time.time_ns()
        times = (_marked(kind, size, now - back) for back in (0, _SECOND))
        with suppress(PermissionError):  # some network shares keep their own times
            os.utime(draft, ns=(now, next(marked for marked in times if marked <= now)))
        claim(unclaimed, kind)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def claim(
    paths: Collection[Path], kind: str = "", recognise: Callable[[], bool] = lambda: False
) -> None:
    """Refuse unless each file is absent, or of this `kind` and as it was written.

    If all are there and none has its mark, `recognise` judges their content. If only some have
    lost it, those were edited.
    """
    taken = [path for path in paths if os.path.lexists(path) and not is_ours(path, kind)]
    unmarked = [path for path in taken if stat.S_ISREG(path.lstat().st_mode)]
    if taken and not (len(unmarked) == len(paths) and recognise()):
        raise InvalidValue(
            f"{taken[0]} exists, and this command did not write it or it has been changed since; "
            "move it away, or write somewhere else."
        )


def is_ours(path: Path, kind: str = "") -> bool:
    """Whether a file that exists is as `private_file` left it, or is empty."""
    found = path.lstat()
    marked = found.st_mtime_ns == _marked(kind, found.st_size, found.st_mtime_ns)
    return stat.S_ISREG(found.st_mode) and (marked or not found.st_size)


def _marked(kind: str, size: int, nanoseconds: int) -> int:
    seconds = nanoseconds // _SECOND
    checksum = zlib.crc32(f"{kind} {size} {seconds}".encode())
    return seconds * _SECOND + checksum * _TICK % _SECOND
