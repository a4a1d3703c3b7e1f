"""A new state leaves the past as it was, and what a person typed stands."""

from datetime import date, datetime

import attrs
import numpy as np
import pytest
import time_machine

import waitlist
from tests.fixtures.files import LISTINGS, UPDATES, latest, row_of, table
from waitlist import BadInput
from waitlist.application.evaluation.past_values import as_known_on
from waitlist.domain.features import left_out
from waitlist.domain.state import state_on
from waitlist.record.unstored import history_of

FEBRUARY, MARCH, APRIL, MAY = (date(2021, month, 2) for month in (2, 3, 4, 5))


def on(history, day, name, row=0):
    return state_on(history, np.array([row]), np.array([day], "M8[D]"))[name][0]


def snapshot(*values, status="Active"):
    rows = [f"S{n},2021-01-04,{status},{value},135" for n, value in enumerate(values)]
    return table("\n".join(["listing_id,listed_on,status,bilirubin,sodium", *rows]))


def test_a_snapshots_changes_are_of_the_extracts_day(empty):
    empty.ingest(snapshot(2, 3), extracted_on=FEBRUARY)
    empty.ingest(snapshot(2, 3), extracted_on=MARCH)
    empty.ingest(snapshot(5, 6, 7, status="Inactive"), extracted_on=APRIL)
    history, names = empty.history(), ("bilirubin", "sodium_age", "active")
    assert [on(history, date(2021, 4, 1), name) for name in names] == [2, 87, 1]
    assert [on(history, MAY, name) for name in names] == [5, 30, 0]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"accept": True}, [np.nan, 2, 5]),
        ({"mapping": {"at_listing": ["bilirubin", "sodium"]}}, [5, 5, 5]),
    ],
)
def test_labs_that_change_in_a_table_of_listings_are_asked_about(empty, answer, expected):
    empty.ingest(snapshot(2, 3, 4), extracted_on=FEBRUARY)
    with pytest.raises(BadInput, match="have changed for 3 listings"):
        empty.ingest(snapshot(5, 6, 7), extracted_on=APRIL)
    empty.ingest(snapshot(5, 6, 7), extracted_on=APRIL, **answer)
    seen = [on(empty.history(), day, "bilirubin") for day in (date(2021, 1, 4), MARCH, MAY)]
    np.testing.assert_array_equal(seen, expected)


def test_an_undated_snapshot_is_of_today(empty):
    empty.ingest(snapshot(2))
    empty.ingest(snapshot(5))
    assert [on(empty.history(), day, "bilirubin") for day in (MAY, date.today())] == [2, 5]


def test_a_latest_value_in_a_first_extract_is_of_its_day(empty):
    empty.ingest(table("MRN,Listed,Latest INR\n7,2021-01-04,2"), extracted_on=MARCH)
    assert on(empty.history(), APRIL, "inr_age") == 31


def test_the_same_extract_mended_corrects_the_day_of_listing(empty):
    for values in ((2, 3), (4, 5)):
        empty.ingest(snapshot(*values), extracted_on=FEBRUARY)
    assert on(empty.history(), date(2021, 1, 4), "bilirubin") == 4


def test_a_snapshot_that_repeats_itself_hides_neither_a_newer_lab_nor_a_typed_status(empty):
    empty.ingest(snapshot(2), extracted_on=FEBRUARY)
    empty.ingest(table("listing_id,date,bilirubin\nS0,2021-03-01,4"))
    empty.update("S0", date=MARCH, active="no")
    empty.ingest(snapshot(2), extracted_on=APRIL)
    assert [latest(empty, "S0")[name] for name in ("bilirubin", "active")] == [4, 0]


def test_a_listings_labs_and_an_update_that_agrees_are_one_draw(empty):
    empty.ingest(snapshot(2), table("listing_id,date,bilirubin,inr\nS0,2021-01-04,2,1.5"))
    (draw,) = empty.history().updates.records()
    assert (draw["bilirubin"], draw["inr"], draw["sodium"]) == (2, 1.5, 135)


def test_an_exception_ends_by_itself(centre):
    centre.update("007", date=FEBRUARY, allocation_score=28, exception_until="2021-04-02")
    history = centre.history()
    assert [on(history, day, "exception") for day in (APRIL, MAY)] == [1, 0]
    assert np.isnan(on(history, MAY, "allocation_score"))
    assert [latest(centre, "007")[n] for n in ("exception", "status_1", "allocation_score")] == [
        1,
        0,
        28,
    ]


def conditions(*values, age=50):
    rows = [f"C{n},2021-01-04,{age},{value}" for n, value in enumerate(values)]
    return table("\n".join(["listing_id,listed_on,age,medical_condition", *rows]))


def test_a_field_that_an_extract_changes_is_dated_from_then_unless_a_person_corrects_it(empty):
    for value, day in (("home", FEBRUARY), ("hospital", MARCH), ("icu", MAY)):
        empty.ingest(conditions(value), extracted_on=day)
    days = (FEBRUARY, MARCH, APRIL, MAY)
    seen = [on(empty.history(), day, "medical_condition") for day in days]
    assert (seen, empty.history().overwritten) == (["home", "hospital", "hospital", "icu"], ())
    empty.correct("C0", medical_condition="icu")
    assert on(empty.history(), FEBRUARY, "medical_condition") == "icu"


def test_a_field_that_extracts_keep_changing_is_named_and_rising_ages_are_asked_about(empty):
    empty.ingest(conditions(*["home"] * 9), extracted_on=FEBRUARY)
    later = conditions(*["icu"] * 5, *["home"] * 4, age=51)
    with pytest.raises(BadInput, match="age of 9 listings has risen"):
        empty.ingest(later, extracted_on=MAY)
    empty.ingest(later, extracted_on=MAY, accept=True)
    assert empty.history().overwritten == ("medical_condition",)
    assert set(empty.history().listings["age"]) == {50.68}  # 51, less the 118 days since listing


def test_a_backtest_sees_values_as_they_were_then_known(centre):
    late = UPDATES.replace("6,1.5,1.5", "6,1.5,4.0") + "007,2021-03-01,9,,,,\n007,2021-03-20,,2,,,"
    centre.ingest(table(LISTINGS.replace("F,O", "F,B")), table(late), extracted_on=APRIL)
    centre.update("007", date=date(2021, 3, 20), inr=3)

    def known(day):
        history = as_known_on(centre.store, centre.history(), day)
        return [on(history, day, name) for name in ("blood_type", "creatinine", "bilirubin", "inr")]

    assert known(date(2021, 2, 26)) == known(MARCH) == ["O", 1.5, 6, 1.5]
    assert known(date(2021, 3, 25)) == ["O", 1.5, 6, 2]
    assert known(MAY) == ["B", 4, 9, 2]
    assert known(date.today()) == ["B", 4, 9, 3]


@pytest.mark.parametrize(
    "again",
    [
        "listing_id,date,creatinine,inr\n007,2021-02-25 08:15,1.5,1.5",
        "patient_id,date,test,value,unit\nANNA-1,2021-02-25 23:00,creatinine,133,umol/L",
        "listing_id,date,creatinine\n007,2021-02-25,1.5\n007,2021-02-25,1.5",
    ],
)
@pytest.mark.parametrize("typed", [0.9, None])
def test_a_value_that_a_person_took_back_does_not_return_in_another_shape(centre, again, typed):
    if typed:
        centre.update("007", date=date(2021, 2, 25), creatinine=typed)
    else:
        centre.withdraw("007", "creatinine", date=date(2021, 2, 25))
    assert centre.ingest(table(again), extracted_on=date.today()).updates.overruled
    assert latest(centre, "007")["creatinine"] == (typed or 1.2)


def test_a_typed_value_outranks_an_earlier_draw_that_arrives_late_but_not_a_later_draw(centre):
    with time_machine.travel(datetime(2021, 3, 2, 12), tick=False):
        centre.update("007", creatinine=3)
    centre.ingest(table("listing_id,date,creatinine\n007,2021-03-02 06:00,1.4"))
    assert latest(centre, "007")["creatinine"] == 3
    centre.ingest(table("listing_id,date,creatinine\n007,2021-03-02 18:00,2.6"))
    assert latest(centre, "007")["creatinine"] == 2.6


def test_a_withdrawn_value_that_comes_again_under_another_date_is_asked_about(centre):
    centre.withdraw("007", "creatinine", date=date(2021, 2, 25))
    moved = table("listing_id,date,creatinine\n007,2021-02-26,1.5")
    with pytest.raises(BadInput, match="withdrawn from 2021-02-25 has come again for 2021-02-26"):
        centre.ingest(moved)
    centre.ingest(moved, accept=True)
    assert centre.ingest(moved).batch is None
    assert latest(centre, "007")["creatinine"] == 1.2


def test_a_change_carries_its_reason_and_author_and_erasure_takes_the_reason(centre, cli, database):
    how = ["--reason", "Anna's sample was haemolysed", "--author", "Dr Example", "--db", database]
    assert cli("update", "ANNA-1", "referral=no donor", *how).exit_code == 0
    assert centre.store.batches()[-1].stamp.by == "Dr Example"
    assert centre.store.notes("reason")["reason"].tolist() == ["Anna's sample was haemolysed"]
    (decision,) = centre.patient("ANNA-1").listings[0].events
    assert (decision.kind, decision.text) == ("referral", "no donor")
    assert len(centre.history().updates) == 4
    centre.erase("ANNA-1")
    assert not len(centre.store.notes("reason"))


def test_a_bare_typed_number_is_in_the_unit_of_the_sources_files(empty):
    empty.ingest(table("listing_id,listed_on,creatinine\nA,2021-01-04,88.4"), units="si")
    empty.correct("A", diagnosis="NASH")
    empty.update("A", date=MARCH, creatinine=176.8, bilirubin="3 mg/dL")
    row = latest(empty, "A")
    assert (row["creatinine"], row["bilirubin"], row["diagnosis"]) == (2, 3, "MASH")


def test_a_file_whose_values_jump_by_a_units_factor_is_refused_unless_it_states_the_unit(centre):
    jumping = "listing_id,date,bilirubin\n007,2021-03-01,96\nL2,2021-03-01,43"
    with pytest.raises(BadInput, match="2 of 2 patients' values jump"):
        centre.ingest(table(jumping))
    assert centre.ingest(table(jumping), units="us").jumped == ("007", "L2")


def test_a_lone_jump_is_stored_and_flagged(centre):
    assert "Check the unit" in str(centre.update("L2", date=MARCH, bilirubin=43))
    assert "bilirubin jumped" in row_of(centre.score(on=MARCH), "L2")["flags"]


def test_a_column_declared_current_is_dated_when_seen_and_left_out_of_training(empty, tmp_path):
    (mapping := tmp_path / "m.toml").write_text(
        'current = ["weight_kg", "current_ward"]\n[columns]\nweight_kg = "LatestWt"'
    )
    rows = [f"C{n},2021-01-04,70,3,1" for n in range(5)]
    given = table("\n".join(["listing_id,listed_on,LatestWt,current_ward,frailty", *rows]))
    empty.ingest(given, extracted_on=MARCH, mapping=mapping, keep=["current_ward", "frailty"])
    history = empty.history()
    assert set(left_out(history)) == {"weight_kg", "current_ward"}
    assert np.isnan(on(history, FEBRUARY, "weight_kg"))
    assert on(history, MARCH, "weight_kg") == 70


@pytest.mark.parametrize(("name", "grave"), [("medical_condition", "icu"), ("karnofsky", 20)])
def test_one_extract_shows_a_state_to_be_current_if_it_marks_those_who_died_much_later(name, grave):
    made = waitlist.simulate(500, seed=2, until=MARCH).extract
    assert history_of(made).overwritten == ()
    values = made.listings[name].copy()
    values[np.flatnonzero(np.isin(made.listings["outcome"], ["death", "too_sick"]))[::2]] = grave
    overwritten = attrs.evolve(made, listings=made.listings.assign(**{name: values}))
    assert history_of(overwritten).overwritten == (name,)


def test_a_status_is_typed_as_the_views_print_it(centre):
    centre.update("007", date=MARCH, status="inactive")
    assert [latest(centre, "007")[name] for name in ("active", "status_1")] == [0, 0]
    with pytest.raises(waitlist.InvalidValue, match="record a removal with correct"):
        centre.update("007", status="died")


@pytest.mark.parametrize(("lab", "unit"), [("bilirubin", "mg/dL"), ("albumin", "g/dL")])
def test_a_us_number_typed_at_an_si_source_is_refused_until_its_unit_is_given(lab, unit):
    with waitlist.connect(":memory:") as centre:
        centre.ingest(b"listing_id,listed_on,bilirubin (umol/L),albumin (g/L)\nA,2021-01-04,51,30")
        with pytest.raises(waitlist.InvalidValue, match="Give the unit"):
            centre.update("A", date="2021-12-08", **{lab: 6})
        centre.update("A", date="2021-01-08", **{lab: f"3.2 {unit}"})
        assert centre.listings()[lab][0] == 3.2
        centre.update("A", date="2021-01-09", bilirubin=684)  # a rise cannot be a US number
        assert centre.listings()["bilirubin"][0] == 40


@pytest.mark.parametrize("by_the_lab", ["", "007,2021-03-01 08:00,1.1\n"])
def test_a_typed_correction_leaves_a_later_draw_that_is_reported_late(centre, by_the_lab):
    centre.ingest(table("listing_id,date,creatinine\n007,2021-03-01 08:00,5.0"))
    centre.update("007", date=date(2021, 3, 1), creatinine=1.1)
    centre.ingest(table(f"listing_id,date,creatinine\n{by_the_lab}007,2021-03-01 20:00,3.0"))
    draws = centre.patient("007").listings[0].updates[-2:]
    assert [(draw.date.hour, draw.creatinine) for draw in draws] == [(8, 1.1), (20, 3.0)]


def test_the_end_of_a_hold_does_not_overrule_a_list_that_says_inactive(empty):
    empty.ingest(snapshot(2), extracted_on=FEBRUARY)
    empty.update("S0", date=date(2021, 2, 20), hold="Sepsis", until=date(2021, 3, 10))
    for day, status in ((MARCH, "Inactive"), (APRIL, "Inactive"), (MAY, "Active")):
        empty.ingest(snapshot(2, status=status), extracted_on=day)
    assert [on(empty.history(), day, "active") for day in (APRIL, MAY)] == [0, 1]


def test_filtration_with_no_end_yet_counts_in_a_table_of_events(centre):
    run = table("listing_id,date,event,ends_on\n007,2021-02-27 07:00,continuous_dialysis,")
    centre.ingest(run, table("listing_id,date,creatinine\n007,2021-03-01,1.2"), extracted_on=MARCH)
    assert latest(centre, "007")["dialysis"] == 1


def test_like_events_of_one_day_are_two_if_their_identifiers_differ(centre):
    rows = [f"007,2021-03-01,referral,declined,{number}" for number in ("E1", "E2", "E2")]
    summary = centre.ingest(table("\n".join(["listing_id,date,event,text,event_id", *rows])))
    assert len(centre.patient("007").listings[0].events) == 2
    assert summary.notes.left_out["exact repeat of another row"] == 1


def test_a_lists_copy_of_a_result_does_not_outlive_its_correction(empty):
    for day, value, status in ((FEBRUARY, 5.0, "final"), (MARCH, 1.2, "corrected")):
        listed = table(f"listing_id,listed_on,Latest creatinine\nA,2021-01-04,{value}")
        result = (
            f"listing_id,date,test,value,result_status\nA,2021-01-20,creatinine,{value},{status}"
        )
        empty.ingest(listed, table(result), extracted_on=day)
    draws = empty.patient("A").listings[0].updates
    assert [(draw.date, draw.creatinine) for draw in draws] == [(date(2021, 1, 20), 1.2)]
