import shutil
from datetime import date, timedelta

import pytest

import waitlist
from waitlist.domain.simulation import SimulationSettings, simulate

LAST_DAY = date(2021, 3, 2)
TRAINED_UNTIL = LAST_DAY - timedelta(180)


def scored_monthly(path, **world):
    """One centre with a steady organ supply, trained half a year ago and scored every 30 days."""
    settings = SimulationSettings(centres=1, centre_effect=0, years=4, **world)
    with waitlist.connect(path, user="ada") as centre:
        centre.ingest(simulate(1000, seed=0, until=LAST_DAY, settings=settings).extract)
        centre.train(until=TRAINED_UNTIL)
        for days_ago in range(180, -1, -30):
            centre.score(on=LAST_DAY - timedelta(days_ago))
    return path


@pytest.fixture(scope="session")
def steady_original(tmp_path_factory):
    return scored_monthly(tmp_path_factory.mktemp("steady") / "centre.db")


@pytest.fixture
def steady_db(steady_original, tmp_path):
    return shutil.copy(steady_original, tmp_path / "steady.db")


@pytest.fixture
def centre(steady_db):
    with waitlist.connect(steady_db, user="grace") as connected:
        yield connected


@pytest.fixture
def shifted_db(tmp_path):
    return scored_monthly(
        tmp_path / "shifted.db", shift=0.25, shift_on=TRAINED_UNTIL + timedelta(1)
    )


@pytest.fixture
def last_day():
    return LAST_DAY
