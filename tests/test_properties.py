"""Properties of the store and of a candidate's state, against plain-Python oracles."""

from datetime import date, timedelta

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import waitlist
from waitlist import Listing, Update
from waitlist.domain.candidate_tables import extract_of
from waitlist.domain.state import state_on
from waitlist.record.unstored import history_of

START = date(2020, 1, 1)
day = st.integers(0, 5).map(lambda offset: START + timedelta(days=offset))
value = st.none() | st.sampled_from([1.0, 2.0, 3.0])
panels = st.dictionaries(day, st.tuples(value, value), max_size=5)


def listing(name, results):
    updates = [Update(on, inr=inr, creatinine=cr) for on, (inr, cr) in results.items()]
    return Listing(name, START, updates=updates)


@given(st.lists(panels, min_size=1, max_size=3), day)
def test_each_value_is_the_last_one_recorded_with_its_own_age(lists, on):
    history = history_of(extract_of(listing(n, results) for n, results in enumerate(lists)))
    state = state_on(history, np.arange(len(lists)), np.full(len(lists), on, "datetime64[D]"))
    for row, results in zip(state.records(), lists, strict=True):
        for place, lab in enumerate(["inr", "creatinine"]):
            known = [(d, v[place]) for d, v in results.items() if d <= on and v[place]]
            drawn, last = max(known, default=(None, None))
            assert (row[lab], row[f"{lab}_age"]) == (last, drawn and (on - drawn).days)


@settings(max_examples=12)
@given(st.lists(st.tuples(value, value), min_size=2, max_size=4), st.randoms())
def test_whatever_the_order_of_import_the_latest_extract_to_state_a_value_wins(stated, random):
    stated = [(inr or 1.0, creatinine or 1.0) for inr, creatinine in stated]
    extracts = list(enumerate(stated))
    random.shuffle(extracts)
    with waitlist.connect(":memory:") as centre:
        for month, values in extracts * 2:
            centre.ingest(listing("L1", {START: values}), extracted_on=date(2020, 2 + month, 1))
        (row,) = centre.listings()
        assert (row["inr"], row["creatinine"]) == stated[-1]
        assert row["days"] == (date(2020, 1 + len(stated), 1) - START).days
        assert centre.verify()


def test_an_adolescent_keeps_the_variant_and_turns_twelve_on_the_birthday():
    # Boundary vector "Sex term" for a boy: 6 as an adult, 7 if listed under 18.
    labs = Update("2019-01-01", bilirubin=1, inr=1, creatinine=1, sodium=137, albumin=3.5)
    boy = waitlist.Patient(
        "P", "M", date(2008, 3, 1), listings=[Listing("L", "2019-01-01", updates=[labs])]
    )
    days = np.array(["2020-02-29", "2020-03-01", "2026-06-01"], "datetime64[D]")
    state = state_on(history_of(extract_of([boy])), np.zeros(3, int), days)
    assert [row["meld3"] for row in state.records()] == [None, 7, 7]
