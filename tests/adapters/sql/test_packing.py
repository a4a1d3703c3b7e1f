"""What is encoded comes back as it was, and SQL reads a compact run as the library does."""

import json
from datetime import date, datetime

import numpy as np
import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

import waitlist
from tests.fixtures.files import latest, table
from waitlist.domain.table import DATE, TEXT, Table
from waitlist_adapters.sql import arrays, bulk, encoding, tables
from waitlist_adapters.sql.packing import unpack_extra

numbers = st.floats(allow_infinity=False) | st.integers(-3, 257).map(float)
rows = st.tuples(
    st.integers(1, 4), st.integers(-25_000, 30_000), numbers, numbers, st.none() | st.text()
)


def test_a_row_is_stored_as_documented():
    updates = Table(
        {
            "key": np.array([7]),
            "date": np.array(["1971-01-01"], DATE),
            "second": np.array([-1]),
            "draw": np.array([0]),
            "inr": np.array([1.5]),
            "sodium": np.array([136.0]),
        }
    )
    (stored,) = encoding.encode_updates(updates).records()
    # The date is day 365. The second and the draw follow it, and then the values.
    assert json.loads(stored["numbers"]) == [[365, -1, 0, None, 1.5, None, 136, *[None] * 9]]


def test_an_infinite_number_is_refused_as_json_cannot_hold_it():
    with pytest.raises(waitlist.InvalidValue, match="infinite"):
        arrays.write_numbers([np.array([np.inf])], np.array([0, 1]))


@pytest.mark.parametrize("altered", ["[[1],[null,3,4]]", "[[1,-0.0],[3,4]]", "[[1,null],[3,[4]]]"])
def test_an_array_that_sql_would_read_otherwise_is_not_regular(altered):
    arrays.read_regular(np.array(["[[1,null],[3,4]]"], TEXT), 2)
    with pytest.raises(ValueError, match="not as it would have been written"):
        arrays.read_regular(np.array([altered], TEXT), 2)


@given(st.lists(rows, min_size=1, max_size=12))
def test_any_updates_come_back_as_they_were(drawn):
    key, day, inr, sodium, ward = zip(*sorted(drawn, key=lambda row: row[0]), strict=True)
    zeros = np.zeros(len(key), np.int64)
    updates = Table(
        {
            "key": np.array(key),
            "date": np.array(day, DATE),
            "inr": np.array(inr),
            "sodium": np.array(sodium),
            "ward": np.array(ward, TEXT),
            "seen_on": np.array(day, DATE),
        }
    ).assign(second=zeros, draw=zeros)
    packed = encoding.encode_updates(updates)
    assert packed["key"].tolist() == sorted(set(key))
    back = encoding.decode(tables.updates, packed).completed({"ward": TEXT})
    assert list(back.select(updates.names).records()) == list(updates.records())


def test_text_that_the_first_release_kept_under_a_dates_name_is_read_as_a_date():
    kept = ['{"died_on":"2021-02-03"}', '{"died_on":"unknown"}', '{"died_on":[365]}', None]
    read = unpack_extra(Table({"extra": np.array(kept, TEXT)}))["died_on"]
    assert read.tolist() == [date(2021, 2, 3), None, date(1971, 1, 1), None]


def test_nightly_runs_share_their_inputs_and_read_back_whole(trained_db, empty, sql):
    empty.restore(trained_db)
    runs = []
    for night in range(3):
        with time_machine.travel(datetime(2021, 3, 3 + night, 12).astimezone()):
            if night == 2:
                empty.update(runs[0]["listing_id"][0], date=date(2021, 3, 5), inr=4.4)
            runs.append(empty.score(days=[7, 30, 60, 91, 183, 365]))
    last = runs[-1]

    ((shared,),) = sql(f"SELECT count(base) FROM waitlist_forecasts WHERE run = {last.id}")
    assert "death_without_transplant_365" in last
    assert len(last) / 2 < shared < len(last)
    stored = empty.run(last.id)
    assert stored["days_waited"] - empty.run(runs[0].id)["days_waited"] == pytest.approx(2)
    for name in last.names:
        assert list(stored.select([name])) == [pytest.approx(row) for row in last.select([name])]
    for day in (7, 91, 365):
        shown = sql(
            "SELECT inr, lab_age, death, waiting FROM waitlist_current_forecasts "
            f"WHERE within_days = {day} ORDER BY listing_key"
        )
        names = ["inr", "lab_age", f"death_{day}", f"waiting_{day}"]
        assert shown == [tuple(row.values()) for row in stored.select(names).records()]

    empty.erase(latest(empty, last["listing_id"][1])["patient_id"])
    assert empty.verify()
    assert all(empty.replay(run) for run in runs)


def test_a_history_is_the_same_in_however_many_parts_it_is_fetched(centre, monkeypatch):
    centre.ingest(table("listing_id,date,ward\nL2,2021-02-27,east"), keep=["ward"])
    for inr in (2.0, 2.5, 3.0):
        centre.update("007", date=date(2021, 1, 4), inr=inr)
        centre.correct("007", weight_kg=30 * inr)
    whole = centre.history()
    monkeypatch.setattr(bulk, "_FETCHED", 2)
    parted = centre.history()
    assert parted.updates["inr"][:2].tolist() == [3.0, 1.5]
    assert list(parted.updates.records()) == list(whole.updates.records())
    assert list(parted.listings.records()) == list(whole.listings.records())
