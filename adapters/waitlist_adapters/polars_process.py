"""Work that needs polars, in a child whose fork lost polars' threads, goes to a fresh process.

That process is not one of multiprocessing's, as a daemonic worker may not start such a child.
"""

import io
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from waitlist.domain.errors import WaitlistError
from waitlist_adapters import forks

T = TypeVar("T")

#: Each process's helper while it is idle. One that fails in the midst of a call is not put back.
_idle: dict[int, "subprocess.Popen[bytes]"] = {}
_turns: dict[int, threading.Lock] = {}


def call(function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Call a function that uses polars. In such a child, all that goes in and out must pickle."""
    if not forks.has_inherited_polars():
        return function(*arguments, **options)
    _StreamPickler(request := io.BytesIO()).dump((Path.cwd(), function, arguments, options))
    with _turns.setdefault(os.getpid(), threading.Lock()):
        helper = _idle.pop(os.getpid(), None)
        helper = helper if helper and helper.poll() is None else _start_helper()
        assert helper.stdin and helper.stdout
        try:
            helper.stdin.write(request.getbuffer())
            helper.stdin.flush()
            result, error = pickle.load(helper.stdout)
        except (EOFError, BrokenPipeError):
            raise WaitlistError("The process that handles files stopped; try again.") from None
        _idle[os.getpid()] = helper
    if error:
        raise error
    return result


class ThroughCall:
    """An adapter whose every method goes through `call`."""

    def __init__(self, adapter: object) -> None:
        self._adapter = adapter

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._adapter, name)
        return lambda *arguments, **options: call(method, *arguments, **options)


class _StreamPickler(pickle.Pickler):
    """A stream cannot pass to another process, so what it holds goes instead."""

    def reducer_override(self, given: Any) -> Any:
        if isinstance(given, type) or not all(hasattr(given, name) for name in ("read", "close")):
            return NotImplemented
        content = given.read()
        return io.StringIO if isinstance(content, str) else io.BytesIO, (content,)


def _start_helper() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # It is out of reach of Ctrl-C, and ends when its input does.
    )


def _serve() -> None:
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


if __name__ == "__main__":
    _serve()
