"""Headers and cells in the words that centres use."""

import pytest

from tests.adapters.readers.support import column, listings, updates
from waitlist_adapters.readers.centre.headers import role_of


@pytest.mark.parametrize(
    ("field", "headers"),
    {
        "listing_id": "Registration No|Reg ID|Wait List Number|record_id",
        "patient_id": "Pt ID|Medical Record No",
        "listed_on": "Listing Dt|Waitlisted On|DateRegistered|Date of Wait Listing",
        "removed_on": "Date of Delisting|Delisted on|Date off list",
        "date": "Date of collection|Drawn on|Collection Date/Time|Measurement date",
        "bilirubin": "Tot Bili|Bilirubin in mg/dL|Bilirubin.total [Mass/volume] in Serum or Plasma",
        "inr": "Prothrombin time (INR)|INR in Platelet poor plasma by Coagulation assay",
        "dialysis": "Dialyzed|Dialysis x2 in last week|dialysis_in_the_past_7_days",
        None: "Patient|Urine creatinine|Creatinine in urine|Direct bilirubin|Weeks on dialysis",
    }.items(),
)
def test_a_header_is_known_in_any_word_order_or_abbreviation(field, headers):
    found = {h: role_of(h) for h in headers.split("|")}

    assert found == dict.fromkeys(found, field)


def test_a_unit_is_found_beside_the_specimen(read):
    extract = read(updates("Creatinine (serum, umol/L);Albumin in g/L", "176.8;31"))

    assert [column(extract.updates, lab) for lab in ("creatinine", "albumin")] == [[2], [3.1]]


def test_continuous_dialysis_in_a_column_of_its_own_counts_as_dialysis(read):
    both = updates("inr;dialysis;CRRT", "1;no;yes", "1;yes;no", "1;no;no", "1;;")

    assert column(read(both).updates, "dialysis") == [1, 1, 0, None]
    assert column(read(both, method="lab_rows"), "dialysis") == [1, 1, 0, None]
    assert column(read(updates("CVVHD", "yes")).updates, "dialysis") == [1]


def test_a_diagnosis_is_grouped_only_if_all_of_it_names_one_group(read):
    meant = {
        "Non-alcoholic steatohepatitis (NASH)": "MASH",
        "Cirrhosis: Fatty Liver (NASH)": "MASH",
        "NASH-related cirrhosis": "MASH",
        "MASLD/MASH": "MASH",
        "EtOH cirrhosis": "alcohol",
        "Alcohol-related liver disease": "alcohol",
        "Chronic hepatitis C": "HCV",
        "Primary biliary cirrhosis": "PBC",
    } | {text: text for text in ("NASH/HCC", "NASH (suspected)", "Cirrhosis", "not NASH")}

    assert column(read(listings("diagnosis", *meant)).listings, "diagnosis") == [*meant.values()]


def test_outcomes_are_read_as_phrases(read):
    meant = {
        "Died while waiting": "death",
        "Removed - too sick": "too_sick",
        "Too sick for transplantation": "too_sick",
        "Deceased-donor liver transplant": "transplant",
        "Living Donor Tx": "living_donor",
        "Delisted (improved)": "improved",
        "Still on the waiting list": "waiting",
    }
    rows = [f"{text};{'2021-04-01' if to != 'waiting' else ''}" for text, to in meant.items()]

    extract = read(listings("outcome;removed_on", *rows))

    assert column(extract.listings, "outcome") == [*meant.values()]


def test_a_note_below_the_table_is_no_row(read):
    text = updates("inr;comment", "1.5;") + "\n\nExported on 2021-03-02 by the laboratory\n"
    in_a_cell = updates("inr;comment", '1.5;"first line\nand the second line"')

    assert column(read(text).updates, "inr") == column(read(in_a_cell).updates, "inr") == [1.5]


@pytest.mark.parametrize("header", ["Result Status", "status"])
def test_results_that_the_laboratory_does_not_stand_by_are_left_out(header, read):
    results = ["INR;9.1;Cancelled", "INR;1.4;Preliminary", "INR;1.2;Final", "INR;1.3;"]
    text = updates(f"test;value;{header}", *results)

    assert column(read(text).updates, "inr") == [1.2, 1.3]
    assert read(text).notes.left_out["cancelled results"] == 1
    assert column(read(text, method="lab_rows", preliminary=True), "inr") == [1.4, 1.2, 1.3]


@pytest.mark.parametrize("header", ["Died", "Left", "Transplanted?"])
def test_an_outcome_under_an_unknown_header_does_not_leave_everyone_waiting(
    header, read, refusal, save
):
    text, mapping = (
        listings(header, "x"),
        save('[columns]\noutcome = ""\nvital_status = ""', "map.toml"),
    )

    assert f"{header}: has values such as 'x'. Is it" in refusal(text)
    assert len(read(text, mapping=mapping).listings) == 1
