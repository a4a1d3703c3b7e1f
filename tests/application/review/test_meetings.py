"""Meetings, and what is news at the next one."""

from datetime import date, timedelta

import pytest
from pytest import approx

from tests.fixtures.review import LABS, LAST_DAY, days_later
from waitlist import InvalidValue, Listing, ReviewRules


def test_the_next_meeting_sees_all_since_the_last_whatever_the_gap(untrained):
    untrained.close_meeting()
    with days_later(1):
        untrained.update("007", inr=3, active=False)
    for days in (1, 7, 40):
        with days_later(days):
            untrained.score()
            assert list(untrained.rising()["meld3_change"]) == [7]  # 27.48 + 9.09 ln 2
            assert list(untrained.list_changes()["change"]) == ["inactivated"]
    with days_later(40):
        meeting = untrained.close_meeting()
        assert (len(untrained.rising()), len(untrained.list_changes())) == (0, 0)
        assert len(untrained.rising(run=meeting.run_id)) == 1


def test_what_arrives_between_seeing_a_list_and_closing_on_it_is_news_next_time(untrained):
    seen = untrained.waiting()["run_id"][0]
    untrained.update("007", inr=3)
    assert untrained.close_meeting(run=seen) == untrained.close_meeting(run=seen)
    assert len(untrained.rising()) == 1

    untrained.close_meeting()
    with pytest.raises(InvalidValue, match="has since been closed on a newer list"):
        untrained.close_meeting(run=seen)
    for run in (untrained.score("007"), untrained.score(on=date(2021, 2, 1))):
        with pytest.raises(InvalidValue, match="no meeting can have seen it"):
            untrained.close_meeting(run=run.id)
    assert len(untrained.meetings()) == 2


def test_a_meeting_can_be_compared_with_over_another_number_of_days(centre):
    name = centre.waiting()["listing_id"][-1]
    centre.close_meeting()
    with days_later(3):
        centre.update(name, bilirubin="30 mg/dL", inr=3)
        assert name in centre.rising(rules=ReviewRules(day=60))["listing_id"]


def test_a_listing_that_had_no_labs_at_the_last_meeting_is_compared_with_its_first(untrained):
    untrained.ingest(Listing("bare", date(2021, 2, 1), age=60, more={"sex": "F"}))
    untrained.close_meeting()
    with days_later(5):
        untrained.update("bare", date=LAST_DAY + timedelta(1), **LABS)
        untrained.update("bare", date=LAST_DAY + timedelta(4), inr=3)
        (row,) = untrained.rising()
    assert (row["compared_with"], row["meld3_change"]) == (LAST_DAY + timedelta(1), 7)


def test_the_causes_of_a_rise_are_those_with_the_largest_shares(centre):
    centre.ingest(
        b"listing_id,listed_on,age,sex,bilirubin,inr,creatinine,sodium,albumin,ascites,"
        b"encephalopathy,karnofsky,simulated\nnew,2021-02-01,68,M,4,1.6,1.3,141,3,0,0,90,yes\n"
    )
    centre.close_meeting()
    centre.update("new", sodium=140, ascites=2, encephalopathy=2, karnofsky=20)

    (row,) = centre.rising(rules=ReviewRules(rise=0.001))
    moves = centre.candidate("new").moves
    assert row["worse"].split("; ")[0] == moves["input"][moves["death"].argmax()] != "sodium"
    assert set(row["worse"].split("; ")) <= {"ascites", "encephalopathy", "karnofsky"}


def test_each_decision_is_listed_with_the_risk_that_was_known_when_it_was_entered(centre):
    rows = centre.waiting()
    low = rows.take((rows["referral"] == "") & (rows["meld3"] < 15))
    first, second = low["listing_id"][:2]
    centre.update(first, referral="referred", reason="A cousin", author="ada")
    centre.update(first, date=LAST_DAY - timedelta(1), inr=4)  # which came late
    centre.update(second, inr=4)
    with_it = centre.score(second)["death_91"][0]
    centre.update(second, referral="declined")

    found = {row["listing_id"]: row for row in centre.decisions()}
    assert [found[first][name] for name in ("decided_by", "decision_note")] == ["ada", "A cousin"]
    assert found[first]["death_91_at_decision"] == approx(low["death_91"][0])
    assert found[second]["death_91_at_decision"] == approx(with_it)


def test_one_new_lab_does_not_make_an_old_list_look_fresh(untrained, tmp_path):
    untrained.ingest(b"listing_id,listed_on\n007,2021-01-01", extracted_on=LAST_DAY)
    with days_later(12):
        untrained.ingest(b"listing_id,date,inr\n007,2021-03-14,1.6")
        page = untrained.report(tmp_path).read_text(encoding="utf-8")
    assert "its last export was 12 days before 2021-03-14" in page
    assert "The newest lab is of 2021-03-14" in page
