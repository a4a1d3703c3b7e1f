"""Working in a process that was forked, as gunicorn, Celery and multiprocessing do.

A child inherits its parent's open files and sockets, but neither its file locks nor its threads.
So a fork waits for work that must not be cut in two, a child knows what it inherited, and work that
needs polars' threads goes to a fresh process if those were left behind.

That process is not one of multiprocessing's, as a daemonic worker may not start such a child.
"""

import io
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
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among a process's flags in proc(5)


@dataclass  # not attrs, as even `waitlist --help` imports this
class _Process:
    """What a child must start afresh."""

    #: The device and inode behind each descriptor that came from the parent.
    inherited: dict[int, tuple[int, int]] = field(default_factory=dict)
    #: polars was imported before the fork, so it may have had threads.
    polars_is_stuck: bool = False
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
    _DrainingPickler(request := io.BytesIO()).dump((Path.cwd(), function, arguments, options))
    with _process.helper_turn:
        helper, _process.helper = _process.helper, None  # one that fails is not asked again
        helper = helper if helper and helper.poll() is None else _start_helper()
        assert helper.stdin and helper.stdout
        try:
            helper.stdin.write(request.getbuffer())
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


class _DrainingPickler(pickle.Pickler):
    """A stream cannot pass to another process, so what it holds goes instead."""

    def reducer_override(self, given: Any) -> Any:
        if isinstance(given, type) or not all(hasattr(given, name) for name in ("read", "close")):
            return NotImplemented
        content = given.read()
        return io.StringIO if isinstance(content, str) else io.BytesIO, (content,)


def _start_helper() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as forks; forks._help()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # out of reach of Ctrl-C: it ends when its input does
    )


def _help() -> None:
    requests, sys.stdin = sys.stdin.buffer, io.StringIO()
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    while requests.peek():  # type: ignore[union-attr]
        folder, function, arguments, options = pickle.load(requests)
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


def _prepare() -> None:
    process, me = _process, threading.get_ident()
    process.turn.acquire()
    process.waiting_forks += 1
    process.turn.wait_for(lambda: process.busy_threads.keys() <= {me}, PATIENCE)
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
        polars_is_stuck="polars" in sys.modules,
    )


def _catch_up() -> None:
    """Work out what a fork left behind, if it came before this import. Only Linux tells."""
    flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
    if not flags & _FORKED_WITHOUT_EXEC:
        return
    _process.polars_is_stuck = "polars" in sys.modules
    opened = {}
    for entry in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            opened[int(entry.name)] = str(entry.readlink()).removesuffix(" (deleted)")
    # SQLite locks a database's -shm file for as long as it is open, and a fork loses the lock.
    databases = {
        name.removesuffix("-shm")
        for number, name in opened.items()
        if name.endswith("-shm") and "lock:" not in Path(f"/proc/self/fdinfo/{number}").read_text()
    }
    for number, name in opened.items():
        own, parents = _identity(number), _identity(f"/proc/{os.getppid()}/fd/{number}")
        if own and (name in databases or (name.startswith("socket:") and own == parents)):
            _process.inherited[number] = own


with suppress(OSError):
    _catch_up()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare, after_in_parent=_resume, after_in_child=_start_afresh)
