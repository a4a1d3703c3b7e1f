"""Runs migrations inside the store's own write transaction, so that a failure changes nothing."""

import os

from alembic import context
from sqlalchemy import Connection

from waitlist_adapters.sql.database import Database
from waitlist_adapters.sql.tables import VERSION_TABLE, is_ours, metadata


def migrate(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        include_name=is_ours,
        transactional_ddl=True,
    )
    context.run_migrations()


if "connection" in context.config.attributes:
    migrate(context.config.attributes["connection"])
else:
    with Database.at(os.environ["WAITLIST_DB"]).locked() as connection:
        migrate(connection)
