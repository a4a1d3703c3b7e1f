"""Working in a process that was forked, as gunicorn, Celery and multiprocessing do.

A child inherits its parent's open files and sockets, but neither its file locks nor its threads.
So a fork waits for work that must not be cut in two, a child knows what it inherited, and work that
needs polars' threads goes to a fresh process if those were left behind.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from waitlist.domain.errors import WaitlistError

T = TypeVar("T")

#: Seconds that a fork waits for other threads to leave `no_fork`.
PATIENCE = 5.0
#: Called in the parent once they have, just before each fork.
before_fork: list[Callable[[], None]] = []


@dataclass  # not attrs, as even `waitlist --help` imports this
class _Process:
    """What a child must start afresh."""

    #: The device and inode behind each descriptor that came from the parent.
    inherited: dict[int, tuple[int, int]] = field(default_factory=dict)
    polars_is_stuck: bool = False
    polars_has_threads: bool = False
    turn: threading.Condition = field(default_factory=threading.Condition)
    busy_threads: Counter[int] = field(default_factory=Counter)
    waiting_forks: int = 0
    helper: "subprocess.Popen[bytes] | None" = None
    helper_turn: threading.Lock = field(default_factory=threading.Lock)


_process = _Process()


@contextmanager
def no_fork() -> Iterator[None]:
    """Keep other threads from forking meanwhile."""
    process, me = _process, threading.get_ident()
    with process.turn:
        process.turn.wait_for(lambda: not process.waiting_forks or me in process.busy_threads)
        process.busy_threads[me] += 1
    try:
        yield
    finally:
        with process.turn:
            process.busy_threads -= Counter([me])
            process.turn.notify_all()


def is_child() -> bool:
    return bool(_process.inherited)


def is_inherited(file: int | str) -> bool:
    """Whether a descriptor that came from the parent is still open on this socket or path."""
    sought = _identity(file)
    return any(was == sought == _identity(number) for number, was in _process.inherited.items())


def call(function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Call something that uses polars, which would wait for ever for threads that a fork lost.

    In such a child it runs in a helper process, so all that goes in and out must pickle.
    """
    if not _process.polars_is_stuck:
        return function(*arguments, **options)
    request = pickle.dumps((Path.cwd(), function, arguments, options))
    with _process.helper_turn:
        helper, _process.helper = _process.helper, None  # one that fails is not asked again
        helper = helper if helper and helper.poll() is None else _start_helper()
        assert helper.stdin and helper.stdout
        try:
            helper.stdin.write(request)
            helper.stdin.flush()
            result, error = pickle.load(helper.stdout)
        except (EOFError, BrokenPipeError):
            raise WaitlistError("The process that handles files stopped; try again.") from None
        _process.helper = helper
    if error:
        raise error
    return result


@dataclass(frozen=True)
class ThroughCall:
    """An adapter whose every method goes through `call`."""

    _adapter: object

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._adapter, name)
        return lambda *arguments, **options: call(method, *arguments, **options)


def _start_helper() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as forks; forks._help()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # out of reach of Ctrl-C: it ends when its input does
    )


def _help() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        folder, function, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            os.chdir(folder)
            reply = pickle.dumps((function(*arguments, **options), None))
        except Exception as error:
            reply = pickle.dumps((None, error))
        replies.write(reply)
        replies.flush()


def _identity(file: int | str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _polars_has_threads() -> bool:
    """Only Linux names a process's threads; elsewhere an import is taken for use."""
    if "polars" not in sys.modules:
        return False
    with suppress(OSError):
        names = [(task / "comm").read_bytes() for task in Path("/proc/self/task").iterdir()]
        return any(name.startswith((b"polars-0", b"async-exec", b"tokio")) for name in names)
    return True


def _prepare() -> None:
    process, me = _process, threading.get_ident()
    process.turn.acquire()
    process.waiting_forks += 1
    process.turn.wait_for(lambda: process.busy_threads.keys() <= {me}, PATIENCE)
    process.polars_has_threads = _polars_has_threads()
    for step in before_fork:
        step()


def _resume() -> None:
    _process.waiting_forks -= 1
    _process.turn.notify_all()
    _process.turn.release()


def _start_afresh() -> None:
    global _process
    numbers = [int(entry.name) for entry in Path("/dev/fd").glob("*")]
    _process = _Process(
        inherited={number: was for number in numbers if (was := _identity(number))},
        polars_is_stuck=_process.polars_is_stuck or _process.polars_has_threads,
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare, after_in_parent=_resume, after_in_child=_start_afresh)
