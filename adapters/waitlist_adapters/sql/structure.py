"""Checking that the tables, views and triggers are as the migrations made them."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from waitlist_adapters.sql.tables import ERASABLE, entry_of, held, listings, metadata
from waitlist_migrations import audit_views, guards, views

_GUARDED = {name: table for name, table in metadata.tables.items() if table is not held}

#: The bits of `pg_trigger.tgtype`.
_BITS = {"STATEMENT": 0, "ROW": 1, "BEFORE": 2, "DELETE": 8, "UPDATE": 16, "TRUNCATE": 32}

_POSTGRESQL_TRIGGERS = sa.text(
    """
    SELECT t.tgname, t.tgtype, p.prosrc,
           t.tgenabled IN ('O', 'A') AND t.tgqual IS NULL AND t.tgattr = '' AND p.proconfig IS NULL
    FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
    WHERE t.tgrelid = to_regclass(:name) AND NOT t.tgisinternal
    """
)
_POSTGRESQL_DIVERSIONS = sa.text(
    """
    SELECT relrowsecurity OR EXISTS (SELECT 1 FROM pg_inherits WHERE inhparent = c.oid)
           OR EXISTS (SELECT 1 FROM pg_rewrite WHERE ev_class = c.oid AND rulename <> '_RETURN')
    FROM pg_class c WHERE oid = to_regclass(:name)
    """
)
_POSTGRESQL_UNLOGGED = sa.text(
    "SELECT relpersistence <> 'p' FROM pg_class WHERE oid = to_regclass(:name)"
)


def structural_problems(connection: sa.Connection) -> tuple[list[str], list[str]]:
    """What is wrong with the tables, and what with their settings, views and triggers."""
    inspector, dialect = sa.inspect(connection), connection.dialect
    tables = [
        f"the table {name} was altered or removed"
        for name, table in metadata.tables.items()
        if not inspector.has_table(name)
        or not {(c.name, _type(c.type, dialect)) for c in table.c}
        <= {(c["name"], _type(c["type"], dialect)) for c in inspector.get_columns(name)}
    ]
    if tables:
        return tables, []
    changed = _in_sqlite if dialect.name == "sqlite" else _in_postgresql
    problems = [f"the {what} was added, altered or removed" for what in changed(connection)]
    return [], problems + [
        f"the table {name} is UNLOGGED, so a crash would empty it"
        for name in metadata.tables
        if dialect.name == "postgresql" and connection.scalar(_POSTGRESQL_UNLOGGED, {"name": name})
    ]


def wrongly_typed(connection: sa.Connection) -> list[str]:
    """Values that reading would quietly convert, such as a key of 2.5, which SQLite allows."""
    problems = []
    for table in metadata.tables.values():
        tests = [_misfit(column, connection.dialect.name) for column in table.c]
        if wrong := " OR ".join(filter(None, tests)):
            found = connection.exec_driver_sql(f"SELECT 1 FROM {table.name} WHERE {wrong} LIMIT 1")
            problems += [f"{table.name} holds a value of the wrong type" for _ in found]
    return problems


def _misfit(column: sa.Column[Any], dialect: str) -> str | None:
    name, kind = f'"{column.name}"', type(column.type)
    if dialect == "postgresql":
        return f"{name} = 'NaN'" if kind is sa.Double else None
    if kind is sa.Boolean:
        return f"{name} NOT IN (0, 1)"
    if kind is sa.Date:
        return f"{name} IS NOT date({name}, '+0 days')"
    # SQLite sorts numbers before texts and texts before blobs. A column converts what it can.
    outside = {sa.Double: ">= ''", sa.Text: ">= x''", sa.LargeBinary: "< x''"}
    if kind in outside:
        return f"{name} {outside[kind]}"
    return f"typeof({name}) NOT IN ('integer', 'null')"


def _type(kind: Any, dialect: sa.Dialect) -> str:
    return "" if isinstance(kind, sa.types.NullType) else str(kind.compile(dialect))


def _views(dialect: str) -> dict[str, str]:
    return views.VIEWS | audit_views.views(dialect)


def _deletion(table: sa.Table) -> tuple[bool, str]:
    """Whether an erasure may delete a table's rows, and the entry by which it may redact them."""
    erasable = table in ERASABLE.values()
    return erasable, entry_of(table).name if erasable and table is not listings else ""


def _in_sqlite(connection: sa.Connection) -> Iterator[str]:
    queries = _views("sqlite")
    expected = {("view", name): f"CREATE VIEW {name} AS {query}" for name, query in queries.items()}
    for name, table in _GUARDED.items():
        keys = [table.primary_key.columns, *(i.columns for i in table.indexes if i.unique)]
        identities = [" ".join(column.name for column in key) for key in keys]
        triggers = guards.sqlite_triggers(name, identities, *_deletion(table))
        expected |= {("trigger", trigger): text for trigger, text in triggers.items()}
    query = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE type IN ('view', 'trigger')"
    found = {
        (kind, name): text
        for kind, name, on, text in connection.exec_driver_sql(query)
        if on.lower() in (*metadata.tables, *queries)
    }
    for key in sorted(expected.keys() | found.keys()):
        if expected.get(key, "").split() != found.get(key, "").split():
            yield " ".join(key)


def _in_postgresql(connection: sa.Connection) -> Iterator[str]:
    queries = _views("postgresql")
    for name in (*metadata.tables, *queries):
        expected = set()
        if name in _GUARDED:
            body = guards.postgresql_function(name, *_deletion(_GUARDED[name]))
            expected = {
                (f"{name}_{act.lower()}", _BITS["BEFORE"] + _BITS[act] + _BITS[level], body, True)
                for act, level in guards.LEVELS.items()
            }
        found = set(map(tuple, connection.execute(_POSTGRESQL_TRIGGERS, {"name": name})))
        yield from sorted({f"trigger {trigger}" for trigger, *_ in expected ^ found})
        if connection.scalar(_POSTGRESQL_DIVERSIONS, {"name": name}):
            yield f"rule, row policy or child table of {name}"
    for name, query in queries.items():
        stored = connection.scalar(sa.select(sa.func.pg_get_viewdef(sa.func.to_regclass(name))))
        try:
            with connection.begin_nested():
                same = stored and _meaning(connection, stored) == _meaning(connection, query)
        except sa.exc.ProgrammingError:  # it rests on a view that is gone
            same = False
        if not same:
            yield f"view {name}"


def _meaning(connection: sa.Connection, query: str) -> tuple[list[str], list[str]]:
    """The server rewords a view, each version in its own way; its plan and columns stay."""
    query = query.strip().removesuffix(";").replace("%", "%%")
    plan = connection.exec_driver_sql(f"EXPLAIN (VERBOSE, COSTS OFF) {query}").scalars().all()
    columns = connection.exec_driver_sql(f"SELECT * FROM ({query}) shown LIMIT 0").keys()
    return [line for line in plan if not line.startswith("Query Identifier")], list(columns)
