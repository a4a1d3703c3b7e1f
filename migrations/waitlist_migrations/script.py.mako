"""${message}

Add columns and tables; never rebuild a table, which would drop its triggers. A column added to a
hashed table must stay out of the digests of earlier entries.
"""

from typing import Any

import alembic.op
import sqlalchemy as sa
${imports if imports else ""}
revision = ${repr(up_revision)}
down_revision = ${repr(down_revision)}


def upgrade(op: Any = alembic.op) -> None:
    ${upgrades if upgrades else "pass"}
