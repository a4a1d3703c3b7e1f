"""Details of batches, notes on listings, look-backs, and digests of the erased."""

import sqlalchemy as sa
from alembic import op

from waitlist_migrations.guards import create_guarded, optional, required

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("waitlist_batches", sa.Column("details", sa.Text))
    op.add_column("waitlist_runs", sa.Column("look_back", sa.Boolean))
    for column in (*optional(sa.Text, "secret barred"), *optional(sa.Integer, "lifts")):
        op.add_column("waitlist_erasures", column)
    create_guarded(
        "notes",
        "key batch line",
        *required(sa.Text, "topic"),
        *optional(sa.Text, "extra"),
        erasable=True,
    )
