"""How a row's index becomes its log hazard in each interval.

The link starts as the identity, which is proportional hazards. It may bend at two points, as
when a hazard levels off, and each of its parts may fade or grow with time.
"""

import numpy as np

from waitlist.domain.table import Column

_KNOTS = (0.0, 2.0)

#: The prior of each part (rows) and each shape over time (columns).
LINK_MEAN = np.array([[1.0, 0, 0], [0, 0, 0], [0, 0, 0]])
LINK_DEVIATION = np.array([[1e-3, 0.3, 0.07], [0.14, 0.04, 0.015], [0.14, 0.04, 0.015]])


def link_parts(index: Column) -> Column:
    """A constant, the index and its rounded corners, as (..., parts, rows)."""
    corners = (np.sqrt(1 + (index - knot) ** 2) - (1 + knot**2) ** 0.5 for knot in _KNOTS)
    return np.stack([np.ones_like(index), index, *corners], axis=-2)


def link_slopes(index: Column) -> Column:
    """The derivative of `link_parts`."""
    corners = ((index - knot) / np.sqrt(1 + (index - knot) ** 2) for knot in _KNOTS)
    return np.stack([np.zeros_like(index), np.ones_like(index), *corners], axis=-2)
