"""The store, as an import reads and extends it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date
from typing import Protocol

import attrs

from waitlist.domain.contract import Contract
from waitlist.domain.fields import Kind
from waitlist.domain.ports.store import Store
from waitlist.domain.table import Bools, Ints, Table, Texts
from waitlist.record.deliveries import Deliveries
from waitlist.record.manifest import Manifest
from waitlist.record.statements import Statements


@attrs.frozen
class NextNumbers:
    """The numbers of the next batch, listing and statement. None is ever used twice."""

    batch: int
    key: int
    serial: int


@attrs.frozen(kw_only=True, eq=False)
class NewBatch:
    """New statements, and what now stands because of them. Each table is in order of its key."""

    source: str
    format: str
    simulated: bool
    manifest: Manifest
    statements: Statements = attrs.field(factory=Statements)
    links: Table = attrs.field(factory=Table)
    #: `key` and `listing_id` of listings that the store has not met.
    identities: Table = attrs.field(factory=Table)
    #: The kind of each kept column that the store has not met.
    kept: Mapping[str, Kind] = attrs.field(factory=dict)
    #: These three are as in `Changes`.
    listings: Table = attrs.field(factory=Table)
    updates: Table = attrs.field(factory=Table)
    events: Table = attrs.field(factory=Table)
    #: `key` and `reason` of each listing that was changed for a stated reason.
    reasons: Table = attrs.field(factory=Table)
    #: The source's contract, if that has changed.
    contract: Contract | None = None
    #: Earlier batches, each with the `extracted_on` and `until` that it should have had.
    redates: Mapping[int, tuple[date, date]] = attrs.field(factory=dict)


class Facts(Protocol):
    """The stored statements and what stands, with every other writer shut out."""

    def simulated(self) -> bool | None:
        """Whether the stored listings are simulated; None if there are none."""

    def kept_kinds(self) -> Mapping[str, Kind]:
        """Whether each of the user's own columns holds numbers or text."""

    def contract(self, source: str) -> Contract:
        """The latest version of a source's contract."""

    def erased(self, source: str, column: str, identifiers: Texts) -> Bools:
        """Which values of `column`, "listing_id" or "patient_id", are an erased patient's."""

    def bar(self, source: str, erased: Sequence[str], others: Sequence[str]) -> None:
        """Keep `others` out too, as they are further numbers of the `erased` patients."""

    def next_numbers(self) -> NextNumbers: ...

    def identities(self, source: str) -> Table:
        """The identifiers, dates and merges of every listing of a source, in order of `key`."""

    def related(
        self, source: str, names: Iterable[str], links: Iterable[str], keys: Ints
    ) -> tuple[Table, Ints]:
        """The listings that some identifiers, links or keys lead to, with all that bear on them.

        The array gives every key under which such statements are filed, negative ones included.
        """

    def statements(self, keys: Ints) -> Statements:
        """Those that are filed under some keys."""

    def outline(self, keys: Ints) -> Statements:
        """The same with only `key`, `batch` and the columns of `OUTLINE`, which is quicker."""

    def updates(self, keys: Ints) -> Table:
        """The updates of some listings as they stand, in order of their slots."""

    def events(self, keys: Ints) -> Table:
        """The events of some listings as they stand."""

    def before_upgrade(self, keys: Ints) -> tuple[Table, Table]:
        """Every version that an earlier release stored of some listings, and of their updates."""

    def deliveries(
        self, source: str, redates: Mapping[int, tuple[date, date]] | None = None
    ) -> Deliveries:
        """A source's manifests, as they would be after further `redates`."""

    def latest_date(self, source: str) -> date | None:
        """The date of a source's latest import."""

    def held(self, source: str) -> Table:
        """A source's rows in the columns of `Store.held`, with those that were discarded."""

    def hold(self, source: str, rows: Table, settled: Ints) -> None:
        """Add some rows to those, and take away the ones whose `id` is `settled`."""

    def append(self, batch: NewBatch) -> int:
        """Store a batch and give its number."""


class RecordStore(Store, Protocol):
    """A store whose facts can be added to."""

    def by(self, author: str | None) -> "RecordStore": ...

    def facts(self, *, dry_run: bool = False) -> AbstractContextManager[Facts]:
        """Hold the facts still while a batch is made. A dry run may not append."""
