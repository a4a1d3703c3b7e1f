"""What stands for listings and events, from statements alone and in every order of arrival."""

import itertools
from datetime import date

import pytest

from waitlist.domain.contract import Contract
from waitlist.domain.extract import Extract
from waitlist.domain.table import Table
from waitlist.record.deliveries import Deliveries
from waitlist.record.derive import derive
from waitlist.record.intake import statements_in
from waitlist.record.manifest import Manifest
from waitlist.record.statements import Statements


def march(day):
    return date(2021, 3, day)


A = {"listing_id": "A", "patient_id": "PA", "listed_on": date(2021, 1, 4)}
B = {"listing_id": "B", "patient_id": "PB", "listed_on": date(2021, 1, 9)}


def records(*deliveries):
    """The record after each order of some deliveries: a day of March, and rows by table."""
    for order in itertools.permutations(deliveries):
        statements, manifests = Statements(), []
        for batch, (day, tables) in enumerate(order, start=1):
            extract = Extract(**{name: Table.of_records(rows) for name, rows in tables.items()})
            said = statements_in(extract)[0]
            statements += said.numbered(batch=batch, first_serial=len(statements) + 1)
            manifests.append(Manifest(batch=batch, extracted_on=march(day)))
        yield derive(statements, Deliveries.of(*manifests), Contract())


def facts(record, name, *fields):
    (row,) = (row for row in record.listings.records() if row["listing_id"] == name)
    return tuple(row[field] for field in fields)


def course(record, field):
    rows = record.updates.records()
    return [(row["date"], row[field]) for row in rows if row[field] is not None]


def event(kind, day, until=None, **more):
    ends = {"ends_on": march(until)} if until else {}
    return {"listing_id": "A", "kind": kind, "date": march(day), **ends, **more}


def test_the_latest_extract_stands_and_a_blank_changes_nothing():
    for record in records(
        (1, {"listings": [A | {"blood_type": "O", "sex": "F"}]}),
        (8, {"listings": [A | {"blood_type": "A", "outcome": "death", "removed_on": march(7)}]}),
        (29, {"listings": [A | {"outcome": "waiting"}]}),
    ):
        assert facts(record, "A", "blood_type", "sex", "outcome") == ("A", "F", None)


def test_a_death_from_outside_stands_against_a_list_that_lags():
    for record in records(
        (5, {"deaths": [{"patient_id": "PA", "died_on": march(2)}]}),
        (9, {"listings": [A | {"outcome": "waiting"}]}),
    ):
        assert facts(record, "A", "outcome", "removed_on") == ("death", march(2))


def test_a_wait_ends_on_the_day_of_the_transplant_and_not_of_the_paperwork():
    ending = {"outcome": "transplant", "transplanted_on": march(2), "removed_on": march(5)}
    (record,) = records((9, {"listings": [A | ending]}))
    assert facts(record, "A", "removed_on") == (march(2),)


MERGE = {"patient_id": "PA", "into": "PB"}
LAB_OF_A = {"patient_id": "PA", "date": march(1), "inr": 2.0}


def test_a_merge_works_before_or_after_its_subject():
    for record in records(
        (2, {"merges": [MERGE]}), (3, {"listings": [A, B]}), (4, {"updates": [LAB_OF_A]})
    ):
        assert facts(record, "A", "merged_into") == facts(record, "B", "key")
        assert tuple(record.updates["key"]) == facts(record, "B", "key")


def test_a_merge_that_is_undone_gives_each_record_its_own_labs():
    for record in records(
        (2, {"listings": [A, B], "updates": [LAB_OF_A]}),
        (3, {"merges": [MERGE]}),
        (4, {"merges": [MERGE | {"status": "cancelled"}]}),
    ):
        assert facts(record, "A", "merged_into", "outcome") == (None, None)
        assert tuple(record.updates["key"]) == facts(record, "A", "key")


def test_messages_about_merges_and_deaths_rank_by_their_own_times():
    death = {"patient_id": "PA", "died_on": march(2), "changed": 1.0}
    for record in records(
        (2, {"listings": [A, B]}),
        (4, {"merges": [MERGE | {"changed": 1.0}], "deaths": [death]}),
        (
            3,
            {
                "merges": [MERGE | {"changed": 2.0, "status": "cancelled"}],
                "deaths": [death | {"died_on": march(1), "changed": 2.0}],
            },
        ),
    ):
        assert facts(record, "A", "merged_into", "died_on") == (None, march(1))


def test_a_lab_of_the_day_of_listing_moves_when_that_day_is_corrected():
    def listed(day):
        lab = {"listing_id": "A", "date": march(day), "listed_on": march(day), "inr": 2.0}
        return {"listings": [A | {"listed_on": march(day)}], "updates": [lab]}

    for record in records((8, listed(1)), (9, listed(3))):
        assert course(record, "inr") == [(march(3), 2.0)]


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        (event("hold", 2, 10), event("hold", 2, 20), [(2, 0), (20, 1)]),  # extended
        (event("hold", 2), event("hold", 2, 6), [(2, 0), (6, 1)]),  # ended
        (event("hold", 2, 10), event("hold", 8, 15), [(2, 0), (8, 0), (15, 1)]),  # overlapping
        (event("hold", 2, 10), event("hold", 2, 10, status="cancelled"), []),
    ],
)
def test_a_listing_is_inactive_for_as_long_as_the_latest_extract_says(first, then, expected):
    for record in records((21, {"listings": [A], "events": [first]}), (22, {"events": [then]})):
        found = course(record, "active") if "active" in record.updates else []
        assert found == [(march(day), active) for day, active in expected]


def test_an_older_exception_holds_again_when_a_newer_one_lapses():
    exceptions = [event("exception", 1, 28, value=25.0), event("exception", 10, 14, value=30.0)]
    (record,) = records((29, {"listings": [A], "events": exceptions}))
    assert course(record, "allocation_score") == [(march(1), 25), (march(10), 30), (march(15), 25)]


def test_a_decision_is_an_event_and_no_update():
    (record,) = records((9, {"listings": [A], "events": [event("referral", 2, text="referred")]}))
    assert (len(record.updates), record.events["text"].tolist()) == (0, ["referred"])


@pytest.mark.parametrize("outcome", ["other", "transferred", "removed_in_error"])
def test_a_listing_that_was_closed_as_the_duplicate_does_not_end_the_other(outcome):
    closed = B | {"outcome": outcome, "removed_on": march(1)}
    for record in records((2, {"listings": [A, closed]}), (3, {"merges": [MERGE]})):
        assert facts(record, "A", "patient_id", "outcome") == ("PB", None)


def test_a_later_removal_of_the_surviving_listing_ends_the_wait():
    improved = B | {"outcome": "improved", "removed_on": march(1)}
    for record in records(
        (2, {"listings": [A, B]}), (3, {"merges": [MERGE]}), (9, {"listings": [improved]})
    ):
        assert facts(record, "A", "merged_into") == facts(record, "B", "key")


@pytest.mark.parametrize("second", [("PX", "PB"), ("PB", "PX")])
def test_a_third_number_does_not_join_two_people(second):
    woman = A | {"sex": "F", "birth_date": date(1960, 5, 5)}
    man = B | {"sex": "M", "birth_date": date(1971, 7, 17)}
    for record in records(
        (2, {"listings": [woman, man]}),
        (3, {"merges": [{"patient_id": "PA", "into": "PX"}]}),
        (4, {"merges": [dict(zip(MERGE, second, strict=True))]}),
    ):
        assert [facts(record, name, "patient_id", "outcome") for name in "AB"] == [
            ("PX", None),
            ("PB", None),
        ]
