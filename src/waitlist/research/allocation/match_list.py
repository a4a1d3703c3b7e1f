"""Who is offered a liver next.

Candidates stand in blocks that share a blood type and a place, so all in a block get the same
points from a given donor. The next offer is then the best of the blocks' bests, and finding it
does not mean ranking the whole list for every donor.
"""

from typing import NamedTuple

import numpy as np

from waitlist.domain.table import (
    TEXT,
    Bools,
    Floats,
    Ints,
    Table,
    factorize,
    rank_in_run,
    run_starts,
)
from waitlist.research.allocation.donors import blood_types
from waitlist.research.allocation.rules import CAN_RECEIVE, SAME_BLOOD_TYPE_POINTS, OfferRules

#: The priority of someone who can take no offer: not yet listed, inactive or gone.
ABSENT = -np.inf

_LARGEST_BLOCK = 512


class Origin(NamedTuple):
    """All that matters to an offer about a donor, or about a candidate's block."""

    blood_type: str
    centre: str | None
    region: str | None


def origins(people: Table) -> list[Origin]:
    columns = blood_types(people), people.get("centre", TEXT), people.get("region", TEXT)
    return list(map(Origin, *columns))


class Blocks:
    """The fixed seating of the candidates, and each block's points from each kind of donor."""

    def __init__(self, candidates: Table, rules: OfferRules) -> None:
        kind, kinds = factorize(origins(candidates))
        #: The candidate in each seat, and the seat of each candidate.
        self.candidate = np.argsort(kind, kind="stable")
        self.seat = np.argsort(self.candidate)
        place = rank_in_run(run_starts(kind[self.candidate]))
        self.starts = np.flatnonzero(place % _LARGEST_BLOCK == 0)
        block_kinds = [kinds[each] for each in kind[self.candidate[self.starts]]]
        self._blood_type, self._centre, self._region = np.array(block_kinds, dtype=TEXT).T
        self._region_of = {each.centre: each.region for each in kinds if each.centre}
        self._rules = rules
        self._points: dict[Origin, Floats] = {}

    def points_from(self, donor: Origin) -> Floats:
        """What a donor adds to the priority of each block; `ABSENT` for an unsuitable one."""
        if donor not in self._points:
            region = donor.region or self._region_of.get(donor.centre or "")
            local = (self._centre == donor.centre) & (donor.centre is not None)
            regional = local | ((self._region == region) & (region is not None))
            points = (
                SAME_BLOOD_TYPE_POINTS * (self._blood_type == donor.blood_type)
                + self._rules.region_points * regional
                + self._rules.centre_points * local
            )
            suits = np.isin(self._blood_type, CAN_RECEIVE[donor.blood_type])
            self._points[donor] = np.where(suits, points, ABSENT)
        return self._points[donor]


class MatchList:
    """Everyone's priority as it stands, by seat."""

    def __init__(self, blocks: Blocks) -> None:
        self._starts = blocks.starts
        self._priority = np.full(len(blocks.seat), ABSENT)
        self._transplanted = np.zeros(len(blocks.seat), dtype=bool)
        self._blocks = list(
            zip(blocks.starts.tolist(), np.split(self._priority, blocks.starts[1:]), strict=True)
        )
        self._best = np.full(len(blocks.starts), ABSENT)

    def update(self, seats: Ints, priority: Floats) -> None:
        """Take in a day's news. It comes too late for anyone who has been transplanted."""
        self._priority[seats] = np.where(self._transplanted[seats], ABSENT, priority)
        self._best = np.maximum.reduceat(self._priority, self._starts)

    def place(self, points: Floats, accepts: Bools, most_offers: int) -> int | None:
        """Offer a liver down the list. Gives the seat of whoever takes it, and removes them."""
        standing = self._best + points
        declined, taker = [], None
        for _ in range(most_offers):
            block = standing.argmax()
            if standing[block] == ABSENT:
                break
            start, members = self._blocks[block]
            seat = start + int(members.argmax())
            priority, self._priority[seat] = self._priority[seat], ABSENT
            if accepts[seat]:
                taker = seat
                break
            declined.append((seat, priority))
            standing[block] = members[members.argmax()] + points[block]
        for seat, priority in declined:
            self._priority[seat] = priority
        if taker is not None:
            self._transplanted[taker] = True
            self._best[block] = members[members.argmax()]
        return taker
