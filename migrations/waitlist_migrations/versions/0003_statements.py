"""Statements, events, meetings and held rows; facts as JSON that SQL can open; views for auditors.

No hash changes: the facts of earlier batches are copied value for value.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import alembic.op
import orjson
import sqlalchemy as sa
from alembic.operations import Operations

from waitlist_migrations import audit_views, format_0002, guards, steps
from waitlist_migrations.guards import create_guarded, optional, required

revision = "0003"
down_revision = "0002"

ADDED = ("statements", "links", "events", "redacted", "held", "meetings")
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
    _add_columns(op)
    with steps.replacing_facts(op, ADDED):
        _create_tables(op)
        steps.copy_facts(op, _unpacked)
    _allow_redaction(op)
    steps.create_indexes(op, INDEXES)
    for unused in ("batches_extracts", "results_reference"):
        op.execute(f"DROP INDEX IF EXISTS waitlist_{unused}")
    for name, query in audit_views.views(op.get_bind().dialect.name).items():
        steps.create_private_view(op, name, query)


def _unpacked(rows: Sequence[Mapping[str, Any]], layout: format_0002.Layout) -> dict[str, Any]:
    (row,) = rows
    cells = format_0002.numbers_in(row, layout) + 0.0  # which makes -0.0 into 0.0, as it was hashed
    facts = {name: row[name] for name in layout.plain}
    numbers = orjson.dumps(cells, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    facts["numbers"] = numbers.replace(".0,", ",")  # a quarter shorter
    if layout.texts != ["extra"]:
        return facts | {"texts": row["texts"]}
    objects = [extra or "null" for extra in orjson.loads(row["texts"] or "[]")]
    return facts | {"extra": "[" + ",\n".join(objects) + "]" if objects else None}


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
    steps.add_columns(op, added)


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
        "key batch kind",
        *required(sa.LargeBinary, "numbers"),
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
    create_guarded(op, "meetings", "id", *required(sa.Integer, "run"), *required(sa.Text, "rules"))
    op.create_table(
        "waitlist_held",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *required(sa.Text, "source"),
        *optional(sa.Text, "listing_id patient_id"),
        *optional(sa.Integer, "date extracted_on"),
        *optional(sa.Text, "table problem form content question"),
    )


def _allow_redaction(op: Operations) -> None:
    for short_name, entry in REDACTABLE.items():
        name = f"waitlist_{short_name}"
        if steps.is_sqlite(op):
            op.execute(f"DROP TRIGGER IF EXISTS {name}_delete")
            op.execute(guards.sqlite_triggers(name, [], True, entry)[f"{name}_delete"])
        else:
            op.execute(
                f"CREATE OR REPLACE FUNCTION {name}_guard() RETURNS trigger LANGUAGE plpgsql "
                f"AS $${guards.postgresql_function(name, True, entry)}$$"
            )
