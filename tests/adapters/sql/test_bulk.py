"""The ways of reading and writing that only a large store would otherwise reach."""

from datetime import date

import attrs
import numpy as np
import pytest

import waitlist
from waitlist.domain.table import DATE, TEXT, Table
from waitlist_adapters.sql import arrays, bulk, digests, inserting, related, statements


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


def two_nights(centre, folder):
    """What is exported after a list, and then the same with half of its draws corrected."""
    first = waitlist.simulate(60, seed=0, until=date(2021, 3, 2)).extract
    centre.ingest(first)
    inr = np.where(np.arange(len(first.updates)) % 2, 1.23, first.updates["inr"])
    second = attrs.evolve(
        first, updates=first.updates.assign(inr=inr), extracted_on=date(2021, 3, 3)
    )
    assert centre.ingest(second).updates.changed
    centre.export(folder)
    return [(folder / name).read_text() for name in ("listings.csv", "updates.csv")]


def test_the_ways_of_a_large_store_give_the_record_of_a_small_one(empty, tmp_path, monkeypatch):
    with waitlist.connect(tmp_path / "small.db") as small:
        expected = two_nights(small, tmp_path / "small")
    for module, names in {
        arrays: ["_RUNS_IN_CACHE"],
        bulk: ["_FETCHED", "_PIECE"],
        digests: ["_ROWS_AT_A_TIME"],
        inserting: ["_CHUNK", "_MANY"],
        related: ["_MANY"],
        statements: ["_FEWEST_NARROWED", "_ROWS_IN_CACHE"],
    }.items():
        for name in names:
            monkeypatch.setattr(module, name, 7)

    assert two_nights(empty, tmp_path / "large") == expected
    assert empty.verify()
