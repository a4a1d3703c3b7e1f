"""SQLite forbids carrying an open file across a fork, so a fork first has our files closed."""

import os
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

#: Seconds that a fork waits for other threads to finish their transactions.
PATIENCE = 5.0
#: The pools that keep SQLite files open. Each opens its file again when it is next asked.
file_pools: "weakref.WeakSet[sa.Pool]" = weakref.WeakSet()


class _Gate:
    """Lets either any number of transactions through, or one fork."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A child starts afresh, as the threads that held the gate stayed in its parent."""
        self._turn = threading.Condition()
        self._busy_threads: Counter[int] = Counter()
        self._waiting_forks = 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        me = threading.get_ident()
        with self._turn:
            self._turn.wait_for(lambda: not self._waiting_forks or me in self._busy_threads)
            self._busy_threads[me] += 1
        try:
            yield
        finally:
            with self._turn:
                self._busy_threads -= Counter([me])
                self._turn.notify_all()

    def close(self) -> None:
        self._turn.acquire()
        self._waiting_forks += 1
        self._turn.wait_for(lambda: self._busy_threads.keys() <= {threading.get_ident()}, PATIENCE)
        for pool in list(file_pools):
            pool.dispose()

    def open(self) -> None:
        self._waiting_forks -= 1
        self._turn.notify_all()
        self._turn.release()


_gate = _Gate()
#: Keeps other threads from forking during a block.
no_fork = _gate.transaction

if hasattr(os, "register_at_fork"):  # Windows cannot fork.
    os.register_at_fork(before=_gate.close, after_in_parent=_gate.open, after_in_child=_gate.reset)
