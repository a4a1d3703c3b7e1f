import json
import os
import shutil
from datetime import date
from pathlib import Path

import pytest
import time_machine
from click.testing import CliRunner
from hypothesis import settings

import waitlist
from tests import postgresql
from waitlist_adapters.cli import main

pytest_plugins = [
    f"tests.fixtures.{name}"
    for name in ("browser", "economies", "models", "registries", "review", "simulated", "stores")
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SIMULATED_UNTIL = date(2021, 3, 2)


@pytest.fixture(autouse=True)
def _no_real_database(monkeypatch):
    monkeypatch.delenv("WAITLIST_DB", raising=False)


@pytest.fixture(scope="module")
def fixed_today():
    """For code that simulates a list up to today, which would otherwise differ by the day."""
    with time_machine.travel(date(2025, 6, 2)):
        yield


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent / "data" / "samples"


@pytest.fixture
def cli():
    """Run a command in this process. After `--format json`, the result has `rows`."""

    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        if "json" in arguments and result.exit_code == 0:
            result.rows = json.loads(result.stdout)
        return result

    return run


@pytest.fixture(scope="session")
def postgresql_cluster():
    if postgresql.programs() is None:
        reason = "PostgreSQL's server is not installed (Debian: apt-get install postgresql)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with postgresql.cluster() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The URL of an empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'centre.db'}"
    is_filled = "centre" in request.fixturenames and "real_migrations" not in request.fixturenames
    return request.getfixturevalue("postgresql_cluster").new_database(with_tables=is_filled)


def _train_and_score(path):
    with waitlist.connect(path) as centre:
        centre.ingest(waitlist.simulate(1_200, seed=1, until=SIMULATED_UNTIL).extract)
        centre.train()
        centre.score(on=SIMULATED_UNTIL)


@pytest.fixture(scope="session")
def _trained_original(built_once):
    return built_once("trained.db", _train_and_score)


@pytest.fixture
def trained_db(_trained_original, tmp_path):
    """A store of 1,200 simulated listings, trained, and scored on 2021-03-02."""
    return Path(shutil.copy(_trained_original, tmp_path / "trained.db"))
