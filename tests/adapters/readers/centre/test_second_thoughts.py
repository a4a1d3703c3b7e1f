"""Whatever a source takes back or says on the side must reach the record, or stop the import."""

import pytest

import waitlist
from waitlist.domain import vocabulary

LISTED = "mrn,listed_on\nA1,2021-01-04\nB2,2021-01-04"
ACCEPT = {"accept": True}
LATER = "2021-06-08"


def labs(header, *rows):
    drawn = ["A1,2021-05-01 08:00,INR,1.2", "A1,2021-05-20 08:00,INR,3.4", "B2,2021-05-02,INR,1.1"]
    return "\n".join([f"mrn,collected,test,value,{header}", *map("{},{}".format, drawn, rows)])


@pytest.mark.parametrize(
    ("header", "stands", "void"),
    [
        ("IsHistory", 0, 1),
        ("VALID_YN", "Y", "N"),
        ("Exclude", 0, 1),
        ("deleted_at", "", "2021-06-03 10:00"),
        ("Cancel Reason", "", "Mislabelled"),
        ("op", "I", "D"),
        ("Action", "INSERT", "DELETE"),
    ],
)
def test_any_mark_of_a_void_result_takes_it_back(header, stands, void, deliver):
    first = deliver(options=ACCEPT, a=LISTED, labs=labs(header, stands, stands, stands))

    assert first["A1"]["inr"] == 3.4
    assert deliver(LATER, labs=labs(header, stands, void, stands))["A1"]["inr"] == 1.2


@pytest.mark.parametrize(
    ("header", "row"), [("mrn,date,inr", "A1,{},{}"), ("mrn,date,test,value", "A1,{},INR,{}")]
)
def test_so_does_the_word_in_place_of_its_value(header, row, deliver):
    first, last = row.format("2021-05-01", 1.2), row.format("2021-05-20 08:00", "{}")
    deliver(a=LISTED, labs=f"{header}\n{first}\n{last.format(3.4)}")

    assert deliver(LATER, labs=f"{header}\n{last.format('CANCELLED')}")["A1"]["inr"] == 1.2


def test_a_cancelled_second_order_leaves_the_result_beside_it(deliver):
    rows = "mrn,date,test,value\nA1,2021-05-01 08:00,INR,1.2\nA1,2021-05-01 08:00,INR,Cancelled"

    assert deliver(a=LISTED, labs=rows)["A1"]["inr"] == 1.2


def test_a_patients_history_or_rejection_voids_no_lab(deliver):
    rows = "mrn,date,inr,History of falls,Rejection\nA1,2021-05-01,1.2,Y,Y\nB2,2021-05-01,1,N,N"

    assert deliver(a=LISTED, labs=rows)["A1"]["inr"] == 1.2


def test_an_exception_or_a_status_that_is_voided_later_ends(deliver):
    exceptions = "mrn,start,end,score,decision\nA1,2021-05-01,2021-08-01,27,{}\n"
    exceptions += "Z9,2021-05-01,,27,Denied"
    statuses = "mrn,date,status,deleted\nA1,2021-01-04,Active,N\nA1,2021-05-03,Inactive,{}"
    first = deliver(a=LISTED, exceptions=exceptions.format("Approved"), s=statuses.format("N"))
    second = deliver(LATER, exceptions=exceptions.format("Cancelled"), s=statuses.format("Y"))

    assert (first["A1"]["exception"], first["A1"]["active"]) == (1, 0)
    assert (second["A1"]["exception"], second["A1"]["active"]) == (0, 1)


def test_a_tick_that_is_gone_means_no(deliver):
    report = "mrn,listed_on,On HD,Latest INR\nA1,2021-01-04,{},1.2\nB2,2021-01-04,,1.4"

    assert deliver(a=report.format("Y"))["A1"]["dialysis"] == 1
    assert deliver(LATER, a=report.format(""))["A1"]["dialysis"] == 0


def test_a_history_is_read_by_the_status_after_the_change(deliver):
    rows = "mrn,Status Date,Status Before,Status After Change\nA1,2021-05-03,Active,Inactive"

    assert deliver(a=LISTED, history=rows)["A1"]["active"] == 0


@pytest.mark.parametrize(
    ("header", "cell"), [("Hold Reason", "Infection"), ("Sub-status", "On hold")]
)
def test_inactivity_beside_the_status_is_asked_about(header, cell, deliver, save):
    report = f"mrn,listed_on,Status,{header}\nA1,2021-01-04,Active,{{}}\nB2,2021-01-04,Active,"
    with pytest.raises(waitlist.BadInput) as refused:
        deliver(a=report.format(cell))
    mapping = save(refused.value.draft.replace("???", header), "m.toml")

    assert deliver(options={"mapping": mapping}, a=report.format(cell))["A1"]["active"] == 0
    assert deliver(LATER, a=report.format(""))["A1"]["active"] == 1


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"exceptions": "mrn,approved,Renewal due\nA1,2021-01-05,2021-04-05"}, "Renewal due"),
        ({"exceptions": "mrn,start,end,status\nA1,2021-05-05,2021-08-05,Withdrawn"}, "not when"),
        ({"labs": labs("status,note", "F,", "F,Please disregard", "F,")}, "note"),
        ({"labs": "mrn,date,inr\nA1,2021-05-01,ZZ\nB2,2021-05-01,ZZ"}, 'ZZ = "'),
    ],
)
def test_what_may_end_or_void_something_stops_the_import(files, named, deliver):
    with pytest.raises(waitlist.BadInput, match=named):
        deliver(a=LISTED, **files)


@pytest.mark.parametrize("drawn", ["202105011430", "20210501T143000", "01-MAY-21 02.30.00.000 PM"])
def test_a_file_for_one_lab_with_times_as_databases_write_them(drawn, read, save):
    (row,) = read(save(f"mrn,draw date,result\nA1,{drawn},1.4", "creatinine.csv")).updates.records()

    assert (str(row["date"]), row["second"], row["creatinine"]) == ("2021-05-01", 52_200, 1.4)


def test_placeholder_dates_and_a_key_that_only_two_tables_share(deliver):
    report = "mrn,TXP_KEY,listed_on,removal date\nA1,701,2021-01-04,9999-12-31\n"
    report += "B2,702,2021-01-04,1900-01-01"
    stored = deliver(options=ACCEPT, a=report, b="TXP_KEY,date,status\n702,2021-05-01,Inactive")

    assert [(row["outcome"], row["active"]) for row in stored.values()] == [
        ("waiting", 1),
        ("waiting", 0),
    ]


def test_a_name_is_kept_as_a_name_and_by_later_imports_too(deliver, centre):
    report = "mrn,listed_on,Patient Name\nA1,2021-01-04,First"
    deliver(options={"keep": ["Patient Name"]}, a=report)
    deliver(LATER, a=f"{report}\nB2,2021-06-04,Second")

    assert list(centre.history().listings["name"]) == ["First", "Second"]


@pytest.mark.parametrize(
    ("field", "text", "meant"),
    [
        ("outcome", "Removed - patient choice", "other"),
        ("outcome", "8 - Died", "death"),
        ("outcome", "Transplant no longer needed", "improved"),
        ("status", "Active - on hold", "inactive"),
        ("status", "Hold lifted", "active"),
        ("modality", "Hemodialysis via catheter", "intermittent"),
        ("modality", "Dialysis - SCUF", "none"),
        ("organ", "Kidney Transplant Recipient", "other"),
        ("diagnosis", "K70.30 Alcoholic cirrhosis of liver without ascites", "alcohol"),
    ],
)
def test_words_that_a_second_reader_tried(field, text, meant):
    assert vocabulary.meaning(field, text) == meant


def test_where_a_referral_came_from_is_not_read(read, save):
    extract = read(save("listing_id,listed_on,referral\n1,2021-01-04,GP", "a.csv"))

    assert extract.notes.ignored_columns == ("referral",)


def test_a_cancellation_in_another_unit_finds_its_value(deliver):
    header, drawn = "mrn,date,test,value,unit,status\n", "A1,2021-05-20 08:00,Creatinine"
    earlier = "A1,2021-05-01 08:00,Creatinine,1.0,mg/dL,Final\n"
    deliver(a=LISTED, labs=f"{header}{earlier}{drawn},1.5,mg/dL,Final")

    assert deliver(LATER, labs=f"{header}{drawn},133,umol/L,Cancelled")["A1"]["creatinine"] == 1
