"""What is appended comes back as it was, and `related` finds all that bears on a patient."""

from contextlib import closing
from datetime import UTC, date, datetime
from zlib import crc32

import attrs
import numpy as np
import pytest

from waitlist.domain.contract import Contract, ListKind
from waitlist.domain.ledger import Stamp
from waitlist.domain.table import DATE, TEXT, Table
from waitlist.record.links import PATIENT, RESULT, digests
from waitlist.record.manifest import KeySet, Manifest, SerialSet
from waitlist.record.ports import NewBatch, NextNumbers
from waitlist.record.statements import Statements, fingerprinted
from waitlist_adapters.sql.database import Database
from waitlist_adapters.sql.schema import Schema
from waitlist_adapters.sql.store import SqlStore

JANUARY, MARCH, APRIL, MAY = (date(2021, month, 1) for month in (1, 3, 4, 5))
NO_KEYS = np.empty(0, np.int64)


@pytest.fixture
def store(database):
    stamp = Stamp("tester", datetime(2021, 6, 1, tzinfo=UTC), "1")
    with closing(SqlStore(Schema(Database.at(database)), lambda: stamp)) as opened:
        yield opened


def rows(*records):
    return Table.of_records(records)


def filled(table):
    return [{n: v for n, v in row.items() if v is not None} for row in table.records()]


def append(store, day=MARCH, source="centre", manifest=None, **parts):
    with store.facts() as facts:
        about = Manifest(batch=facts.next_numbers().batch, extracted_on=day, **manifest or {})
        parts = {"source": source, "format": "centre", "simulated": False} | parts
        return facts.append(NewBatch(manifest=about, **parts))


def add_listings(store, *listings, **parts):
    table = rows(*({"listed_on": JANUARY} | listing for listing in listings))
    return append(store, identities=table, listings=table, **parts)


def draw(key, day, **values):
    return {"key": key, "date": day, "second": -1, "draw": 0, **values}


def test_statements_keep_every_column_and_type(store):
    results = rows(
        {"key": 2, "test": "inr", "value": 0.1 + 0.2, "date": MARCH, "second": 5, "odd": True},
        {"key": -7, "test": None, "value": None, "date": None, "second": -1, "odd": False},
        {
            "key": 2,
            "test": 'null ],[ "é"\n',
            "value": -1e300,
            "date": MAY,
            "second": 0,
            "odd": True,
        },
    ).assign(specimen=np.full(3, None, TEXT), ends_on=np.full(3, None, DATE))
    merges = rows({"key": 2, "patient_id": "007", "into": "7"})
    said = Statements(results=results, merges=merges).numbered(batch=1, first_serial=1)
    add_listings(store, {"key": 2, "listing_id": "A"}, statements=said)

    with store.facts() as facts:
        found = facts.statements(np.array([-7, 2]))
        assert facts.next_numbers() == NextNumbers(batch=2, key=3, serial=5)
        assert len(facts.statements(NO_KEYS)) == 0
    for (_, given), (_, stored) in zip(said, found, strict=True):
        assert list(stored.records()) == list(given.records())
        assert {n: stored[n].dtype for n in stored.names} == {
            n: given[n].dtype for n in given.names
        }
    assert store.verify()


def test_many_statements_are_narrowed_and_lose_nothing(store):
    columns = {
        "small": [-127, 127, np.nan],
        "lowest": [-128, 0, 1],
        "hundredths": [0.29, 327.67, np.nan],
        "thousandths": [0.29, 1.001, np.nan],
        "large": [2**31 - 1, -1, np.nan],
        "larger": [2**31, -(2**31), 1e300],
    }
    panels = Table({name: np.tile(np.array(some, float), 400) for name, some in columns.items()})
    panels = panels.assign(
        key=np.full(1200, 2),
        date=np.tile(np.array(["1900-01-01", "2100-01-01", "NaT"], DATE), 400),
        second=np.tile([-1, 0, 86_399], 400),
    )
    said = Statements(panels=panels).numbered(batch=1, first_serial=1)
    add_listings(store, {"key": 2, "listing_id": "A"}, statements=said)

    with store.facts() as facts:
        stored, outline = facts.statements(np.array([2])), facts.outline(np.array([2]))
    assert list(stored.panels.records()) == list(said.panels.records())
    assert (outline.panels["serial"][said.repeats_of(outline)["panels"]] % 3)[:3].tolist() == [
        1,
        2,
        0,
    ]


def test_a_stored_fingerprint_is_made_as_the_format_says():
    def scrambled(name, bits):
        bits += text(name)
        for _ in range(2):
            bits %= 2**64
            bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15 % 2**64
        return bits ^ bits >> 32

    def text(value):
        return crc32(value.encode()) << 32 | crc32(value.encode()[::-1])

    row = rows({"key": 7, "listing_id": "Lé", "inr": 1.5}).completed({"sodium": np.dtype(float)})
    expected = scrambled("listing_id", text("Lé")) + scrambled("inr", 0x3FF8_0000_0000_0000)

    assert int(fingerprinted(row)["fingerprint"][0]) % 2**64 == expected % 2**64


def test_the_last_version_of_each_listing_and_draw_stands(store):
    listing = {"key": 1, "listing_id": "A", "listed_on": JANUARY, "sex": "F", "extra": "mine"}
    first = [draw(1, JANUARY, inr=1.5, urea=7.0), draw(1, MARCH, inr=2.0, note='a,\n"b"')]
    add_listings(store, listing, updates=rows(*first))
    changed = listing | {"age": 50.5, "died_on": APRIL}
    append(store, listings=rows(changed), updates=rows(draw(1, JANUARY), draw(1, MAY, inr=3.0)))

    with store.facts() as facts:
        assert filled(facts.related("centre", [], [], np.array([1]))[0]) == [changed | {"batch": 2}]
        assert filled(facts.updates(np.array([1]))) == [
            first[1] | {"batch": 1},
            draw(1, MAY, inr=3.0, batch=2),
        ]
    assert store.history(batch=1).updates["inr"].tolist() == [1.5, 2.0]
    assert store.history().updates["inr"].tolist() == [2.0, 3.0]
    assert store.verify()


def test_an_event_stands_from_the_batch_that_raised_it_until_one_takes_it_back(store):
    hold = {"key": 1, "kind": "hold", "date": MARCH, "second": -1, "said_in": 1}
    longer = hold | {"ends_on": MAY, "said_in": 2}
    add_listings(store, {"key": 1, "listing_id": "A"}, events=rows(hold | {"stands": 1}))
    append(store, events=rows(hold | {"stands": 0}, longer | {"stands": 1}))

    assert filled(store.events(np.array([1]), batch=1)) == [hold | {"batch": 1}]
    assert filled(store.events(np.array([1]))) == [longer | {"batch": 2}]
    assert len(store.events(np.array([1]), kind="dialysis")) == 0
    assert store.versions(1)[2]["stands"].tolist() == [1, 0, 1]
    assert store.verify()


def test_related_follows_patients_numbered_names_and_every_link_but_a_results(store):
    (result,), (merge,) = digests("centre", RESULT, ["R1"]), digests("centre", PATIENT, ["P9"])
    links = {1: "#q1:4", 4: "#q1:4", 2: result, 5: result, 6: merge, -3: merge}
    add_listings(
        store,
        {"key": 1, "listing_id": "A", "patient_id": "P1"},
        {"key": 2, "listing_id": "B", "patient_id": "P1"},
        {"key": 3, "listing_id": "B~2", "patient_id": "P3"},
        {"key": 4, "listing_id": "D"},
        {"key": 5, "listing_id": "P3", "patient_id": "P5"},
        {"key": 6, "listing_id": "F"},
        links=rows(*({"key": key, "link": link} for key, link in links.items())),
    )
    add_listings(store, {"key": 7, "listing_id": "A", "patient_id": "P1"}, source="other")

    def keys(names=(), links=()):
        with store.facts() as facts:
            listings, found = facts.related("centre", names, links, NO_KEYS)
        assert listings["key"].tolist() == found[found > 0].tolist()
        return found.tolist()

    assert keys(["A"]) == keys(["D"]) == [1, 2, 3, 4]
    assert keys(["P5"]) == [5]
    assert keys(links=[result]) == [1, 2, 3, 4, 5]
    assert keys(["P9"]) == [-3, 6]
    assert keys(["nobody"]) == []


def test_a_manifest_and_a_contract_come_back_as_they_were(store):
    manifest = {
        "dated": False,
        "until": APRIL,
        "listed": KeySet.of(np.array([1])),
        "kind": ListKind.CHANGES,
        "fields": ("sex",),
        "repeats": SerialSet.of(np.array([4, 5])),
        "complete": {"labs": (JANUARY, MARCH)},
        "measured": KeySet.of(np.array([1])),
        "latest_lab": MARCH,
    }
    contract = attrs.evolve(Contract(), covers_from=JANUARY)
    append(store, manifest=manifest)
    append(store, contract=contract)

    with store.facts() as facts:
        expected = Manifest(batch=1, extracted_on=MARCH, **manifest)
        assert facts.deliveries("centre").extracts == [expected]
    assert [store.contract("centre", n) for n in (1, 2, None)] == [Contract(), contract, contract]
    assert store.latest_lab() == MARCH


def test_a_corrected_date_moves_follow_up_from_then_on(store):
    listed = {"listed": KeySet.of(np.array([1]))}
    add_listings(store, {"key": 1, "listing_id": "A"}, day=MAY, manifest=listed)
    append(store, APRIL, manifest=listed)
    append(store, MAY, format="redated", redates={1: (MARCH, MARCH)})

    assert store.history(batch=2).listings["followed_until"].tolist() == [MAY]
    assert store.history().listings["followed_until"].tolist() == [APRIL]
    assert store.batches([1])[0].extracted_on == MARCH
    with store.facts() as facts:
        assert facts.latest_date("centre") == APRIL


def test_held_rows_wait_outside_the_chain_until_they_are_settled(store):
    row = {"listing_id": "A", "date": MARCH, "table": "labs", "problem": "No unit."}
    with store.facts() as facts:
        facts.hold("centre", rows(row, row), NO_KEYS)
        facts.hold("centre", rows(row), np.array([2]))
    assert filled(store.held()) == [row | {"id": n, "source": "centre"} for n in (1, 3)]
    assert store.verify().entries == 0
