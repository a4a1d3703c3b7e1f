"""Database failures as one clear message each, free of statements, values and passwords."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from waitlist.domain.errors import ReadOnlyStore, StoreError

READ_ONLY_FILE = "is read-only; check the permissions of the database and of its folder"
READ_ONLY_SERVER = "is read-only; connect to a server that accepts writes"
FORKED = (
    "was open when this process was forked, so it cannot be used safely; close every connection "
    "to it before forking, or start the process by spawning"
)
NO_CONNECTION = "has no free connection in the engine's pool; give connect the one that you hold"
ALWAYS_OPEN = "has one connection, always in a transaction; give connect a Connection or a Session"
IN_TRANSACTION = "cannot have its files rewritten within a transaction; connect by Engine or URL"
NO_ENCODING = 'has no text encoding; create the engine with client_encoding="utf8"'
_NO_RIGHT = "is read-only or closed to this role; grant it the right, or connect as another"
BUSY = "is locked by another writer; try again when it has finished"
_OVERTAKEN = "was changed by another writer during this transaction; roll it back and try again"
_FULL = "cannot grow: the disk is full; free some space and try again"
_DAMAGED = "is damaged or is not a waitlist database; restore it from a backup"
_LOST = "lost its connection; the work in progress was stored whole or not at all, so try again"
_UNFIT = "refused a value that it cannot hold, such as a character outside its encoding"

#: By the start of SQLite's error name or of PostgreSQL's SQLSTATE.
_EXPLANATIONS = {
    "SQLITE_BUSY_SNAPSHOT": _OVERTAKEN,
    "SQLITE_BUSY": BUSY,
    "SQLITE_LOCKED": BUSY,
    "SQLITE_FULL": _FULL,
    "SQLITE_IOERR": "cannot be read or written; check that the disk is sound and not full",
    "SQLITE_READONLY": READ_ONLY_FILE,
    "SQLITE_CANTOPEN": "cannot be opened; check the path, and the permissions of its folder",
    "SQLITE_CORRUPT": _DAMAGED,
    "SQLITE_NOTADB": _DAMAGED,
    "55P03": BUSY,
    "53100": _FULL,
    "25006": READ_ONLY_SERVER,
    "25P02": "is in a transaction that has already failed; roll it back first",
    "42501": _NO_RIGHT,
    "23505": _OVERTAKEN,  # an entry's number, chosen from a host's older snapshot, is taken
    "40": _OVERTAKEN,
    "XX": _DAMAGED,
    "08": _LOST,
    "57P": _LOST,
    "22": _UNFIT,
}


def refusal(name: str, explanation: str) -> StoreError:
    read_only = explanation in (READ_ONLY_FILE, READ_ONLY_SERVER, _NO_RIGHT)
    return (ReadOnlyStore if read_only else StoreError)(f"The database {name} {explanation}.")


@contextmanager
def explained(name: str, engine: sa.Engine) -> Iterator[None]:
    """Turn whatever the database called `name` raises into a `StoreError`."""
    try:
        yield
    except UnicodeEncodeError:
        raise refusal(name, _UNFIT) from None
    except (sa.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        raise refusal(name, _explanation(error)) from None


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
    return f"cannot be used: {first_line.rstrip('.')}"
