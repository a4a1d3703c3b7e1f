from datetime import date

import pytest

import waitlist
from tests.adapters.http.server import Server
from tests.fixtures.files import LISTINGS, UPDATES, table


@pytest.fixture
def serve(tmp_path):
    """Starts `waitlist serve` on a database, and stops it after the test."""
    servers = []

    def start(database, **how):
        servers.append(Server(database, tmp_path / f"{len(servers)}.log", **how))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def small(tmp_path):
    with waitlist.connect(tmp_path / "small.db") as centre:
        centre.ingest(table(LISTINGS), table(UPDATES), extracted_on=date(2021, 3, 2))
        yield centre
