"""How tables leave the store as files."""

from pathlib import Path
from typing import Protocol

from waitlist.domain.table import Table


class Exports(Protocol):
    """Each file is written whole or not at all, and only its owner can read it."""

    def write_table(self, table: Table, path: Path) -> None:
        """Write CSV, xlsx or Parquet, whichever the path's suffix names."""
