"""The stored facts, as an import reads and extends them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Protocol

import attrs

from waitlist.domain.fields import Kind
from waitlist.domain.table import Ints, Table, Texts
from waitlist.domain.versions.coverage import Coverage
from waitlist.domain.versions.precedence import Versions


@attrs.frozen(kw_only=True, eq=False)
class NewBatch:
    """Row versions to store, each table in order of its key."""

    source: str
    format: str
    simulated: bool
    typed: bool
    coverage: Coverage
    #: `key` and `listing_id` of listings that the store has not met.
    identities: Table
    #: The kind of each kept column that the store has not met.
    kept: Mapping[str, Kind]
    listings: Table
    updates: Table


class Facts(Protocol):
    """The stored facts, with every other writer shut out."""

    def simulated(self) -> bool | None:
        """Whether the stored listings are simulated; None if there are none."""

    def kept_kinds(self) -> Mapping[str, Kind]:
        """Whether each of the user's own columns holds numbers or text."""

    def keys(self, source: str, listing_ids: Texts) -> Ints:
        """The key of each listing of `source`, or -1."""

    def patient_keys(self, source: str, patient_ids: Sequence[str]) -> Ints:
        """The keys of the listings that were ever recorded under any of `patient_ids`."""

    def waiting_keys(self, source: str, day: date) -> Ints:
        """The keys of the listings of `source` that were waiting on `day`."""

    def next_key(self) -> int:
        """The lowest key above all that were ever used."""

    def listing_versions(self, keys: Ints) -> Versions:
        """Slots are keys."""

    def update_versions(self, keys: Ints) -> Versions:
        """Slots are those of `draws.slot_of`."""

    def extracts(self, source: str, since: date) -> Iterator[Coverage]:
        """What each extract dated `since` or later covered, newest first."""

    def append(self, batch: NewBatch) -> int:
        """Store a batch and give its number."""
