import numpy as np
import pytest

from waitlist.domain.history import History
from waitlist.domain.table import DATE, TEXT, Table
from waitlist.domain.time_at_risk import time_at_risk


def one_patient(*listings, followed_until=500, **more):
    """Each listing is its day, the day of its removal and its outcome."""
    listed, removed, outcomes = zip(*listings, strict=True)
    same = {"source": "s", "patient_id": "P", "followed_until": np.datetime64(followed_until, "D")}
    table = Table.of_records({"listing_id": str(n), **same, **more} for n in range(len(listed)))
    table = table.assign(
        listed_on=np.array(listed, DATE),
        removed_on=np.array(removed, DATE),
        outcome=np.array(outcomes, TEXT),
    )
    spells = time_at_risk(History(table, Table()))
    ends = [(row["stop"], row["ending"]) for row in spells.records() if row["ending"]]
    return (spells["stop"] - spells["start"]).sum(), sorted(ends)


@pytest.mark.parametrize(
    ("listings", "days", "ends"),
    [
        ([(0, 100, "death"), (40, 100, "death")], 100, [(100, "death")]),
        ([(0, 0, "death"), (0, 0, "death")], 0, [(0, "death")]),
        ([(0, 103, "other"), (40, 100, "transplant")], 100, [(100, "transplant")]),
        ([(0, 60, "transferred"), (40, None, None)], 500, []),
        ([(0, 200, "improved"), (40, 60, "other")], 200, [(200, "improved")]),
        ([(0, 50, "transplant"), (50, 70, "death")], 70, [(50, "transplant"), (70, "death")]),
        # A listing that nobody closed does not wait on through a transplant.
        (
            [(0, None, None), (10, 50, "transplant"), (300, 320, "too_sick")],
            70,
            [(50, "transplant"), (320, "too_sick")],
        ),
        ([(0, 90, "removed_in_error"), (80, 100, "death")], 20, [(100, "death")]),
        ([(0, 501, "death")], 500, []),  # those who lived were not followed to that day
    ],
)
def test_each_day_and_each_ending_count_once_in_any_order(listings, days, ends):
    assert one_patient(*listings) == one_patient(*listings[::-1]) == (days, ends)


def test_time_before_a_delayed_entry_does_not_count():
    entered = np.datetime64(70, "D")

    assert one_patient((0, 100, "death"), entered_on=entered) == (30, [(100, "death")])
    assert one_patient((0, 60, "death"), entered_on=entered) == (0, [])


def test_days_at_risk_are_the_union_of_the_listings():
    rng = np.random.default_rng(0)
    for _ in range(50):
        spans = np.sort(rng.integers(0, 60, (4, 2))).tolist()
        union = {day for start, stop in spans for day in range(start, stop)}

        assert one_patient(*((*span, "other") for span in spans))[0] == len(union)
