"""Keeping matrix products to one thread.

A forecast's products are too small to share out. With any other work on the machine, BLAS's threads
wait for each other, and a long list takes several times as long.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

#: The limit is the whole process's. Whoever holds this has set it, and will take it off.
_setting = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    if not _setting.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _setting.release()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController  # only now, as a short list does without it

    return ThreadpoolController()
