"""${message}

Add columns and tables; never rebuild a table, which would drop its triggers. A column added to a
hashed table must stay out of the digests of earlier entries.
"""

import sqlalchemy as sa
from alembic import op
${imports if imports else ""}
revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade() -> None:
    ${upgrades if upgrades else "pass"}
