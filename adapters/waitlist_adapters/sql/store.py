"""The `RecordStore` port. Each method is one transaction.

What few commands need is imported when it is called, so that the others start sooner.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.contract import Contract
from waitlist.domain.errors import StoreError
from waitlist.domain.ledger import Erasure, Meeting, RunEntry, Stamp, Verification
from waitlist.domain.model_card import SavedModel
from waitlist.domain.ports.store import NewRun
from waitlist.domain.table import Ints, Table
from waitlist.record.ports import Facts
from waitlist_adapters.sql import (
    barring,
    chain,
    contracts,
    events,
    held,
    history,
    lookup,
    meetings,
    models,
    tables,
)
from waitlist_adapters.sql.database import Database, driver_of
from waitlist_adapters.sql.facts import SqlFacts
from waitlist_adapters.sql.notes import read_notes
from waitlist_adapters.sql.runs import add_run, read_forecasts, read_runs, read_standing
from waitlist_adapters.sql.schema import Schema

_MAY_INSERT = (
    "SELECT current_setting('transaction_read_only') = 'off' "
    "AND has_table_privilege('waitlist_ledger', 'INSERT')"
)


_P = ParamSpec("_P")
_R = TypeVar("_R")


def _reading(
    read: Callable[Concatenate[sa.Connection, _P], _R],
) -> Callable[Concatenate["SqlStore", _P], _R]:
    """The method that calls a function of a connection, within a transaction that only reads."""

    def method(self: "SqlStore", /, *given: _P.args, **named: _P.kwargs) -> _R:
        with self.schema.reading() as connection:
            return read(connection, *given, **named)

    return method


@attrs.frozen
class SqlStore:
    schema: Schema
    stamp: Callable[[], Stamp]

    listed_after = _reading(history.listed_after)
    latest_lab = _reading(history.latest_lab)
    batches = _reading(history.read_batches)
    history_as_known = _reading(history.read_as_known)
    history = _reading(history.read_history)
    events = _reading(events.standing)
    notes = _reading(read_notes)
    held = _reading(held.read_held)
    find = _reading(lookup.find)
    find_patient = _reading(lookup.find_patient)
    model = _reading(models.read_model)
    model_hash = _reading(models.read_hash)
    current_model_id = _reading(models.current_id)
    activations = _reading(models.read_activations)
    models = _reading(models.read_entries)
    meetings = _reading(meetings.read_meetings)
    runs = _reading(read_runs)
    forecasts = _reading(read_forecasts)
    latest_forecasts = _reading(read_standing)

    @property
    def writable(self) -> bool:
        with self.schema.reading() as connection:
            if connection.dialect.name == "postgresql":
                return bool(connection.exec_driver_sql(_MAY_INSERT).scalar())
            driver = driver_of(connection)
            try:
                driver.execute(f"DELETE FROM {tables.VERSION_TABLE} WHERE 0")
            except sqlite3.OperationalError as error:  # a busy database is still writable
                return not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN"))
            return True

    @property
    def author(self) -> str:
        return self.stamp().by

    def by(self, author: str | None) -> Self:
        if author is None:
            return self
        return attrs.evolve(self, stamp=lambda: attrs.evolve(self.stamp(), by=author))

    def require(self) -> None:
        with self.schema.reading():
            pass

    @contextmanager
    def together(self, *, create: bool = True) -> Iterator[None]:
        with self.schema.writing(create=create):
            yield

    def contract(self, source: str, version: int | None = None) -> Contract:
        if not self.schema.exists():
            return Contract()
        with self.schema.reading() as connection:
            return contracts.read_contract(connection, source, version)

    @contextmanager
    def facts(self, *, dry_run: bool = False) -> Iterator[Facts]:
        if dry_run and not self.schema.exists():
            with closing(Database.at(":memory:")) as empty, Schema(empty).writing() as connection:
                yield SqlFacts(connection, self.stamp)
        else:
            with self.schema.reading() if dry_run else self.schema.writing() as connection:
                yield SqlFacts(connection, self.stamp)

    def versions(self, key: int) -> tuple[Table, Table, Table]:
        with self.schema.reading() as connection:
            return (
                history.versions(connection, tables.listing_facts, np.array([key])),
                history.versions(connection, tables.updates, np.array([key])),
                events.versions(connection, np.array([key])),
            )

    def last_batch(self, stored_by: datetime | None = None) -> int:
        with self.schema.reading() as connection:
            return chain.last_number(connection, tables.BATCH, stored_by)

    def add_model(self, saved: SavedModel, *, current: bool = True) -> int:
        with self.schema.writing() as connection:
            number = models.add_model(connection, saved, self.stamp())
            if current:
                models.make_current(connection, number, self.stamp())
            return number

    def make_current(self, model_id: int) -> None:
        with self.schema.writing(create=False) as connection:
            models.make_current(connection, model_id, self.stamp())

    def add_run(self, run: NewRun) -> RunEntry:
        with self.schema.writing() as connection:
            return add_run(connection, run, self.stamp())

    def add_meeting(self, run_id: int, rules: Mapping[str, Any]) -> Meeting:
        with self.schema.writing(create=False) as connection:
            return meetings.add_meeting(connection, run_id, rules, self.stamp())

    def erase(self, keys: Ints) -> Erasure:
        from waitlist_adapters.sql import erasure

        self.schema.database.require_no_transaction()
        with self.schema.writing() as connection:
            done = erasure.erase(connection, keys, self.stamp())
        try:
            self.scrub()
        except StoreError as error:
            raise StoreError(
                f"The patient is erased, but traces remain on disk. {error} "
                "Then run: waitlist db scrub"
            ) from None
        return done

    def readmit(self, identifier: str, source: str | None = None) -> None:
        with self.schema.writing(create=False) as connection:
            barring.readmit(connection, source, identifier, self.stamp())

    def scrub(self) -> None:
        from waitlist_adapters.sql.scrubbing import scrub

        self.schema.require()
        scrub(self.schema.database)

    def verify(self, head: str | None = None, *, contents: bool = True) -> Verification:
        from waitlist_adapters.sql.verify import verify

        with self.schema.reading(still=True) as connection:
            return verify(connection, head, contents=contents)

    def upgrade(self) -> tuple[str | None, str]:
        return self.schema.upgrade(self.stamp)

    def backup(self, path: Path) -> None:
        from waitlist_adapters.sql import copying

        copying.back_up(self.schema, path)

    def restore(self, path: Path) -> None:
        from waitlist_adapters.sql import copying

        copying.restore(path, self.schema, self.stamp)

    def close(self) -> None:
        self.schema.database.close()
