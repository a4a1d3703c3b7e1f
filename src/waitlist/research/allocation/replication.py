"""Play a period day by day: first the updates and removals, then the day's offers.

Donors are a table with `date`, `blood_type`, and any `centre` and `region`.
"""

from functools import cached_property
from typing import Self

import attrs
import numpy as np
from numpy.random import Generator

from waitlist.domain.outcomes import Cause
from waitlist.domain.scores import CAP
from waitlist.domain.table import DATE, Bools, Dates, Floats, Ints, Table
from waitlist.research.allocation.rules import (
    ABSENT,
    MOST_POINTS,
    STATUS_1_POINTS,
    Blocks,
    MatchList,
    OfferRules,
    blood_types,
    origins,
)
from waitlist.research.allocation.scenario import REMOVAL, Futures, Scenario
from waitlist.research.meld3.formula import LOWEST_SCORE

#: The `recipient` of a liver that nobody took.
UNUSED = -1

_SEASON_DAYS = 91
_POINTS_PER_DAY_WAITED = 1e-9  # enough to break a tie, and no more


@attrs.frozen(eq=False)
class Replayed:
    """What became of each candidate and each liver."""

    #: Per candidate: a `Cause`, 0 for still waiting, and its date or else the period's last.
    cause: Ints
    ended: Dates
    #: Per donor: a candidate, or `UNUSED`.
    recipient: Ints


@attrs.frozen(eq=False)
class Replication:
    """One sample of all that is left to chance, which every policy that is played on it shares."""

    scenario: Scenario
    rules: OfferRules
    futures: Futures
    #: The donors, in order of date.
    donors: Table
    #: Whether the candidate in a seat accepts a donor is `willing[offset[donor] + seat]`.
    willing: Bools
    offset: Ints
    lottery: Floats

    @classmethod
    def of(
        cls,
        scenario: Scenario,
        rules: OfferRules,
        donors: Table | None = None,
        *,
        seed: int = 0,
        number: int = 0,
    ) -> Self:
        """Replication `number` of a seed. Without `donors`, they come at the observed rate."""
        future, supply, offers = np.random.default_rng([seed, number]).spawn(3)
        donors = generate_donors(scenario, supply) if donors is None else within(scenario, donors)
        return cls(
            scenario,
            rules,
            scenario.sample_futures(future),
            donors.take(np.argsort(donors["date"], kind="stable")),
            willing=offers.random(2**20 + len(scenario)) < rules.acceptance,
            offset=offers.integers(2**20, size=len(donors)),
            lottery=offers.uniform(LOWEST_SCORE, CAP, len(scenario)),
        )

    def play(self, points: Floats | None) -> Replayed:
        """Allocate every liver by a policy's `points`."""
        events, blocks, days = self.futures.events, self._blocks, self.scenario.days
        seats, priority = blocks.seat[events["candidate"]], self._priority(points)
        bounds = np.arange(days.start, days.stop + 1)
        first_event = np.searchsorted(events["day"], bounds)
        arrivals = np.searchsorted(self.donors["date"].astype(np.int64), bounds)

        match_list = MatchList(blocks)
        recipient = np.full(len(self.donors), UNUSED)
        for day in range(len(days)):
            today = slice(first_event[day], first_event[day + 1])
            match_list.update(seats[today], priority[today])
            for donor in range(arrivals[day], arrivals[day + 1]):
                accepts = self.willing[self.offset[donor] :]
                seat = match_list.place(self._donor_points[donor], accepts, self.rules.most_offers)
                if seat is not None:
                    recipient[donor] = blocks.candidate[seat]
        return self._outcomes(recipient)

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks(self.scenario.candidates, self.rules)

    @cached_property
    def _donor_points(self) -> list[Floats]:
        return [self._blocks.points_from(donor) for donor in origins(self.donors)]

    def _priority(self, points: Floats | None) -> Floats:
        """The priority that each event gives its candidate."""
        state, events = self.scenario.spells.state, self.futures.events
        who, spell = events["candidate"], events["spell"]
        if points is None:
            score = self.lottery[who]
        else:
            granted = np.nan_to_num(state["allocation_score"], nan=self.rules.exception_score)
            score = np.where(state["exception"] == 1, np.maximum(points, granted), points)
            score = np.clip(score, 0, MOST_POINTS)[spell]
        listed = self.scenario.candidates["listed_on"].astype(np.int64)[who]
        priority = score + STATUS_1_POINTS * state["status_1"][spell]
        priority -= _POINTS_PER_DAY_WAITED * listed
        return np.where((spell != REMOVAL) & (state["active"][spell] == 1), priority, ABSENT)

    def _outcomes(self, recipient: Ints) -> Replayed:
        used = recipient != UNUSED
        cause, ended = self.futures.cause.copy(), self.futures.day.astype(DATE)
        cause[recipient[used]] = Cause.TRANSPLANT
        ended[recipient[used]] = self.donors["date"][used]
        return Replayed(cause, ended, recipient)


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
