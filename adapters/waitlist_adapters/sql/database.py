"""Connections and transactions. Writers take turns, so entry numbers follow commit order."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import attrs
import sqlalchemy as sa

from waitlist.domain.errors import MissingExtra, StoreError
from waitlist_adapters.sql.faults import explained

Location = str | os.PathLike[str] | sa.URL | sa.Engine

DEFAULT_LOCK_TIMEOUT = 60.0
_WRITER_LOCK = int.from_bytes(b"waitlist")


@attrs.frozen
class Database:
    engine: sa.Engine
    #: How messages refer to it. It holds no password.
    name: str
    #: The SQLite file, if it is ours to create.
    file: Path | None = None
    owned: bool = True
    #: Seconds to wait for another writer.
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT

    @classmethod
    def at(cls, location: Location, lock_timeout: float = DEFAULT_LOCK_TIMEOUT) -> Self:
        """Prepare to use a path, a URL or a host's engine. Nothing is opened yet."""
        url = location.url if isinstance(location, sa.Engine) else _url(location)
        if url.get_backend_name() not in ("sqlite", "postgresql"):
            raise StoreError(f"{url.drivername} is not supported; use SQLite or PostgreSQL")
        name = _name(url)
        if isinstance(location, sa.Engine):
            return cls(location, name, owned=False, lock_timeout=lock_timeout)
        if url.get_backend_name() == "postgresql":
            return cls(_postgresql_engine(url), name, lock_timeout=lock_timeout)
        file = None if name == ":memory:" else Path(name).expanduser().absolute()
        return cls(_sqlite_engine(file), name, file, lock_timeout=lock_timeout)

    @property
    def is_absent(self) -> bool:
        return self.file is not None and not self.file.exists()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A transaction that sees the database as it was at one moment."""
        with self._transaction(writes=False) as connection:
            yield connection

    @contextmanager
    def locked(self) -> Iterator[sa.Connection]:
        """A transaction that no other writer overlaps. It creates the file if there is none."""
        if self.file and self.is_absent:
            with explained(self.name, self.engine):
                self.file.touch(mode=0o600)
        with self._transaction(writes=True) as connection:
            yield connection

    @contextmanager
    def autocommit(self) -> Iterator[sa.Connection]:
        """A connection for the maintenance statements that refuse to run in a transaction."""
        with (
            explained(self.name, self.engine),
            self.engine.connect() as connection,
            self._patient(connection),
        ):
            yield connection.execution_options(isolation_level="AUTOCOMMIT")

    def close(self) -> None:
        if self.owned:
            self.engine.dispose()

    @contextmanager
    def _transaction(self, *, writes: bool) -> Iterator[sa.Connection]:
        with (
            explained(self.name, self.engine),
            self.engine.connect() as connection,
            self._patient(connection),
        ):
            sqlite = connection.dialect.name == "sqlite"
            begin = self._begin_sqlite if sqlite else self._begin_postgresql
            with begin(connection, writes):
                yield connection

    def _begin_sqlite(self, connection: sa.Connection, writes: bool) -> sa.RootTransaction:
        driver = driver_of(connection)
        hosts_own = driver.in_transaction
        transaction = connection.begin()
        if hosts_own:
            return transaction
        if driver.in_transaction:  # a host's "begin" hook opened one, without the write lock
            driver.execute("ROLLBACK")
        if writes and self.file and not self.file.stat().st_size:
            with suppress(sqlite3.OperationalError):  # another process is setting it up
                driver.execute("PRAGMA journal_mode = WAL")
        driver.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        return transaction

    def _begin_postgresql(self, connection: sa.Connection, writes: bool) -> sa.RootTransaction:
        # A writer must see what was committed while it waited, so it takes no early snapshot.
        level = "READ COMMITTED" if writes else "REPEATABLE READ"
        transaction = connection.execution_options(isolation_level=level).begin()
        # Compiling these simple queries takes longer than it saves.
        settings = f"SET LOCAL lock_timeout = {self._milliseconds}; SET LOCAL jit = off"
        connection.exec_driver_sql(settings)
        if writes:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
        return transaction

    @contextmanager
    def _patient(self, connection: sa.Connection) -> Iterator[None]:
        """Make SQLite wait for locks, and afterwards give a host its own setting back."""
        if connection.dialect.name != "sqlite":
            yield
            return
        driver = driver_of(connection)
        (before,) = driver.execute("PRAGMA busy_timeout").fetchone()
        driver.execute(f"PRAGMA busy_timeout = {self._milliseconds}")
        try:
            yield
        finally:
            with suppress(sqlite3.Error):
                driver.execute(f"PRAGMA busy_timeout = {before}")

    @property
    def _milliseconds(self) -> int:
        return max(1, round(self.lock_timeout * 1000))


def driver_of(connection: sa.Connection) -> Any:
    """The sqlite3 or psycopg connection underneath."""
    return connection.connection.driver_connection


def _url(location: str | os.PathLike[str] | sa.URL) -> sa.URL:
    if isinstance(location, sa.URL):
        return location
    text = os.fspath(location)
    if not text:
        raise StoreError("the database location is empty; give a path or a URL")
    if "://" not in text:
        return sa.URL.create("sqlite", database=text)
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise StoreError("the database URL is malformed; use postgresql://user@host/name") from None
    if "@" in (url.host or "") + (url.database or "") and url.username:
        raise StoreError('write "@" in the database password as %40')
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def _name(url: sa.URL) -> str:
    if url.get_backend_name() == "sqlite":
        return url.database or ":memory:"
    return url.set(query={}).render_as_string(hide_password=True)


def _sqlite_engine(file: Path | None) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        address = f"{file.as_uri()}?mode=rw" if file else ":memory:"
        return sqlite3.connect(address, uri=True, check_same_thread=False)

    # Memory is private to its one connection, which threads then take in turn.
    size = {"max_overflow": -1} if file else {"pool_size": 1, "max_overflow": 0}
    return sa.create_engine(
        "sqlite://", creator=connect, poolclass=sa.QueuePool, hide_parameters=True, **size
    )


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, max_overflow=-1)
    except ImportError:
        raise MissingExtra("PostgreSQL", "postgres") from None
    except sa.exc.ArgumentError:
        raise StoreError(f"{url.drivername} is not a known driver; use postgresql://") from None
