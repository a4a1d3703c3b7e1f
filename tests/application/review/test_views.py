import json
import re
from datetime import date, timedelta
from functools import partial

import pytest
from fhir.resources.R4B.bundle import Bundle
from pytest import approx

import waitlist
from tests.fixtures.review import LABS, days_later
from waitlist import InvalidValue, Listing, NotFound, Update
from waitlist.domain.review.rules import ReviewRules


def by_listing(rows, name):
    return dict(zip(rows["listing_id"], rows[name], strict=True))


def well_candidate(centre):
    """Someone of low risk who was also in the run before."""
    rows = centre.waiting()
    return rows["listing_id"][(rows["meld3_change"] == 0) & (rows["meld3"] < 15)][0]


def test_the_list_is_todays_run_with_its_change_and_stores_nothing(centre):
    rows = centre.waiting(since=6)
    now, before = (by_listing(centre.run(number), "death_91") for number in (7, 6))

    assert by_listing(rows, "death_91") == now
    assert list(rows["death_91"]) == sorted(now.values(), reverse=True)
    expected = {name: now[name] - before[name] for name in now.keys() & before.keys()}
    change = by_listing(rows, "death_91_change")
    assert {name: change[name] for name in expected} == approx(expected)
    assert len(centre.runs()) == 7


def test_looking_at_a_past_day_stores_nothing_and_a_look_back_is_never_the_list(
    centre, last_day, tmp_path
):
    name, past = well_candidate(centre), last_day - timedelta(3)
    centre.update(name, date=past, inr=2.5)
    head = centre.verify().head
    assert {row["run_id"] for row in centre.waiting(on=past)} == {None}
    assert centre.candidate(name, on=past).updates["inr"][-1] == 2.5
    assert "not stored" in centre.report(tmp_path, on=past).read_text(encoding="utf-8")
    assert centre.fhir(on=past) == centre.fhir(on=past)
    assert centre.verify().head == head

    centre.score(on=past)
    assert {(row["run_id"], row["on"]) for row in centre.waiting()} == {(9, last_day)}


def test_views_work_on_a_read_only_database(centre, steady_db, tmp_path):
    name = well_candidate(centre)
    with days_later(5):
        with waitlist.connect(f"sqlite:///file:{steady_db}?mode=ro&uri=true") as reader:
            unstored = by_listing(reader.waiting(), "death_91")
            assert reader.candidate(name).run_id is None
            assert reader.report(tmp_path).exists()
        assert len(centre.runs()) == 7
        assert unstored == by_listing(centre.waiting(), "death_91")
        assert len(centre.runs()) == 8


def test_someone_who_has_died_since_the_last_run_leaves_every_view(centre, last_day):
    name = centre.worklist()["listing_id"][0]
    centre.correct(name, outcome="death", removed_on=last_day)

    assert name not in centre.worklist()["listing_id"]
    assert name in centre.worklist(run=7)["listing_id"]
    assert centre.replay(8)
    course = centre.candidate(name)
    assert (course.summary["outcome"][0], len(course.forecast)) == ("death", 0)
    assert course.past["death"][-1] == by_listing(centre.run(7), "death_91")[name]


def test_a_rise_is_news_for_a_week_however_often_the_list_is_scored(centre, last_day):
    name = well_candidate(centre)
    with days_later(2):
        centre.update(name, bilirubin="30 mg/dL", inr=3)
    for day in range(2, 10):
        with days_later(day):
            centre.score()
            assert (name in centre.rising()["listing_id"]) == (day < 9)
    with days_later(9):
        for since in (7, "7", last_day, str(last_day)):
            assert by_listing(centre.rising(since=since), "worse")[name] == "bilirubin; inr"
        with pytest.raises(InvalidValue, match="give an earlier day"):
            centre.rising(since=last_day + timedelta(10))


def test_a_rise_on_the_evening_after_a_meeting_is_news_at_the_next(untrained):
    untrained.waiting()
    with days_later(hour=20):
        untrained.update("007", inr=3)
        untrained.score()
    with days_later(7):
        assert len(untrained.rising()) == 1


def test_a_result_that_came_late_is_still_news(untrained, last_day):
    with days_later(20):
        untrained.update("007", date=last_day, inr=3)
        (row,) = untrained.rising()
    assert (row["inr_before"], row["inr"], row["meld3_change"]) == (1.5, 3, 7)  # 27.48 + 9.09 ln 2


def test_a_rise_keeps_the_earlier_sign_and_lost_access_is_among_the_changes(untrained):
    untrained.update("007", bilirubin="<0.2", status_1=True)
    with days_later(8):
        untrained.update("007", bilirubin=3, active=False, status_1=False)
        (row,), (change,) = untrained.rising(), untrained.list_changes()
    assert (row["worse"], row["bilirubin_bound_before"]) == ("bilirubin", -1)
    assert (change["change"], change["changed_on"]) == (
        "inactivated; status 1 ended",
        date(2021, 3, 10),
    )


def test_on_a_stores_first_day_a_report_does_not_swallow_an_earlier_rise(centre):
    rows = centre.waiting()
    names = rows["listing_id"][(rows["meld3_change"] == 0) & (rows["meld3"] < 15)][:2]
    for name in names:
        centre.update(name, bilirubin="30 mg/dL", inr=3)
        rising = centre.rising()["listing_id"]
    assert set(names) <= set(rising)


def test_the_changes_of_the_list_name_everyone_who_came_went_or_changed_status(untrained, last_day):
    def listing(name, days_ago, **facts):
        listed = last_day - timedelta(days_ago)
        return Listing(name, listed, updates=[Update(listed, **LABS)], **facts)

    untrained.ingest(
        listing("new", 2),
        listing("died", 50, outcome="death", removed_on=last_day - timedelta(1)),
        listing("long gone", 50, outcome="death", removed_on=last_day - timedelta(8)),
        listing("in and out", 4, outcome="transplant", removed_on=last_day - timedelta(3)),
    )
    untrained.update("007", active=False)
    found = [
        (r["listing_id"], r["change"], r["outcome"], (last_day - r["changed_on"]).days)
        for r in untrained.list_changes()
    ]
    assert found == [
        ("in and out", "new; removed", "transplant", 3),
        ("new", "new", None, 2),
        ("died", "removed", "death", 1),
        ("007", "inactivated", None, 0),
    ]


def test_a_decision_sends_someone_to_the_end_until_their_risk_rises(centre):
    listed = centre.worklist()
    first, second = listed["listing_id"][listed["meld3"] < 25][:2]
    forecasts = by_listing(centre.waiting(), "death_91")
    centre.update(first, referral="declined")
    centre.update(second, referral="no donor")

    assert by_listing(centre.waiting(), "death_91") == forecasts
    last_two = [(row["listing_id"], row["decision"]) for row in centre.worklist()][-2:]
    assert last_two == [(first, "declined"), (second, "no donor")]

    centre.update(first, bilirubin="35 mg/dL", inr=4, creatinine=3)  # on the day of the decision
    (row,) = (row for row in centre.worklist() if row["listing_id"] == first)
    assert (row["needs_decision"], row["death_91_at_decision"]) == (True, approx(forecasts[first]))
    assert "risen since the decision" in row["referral"]
    with days_later(1):
        centre.update(first, referral="declined")
        assert not centre.worklist(rules=ReviewRules(low_access=1))["needs_decision"][-2:].any()


def test_a_decision_made_again_on_the_day_of_a_rise_is_about_the_new_risk(centre):
    listed = centre.worklist()
    name = listed["listing_id"][listed["meld3"] < 20][0]

    def needs_decision(**values):
        centre.update(name, **values)
        return by_listing(centre.worklist(rules=ReviewRules(low_access=1)), "needs_decision")[name]

    assert not needs_decision(referral="declined")
    assert needs_decision(inr=4)
    assert not needs_decision(referral="referred")
    assert not needs_decision(referral="declined")
    assert needs_decision(creatinine=3)
    assert not needs_decision(referral="declined")
    facts = centre.record(name).facts
    assert list(facts["value"][facts["field"] == "referral"]).count("declined") == 3


def test_worse_labs_are_rising_risk_and_the_details_say_what_moved_it(centre, last_day):
    name = well_candidate(centre)
    centre.update(name, bilirubin="30 mg/dL", inr=3)

    (rising,) = centre.rising(since=7)
    found = centre.candidate(name, since=7)
    assert (rising["listing_id"], set(found.moves["input"][:2])) == (name, {"bilirubin", "inr"})
    assert found.moves["death"].sum() == approx(rising["death_91_change"], abs=1e-3)
    assert all(effect > 0 for effect in found.moves["death"][:2])

    (course,) = found.drivers.take(found.drivers["input"] == "latest_labs")
    assert course["value"] - course["before"] == rising["meld3_change"] > 10
    assert course["death"] == approx(rising["death_91_change"], abs=1e-6)
    sources = {row["input"]: (row["date"], row["batch"]) for row in found.sources}
    assert (sources["inr"], sources["albumin"][1]) == ((last_day, 2), 1)


def test_a_run_of_one_person_is_explained_against_the_whole_list(centre):
    name = centre.waiting()["listing_id"][0]
    alone = centre.score([name]).id
    assert len(centre.candidate(name).drivers) > 2
    assert list(centre.candidate(name, run=alone).drivers) == list(
        centre.candidate(name, run=7).drivers
    )


def test_a_what_if_about_priority_is_sensible_or_says_why_there_is_no_answer(centre):
    rows = centre.waiting()
    name = rows["listing_id"][
        (rows["meld3"] < 15) & (rows["priority"] == "") & (rows["status"] == "active")
    ][0]
    with pytest.raises(InvalidValue, match="also give an allocation_score"):
        centre.what_if(name, exception="yes")

    recorded, supposed = centre.what_if(name, allocation_score=35)
    assert supposed["transplant_91"] > recorded["transplant_91"]
    assert "taken as an exception" in supposed["flags"]

    centre.train(model="meld3", rows="listing")
    _, supposed = centre.what_if(name, karnofsky=15, inr=3)
    assert re.findall(r"does not respond to (\w+)", supposed["flags"]) == ["karnofsky"]


def test_a_page_never_replaces_another(centre, tmp_path):
    name, other = centre.waiting()["listing_id"][:2]
    for _again in range(2):
        centre.candidate(name, out=tmp_path)
    page = (tmp_path / "index.html").read_bytes()
    for write in (
        partial(centre.candidate, other),
        partial(centre.record, name),
        centre.model_card,
    ):
        with pytest.raises(InvalidValue, match=r"index\.html"):
            write(out=tmp_path)
    assert (tmp_path / "index.html").read_bytes() == page


def test_living_donors_do_not_count_as_access(centre):
    top = next(iter(centre.waiting()))
    assert top["deceased_donor_91"] < top["transplant_91"]
    between = (top["deceased_donor_91"] + top["transplant_91"]) / 2
    listed = centre.worklist(rules=ReviewRules(low_access=between, understated=100))
    assert by_listing(listed, "referral")[top["listing_id"]] == "high risk, low access"


def test_another_day_is_scored_and_stored_but_refused_of_a_named_run(centre, last_day):
    rules = ReviewRules(day=60)
    rows = centre.waiting(rules=rules)
    assert by_listing(rows, "death_60") == by_listing(centre.run(8), "death_60")
    assert rows["on"][0] == last_day
    with pytest.raises(InvalidValue, match="has no day 60; choose one of 30, 91"):
        centre.waiting(run=7, rules=rules)


def test_a_new_model_is_named_as_what_moved_the_forecast(centre, last_day):
    name = centre.waiting()["listing_id"][0]
    centre.train(model="meld3", rows="listing")
    change = by_listing(centre.waiting(on=last_day, since=7), "death_91_change")[name]
    (move,) = centre.candidate(name, since=7).moves
    assert (move["input"], move["death"]) == ("model", approx(change))


def test_a_candidates_curves_and_range_agree_with_the_stored_forecast(centre):
    top = next(iter(centre.waiting()))
    found = centre.candidate(top["listing_id"])
    (forecast,), (curve,) = (t.take(t["day"] == 91) for t in (found.forecast, found.curves))

    assert forecast["death"] == top["death_91"] == approx(curve["death"])
    assert found.scenarios["death"][0] == approx(top["death_91"])
    assert found.past["death"][-1] == top["death_91"]
    assert forecast["death_low"] < forecast["death"] < forecast["death_high"]


def test_a_what_if_is_not_stored_and_equals_the_forecast_after_such_an_update(centre, last_day):
    name = well_candidate(centre)
    centre.update(name, date=last_day, creatinine=1.1)
    head = centre.verify().head
    recorded, supposed = centre.what_if(name, on=last_day, creatinine=2.9, active=False)
    assert centre.verify().head == head

    assert recorded["death_91"] == approx(centre.score([name], on=last_day)["death_91"][0])
    centre.update(name, date=last_day, creatinine=2.9, active=False)
    assert supposed["death_91"] == approx(centre.score([name], on=last_day)["death_91"][0])
    assert supposed["death_91"] > recorded["death_91"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"creatinin": 2}, "one or more of"),
        ({}, "one or more of"),
        ({"creatinine": 212}, "outside"),
    ],
)
def test_a_what_if_refuses_what_cannot_be_meant(centre, last_day, values, message):
    with pytest.raises(InvalidValue, match=message):
        centre.what_if(well_candidate(centre), on=last_day, **values)


def test_the_report_leaves_what_it_shows_in_results_json(cli, centre, steady_db, tmp_path):
    result = cli("report", "--db", steady_db, "--out", tmp_path / "r", "--high-death", 0.08)
    assert result.stdout.strip() == str(tmp_path / "r" / "index.html")
    results = json.loads((tmp_path / "r" / "results.json").read_text(), parse_constant=pytest.fail)

    listed = centre.worklist(rules=ReviewRules(high_death=0.08))
    assert [row["listing_id"] for row in results["worklist"]] == list(listed["listing_id"])
    assert (results["simulated"], results["monitoring"]["verdict"]) == (True, "holds")
    assert "is at least 8%" in (tmp_path / "r" / "index.html").read_text(encoding="utf-8")


def test_every_command_prints_its_rows(cli, centre, steady_db, tmp_path):
    name = well_candidate(centre)
    for *arguments, column in [
        ("waiting", "death_91_change"),
        ("worklist", "deceased_donor_91"),
        ("rising", "--since", 2, "meld3_change"),
        ("due", "--on", "2021-03-02", "--intervals", "25:7,6:30", "days_left"),
        ("candidate", name, "--show", "drivers", "typical"),
        ("whatif", name, "creatinine=2.4", "--on", "2021-03-02", "scenario"),
        ("record", name, "--out", tmp_path / "record", "origin"),
    ]:
        result = cli(*arguments, "--db", steady_db)
        heading, *lines = result.stdout.splitlines()
        assert (result.exit_code, column in heading.split(), bool(lines)) == (0, True, True)
    assert cli("record", name, "--format", "csv", "--db", steady_db).stdout.startswith("date,")


def test_with_no_model_and_no_run_the_report_has_scores_and_labs(untrained, tmp_path):
    html = untrained.report(tmp_path).read_text(encoding="utf-8")
    results = json.loads((tmp_path / "results.json").read_text())

    assert results["waiting"][0]["meld3"] == 27
    assert results["waiting"][0]["death_without_transplant_90"] == approx(0.1712, abs=1e-4)
    assert results["labs_due"][0]["due_on"] == "2021-01-08"
    assert "There is no trained model" in html
    assert "Simulated data" not in html
    assert untrained.monitor().ok
    for needs_a_model in (untrained.worklist, untrained.fhir):
        with pytest.raises(NotFound, match=r"[Tt]rain"):
            needs_a_model()


def test_the_report_works_with_nobody_waiting(centre, untrained, tmp_path):
    for each in (centre, untrained):
        html = each.report(tmp_path / "report", on=date(2000, 1, 1)).read_text(encoding="utf-8")
        assert "Nobody is waiting" in html
    assert Bundle.model_validate(centre.fhir(on=date(2000, 1, 1))).entry is None


def test_the_audit_extract_keeps_each_change_and_what_each_run_knew(untrained, last_day):
    listed = date(2021, 1, 1)
    untrained.score()
    untrained.update("007", date=listed, creatinine=2.5)
    untrained.withdraw("007", "inr", date=listed)
    untrained.correct("007", blood_type="B")
    untrained.score()
    found = untrained.record("007")

    later = found.facts.take(found.facts["batch"] > 1).select(["field", "change", "was", "value"])
    assert [tuple(row.values()) for row in later] == [
        ("creatinine", "corrected", 1.5, 2.5),
        ("inr", "withdrawn", 1.5, None),
        ("blood_type", "recorded", None, "B"),
    ]
    assert list(found.forecasts["creatinine"]) == [1.5, 2.5]
    assert list(found.known["blood_type"]) == [None, "B"]
