"""Packed facts and compact runs; details of batches, notes, look-backs and digests of the erased.

No hash changes: facts are repacked value for value, and stored runs stay as they are.
"""

from typing import Any

import alembic.op
import sqlalchemy as sa
from alembic.operations import Operations

from waitlist_migrations import format_0002, steps
from waitlist_migrations.guards import create_guarded, optional, required

revision = "0002"
down_revision = "0001"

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
    _add_columns(op)
    with steps.replacing_facts(op, added=["notes", "results"]):
        _create_tables(op)
        steps.copy_facts(op, format_0002.packed)
    steps.create_indexes(op, INDEXES)
    # A store that may have statistics goes on gathering them, so that erasure renews them.
    if not op.get_bind().exec_driver_sql("SELECT 1 FROM waitlist_ledger LIMIT 1").first():
        for table in ("listings", "forecasts", "chances"):
            steps.gather_no_statistics(op, table)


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
    steps.add_columns(op, added)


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
