import pytest

import waitlist
from waitlist.record.unstored import without_store


@pytest.fixture
def settled(read):
    """What stands of some messages when they are read on their own."""
    return lambda text, **options: without_store(read(text, **options))


@pytest.fixture
def centre():
    with waitlist.connect(":memory:") as centre:
        header = b"listing_id,patient_id,listed_on,birth_date,sex,creatinine\n"
        centre.ingest(header + b"L1,P1,2021-01-05,1960-05-01,F,0.9")
        yield centre
