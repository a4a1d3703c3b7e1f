"""HL7 version 2 messages, as laboratories and registration desks send them."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
import time_machine
from waitlist.record.unstored import without_store

import waitlist
from tests.adapters.readers.support import column, facts


def segment(kind, **fields):
    """A segment from its fields, given as `f3="..."`."""
    given = {int(name[1:]): str(text) for name, text in fields.items()}
    return "|".join([kind, *(given.get(number, "") for number in range(1, max(given) + 1))])


def message(*segments, kind="ORU^R01", mode="P", patient="P1^^^HOSP^MR", **person):
    header = rf"MSH|^~\&|LAB|HOSP|WL|HOSP|20210302120000||{kind}|1|{mode}|2.5.1"
    return "\r".join([header, segment("PID", f3=patient, f5="DOE^JANE", **person), *segments, ""])


def order(**fields):
    return segment("OBR", **{"f3": "F1", "f7": "202103020800-0500"} | fields)


def result(value=1.5, status="F", **fields):
    usual = {"f2": "NM", "f3": "2160-0^Creatinine^LN", "f5": value, "f6": "mg/dL", "f11": status}
    return segment("OBX", **usual | fields)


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
        (message(order(), result(), mode="T"), "training"),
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
        (PANEL.split("PID")[0], "names no patient"),
        (f"BHS|^~\\&|LAB\r{PANEL}", "is incomplete"),
        (f"BHS|^~\\&|LAB\r{PANEL}BTS|2", "is incomplete"),
        (PANEL.replace("132.6", "13\r2.6"), "line 5: is not an HL7 segment"),
        (message(order(), result())[:-9], "status"),
    ],
)
def test_a_faulty_message_is_refused(text, fault, refusal):
    assert fault in refusal(text)


@pytest.fixture
def centre():
    with waitlist.connect(":memory:") as centre:
        header = b"listing_id,patient_id,listed_on,birth_date,sex,creatinine\n"
        centre.ingest(header + b"L1,P1,2021-01-05,1960-05-01,F,0.9")
        yield centre


@pytest.mark.parametrize(
    ("later", "creatinine"),
    [
        ([order(), result(1.2, "C")], 1.2),
        ([order(f7="202103010800"), result(1.2, "C")], 1.2),
        ([order(), result("", "U")], 5),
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

    send(centre, first)
    centre.ingest(b"listing_id,date,inr\nL1,2021-03-01,2")
    assert send(centre, second) == 3
    assert centre.ingest((first + second).encode()).batch is None


def test_an_evening_draw_that_is_written_in_utc_is_not_in_the_future(centre):
    with time_machine.travel(datetime(2021, 3, 2, 21, tzinfo=ZoneInfo("America/New_York"))):
        assert send(centre, message(order(f7="202103030100+0000"), result(5))) == 5
        with pytest.raises(waitlist.BadInput, match="in the future"):
            send(centre, message(order(f7="202103030300+0000"), result(5)))
