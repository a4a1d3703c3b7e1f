import pytest


@pytest.fixture
def database(tmp_path):
    """One kind is enough here, as the stateful tests run on both."""
    return f"sqlite:///{tmp_path / 'centre.db'}"
