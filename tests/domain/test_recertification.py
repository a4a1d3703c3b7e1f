"""Each case is read on 31 March 2021. Scores come from the boundary vectors of MELD 3.0."""

from datetime import date, timedelta

import numpy as np
import pytest

import waitlist
from waitlist.domain.history import History
from waitlist.domain.recertification import Recertification
from waitlist.domain.review.rules import ReviewRules
from waitlist.domain.state import state_on
from waitlist.domain.table import Table

TODAY = date(2021, 3, 31)


def labs(bilirubin, sodium, inr, creatinine, albumin):
    return locals()


MELD_6, MELD_18 = labs(0.3, 140, 0.8, 0.5, 4.5), labs(3, 137, 1.5, 1, 1.0)
MELD_20, MELD_27 = labs(3, 150, 1.5, 1.5, 3), labs(3, 137, 1.5, 3, 3.5)


def day(offset):
    return TODAY + timedelta(offset)


def schedule(*updates, age=50.0, **rules):
    """Each update is (days from today, values)."""
    listing = {"source": "s", "listing_id": "L1", "sex": "M", "age": age, "listed_on": day(-500)}
    rows = Table.of_records({"listing": 0, "date": day(on), **values} for on, values in updates)
    numbers = {n: c.astype(float) for n, c in rows.columns.items() if c.dtype.kind == "i"}
    rows = rows.assign(**numbers | {"listing": np.zeros(len(rows), int)})
    history = History(Table.of_records([listing]), rows)
    state = state_on(history, *history.each_on(TODAY))
    (row,) = ReviewRules(**rules).lab_schedule(state, history).records()
    return row


def summary(*updates, **more):
    row = schedule(*updates, **more)
    return row["to_send"], row["days_left"], row["next_step"]


@pytest.mark.parametrize(
    ("score", "days"),
    [(40, 7), (25, 7), (24, 30), (19, 30), (18, 90), (11, 90), (10, 365), (-3, 365)],
)
def test_a_score_on_record_holds_for_the_days_of_its_band(score, days):
    row = schedule((-5, {"allocation_score": score}), (-1, MELD_6))

    assert (row["certified_on"], row["due_on"]) == (day(-5), day(days - 5))


def test_better_labs_do_not_put_off_the_score_on_record():
    certified = (-6, MELD_27 | {"allocation_score": 27})

    assert summary(certified, (-1, MELD_20)) == ("labs due", 1, "send the labs")
    assert summary(certified) == ("labs due", 1, "draw labs")  # at 27 they may be 2 days old
    assert summary((0, certified[1])) == ("labs due", 7, "draw labs")  # these were sent


def test_labs_that_were_never_sent_do_not_renew_a_score():
    assert summary((-31, {"allocation_score": 20}), (0, MELD_20))[:2] == ("labs overdue", -1)


def test_the_same_score_stated_again_is_a_renewal():
    sent = MELD_20 | {"allocation_score": 20}

    assert summary((-31, sent), (-2, sent)) == ("", 28, "")


@pytest.mark.parametrize(("drawn", "step"), [(-2, "send the labs"), (-3, "draw labs")])
def test_labs_that_would_raise_the_score_are_listed_long_before_it_is_due(drawn, step):
    row = schedule((-10, MELD_18 | {"allocation_score": 18}), (drawn, MELD_27))

    assert (row["to_send"], row["raised_score"], row["next_step"]) == ("higher score", 27, step)
    assert row["due_on"] == day(80)


def test_old_labs_from_before_the_score_on_record_raise_nothing():
    assert summary((-20, MELD_27), (-10, {"allocation_score": 18})) == ("", 80, "")


def test_the_points_of_an_exception_do_not_call_for_weekly_labs():
    def exception(ends):
        return (-60, {"exception": 1, "allocation_score": 27, "exception_until": day(ends)})

    assert summary(exception(30), (-10, MELD_18)) == ("", 30, "")
    assert schedule(exception(30), (-10, MELD_18))["labs_due_on"] == day(80)
    for left in (3, 0):
        expected = ("exception ends", left, "ask to extend the exception")
        assert summary(exception(left), (-10, MELD_18)) == expected
    assert summary(exception(-1), (-10, MELD_18)) == ("", 80, "")
    assert summary(exception(30), (-10, MELD_18), (-5, {"exception": 0})) == ("", 80, "")


def test_a_score_above_the_points_of_an_exception_is_one_of_labs():
    exception = (-60, {"exception": 1, "allocation_score": 22})

    assert summary(exception, (-6, {"allocation_score": 27}), (-1, MELD_18))[:2] == ("labs due", 1)
    assert summary(exception, (-1, MELD_27))[0] == "labs due; higher score"


def test_status_1_runs_from_its_own_day_however_new_the_labs():
    updates = (-40, {"allocation_score": 12}), (-8, {"status_1": 1}), (0, MELD_27)

    assert summary(*updates) == ("labs overdue", -1, "send the labs")


def test_under_18_a_high_score_holds_for_14_days():
    assert schedule((-5, MELD_27 | {"allocation_score": 28}), age=14.0)["due_on"] == day(9)


@pytest.mark.parametrize(
    ("values", "drawn", "expected"),
    [
        (MELD_27, -8, ("overdue", day(-1))),
        (MELD_27, -7, ("due", TODAY)),
        (MELD_20, -8, ("", day(22))),
        (MELD_20, -23, ("due", day(7))),
        (MELD_18, -91, ("overdue", day(-1))),
        (MELD_6, -91, ("", day(274))),
        ({"sodium": 140}, -400, ("incomplete", None)),
    ],
)
def test_with_no_score_on_record_labs_fall_due_by_their_own(values, drawn, expected):
    row = schedule((drawn, values))

    assert (row["labs"], row["due_on"]) == expected


def test_a_centre_can_use_its_own_table():
    assert schedule((-15, MELD_6), recertification=Recertification({6: 14}))["due_on"] == day(-1)


def test_the_labs_of_a_child_fall_due_by_peld_cr():
    peld_17 = {"albumin": 3.2, "bilirubin": 2.5, "inr": 1.4, "creatinine": 0.4}

    assert schedule((-91, peld_17), age=0.6)["due_on"] == day(-1)


def test_the_list_puts_a_higher_score_with_those_due_today(tmp_path):
    files = {
        "listings": "listing_id,listed_on,age,sex\n"
        + "".join(f"{n},2021-01-04,50,M\n" for n in "ABCD"),
        "labs": "listing_id,date,bilirubin,sodium,inr,creatinine,albumin\n"
        + "".join(f"{name},2021-03-30,3,150,1.5,1.5,3\n" for name in "ABCD"),
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(*(tmp_path / f"{name}.csv" for name in files), extracted_on=TODAY)
        centre.update("A", date=day(-60), allocation_score=27, exception_until=day(3))
        centre.update("B", date=day(-10), allocation_score=15)
        for name, sent in [("C", -9), ("D", -9), ("D", -1)]:
            centre.update(name, date=day(sent), allocation_score=28)
        due = centre.labs_due(on=TODAY)

    assert [(row["listing_id"], row["to_send"], row["due_on"]) for row in due] == [
        ("C", "labs overdue", day(-2)),
        ("B", "higher score", day(80)),
        ("A", "exception ends", day(3)),
        ("D", "labs due", day(6)),
    ]


@pytest.mark.parametrize(("header", "twenty"), [("Match MELD", "20"), ("Status", "MELD 20")])
def test_a_score_with_no_date_counts_from_the_labs_that_gave_it(tmp_path, header, twenty):
    """It is dated neither by the day of listing nor by that of the extract."""
    draws = [("A", -25, MELD_20), ("A", -5, MELD_18), ("B", -40, MELD_20), ("B", -10, MELD_20)]
    draws += [("C", -12, MELD_18), ("D", -40, MELD_20)]
    files = {
        "listings": [f"listing_id,listed_on,age,sex,{header}"]
        + [f"{name},2020-06-01,50,M,{twenty}" for name in "ABCD"],
        "labs": [",".join(["listing_id", "date", *MELD_20])]
        + [",".join(map(str, [name, day(on), *values.values()])) for name, on, values in draws],
    }
    for name, lines in files.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(*(tmp_path / f"{name}.csv" for name in files), extracted_on=TODAY)
        centre.update("D", date=TODAY, allocation_score=20)
        due = centre.labs_due(on=TODAY, rules=ReviewRules(due_within=30))

    assert [(row["listing_id"], row["days_left"], row["certified_on"]) for row in due] == [
        ("A", 5, None),
        ("C", 18, None),
        ("B", 20, None),
        ("D", 30, TODAY),
    ]
