"""Patients, their listings, and identifiers that repeat, change, merge and lose their zeros."""

from datetime import date

import pytest

from tests.fixtures.files import LISTINGS, latest, table
from waitlist import BadInput, InvalidValue, NotFound
from waitlist.application.review.audit_extract import audit_extract
from waitlist.domain.extract import Extract
from waitlist.domain.table import Table

MARCH, APRIL, MAY = (date(2021, month, 2) for month in (3, 4, 5))


def by_number(*rows):
    return table("\n".join(["MRN,listed_on,birth_date,sex,outcome,removed_on", *rows]))


def labs(*rows):
    return table("\n".join(["MRN,date,creatinine", *rows]))


def stays(centre, *names):
    return [tuple(row[name] for name in names) for row in centre.listings()]


FIRST = "0042,2019-02-01,1960-05-05,F,transplant,2019-08-01"
SECOND = "0042,2021-01-10,1960-05-05,F,,"
OTHER = "0077,2021-01-12,1971-07-07,M,,"


@pytest.mark.parametrize(
    "deliveries", [[[FIRST, SECOND]], [[FIRST], [SECOND]], [[SECOND], [FIRST]]]
)
def test_one_record_number_has_two_listings_and_each_its_own_labs(empty, deliveries):
    for rows in deliveries:
        empty.ingest(by_number(*rows), extracted_on=MARCH)
    empty.ingest(labs("0042,2019-03-01,3.0", "0042,2021-01-08,1.2"))
    assert sorted(stays(empty, "patient_id", "outcome", "days", "creatinine")) == [
        ("0042", "transplant", 181, 3.0),
        ("0042", "waiting", 51, 1.2),
    ]
    assert len(set(empty.history().patient)) == 1
    assert not empty.ingest(by_number(FIRST, SECOND), extracted_on=MARCH).changed


def test_a_patients_identifier_means_their_current_listing(empty):
    empty.ingest(by_number(FIRST, SECOND), extracted_on=MARCH)
    empty.update("0042", date=MARCH, inr=2)
    empty.correct("0042~1", blood_type="B")
    assert stays(empty, "listing_id", "inr", "blood_type") == [
        ("0042", None, "B"),
        ("0042~2", 2, None),
    ]
    assert empty.score("0042", on=MARCH)["listing_id"].tolist() == ["0042~2"]
    assert empty.erase("0042") == 2


def test_a_record_number_finds_a_listing_that_has_its_own_identifier(centre):
    assert centre.update("BERT-2", date=MARCH, inr=2).changed == ("L2",)


def test_a_corrected_listing_date_is_no_new_listing(empty):
    empty.ingest(by_number(SECOND), extracted_on=MARCH)
    empty.ingest(by_number(SECOND.replace("01-10", "01-20")), extracted_on=APRIL)
    assert stays(empty, "listed_on") == [(date(2021, 1, 20),)]


def test_two_listings_open_at_once_under_one_identifier_are_refused(empty):
    with pytest.raises(BadInput, match="two listings open at once"):
        empty.ingest(by_number(SECOND, SECOND.replace("01-10", "01-20")))


def test_a_status_does_not_pass_to_the_next_listing(empty):
    statuses = table("patient_id,date,active\n0042,2019-03-01,no\n0042,2020-03-01,no")
    empty.ingest(by_number(FIRST, SECOND), statuses, extracted_on=MARCH)
    assert stays(empty, "active") == [(0,), (1,)]


@pytest.mark.parametrize(
    "row", ["0042,2021-01-10,1988-01-01,M,,", "0042,2017-01-10,1988-01-01,M,death,2017-02-01"]
)
def test_another_person_under_a_stored_identifier_stops_the_import(empty, row):
    empty.ingest(by_number(SECOND), extracted_on=MARCH)
    with pytest.raises(BadInput, match="'0042' is stored for another person"):
        empty.ingest(by_number(row), extracted_on=APRIL, skip_bad=True)


def test_two_people_under_one_number_in_one_file_stop_the_import(empty):
    with pytest.raises(BadInput, match="'0042' is also another person's"):
        empty.ingest(by_number(FIRST, OTHER.replace("0077", "0042")))


def test_a_feed_that_describes_another_person_stops_the_import(empty):
    empty.ingest(by_number(SECOND), extracted_on=MARCH)
    person = {"patient_id": "0042", "birth_date": date(1988, 1, 1)}
    empty.ingest(Extract(people=Table.of_records([person | {"sex": "F"}])))
    with pytest.raises(BadInput, match="'0042' is stored for another person"):
        empty.ingest(Extract(people=Table.of_records([person | {"sex": "M"}])))


def test_one_wrong_trait_is_a_correction_and_two_can_be_typed(empty):
    empty.ingest(by_number(SECOND), extracted_on=MARCH)
    empty.ingest(by_number(SECOND.replace(",F,", ",M,")), extracted_on=APRIL)
    assert stays(empty, "sex") == [("M",)]
    empty.correct("0042", sex="F", birth_date="1965-01-01")
    assert empty.ingest(by_number(SECOND.replace(",F,", ",M,"))).listings.overruled == 1


@pytest.mark.parametrize(
    "given", [by_number(SECOND[2:]), labs("42,2021-03-01,2"), labs("000042,2021-03-01,2")]
)
def test_lost_zeros_stop_the_import(empty, given):
    empty.ingest(by_number(SECOND), extracted_on=MARCH)
    with pytest.raises(BadInput, match="differs from '0042' only by leading zeros"):
        empty.ingest(given)


def test_numbers_that_differ_by_zeros_in_one_file_are_two_people(empty):
    empty.ingest(by_number(SECOND), extracted_on=MARCH)
    empty.ingest(by_number(SECOND, OTHER.replace("0077", "42")), extracted_on=APRIL)
    assert len(empty.listings()) == 2


def test_a_number_that_changes_in_a_whole_list_is_still_one_patient(empty):
    empty.ingest(by_number(FIRST, SECOND, OTHER), extracted_on=MARCH)
    run = empty.score(on=MARCH)
    renumbered = by_number(SECOND.replace("0042", "0900"), OTHER)
    with pytest.raises(BadInput, match="0900 for 0042"):
        empty.ingest(renumbered, extracted_on=APRIL)
    summary = empty.ingest(renumbered, extracted_on=APRIL, accept=True)
    empty.ingest(labs("0900,2021-03-20,2.0", "0042,2019-03-01,3.0"))
    assert (summary.merged, summary.absent) == (1, 0)
    assert stays(empty, "patient_id", "creatinine") == [("0900", 3), ("0077", None), ("0900", 2)]
    assert empty.audit("0900")["run_id"].tolist() == [run.id]
    extract = audit_extract(empty.store, empty.store.find(["0900"])["key"][0])
    assert (extract.forecasts["run_id"].tolist(), len(extract.known)) == ([run.id], 1)


def test_a_number_that_the_source_changes_and_changes_back_is_forgotten(centre):
    for number, day in (("WRONG", APRIL), ("BERT-2", MAY)):
        centre.ingest(table(LISTINGS.replace("BERT-2", number)), extracted_on=day)
    assert latest(centre, "L2")["patient_id"] == "BERT-2"
    assert centre.ingest(labs("WRONG,2021-03-20,2.0")).unmatched == ("WRONG",)


def test_a_merge_leaves_one_listing_with_the_labs_of_both(empty):
    twice = by_number(SECOND, "0900,2021-01-15,1960-05-05,F,,")
    empty.ingest(
        twice,
        table("MRN,date,creatinine,inr\n0042,2021-02-01,2.5,\n0900,2021-02-01,,1.9"),
        extracted_on=MARCH,
    )
    before = empty.score(on=MARCH)

    summary = empty.merge("0042", "0900", reason="Registered twice", author="Dr Example")
    empty.ingest(twice, table("MRN,date,sodium\n0042,2021-03-20,129"), extracted_on=APRIL)

    assert stays(empty, "listing_id", "creatinine", "inr", "sodium") == [("0900", 2.5, 1.9, 129)]
    assert empty.score("0042", on=APRIL)["listing_id"].tolist() == ["0900"]
    assert empty.store.batches()[summary.batch - 1].stamp.by == "Dr Example"
    assert set(empty.store.notes("reason")["reason"]) == {"Registered twice"}
    assert not empty.replay(before.id).differing
    assert empty.erase("0042") == 2


def test_a_merge_of_listings_that_follow_one_another_keeps_both(empty, cli, database):
    empty.ingest(by_number(FIRST, SECOND.replace("0042", "0900")), extracted_on=MARCH)
    assert cli("merge", "0042", "0900", "--db", database).exit_code == 0
    assert stays(empty, "patient_id", "outcome") == [("0900", "transplant"), ("0900", "waiting")]


@pytest.mark.parametrize(
    ("pair", "error", "message"),
    [
        (("0042", "0077"), InvalidValue, "differ in birth date"),
        (("0042", "0042"), InvalidValue, "one patient already"),
        (("0001", "0042"), NotFound, "no listing '0001'"),
    ],
)
def test_a_merge_that_cannot_be_right_is_refused(empty, pair, error, message):
    empty.ingest(by_number(SECOND, OTHER), extracted_on=MARCH)
    with pytest.raises(error, match=message):
        empty.merge(*pair)


def test_an_erased_patient_stays_out_under_a_new_listing_and_is_never_named(centre):
    centre.erase("BERT-2")
    summary = centre.ingest(
        table("listing_id,patient_id,listed_on\nL8,BERT-2,2021-03-10\nL9,DORA-4,2021-03-11"),
        table("listing_id,date,inr\nL8,2021-03-10,2\nL2,2021-03-01,2\nL9,2021-03-11,2"),
        labs("BERT-2,2021-03-12,2", "EMIL-5,2021-03-12,2"),
    )
    assert stays(centre, "listing_id") == [("007",), ("L3",), ("L9",)]
    assert (summary.changed, summary.unmatched) == (("L9",), ("EMIL-5",))
    assert summary.notes.left_out["rows of erased patients"] == 3


def test_a_name_is_stored_only_where_it_is_kept_and_is_no_feature(empty):
    named = table("listing_id,listed_on,name,coordinator\nL1,2021-01-04,Test Patient,7")
    empty.ingest(named)
    assert "name" not in empty.history().listings
    empty.ingest(named, keep=["name", "coordinator"])
    assert stays(empty, "name", "coordinator") == [("Test Patient", "7")]


def test_a_number_that_vanished_and_is_listed_since_is_a_new_listing(empty):
    others = "MRN,listed_on\n" + "".join(f"{n},2021-01-04\n" for n in "ABC")
    empty.ingest(table(others + "P,2021-01-04"), extracted_on=date(2021, 3, 2))
    empty.ingest(table(others), extracted_on=date(2021, 3, 3), changes_only=False)
    empty.ingest(table(others + "P,2021-03-06"), extracted_on=date(2021, 3, 7))
    listed = {row["listing_id"]: row["listed_on"] for row in empty.listings()}
    assert (listed["P"], listed["P~2"]) == (date(2021, 1, 4), date(2021, 3, 6))


@pytest.mark.parametrize(
    ("column", "first", "slip", "other"),
    [("dob", "1960-05-06", "1969-05-06", "1985-11-20"), ("age", 60, 66, 25)],
)
def test_another_person_of_the_same_sex_is_told_from_a_slip(empty, column, first, slip, other):
    header = f"MRN,sex,listed_on,{column}\nP,F,"
    empty.ingest(table(f"{header}2021-01-04,{first}"))
    assert empty.ingest(table(f"{header}2021-01-05,{slip}")).listings.changed == 1
    with pytest.raises(BadInput, match="another person"):
        empty.ingest(table(f"{header}2021-01-20,{other}"))


def test_record_numbers_that_lose_their_zeros_beside_listing_ids_stop_the_import(empty):
    empty.ingest(table("listing_id,MRN,listed_on\nA,0012,2021-01-04"))
    with pytest.raises(BadInput, match="leading zeros"):
        empty.ingest(table("listing_id,MRN,listed_on\nA,12,2021-01-04"))


def test_labs_that_came_before_a_relisting_was_known_go_to_it(empty):
    empty.ingest(by_number("0042,2019-02-01,1960-05-05,F,,"), labs("0042,2019-03-01,1.1"))
    empty.ingest(labs("0042,2021-01-11,2.5"))
    empty.ingest(by_number(FIRST, SECOND), extracted_on=MARCH)
    assert stays(empty, "listing_id", "creatinine") == [("0042", 1.1), ("0042~2", 2.5)]


def test_a_merge_can_be_undone_and_a_repeat_of_the_sources_does_not_redo_it(empty, cli, database):
    both = by_number(SECOND, "0900,2021-01-15,1960-05-05,F,,")
    merge = table("old_patient_id,new_patient_id\n0042,0900")
    empty.ingest(both, labs("0042,2021-02-01,2.5", "0900,2021-01-20,1.0"), merge)
    assert stays(empty, "patient_id", "creatinine") == [("0900", 2.5)]

    assert cli("unmerge", "0042", "--db", database).exit_code == 0
    empty.ingest(both, merge, extracted_on=APRIL)

    assert stays(empty, "patient_id", "creatinine") == [("0042", 2.5), ("0900", 1.0)]
    with pytest.raises(NotFound, match="No merge that can be undone"):
        empty.unmerge("0042")


def test_a_merge_of_people_on_no_list_is_kept_without_their_numbers(empty, tmp_path):
    empty.ingest(by_number(OTHER))
    empty.ingest(table("old_patient_id,new_patient_id\nRETIRED-1,SURVIVOR-2"))
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("centre.db*"))
    assert b"RETIRED-1" not in stored and b"SURVIVOR-2" not in stored

    empty.ingest(by_number(OTHER, SECOND.replace("0042", "SURVIVOR-2")))
    empty.ingest(labs("RETIRED-1,2021-02-01,2.5"))

    assert latest(empty, "SURVIVOR-2")["creatinine"] == 2.5


def test_a_patient_is_given_with_their_listings_oldest_first(empty):
    empty.ingest(by_number(SECOND, FIRST), labs("0042,2019-03-01,3.0"), extracted_on=MARCH)
    patient = empty.patient("0042")
    assert (patient.patient_id, patient.sex) == ("0042", "F")
    assert [(one.outcome, len(one.updates)) for one in patient.listings] == [
        ("transplant", 1),
        (None, 0),
    ]


def test_a_duplicate_stays_one_when_the_list_gives_it_the_surviving_number(centre):
    centre.correct("007", age=55, sex="M", blood_type="A")
    centre.merge("ANNA-1", "BERT-2")
    ended = "listing_id,patient_id,listed_on,outcome,removed_on\n007,BERT-2,2021-01-04,transplant,"
    centre.ingest(table(f"{ended}2021-03-20"), extracted_on=APRIL, changes_only=True)
    assert stays(centre, "listing_id", "outcome") == [("L2", "transplant"), ("L3", "death")]


def test_a_value_typed_under_the_retired_number_goes_back_with_it(empty):
    empty.ingest(by_number(SECOND, "0900,2021-01-15,1960-05-05,F,,"))
    empty.merge("0042", "0900")
    empty.update("0042", date=MARCH, creatinine=2)
    empty.unmerge("0042")
    assert stays(empty, "patient_id", "creatinine") == [("0042", 2), ("0900", None)]


def test_a_merge_into_an_erased_patient_does_not_bring_their_number_back(centre):
    centre.erase("BERT-2")
    centre.ingest(table("old_patient_id,new_patient_id\nANNA-1,BERT-2"))
    assert latest(centre, "007")["patient_id"] == "ANNA-1"


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 0, 1)])
def test_a_listing_that_an_older_list_splits_off_is_followed_as_in_order(empty, order):
    """The list of April shows that the first listing had ended, and so that May's is another."""
    lists = [
        ("0042,2019-02-01,1960-05-05,F,,", MARCH),
        ("0042,2019-02-01,1960-05-05,F,transplant,2021-03-20", APRIL),
        ("0042,2021-04-10,1960-05-05,F,,", MAY),
    ]
    for row, day in (lists[number] for number in order):
        empty.ingest(by_number(row), extracted_on=day, changes_only=False)
    assert sorted(stays(empty, "outcome", "days")) == [("transplant", 778), ("waiting", 22)]


def by_listing(*rows):
    return table("\n".join(["listing_id,MRN,listed_on,outcome,removed_on", *rows]))


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_new_number_with_a_corrected_date_is_asked_about_in_either_order(empty, order):
    lists = [("A,OLD,2021-01-04,,", MARCH), ("A,NEW,2021-01-06,,", APRIL)]
    (first, day), (second, next_day) = (lists[number] for number in order)
    empty.ingest(by_listing(first), extracted_on=day)
    with pytest.raises(BadInput, match="another record number and another listing date"):
        empty.ingest(by_listing(second), extracted_on=next_day)
    empty.ingest(by_listing(second), extracted_on=next_day, accept=True)
    assert stays(empty, "patient_id", "listed_on") == [("NEW", date(2021, 1, 6))]


def test_another_centres_list_is_refused_even_with_accept(empty):
    empty.ingest(by_listing("A,1,2021-01-04,,", "B,2,2021-01-05,,"))
    with pytest.raises(BadInput, match="its own --source"):
        empty.ingest(by_listing("A,8,2020-01-04,,", "B,9,2020-01-05,,"), accept=True)


def test_a_sources_merge_of_two_people_has_no_effect_until_their_facts_are_mended(empty):
    merge = table("old_patient_id,new_patient_id\n0042,0077")
    empty.ingest(by_number(SECOND, OTHER), extracted_on=MARCH)
    with pytest.raises(BadInput, match="'0042' is merged into '0077', but they differ"):
        empty.ingest(merge)
    empty.ingest(merge, accept=True)
    assert stays(empty, "patient_id") == [("0042",), ("0077",)]
    empty.correct("0042", birth_date="1971-07-07")
    assert stays(empty, "patient_id") == [("0077",)]


def test_a_number_that_is_known_only_as_a_digest_is_never_shown(empty):
    empty.ingest(by_number(SECOND))
    for pair in ("N9,N10", "0042,N9"):
        empty.ingest(table(f"old_patient_id,new_patient_id\n{pair}"))
    assert stays(empty, "patient_id") == [("N9",)]
    empty.ingest(labs("N10,2021-02-01,2.5"))
    assert stays(empty, "patient_id", "creatinine") == [("N10", 2.5)]
