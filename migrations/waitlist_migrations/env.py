"""Points alembic's own commands, such as `revision --autogenerate`, at `WAITLIST_DB`."""

import os

from alembic import context

from waitlist_adapters.sql.database import Database
from waitlist_adapters.sql.tables import VERSION_TABLE, is_ours, metadata

with Database.at(os.environ["WAITLIST_DB"]).locked() as connection:
    context.configure(
        connection=connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        include_name=is_ours,
        transactional_ddl=True,
    )
    context.run_migrations()
