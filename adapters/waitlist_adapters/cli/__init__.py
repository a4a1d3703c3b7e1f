"""The `waitlist` command."""

import gc

from waitlist_adapters.cli.app import main

__all__ = ["main", "run"]


def run() -> None:
    """The console script."""
    # Imports and bulk reads make many objects and little garbage, so collect seldom.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()  # spares the full collection at exit
