from datetime import date

import pytest
import sqlalchemy as sa

import waitlist
from tests.store.files import LISTINGS, UPDATES, table


@pytest.fixture
def empty(database):
    with waitlist.connect(database, user="tester") as centre:
        yield centre


@pytest.fixture
def centre(empty):
    """Three listings, as extracted on 2021-03-02."""
    empty.ingest(table(LISTINGS), table(UPDATES), extracted_on=date(2021, 3, 2))
    return empty


@pytest.fixture
def sql(database):
    """Run statements behind the library's back."""
    engine = sa.create_engine(database, poolclass=sa.NullPool)

    def run(statement):
        with engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    run.engine = engine
    return run


@pytest.fixture
def tamper(sql):
    """Run a statement on a table whose guards an administrator has switched off."""

    def run(name, statement):
        for action in ("update", "delete"):
            on = f" ON waitlist_{name}" if sql.engine.name == "postgresql" else ""
            sql(f"DROP TRIGGER IF EXISTS waitlist_{name}_{action}{on}")
        sql(statement.format(f"waitlist_{name}"))

    return run
