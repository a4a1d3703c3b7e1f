"""An unknown table, or an unknown column that may undo its row, is asked about and never acts."""

from datetime import date

import pytest
from click.testing import CliRunner

from tests.adapters.readers.support import column, listings
from waitlist.domain.errors import BadInput
from waitlist.domain.fields import recorded
from waitlist.domain.ports.reader import ReadOptions
from waitlist.record.unstored import history_of
from waitlist_adapters.cli import main
from waitlist_adapters.cli.commands import importing
from waitlist_adapters.readers import FileReader

LIST = "MRN,Listed,Sex,DOB\n1,2021-01-04,M,1960-04-15\n2,2021-01-04,F,1961-04-15"
LABS = "MRN,Date,Bilirubin,INR,Creatinine,Sodium,Albumin\n1,2021-05-29,3,1.5,1.2,133,3"
DEATH = "MRN,Date of Death\n{},2021-05-30"


def question(deliver, **files):
    with pytest.raises(BadInput) as refused:
        deliver(**{"list": LIST, "labs": LABS} | files)
    (asked,) = refused.value.questions
    return asked


def answered(deliver, answer, **files):
    """The first listing, after the one question has been given the answer of that number."""
    mapping = question(deliver, **files).choices[answer].mapping
    return deliver(options={"mapping": mapping}, **{"list": LIST, "labs": LABS} | files)["1"]


def with_column(header, cells):
    return "\n".join(map(",".join, zip(LIST.splitlines(), [header, *cells], strict=True)))


def test_the_only_list_may_have_any_name(deliver):
    assert deliver(rpt0042=LIST, labs=LABS)["1"]["inr"] == 1.5


def test_the_only_blood_tests_are_proposed_under_an_unknown_name(deliver):
    with pytest.raises(BadInput, match=r"flowsheet\.csv: .* Is it a table of updates"):
        deliver(rpt0042=LIST, flowsheet=LABS)

    assert deliver(options={"accept": True}, rpt0042=LIST, flowsheet=LABS)["1"]["inr"] == 1.5


def test_a_lone_file_may_have_any_name(deliver):
    deliver(list=LIST, labs=LABS)

    assert deliver(warfarin_clinic="MRN,Date,INR\n1,2021-05-31,2.5")["1"]["inr"] == 2.5


@pytest.mark.parametrize("name", ["guarantors", "deaths_of_pets_20210601"])
def test_an_entry_does_not_pass_to_a_file_of_another_name(name, deliver, centre):
    deliver(list=LIST, labs=LABS, deaths_20210531=DEATH.format(2))

    assert question(deliver, **{name: DEATH.format(1)}).proposal is None
    assert answered(deliver, -1, **{name: DEATH.format(1)})["outcome"] == "waiting"
    assert deliver(list=LIST, deaths_20210601=DEATH.format(1))["1"]["outcome"] == "death"


def test_a_renamed_file_keeps_its_units_once_it_is_confirmed(deliver):
    labs = "MRN,Date,Creatinine\n1,2021-05-2{},{}"
    deliver(list=LIST, labs=LABS)
    units = {"files": {"annex.csv": {"kind": "updates", "units": {"creatinine": "umol/L"}}}}
    deliver(options={"mapping": units}, annex=labs.format(9, 88.4).replace("05-29", "05-30"))

    renamed = labs.format(9, 176.8).replace("05-29", "05-31")
    assert answered(deliver, 0, wing=renamed)["creatinine"] == 2
    assert deliver(list=LIST, wing=renamed.replace("176.8", "265.2"))["1"]["creatinine"] == 3


def test_a_skipped_table_does_not_hide_one_with_the_same_headers(deliver):
    albumin = "MRN,Date,Albumin\n1,2021-05-31,{}"
    assert answered(deliver, -1, taps=albumin.format(0.9))["albumin"] == 3

    assert deliver(list=LIST, labs2=albumin.format(2.5))["1"]["albumin"] == 2.5


def test_a_name_that_says_one_kind_beside_headers_of_another_is_a_question(deliver):
    runs = "MRN,Date,Creatinine,UF\n1,2021-05-26,1.4,1500\n1,2021-05-28,1.3,1500"

    assert "dialysis" in question(deliver, dialysis=runs).proposal.label
    assert answered(deliver, 0, dialysis=runs)["dialysis"] == 1


@pytest.mark.parametrize(
    ("header", "cell", "answer"),
    [("Attended", "No", 0), ("Appointment kept", "N", 0), ("DNA", "Y", 1)],
)
def test_yes_or_no_beside_a_treatment_may_say_that_it_was_missed(header, cell, answer, deliver):
    runs = f"MRN,Date,{header}\n1,2021-05-26,{cell}\n1,2021-05-28,{cell}"

    assert question(deliver, dialysis=runs).proposal is None
    assert answered(deliver, answer, dialysis=runs)["dialysis"] == 0


def test_a_tick_beside_a_treatment_may_say_that_it_was_missed(deliver):
    runs = "MRN,Date,Missed\n1,2021-05-26,X\n1,2021-05-28,"

    assert answered(deliver, 0, dialysis=runs)["dialysis"] == 0


@pytest.mark.parametrize(
    ("name", "text", "field", "value"),
    [
        ("holds", "MRN,Hold Date,Reactivation Date\n1,2021-02-01,2021-03-01", "active", 1),
        ("crrt", "MRN,Start,Discontinued\n1,2021-05-19,2021-05-28", "dialysis", 1),
        ("exceptions", "MRN,Approval Date,Points,Lapses\n1,2/1/21,27,4/30/21", "exception", 0),
    ],
)
def test_a_later_date_beside_a_period_may_be_its_end(name, text, field, value, deliver):
    assert answered(deliver, 0, **{name: text})[field] == value


@pytest.mark.parametrize("header", ["Date of LT", "Graft Date", "RIP", "Listing Expired Date"])
def test_a_date_that_only_some_of_the_waiting_have_may_end_them(header, deliver):
    asked = question(deliver, list=with_column(header, ["2021-05-30", ""]))

    assert (asked.proposal, len(asked.choices)) == (None, 4)


def test_a_date_before_the_listing_or_yet_to_come_ends_nothing(deliver):
    listed = with_column("Biopsy,Scan", ["2020-05-30,2021-08-30", ","])

    assert deliver(list=listed)["1"]["outcome"] == "waiting"


def test_an_exception_in_the_list_is_asked_about_by_its_values(deliver):
    listed = with_column("Exception pts,Exception exp", ["27,2021-07-15", "25,2021-04-15"])
    with pytest.raises(BadInput, match=r"(?s)Is it exception_score\?.*Is it ends_on\?"):
        deliver(list=listed)

    columns = {"exception_score": "Exception pts", "exception_until": "Exception exp"}
    for options in ({"mapping": {"columns": columns}}, {}):
        rows = deliver(options=options, list=listed).values()
        assert [(r["exception"], r["allocation_score"]) for r in rows] == [(1, 27), (0, None)]


@pytest.mark.parametrize(("answer", "inr"), [(0, None), (1, 1.5)])
def test_a_discontinued_order_contradicts_a_final_result(answer, inr, deliver):
    labs = "MRN,Date,Test,Value,Result Status,Order Status\n1,2021-05-29,INR,1.5,Final,Discontinued"

    assert answered(deliver, answer, labs=labs)["inr"] == inr


def test_a_lost_column_of_units_is_a_question(deliver):
    deliver(list=LIST, labs="MRN,Date,Test,Value,Unit\n1,2021-05-20,Bilirubin,3,mg/dL")

    asked = question(deliver, labs="MRN,Date,Test,Value\n1,2021-05-29,Bilirubin,51")
    assert "no longer has the column 'Unit'" in asked.text


def test_a_rare_new_test_that_could_be_a_lab_is_named(deliver, centre, save):
    labs = "MRN,Date,Test,Value,Unit\n1,2021-05-20,Bilirubin,3,mg/dL\n"
    deliver(list=LIST, labs=labs)
    others = [f"1,2021-05-2{day},Assay {n},900,U/L\n" for n in range(60) for day in (1, 2)]

    tonight = save("".join([labs, *others, "1,2021-05-29,BLT9,9,mg/dL"]), "labs.csv")
    summary = centre.ingest(tonight, extracted_on="2021-06-01")

    assert "'BLT9' that could be bilirubin" in str(summary)


@pytest.mark.parametrize("status", ["Referred", "In evaluation", "Declined", "Work-up"])
def test_people_who_were_never_listed_are_forecast(status, save):
    people = save(f"Listed,INR,Status\n,1.5,{status}\n2021-01-04,1.2,Active")

    found = FileReader().candidates([people], ReadOptions(extracted_on=date(2021, 6, 1))).listings

    assert column(found, "listed_on") == ["2021-06-01", "2021-01-04"]


@pytest.fixture
def night(save, tmp_path):
    """Read a folder with the list, its labs and one more table, taking any proposals."""

    def night(name, text, **options):
        save(with_column("Status", ["Active", "Active"]), "list.csv"), save(LABS, "labs.csv")
        save(text, f"{name}.csv")
        options = ReadOptions(extracted_on=date(2021, 6, 1), accept=True, **options)
        return FileReader().read([tmp_path], options)

    return night


@pytest.mark.parametrize(
    ("name", "text", "asked"),
    [
        ("history", "MRN,Date,Status\n1,2021-05-01,Inactive", "table of statuses"),
        ("export2", "MRN,Plan,Date,Status\n1,Aetna,2021-05-01,Inactive", "table of statuses"),
        ("data", "MRN,Who,Date of Death\n1,Aunt,2021-05-01", "table of patients"),
        ("extract_3", "MRN,Date,Litres,Albumin\n1,2021-05-30,5,0.9", "table of updates"),
        ("deaths", "MRN,Date of Death,Match\n1,2021-05-01,Rejected", "Is it decision"),
        ("deaths", "MRN,Date of Death,Relative\n1,2021-05-01,Mother", "Is it cancelled"),
        ("deaths", "MRN,Date of Death,Confirmed\n1,2021-05-01,N", "Is it stands"),
        ("merges", "Old MRN,New MRN,Unmerged on\n1,2,2021-05-01", "Is it cancelled"),
        ("exceptions", "MRN,Date,Score,Committee\n1,2021-05-01,28,Pending", "Is it decision"),
        ("dialysis", "MRN,Date,Visit\n1,2021-05-01,Plasmapheresis\n2,2021-05-01,X1", "modality"),
        ("labs", "MRN,Date,Sodium,Matrix\n1,2021-05-30,133,SER\n2,2021-05-30,95,UR", "specimen"),
        ("labs", "MRN,Date,Sodium,Site\n1,2021-05-30,133,Arm\n2,2021-05-30,95,JP", "specimen"),
        ("labs", "MRN,Date,INR,Subject\n1,2021-05-30,1,Donor", "Is it cancelled"),
        ("labs2", "MRN,Date,Litres,Albumin\n1,2021-05-30,5,0.9", "table of updates"),
        ("status", "MRN,Plan,Date,Status\n1,Aetna,2021-05-01,Inactive", "table of statuses"),
        ("patient_status", "MRN,Plan,Date,Status\n1,A,2021-05-01,Inactive", "table of statuses"),
        ("deaths", "MRN,Date of Death,Undone\n1,2021-05-01,2021-05-02\n2,2021-05-01,", "cancelled"),
        ("dialysis", "MRN,Date,How\n1,2021-05-01,Aborted\n2,2021-05-01,Done", "Is it decision"),
        ("dialysis", "MRN,Date,Run time\n1,2021-05-01,0\n2,2021-05-01,240", "hours or minutes"),
        ("list", with_column("Transplant done", ["Y", "N"]), "Is it outcome"),
        ("list", with_column("Transplanted", ["Y", "N"]), "Is it outcome"),
    ],
)
def test_what_may_be_another_subject_or_void_a_row_has_no_proposal(name, text, asked, night):
    with pytest.raises(BadInput, match=asked):
        night(name, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("deaths", "MRN,Date of Death,Entered in error\n1,2021-05-01,Y"),
        ("transplants", "MRN,Transplant Date,Cancelled\n1,2021-05-01,Y"),
        ("merges", "Old MRN,New MRN,Cancelled\n1,2,Y"),
        ("status_history", "MRN,Date,Status,Program\n1,2021-05-01,Inactive,Kidney"),
        ("dialysis", "MRN,Date,Hours\n1,2021-05-27,0\n1,2021-05-28,0"),
    ],
)
def test_a_row_that_did_not_happen_changes_nothing(name, text, night):
    history = history_of(night(name, text))

    assert column(history.listings, "removed_on") == [None, None]
    assert 0 not in column(history.updates, "active")
    assert 1 not in recorded(history.updates, "dialysis")


def test_a_night_says_that_a_table_which_it_cannot_hold_was_not_stored(night):
    contract, unowned = night("labs", LABS).contract, LABS.replace("MRN", "Who")

    (question,) = night("outside", unowned, contract=contract, hold=True).notes.postponed

    assert "import it again" in question.text


@pytest.mark.parametrize(("kind", "inr"), [("updates", 3.3), ("skip", 1.5)])
def test_an_answer_about_a_new_table_settles_its_held_rows(kind, inr, deliver, centre):
    deliver(list=LIST, labs=LABS)
    outside = "MRN,Date,INR\n1,2021-06-01,3.3"
    deliver("2021-06-02", {"hold": True}, list=LIST, labs=LABS, outside=outside)
    centre.answer({"median_meld": 30})  # which says nothing of the table

    assert next(iter(centre.listings()))["inr"] == 1.5
    centre.answer({"files": {"outside.csv": {"kind": kind}}})
    assert (next(iter(centre.listings()))["inr"], len(centre.held())) == (inr, 0)


def test_a_new_table_waits_until_its_columns_are_settled_too(deliver, centre):
    deliver(list=LIST, labs=LABS)
    outside = "MRN,Date,Sodium,Matrix\n1,2021-06-01,95,UR"
    deliver("2021-06-02", {"hold": True}, list=LIST, labs=LABS, outside=outside)
    centre.answer({"files": {"outside.csv": {"kind": "updates"}}})

    assert next(iter(centre.listings()))["sodium"] == 133
    assert any("Is it specimen?" in row["problem"] for row in centre.held())


@pytest.mark.parametrize(
    ("header", "cells"),
    [("Status", ["Active", "Inactive"]), ("Height", ["170", "180"]), ("Sex", ["F", "M"])],
)
def test_a_night_holds_every_row_of_a_listing_whose_rows_disagree(header, cells, read):
    rows = [f"1,2021-01-04,{cell}" for cell in cells] + [f"2,2021-01-04,{cells[0]}"]

    extract = read("\n".join([f"MRN,Listed,{header}", *rows]), hold=True)

    assert column(extract.listings, "listing_id") == ["2"]
    assert [row.patient_id for row in extract.held] == ["1", "1"]


def test_a_row_that_is_active_contradicts_one_that_has_ended(refusal):
    rows = "MRN,Listed,Status,Removal Date\n1,2021-01-04,Active,\n1,2021-01-04,Died,2021-02-01"

    assert "differs from another row" in refusal(rows)


def test_a_listing_date_in_the_future_is_not_blamed_on_the_birth_date(deliver):
    with pytest.raises(BadInput, match="listed_on: '2062-01-04' is in the future"):
        deliver(list="MRN,Listed,DOB\n1,2062-01-04,1940-04-15")


def test_rows_of_one_listing_may_not_differ_in_an_undated_status(refusal):
    rows = "MRN,Listed,Status\n1,2021-01-04,Active\n1,2021-01-04,Inactive"

    assert "line 3, Status: 'Inactive' differs from another row" in refusal(rows)


def test_a_change_is_read_by_the_status_that_it_is_to(read, save):
    rows = "MRN,Date,From Status,To Status\n1,2021-05-01,Active,Inactive"

    assert column(read(save(rows, "status_log.csv")).updates, "active") == [0]


def test_a_date_that_several_active_candidates_have_is_proposed_to_end_nothing(read):
    rows = ["Active;2021-04-01", "Active;2021-05-01", "Active;"]

    extract = read(listings("Status;Last Clinic Visit", *rows), accept=True)

    assert column(extract.listings, "outcome") == ["waiting"] * 3


@pytest.mark.parametrize(("typed", "active"), [("y\n", [0]), ("n\n", [])])
def test_a_terminal_is_asked_in_turn(typed, active, centre, save, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_at_a_terminal", lambda: True)
    centre.ingest(save("MRN,Listed", "empty.csv"))
    report = save("MRN,Listed,Current state\n1,2021-01-04,Suspended", "list.csv")

    done = CliRunner().invoke(main, ["ingest", str(report), "--db", tmp_path / "w.db"], input=typed)

    assert "Take the proposal?" in done.stderr
    assert (done.exit_code, [row["active"] for row in centre.listings()]) == (not active, active)


def test_a_refusal_that_asks_nothing_has_no_questions():
    assert BadInput(["A fault."]).questions == []
