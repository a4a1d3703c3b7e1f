"""Database failures as one clear message each, free of statements, values and passwords."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from waitlist.domain.errors import StoreError

_BUSY = "is locked by another writer; try again when it has finished"
_FULL = "cannot grow: the disk is full; free some space and try again"
_READ_ONLY = "is read-only; check the permissions of the database and of its folder"
_DAMAGED = "is damaged or is not a waitlist database; restore it from a backup"
_LOST = "lost its connection; the work in progress was stored whole or not at all, so try again"

#: By the start of SQLite's error name or of PostgreSQL's SQLSTATE.
_EXPLANATIONS = {
    "SQLITE_BUSY": _BUSY,
    "SQLITE_LOCKED": _BUSY,
    "SQLITE_FULL": _FULL,
    "SQLITE_IOERR": "cannot be read or written; check that the disk is sound and not full",
    "SQLITE_READONLY": _READ_ONLY,
    "SQLITE_CANTOPEN": "cannot be opened; check the path, and the permissions of its folder",
    "SQLITE_CORRUPT": _DAMAGED,
    "SQLITE_NOTADB": _DAMAGED,
    "55P03": _BUSY,
    "53100": _FULL,
    "25006": "is read-only; connect to a server that accepts writes",
    "XX": _DAMAGED,
    "08": _LOST,
    "57P": _LOST,
    "22": "refused a value that it cannot hold, such as text with a NUL character",
}


@contextmanager
def explained(name: str, engine: sa.Engine) -> Iterator[None]:
    """Turn whatever the database called `name` raises into a `StoreError`."""
    try:
        yield
    except (sa.exc.DBAPIError, engine.dialect.loaded_dbapi.Error) as error:
        raise StoreError(f"The database {name} {_explanation(error)}.") from None


def _explanation(error: Exception) -> str:
    cause = getattr(error, "orig", error)
    code = next(
        filter(None, (getattr(cause, a, None) for a in ("sqlite_errorname", "sqlstate", "pgcode"))),
        "",
    )
    for start, explanation in _EXPLANATIONS.items():
        if code.startswith(start):
            return explanation
    if getattr(error, "connection_invalidated", False):
        return _LOST
    first_line = str(cause).strip().partition("\n")[0]  # later lines quote rows
    return f"cannot be used: {first_line}"
