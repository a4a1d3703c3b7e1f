"""The append-only record of facts, models and forecasts."""

from collections.abc import Sequence
from datetime import date
from typing import Protocol

from waitlist.domain.history import History
from waitlist.domain.ledger import Batch, ModelEntry, RunEntry
from waitlist.domain.model_card import SavedModel
from waitlist.domain.table import Ints, Table


class Store(Protocol):
    """Nothing stored is ever overwritten, and each write is stored whole or not at all."""

    def history(
        self, *, keys: Ints | None = None, waiting_on: date | None = None, batch: int | None = None
    ) -> History:
        """All listings, or those with `keys` or waiting on a day, as known after `batch`."""

    def find(self, listing_ids: Sequence[str], source: str | None = None) -> Ints:
        """The key of each listing. Refuses an identifier that is unknown or in two sources."""

    def batches(self) -> list[Batch]:
        """Every batch, oldest first."""

    def add_model(self, saved: SavedModel, *, current: bool = True) -> int:
        """Store a model and give its number."""

    def model(self, model_id: int) -> SavedModel:
        """Raises `NotFound`."""

    def models(self) -> list[ModelEntry]:
        """Every model, oldest first."""

    def current_model_id(self) -> int | None:
        """The model that scoring uses."""

    def make_current(self, model_id: int) -> None:
        """Raises `NotFound`."""

    def runs(self) -> list[RunEntry]:
        """Every run, oldest first."""

    def forecasts(self, *, runs: Sequence[int] | None = None, keys: Ints | None = None) -> Table:
        """Stored forecasts of some runs, of some listings or of both, by run and then by key.

        Columns: `run_id`, `on`, `model_id`, `batch`, `in_sample`, `key`, `source`, `listing_id`,
        the five labs, `dialysis`, `active`, `lab_age`, the MELD family, `flags`, and for each day
        `death_30`, `transplant_30`, `other_30`, `waiting_30` and, where living donors are
        modelled, `deceased_donor_30`.
        """
