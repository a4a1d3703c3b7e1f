import attrs
import pytest

from waitlist.domain.extract import Extract
from waitlist.domain.standing import without_store


@pytest.fixture
def read(read):
    """Like the other readers', with the results that stand turned into updates."""

    def judged(*inputs, **options):
        given = read(*inputs, **options)
        if not isinstance(given, Extract):
            return given
        judged = without_store(given)
        return attrs.evolve(judged, updates=judged.updates.drop("file", "line"))

    return judged
