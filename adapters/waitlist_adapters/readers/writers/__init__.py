"""Writes tables, and whole lists in the layouts that the readers take."""

from waitlist_adapters.readers.writers.layouts import write_extract
from waitlist_adapters.readers.writers.tables import write_csv, write_table

__all__ = ["write_csv", "write_extract", "write_table"]
