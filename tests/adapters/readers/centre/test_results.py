"""Whatever qualifies a result is heeded in any layout, or asked about."""

import polars as pl
import pytest

from tests.adapters.readers.support import column, updates


def creatinines(read, header, *rows, **options):
    text = updates(f"test;value;{header}", *(f"Creatinine;{row}" for row in rows))
    return column(read(text, **options).updates, "creatinine")


@pytest.mark.parametrize(
    ("header", "counts", "does_not"),
    [
        ("x", "Serum", "Urine, 24 hour"),
        ("x", "", "Peritoneal fluid"),
        ("Order", "Basic metabolic panel", "Urine electrolytes"),
        ("x", "2160-0", "2161-8"),
        ("x", "Auth (Verified)", "In Error"),
        ("x", "F", "W"),
        ("Status", "Final", "Superseded"),
        ("DELETED_YN", "N", "Y"),
        ("VALID_UNTIL_DT_TM", "2100-12-31", "2021-03-03"),
    ],
)
def test_a_column_that_sets_a_result_aside_is_known_or_proposed(header, counts, does_not, read):
    assert creatinines(read, header, f"1.2;{counts}", f"95;{does_not}", accept=True) == [1.2]


@pytest.mark.parametrize(("header", "values"), [("x", ("Serum", "Urine")), ("x", ("F", "X"))])
def test_so_it_is_beside_a_column_for_each_lab(header, values, read):
    text = updates(f"creatinine;sodium;{header}", f"1.2;134;{values[0]}", f"95;20;{values[1]}")

    assert column(read(text, accept=True).updates, "sodium") == [134]
    assert column(read(text, method="lab_rows", accept=True), "sodium") == [134, None]


def test_flags_of_abnormality_and_a_sex_are_no_statuses(read):
    assert creatinines(read, "x;y", "1.2;N;F", "3;A;M") == [1.2, 3]


def test_units_and_comparators_are_proposed_by_their_values(read):
    text = updates("a;result;b;c", "Creatinine;176.8;micromoles per litre;", "INR;10;;>")

    rows = read(text, accept=True).updates

    assert (column(rows, "creatinine"), column(rows, "inr_bound")) == ([2, None], [None, 1])


def test_the_name_of_an_order_is_not_that_of_its_results(read):
    text = updates("Procedure;Item;value", "PT/INR;Protime;14.2", "PT/INR;INR;1.3")

    assert column(read(text, accept=True).updates, "inr") == [1.3]


def test_a_result_is_dated_by_its_draw_and_not_by_its_report(read):
    text = "mrn,Result Date,Order Date,Specimen Taken,test,value\n"

    extract = read(text + "7,2021-03-05,2021-02-01,2021-03-02,INR,1.5")

    assert column(extract.updates, "date") == ["2021-03-02"]
    assert column(extract.updates, "inr_delay") == [3]


def test_results_with_no_value_are_counted_and_stop_nothing(read):
    values = ["HEMOLYZED", "QNS", "9999999", "See comment", "-999", "LESS THAN 0.2"]

    extract = read(updates("test;value", *(f"Bilirubin;{value}" for value in values)))

    assert column(extract.updates, "bilirubin") == [0.2]
    assert extract.notes.left_out == {"results with no value": 5}


def test_an_absurd_value_does_not_stop_its_own_correction(read):
    text = "mrn,date,test,value,status\n7,2021-03-02,Na,141,Corrected\n7,2021-03-02,Na,14,Final"

    assert column(read(text).updates, "sodium") == [141]


def test_each_lab_of_a_report_may_have_its_own_date(deliver, centre):
    header = "MRN,Listed,Last INR,INR date,Last Creatinine,Creatinine Date\n"

    deliver(report=header + "7,2021-01-04,1.5,2021-03-02,2.0,2021-04-09")

    assert column(centre.history().updates, "date") == ["2021-03-02", "2021-04-09"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (updates("test;value", "Creatinine (Fnord);1"), "may or may not be creatinine"),
        (updates("test;value;unit", "KRN;88;umol/L"), "could be bilirubin or creatinine"),
        (updates("test;value;loinc", "Sodium;140;2160-0"), "has the code of creatinine"),
        (updates("test;value;loinc", "Sodium;140;99999-9"), "not known as sodium in blood"),
        (updates("test;value;specimen type", "Sodium;140;Goo"), "is not serum"),
        (updates("test;value;status", "Sodium;140;Hmm"), "is not final"),
        (updates("test;value;comment", "Sodium;140;sent as urine"), "Is it specimen?"),
        (updates("test;value;Valid", "INR;1;Y", "INR;2;N"), "Is it stands?"),
        (updates("inr;creat_x", "1;2"), "Is it creatinine?"),
        (updates("creatinine;Creatinine POC", "1;", ";2"), "both look like creatinine"),
    ],
)
def test_what_could_change_a_score_is_not_passed_over(text, fault, refusal):
    assert fault in refusal(text)


def test_words_are_read_in_place_of_the_codes_beside_them(read, refusal):
    header = "test;value;RESULT_STATUS_C;LAB_STATUS_NAME;Unit"
    rows = ["Creatinine;176.8;3;Final;umol/L", "Creatinine;99;9;Canceled;umol/L"]

    assert column(read(updates(header, *rows)).updates, "creatinine") == [2]
    assert "'2' is not serum" in refusal(updates("test;value;SPECIMEN_TYPE_C", "Creatinine;9;2"))


def test_a_lab_that_a_panel_lacks_may_be_under_an_unknown_header(refusal):
    assert "Is it bilirubin?" in refusal(updates("tb;inr;cr;na;alb", "2.5;1;1;140;3"))


def test_redcaps_dictionary_gives_the_meaning_of_codes_and_the_units(read):
    dictionary = 'Variable / Field Name,Field Label,"Choices, Calculations, OR Slider Labels"\n'
    dictionary += 'sex,Sex,"1, Male | 2, Female"\nq1,Date listed,\ncreat,Creatinine (umol/L),'

    extract = read("record_id,sex,q1,creat\n1,2,2021-03-02,17.68", dictionary)

    assert (extract.listings["sex"], extract.at_listing["creatinine"]) == (["F"], [0.2])


def test_a_result_that_is_no_plain_number_may_be_in_a_column_of_its_own(read):
    rows = [
        "Bilirubin;;<0.2",
        "Creatinine;1.1;rang ward 12",
        "Sodium;;SPEC UNSAT",
        "INR;;see note 2",
    ]

    extract = read(updates("test;numeric_result;text_result", *rows))

    assert [column(extract.updates, lab) for lab in ("bilirubin", "creatinine")] == [
        [0.2, None],
        [None, 1.1],
    ]
    assert extract.notes.left_out == {"results with no value": 2}


def test_a_panel_may_have_results_with_no_value_and_columns_that_are_no_text(read):
    given = {"mrn": "7", "date": "2021-03-02", "inr": ["QNS", "1.5", "NA"], "tags": [[1], [], []]}

    extract = read(pl.DataFrame(given))

    assert column(extract.updates, "inr") == [1.5]
    assert extract.notes.left_out["results with no value"] == 1


def test_labs_among_listings_are_dated_by_what_their_headers_say(read):
    extract = read("MRN,Listed,INR at listing,Current INR,Dialysis\n7,2021-01-04,1.2,2.4,yes")

    assert (column(extract.updates, "date"), extract.updates["inr"]) == (["2021-01-04"], [1.2])
    assert (extract.snapshot["inr"], extract.snapshot["dialysis"]) == ([2.4], [1])


def test_a_code_overrules_a_short_name(read):
    text = updates("test;value;loinc", "Bilirubin;6;1975-2", "Bilirubin;2.1;1968-7")

    assert column(read(text).updates, "bilirubin") == [6]
