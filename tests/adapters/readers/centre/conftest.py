import attrs
import pytest

import waitlist
from waitlist.domain.extract import Extract
from waitlist.record.unstored import without_store


@pytest.fixture
def read(read):
    """Like the other readers', with the results that stand turned into updates."""

    def judged(*inputs, **options):
        given = read(*inputs, **options)
        if not isinstance(given, Extract):
            return given
        judged = without_store(given)
        return attrs.evolve(judged, updates=judged.updates.drop("file", "line", "table"))

    return judged


@pytest.fixture
def centre(tmp_path):
    with waitlist.connect(tmp_path / "w.db") as connected:
        yield connected


@pytest.fixture
def deliver(centre, save):
    """Import files, given by name, and give the stored listings by identifier."""

    def deliver(on="2021-06-01", options=(), **files):
        paths = [save(text, f"{name}.csv") for name, text in files.items()]
        centre.ingest(*paths, extracted_on=on, **dict(options))
        return {row["listing_id"]: row for row in centre.listings()}

    return deliver
