"""The `waitlist` command."""

import gc
import signal
import sys

from waitlist_adapters.cli.app import main

__all__ = ["main", "run"]


def run() -> None:
    """The console script."""
    # Imports and bulk reads make many objects and little garbage, so collect seldom.
    gc.set_threshold(1_000_000)
    # These signals end the program in order, so that drafts are removed and transactions undone.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        main()
    finally:
        # Freezing the objects spares a full collection at exit.
        gc.freeze()
