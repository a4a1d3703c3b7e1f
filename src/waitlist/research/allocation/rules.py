"""The rules of an offer that every policy shares, and who is offered a liver next.

Candidates stand in blocks that share a blood type and a place, so all in a block get the same
points from a given donor. The next offer is then the best of the blocks' bests, and finding it
does not mean ranking the whole list for every donor.
"""

from typing import NamedTuple

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import between, recorded
from waitlist.domain.table import (
    TEXT,
    Bools,
    Floats,
    Ints,
    Table,
    Texts,
    factorize,
    is_missing,
    rank_in_run,
    run_starts,
)

#: The blood types that can take a liver of each type.
CAN_RECEIVE = {"O": ("O", "A", "B", "AB"), "A": ("A", "AB"), "B": ("B", "AB"), "AB": ("AB",)}

#: No score outweighs a donor's own blood type, and nothing outweighs status 1.
SAME_BLOOD_TYPE_POINTS = 1_000
STATUS_1_POINTS = 10_000
MOST_POINTS = 100


@attrs.frozen(kw_only=True)
class OfferRules:
    """Who is asked first, and how likely they are to say yes.

    A liver goes to compatible, active candidates: status 1 first, then the donor's own blood type,
    each by score with any exception and locality points, and at equal points by time waited.
    """

    #: The chance that an offer is accepted.
    acceptance: float = attrs.field(default=0.3)
    #: A liver that this many candidates decline is not used.
    most_offers: int = attrs.field(default=100)
    #: Points for being in the donor's region, and further points for being at the same centre.
    region_points: float = between(0, MOST_POINTS, 10.0)
    centre_points: float = between(0, MOST_POINTS, 3.0)
    #: The score of an exception whose points are not on record.
    exception_score: float = between(0, MOST_POINTS, 28.0)

    @acceptance.validator
    def _is_a_chance(self, _: object, value: float) -> None:
        if not 0 < value <= 1:
            raise InvalidValue(f"acceptance must be above 0 and at most 1, not {value}")

    @most_offers.validator
    def _allows_an_offer(self, _: object, value: int) -> None:
        if value < 1:
            raise InvalidValue(f"most_offers must be at least 1, not {value}")


#: The priority of someone who can take no offer: not yet listed, inactive or gone.
ABSENT = -np.inf

_LARGEST_BLOCK = 512


class Origin(NamedTuple):
    """All that matters to an offer about a donor, or about a candidate's block."""

    blood_type: str
    centre: str | None
    region: str | None


def blood_types(people: Table) -> Texts:
    """Someone of unknown blood type counts as O, the only kind of liver that is sure to suit."""
    known = recorded(people, "blood_type")
    return np.where(is_missing(known), "O", known)


def origins(people: Table) -> list[Origin]:
    columns = blood_types(people), recorded(people, "centre"), recorded(people, "region")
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
        """Take in a day's updates. They come too late for anyone who has been transplanted."""
        self._priority[seats] = np.where(self._transplanted[seats], ABSENT, priority)
        self._best = np.maximum.reduceat(self._priority, self._starts)

    def place(self, points: Floats, accepts: Bools, most_offers: int) -> int | None:
        """Offer a liver down the list. Gives the seat of whoever takes it, and removes them."""
        best = self._best + points
        declined, taker = [], None
        for _ in range(most_offers):
            block = best.argmax()
            if best[block] == ABSENT:
                break
            start, members = self._blocks[block]
            seat = start + int(members.argmax())
            priority, self._priority[seat] = self._priority[seat], ABSENT
            if accepts[seat]:
                taker = seat
                break
            declined.append((seat, priority))
            best[block] = members[members.argmax()] + points[block]
        for seat, priority in declined:
            self._priority[seat] = priority
        if taker is not None:
            self._transplanted[taker] = True
            self._best[block] = members[members.argmax()]
        return taker
