"""Statements, events and held rows; facts as JSON that SQL can open; views for auditors.

No hash changes: the facts of earlier batches are copied value for value.
"""

from typing import Any

import alembic.op
import orjson
import sqlalchemy as sa
from alembic.operations import Operations

from waitlist_migrations import Refusal, audit_views, format_0002, guards, views
from waitlist_migrations.guards import create_guarded, optional, required

revision = "0003"
down_revision = "0002"

REPLACED = ("waitlist_listing_facts", "waitlist_updates")
ADDED = tuple(f"waitlist_{name}" for name in ("statements", "links", "events", "redacted", "held"))
INDEXES = {
    "batches_dates": "batches (source, extracted_on)",
    "batches_latest_lab": "batches (latest_lab) WHERE latest_lab IS NOT NULL",
    "batches_contracts": "batches (source, id) WHERE contract IS NOT NULL",
    "batches_redates": "batches (id) WHERE redates IS NOT NULL",
    "batches_manifests": (
        "batches (source, id) "
        "WHERE listed IS NOT NULL OR repeats IS NOT NULL OR complete IS NOT NULL"
    ),
    "listings_numbered": (
        "listings (source, listing_id) WHERE replace(listing_id, '~', '') <> listing_id"
    ),
    "listing_facts_patient": "listing_facts (patient_id)",
    "links_link": "links (link)",
    "links_shared": "links (key) WHERE substr(link, 1, 2) <> '#r'",
}
#: The tables from which an erasure may cut part of another listing's rows, with their entries.
REDACTABLE = {
    **dict.fromkeys(["listing_facts", "updates", "notes", "results"], "batch"),
    **dict.fromkeys(["statements", "links", "events"], "batch"),
    **dict.fromkeys(["forecasts", "chances"], "run"),
}


def upgrade(op: Any = alembic.op) -> None:
    sqlite = op.get_bind().dialect.name == "sqlite"
    _add_columns(op)
    _set_facts_aside(op, sqlite)
    _create_tables(op)
    _allow_redaction(op, sqlite)
    for name, what in INDEXES.items():
        op.execute(f"DROP INDEX IF EXISTS waitlist_{name}")
        op.execute(f"CREATE INDEX waitlist_{name} ON waitlist_{what}")
    _create_views(op, sqlite)
    _refuse_to_break_a_hosts_view(op)
    _copy_facts(op)
    if not sqlite:
        _carry_rights_over(op)
        _gather_no_statistics(op)
    for table in REPLACED:
        op.drop_table(f"{table}_0002")


def _copy_facts(op: Operations) -> None:
    """Fill the new tables of facts from the packed ones."""
    bind = op.get_bind()
    for table, row_of in zip(REPLACED, (_listing_row, _updates_row), strict=True):
        for facts in format_0002.read_packed(bind, f"{table}_0002", format_0002.LAYOUTS[table]):
            format_0002.insert(bind, table, list(map(row_of, facts)))


def _listing_row(facts: format_0002.Facts) -> dict[str, Any]:
    texts = format_0002.texts_of(facts)
    return facts.plain | {"numbers": _numbers(facts), "texts": texts}


def _updates_row(facts: format_0002.Facts) -> dict[str, Any]:
    objects = [extra or "null" for (extra,) in facts.texts]
    joined = "[" + ",\n".join(objects) + "]" if set(objects) != {"null"} else None
    return facts.plain | {"numbers": _numbers(facts), "extra": joined}


def _numbers(facts: format_0002.Facts) -> str:
    """Adding zero makes -0.0 into 0.0, as it was hashed."""
    return orjson.dumps(facts.numbers + 0.0, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _add_columns(op: Operations) -> None:
    added = {
        "batches": [
            *optional(sa.Integer, "last_serial"),
            *optional(sa.Text, "layout contract redates"),
            *optional(sa.Boolean, "dated"),
            *optional(sa.Date, "until snapshot_on latest_lab"),
            *optional(sa.Text, "list_kind fields complete"),
            *optional(sa.LargeBinary, "repeats measured"),
        ],
        "erasures": optional(sa.Integer, "extends") + optional(sa.Boolean, "exact"),
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(f"waitlist_{table}", column)


def _set_facts_aside(op: Operations, sqlite: bool) -> None:
    for name in REPLACED:
        if sqlite:
            for action in ("update", "delete", "insert"):
                op.execute(f"DROP TRIGGER IF EXISTS {name}_{action}")
        else:
            op.execute(f"ALTER INDEX {name}_pkey RENAME TO {name}_0002_pkey")
        op.rename_table(name, f"{name}_0002")


def _create_tables(op: Operations) -> None:
    def create(name: str, primary: str, *columns: sa.Column[Any], wide: bool = False) -> None:
        create_guarded(op, name, primary, *columns, erasable=True, wide=wide)

    create(
        "listing_facts",
        "key batch",
        *optional(sa.Text, "patient_id"),
        *optional(sa.Integer, "listed_on removed_on"),
        *optional(sa.Text, "extra"),
        *required(sa.Text, "numbers"),
        *optional(sa.Text, "texts"),
    )
    create(
        "updates",
        "key batch",
        *required(sa.Text, "numbers"),
        *optional(sa.Text, "extra"),
        wide=True,
    )
    create(
        "statements",
        "key batch line",
        *required(sa.Text, "kind numbers"),
        *optional(sa.Text, "texts"),
        wide=True,
    )
    create("links", "key batch line", *required(sa.Text, "link"))
    create(
        "events",
        "key batch line",
        *required(sa.Text, "kind"),
        *optional(sa.Integer, "date"),
        *required(sa.Integer, "second"),
        *optional(sa.Integer, "ends_on"),
        *optional(sa.Double, "ends_second value"),
        *optional(sa.Text, "text"),
        *required(sa.Integer, "said_in stands"),
    )
    create_guarded(op, "redacted", "key part entry erasure", *optional(sa.Text, "digest remainder"))
    op.create_table(
        "waitlist_held",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *required(sa.Text, "source"),
        *optional(sa.Text, "listing_id patient_id"),
        *optional(sa.Integer, "date extracted_on"),
        *optional(sa.Text, "table problem form content"),
    )


def _allow_redaction(op: Operations, sqlite: bool) -> None:
    for short_name, entry in REDACTABLE.items():
        name = f"waitlist_{short_name}"
        if sqlite:
            op.execute(f"DROP TRIGGER IF EXISTS {name}_delete")
            op.execute(guards.sqlite_triggers(name, [], True, entry)[f"{name}_delete"])
        else:
            op.execute(
                f"CREATE OR REPLACE FUNCTION {name}_guard() RETURNS trigger LANGUAGE plpgsql "
                f"AS $${guards.postgresql_function(name, True, entry)}$$"
            )


def _create_views(op: Operations, sqlite: bool) -> None:
    """Those of forecasts are made again too, as they followed the tables that were set aside."""
    for name, query in (views.VIEWS | audit_views.views(op.get_bind().dialect.name)).items():
        if sqlite and name in views.VIEWS:
            op.execute(f"DROP VIEW IF EXISTS {name}")
        replace = "OR REPLACE " if name in views.VIEWS and not sqlite else ""
        op.execute(f"CREATE {replace}VIEW {name} AS {query}")


def _refuse_to_break_a_hosts_view(op: Operations) -> None:
    inspector = sa.inspect(op.get_bind())
    for view in inspector.get_view_names():
        for table in REPLACED:
            if f"{table}_0002" in inspector.get_view_definition(view):
                raise Refusal(
                    f"Nothing was changed: the view {view} reads {table}, whose columns change. "
                    "Drop the view, upgrade, and make it again on waitlist_current_listings or "
                    "waitlist_current_results."
                )


def _carry_rights_over(op: Operations) -> None:
    """Give the new tables the owner and the grants of the old, whoever runs the upgrade.

    The new views get the owner alone, so that nobody sees more than before.
    """
    owner = """
        SELECT format('ALTER TABLE %s OWNER TO %s', CAST(:new AS text), relowner::regrole)
        FROM pg_class WHERE oid = to_regclass(:old)
    """
    grants = """
        SELECT format(
            'GRANT %s ON %s TO %s',
            CASE WHEN privilege_type = 'INSERT' AND CAST(:new AS text) = 'waitlist_held'
                THEN 'INSERT, DELETE' ELSE privilege_type END,
            CAST(:new AS text),
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        )
        FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass(:old)
    """
    for new in (*REPLACED, *ADDED, *audit_views.views("postgresql")):
        names = {"new": new, "old": f"{new if new in REPLACED else 'waitlist_updates'}_0002"}
        for query in (owner, grants) if new in (*REPLACED, *ADDED) else (owner,):
            for statement in op.get_bind().scalars(sa.text(query), names).all():
                op.execute(statement.replace(":", r"\:"))


def _gather_no_statistics(op: Operations) -> None:
    """The planner would keep samples of patients' values where erasure cannot reach them."""
    for name in (*REPLACED, *ADDED):
        columns = op.get_bind().exec_driver_sql(f"SELECT * FROM {name} LIMIT 0").keys()
        private = (column for column in columns if column not in ("key", "batch", "kind"))
        steps = ", ".join(f'ALTER "{column}" SET STATISTICS 0' for column in private)
        op.execute(f"ALTER TABLE {name} {steps}")
