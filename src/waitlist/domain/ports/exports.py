"""How tables, forecasts and derived scores leave the library."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from datetime import date
from pathlib import Path
from typing import Any, Protocol

from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry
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


class FhirExport(Protocol):
    def risk_assessments(
        self, forecasts: Table, history: History, run: RunEntry | None, patient_system: str | None
    ) -> dict[str, Any]:
        """A Bundle with a RiskAssessment for each forecast. Row i is of listing i of `history`."""


class NightlyFiles(Protocol):
    """What the nightly job keeps outside the database."""

    def turn(self) -> AbstractContextManager[object]:
        """Wait until no other job is using these files."""

    def last_head(self) -> str | None:
        """The head that was kept last time."""

    def keep_head(self, head: str) -> None: ...

    def write_forecasts(self, forecasts: Table, on: date) -> Path: ...
