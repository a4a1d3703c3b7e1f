"""How tables leave the store as files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from waitlist.domain.table import Table


class Exports(Protocol):
    """Each file is written whole or not at all, and only its owner can read it."""

    def write_table(self, table: Table, path: Path, kind: str = "") -> None:
        """Write CSV, xlsx or Parquet, by the suffix, over no file but ours of that `kind`."""

    def write_export(self, files: Mapping[Path, Table]) -> None:
        """Write several such files, replacing none but those of an earlier export."""
