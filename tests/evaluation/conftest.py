from datetime import date

import pytest

import waitlist
from waitlist.domain.simulation import SimulationSettings


@pytest.fixture(scope="session")
def simulated():
    """Simulate a list that ends on 2021-03-02."""

    def extract(listings, seed, **settings):
        world = SimulationSettings(**{"centres": 1, "years": 4, **settings})
        return waitlist.simulate(
            listings, seed=seed, until=date(2021, 3, 2), settings=world
        ).extract

    return extract
