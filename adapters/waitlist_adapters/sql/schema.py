"""The format version of a database: creating, checking and upgrading it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import attrs
import sqlalchemy as sa

from waitlist.domain.errors import NoWaitingList, StoreError
from waitlist.domain.ledger import Stamp
from waitlist_adapters.sql import bulk, tables
from waitlist_adapters.sql.database import Database
from waitlist_migrations import Refusal

SCRIPTS = "waitlist_migrations:."
_VERSION = sa.table(tables.VERSION_TABLE, sa.column("version_num")).select()
_HAS_TABLE = {
    "sqlite": f"SELECT 1 FROM sqlite_master WHERE name = '{tables.VERSION_TABLE}'",
    "postgresql": f"SELECT to_regclass('{tables.VERSION_TABLE}')::text",
}


@attrs.frozen
class Schema:
    """Gives transactions on a database that is known to be in the current format.

    A host may roll back the tables' creation or change its schema, so with one nothing is assumed.
    """

    database: Database

    def exists(self) -> bool:
        if self.database.is_absent:
            return False
        with self.database.snapshot() as connection:
            return self._version(connection) is not None

    def require(self) -> None:
        if not self.exists():
            raise self._absence()

    @contextmanager
    def reading(self, *, still: bool = False) -> Iterator[sa.Connection]:
        """`still` is for a read whose statements must all see the same entries."""
        if self.database.is_absent:
            raise self._absence()
        checked = self.database.in_write
        with self.database.snapshot(still=still) as connection:
            if not checked:
                self._check(self._version(connection, committed=True))
            yield connection

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[sa.Connection]:
        """The first write creates the tables, in the same transaction, if it may `create`."""
        if not create and self.database.is_absent:
            raise self._absence()
        checked = self.database.in_write
        with self.database.locked() as connection:
            if not checked:
                version = self._version(connection, committed=True)
                self._check(_migrate(connection, None) if create and not version else version)
            yield connection

    def upgrade(self, stamp: Callable[[], Stamp]) -> tuple[str | None, str]:
        """The migrations and the batches that carry the record over are one transaction."""
        from waitlist_adapters.sql.carrying.batch import carry_over

        with self.database.locked() as connection:
            before = self._version(connection)
            self._check(_migrate(connection, before) if (before or "") < tables.FORMAT else before)
            carry_over(connection, stamp)
        return before, tables.FORMAT

    def _version(self, connection: sa.Connection, *, committed: bool = False) -> str | None:
        known, ask = self.database.known, connection.exec_driver_sql
        if "version" not in known and not ask(_HAS_TABLE[connection.dialect.name]).scalar():
            return None
        version: str | None = bulk.scalar(connection, _VERSION)
        if committed and self.database.owned:
            known["version"] = version or ""
        return version

    def _check(self, version: str | None) -> None:
        if version is None:
            raise self._absence()
        if version != tables.FORMAT:
            newer = version > tables.FORMAT
            fix = "install a newer waitlist" if newer else "back it up and run: waitlist db upgrade"
            raise StoreError(
                f"The database {self.database.name} is in format {version}, and this version "
                f"reads format {tables.FORMAT}; {fix}."
            )

    def _absence(self) -> StoreError:
        return NoWaitingList(
            f"There is no waiting list in {self.database.name}; "
            "check the location, or ingest listings first."
        )


def _migrate(connection: sa.Connection, version: str | None) -> str:
    """Run the migrations after `version`, and give the version reached.

    Alembic's own runner works through globals, which a host's migration may be using. So each
    script is handed its operations instead.
    """
    from alembic.config import Config
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory

    config = Config()
    config.set_main_option("script_location", SCRIPTS)
    scripts = ScriptDirectory.from_config(config)
    context = MigrationContext.configure(connection, opts={"version_table": tables.VERSION_TABLE})
    try:
        for script in reversed(list(scripts.iterate_revisions("head", version))):
            script.module.upgrade(Operations(context))
    except Refusal as refusal:
        raise StoreError(str(refusal)) from None
    context.stamp(scripts, "head")
    return tables.FORMAT
