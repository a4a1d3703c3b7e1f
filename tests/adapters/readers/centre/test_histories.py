"""Candidate reports, status histories, dialysis, exceptions, and tables that belong with them."""

import pytest

from tests.adapters.readers.support import column
from waitlist.domain.errors import BadInput

REPORT = "MRN,Listing Date,Sex\n7,2021-01-04,F\n"
ACCEPT = {"accept": True}
CREATININE = "MRN,date,creatinine\n7,2021-03-10,1.0\n"


def on(centre, day, field):
    return next(iter(centre.score(on=day)))[field]


def test_a_status_is_of_the_extract_and_leaves_the_past_alone(deliver, centre):
    report = "MRN,Listed,Status,Latest INR\n7,2021-01-04,{},{}"

    deliver("2021-02-01", report=report.format("Active", 1.2))
    deliver("2021-03-01", report=report.format("Status 7", 2.4))

    assert [on(centre, day, "inr") for day in ("2021-01-31", "2021-02-28", "2021-03-01")] == [
        None,
        1.2,
        2.4,
    ]
    assert [on(centre, day, "active") for day in ("2021-02-28", "2021-03-01")] == [1, 0]


def test_other_organs_and_people_not_yet_listed_are_counted_and_left_out(read):
    report = "Episode ID,MRN,Listed,Organ,Status\nA,7,2021-01-04,Liver/Kidney,Active\n"
    report += "B,7,2021-01-04,Kidney,Inactive\nC,8,,Liver,In evaluation"

    extract = read(report, "Episode ID,MRN,Date,Status\nB,7,2021-02-01,Inactive")

    assert column(extract.listings, "multi_organ") == ["kidney"]
    assert (len(extract.updates), sum(extract.notes.left_out.values())) == (0, 3)


def test_periods_of_inactivity_end(deliver, centre):
    deliver(report=REPORT, holds="MRN,Hold start,Hold end\n7,2021-02-01,2021-02-10")

    assert [on(centre, f"2021-02-{day}", "active") for day in ("01", "09", "10")] == [0, 0, 1]


def test_changes_of_one_day_follow_a_sorted_file_and_are_refused_in_another(deliver, centre):
    rows = ["7,2021-03-01,Inactive", "7,2021-03-01,Active", "7,2021-02-01,Inactive"]

    with pytest.raises(BadInput, match="nothing says which came last"):
        deliver(report=REPORT, history="\n".join(["MRN,Date,Status", rows[0], rows[2], rows[1]]))
    listed = deliver(report=REPORT, history="\n".join(["MRN,Date,Status", *rows]))

    assert listed["7"]["active"] == 0


def test_status_1_lasts_until_the_source_says_otherwise(deliver):
    first = deliver(report=REPORT, history="MRN,Date,Status\n7,2021-02-01,Status 1A")
    second = deliver(history="MRN,Date,Status\n7,2021-02-05,Active")

    assert (first["7"]["status_1"], second["7"]["status_1"]) == (1, 0)


@pytest.mark.parametrize(
    "ending",
    [
        "MRN,Date,Status\n7,2021-01-04,Active\n7,2021-02-03,Transplanted",
        "MRN,Removal Date,Removal Reason\n7,2021-02-03,DDLT",
        "MRN,Transplant Date\n7,2019-05-05\n7,2021-02-03",
    ],
)
def test_an_ending_may_come_in_a_table_of_its_own(ending, deliver):
    with pytest.raises(BadInput, match="together with the listings"):
        deliver(options=ACCEPT, outcomes=ending)
    row = deliver(options=ACCEPT, report=REPORT, outcomes=ending)["7"]

    assert (row["outcome"], row["days"]) == ("transplant", 30)


def test_deaths_and_merges_need_no_listings_beside_them(deliver):
    deliver(report=REPORT)
    deliver(merges="Old MRN,New MRN\n7,70")

    (row,) = deliver(deaths="MRN,Date\n70,2021-01-14").values()

    assert (row["patient_id"], row["outcome"], row["days"]) == ("70", "death", 10)


@pytest.mark.parametrize(
    ("treatments", "counts"),
    [
        ("MRN,Date\n7,2021-03-04\n7,2021-03-10", 1),
        ("MRN,Date\n7,2021-03-03\n7,2021-03-10", 0),
        ("MRN,Date,Status\n7,2021-03-08,Completed\n7,2021-03-10,No Show", 0),
        ("MRN,Date,Type\n7,2021-03-08,HD\n7,2021-03-10,Ultrafiltration", 0),
        ("MRN,Start,Stop,Type\n7,2021-03-08 10:00,2021-03-09 10:00,CVVHD", 1),
        ("MRN,Start,Stop,Type\n7,2021-03-08 10:00,2021-03-08 20:00,CVVHD", 0),
        ("MRN,Start,Stop,Type\n7,2021-03-01 10:00,,CRRT", 1),
        ("MRN,Date,Modality,Hours\n7,2021-03-08,CRRT,24", 1),
    ],
)
def test_dialysis_follows_from_the_treatments(treatments, counts, deliver):
    listed = deliver(report=REPORT, labs=CREATININE, dialysis=treatments)

    assert (listed["7"]["dialysis"] or 0) == counts


@pytest.mark.parametrize(
    "period", ["MRN,Dialysis start date\n7,2020-06-01", "MRN,From,To,Type\n7,2021-01-01,,HD"]
)
def test_the_start_of_regular_dialysis_is_not_taken_for_one_treatment(period, refusal):
    assert "begins a period of dialysis" in refusal(period)


def test_an_exception_holds_from_its_approval_to_its_end(deliver, centre):
    requests = "MRN,Start,End,Decision,Exception Score\n7,2021-02-01,2021-04-30,Approved,27\n"
    deliver(report=REPORT, exceptions=requests + "7,2021-05-10,,Denied,30")

    def held(day):
        (row,) = centre.history(until=day).updates.records()
        return row["exception"], row["allocation_score"], str(row["exception_until"])

    assert held("2021-06-01") == (1, 27, "2021-04-30")
    assert not next(iter(centre.listings()))["exception"]


def test_a_candidate_known_to_be_dead_does_not_go_on_waiting(refusal):
    assert "Give the date of death" in refusal("MRN,Listed,Vital Status\n7,2021-01-04,Deceased")


def test_a_patient_may_go_by_another_identifier_in_another_table(deliver):
    report = "MRN,PAT_ID,Listed\n7,Z8,2021-01-04\n8,Z9,2021-01-04"
    labs, more = "PAT_ID,date,inr\nZ8,2021-03-02,1.5", "MRN,date,sodium\n7,2021-03-02,130"

    listed = deliver(report=report, labs=labs, more=more)

    assert (listed["7"]["inr"], listed["7"]["sodium"], listed["8"]["inr"]) == (1.5, 130, None)
    with pytest.raises(BadInput, match="stored by another identifier"):
        deliver(labs=labs)


def test_a_folder_may_hold_other_tables_only_if_they_change_no_score(read, save, tmp_path):
    save(REPORT, "report.csv"), save("MRN,Phone\n7,555 0100", "contacts.csv")
    assert read(tmp_path).notes.ignored_columns == ("all of contacts.csv",)

    save("MRN,When,What\n7,2021-03-02,Hemodialysis", "visits.csv")
    with pytest.raises(BadInput, match=r"visits\.csv: .* table of dialysis"):
        read(tmp_path)
    mapping = save('[files."visits*"]\nkind = "skip"', "mapping.toml")
    assert len(read(tmp_path, mapping=mapping).listings) == 1


def test_a_report_may_say_when_it_was_made(centre, save):
    report = "MRN,Listed,Status,Report Date\n7,2021-01-04,{},{}\n"

    centre.ingest(save(report.format("On hold", "2021-02-01")))
    centre.ingest(save(report.format("Listed", "2021-03-01")))

    days = ("2021-01-31", "2021-02-01", "2021-03-01")
    assert [on(centre, day, "active") for day in days] == [1, 0, 1]


def test_the_kind_of_donor_may_have_its_own_column(read):
    report = "MRN,Listed,Transplant date,Donor type\n7,2021-01-04,2021-02-01,Living related\n"

    listings = read(report + "8,2021-01-04,2021-02-01,Deceased").listings

    assert column(listings, "outcome") == ["living_donor", "transplant"]


def test_treatments_are_not_taken_for_listings_because_they_give_the_listing_date(deliver):
    dialysis = "MRN,Listing Date,Day\n7,2021-01-04,2021-03-08\n7,2021-01-04,2021-03-10"

    listed = deliver(options=ACCEPT, report=REPORT, labs=CREATININE, dialysis=dialysis)

    assert listed["7"]["dialysis"] == 1


def test_a_reason_for_being_inactive_is_no_removal(deliver):
    report = "Patient,Listed,Phase,Status,Status Reason\nP7,2021-01-04,Waitlist,Inactive,Too sick\n"
    history = "MRN,Effective From,Effective To,Old Status,New Status,Reason\n"
    history += "P7,2021-02-01,2021-02-10,Active,Inactive,Too sick\nP7,2021-02-11,,Inactive,Active,"

    report += "P8,,Evaluation,Active,"

    (row,) = deliver(options=ACCEPT, report=report, history=history).values()

    assert (row["outcome"], row["active"]) == ("waiting", 0)


def test_an_exception_in_a_report_ends_by_itself(deliver, centre):
    report = "MRN,Listed,Exception Score,Exception Expiry\n7,2021-01-04,{},{}"

    held = deliver("2021-02-01", report=report.format(27, "2021-03-01"))["7"]

    assert (held["exception"], held["allocation_score"]) == (1, 27)
    assert not deliver("2021-04-01", report=report.format(27, "2021-03-01"))["7"]["exception"]


def test_labs_of_another_person_under_a_stored_identifier_are_refused(deliver):
    labs = "MRN,DOB,Sex,date,inr\n7,{},2021-03-02,1.5"
    deliver(report="MRN,DOB,Sex,Listed\n7,1960-05-13,F,2021-01-04")

    with pytest.raises(BadInput):
        deliver(labs=labs.format("1971-02-03,M"))
    assert deliver(labs=labs.format("1960-05-13,F"))["7"]["inr"] == 1.5
