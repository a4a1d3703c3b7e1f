"""What is known or declared is read, and contradictions and doubts are questions."""

import json
from datetime import date

import polars as pl
import pytest

from tests.adapters.readers.support import column, facts, listings, updates
from waitlist.domain.contract import Contract
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.questions import Unanswered
from waitlist.domain.table import Table
from waitlist_adapters.readers import FileReader
from waitlist_migrations.profiles import contract_of_profile

DAY = date(2021, 6, 1)


@pytest.fixture
def given(save):
    """The extract of files that are given by name, as the reader leaves it."""

    def given(options=(), **files):
        paths = [save(text, f"{name}.csv") for name, text in files.items()]
        return FileReader().read(paths, ReadOptions(extracted_on=DAY, **dict(options)))

    return given


def test_a_refusal_asks_everything_at_once_and_its_draft_answers_it(read, save):
    report = "MRN,Listed,Current state,Death index checked\n7,2021-01-04,Suspended,2021-02-01"
    labs = "MRN,When,Item,Reading,x\n7,2021-03-02,INR,1.5,Serum\n7,2021-03-02,Sodium,20,Urine"
    with pytest.raises(Unanswered) as refused:
        read(report, labs)

    for named in ("Current state", "Death index checked", "When", "Item", "Reading", "--accept"):
        assert named in str(refused.value)
    drafted = read(report, labs, mapping=save(refused.value.draft, "mapping.toml"))
    accepted = read(report, labs, accept=True)
    later = read(report, labs, contract=accepted.contract)
    for extract in (drafted, accepted, later):
        assert column(extract.listings, "outcome") == ["waiting"]
        assert (extract.snapshot["active"], column(extract.updates, "inr")) == ([0], [1.5])
    assert later.contract == accepted.contract == Contract.of(drafted.contract.as_document())
    assert later.notes.roles["b.csv (results)"]["x"] == "specimen"


@pytest.mark.parametrize(
    ("header", "cell", "believed"),
    [("Transplant Date", "2021-04-01", "transplant"), ("Date of Death", "2021-04-01", "death")],
)
def test_an_active_candidate_with_an_ending_is_a_question(header, cell, believed, read):
    text = listings(f"Status;{header}", f"Active;{cell}")
    with pytest.raises(Unanswered, match=f"line 2, {header}: .* contradicts Status") as refused:
        read(text)

    answers = [choice.mapping for choice in refused.value.questions[0].choices]
    outcomes = [column(read(text, mapping=answer).listings, "outcome") for answer in answers]
    assert outcomes == [[believed], ["waiting"]]


def test_a_booked_transplant_ends_nothing(read):
    extract = read(listings("Status;Transplant Date", "Active;2021-06-15"), extracted_on=DAY)

    assert column(extract.listings, "outcome") == ["waiting"]


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        (
            updates("test;value;specimen;order", "Sodium;140;Serum;Urine electrolytes"),
            "contradicts",
        ),
        (listings("Status;Active", "Inactive;Y"), "contradicts Status"),
        (updates("test;value;reported date", "INR;1.2;2021-03-01"), "before the day of the draw"),
        (updates("test;value;unit;unit_concept_id", "Bilirubin;6;umol/L;8840"), "not the unit"),
        (updates("bilirubin;creatinine (umol/L)", "24;80"), "bilirubin: has no unit"),
        (updates("test;value;unit", "Bilirubin;24;", "Albumin;31;g/L"), "bilirubin: has no unit"),
    ],
)
def test_other_contradictions_are_questions_that_each_choice_settles(text, asked, read):
    with pytest.raises(Unanswered, match=asked) as refused:
        read(text, accept=True)

    for choice in refused.value.questions[0].choices:
        if "unit_concept_id" not in choice.label:
            assert read(text, mapping=choice.mapping).contract


def test_a_bare_lab_is_asked_about_when_the_one_beside_it_turns_to_si_units(given):
    labs = "MRN,date,bilirubin,creatinine{}\n7,2021-03-02,24,{}"
    contract = given(labs=labs.format("", 1.1)).contract

    with pytest.raises(Unanswered, match="bilirubin: has no unit"):
        given({"contract": contract}, labs=labs.format(" (umol/L)", 97))


def test_a_status_has_a_reason_and_a_date(read):
    rows = ["Active;;2021-03-02", "Inactive;Too sick;2021-04-01", "Removed;Died;2021-05-01"]
    rows += ["Transplanted;Living donor;2021-05-02", "Removed;Transplanted elsewhere;2021-05-03"]

    found = read(listings("Txp Status;Txp Reason;Status Date", *rows)).listings

    assert column(found, "outcome") == ["waiting", "waiting", "death", "living_donor", "transplant"]
    assert column(found, "removed_on") == [None, None, "2021-05-01", "2021-05-02", "2021-05-03"]
    assert column(found, "transplanted_elsewhere") == [None, None, None, None, 1]


def test_an_urgency_gives_the_status_and_the_score_on_record(read):
    now = read(listings("UNOS Status", "7", "1A", "22", "MELD Exception 27", "6207")).snapshot

    assert column(now, "active") == [0, 1, 1, 1, 1]
    assert (column(now, "status_1"), column(now, "exception")) == ([0, 1, 0, 0, 0], [0, 0, 0, 1, 0])
    assert column(now, "allocation_score") == [None, None, 22, 27, 7]


@pytest.mark.parametrize(
    ("status", "score"),
    [("Active - MELD 22", 22), ("Exception (27)", 27), ("MELD 28 exception", 28), ("PELD: 45", 45)],
)
def test_a_status_gives_the_one_score_that_it_states(read, status, score):
    assert column(read(listings("Status", status)).snapshot, "allocation_score") == [score]


@pytest.mark.parametrize("status", ["MELD 18 / exception 28", "MELD >25", "Active - exception 2"])
def test_any_other_number_in_a_status_is_a_question(read, status):
    with pytest.raises(Unanswered, match=status):
        read(listings("Status", status), accept=True)


def test_headers_say_which_sex_and_which_day_count(read):
    header = "Birth Sex;Sex for Purposes of Adult MELD Calculation;Current Age;Weight at listing"

    extract = read(listings(header, "M;F;19 y.o.;70", "M;;40;80"))

    assert column(extract.listings, "sex") == ["F", "M"]
    assert (extract.contract.current, extract.contract.at_listing) == (("age",), ("weight_kg",))


def test_an_exception_may_have_a_length_and_be_set_against_the_median(given):
    exceptions = "MRN,Approval Date,Days,Exception Score\n7,2021-03-01,90,MMaT-3"
    with pytest.raises(Unanswered, match="median MELD at transplant"):
        given(exceptions=exceptions)

    (event,) = facts(given({"mapping": {"median_meld": 29}}, exceptions=exceptions).events)

    # March has 31 days and April 30, so the 90th day is the 29th of May.
    assert (event["kind"], event["value"], event["ends_on"]) == ("exception", 26, date(2021, 5, 29))


LOG = """MRN,What,From,To,Amount
7,HD,2021-03-01,,
7,Paused,2021-03-05,2021-03-09,
7,Points,2021-04-01,2021-06-30,27
7,Clinic,2021-04-02,,"""


def test_a_table_may_mix_kinds_of_event(given):
    words = {"HD": "dialysis", "Paused": "hold", "Points": "exception", "Clinic": "other"}
    own = {"kind": "events", "columns": {"event": "What", "value": "Amount"}}

    events = given(
        {"mapping": {"files": {"log.csv": own}, "values": {"event": words}}}, log=LOG
    ).events

    assert column(events, "kind") == ["dialysis", "hold", "exception"]
    assert column(events, "ends_on") == [None, "2021-03-09", "2021-06-30"]
    assert column(events, "value") == [None, None, 27]


def test_a_table_may_be_split_into_tables_of_any_kinds(given):
    files = {"log.csv": {"split_by": "What"}, "log.csv, Clinic": {"kind": "skip"}}
    files["log.csv, Points"] = {"kind": "exceptions", "columns": {"exception_score": "Amount"}}

    first = given({"mapping": {"files": files}}, log=LOG)

    assert sorted(column(first.events, "kind")) == ["dialysis", "exception", "hold"]
    assert facts(given({"contract": first.contract}, log=LOG).events) == facts(first.events)


def test_a_dictionary_is_joined_by_its_codes_and_holds_for_later_nights(given):
    results = (
        "ROW_ID,SUBJECT_ID,ITEMID,CHARTTIME,VALUE\n1,7,701,2021-03-02,6.4\n2,7,702,2021-03-02,1.4"
    )
    dictionary = "ROW_ID,ITEMID,LABEL,FLUID\n1,702,Creatinine,Blood\n2,701,Total bilirubin,Blood"

    first = given(labevents=results, d_labitems=dictionary)

    for extract in (first, given({"contract": first.contract}, labevents=results)):
        assert column(extract.results, "test") == ["bilirubin", "creatinine"]


@pytest.mark.parametrize("name", ["donor_labs", "urine"])
def test_labs_of_donors_or_of_urine_are_not_taken_for_the_candidates(name, given):
    files = {"report": "MRN,Listed\n7,2021-01-04", name: "MRN,date,sodium\n7,2021-03-02,120"}

    assert not len(given({"accept": True}, **files).updates)


def as_stored(held):
    rows = ({"table": h.table, "problem": h.problem, "content": json.dumps(h.cells)} for h in held)
    return Table.of_records(rows)


def test_a_night_holds_bad_rows_and_an_answer_reads_them(given):
    report = "MRN,Listed,Removal Date,Removal Reason\n7,2021-01-04,2021-05-01,Gone\n8,2021-01-04,,"
    labs = "MRN,date,inr\n7,2021-03-02,1.5\n8,2021-03-02,99\n8,2021-03-03,1,2"

    night = given({"hold": True}, report=report, labs=labs)
    answer = ReadOptions(
        contract=night.contract, mapping={"values": {"outcome": {"Gone": "death"}}}, hold=True
    )
    again = FileReader().read([as_stored(night.held)], answer)

    assert (column(night.listings, "outcome"), len(night.updates)) == (["censored", None], 1)
    assert [(h.patient_id, h.date) for h in night.held] == [
        ("7", None),
        ("8", date(2021, 3, 2)),
        ("8", None),
    ]
    assert night.held[0].problem.endswith('put in a mapping: values.outcome.Gone = "???"')
    assert (column(again.listings, "outcome"), len(again.updates)) == (["death"], 0)
    assert sorted(h.table for h in again.held) == ["labs.csv", "labs.csv"]
    assert again.contract.files == night.contract.files


def test_a_night_goes_on_past_a_doubt_but_not_past_a_column_that_surely_counts(given):
    labs = "MRN,date,test,value{}\n7,2021-03-02,Creatinine,1.5{}"
    options = {"hold": True, "contract": given(labs=labs.format("", "")).contract}

    night = given(options, labs=labs.format(",Note", ",sent as urine"))

    assert (len(night.results), len(night.notes.postponed)) == (1, 1)
    with pytest.raises(Unanswered, match="Is it specimen"):
        given(options, labs=labs.format(",Source", ",Urine"))


def test_a_table_whose_rows_all_miss_its_header_is_no_quiet_night(given):
    with pytest.raises(Unanswered, match="has no listing_id column"):
        given({"hold": True}, labs="date,inr\nL1,2021-03-02,1.5")


def test_a_header_that_alone_ends_in_a_separator_is_read(read):
    assert column(read("patient_id,date,inr,\n7,2021-03-02,1.2\n").updates, "inr") == [1.2]


def test_what_the_last_release_remembered_reads_the_next_night(given):
    table = {
        "kind": "results",
        "columns": {"patient_id": "Fall", "date": "A", "test": "B", "value": "C"},
    }
    table |= {"ignored": ["Dialysis unit"], "units": {"creatinine": "umol/L"}, "date_order": "dmy"}
    table |= {"relied_on": [], "mapping": {"values": {"test": {"krn": "creatinine"}}}}
    profile = {"tables": [table], "units": {"creatinine": "mg/dL"}, "zone": -18_000.0}
    contract = Contract.of(contract_of_profile(profile))

    extract = given(
        {"contract": contract}, any_name="Fall,A,B,C,Dialysis unit\n7,02/03/2021,KRN,176.8,N"
    )

    (result,) = facts(extract.results)
    assert (result["date"], result["test"], result["value"]) == (date(2021, 3, 2), "creatinine", 2)
    assert (list(extract.contract.files), contract.utc_offset) == (["results"], "-05:00")


def test_a_second_identifier_that_the_last_release_looked_up_is_still_looked_up(given):
    listed = {"kind": "listings", "columns": {"patient_id": "MRN", "listed_on": "Listed"}}
    labs = {"kind": "updates", "columns": {"patient_id": "PERSON_ID", "date": "date", "inr": "inr"}}
    contract = Contract.of(
        contract_of_profile({"tables": [listed | {"ignored": ["PERSON_ID"]}, labs]})
    )
    files = {
        "a": "MRN,PERSON_ID,Listed\n7,97,2021-01-04",
        "b": "PERSON_ID,date,inr\n97,2021-03-02,2",
    }

    assert column(given({"contract": contract}, **files).updates, "patient_id") == ["7"]


DEATHS = "MRN,DOD,Cause\n7,2021-05-01,Sepsis"


def test_an_upgraded_entry_belongs_to_the_first_file_that_has_its_headers(given):
    table = {"kind": "patients", "columns": {"patient_id": "MRN", "death_date": "DOD"}}
    upgraded = Contract.of(contract_of_profile({"tables": [table | {"ignored": ["Cause"]}]}))
    listed = "MRN,Listed\n7,2021-01-04"

    first = given({"contract": upgraded}, list=listed, registrar=DEATHS)

    assert (
        len(first.deaths) == len(given({"contract": first.contract}, registrar=DEATHS).deaths) == 1
    )
    for contract, text in ((first.contract, DEATHS), (upgraded, DEATHS.replace("Cause", "Breed"))):
        with pytest.raises(Unanswered, match=r"guarantors\.csv: .* table of patients"):
            given({"contract": contract}, list=listed, guarantors=text)


def test_the_entry_of_a_frame_does_not_pass_to_a_file_of_any_name(given, read):
    contract = read(pl.DataFrame({"MRN": "7", "Date": "2021-03-02", "Albumin": [3.0]})).contract
    files = {"list": "MRN,Listed\n7,2021-01-04", "taps": "MRN,Date,Albumin\n7,2021-03-03,0.9"}

    with pytest.raises(Unanswered, match=r"taps\.csv: .* table of updates"):
        given({"contract": contract}, **files)


def test_a_frame_that_fits_entries_of_two_kinds_is_asked_about(read):
    frame = pl.DataFrame({"MRN": ["7"], "Date": ["2021-03-02"]})
    files = {"frame 1": {"kind": "dialysis"}, "frame 2": {"kind": "exceptions"}}
    contract = read(frame, frame, mapping={"files": files}).contract

    with pytest.raises(Unanswered, match="What kind of table"):
        read(frame, contract=contract)
    assert read(frame, frame, contract=contract, mapping={"files": files}).contract == contract
