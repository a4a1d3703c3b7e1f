"""How tables and derived scores are kept as files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from waitlist.domain.scores import Score
from waitlist.domain.table import Table


class Exports(Protocol):
    """Each file is written whole or not at all, and only its owner can read it."""

    def write_table(self, table: Table, path: Path, kind: str = "") -> None:
        """Write CSV, xlsx or Parquet, by the suffix, over no file but ours of that `kind`."""

    def write_export(self, files: Mapping[Path, Table]) -> None:
        """Write several such files, replacing none but those of an earlier export."""


class ScoreFiles(Protocol):
    """Where derived scores are kept between commands."""

    def load_scores(self, *names_or_paths: str | Path) -> dict[str, Score]:
        """Each built-in name or score file as a `Score`, by name. A file's name is its stem."""

    def save_scores(self, scores: Mapping[str, Any], folder: Path) -> None:
        """Write a file for each name. For None, remove the one that an earlier study left."""
