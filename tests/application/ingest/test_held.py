"""One row does not stop the night: it is held, its patient is flagged, and an answer applies it."""

from datetime import date, timedelta

import pytest
import time_machine

from tests.fixtures.files import latest, row_of

LIST = "listing_id,listed_on,status,removed_on,removal_reason\n"
WAITING = [f"L{n},2021-01-04,active,," for n in (1, 2, 3)]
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


def test_ingest_by_hand_still_refuses_everything(night, empty, cli, database, tmp_path):
    (path := tmp_path / "labs.csv").write_text(LABS + "L1,2021-03-02,3.3\nL2,2021-03-02,2.x")
    assert cli("ingest", path, "--db", database).exit_code == 1
    assert (latest(empty, "L1")["creatinine"], len(empty.held())) == (1.1, 0)


def test_nothing_is_held_of_the_erased_or_of_patients_who_are_on_no_list(night, empty, tmp_path):
    empty.erase("L3")
    (tmp_path / "feed" / "more.csv").write_text("patient_id,date,inr\nX9,2021-03-02,2.x")
    assert night(labs="L3,2021-03-02,2.x") == 0
