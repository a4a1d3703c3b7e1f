"""Writes whole lists in the layouts that the readers take."""

from waitlist_adapters.readers.writers.layouts import write_extract

__all__ = ["write_extract"]
