"""The append-only record of facts, models and forecasts."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from pathlib import Path
from typing import Any, Protocol

import attrs

from waitlist.domain.contract import Contract
from waitlist.domain.forecast import IncidenceByOutcome
from waitlist.domain.history import History
from waitlist.domain.ledger import (
    Activation,
    Batch,
    Erasure,
    Meeting,
    ModelEntry,
    RunEntry,
    Verification,
)
from waitlist.domain.model_card import SavedModel
from waitlist.domain.table import Ints, Table


@attrs.frozen(kw_only=True, eq=False)
class NewRun:
    """Forecasts to store, in order of `key`."""

    on: date
    batch: int
    model_id: int | None
    days: tuple[int, ...]
    in_sample: bool
    whole_list: bool
    look_back: bool
    #: `key`, and the labs, scores and flags that `Store.forecasts` gives back.
    candidates: Table
    #: The model's other inputs.
    inputs: Table
    chances: IncidenceByOutcome


class Store(Protocol):
    """Nothing stored is ever overwritten, and each write is stored whole or not at all."""

    @property
    def writable(self) -> bool:
        """Whether it can be written, which a read-only file, role or server cannot."""

    @property
    def author(self) -> str:
        """Whose name is recorded with what it writes."""

    def by(self, author: str | None) -> "Store":
        """The same store, recording `author` with what it writes. None changes nothing."""

    def require(self) -> None:
        """Raise `StoreError` unless there is a waiting list, in this version's format."""

    def together(self, *, create: bool = True) -> AbstractContextManager[None]:
        """Make the reads and writes of a block one transaction, which no other writer overlaps.

        Without `create`, there must be a waiting list already.
        """

    def contract(self, source: str, version: int | None = None) -> Contract:
        """A source's contract as it is, or as it was after batch `version`. It may be empty."""

    def held(self) -> Table:
        """The rows and questions that wait for an answer, oldest first.

        Columns: `id`, `source`, `listing_id`, `patient_id`, `date`, `extracted_on`, `table`,
        `problem`, and the `form` and the JSON `content` from which a row is read again,
        and any `question` whose answer would settle it, as JSON.
        """

    def latest_lab(self) -> date | None:
        """The day of the latest lab that any import brought."""

    def events(self, keys: Ints, *, kind: str | None = None, batch: int | None = None) -> Table:
        """The events of some listings as known after `batch`, by `key` and then by time."""

    def notes(self, topic: str, keys: Ints | None = None) -> Table:
        """What batches noted on a topic, with `key` and `batch`, by key and then by batch."""

    def history(
        self, *, keys: Ints | None = None, waiting_on: date | None = None, batch: int | None = None
    ) -> History:
        """All listings, or those with `keys` or waiting on a day, as known after `batch`."""

    def history_as_known(self, keys: Ints, batches: Ints) -> History:
        """Some listings in order of key, each as known after its own batch."""

    def listed_after(self, day: date, batch: int) -> Ints:
        """The keys of those listed after a day, as known after `batch`."""

    def versions(self, key: int) -> tuple[Table, Table, Table]:
        """Every version of one listing's facts, updates and events, each with its `batch`."""

    def find(self, listing_ids: Sequence[str], source: str | None = None) -> Table:
        """`key` and `source` of each listing. Refuses one that is unknown or in two sources."""

    def find_patient(self, patient_id: str, source: str | None = None) -> Ints:
        """The keys of a patient's listings, with the same refusals as `find`."""

    def batches(self, ids: Sequence[int] | None = None) -> list[Batch]:
        """Every batch, or those of `ids` that exist, oldest first."""

    def last_batch(self, stored_by: datetime | None = None) -> int:
        """The number of the latest batch, or of the last one stored by a moment; 0 if none."""

    def add_model(self, saved: SavedModel, *, current: bool = True) -> int:
        """Store a model and give its number. Scoring uses it only if it is made `current`."""

    def model(self, model_id: int) -> SavedModel:
        """Raises `NotFound`."""

    def models(self) -> list[ModelEntry]:
        """Every model, oldest first."""

    def current_model_id(self) -> int | None:
        """The model that scoring uses."""

    def model_hash(self, model_id: int | None) -> tuple[int, str] | None:
        """The number and hash of a model, by default of the current one, if there is one."""

    def activations(self) -> list[Activation]:
        """Every change of the current model, oldest first."""

    def make_current(self, model_id: int) -> None:
        """Raises `NotFound`."""

    def add_run(self, run: NewRun) -> RunEntry:
        """Store a run."""

    def runs(self, ids: Sequence[int] | None = None, *, whole_list: bool = False) -> list[RunEntry]:
        """Every run, those of `ids` that exist, or those of the `whole_list`, oldest first."""

    def forecasts(
        self, *, runs: Sequence[int] | None = None, keys: Ints | None = None, inputs: bool = False
    ) -> Table:
        """Stored forecasts of some runs, of some listings or of both, by run and then by key.

        Columns: `run_id`, `on`, `model_id`, `batch`, `in_sample`, `look_back`, `key`, `source`,
        `listing_id`, the five labs, `dialysis`, `active`, `lab_age`, the MELD family, `flags`, and
        each chance that was given, such as `death_30`. `inputs` adds the model's other inputs.
        """

    def latest_forecasts(self, keys: Ints, *, inputs: bool = False) -> Table:
        """Each listing's row of `forecasts` for its latest day. Look-backs do not count."""

    def add_meeting(self, run_id: int, rules: Mapping[str, Any]) -> Meeting:
        """Store that a meeting saw a run."""

    def meetings(self) -> list[Meeting]:
        """Every meeting, oldest first."""

    def erase(self, keys: Ints) -> Erasure:
        """Remove some listings and what other records hold of them, and keep them out."""

    def readmit(self, identifier: str, source: str | None = None) -> None:
        """Let imports bring back the erased patient who had `identifier`. Raises `NotFound`."""

    def scrub(self) -> None:
        """Rewrite the files so that nothing erased lingers, or say what does. It ends `erase`."""

    def verify(self, head: str | None = None, *, contents: bool = True) -> Verification:
        """Check that the chain is whole and passes through `head`, and each entry's `contents`."""

    def upgrade(self) -> tuple[str | None, str]:
        """Bring the format up to date; give the version before and after."""

    def backup(self, path: Path) -> None:
        """Write a consistent copy, even during writes, as a new SQLite file."""

    def restore(self, path: Path) -> None:
        """Fill an empty store from a backup."""

    def close(self) -> None:
        """Release connections, unless the host owns them."""
