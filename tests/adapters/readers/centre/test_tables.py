"""What a centre's tables mean: listings, updates, results, and rows that cannot be right."""

from datetime import date

import pytest
from click.testing import CliRunner

import waitlist
from tests.adapters.readers.support import column, facts, listings, updates
from waitlist.record.unstored import history_of
from waitlist_adapters.cli import main

DAY = date(2021, 3, 2)


def test_every_problem_is_named_at_once_with_its_place(refusal):
    problems = refusal(
        "listing_id,listed_on,sex\nL1,31/02/2021,F\n,2021-03-02,F\nL3,2021-03-02,Q\n",
        updates("sodium", 140, 14),
    )

    assert sorted(problem.split(":")[0] for problem in problems.splitlines()) == [
        "a.csv, line 2, listed_on",
        "a.csv, line 3, listing_id",
        "a.csv, line 4, sex",
        "b.csv, line 3, sodium",
    ]
    assert "'14' is outside 90-200 mmol/L" in problems


def test_one_faulty_column_does_not_crowd_out_the_rest(refusal):
    problems = refusal(updates("inr;sodium", *["x;140"] * 100, "1;y"))

    assert "(100 rows)" in problems
    assert "line 102, sodium" in problems


def test_skipping_leaves_out_whole_rows_and_lists_them(read):
    extract = read(updates("inr;sodium", "1;140", "x;y", "1", "2;141"), skip_bad=True)

    assert column(extract.updates, "listing_id") == ["L1", "L4"]
    assert extract.notes.left_out == {"bad values": 1, "wrong number of cells": 1}
    assert sorted(fault[:13] for fault in extract.notes.skipped) == [
        *["a.csv, line 3"] * 2,
        "a.csv, line 4",
    ]


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        ("death;", "an outcome needs its date"),
        (";2021-04-01", "Say why the listing ended"),
        ("waiting;2021-04-01", "contradicts outcome 'waiting'"),
        ("death;2021-03-01", "is before the listing date"),
        ("left;2021-04-01", "'left' is not one of waiting"),
    ],
)
def test_an_outcome_and_its_date_go_together(cells, fault, refusal):
    (problem,) = refusal(listings("outcome;removed_on", cells)).splitlines()

    assert fault in problem


def test_dates_of_death_and_transplant_give_outcomes(read):
    text = listings("Transplant date;Date of death", "2021-04-01;2022-01-01", ";2021-05-01", ";")

    rows = read(text).listings

    assert column(rows, "outcome") == ["transplant", "death", None]
    assert column(rows, "removed_on") == ["2021-04-01", "2021-05-01", None]


def test_labs_among_listings_are_of_the_listing_day_until_they_change(read):
    extract = read(listings("inr;karnofsky", "1.5;80", ";70"))

    assert facts(extract.at_listing) == [{"listing_id": "L1", "listed_on": DAY, "inr": 1.5}]
    assert column(extract.listings, "karnofsky") == [80, 70]


def test_listing_labs_that_the_updates_repeat_are_not_a_second_draw(save, tmp_path):
    files = save(listings("inr;sodium", "1.5;130", "1.5;130")), save(updates("inr", 1.5, 2.5), "b")

    with waitlist.connect(tmp_path / "w.db") as centre:
        centre.ingest(*files)
        draws = centre.history().updates

    assert [inr for inr in column(draws, "inr") if inr] == [1.5, 1.5, 2.5]


def test_a_repeated_row_is_one_fact_and_a_second_draw_is_another(read):
    text = "listing_id,date,inr\n" + "L1,2021-03-02,{}\n" * 3

    extract = read(text.format(1.5, 2.5, 1.50), listings("sex", "F"), listings("sex", "F"))

    assert (column(extract.updates, "inr"), len(extract.listings)) == ([2.5, 1.5], 1)
    assert extract.notes.left_out == {"exact repeat of another row": 2}


def test_two_listings_cannot_share_an_identifier(read, refusal):
    first, second = listings("sex", "F", "F"), listings("sex", "M")

    assert "b.csv, line 2, sex: differs from another row" in refusal(first, second)
    assert column(read(first, second, skip_bad=True).listings, "listing_id") == ["L2"]


def test_one_table_may_repeat_each_listing_beside_its_labs(read):
    text = "listing_id,listed_on,sex,date,inr\n"
    text += "L1,2021-03-02,F,2021-03-02,1\nL1,2021-03-02,,2021-04-02,2\nL2,2021-03-02,M,,\n"

    extract = read(text)

    assert column(extract.listings, "sex") == ["F", "M"]
    assert column(extract.updates, "date") == ["2021-03-02", "2021-04-02"]


def test_results_of_one_moment_make_one_panel(read):
    results = ["Na,131,mmol/L", "1975-2,<17.1,umol/L", "Bilirubin (direct),9,", "INR,1.5,"]
    results += ["INR,1.5,", "INR,1.7,", "dialysis,yes,", "Platelets,90,10^9/L"]
    text = "\n".join(["mrn,date,test,value,unit", *(f"7,2021-03-02,{row}" for row in results)])

    extract = read(text, keep=["platelets"])

    moment = {"patient_id": "7", "date": DAY}
    assert facts(extract.updates) == [
        moment
        | {"sodium": 131, "bilirubin": 1, "bilirubin_bound": -1, "inr": 1.5}
        | {"dialysis": 1, "platelets": 90},
        moment | {"inr": 1.7},
    ]
    assert extract.notes.left_out == {"other tests": 1, "exact repeat of another row": 1}
    assert extract.notes.unknown_codes == {"test 'Bilirubin (direct)'": 1}


def test_other_columns_are_named_and_only_those_asked_for_are_kept(read, refusal):
    text = listings("Name;Frailty Index;ward;smoker", "Ann;3,5;007;yes", "Bo;;12;no")

    extract = read(text, keep=["frailty_index", "ward", "smoker"])

    assert extract.notes.ignored_columns == ("Name",)
    assert "Ann" not in str(facts(extract.listings))
    assert column(extract.listings, "frailty_index") == [3.5, None]
    assert column(extract.listings, "ward") == ["007", "12"]
    assert column(extract.listings, "smoker") == [1, 0]
    assert "no column 'wart' to keep. If a model reads it, add it" in refusal(text, keep="wart")
    assert "cannot be called 'line'" in refusal(listings("line", 1), keep="line")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (updates("inr;INR", "1;2"), "'inr' and 'INR' both look like inr"),
        (updates("inr;Dialysis declined this week", "1;yes"), "Is it dialysis?"),
        (updates("inr;Ever dialyzed", "1;yes"), "Is it dialysis?"),
        (updates("inr;Date of dialysis", "1;2021-03-01"), "Is it dialysis?"),
        (updates("inr;Dialysis (ever)", "1;yes"), "Is it dialysis?"),
        ("date,inr\n2021-03-02,1", "has no listing_id column"),
        ("listing_id,inr\nL1,1", "has no date column"),
        (updates("glucose", 5), "or lab column"),
        (updates("inr;removed_on", "1;2021-03-02"), "removal dates but no listed_on"),
    ],
)
def test_columns_that_are_unclear_or_absent_are_refused(text, fault, refusal):
    assert fault in refusal(text)


def test_a_row_number_beside_a_record_number_is_not_taken_for_a_listing(read):
    extract = read("id,mrn,date,inr,Dialysis (Y/N)\n1,P7,2021-03-02,1.5,Y")

    assert facts(extract.updates) == [{"patient_id": "P7", "date": DAY, "inr": 1.5, "dialysis": 1}]


def test_the_simulated_mark_is_carried(read, refusal):
    assert read(listings("simulated", "yes"), updates("inr", 1)).simulated is True
    assert read(listings("sex", "F")).simulated is False
    assert read(updates("inr", 1)).simulated is None
    assert "Keep them apart" in refusal(listings("simulated", "yes", ""))


def test_candidates_need_no_identifier_or_listing_date(read):
    extract = read("sex,inr\nF,1.5\nF,1.5\n", method="candidates", extracted_on=DAY)

    assert facts(extract.listings) == [
        {"listing_id": number, "sex": "F", "listed_on": DAY} for number in "12"
    ]
    assert facts(history_of(extract).updates) == [
        {"listing": n, "date": DAY, "second": -1, "inr": 1.5} for n in (0, 1)
    ]


def test_candidates_may_have_no_labs_or_labs_by_patient(read):
    alone = read("sex,blood_type\nF,A\n", method="candidates", extracted_on=DAY)
    joined = read(
        listings("patient_id", "P1"), "mrn,date,inr\nP1,2021-04-01,2", method="candidates"
    )

    assert column(alone.listings, "blood_type") == ["A"]
    assert column(history_of(joined).updates, "inr") == [2]


def test_kept_columns_help_to_recognise_candidates(read):
    extract = read("age,frailty\n60,3.5\n", method="candidates", keep="frailty", extracted_on=DAY)

    assert column(extract.listings, "frailty") == [3.5]


def test_panels_keep_every_row_in_its_place(read, refusal):
    text = "name,female,inr,dialysis\nA,1,1.5,no\nB,,,\nA,1,1.5,no\nC,0,1.5,maybe\n"

    with pytest.warns(UserWarning, match=r"(?s)line 5, dialysis: 'maybe'.*line 6: has 2 cells"):
        rows = read(text + "D,1\n", method="lab_rows", skip_bad=True)

    assert column(rows, "sex") == ["F", None, "F", "M"]
    assert column(rows, "inr") == [1.5, None, 1.5, None]
    assert "none of its tests" in refusal("test,value\nglucose,5", method="lab_rows")
    assert "has no lab column" in refusal(listings("sex", "F"), method="lab_rows")


def test_donors_need_a_date_and_a_blood_type(read, refusal):
    assert facts(read("date,ABO,age\n2021-03-02,A1,40", method="donors")) == [
        {"date": DAY, "blood_type": "A"}
    ]
    assert "blood_type: is empty" in refusal("date,blood_type\n2021-03-02,", method="donors")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_every_column_of_the_blank_templates_is_read(suffix, read, tmp_path):
    arguments = ["template", "--out", str(tmp_path), "--format", suffix, "--units", "si"]

    assert CliRunner().invoke(main, arguments).exit_code == 0
    extract = read(tmp_path)

    assert (len(extract.listings), len(extract.updates)) == (0, 0)
    assert extract.notes.ignored_columns == ()
    again = CliRunner().invoke(main, arguments)
    assert (again.exit_code, "exists already" in again.stderr) == (1, True)
