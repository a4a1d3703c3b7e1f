"""The order of the parameters of one cause's additive hazard.

First come those that mean the same in every model of a waiting list: the link, the offsets and the
rates of fading. The baseline's steps from interval to interval follow, and then the coefficients.
"""

from waitlist_adapters.models.default.fading import DECAYS
from waitlist_adapters.models.default.intervals import TIME_SHAPES

#: For each of `link_parts`, a weight for each shape over time. The first is the log baseline.
LINK_PARTS = 4
LINK = slice(0, LINK_PARTS * TIME_SHAPES)
#: The places in the link of that log baseline, and of the weight of the index itself.
LEVEL, SLOPE = 0, TIME_SHAPES
#: A constant in the lasting part of the index, and one in the fading part.
OFFSETS = slice(LINK.stop, LINK.stop + 2)
RATES = slice(OFFSETS.stop, OFFSETS.stop + DECAYS)
SHARED = RATES.stop
#: The parameters that multiply the index, or a part of it.
MULTIPLIERS = [*range(TIME_SHAPES, LINK.stop), *range(RATES.start, RATES.stop)]
