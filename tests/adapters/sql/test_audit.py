"""Runs stay as they were given, whatever is learnt or looked at later."""

from datetime import date, datetime

import pytest
import time_machine

import waitlist
from tests.fixtures.files import row_of, table

MARCH = date(2021, 3, 2)
NOON = datetime(2021, 3, 2, 12).astimezone()


def test_without_a_model_a_run_gives_the_published_risk_without_transplant(centre):
    # Kim et al., Table 4: a score of 27 recomputes to 6.28% at 30 days and 17.12% at 90.
    row = row_of(centre.score(on=MARCH), "007")
    assert row["meld3"] == 27
    assert row["death_without_transplant_30"] == pytest.approx(0.0628, abs=5e-5)
    assert row["death_without_transplant_90"] == pytest.approx(0.1712, abs=5e-5)
    assert "death_30" not in row


def test_a_run_sees_nothing_after_its_day(centre):
    run = centre.score(on=date(2021, 1, 5))
    assert [(row["listing_id"], row["meld3"]) for row in run] == [("007", 17), ("L3", 34)]


def test_a_late_lab_changes_the_next_run_and_no_earlier_one(centre):
    first = centre.score(on=MARCH)
    centre.ingest(table("listing_id,date,albumin\n007,2021-02-27,3.5"))
    second = centre.score(["007"], on=MARCH)

    assert [(row["albumin"], row["meld3"]) for row in centre.audit("007")] == [(2.2, 27), (3.5, 26)]
    assert centre.replay(first.id)
    assert centre.replay(second.id)
    moved = row_of(centre.changes(first.id, second.id), "007")
    assert (moved["changed"], moved["meld3_change"]) == ("albumin", -1)


def test_a_withdrawn_result_leaves_the_next_run_but_not_the_first(centre):
    centre.update("007", date=MARCH, creatinine=5.0)
    centre.score(["007"], on=MARCH)
    centre.withdraw("007", "creatinine", date=MARCH)
    centre.score(["007"], on=MARCH)
    centre.update("007", date=MARCH, creatinine=1.0)
    centre.score(["007"], on=MARCH)

    assert centre.audit("007")["creatinine"].tolist() == [5.0, 1.5, 1.0]
    assert all(centre.replay(run_id) for run_id in (1, 2, 3))


def test_what_was_forecast_on_a_day_stands_beside_what_is_now_recorded(centre):
    centre.score(on=date(2021, 2, 26))
    centre.update("007", date=date(2021, 2, 25), creatinine=1.0)
    centre.score(on=MARCH)
    known = centre.known("007", date(2021, 2, 28))
    assert [(row["view"], row["creatinine"]) for row in known] == [
        ("as forecast", 1.5),
        ("as now recorded", 1.0),
    ]


def test_a_run_records_who_made_it_and_is_found_by_date(centre):
    centre.score(on=date(2021, 2, 1))
    centre.score(on=MARCH)
    (run,) = centre.runs(since=date(2021, 3, 1))
    assert (run["run_id"], run["made_by"], run["version"]) == (2, "tester", waitlist.__version__)
    assert run["made_at"].endswith("+00:00")


def test_nobody_waiting_is_an_empty_run_and_someone_who_left_is_refused(centre):
    run = centre.score(on=date(2020, 1, 1))
    assert len(run) == 0
    assert centre.replay(run.id)
    with pytest.raises(waitlist.InvalidValue, match="removed on 2021-02-01"):
        centre.score(["L3"], on=MARCH)


def test_stale_labs_and_unrestated_dialysis_are_flagged(centre):
    centre.update("L2", date=date(2021, 2, 10), dialysis=True)
    flags = row_of(centre.score(on=MARCH), "L2")["flags"]
    # Dialysis raises the score to 25, whose labs last 7 days; these are 10 days old.
    assert flags == "labs overdue; dialysis not restated with the latest labs"


def test_views_give_hosts_the_current_and_past_forecasts(centre, sql):
    with time_machine.travel(NOON):
        centre.score(on=MARCH)
    centre.update("007", date=MARCH, creatinine=5.0)
    centre.score(on=date(2021, 3, 3))
    centre.score(on=date(2021, 1, 20))
    query = (
        "SELECT listing_id, meld3 FROM waitlist_{}_forecasts WHERE within_days = 30 ORDER BY 1, 2"
    )
    assert sql(query.format("current")) == [("007", 27), ("L2", 16)]
    assert len(sql(query.format("past"))) == 7
