"""Recomputing every hash of the record, and checking the tables, views and triggers."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist.domain.ledger import Verification
from waitlist.domain.table import Table
from waitlist.domain.versions.precedence import differ
from waitlist_adapters.sql import bulk, compact_runs, digests
from waitlist_adapters.sql.packing import pack, unpack
from waitlist_adapters.sql.tables import (
    ENTRY_KINDS,
    ERASABLE,
    RUN,
    Day,
    EntryKind,
    chances,
    erased,
    forecasts,
    ledger,
    listings,
    metadata,
)
from waitlist_migrations import guards
from waitlist_migrations.views import VIEWS

_UNREADABLE = (StoreError, ValueError, TypeError, AttributeError, OverflowError, IndexError)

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


def verify(connection: sa.Connection, head: str | None) -> Verification:
    tables, guards = structural_problems(connection)
    if unreadable := tables or wrongly_typed(connection):
        return Verification(0, digests.GENESIS, (*unreadable, *guards))

    entries = connection.execute(sa.select(ledger).order_by(ledger.c.position)).mappings().all()
    problems = []
    hashes = [digests.GENESIS]
    for entry in entries:
        if entry["hash"] != digests.link(hashes[-1], dict(entry)):
            problems.append(f"the chain breaks at {entry['kind']} {entry['number']}")
        hashes.append(entry["hash"])
    if head is not None and head.strip().lower() not in hashes:
        problems.append("the chain does not pass through the given head: entries were removed")

    known = bulk.read(connection, sa.select(listings.c.key, listings.c.salt))
    salts = dict(zip(known["key"].tolist(), known["salt"], strict=True))
    for kind in ENTRY_KINDS:
        recorded = {e["number"]: e["digest"] for e in entries if e["kind"] == kind.name}
        try:
            actual = dict(_digests(connection, kind, salts))
        except _UNREADABLE:
            problems.append(f"a stored {kind.name} was altered, and can no longer be read")
            continue
        for number in sorted(recorded.keys() | actual.keys()):
            if number not in recorded:
                problems.append(f"{kind.name} {number} has rows but is not in the ledger")
            elif recorded[number] != actual.get(number):
                problems.append(f"{kind.name} {number} was altered after it was stored")
    return Verification(len(entries), hashes[-1], (*problems, *guards))


def _digests(
    connection: sa.Connection, kind: EntryKind, salts: dict[int, str]
) -> Iterator[tuple[int, str]]:
    """The digest of each entry of a kind, as its rows now stand."""
    parts: dict[int, dict[str, Any]] = defaultdict(lambda: defaultdict(sha256))
    for table, leaf in _leaves(connection, kind, salts):
        parts[leaf.entry][table.name].update(leaf.digest)
    for header in connection.execute(sa.select(kind.header)).mappings():
        hashes = {name: part.digest() for name, part in parts.pop(header["id"], {}).items()}
        yield header["id"], digests.entry_digest(dict(header), hashes)
    yield from ((number, "no header") for number in parts)
    if kind is RUN:
        yield from ((number, "a stray") for number in connection.scalars(compact_runs.STRAYS))


def _leaves(
    connection: sa.Connection, kind: EntryKind, salts: dict[int, str]
) -> Iterator[tuple[sa.Table, digests.Leaf]]:
    """The leaves of each table and entry in key order, with the erased ones put back."""
    gone: dict[tuple[sa.Table, int], list[digests.Leaf]] = defaultdict(list)
    for row in connection.execute(sa.select(erased).order_by(erased.c.key.desc())):
        if (table := ERASABLE.get(row.part)) in kind.parts:
            gone[table, row.entry].append(
                digests.Leaf(row.entry, row.key, bytes.fromhex(row.digest))
            )

    for table, rows in _rows(connection, kind):
        for leaf in digests.leaves(table, rows, rows[kind.name], salts):
            waiting = gone.get((table, leaf.entry))
            while waiting and waiting[-1].key < leaf.key:
                yield table, waiting.pop()
            yield table, leaf
    for (table, _), waiting in gone.items():
        yield from ((table, leaf) for leaf in reversed(waiting))


def _rows(connection: sa.Connection, kind: EntryKind) -> Iterator[tuple[sa.Table, Table]]:
    """Every row of a kind's parts, in pieces, as it is hashed."""
    if kind is RUN:
        for low, high in bulk.pieces(connection, forecasts):
            own, _ = compact_runs.queries(forecasts.c.run.between(low, high))
            later = sa.select(chances).where(chances.c.run.between(low, high))
            yield from compact_runs.read_parts(connection, (own, later)).items()
        return
    for table in kind.parts:
        for stored in bulk.scan(connection, table):
            rows = unpack(stored, table)
            if rows is not stored and differ(pack(rows, table), stored, stored.names).any():
                raise ValueError("not as it would have been packed")
            yield table, rows


def structural_problems(connection: sa.Connection) -> tuple[list[str], list[str]]:
    """What is wrong with the tables, and what with the views and triggers."""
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
    return [], [f"the {what} was added, altered or removed" for what in changed(connection)]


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
    stored = {sa.Integer: "integer", Day: "integer", sa.Double: "real", sa.Text: "text"}
    return f"typeof({name}) NOT IN ('{stored.get(kind, 'blob')}', 'null')"


def _type(kind: Any, dialect: sa.Dialect) -> str:
    return "" if isinstance(kind, sa.types.NullType) else str(kind.compile(dialect))


def _in_sqlite(connection: sa.Connection) -> Iterator[str]:
    expected = {("view", name): f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()}
    for name, table in metadata.tables.items():
        keys = [table.primary_key.columns, *(i.columns for i in table.indexes if i.unique)]
        identities = [" ".join(column.name for column in key) for key in keys]
        triggers = guards.sqlite_triggers(name, identities, table in ERASABLE.values())
        expected |= {("trigger", trigger): text for trigger, text in triggers.items()}
    query = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE type IN ('view', 'trigger')"
    found = {
        (kind, name): text
        for kind, name, on, text in connection.exec_driver_sql(query)
        if on.lower() in (*metadata.tables, *VIEWS)
    }
    for key in sorted(expected.keys() | found.keys()):
        if expected.get(key, "").split() != found.get(key, "").split():
            yield " ".join(key)


def _in_postgresql(connection: sa.Connection) -> Iterator[str]:
    for name in (*metadata.tables, *VIEWS):
        body = guards.postgresql_function(name, metadata.tables.get(name) in ERASABLE.values())
        expected = {
            (f"{name}_{action.lower()}", _BITS["BEFORE"] + _BITS[action] + _BITS[level], body, True)
            for action, level in guards.LEVELS.items()
            if name not in VIEWS
        }
        found = set(map(tuple, connection.execute(_POSTGRESQL_TRIGGERS, {"name": name})))
        yield from sorted({f"trigger {trigger}" for trigger, *_ in expected ^ found})
        if connection.scalar(_POSTGRESQL_DIVERSIONS, {"name": name}):
            yield f"rule, row policy or child table of {name}"
    for name, query in VIEWS.items():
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
