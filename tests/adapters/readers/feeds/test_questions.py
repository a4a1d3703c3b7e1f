"""What a message leaves in doubt is asked about, or held, and never guessed."""

import json

import numpy as np
import pytest

from tests.adapters.readers.feeds.messages import (
    message,
    ndjson,
    observation,
    order,
    result,
    segment,
)
from tests.adapters.readers.support import column
from waitlist.domain.questions import Unanswered
from waitlist.domain.table import TEXT, Table
from waitlist.record.unstored import without_store

BY_NAME = result(2, f3="CRE^Creatinine^L")
#: A creatinine of 2, the words of its question, and the places among its choices of the answer
#: that reads it and of any that leaves it out.
DOUBTS = {
    "unknown code": ([order(), result(2, f3="99999-9^Creatinine^LN")], "LOINC code", 0, 1),
    "unknown name": ([order(), result(2, f3="X^Creatinine Vitros^L")], "not a known test", 0, 1),
    "code against name": ([order(), result(2, f3="2160-0^Sodium^LN")], "different tests", 0, 1),
    "unknown specimen": ([order(f15="ZZ&Gold top"), BY_NAME], "not a known specimen", 0, 1),
    "two specimens": (
        [order(), BY_NAME, segment("SPM", f4="SER"), segment("SPM", f4="UR")],
        "both blood and a fluid",
        0,
        1,
    ),
    "specimen against order": ([order(f4="U^Urine panel", f15="SER"), BY_NAME], "a fluid", 0, 1),
    "code against order": ([order(f4="U^Ascitic fluid"), result(2)], "names a fluid", 0, 1),
    "paired order": ([order(f4="C^Creatinine clearance"), BY_NAME], "names no specimen", 0, 1),
    "fluid in a note": ([order(), result(2), "NTE|1||From the JP drain"], "in a note", 0, 1),
    "unknown status": ([order(), result(2, "Z")], "not the status", 0, 3),
    "no unit": ([order(), result(2, f6="")], "has no unit", 0, None),
    "draw after report": ([order(f22="202103011200"), result(2)], "after its report", 1, 0),
    "two days": ([order(), result(2, f14="202103041200")], "but OBR-7 is on", 0, None),
}
each_doubt = pytest.mark.parametrize(
    ("segments", "words", "reads", "leaves"), DOUBTS.values(), ids=DOUBTS
)


def creatinines(extract):
    updates = without_store(extract).updates
    return column(updates, "creatinine") if len(updates) else []


@each_doubt
def test_it_is_asked_once_and_the_answer_is_carried_out(segments, words, reads, leaves, read):
    text = message(*segments)
    with pytest.raises(Unanswered, match=words) as refused:
        read(text + text, accept=True)
    (question,) = refused.value.questions

    answered = read(text, mapping=question.choices[reads].mapping)

    assert creatinines(answered) == creatinines(read(text, contract=answered.contract)) == [2]
    if leaves is not None:
        assert creatinines(read(text, mapping=question.choices[leaves].mapping)) == []


@each_doubt
def test_a_night_holds_it_and_an_answer_applies_it(segments, words, reads, leaves, read):
    sound = message(order(f3="F0"), result(1), patient="P0")

    night = read(sound + message(*segments), hold=True)

    (row,), (question,) = night.held, night.notes.postponed
    assert (creatinines(night), row.patient_id, words in row.problem) == ([1], "P1", True)
    assert read(stored(night.held), hold=True).held == night.held
    assert creatinines(read(stored(night.held), mapping=question.choices[reads].mapping)) == [2]


def stored(held):
    """Held rows as the store gives them back."""
    rows = [(row.table, row.problem, json.dumps(row.cells)) for row in held]
    columns = zip(["table", "problem", "content"], zip(*rows, strict=True), strict=True)
    return Table({name: np.array(cells, TEXT) for name, cells in columns})


@pytest.mark.parametrize(
    "faulty",
    [
        message(order(), result(200)),
        message(mode="Q"),
        message(f29="20210230"),
        message(order(), result("1\r.5")),
        message(patient="1^^^EAST^MR~2^^^WEST^MR"),
    ],
)
def test_what_no_answer_can_mend_is_held_until_it_is_skipped(faulty, read):
    night = read(faulty + message(order(f3="F0"), result(1)), hold=True)

    assert (creatinines(night), len(night.held)) == ([1], 1)
    assert read(stored(night.held), hold=True).held == night.held
    assert not read(stored(night.held), hold=True, skip_bad=True).held


def test_a_time_on_a_second_clock_is_held_until_the_zone_is_known(read):
    utc = message(order(f3="F2", f7="202103021200+0000"), result(2))

    night = read(message(order(), result(1)) + utc, hold=True)
    later = read(stored(night.held), mapping={"zone": "America/New_York"})

    assert (creatinines(night), column(later.results, "second")) == ([1], [7 * 3600])


@pytest.mark.parametrize(
    "segments",
    [
        [order(), result(2, f3="99999-9^Creatinine [Mass/volume] in Serum or Plasma^LN")],
        [order(f15="ZZ&Gold top"), result(2)],
    ],
)
def test_only_what_says_that_it_is_of_serum_is_proposed(segments, read, refusal):
    assert "not" in refusal(message(*segments))
    assert creatinines(read(message(*segments), accept=True)) == [2]


@pytest.mark.parametrize(
    "segments",
    [
        [order(f4="C^Creatinine clearance"), result(2)],
        [order(), result(2), segment("SPM", f4="SER"), segment("SPM", f4="UR")],
        [order(f4="B^Bile acids and renal profile"), BY_NAME],
        [order(f22="202103020755-0500"), result(2)],
        [order(f15="SER"), result(2), "NTE|1||Urine to follow"],
        [order(), result(2), "NTE|1||Use the creatinine clearance", "for dosing."],
        [order(), result(2), result(4, "Z", f3="K^Potassium^L", f6="", f14="never")],
    ],
)
def test_what_is_not_in_doubt_is_not_asked_about(segments, read):
    assert creatinines(read(message(*segments))) == [2]


def test_an_answer_about_a_mislabelled_code_leaves_other_results_of_that_name(read):
    odd, sodium = result(2, f3="2160-0^Sodium^LN"), result(131, f3="NA^Sodium", f6="mmol/L")
    with pytest.raises(Unanswered) as refused:
        read(message(order(), odd))

    answer = refused.value.questions[0].choices[0].mapping
    results = read(message(order(), odd, sodium), mapping=answer).results

    assert column(results, "test") == ["creatinine", "sodium"]


def test_a_value_with_no_unit_does_not_take_that_of_the_others(read, refusal):
    others = [message(order(f3=number), result(80, f6="umol/L")) for number in range(9)]
    bare, contract = message(order(), result(2, f6="")), read("".join(others)).contract

    assert contract.units == {"creatinine": "umol/L"}  # for what is typed
    assert "has no unit" in refusal(bare, contract=contract)
    assert not read("".join([*others, message(order(), result(2))])).contract.units


@pytest.mark.parametrize(("status", "stands"), [("D", 0.9), ("U", 5)])
def test_what_follows_a_held_result_is_applied_with_it(status, stands, centre):
    def told(value, status):
        return message(order(), result(value, status, f3="CRV^Creatinine Vitros^L")).encode()

    for text in (told(5, "F" if status == "D" else "P"), told("", status)):
        centre.ingest(text, hold=True)
    centre.answer({"values": {"test": {"Creatinine Vitros": "creatinine"}}})

    assert column(centre.listings(), "creatinine") == [stands]


def test_an_observation_that_is_withdrawn_while_it_is_held_stays_withdrawn(centre):
    odd = observation(5) | {"code": {"text": "Creatinine Vitros"}}

    for resource in (odd, odd | {"status": "entered-in-error"}):
        centre.ingest(resource, hold=True)
    centre.answer({"values": {"test": {"Creatinine Vitros": "creatinine"}}})

    assert column(centre.listings(), "creatinine") == [0.9]


def test_a_night_holds_a_line_that_was_cut_short(read):
    night = read(ndjson(observation(1), observation(id="b"))[:-20], hold=True)

    assert (creatinines(night), len(night.held)) == ([1], 1)
