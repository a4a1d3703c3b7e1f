import numpy as np
import pytest

from waitlist.domain.table import DATE, TEXT, Table
from waitlist_adapters.sql import bulk


@pytest.mark.parametrize("fetched", [0, 5_000, 100_000])
@pytest.mark.parametrize("seed", range(5))
def test_joining_parts_gives_what_stacking_them_does(seed, fetched):
    random = np.random.default_rng(seed)

    def part(length):
        numbers = random.integers(100, size=length)
        some = {
            "number": numbers / 4,
            "count": numbers,
            "day": numbers.astype(DATE),
            "text": numbers.astype(str).astype(TEXT),
        }
        return Table({"key": numbers} | {n: c for n, c in some.items() if random.random() < 0.6})

    parts = [part(length) for length in random.choice([0, 1, 7, 300], 12)]

    joined, stacked = bulk.joined(iter(parts), fetched), Table.concat(parts)

    assert [(n, c.dtype) for n, c in joined.columns.items()] == [
        (n, c.dtype) for n, c in stacked.columns.items()
    ]
    assert list(joined.records()) == list(stacked.records())
