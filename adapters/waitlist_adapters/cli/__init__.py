"""The `waitlist` command."""

from waitlist_adapters.cli.app import main

__all__ = ["main"]
