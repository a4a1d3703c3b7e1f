"""The format version of a database: creating, checking and upgrading it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import attrs
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
from waitlist_adapters.sql import tables
from waitlist_adapters.sql.database import Database

SCRIPTS = "waitlist_migrations:."
_alembic_in_use = threading.Lock()  # it keeps its context in module globals


@attrs.define
class Schema:
    """Gives transactions on a database that is known to be in the current format."""

    database: Database
    _created: bool = False

    def exists(self) -> bool:
        if not self._created and not self.database.is_absent:
            with self.database.snapshot() as connection:
                self._created = self._version(connection) is not None
        return self._created

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        self.require()
        with self.database.snapshot() as connection:
            self._check(self._version(connection))
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """The first write creates the tables, in the same transaction."""
        with self.database.locked() as connection:
            if (version := self._version(connection)) is None:
                _migrate(connection)
            else:
                self._check(version)
            yield connection
        self._created = True

    def require(self) -> None:
        if not self.exists():
            raise StoreError(
                f"There is no waiting list in {self.database.name}; "
                "check the location, or ingest listings first."
            )

    def upgrade(self) -> tuple[str | None, str]:
        with self.database.locked() as connection:
            before = self._version(connection)
            if before is None or before < tables.FORMAT:
                _migrate(connection)
            else:
                self._check(before)
        return before, tables.FORMAT

    def _version(self, connection: sa.Connection) -> str | None:
        if not self._created and not sa.inspect(connection).has_table(tables.VERSION_TABLE):
            return None
        return connection.exec_driver_sql(
            f"SELECT version_num FROM {tables.VERSION_TABLE}"
        ).scalar()

    def _check(self, version: str | None) -> None:
        if version != tables.FORMAT:
            newer = (version or "") > tables.FORMAT
            fix = "install a newer waitlist" if newer else "back it up and run: waitlist db upgrade"
            raise StoreError(
                f"The database {self.database.name} is in format {version}, and this version "
                f"reads format {tables.FORMAT}; {fix}."
            )


def _migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", SCRIPTS)
    with _alembic_in_use:
        command.upgrade(config, "head")
