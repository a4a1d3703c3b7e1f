"""The append-only record: tables, the triggers that guard them, and views for host software."""

from typing import Any

import alembic.op
import sqlalchemy as sa
from alembic.operations import Operations

from waitlist_migrations.guards import create_guarded, optional, required

revision = "0001"
down_revision = None

LABS = "bilirubin inr creatinine sodium albumin"


def upgrade(op: Any = alembic.op) -> None:
    _create_entries(op)
    _create_facts(op)
    _create_forecasts(op)
    _create_views(op)


def _create_entries(op: Operations) -> None:
    create_guarded(
        op,
        "ledger",
        "position",
        *required(sa.Text, "kind"),
        *required(sa.Integer, "number"),
        *required(sa.Text, "made_by made_at version digest hash"),
        unique="kind number",
    )
    create_guarded(
        op,
        "batches",
        "id",
        *required(sa.Text, "source format"),
        *required(sa.Date, "extracted_on"),
        *required(sa.Boolean, "simulated typed is_full"),
        *optional(sa.Text, "kept"),
        *optional(sa.LargeBinary, "listed updated"),
        *optional(sa.Date, "first_update last_update"),
    )
    op.create_index("waitlist_batches_extracts", "waitlist_batches", ["typed", "extracted_on"])
    create_guarded(
        op, "models", "id", *required(sa.Text, "card"), *required(sa.LargeBinary, "weights")
    )
    create_guarded(op, "activations", "id", *required(sa.Integer, "model"))
    create_guarded(
        op,
        "runs",
        "id",
        *required(sa.Date, "on_date"),
        *required(sa.Integer, "batch listings"),
        *optional(sa.Integer, "model"),
        *required(sa.Boolean, "in_sample whole_list"),
        *required(sa.Text, "days input_names"),
    )
    create_guarded(op, "erasures", "id", *required(sa.Integer, "listings"))
    create_guarded(
        op,
        "erased",
        "key part entry",
        *required(sa.Integer, "erasure"),
        *required(sa.Text, "digest"),
    )


def _create_facts(op: Operations) -> None:
    create_guarded(
        op,
        "listings",
        "key",
        *required(sa.Integer, "batch"),
        *required(sa.Text, "source listing_id salt"),
        unique="listing_id source",
        erasable=True,
    )
    create_guarded(
        op,
        "listing_facts",
        "key batch",
        *optional(sa.Integer, "listed_on birth_date removed_on"),
        *optional(sa.Double, "age height_cm weight_kg bmi karnofsky diabetes hypertension"),
        *optional(sa.Double, "bacterial_peritonitis variceal_bleed hbv hcv hcc"),
        *optional(sa.Double, "previous_transplant"),
        *optional(sa.Text, "patient_id sex race blood_type diagnosis secondary_diagnosis"),
        *optional(sa.Text, "diagnosis_code secondary_diagnosis_code multi_organ"),
        *optional(sa.Text, "medical_condition centre region outcome removal_code extra"),
        erasable=True,
    )
    op.create_index("waitlist_listing_facts_patient", "waitlist_listing_facts", ["patient_id"])
    create_guarded(
        op,
        "updates",
        "key date second draw batch",
        *optional(sa.Double, f"{LABS} dialysis ascites encephalopathy karnofsky active"),
        *optional(sa.Double, "exception status_1 allocation_score"),
        *optional(sa.Text, "extra"),
        erasable=True,
    )


def _create_forecasts(op: Operations) -> None:
    create_guarded(
        op,
        "forecasts",
        "run key",
        *optional(sa.Double, f"{LABS} dialysis active lab_age"),
        *optional(sa.Double, "meld meld_na meld3 meld3_no_albumin"),
        *optional(sa.Text, "flags input_texts"),
        *optional(sa.LargeBinary, "input_numbers"),
        erasable=True,
    )
    op.create_index("waitlist_forecasts_key", "waitlist_forecasts", ["key"])
    create_guarded(
        op,
        "chances",
        "run key day",
        *optional(sa.Double, "death transplant deceased_donor other waiting"),
        *optional(sa.Double, "death_without_transplant"),
        erasable=True,
    )


def _create_views(op: Operations) -> None:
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
