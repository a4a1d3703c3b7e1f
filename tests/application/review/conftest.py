import pytest


@pytest.fixture
def centre(steady):
    return steady
