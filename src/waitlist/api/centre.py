"""A waiting list in a database: the object that `waitlist.connect` gives."""

from pathlib import Path
from typing import Self

from waitlist.api.evaluation import Evaluation
from waitlist.api.exchange import Exchange
from waitlist.api.forecasting import Forecasting
from waitlist.api.service import Service
from waitlist.api.studies import Studies
from waitlist.api.training import Training


class Centre(Service, Training, Forecasting, Studies, Evaluation, Exchange):
    """A waiting list in a database. Threads may share one; each call is its own transaction."""

    def upgrade(self) -> tuple[str | None, str]:
        """Bring the database to this version's format; give the format before and after."""
        return self.store.upgrade()

    def backup(self, path: Path | str) -> None:
        """Copy the whole record to a new SQLite file. Others may go on writing meanwhile."""
        self.store.backup(Path(path))

    def restore(self, path: Path | str) -> None:
        """Fill this database, which must hold no waiting list, from a backup."""
        self.store.restore(Path(path))

    def close(self) -> None:
        """Release the connections. A host's own engine is left open."""
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
