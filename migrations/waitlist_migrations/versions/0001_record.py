"""The append-only record: tables, the triggers that guard them, and views for host software."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

LABS = "bilirubin inr creatinine sodium albumin"


def upgrade() -> None:
    _create_entries()
    _create_facts()
    _create_forecasts()
    _create_views()


def _create_entries() -> None:
    _table(
        "ledger",
        "position",
        *_required(sa.Text, "kind"),
        *_required(sa.Integer, "number"),
        *_required(sa.Text, "made_by made_at version digest hash"),
        unique="kind number",
    )
    _table(
        "batches",
        "id",
        *_required(sa.Text, "source format"),
        *_required(sa.Date, "extracted_on"),
        *_required(sa.Boolean, "simulated typed is_full"),
        *_optional(sa.Text, "kept"),
        *_optional(sa.LargeBinary, "listed updated"),
        *_optional(sa.Date, "first_update last_update"),
    )
    op.create_index("waitlist_batches_extracts", "waitlist_batches", ["typed", "extracted_on"])
    _table("models", "id", *_required(sa.Text, "card"), *_required(sa.LargeBinary, "weights"))
    _table("activations", "id", *_required(sa.Integer, "model"))
    _table(
        "runs",
        "id",
        *_required(sa.Date, "on_date"),
        *_required(sa.Integer, "batch listings"),
        *_optional(sa.Integer, "model"),
        *_required(sa.Boolean, "in_sample whole_list"),
        *_required(sa.Text, "days input_names"),
    )
    _table("erasures", "id", *_required(sa.Integer, "listings"))
    _table(
        "erased", "key part entry", *_required(sa.Integer, "erasure"), *_required(sa.Text, "digest")
    )


def _create_facts() -> None:
    _table(
        "listings",
        "key",
        *_required(sa.Integer, "batch"),
        *_required(sa.Text, "source listing_id salt"),
        unique="listing_id source",
        erasable=True,
    )
    _table(
        "listing_facts",
        "key batch",
        *_optional(sa.Integer, "listed_on birth_date removed_on"),
        *_optional(sa.Double, "age height_cm weight_kg bmi karnofsky diabetes hypertension"),
        *_optional(sa.Double, "bacterial_peritonitis variceal_bleed hbv hcv hcc"),
        *_optional(sa.Double, "previous_transplant"),
        *_optional(sa.Text, "patient_id sex race blood_type diagnosis secondary_diagnosis"),
        *_optional(sa.Text, "diagnosis_code secondary_diagnosis_code multi_organ"),
        *_optional(sa.Text, "medical_condition centre region outcome removal_code extra"),
        erasable=True,
    )
    op.create_index("waitlist_listing_facts_patient", "waitlist_listing_facts", ["patient_id"])
    _table(
        "updates",
        "key date second draw batch",
        *_optional(sa.Double, f"{LABS} dialysis ascites encephalopathy karnofsky active"),
        *_optional(sa.Double, "exception status_1 allocation_score"),
        *_optional(sa.Text, "extra"),
        erasable=True,
    )


def _create_forecasts() -> None:
    _table(
        "forecasts",
        "run key",
        *_optional(sa.Double, f"{LABS} dialysis active lab_age"),
        *_optional(sa.Double, "meld meld_na meld3 meld3_no_albumin"),
        *_optional(sa.Text, "flags input_texts"),
        *_optional(sa.LargeBinary, "input_numbers"),
        erasable=True,
    )
    op.create_index("waitlist_forecasts_key", "waitlist_forecasts", ["key"])
    _table(
        "chances",
        "run key day",
        *_optional(sa.Double, "death transplant deceased_donor other waiting"),
        *_optional(sa.Double, "death_without_transplant"),
        erasable=True,
    )


def _create_views() -> None:
    op.execute(
        """
        CREATE VIEW waitlist_past_forecasts AS
        SELECT f.run AS run_id, r.on_date, r.model AS model_id, r.in_sample,
               l.key AS listing_key, l.source, l.listing_id,
               f.bilirubin, f.inr, f.creatinine, f.sodium, f.albumin, f.dialysis, f.active,
               f.lab_age, f.meld, f.meld_na, f.meld3, f.meld3_no_albumin, f.flags,
               c.day AS within_days, c.death, c.transplant, c.deceased_donor, c.other, c.waiting,
               c.death_without_transplant
        FROM waitlist_forecasts f
        JOIN waitlist_runs r ON r.id = f.run
        JOIN waitlist_listings l ON l.key = f.key
        JOIN waitlist_chances c ON c.run = f.run AND c.key = f.key
        """
    )
    op.execute(
        """
        CREATE VIEW waitlist_current_forecasts AS
        SELECT p.*
        FROM waitlist_listing_facts facts
        CROSS JOIN waitlist_past_forecasts p
        WHERE facts.removed_on IS NULL
          AND facts.batch = (SELECT max(batch) FROM waitlist_listing_facts WHERE key = facts.key)
          AND p.listing_key = facts.key
          AND p.run_id = (
              SELECT f.run FROM waitlist_forecasts f JOIN waitlist_runs r ON r.id = f.run
              WHERE f.key = facts.key ORDER BY r.on_date DESC, r.id DESC LIMIT 1
          )
        """
    )


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def _table(
    name: str, primary: str, *columns: sa.Column[Any], unique: str = "", erasable: bool = False
) -> None:
    name = f"waitlist_{name}"
    keys = [
        sa.Column(k, sa.Integer, primary_key=True, autoincrement=False) for k in primary.split()
    ]
    op.create_table(name, *keys, *columns, sqlite_with_rowid=len(keys) == 1)
    if unique:
        op.create_index(f"{name}_unique", name, unique.split(), unique=True)
    unerased = "NOT EXISTS (SELECT 1 FROM waitlist_erased WHERE key = OLD.key)"
    if op.get_bind().dialect.name == "sqlite":
        _guard_sqlite(name, [primary, unique], unerased if erasable else "1")
    else:
        _guard_postgresql(name, unerased if erasable else "true")


def _guard_sqlite(table: str, identities: list[str], may_not_delete: str) -> None:
    # INSERT OR REPLACE deletes without firing delete triggers, so inserts are guarded too.
    same = [" AND ".join(f"{c} = NEW.{c}" for c in names.split()) for names in identities if names]
    replaces = " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {match})" for match in same)
    for action, condition in {"UPDATE": "1", "DELETE": may_not_delete, "INSERT": replaces}.items():
        op.execute(
            f"CREATE TRIGGER {table}_{action.lower()} BEFORE {action} ON {table} WHEN {condition} "
            f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        )


def _guard_postgresql(table: str, may_not_delete: str) -> None:
    op.execute(
        f"""
        CREATE FUNCTION {table}_guard() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP <> 'DELETE' OR {may_not_delete} THEN
                RAISE EXCEPTION '{table} is append-only';
            END IF;
            RETURN OLD;
        END $$
        """
    )
    for action, level in {"UPDATE": "STATEMENT", "TRUNCATE": "STATEMENT", "DELETE": "ROW"}.items():
        op.execute(
            f"CREATE TRIGGER {table}_{action.lower()} BEFORE {action} ON {table} "
            f"FOR EACH {level} EXECUTE FUNCTION {table}_guard()"
        )
