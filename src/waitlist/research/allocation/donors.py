"""The supply of livers: a table with `date`, `blood_type`, and any `centre` and `region`."""

import numpy as np
from numpy.random import Generator

from waitlist.domain.outcomes import Cause
from waitlist.domain.table import DATE, TEXT, Table, Texts, is_missing
from waitlist.research.allocation.scenario import Scenario

_SEASON_DAYS = 91


def blood_types(people: Table) -> Texts:
    """Someone of unknown blood type counts as O, the only kind of liver that is sure to suit."""
    known = people.get("blood_type", TEXT)
    return np.where(is_missing(known), "O", known)


def generate_donors(scenario: Scenario, rng: Generator) -> Table:
    """A donor for each real transplant, of the recipient's blood type and place.

    The day is drawn afresh within its quarter of a year, so that supply follows the observed rate
    but no organ is timed to suit its real recipient.
    """
    transplanted = scenario.recorded == Cause.TRANSPLANT
    recipients, days = scenario.candidates.take(transplanted), scenario.days
    day = scenario.spells.end[scenario.listing[transplanted]]
    season = day - (day - days.start) % _SEASON_DAYS
    drawn = rng.integers(season, np.minimum(season + _SEASON_DAYS, days.stop))
    return recipients.select(["centre", "region"]).assign(
        date=drawn.astype(DATE), blood_type=blood_types(recipients)
    )


def within(scenario: Scenario, donors: Table) -> Table:
    """The donors of the scenario's period."""
    day = donors["date"].astype(np.int64)
    return donors.take((day >= scenario.days.start) & (day < scenario.days.stop))
