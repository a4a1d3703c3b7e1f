"""HL7 version 2 messages, as laboratories and registration desks send them."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine

import waitlist
from tests.adapters.readers.feeds.messages import message, order, result, segment
from tests.adapters.readers.support import column, facts
from waitlist.record.unstored import without_store

PANEL = message(
    order(f22="202103030100-0500"),
    result(132.6, f6="umol/L^micromole per liter^UCUM"),
    "NTE|1||A note with \\Zodd\\ escapes",
    result("<^0.2", f2="SN", f3="BT^Bili^L^1975-2^Bilirubin^LN"),
    result(1.4, f3="INR^Protime INR^L", f6=""),
    result(0.1, f3="1968-7^Bilirubin^LN"),
    result("Hemolyzed", f2="ST", f3="2951-2^Sodium^LN", f6=""),
)
SAVED = {
    "as sent": PANEL,
    "Windows lines": PANEL.replace("\r", "\r\n"),
    "framed": f"\x0b{PANEL}\x1c\r",
    "batched": f"FHS|^~\\&|LAB\rBHS|^~\\&|LAB\r{PANEL}BTS|1\rFTS|1\r",
    "a bare batch header": f"BHS|^~\\&\r{PANEL}BTS|1",
    "other separators": PANEL.replace("|", "!").replace("^", "$"),
    "Latin-1": PANEL.replace("DOE", "MÜLLER").encode("latin-1"),
    "with a document": PANEL + result("A" * 2**21, f2="ED", f3="PDF^Report^L"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_the_results_of_an_order_make_one_update(text, read):
    extract = without_store(read(text))

    delays = dict.fromkeys(["creatinine_delay", "bilirubin_delay", "inr_delay"], 1)
    assert facts(extract.updates) == [
        {"patient_id": "P1", "date": date(2021, 3, 2), "second": 8 * 3600, **delays}
        | {"creatinine": 1.5, "bilirubin": 0.2, "bilirubin_bound": -1, "inr": 1.4}
    ]
    assert (extract.format, extract.notes.left_out["results with no value"]) == ("hl7", 1)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        *((message(order(), result(), mode=mode), "training") for mode in "TDNV"),
        (message(order(), result("", "N")), "not asked for"),
        (message(order(), result(), segment("SPM", f4="SER", f11="Q")), "control specimens"),
        (message(kind="ADT^A24"), "see waitlist merge"),
        (message(order(f15="PRT"), result(0.9, f3="ALB^Albumin^L", f6="g/dL")), "not of blood"),
        (message(order(f4="UE^URINE ELECTROLYTES^L"), result(f3="CRE^Creatinine")), "not of blood"),
        (message(order(), result(), kind="ORM^O01"), "other than ORU"),
        (message(order(), result(), kind="ADT^A08"), "no merge or death"),
        (message(order(), result(status="P")), "preliminary"),
        (message(order(f15="UR&Urine"), result(124)), "not of blood"),
        (message(order(), result(24), segment("SPM", f4="122575003^Urine^SCT")), "not of blood"),
        (message(order(), result("^1^-^2", f2="SN")), "no value"),
    ],
)
def test_what_cannot_be_used_is_counted(text, reason, read):
    extract = without_store(read(text))

    ((counted, count),) = extract.notes.left_out.items()
    assert (reason in counted, count, len(extract.updates)) == (True, 1, 0)


def test_a_patient_is_known_by_the_record_number(read, refusal):
    def patient(identifiers, **options):
        return column(
            read(message(order(), result(), patient=identifiers), **options).results, "patient_id"
        )

    assert patient("123^^^SSA^SS~007^^^HOSP^MR") == patient("007") == ["007"]
    assert patient("1^^^EAST^MR~2^^^WEST&1.2.3&ISO^MR", identifier_system="WEST") == ["2"]
    assert "message 1, PID-3" in refusal(message(patient="1^^^EAST^MR~2^^^WEST^MR"))


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (PANEL + message(order(), result(status="?")), "message 2, status: '?'"),
        (message(order(f7="20210230"), result()), "message 1, collected: '2021-02-30'"),
        (message(order(), result(f6="")), "has no unit"),
        (message(order(), result(), mode="Q"), "MSH-11: 'Q' is not a processing id"),
        (message(charset="UNICODE UTF-8", patient="Ü").encode("latin-1"), "MSH-18"),
        (message(charset="KLINGON", patient="Ü").encode("latin-1"), "--encoding"),
        (PANEL.replace("MSH|", "MSH&"), "does not declare its separators"),
        (PANEL.split("PID")[0], "names no patient"),
        (f"BHS|^~\\&|LAB\r{PANEL}", "is incomplete"),
        (f"BHS|^~\\&|LAB\r{PANEL}BTS|2", "is incomplete"),
        (PANEL.replace("132.6", "13\r2.6"), "message 1, OBX: is followed by a line that is not"),
        (message(order(), result())[:-9], "status"),
    ],
)
def test_a_faulty_message_is_refused(text, fault, refusal):
    assert fault in refusal(text)


@pytest.mark.parametrize(
    ("later", "creatinine"),
    [
        ([order(), result(1.2, "C")], 1.2),
        ([order(f7="202103010800"), result(1.2, "C")], 1.2),
        ([order(), result(1.2, "A")], 1.2),
        ([order(), result("", "U")], 5),
        ([order(), result("", "X")], 0.9),
        ([segment("ORC", f1="OC", f3="F1")], 0.9),
        ([order(), result('""', "D")], 0.9),
        ([order(), result(5, "W")], 0.9),
        ([order(f25="X")], 0.9),
        ([order(f3="F2", f25="X")], 5),
    ],
)
def test_a_later_message_corrects_or_withdraws_for_good(later, creatinine, centre):
    first = message(order(), result(5)).encode()
    for text in (first, message(*later).encode(), first):
        centre.ingest(text)

    assert column(centre.listings(), "creatinine") == [creatinine]


def test_results_follow_a_merge_and_a_death_ends_the_listing(centre):
    centre.ingest(message(segment("MRG", f1="P1^^^HOSP^MR"), kind="ADT^A40", patient="P2").encode())
    centre.ingest(message(order(), result(2.5), patient="P2").encode())
    centre.ingest(message(kind="ADT^A08", patient="P2", f29="202103041130", f30="Y").encode())

    (row,) = centre.listings().records()
    assert (row["patient_id"], row["creatinine"]) == ("P2", 2.5)
    assert (row["outcome"], row["removed_on"]) == ("death", date(2021, 3, 4))


def test_another_person_under_a_stored_identifier_is_refused(centre):
    centre.ingest(message(order(), result(), f7="19600501", f8="F").encode())

    with pytest.raises(waitlist.BadInput, match="P1"):
        centre.ingest(message(order(), result(), f7="19810302", f8="M").encode())


def send(centre, *messages, together=False):
    """The creatinine that stands after them."""
    for text in ["".join(messages)] if together else messages:
        centre.ingest(text.encode())
    return column(centre.listings(), "creatinine")[0]


@pytest.mark.parametrize("together", [False, True])
def test_an_order_number_that_is_used_again_is_another_draw(together, centre):
    first, second = order(f7="202102010800"), order()
    draws = message(first, result(5)), message(second, result(3))

    assert send(centre, *draws, message(first, result(4, "C")), together=together) == 3
    assert send(centre, message(second, result("", "D"))) == 4


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("deleted", ["", 5])
def test_a_test_that_is_run_again_after_a_deletion_stands(deleted, together, centre):
    sent = [message(order(), result(*given)) for given in [(5,), (deleted, "D"), (2,)]]

    assert send(centre, *sent, together=together) == 2
    assert send(centre, *sent[:2]) == 2
    assert send(centre, sent[1].replace("20210302120000", "20210302130000")) == 0.9


def test_a_correction_that_is_sent_after_a_deletion_stands_in_any_order(centre):
    deleted = message(order(), result("", "D"), sent="202103021300")
    corrected = message(order(), result(2, "C"), sent="202103021400")

    assert send(centre, corrected, message(order(), result(5)), deleted) == 2


@pytest.mark.parametrize("words", ["Specimen icteric", "Called to the ward at 1405"])
def test_a_comment_under_a_results_code_leaves_it_standing(words, centre):
    assert send(centre, message(order(), result(5), result(words, f2="TX", f6=""))) == 5


def test_results_under_a_temporary_number_follow_its_merge(centre):
    merge = message(segment("MRG", f1="T1^^^HOSP^MR"), kind="ADT^A40")

    assert send(centre, message(order(), result(5), patient="T1") + merge) == 5
    assert column(centre.listings(), "patient_id") == ["P1"]
    assert centre.ingest(merge.encode()).batch is None


@pytest.mark.parametrize("step", [1, -1])
def test_a_days_draws_keep_their_order_across_zones_and_imports(step, centre):
    earlier = message(order(f3="F1", f7="202103021400+0000"), result(5))
    later = message(order(f3="F2", f7="202103021100-0500"), result(3))
    first, second = [earlier, later][::step]

    centre.ingest(first.encode(), mapping={"zone": "America/New_York"})
    centre.ingest(b"listing_id,date,inr\nL1,2021-03-01,2")
    assert send(centre, second) == 3
    assert centre.ingest((first + second).encode()).batch is None


def test_an_evening_draw_that_is_written_in_utc_is_of_today_once_the_zone_is_known(centre):
    evening = message(order(f7="202103030100+0000"), result(5))
    with time_machine.travel(datetime(2021, 3, 2, 21, tzinfo=ZoneInfo("America/New_York"))):
        with pytest.raises(waitlist.BadInput, match="In which time zone"):
            send(centre, evening)
        centre.ingest(evening.encode(), mapping={"zone": "America/New_York"})
        assert column(centre.listings(), "creatinine") == [5]
        with pytest.raises(waitlist.BadInput, match="in the future"):
            send(centre, message(order(f7="202103030600+0000"), result(5)))


def test_a_time_with_no_offset_is_in_the_senders_zone(centre):
    # The result was issued at 08:00 UTC, and its correction was sent at 09:00 UTC.
    drawn = {"f7": "202103020800"}
    final = message(order(**drawn, f22="202103021000"), result(3), sent="202103021000+0200")
    corrected = message(order(**drawn), result(1.3, "C"), sent="202103021100+0200")

    assert send(centre, final, corrected) == 1.3


def test_a_winter_draw_that_is_sent_in_summer_keeps_its_hour(settled):
    text = message(order(f7="202103020800"), result(), sent="202104021200-0400")

    (draw,) = facts(settled(text, mapping={"zone": "America/New_York"}).updates)

    assert draw["second"] == 8 * 3600


@pytest.mark.parametrize("step", [1, -1])
def test_a_preliminary_value_counts_once_it_is_made_final(step, centre):
    sent = [message(order(), result(3, "P")), message(order(), result("", "U", f6=""))][::step]

    assert [send(centre, text) for text in sent] == [0.9, 3]


@pytest.mark.parametrize(
    ("charset", "written", "patient_id"),
    [
        ("8859/2", b"\xa3-1", "Ł-1"),
        ("8859/1", b"\xa3-1", "£-1"),
        ("", b"\xa3-1", "£-1"),
        ("8859/2", "Ł-1".encode(), "Ł-1"),  # converted by an engine that left MSH-18 as it was
        ("8859/2", rb"\XA3\-1", "Ł-1"),
        ("UNICODE UTF-8", rb"\XC581\-1", "Ł-1"),
        ("BIG-5", b"\xa5\x7c", "四"),  # its second byte is that of "|"
        ("", rb"\H\A\N\-1", "A-1"),
        ("", rb"A\F\B\S\C\R\D\T\E\E\F", "A|B^C~D&E\\F"),
    ],
)
def test_character_sets_and_escapes(charset, written, patient_id, read):
    text = message(order(), result(), charset=charset, patient="@").encode().replace(b"@", written)

    assert column(read(text).results, "patient_id") == [patient_id]


@pytest.mark.parametrize("micro", ["\u00b5", "\u03bc", "\\XC2B5\\", "\\XB5\\"])
def test_a_micro_sign_is_read_however_it_is_written(micro, settled):
    text = message(order(), result(221, f6=f"{micro}mol/L"))

    assert column(settled(text).updates, "creatinine") == [2.5]


SERUM, URINE = segment("SPM", f4="SER"), segment("SPM", f4="UR")
OF_SERUM, OF_URINE = result(2, f3="CRE^Creatinine"), result(20, f3="CRE^Creatinine")
ACCEPTED = segment("ORC", f1="SC")
CANCELLED = [order(f3="F3", f7="202103020900-0500"), segment("ORC", f1="OC"), result(9)]


@pytest.mark.parametrize(
    ("event", "segments"),
    [
        ("R21", [ACCEPTED, order(), OF_SERUM, ACCEPTED, order(f3="F2", f15="UR"), OF_URINE]),
        ("R22", [URINE, order(f3="F2"), OF_URINE, SERUM, order(), ACCEPTED, OF_SERUM, *CANCELLED]),
        ("R23", [SERUM, "SAC|1", order(), ACCEPTED, OF_SERUM, URINE, order(f3="F2"), OF_URINE]),
        ("R24", [order(f3="F2"), ACCEPTED, URINE, OF_URINE, order(), SERUM, OF_SERUM, *CANCELLED]),
    ],
)
def test_each_layout_of_oul_gives_a_result_its_own_specimen_and_order(event, segments, settled):
    extract = settled(message(*segments, kind=f"OUL^{event}"))

    assert column(extract.updates, "creatinine") == [2]
    assert extract.notes.left_out["results that are not of blood"] == 1


@pytest.mark.parametrize(
    ("event", "prior", "person"),
    [
        *((event, {"f1": "P1"}, {}) for event in ("A18", "A30", "A34", "A36", "A39", "A40", "A47")),
        *((event, {"f4": "P1"}, {"f2": "P2", "patient": "X"}) for event in ("A39", "A46")),
    ],
)
def test_each_merge_retires_the_prior_number(event, prior, person, read):
    text = message(segment("MRG", **prior), kind=f"ADT^{event}", **{"patient": "P2"} | person)

    assert facts(read(text).merges.drop("sent", "changed")) == [{"patient_id": "P1", "into": "P2"}]


def test_a_merge_of_accounts_merges_no_patients(read):
    assert not len(read(message(segment("MRG", f1="P2", f3="7"), kind="ADT^A41")).merges)


def test_unlinking_two_records_undoes_their_merge(centre):
    centre.ingest(b"listing_id,patient_id,listed_on,creatinine\nL2,P2,2021-01-06,2")
    send(centre, message(segment("MRG", f1="P2"), kind="ADT^A40"))
    assert set(column(centre.listings(), "patient_id")) == {"P1"}

    send(centre, message(segment("PID", f3="P2"), kind="ADT^A37"))

    rows = [(row["patient_id"], row["creatinine"], row["outcome"]) for row in centre.listings()]
    assert rows == [("P1", 0.9, "waiting"), ("P2", 2, "waiting")]

    again = message(segment("MRG", f1="P2"), kind="ADT^A40")
    send(centre, again.replace("|2021", "|2022", 1))  # a new message, by its time
    assert set(column(centre.listings(), "patient_id")) == {"P1"}


@pytest.mark.parametrize(
    ("segments", "hour"),
    [
        ([order(), result(f14="202103020930-0500")], 9.5),
        ([order(f22="202103041000"), result(f14="202103041000")], 8),
        ([order(), result(f14="202103041000", f19="202103041000")], 8),
        ([order(), result(f14="202103041000"), segment("SPM", f17="202103020700&202103020710")], 7),
    ],
)
def test_the_time_of_an_analysis_or_a_report_is_not_that_of_the_draw(segments, hour, settled):
    (draw,) = facts(settled(message(*segments)).updates)

    assert (draw["date"], draw["second"]) == (date(2021, 3, 2), hour * 3600)


@pytest.mark.parametrize("step", [1, -1])
def test_of_two_corrections_with_one_time_of_issue_the_later_message_stands(step, centre):
    def correction(value, sent, issued="202103021000"):
        return message(order(f22=issued), result(value, "C"), sent=sent)

    assert (
        send(centre, *[correction(3, "202103021100"), correction(4, "202103031100")][::step]) == 4
    )
    assert send(centre, correction(2, "202103021200", issued="202103021200")) == 2


@pytest.mark.parametrize("step", [1, -1])
def test_the_last_word_of_a_file_on_a_death_is_that_of_its_latest_message(step, read):
    told = [("20210301", "202103020900"), ("20210227", "202103030900")][::step]
    text = "".join(message(kind="ADT^A08", f29=died, sent=sent) for died, sent in told)

    assert column(read(text).deaths, "died_on") == ["2021-02-27"]
