"""Packed facts and compact runs; details of batches, notes, look-backs and digests of the erased.

No hash changes: facts are repacked value for value, and stored runs stay as they are.
"""

from typing import Any

import alembic.op
import sqlalchemy as sa
from alembic.operations import Operations

from waitlist_migrations import Refusal, format_0002
from waitlist_migrations.guards import create_guarded, optional, required
from waitlist_migrations.views import VIEWS

revision = "0002"
down_revision = "0001"

REPACKED = tuple(format_0002.LAYOUTS)
INDEXES = {
    "batches_listed": "batches (source, extracted_on, id) WHERE listed IS NOT NULL",
    "batches_kept": "batches (id) WHERE kept IS NOT NULL",
    "listing_facts_patient": "listing_facts (patient_id)",
    "results_reference": "results (reference) WHERE reference IS NOT NULL",
    "runs_whole": "runs (whole_list, id)",
    "forecasts_key": "forecasts (key, run)",
    "forecasts_bases": "forecasts (key, run) WHERE base IS NULL",
}
OUTCOMES = ("death", "transplant", "deceased_donor", "other", "death_without_transplant")


def upgrade(op: Any = alembic.op) -> None:
    sqlite = op.get_bind().dialect.name == "sqlite"
    _add_columns(op)
    _set_facts_aside(op, sqlite)
    _create_tables(op)
    for name, what in INDEXES.items():
        op.execute(f"DROP INDEX IF EXISTS waitlist_{name}")
        op.execute(f"CREATE INDEX waitlist_{name} ON waitlist_{what}")
    for name, query in VIEWS.items():
        if sqlite:
            op.execute(f"DROP VIEW IF EXISTS {name}")
        op.execute(f"CREATE {'' if sqlite else 'OR REPLACE '}VIEW {name} AS {query}")
    _refuse_to_break_a_hosts_view(op)
    for table, layout in format_0002.LAYOUTS.items():
        for facts in format_0002.read_unpacked(op.get_bind(), f"{table}_0001", layout):
            format_0002.insert(op.get_bind(), table, list(map(format_0002.packed, facts)))
    if not sqlite:
        _carry_rights_over(op)
        _gather_no_statistics(op)
    for table in REPACKED:
        op.drop_table(f"{table}_0001")


def _add_columns(op: Operations) -> None:
    added = {
        "batches": optional(sa.Text, "details"),
        "runs": optional(sa.Boolean, "look_back") + optional(sa.Integer, "day_a day_b day_c day_d"),
        "erasures": optional(sa.Text, "secret barred") + optional(sa.Integer, "lifts"),
        "forecasts": [
            *optional(sa.Integer, "base"),
            *optional(sa.LargeBinary, "changes"),
            *optional(sa.Double, " ".join(f"{o}_{slot}" for slot in "abcd" for o in OUTCOMES)),
        ],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(f"waitlist_{table}", column)


def _set_facts_aside(op: Operations, sqlite: bool) -> None:
    for name in REPACKED:
        if sqlite:
            for action in ("update", "delete", "insert"):
                op.execute(f"DROP TRIGGER IF EXISTS {name}_{action}")
        else:
            op.execute(f"ALTER INDEX {name}_pkey RENAME TO {name}_0001_pkey")
        op.rename_table(name, f"{name}_0001")


def _create_tables(op: Operations) -> None:
    indexed = [
        *optional(sa.Text, "patient_id"),
        *optional(sa.Integer, "listed_on removed_on"),
        *optional(sa.Text, "extra"),
    ]
    for name, columns in {"listing_facts": indexed, "updates": []}.items():
        packed = [*required(sa.LargeBinary, "codes numbers"), *optional(sa.Text, "texts")]
        create_guarded(op, name, "key batch", *columns, *packed, erasable=True, wide=not columns)
    noted = [*required(sa.Text, "topic"), *optional(sa.Text, "extra")]
    create_guarded(op, "notes", "key batch line", *noted, erasable=True)
    create_guarded(
        op,
        "results",
        "key batch row",
        *required(sa.Text, "test status"),
        *optional(sa.Integer, "date stated_on"),
        *optional(sa.Double, "second value bound version changed issued"),
        *required(sa.Integer, "turn"),
        *optional(sa.Text, "specimen reference"),
        erasable=True,
    )


def _refuse_to_break_a_hosts_view(op: Operations) -> None:
    inspector = sa.inspect(op.get_bind())
    for view in inspector.get_view_names():
        for table in REPACKED:
            if f"{table}_0001" in inspector.get_view_definition(view):
                raise Refusal(
                    f"Nothing was changed: the view {view} reads {table}, whose columns are "
                    "now packed. Drop the view, then upgrade; `waitlist export` gives the facts."
                )


def _carry_rights_over(op: Operations) -> None:
    """Give the new tables the owner and the grants of the old, whoever runs the upgrade."""
    for new in ("listing_facts", "updates", "notes", "results"):
        old = new if new == "listing_facts" else "updates"
        statements = sa.text(
            """
            SELECT format('ALTER TABLE %s OWNER TO %s', CAST(:new AS text), relowner::regrole)
            FROM pg_class WHERE oid = to_regclass(:old)
            UNION ALL
            SELECT format(
                'GRANT %s ON %s TO %s', privilege_type, CAST(:new AS text),
                CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
            )
            FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass(:old)
            """
        )
        names = {"new": f"waitlist_{new}", "old": f"waitlist_{old}_0001"}
        for statement in op.get_bind().scalars(statements, names).all():
            op.execute(statement.replace(":", r"\:"))


def _gather_no_statistics(op: Operations) -> None:
    """The planner would keep samples of patients' values where only the database's owner can
    erase them. A store that may have some goes on gathering them, so that erasure renews them."""
    bind, harmless = op.get_bind(), ("key", "batch", "run", "base", "source", "topic", "test")
    used = bind.exec_driver_sql("SELECT 1 FROM waitlist_ledger LIMIT 1").first()
    kept = () if used else ("listings", "forecasts", "chances")
    for name in (f"waitlist_{n}" for n in ("listing_facts", "updates", "notes", "results", *kept)):
        columns = bind.exec_driver_sql(f"SELECT * FROM {name} LIMIT 0").keys()
        steps = [f'ALTER "{c}" SET STATISTICS 0' for c in columns if c not in harmless]
        op.execute(f"ALTER TABLE {name} {', '.join(steps)}")
