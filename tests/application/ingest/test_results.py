"""Which version of a result stands, in whatever order and however many imports they arrive."""

import itertools
import random
from datetime import date, datetime

import pytest

import waitlist
from tests.fixtures.files import table

LISTINGS = b"listing_id,patient_id,listed_on,sex\nL1,A,2021-01-04,F\nL2,B,2021-01-04,M\n"
USUAL = {
    "patient_id": "A",
    "date": "2021-03-20 08:00",
    "test": "Creatinine",
    "value": "",
    "unit": "mg/dL",
    "specimen": "",
    "result_status": "Final",
    "result_id": "",
    "version": "",
}


def result(value, status="Final", **changes):
    return USUAL | {"value": value, "result_status": status} | changes


def named(value, status="Final", **changes):
    return result(value, status, **{"result_id": "R1"} | changes)


def as_csv(rows):
    lines = [USUAL, *(map(str, row.values()) for row in rows)]
    return "\n".join(map(",".join, lines)).encode()


def start(database=":memory:"):
    centre = waitlist.connect(database)
    centre.ingest(LISTINGS, extracted_on="2021-06-01")
    return centre


def standing(centre, field="creatinine", source="centre"):
    """Each value on record, as its listing, its day of the month and itself."""
    history = centre.history()
    return [
        (history.listings["listing_id"][row["listing"]], row["date"].day, row[field])
        for row in history.updates.records()
        if row.get(field) is not None and history.listings["source"][row["listing"]] == source
    ]


@pytest.fixture(scope="module")
def after():
    """What stands after some deliveries. Each call is a source of its own in one store."""
    sources = map(str, itertools.count())

    def run(*deliveries):
        source = next(sources)
        centre.ingest(LISTINGS, extracted_on="2021-06-01", source=source)
        for rows in deliveries:
            centre.ingest(as_csv(rows), source=source)
        return standing(centre, source=source)

    with waitlist.connect(":memory:") as centre:
        yield run


ONE = [("L1", 20, 1.2)]
EARLIER = "2021-03-10 08:00"

#: The versions of a result, oldest first, and what must stand.
IN_ANY_ORDER = {
    "corrected": ([result(5), result(1.2, "Corrected")], ONE),
    "cancelled": ([result(5), result(5, "Canceled")], []),
    "corrected to no value": ([result(5), result("HEMOLYZED", "Corrected")], []),
    "corrected, then cancelled": ([result(5), result(2, "C"), result(2, "W")], []),
    "cancelled and run again": ([result(5), result(5, "Cancelled"), result(1.2)], ONE),
    "urine of the same moment": ([result(1.2), result(24, "Corrected", specimen="Urine")], ONE),
    "serum and whole blood": (
        [result(1.2, specimen="Serum"), result(2, specimen="Whole blood")],
        ONE,
    ),
    "moved in time": ([named(5, date=EARLIER), named(1.2, "Corrected")], ONE),
    "moved to another patient": ([named(1.2, patient_id="B"), named(1.2, "Corrected")], ONE),
    "taken from the wrong patient": (
        [named(1.2, patient_id="B"), named(1.2, "W", patient_id="B"), named(1.2)],
        ONE,
    ),
    "recoded as urine": ([named(5), named(5, "Corrected", specimen="Urine")], []),
    "numbered": (
        [named(5, version=1), named(5, "Cancelled", version=2), named(1.2, version=10)],
        ONE,
    ),
    "the second of two cancelled": (
        [named(1.2), named(5, result_id="R2"), named("", "Cancelled", result_id="R2")],
        ONE,
    ),
}


@pytest.mark.parametrize(("versions", "expected"), IN_ANY_ORDER.values(), ids=IN_ANY_ORDER)
def test_the_same_version_stands_in_any_order_of_rows_and_of_imports(versions, expected, after):
    for order in (versions, versions[::-1]):
        assert after(order) == expected
        assert after(*([row] for row in order), [versions[0]]) == expected


IN_TURN = {
    "a bare cancellation": ([result(5), result("", "Cancelled")], []),
    "on a day with no time": (
        [result(5, date="2021-03-20"), result("", "Cancelled", date="2021-03-20")],
        [],
    ),
    "found to be urine": ([result(5), result(5, specimen="Urine")], []),
    "recoded as another test": ([named(5), named(5, "Corrected", test="Urea")], []),
    "superseded": ([result(5), result(5, "Superseded")], []),
    "changed in silence": ([named(5), named(1.2)], ONE),
    "moved in silence": ([named(1.2, patient_id="B"), named(1.2)], ONE),
    "moved to someone unlisted": ([named(5), named(5, "Corrected", patient_id="Z")], []),
    "an identifier used again": (
        [named(3, patient_id="B", date=EARLIER), named(1.2, "Corrected")],
        [*ONE, ("L2", 10, 3)],
    ),
    "serum cancelled beside whole blood": (
        [result(5), result(1.2, specimen="Whole blood"), result(5, "Cancelled")],
        ONE,
    ),
}


@pytest.mark.parametrize(("versions", "expected"), IN_TURN.values(), ids=IN_TURN)
def test_a_later_import_takes_a_result_back_and_the_first_again_changes_nothing(
    versions, expected, after
):
    assert after(*([row] for row in versions), [versions[0]]) == expected


def test_a_result_beside_a_bare_cancellation_on_a_day_with_no_times_is_the_second_draw(after):
    day = "2021-03-20"

    assert after([result("", "Cancelled", date=day), result(1.2, date=day)]) == ONE


def test_a_correction_under_an_identifier_that_a_panel_shares_leaves_its_other_tests(after):
    panel = [named(1.2), named(135, test="Sodium", unit="mmol/L")]

    assert after(panel, [named(9, "Corrected", test="Urea")]) == ONE


def test_a_later_extract_may_restore_a_corrected_value():
    with start() as centre:
        for day, value in {2: 1.2, 3: 2.0, 4: 1.2}.items():
            centre.ingest(as_csv([named(value, "Corrected")]), extracted_on=date(2021, 6, day))

        assert standing(centre) == ONE


def test_a_repeated_delivery_stores_nothing_and_spares_what_a_person_typed(database):
    delivery = as_csv([result(5), result(2, "Corrected"), result(7, "Cancelled", date=EARLIER)])
    with start(database) as centre:
        centre.ingest(delivery)
        assert centre.ingest(delivery).batch is None
        centre.update("L1", date=datetime(2021, 3, 20, 8), creatinine=1.2)
        centre.ingest(delivery)

        assert standing(centre) == ONE
        assert centre.verify().ok


def test_results_that_do_not_count_are_counted():
    rows = [result("QNS"), result(9999999, date=EARLIER), result(3, "P"), result(9, test="Urea")]
    with start() as centre:
        left_out = centre.ingest(as_csv(rows)).notes.left_out

        assert (left_out["results with no value"], sum(left_out.values())) == (2, 4)
        assert standing(centre) == []


@pytest.mark.parametrize("seed", range(5))
def test_numbered_versions_end_the_same_however_they_are_shuffled_and_split(seed, after):
    chance, versions, expected = random.Random(seed), [], []
    days = iter(chance.sample(range(1, 29), 24))
    for number in range(6):
        for version in range(1, chance.randint(1, 4) + 1):
            day, patient, value = next(days), chance.choice("AB"), chance.randint(5, 50) / 10
            status = chance.choice(["Final", "Corrected", "Cancelled"])
            when = {"date": f"2021-03-{day:02} 08:00", "patient_id": patient, "version": version}
            versions.append(result(value, status, result_id=f"R{number}", **when))
        expected += [({"A": "L1", "B": "L2"}[patient], day, value)] * (status != "Cancelled")
    chance.shuffle(versions)
    cuts = [0, *sorted(chance.sample(range(1, len(versions)), 3)), len(versions)]

    assert after(*(versions[a:b] for a, b in itertools.pairwise(cuts))) == sorted(expected)


TREATMENTS = b"patient_id,Treatment Date,Modality\nA,2021-03-14,Hemodialysis\nA,2021-03-17,HD\n"
LABS = as_csv([result(2), result(2, patient_id="B"), result(2, date="2021-03-21 08:00")])


@pytest.mark.parametrize(
    "deliveries", [[[TREATMENTS, LABS]], [[TREATMENTS], [LABS]], [[LABS], [TREATMENTS]]]
)
def test_dialysis_follows_from_treatments_in_any_delivery(deliveries):
    with start() as centre:
        for files in deliveries:
            centre.ingest(*files)

        assert standing(centre, "dialysis") == [("L1", 20, 1), ("L1", 21, 0)]


def test_a_typed_creatinine_is_judged_by_the_stored_treatments(database):
    with start(database) as centre:
        centre.ingest(TREATMENTS)
        centre.update("L1", date=date(2021, 3, 18), creatinine=2)
        centre.update("L1", date=date(2021, 3, 19), creatinine=2, dialysis="no")
        centre.update("L1", date=date(2021, 3, 25), creatinine=2)
        assert [value for *_, value in standing(centre, "dialysis")] == [1, 0, 0]

        centre.withdraw("L1", "creatinine", date=date(2021, 3, 18))
        assert [day for _, day, _ in standing(centre, "dialysis")] == [19, 25]


def test_treatments_count_for_a_listing_that_begins_within_their_week():
    relisted = (
        b"listing_id,patient_id,listed_on,removed_on,outcome\n"
        b"L3,C,2021-01-04,2021-03-18,other\nL4,C,2021-03-19,,\n"
    )
    with start() as centre:
        centre.ingest(
            relisted, TREATMENTS.replace(b"\nA", b"\nC"), as_csv([result(2, patient_id="C")])
        )

        assert standing(centre, "dialysis") == [("L4", 20, 1)]


def test_a_result_that_was_moved_to_an_erased_patient_does_not_return_to_the_wrong_one():
    dump = as_csv([named(5, patient_id="B"), named(5, "Corrected")])
    with start() as centre:
        centre.erase("A")
        centre.ingest(dump)

        assert standing(centre) == []


def test_nor_does_it_return_when_a_feed_repeats_the_misfiled_one_after_the_erasure():
    misfiled = as_csv([named(5, patient_id="B")])
    with start() as centre:
        centre.ingest(misfiled)
        centre.ingest(as_csv([named(5, "Corrected")]))
        centre.erase("A")
        centre.ingest(misfiled)

        assert (standing(centre), centre.verify().ok) == ([], True)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_original_of_a_cancelled_correction_is_no_rerun_if_its_extract_is_older(order):
    extracts = [(2, [named(1.7), named(5, "Corrected")]), (9, [named(5, "Cancelled")])]
    with start() as centre:
        for day, rows in (extracts[number] for number in order):
            centre.ingest(as_csv(rows), extracted_on=date(2021, 6, day))

        assert standing(centre) == []


def test_a_value_typed_for_one_draw_leaves_an_equal_one_of_another_time(empty):
    empty.ingest(
        table("listing_id,listed_on\nL1,2021-01-04"),
        table("listing_id,date,inr\nL1,2021-03-01 06:00,2.1\nL1,2021-03-01 18:00,2.1"),
    )
    empty.update("L1", date="2021-03-01 06:00", inr=1.2)
    assert [update.inr for update in empty.patient("L1").listings[0].updates] == [1.2, 2.1]
