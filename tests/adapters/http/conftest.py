import pytest

from tests.adapters.http.server import Server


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
