"""One row does not stop the night: it is held, its patient is flagged, and an answer applies it."""

from datetime import date, timedelta

import pytest
import time_machine

import waitlist
from tests.fixtures.files import latest, row_of, table
from waitlist import WaitlistError

LIST = "listing_id,listed_on,status,removed_on,removal_reason\n"
WAITING = [f"L{n},2021-01-04,active,," for n in (1, 2, 3)]
PEOPLE = [
    "MRN,listed_on,birth_date,sex",
    *(f"P{n},2021-01-0{n + 3},196{n}-05-05,F" for n in (1, 2, 3)),
]
LABS = "listing_id,date,creatinine\nL1,2021-03-01,1.1\nL2,2021-03-01,1.2\n"


@pytest.fixture(autouse=True)
def clock():
    with time_machine.travel(date(2021, 3, 2)) as traveller:
        yield traveller


@pytest.fixture
def night(cli, database, tmp_path, clock):
    """Run a night on a list and some more labs, after a first with nothing amiss."""
    feed = tmp_path / "feed"
    feed.mkdir()

    def run(listings=WAITING, labs=""):
        clock.shift(timedelta(1))
        (feed / "list.csv").write_text(LIST + "\n".join(listings))
        (feed / "labs.csv").write_text(LABS + labs)
        return cli("nightly", feed, "--out", tmp_path / "out", "--db", database).exit_code

    assert run() == 0
    return run


def flagged(centre):
    return [row["listing_id"] for row in centre.waiting() if "has a question" in row["flags"]]


def test_a_removal_in_new_words_ends_the_wait_and_an_answer_gives_it_its_outcome(night, empty):
    removed = [*WAITING[:2], "L3,2021-01-04,removed,2021-03-03,Called home"]
    assert [night(removed), night(removed)] == [6, 6]
    assert latest(empty, "L3")["removal"] == "censored"
    assert set(empty.held()["listing_id"]) - {None} == {"L3"}

    empty.answer({"values": {"outcome": {"Called home": "death"}}})

    assert (latest(empty, "L3")["removal"], len(empty.held()), night(removed)) == ("death", 0, 0)


@pytest.mark.parametrize("bad", ["L2,2021-03-02,2.x", "L2,2031-03-02,2.5"])
def test_a_bad_lab_is_held_while_the_others_are_stored(night, empty, cli, database, bad):
    assert night(labs=f"L1,2021-03-02,3.3\n{bad}") == 6
    assert (latest(empty, "L1")["creatinine"], flagged(empty)) == (3.3, ["L2"])
    assert "has a question" in row_of(empty.score(), "L2")["flags"]
    assert "labs.csv, line 5" in cli("held", "--db", database).stdout

    (held,) = empty.held()["id"]
    assert cli("answer", "--discard", held, "--db", database).exit_code == 0
    assert (flagged(empty), night(labs=f"L1,2021-03-02,3.3\n{bad}")) == ([], 0)


def test_a_row_that_the_source_mends_is_no_longer_held(night, empty):
    assert [night(labs="L2,2021-03-02,2.x"), night(labs="L2,2021-03-02,2.5")] == [6, 0]
    assert latest(empty, "L2")["creatinine"] == 2.5


def test_a_listing_whose_row_is_held_is_not_taken_to_have_left(night, empty):
    assert night([*WAITING[:2], "L3,2021-01-04,removed,2020-03-03,died"]) == 6
    assert (flagged(empty), len(empty.held())) == (["L3"], 1)
    assert night() == 0


def test_a_lab_that_came_before_its_listing_is_applied_once_that_is_there(night, empty):
    assert night(labs="L4,2021-03-02,2.5") == 6
    assert night([*WAITING, "L4,2021-03-02,active,,"]) == 0
    assert latest(empty, "L4")["creatinine"] == 2.5


def test_a_question_is_held_until_its_proposal_is_accepted(night, empty, cli, database):
    assert night(WAITING[:2]) == 6
    assert flagged(empty) == ["L3"]
    assert cli("answer", "--accept", "--db", database).exit_code == 0
    assert 'list = "whole"' in cli("contract", "--db", database).stdout
    assert night(WAITING[:2]) == 0
    assert "full extract" in row_of(empty.waiting(), "L3")["flags"]


@pytest.fixture
def nightly(empty):
    """Import as a night does, after a list of three people who are known by record number."""

    def ingest(*lines_of_files):
        return empty.ingest(*(table("\n".join(lines)) for lines in lines_of_files), hold=True)

    ingest(PEOPLE)
    return ingest


def test_another_person_is_held_with_their_labs_and_the_night_goes_on(nightly, empty):
    stranger = [*PEOPLE[:3], "P3,2021-01-06,1990-09-09,M"]
    nightly(stranger, ["MRN,date,inr", "P1,2021-03-01,1.1", "P3,2021-03-01,3.0"])
    nightly([*stranger, "P4,2021-03-01,1980-01-01,F"], ["MRN,date,inr", "P3,2021-03-02,3.1"])
    empty.answer(accept=True)
    assert [latest(empty, name)["inr"] for name in ("P1", "P3")] == [1.1, None]
    assert flagged(empty) == ["P3"]

    empty.correct("P3", birth_date="1990-09-09", sex="M")
    empty.answer(accept=True)
    assert (latest(empty, "P3")["inr"], flagged(empty)) == (3.1, [])


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_question_about_a_new_number_stays_until_it_is_settled(nightly, empty, by_hand):
    renumbered = [row.replace("P3", "P9") for row in PEOPLE]
    for _ in range(2):
        nightly(renumbered)
    assert any("P9 for P3" in problem for problem in empty.held()["problem"])
    if by_hand:
        empty.merge("P3", "P9")
    else:
        empty.answer(accept=True)
    assert empty.listings()["patient_id"].tolist() == ["P1", "P2", "P9"]
    assert not any("P9 for P3" in problem for problem in empty.held()["problem"])


def test_a_death_before_the_listing_date_flags_the_patient_until_it_is_mended(nightly, empty):
    nightly(["MRN,death_date", "P2,2020-02-20"])
    nightly(PEOPLE)
    assert flagged(empty) == ["P2"]
    nightly(["MRN,death_date", "P2,2021-02-20"])
    assert (latest(empty, "P2")["outcome"], len(empty.held())) == ("death", 0)


def test_ingest_by_hand_still_refuses_everything(night, empty, cli, database, tmp_path):
    (path := tmp_path / "labs.csv").write_text(LABS + "L1,2021-03-02,3.3\nL2,2021-03-02,2.x")
    assert cli("ingest", path, "--db", database).exit_code == 1
    assert (latest(empty, "L1")["creatinine"], len(empty.held())) == (1.1, 0)


def test_nothing_is_held_of_the_erased_or_of_patients_who_are_on_no_list(night, empty, tmp_path):
    empty.erase("L3")
    (tmp_path / "feed" / "more.csv").write_text("patient_id,date,inr\nX9,2021-03-02,2.x")
    assert night(labs="L3,2021-03-02,2.x") == 0


def adt(event, *segments):
    header = f"MSH|^~\\&|ADT|H|||202103011200||ADT^{event}|1|P|2.5"
    return "\r".join([header, *segments]).encode()


@pytest.fixture
def people(empty):
    empty.ingest(table("\n".join(PEOPLE)), table("MRN,date,inr\nP1,2021-02-20,1.4"))
    return empty


def test_a_lab_from_before_the_patients_birth_is_held_or_refused(people):
    labs = "MRN,date,creatinine\nP2,1961-03-01,5.0\nP3,2021-03-01,1.2"
    assert "before the patient's birth" in people.ingest(table(labs), hold=True).held[0]
    assert [row["creatinine"] for row in people.listings()] == [None, None, 1.2]
    with pytest.raises(WaitlistError, match="before the patient's birth"):
        people.update("P2", date="1961-03-01", creatinine=5.0)


@pytest.mark.parametrize(("died_on", "is_held"), [("2021-02-19", True), ("2021-02-20", False)])
def test_a_death_from_before_a_stored_draw_is_held(people, died_on, is_held):
    people.ingest(table(f"MRN,death_date\nP1,{died_on}"), hold=True)
    assert (flagged(people), len(people.waiting())) == ((["P1"], 3) if is_held else ([], 2))


def test_a_death_with_no_day_is_asked_about_until_the_listing_ends(people):
    people.ingest(adt("A08", "PID|1||P2^^^H^MR" + "|" * 27 + "Y"), hold=True)
    assert flagged(people) == ["P2"]
    people.correct("P2", outcome="death", removed_on="2021-03-01")
    assert not len(people.held())


def test_a_merge_into_another_persons_unlisted_number_is_held(people):
    people.ingest(adt("A40", "PID|1||X9^^^H^MR||||19900101|M", "MRG|P1^^^H^MR"), hold=True)
    assert (flagged(people), people.listings()["patient_id"][0]) == (["P1"], "P1")


def test_erasure_reaches_a_question_that_is_held_under_another_patient(people):
    people.correct("P2", sex="M")
    people.ingest(adt("A40", "PID|1||P2^^^H^MR", "MRG|P1^^^H^MR"), hold=True)
    assert flagged(people) == ["P1", "P2"]
    people.erase("P1")
    assert not len(people.held())


@pytest.mark.parametrize(
    ("settle", "patients"),
    [
        (lambda c: c.ingest(adt("A37", "PID|1||P1^^^H^MR", "PID|2||P2^^^H^MR"), hold=True), 3),
        (lambda c: c.ingest(adt("A37", "PID|1||P2^^^H^MR", "PID|2||P1^^^H^MR")), 3),
        (lambda c: c.correct("P2", sex="F", birth_date="1961-05-05"), 2),
    ],
)
def test_the_question_about_a_refused_merge_lapses_with_its_cause(people, settle, patients):
    people.correct("P2", sex="M")
    people.ingest(adt("A40", "PID|1||P2^^^H^MR", "MRG|P1^^^H^MR"), hold=True)
    people.ingest(adt("A37", "PID|1||P1^^^H^MR", "PID|2||P3^^^H^MR"), hold=True)
    people.correct("P2", weight_kg=70)
    assert flagged(people) == ["P1", "P2"]

    settle(people)

    assert (len(people.held()), len(set(people.listings()["patient_id"]))) == (0, patients)


def test_a_held_row_that_goes_by_another_identifier_keeps_its_patient(tmp_path):
    (tmp_path / "list.csv").write_text("MRN,PAT_KEY,listed_on\nP1,Z901,2021-01-04\n")
    (tmp_path / "labs.csv").write_text(
        "PAT_KEY,date,test,value\nZ901,2021-01-04,INR,2\nZ901,2021-01-04,Creat POCT ward,3\n"
    )
    mapping = {"files": {"labs.csv": {"columns": {"other_id": "PAT_KEY"}}}}
    with waitlist.connect(":memory:") as centre:
        centre.ingest(tmp_path, mapping=mapping, hold=True)
        assert list(centre.held()["patient_id"]) == ["P1"]
        centre.answer({"values": {"test": {"Creat POCT ward": "creatinine"}}})
        assert (list(centre.listings()["creatinine"]), len(centre.held())) == ([3], 0)
