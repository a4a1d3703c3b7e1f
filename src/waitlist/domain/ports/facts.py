"""The stored facts, as an import reads and extends them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Protocol

import attrs

from waitlist.domain.fields import Kind
from waitlist.domain.source import SourceProfile
from waitlist.domain.table import Bools, Ints, Table, Texts
from waitlist.domain.versions.coverage import Coverage
from waitlist.domain.versions.precedence import Versions


@attrs.frozen(kw_only=True, eq=False)
class NewBatch:
    """Row versions to store, each table in order of its key."""

    source: str
    format: str
    simulated: bool
    typed: bool = False
    coverage: Coverage
    #: `key` and `listing_id` of listings that the store has not met.
    identities: Table = attrs.field(factory=Table)
    #: The kind of each kept column that the store has not met.
    kept: Mapping[str, Kind] = attrs.field(factory=dict)
    listings: Table = attrs.field(factory=Table)
    updates: Table = attrs.field(factory=Table)
    #: The versions of results and treatments that later ones will be judged against.
    results: Table = attrs.field(factory=Table)
    #: `key` and `reason` of each listing that was changed for a stated reason.
    reasons: Table = attrs.field(factory=Table)
    #: What is now known of the source, if that has changed.
    profile: SourceProfile | None = None


class Facts(Protocol):
    """The stored facts, with every other writer shut out."""

    def simulated(self) -> bool | None:
        """Whether the stored listings are simulated; None if there are none."""

    def kept_kinds(self) -> Mapping[str, Kind]:
        """Whether each of the user's own columns holds numbers or text."""

    def profile(self, source: str) -> SourceProfile:
        """What imports have settled about a source."""

    def erased(self, source: str, column: str, identifiers: Texts) -> Bools:
        """Which values of `column`, "listing_id" or "patient_id", are an erased patient's."""

    def next_key(self) -> int:
        """The lowest key above all that were ever used."""

    def listing_versions(self, source: str, identifiers: Sequence[str] | None) -> Versions:
        """All listings of a source, or those of the patients whom `identifiers` could mean.

        Slots are keys, and rows have their `listing_id`.
        """

    def listing_ids(self, keys: Ints) -> Texts:
        """In order of key."""

    def update_versions(self, keys: Ints) -> Versions:
        """Slots are those of `draws.slot_of`."""

    def results(self, source: str, keys: Ints, references: Texts) -> Table:
        """The remembered results of some listings, and of any that has one of `references`."""

    def treatments(self, keys: Ints) -> Table:
        """The remembered dialysis treatments of some listings."""

    def extracts(self, source: str, since: date) -> Iterator[Coverage]:
        """What each extract dated `since` or later covered, newest first."""

    def listing_extracts(self, source: str) -> Iterator[Coverage]:
        """What each extract that held listings covered, newest first."""

    def append(self, batch: NewBatch) -> int:
        """Store a batch and give its number."""
