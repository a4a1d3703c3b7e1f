"""The triggers that keep a table append-only. Migrations create them, and the audit checks them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

if TYPE_CHECKING:
    from alembic.operations import Operations

#: On PostgreSQL, whether each action's trigger fires once a statement or once a row.
LEVELS = {"UPDATE": "STATEMENT", "TRUNCATE": "STATEMENT", "DELETE": "ROW"}

_UNERASED = "NOT EXISTS (SELECT 1 FROM waitlist_erased WHERE key = OLD.key)"
_UNREDACTED = "NOT EXISTS (SELECT 1 FROM waitlist_redacted WHERE key = OLD.key AND entry = OLD.{})"


def _must_stay(entry: str) -> str:
    """Since format 0003 a row may also be redacted, if it has a column that names its `entry`."""
    return f"{_UNERASED} AND {_UNREDACTED.format(entry)}" if entry else _UNERASED


def sqlite_triggers(
    table: str, identities: Sequence[str], erasable: bool, entry: str = ""
) -> dict[str, str]:
    """Each trigger's statement by its name. Each of `identities` names the columns of a key."""
    # INSERT OR REPLACE deletes without firing delete triggers, so inserts are guarded too.
    same = [" AND ".join(f"{c} = NEW.{c}" for c in names.split()) for names in identities if names]
    replaces = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {match})" for match in same)
    stays = _must_stay(entry) if erasable else "1"
    conditions = {"UPDATE": "1", "DELETE": stays, "INSERT": replaces}
    return {
        f"{table}_{action.lower()}": (
            f"CREATE TRIGGER {table}_{action.lower()} BEFORE {action} ON {table} WHEN {condition} "
            f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        )
        for action, condition in conditions.items()
    }


def postgresql_function(table: str, erasable: bool, entry: str = "") -> str:
    """The body of the function that all of a table's triggers call."""
    return f"""
        BEGIN
            IF TG_OP <> 'DELETE' OR {_must_stay(entry) if erasable else "true"} THEN
                RAISE EXCEPTION '{table} is append-only';
            END IF;
            RETURN OLD;
        END """


def required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def create_guarded(
    op: "Operations",
    name: str,
    primary: str,
    *columns: sa.Column[Any],
    unique: str = "",
    erasable: bool = False,
    wide: bool = False,
) -> None:
    """Create a table whose rows never change, and leave only when an `erasable` one is erased.

    SQLite keeps a table in order of its key, unless its rows are `wide` and would overflow.
    """
    name = f"waitlist_{name}"
    keys = [
        sa.Column(k, sa.Integer, primary_key=True, autoincrement=False) for k in primary.split()
    ]
    op.create_table(name, *keys, *columns, sqlite_with_rowid=len(keys) == 1 or wide)
    if unique:
        op.create_index(f"{name}_unique", name, unique.split(), unique=True)
    if op.get_bind().dialect.name == "sqlite":
        for statement in sqlite_triggers(name, [primary, unique], erasable).values():
            op.execute(statement)
        return
    op.execute(
        f"CREATE OR REPLACE FUNCTION {name}_guard() RETURNS trigger LANGUAGE plpgsql "
        f"AS $${postgresql_function(name, erasable)}$$"
    )
    for action, level in LEVELS.items():
        op.execute(
            f"CREATE TRIGGER {name}_{action.lower()} BEFORE {action} ON {name} "
            f"FOR EACH {level} EXECUTE FUNCTION {name}_guard()"
        )
