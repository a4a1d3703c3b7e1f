"""A database, and connections to it: our own, or borrowed from a host program."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import attrs
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist_adapters import forks
from waitlist_adapters.sql import faults, forking, locations
from waitlist_adapters.sql.transactions import Access, Postgresql, Sqlite, Transactions

if TYPE_CHECKING:
    from sqlalchemy.orm import Session, scoped_session

    Host = sa.Connection | Session | scoped_session[Any]
    Location = str | os.PathLike[str] | sa.URL | sa.Engine | Host

DEFAULT_LOCK_TIMEOUT = 60.0
#: Four times SQLite's default, which writes a large import a quarter faster.
_PAGE_BYTES = 16_384

#: Each pool in use, and the process to which its connections belong.
_pools: "weakref.WeakKeyDictionary[sa.Pool, int]" = weakref.WeakKeyDictionary()
_compiled: "sa.util.LRUCache[Any, Any]" = sa.util.LRUCache(500)


@attrs.frozen
class Database:
    engine: sa.Engine
    #: How messages refer to it. It holds no password.
    name: str
    #: Seconds to wait for another writer.
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT
    #: The SQLite file, if it is ours to create.
    file: Path | None = None
    owned: bool = True
    #: The connection or session whose transaction all work joins.
    host: "Host | None" = None
    #: What need not be asked again of a database that we opened ourselves.
    known: dict[str, str] = attrs.field(init=False, factory=dict)
    _process: int = attrs.field(init=False, factory=os.getpid)
    #: The write that each thread has in progress.
    _writing: threading.local = attrs.field(init=False, factory=threading.local)
    _queue: threading.Lock = attrs.field(init=False, factory=threading.Lock)

    def __attrs_post_init__(self) -> None:
        self._adopt_pool()

    @classmethod
    def at(cls, location: "Location", lock_timeout: float = DEFAULT_LOCK_TIMEOUT) -> Self:
        """Prepare to use a path, a URL, or a host's engine, connection or session."""
        if not isinstance(location, str | os.PathLike | sa.URL):
            engine = _engine_of(location)
            locations.require_supported(engine.url, is_async=engine.dialect.is_async)
            host = None if isinstance(location, sa.Engine) else location
            return cls(engine, locations.name_of(engine.url), lock_timeout, owned=False, host=host)
        url = locations.url_of(location)
        locations.require_supported(url)
        if url.get_backend_name() == "postgresql":
            return cls(locations.postgresql_engine(url), locations.name_of(url), lock_timeout)
        file, how = locations.file_of(url), "ro" if locations.asks_to_only_read(url) else "rw"
        engine = locations.sqlite_engine(file, f"mode={how}", lock_timeout)
        return cls(engine, locations.name_of(url), lock_timeout, file)

    @property
    def is_absent(self) -> bool:
        return self.file is not None and not self.file.exists()

    @property
    def in_write(self) -> bool:
        """Whether this thread is within `locked`."""
        return hasattr(self._writing, "connection")

    @contextmanager
    def snapshot(self, *, still: bool = False) -> Iterator[sa.Connection]:
        """A transaction that sees the database as it was at one moment.

        A host's transaction at READ COMMITTED does so only if `still`, which makes writers wait.
        """
        if self.in_write:
            yield self._writing.connection
        else:
            with self._transaction(Access.READ_STILL if still else Access.READ) as connection:
                yield connection

    @contextmanager
    def locked(self) -> Iterator[sa.Connection]:
        """A transaction that no other writer overlaps. This thread's work meanwhile joins it."""
        if self.in_write:
            connection = self._writing.connection
            with self._explained(), self._transactions(connection, Access.WRITE).savepoint():
                yield connection
            return
        with self._transaction(Access.WRITE) as connection:
            self._writing.connection = connection
            try:
                yield connection
            finally:
                del self._writing.connection

    @contextmanager
    def autocommit(self) -> Iterator[sa.Connection]:
        """A connection for the maintenance statements that refuse to run in a transaction."""
        with self._connection(Access.WRITE) as (connection, transactions, joins):
            if joins or self.in_write:
                raise faults.refusal(self.name, faults.IN_TRANSACTION)
            with self._borrow(connection.connection) as unhooked, transactions.none():
                yield unhooked

    def require_no_transaction(self) -> None:
        """Refuse, before it begins, work that must end with `autocommit`."""
        with self.autocommit():
            pass

    def close(self) -> None:
        if self.owned:
            self._adopt_pool()
            with self._unforked():
                self.engine.dispose()

    @contextmanager
    def _transaction(self, access: Access) -> Iterator[sa.Connection]:
        with self._connection(access) as (connection, transactions, joins):
            if not joins:
                with transactions.own(connection):
                    yield connection
                return
            held_hosts_work = transactions.is_open
            try:
                with transactions.join(), connection.begin():
                    yield connection
            finally:
                # SQLite may meet a full disk by ending the whole transaction: let no commit follow.
                if self.host is not None and held_hosts_work and not transactions.is_open:
                    self._hosts_connection().invalidate()

    @contextmanager
    def _connection(self, access: Access) -> Iterator[tuple[sa.Connection, Transactions, bool]]:
        """A connection, its transactions, and whether the host's is the one to work in."""
        with self._explained(), self._unforked(), self._open(access) as connection:
            transactions = self._transactions(connection, access)
            with transactions.adjusted():
                if isinstance(connection.connection.dbapi_connection, _Shielded):
                    if self.host is None and transactions.is_always_open:
                        raise faults.refusal(self.name, faults.ALWAYS_OPEN)
                    joins = transactions.is_open or (
                        self.host is not None and not transactions.autocommits
                    )
                else:
                    joins = False
                    transactions.driver.commit()  # whatever a host's "connect" hook began
                try:
                    yield connection, transactions, joins
                finally:
                    # SQLAlchemy did not see the driver fail, and would log its own failed rollback.
                    if getattr(transactions.driver, "closed", False) and not connection.invalidated:
                        connection.invalidate()

    def _open(self, access: Access) -> AbstractContextManager[sa.Connection]:
        self._adopt_pool()
        pool, forked = self.engine.pool, self._process != os.getpid()
        if self.host is not None:
            if forked and not callable(self.host):  # a scoped_session may have begun afresh
                raise faults.refusal(self.name, faults.FORKED)
            return self._borrow(self._hosts_connection().connection)
        if self.file:
            return self._open_file(self.file, access)
        if not isinstance(pool, sa.StaticPool | sa.SingletonThreadPool):
            return self._check_out()
        if forked and access is Access.WRITE and self.engine.name == "sqlite":
            raise faults.refusal(self.name, faults.FORKED)
        # These pools hand everyone one connection, and would roll it back when we gave it up.
        if isinstance(pool, sa.StaticPool) and pool.connection.dbapi_connection:
            return self._borrow(pool.connection)
        return self._share()

    def _adopt_pool(self) -> None:
        """A child must neither use nor close the sockets that it shares with its parent."""
        engine = self.engine
        if _pools.get(engine.pool) != os.getpid():
            if forks.is_child() and engine.name == "postgresql":
                engine.dispose(close=False)
            _pools[engine.pool] = os.getpid()
            if isinstance(engine.pool, sa.QueuePool) and (
                self.file or locations.file_of(engine.url)
            ):
                forking.file_pools.add(engine.pool)

    def _check_out(self) -> sa.Connection:
        try:
            return self.engine.connect().execution_options(schema_translate_map=None)
        except (sa.exc.TimeoutError, AssertionError):
            raise faults.refusal(self.name, faults.NO_CONNECTION) from None
        except TypeError:  # SQLAlchemy cannot read the server's version from bytes
            raise faults.refusal(self.name, faults.NO_ENCODING) from None

    @contextmanager
    def _open_file(self, file: Path, access: Access) -> Iterator[sa.Connection]:
        if access is Access.WRITE and not file.exists():
            with suppress(OSError):  # opening it then says so
                file.touch(mode=0o600)
        if locations.is_writable(file) or not file.exists():
            turn = self._turn() if access is Access.WRITE else nullcontext()
            with turn, self.engine.connect() as connection:
                if access is Access.WRITE and not file.stat().st_size:
                    with suppress(sqlite3.OperationalError):  # another process is setting it up
                        driver_of(connection).execute(f"PRAGMA page_size = {_PAGE_BYTES}")
                        driver_of(connection).execute("PRAGMA journal_mode = WAL")
                yield connection
            return
        if access is Access.WRITE:
            raise faults.refusal(self.name, faults.READ_ONLY_FILE)
        # With no log beside it, SQLite would need to make one, which its owner could not write.
        logged = any(Path(f"{file}-{log}").exists() for log in ("wal", "journal"))
        before = file.stat().st_mtime_ns
        how = "mode=ro" if logged else "immutable=1"
        with locations.sqlite_engine(
            file, how, self.lock_timeout, pooled=False
        ).connect() as connection:
            yield connection
        if not logged and file.stat().st_mtime_ns != before:
            raise faults.refusal(self.name, "changed while it was being read; try again")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Our own threads queue here, as SQLite would have them poll, and let some starve."""
        if not self._queue.acquire(timeout=self.lock_timeout):
            raise faults.refusal(self.name, faults.BUSY)
        try:
            yield
        finally:
            self._queue.release()

    @contextmanager
    def _share(self) -> Iterator[sa.Connection]:
        pooled = self.engine.raw_connection()  # counted, so that only the last to close resets it
        try:
            with self._borrow(pooled) as connection:
                yield connection
        finally:
            pooled.close()

    @contextmanager
    def _borrow(self, pooled: sa.pool.ManagesConnection) -> Iterator[sa.Connection]:
        """Use another's connection, apart from its engine's events, options and logging."""
        shielded: Any = _Shielded(pooled.dbapi_connection)
        guest = sa.Engine(
            sa.NullPool(lambda: shielded),
            self.engine.dialect,
            self.engine.url,
            hide_parameters=True,
            execution_options={"compiled_cache": _compiled},
        )
        turn = pooled.info.setdefault("waitlist_turn", threading.RLock())
        with turn, guest.connect() as connection:
            yield connection

    def _hosts_connection(self) -> sa.Connection:
        """In a transaction, so that the host's `commit` reaches the database."""
        assert self.host is not None
        connection = self.host if isinstance(self.host, sa.Connection) else self.host.connection()
        if not connection.in_transaction():
            connection.begin()
        return connection

    def _transactions(self, connection: sa.Connection, access: Access) -> Transactions:
        given = self.engine if self.host is None else self._hosts_connection()
        schemas = given.get_execution_options().get("schema_translate_map") or {}
        kind = Sqlite if self.engine.name == "sqlite" else Postgresql
        driver, known = driver_of(connection), self.known if self.owned else None
        return kind(driver, self.name, access, self.lock_timeout, schemas.get(None), known)

    def _explained(self) -> AbstractContextManager[None]:
        return faults.explained(self.name, self.engine)

    def _unforked(self) -> AbstractContextManager[None]:
        return forking.no_fork() if self.engine.name == "sqlite" else nullcontext()


@attrs.frozen
class _Shielded:
    """A driver's connection whose transaction SQLAlchemy cannot end."""

    driver: Any

    def commit(self) -> None: ...

    rollback = close = commit

    def __getattr__(self, name: str) -> Any:
        return getattr(self.driver, name)


def driver_of(connection: sa.Connection) -> Any:
    """The sqlite3 or psycopg connection underneath."""
    driver = connection.connection.driver_connection
    while isinstance(driver, _Shielded):
        driver = driver.driver
    return driver


def _engine_of(given: object) -> sa.Engine:
    if isinstance(given, sa.Engine | sa.Connection):
        return given.engine
    from sqlalchemy.orm import Session, scoped_session

    if not isinstance(given, Session | scoped_session):
        raise StoreError(
            f"cannot connect through a {type(given).__name__}; "
            "give a path, a URL, or a SQLAlchemy Engine, Connection or Session"
        )
    try:
        return given.get_bind().engine
    except sa.exc.UnboundExecutionError:
        raise StoreError("the Session has no single engine; give its connection(...)") from None
