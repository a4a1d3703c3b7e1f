"""The steps that migrations share. Tables are named here without their prefix `waitlist_`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from alembic.operations import Operations

from waitlist_migrations import Refusal
from waitlist_migrations.format_0002 import LAYOUTS, Layout
from waitlist_migrations.views import VIEWS

#: The tables that formats 0002 and 0003 each lay out anew.
FACTS = ("listing_facts", "updates")
_KEYS_AT_A_TIME = 5_000
_NOT_PATIENT_DATA = ("key", "batch", "run", "base", "source", "topic", "test", "kind")

_OWNER = """
    SELECT format('ALTER TABLE %s OWNER TO %s', CAST(:new AS text), relowner::regrole)
    FROM pg_class WHERE oid = to_regclass(:old)
"""
#: Held rows are the only ones that an import deletes.
_GRANTS = """
    SELECT format(
        'GRANT %s ON %s TO %s',
        CASE WHEN privilege_type = 'INSERT' AND CAST(:new AS text) = 'waitlist_held'
            THEN 'INSERT, DELETE' ELSE privilege_type END,
        CAST(:new AS text),
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    )
    FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass(:old)
"""


def is_sqlite(op: Operations) -> bool:
    return op.get_bind().dialect.name == "sqlite"


def add_columns(op: Operations, added: Mapping[str, Iterable[sa.Column[Any]]]) -> None:
    for table, columns in added.items():
        for column in columns:
            op.add_column(f"waitlist_{table}", column)


def create_indexes(op: Operations, indexes: Mapping[str, str]) -> None:
    for name, what in indexes.items():
        op.execute(f"DROP INDEX IF EXISTS waitlist_{name}")
        op.execute(f"CREATE INDEX waitlist_{name} ON waitlist_{what}")


@contextmanager
def replacing_facts(op: Operations, added: Iterable[str]) -> Iterator[None]:
    """Within this, the tables of `FACTS` end in `_old`. Create new ones, and those `added`.

    On PostgreSQL they get the owner and the grants of the old, whoever runs the upgrade.
    """
    for name in (f"waitlist_{table}" for table in FACTS):
        if is_sqlite(op):
            for action in ("update", "delete", "insert"):
                op.execute(f"DROP TRIGGER IF EXISTS {name}_{action}")
        else:
            op.execute(f"ALTER INDEX {name}_pkey RENAME TO {name}_old_pkey")
        op.rename_table(name, f"{name}_old")
    _refuse_to_break_a_hosts_view(op)
    yield
    for name, query in VIEWS.items():  # they have followed the old tables
        if is_sqlite(op):
            op.execute(f"DROP VIEW IF EXISTS {name}")
        op.execute(f"CREATE {'' if is_sqlite(op) else 'OR REPLACE '}VIEW {name} AS {query}")
    for table in (*FACTS, *added):
        old = f"waitlist_{table if table in FACTS else 'updates'}_old"
        _copy_rights(op, old, f"waitlist_{table}", _OWNER, _GRANTS)
        gather_no_statistics(op, table)
    for table in FACTS:
        op.drop_table(f"waitlist_{table}_old")


def copy_facts(op: Operations, convert: Callable[[list[Any], Layout], dict[str, Any]]) -> None:
    """Fill the new tables of `FACTS`, with one row for the old ones of each listing and batch."""
    bind = op.get_bind()
    for table, layout in LAYOUTS.items():
        columns = bind.exec_driver_sql(f"SELECT * FROM {table}_old LIMIT 0").keys()
        order = "key, batch, date, second, draw" if "draw" in columns else "key, batch"
        query = f"SELECT * FROM {table}_old WHERE key >= :low AND key < :end ORDER BY {order}"
        last = bind.exec_driver_sql(f"SELECT max(key) FROM {table}_old").scalar() or 0
        for low in range(0, last + 1, _KEYS_AT_A_TIME):
            old = bind.execute(sa.text(query), {"low": low, "end": low + _KEYS_AT_A_TIME})
            groups = groupby(old.mappings(), itemgetter("key", "batch"))
            if rows := [convert(list(group), layout) for _, group in groups]:
                bind.execute(sa.table(table, *map(sa.column, rows[0])).insert(), rows)


def create_private_view(op: Operations, name: str, query: str) -> None:
    """It gets the tables' owner and no grants, so that nobody sees more than before."""
    op.execute(f"CREATE VIEW {name} AS {query}")
    _copy_rights(op, "waitlist_updates", name, _OWNER)


def gather_no_statistics(op: Operations, table: str) -> None:
    """PostgreSQL's planner would keep samples of patients' values, which erasure cannot reach."""
    if not is_sqlite(op):
        columns = op.get_bind().exec_driver_sql(f"SELECT * FROM waitlist_{table} LIMIT 0").keys()
        steps = [f'ALTER "{c}" SET STATISTICS 0' for c in columns if c not in _NOT_PATIENT_DATA]
        op.execute(f"ALTER TABLE waitlist_{table} {', '.join(steps)}")


def _copy_rights(op: Operations, old: str, new: str, *queries: str) -> None:
    for query in () if is_sqlite(op) else queries:
        for statement in op.get_bind().scalars(sa.text(query), {"old": old, "new": new}).all():
            op.execute(statement.replace(":", r"\:"))


def _refuse_to_break_a_hosts_view(op: Operations) -> None:
    inspector = sa.inspect(op.get_bind())
    for view in sorted({*inspector.get_view_names()} - VIEWS.keys()):
        for table in FACTS:
            if f"waitlist_{table}_old" in inspector.get_view_definition(view):
                raise Refusal(
                    f"Nothing was changed: the view {view} reads waitlist_{table}, whose columns "
                    "change. Drop the view, upgrade, and make it again on "
                    "waitlist_current_listings or waitlist_current_results."
                )
