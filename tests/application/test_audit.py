"""Looking back changes nothing, and the audit says which forecasts missed and who chose models."""

from datetime import date, datetime

import numpy as np
import pytest
import time_machine

import waitlist
from tests.fixtures.files import table

MARCH = date(2021, 3, 2)
pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def score_on_the_day(centre, day):
    with time_machine.travel(datetime(day.year, day.month, day.day, 12).astimezone()):
        return centre.score()


def test_a_look_back_displaces_neither_a_forecast_nor_an_earlier_look_back(centre):
    def forecast_on(day):
        row = next(iter(centre.known("007", day)))
        return row["run_id"], row["creatinine"], bool(row["look_back"])

    centre.score(on=date(2021, 2, 26))
    score_on_the_day(centre, date(2021, 2, 27))
    score_on_the_day(centre, date(2021, 2, 28))
    centre.update("007", date=date(2021, 2, 25), creatinine=3.0)
    for day in (MARCH, date(2021, 2, 28), date(2021, 2, 26)):
        centre.score(on=day)

    assert centre.runs()["look_back"].tolist() == [True, False, False, True, True, True]
    assert forecast_on(MARCH) == forecast_on(date(2021, 2, 28)) == (3, 1.5, False)
    assert forecast_on(date(2021, 2, 26)) == (1, 1.5, True)
    assert centre.changes()["changed"].tolist() == ["", ""]
    assert centre.store.latest_forecasts(np.arange(1, 4))["run_id"].tolist() == [3, 3]


def test_the_forecasts_furthest_off_come_first_once_their_days_have_run(centre, cli, database):
    for day in (date(2021, 1, 5), date(2021, 1, 20), date(2021, 2, 26)):
        centre.score(on=day)

    # Kim et al.: survival to 30 days is 0.981 ** exp(0.17698 * MELD 3.0 - 3.56), which leaves a
    # risk of 20.05% at 34 and 1.10% at 17. L2 had no labs then. February's days have not run.
    missed = cli("audit", "misses", "--day", 30, "--db", database, "--format", "json").rows
    assert [(row["listing_id"], row["happened"], row["outcome"]) for row in missed] == [
        ("L3", True, "too_sick"),
        ("007", False, None),
    ]
    assert [row["off_by"] for row in missed] == pytest.approx([0.7995, 0.0110], abs=5e-4)
    assert centre.misses()["listing_id"].tolist() == ["L3"]
    assert len(centre.misses(day=30, most=1)) == 1
    with pytest.raises(waitlist.InvalidValue, match="choose one of 30, 90"):
        centre.misses(day=45)


def test_each_change_of_model_has_its_author(trained_db, empty, cli, database):
    empty.ingest(table("listing_id,listed_on\nL1,2021-01-01"))
    assert not len(empty.model_changes())
    with waitlist.connect(trained_db, user="ada") as centre:
        centre.train("meld3", rows="listing", horizon=91)
        centre.use_model(2)
        centre.by("bo").use_model(1)
    changes = cli("audit", "models", "--db", trained_db, "--format", "json").rows
    assert [(row["made_by"], row["replaced"], row["model_id"]) for row in changes[1:]] == [
        ("ada", 1, 2),
        ("bo", 2, 1),
    ]
