"""The rules of an offer that every policy shares."""

import attrs

from waitlist.domain.errors import InvalidValue

#: The blood types that can take a liver of each type.
CAN_RECEIVE = {"O": ("O", "A", "B", "AB"), "A": ("A", "AB"), "B": ("B", "AB"), "AB": ("AB",)}

#: No score outweighs a donor's own blood type, and nothing outweighs status 1.
SAME_BLOOD_TYPE_POINTS = 1_000
STATUS_1_POINTS = 10_000
MOST_POINTS = 100


def _is_points(_: object, rule: "attrs.Attribute[float]", value: float) -> None:
    if not 0 <= value <= MOST_POINTS:
        raise InvalidValue(f"{rule.name} must be from 0 to {MOST_POINTS}, not {value}")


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
    region_points: float = attrs.field(default=10.0, validator=_is_points)
    centre_points: float = attrs.field(default=3.0, validator=_is_points)
    #: The score of an exception whose points are not on record.
    exception_score: float = attrs.field(default=28.0, validator=_is_points)

    @acceptance.validator
    def _is_a_chance(self, _: object, value: float) -> None:
        if not 0 < value <= 1:
            raise InvalidValue(f"acceptance must be above 0 and at most 1, not {value}")

    @most_offers.validator
    def _allows_an_offer(self, _: object, value: int) -> None:
        if value < 1:
            raise InvalidValue(f"most_offers must be at least 1, not {value}")
