"""From a path or a URL to an engine of our own."""

import os
import sqlite3
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import sqlalchemy as sa

from waitlist.domain.errors import MissingExtra, StoreError

_DRIVERS = ("sqlite+pysqlite", "postgresql+psycopg", "postgresql+psycopg2")


def url_of(location: str | os.PathLike[str] | sa.URL) -> sa.URL:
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


def require_supported(url: sa.URL, *, is_async: bool = False) -> None:
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise StoreError(f"{url.drivername} is not supported; use SQLite or PostgreSQL")
    if is_async or f"{url.get_backend_name()}+{url.get_driver_name()}" not in _DRIVERS:
        raise StoreError(
            f"the {'async ' * is_async}driver {url.get_driver_name()} is not supported; "
            "use sqlite3, psycopg or psycopg2, without asyncio"
        )


def name_of(url: sa.URL) -> str:
    """How messages refer to a database. It holds no password."""
    if url.get_backend_name() == "sqlite":
        return url.database or ":memory:"
    return url.set(query={}).render_as_string(hide_password=True)


def file_of(url: sa.URL) -> Path | None:
    """The file that a SQLite URL names, plainly or as a `file:` URI."""
    if url.get_backend_name() != "sqlite" or url.query.get("mode") == "memory":
        return None
    path = url.database or ""
    if path.startswith("file:"):
        uri = urlsplit(path)
        host = "" if uri.netloc in ("", "localhost") else f"\\\\{uri.netloc}"
        path = host + url2pathname(uri.path)
    if path in ("", ":memory:"):
        return None
    file = Path(path).expanduser().absolute()
    if path.startswith("\\\\") or file.drive.startswith("\\\\"):
        raise StoreError(
            f"{path} is a network path, where SQLite can lose writes; "
            "use a local disk, or PostgreSQL"
        )
    return file


def asks_to_only_read(url: sa.URL) -> bool:
    return url.query.get("mode") == "ro" or url.query.get("immutable") in ("1", "true")


def is_writable(file: Path) -> bool:
    """SQLite keeps its log beside the file, so it writes to the folder too."""
    as_run = os.access in os.supports_effective_ids
    return all(os.access(path, os.W_OK, effective_ids=as_run) for path in (file, file.parent))


def sqlite_engine(file: Path | None, how: str, timeout: float, *, pooled: bool = True) -> sa.Engine:
    def connect() -> Any:
        address = f"{file.as_uri()}?{how}" if file else ":memory:"
        return sqlite3.connect(address, timeout=timeout, uri=True, check_same_thread=False)

    pool: sa.Pool
    if not file:
        pool = sa.StaticPool(connect)  # memory is private to its one connection
    else:
        pool = sa.QueuePool(connect, max_overflow=-1) if pooled else sa.NullPool(connect)
    return sa.create_engine("sqlite://", pool=pool, hide_parameters=True)


def postgresql_engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=True,
            max_overflow=-1,
            client_encoding="utf8",  # a SQL_ASCII database would otherwise answer in bytes
        )
    except ImportError:
        if url.get_driver_name() == "psycopg2":
            raise StoreError("psycopg2 is not installed; use postgresql://") from None
        raise MissingExtra("PostgreSQL", "postgres") from None
