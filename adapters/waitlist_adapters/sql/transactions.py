"""Transactions on each kind of database: our own, or a savepoint within a host's.

Writers take turns, so entry numbers follow commit order. Statements go straight to the driver,
because SQLAlchemy cannot know that a transaction on a borrowed connection is not its own.
"""

import enum
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import Any, ClassVar

import attrs
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist_adapters import forks
from waitlist_adapters.sql import faults
from waitlist_adapters.sql.tables import VERSION_TABLE


class Access(enum.Enum):
    READ = enum.auto()
    #: Nothing may be committed between its statements, whatever the host's isolation level.
    READ_STILL = enum.auto()
    WRITE = enum.auto()


@attrs.frozen
class Transactions(ABC):
    """The transactions of one sqlite3 or psycopg connection."""

    driver: Any
    name: str
    access: Access
    lock_timeout: float
    #: The schema to which a host's `schema_translate_map` sends tables.
    schema: str | None
    #: What is known of an engine that is our own, whose settings nobody else changes.
    known: dict[str, str] | None

    @property
    @abstractmethod
    def is_open(self) -> bool: ...

    @property
    def is_always_open(self) -> bool:
        return False

    @property
    def autocommits(self) -> bool:
        return self.driver.autocommit

    @abstractmethod
    def adjusted(self) -> AbstractContextManager[None]:
        """Set the driver up for our statements, and afterwards give a host its settings back."""

    @abstractmethod
    def begin(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """Begin a transaction of our own on an idle connection."""

    @abstractmethod
    def join(self) -> AbstractContextManager[None]:
        """Work within the host's transaction, beginning it if the driver has yet to."""

    def none(self) -> AbstractContextManager[None]:
        """Run each statement by itself."""
        return self._autocommit()

    @contextmanager
    def own(self, connection: sa.Connection) -> Iterator[None]:
        with self._autocommit():
            try:
                with self.begin(connection):
                    yield
                if self.is_open:  # the driver's own commit does nothing, or the host's is shielded
                    self.run("COMMIT")
            except BaseException:
                with suppress(Exception):
                    self.run("ROLLBACK")
                raise

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo only our part after a refusal, and free the locks that it took."""
        self.run("SAVEPOINT waitlist")
        undo = ("ROLLBACK TO waitlist", "RELEASE waitlist")
        try:
            yield
        except BaseException:
            with suppress(Exception):
                self.run(*undo)
            raise
        self.run(*(undo if self.access is Access.READ_STILL else undo[1:]))

    def run(self, *statements: str, values: Any = None) -> Any:
        """Give the first row of the last statement."""
        with closing(self.driver.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement, *([values] if values else []))
            return cursor.fetchone() if cursor.description else None

    def _autocommit(self) -> AbstractContextManager[None]:
        begins = getattr(self.driver, "autocommit", None) is False
        return self._set("autocommit", True) if begins else nullcontext()

    @contextmanager
    def _set(self, attribute: str, value: object) -> Iterator[None]:
        before = getattr(self.driver, attribute)
        setattr(self.driver, attribute, value)
        try:
            yield
        finally:
            with suppress(Exception):  # the connection was lost
                setattr(self.driver, attribute, before)

    @property
    def _milliseconds(self) -> int:
        return max(1, round(self.lock_timeout * 1000))


class Sqlite(Transactions):
    @property
    def is_open(self) -> bool:
        return self.driver.in_transaction

    @property
    def is_always_open(self) -> bool:
        return getattr(self.driver, "autocommit", None) is False  # Python 3.12 and later

    @property
    def autocommits(self) -> bool:
        return self.driver.isolation_level is None or getattr(self.driver, "autocommit", 0) is True

    @contextmanager
    def adjusted(self) -> Iterator[None]:
        if self.schema not in (None, "main"):
            raise StoreError(
                f"schema_translate_map names the attached database {self.schema}; "
                "connect to its own file instead"
            )
        with self._patient() if self.known is None else nullcontext():
            # The child believes that it holds its parent's locks, so that when the parent closes,
            # the log is deleted under it with every write since.
            inherited = forks.is_child() and forks.is_inherited(self.run("PRAGMA database_list")[2])
            if inherited and self.run("PRAGMA journal_mode")[0] == "wal":
                raise faults.refusal(self.name, faults.FORKED)
            yield

    @contextmanager
    def _patient(self) -> Iterator[None]:
        (before,) = self.run("PRAGMA busy_timeout")
        self.run(f"PRAGMA busy_timeout = {self._milliseconds}")
        try:
            yield
        finally:
            with suppress(sqlite3.Error):
                self.run(f"PRAGMA busy_timeout = {before}")

    @contextmanager
    def begin(self, connection: sa.Connection) -> Iterator[None]:
        with connection.begin():
            if self.is_open:  # a host's "begin" hook opened one, without the write lock
                self.run("ROLLBACK")
            self.run("BEGIN IMMEDIATE" if self.access is Access.WRITE else "BEGIN")
            yield

    @contextmanager
    def join(self) -> Iterator[None]:
        if self.is_open:
            with self.savepoint():
                if self.access is Access.WRITE:
                    self._take_write_lock()
                yield
        elif self.access is Access.WRITE:
            self.run("BEGIN IMMEDIATE")
            try:
                yield
            except BaseException:
                self.driver.rollback()  # it holds nothing of the host's
                raise
        else:
            with self.savepoint():
                yield

    def _take_write_lock(self) -> None:
        """SQLite waits for the lock only if the transaction has not yet read anything."""
        try:
            self.run(f"DELETE FROM {VERSION_TABLE} WHERE 0")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:  # anything but "no such table"
                raise


class Postgresql(Transactions):
    _LOCK = int.from_bytes(b"wait")
    _SETTINGS: ClassVar = {
        "jit": "off",  # compiling simple queries takes longer than it saves
        "extra_float_digits": "3",  # digests need every digit
        # A plan that is prepared on a new store must not go on scanning it as it grows.
        "enable_seqscan": "off",
        "enable_bitmapscan": "off",
        "enable_hashjoin": "off",
        "enable_mergejoin": "off",
        "plan_cache_mode": "force_generic_plan",
    }
    _NAMES = ("search_path", "lock_timeout", *_SETTINGS)
    _READ = (
        "SELECT current_schema(), current_setting('transaction_read_only'), "
        "current_setting('client_encoding'), "
    ) + ", ".join(f"current_setting('{name}')" for name in _NAMES)

    @property
    def is_open(self) -> bool:
        return self.driver.info.transaction_status != 0

    @contextmanager
    def adjusted(self) -> Iterator[None]:
        if forks.is_child() and forks.is_inherited(self.driver.fileno()):
            raise faults.refusal(self.name, faults.FORKED)
        plain: AbstractContextManager[None] = nullcontext()
        if hasattr(self.driver, "pgconn"):  # a ClientCursor cannot fetch binary results
            from psycopg import Cursor

            plain = self._set("cursor_factory", Cursor)
        with plain:
            yield

    @contextmanager
    def begin(self, connection: sa.Connection) -> Iterator[None]:
        # A writer must see what was committed while it waited, so it takes no early snapshot.
        level = "READ COMMITTED" if self.access is Access.WRITE else "REPEATABLE READ"
        only_reads = any(getattr(self.driver, flag, False) for flag in ("read_only", "readonly"))
        begin = f"BEGIN ISOLATION LEVEL {level}" + " READ ONLY" * only_reads
        lock = self._lock() if self.access is Access.WRITE else ""
        known = self.known is not None and self.known.get("settings")
        self.run(f"{begin}; {known}; {lock}" if known else begin)
        with connection.begin():
            if not known:
                settings, _ = self._settle(lock)
                if self.known is not None:
                    self.known["settings"] = settings
            yield

    @contextmanager
    def join(self) -> Iterator[None]:
        with self.savepoint():
            _, theirs = self._settle("" if self.access is Access.READ else self._lock())
            yield
            self.run(theirs)

    @contextmanager
    def none(self) -> Iterator[None]:
        with self._autocommit():
            current, _, _, theirs, *_ = self.run(self._READ)
            set_path = "SELECT set_config('search_path', %s, false)"
            self.run(set_path, values=[_only(self.schema or _first_schema(theirs, current))])
            try:
                yield
            finally:
                self.run(set_path, values=[theirs])

    def _settle(self, lock: str) -> tuple[str, str]:
        """Confine the transaction to one schema. Give statements of our settings and theirs."""
        current, read_only, encoding, *theirs = self.run(self._READ)
        if encoding in ("SQL_ASCII", b"SQL_ASCII"):
            raise faults.refusal(self.name, faults.NO_ENCODING)
        if self.access is Access.WRITE and read_only == "on":
            raise faults.refusal(self.name, faults.READ_ONLY_SERVER)
        schema = self.schema or _first_schema(theirs[0], current)
        ours = self._setting([_only(schema), str(self._milliseconds), *self._SETTINGS.values()])
        if schema != current and self.run(ours, "SELECT current_schema()")[0] != schema:
            raise faults.refusal(self.name, f"has no schema {schema} that this role may use")
        self.run(f"{ours}; {lock}")
        return ours, self._setting(theirs)

    def _lock(self) -> str:
        kind = "" if self.access is Access.WRITE else "_shared"
        return f"SELECT pg_advisory_xact_lock{kind}({self._LOCK}, hashtext(current_schema()))"

    def _setting(self, values: list[str]) -> str:
        pairs = zip(self._NAMES, values, strict=True)
        return "SELECT " + ", ".join(f"set_config('{n}', {_literal(v)}, true)" for n, v in pairs)


def _literal(text: str) -> str:
    """Statements that are sent together, to save round trips, can take no parameters."""
    return "E'{}'".format(text.replace("\\", "\\\\").replace("'", "''"))


def _only(schema: str) -> str:
    return '"{}", pg_temp'.format(schema.replace('"', '""'))


def _first_schema(search_path: str, current: str | None) -> str:
    """PostgreSQL passes over a schema that is missing, and so into another centre's tables."""
    first = search_path.partition(",")[0].strip()
    first = first[1:-1].replace('""', '"') if first.startswith('"') else first.lower()
    return (current or "public") if first in ("$user", "", "pg_catalog") else first
