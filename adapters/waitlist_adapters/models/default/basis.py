"""The shapes of an additive hazard: lines, bends and products of terms, and the link."""

from statistics import NormalDist
from typing import Self

import attrs
import numpy as np

from waitlist.domain.table import Bools, Column, Floats, Ints

#: Where a curve may bend, in standard deviations of its normalised feature.
_KNOTS = np.array([-1.3, -0.45, 0.45, 1.3])
_FEWEST_VALUES_TO_BEND = 3
_BEND_VARIANCE = 0.3
#: Standard deviations at which a term is held, so that no single value has much leverage.
_FURTHEST = 4.0
#: Enough rows to see the shape of a term.
_MOST_ROWS = 5000

_SHARES = (np.arange(100) + 0.5) / 100
_NORMAL = np.array([NormalDist().inv_cdf(share) for share in _SHARES])
_WIDTHS = np.array([10, 2, 0.7, 0.25, 0.1, 0.04])

#: The link from an index to its log hazard starts as the identity, which is proportional hazards.
#: It may bend at these points, and each of its parts may fade or grow with time.
_LINK_KNOTS = (0.0, 2.0)

#: The prior of each part (rows) and each shape over time (columns).
LINK_MEAN = np.array([[1.0, 0, 0], [0, 0, 0], [0, 0, 0]])
LINK_DEVIATION = np.array([[1e-3, 0.3, 0.07], [0.14, 0.04, 0.015], [0.14, 0.04, 0.015]])
#: At any index, `link_slopes` is a weighted mean of these rows.
LINK_EXTREMES = np.array([[0, 1, -1, -1], [0, 1, 1, -1], [0, 1, 1, 1]])


@attrs.frozen(eq=False)
class Basis:
    """How to build the columns. Each array but `curved` and `pairs` has a row per curved term."""

    #: The terms that take enough values for a curve.
    curved: Ints
    #: Origin, width, mean and scale of the inverse hyperbolic sine that normalises a skewed term.
    normalising: Floats
    #: The intercept and slope taken from each bend, so that bends carry no straight-line effect.
    straight: Floats
    #: The two terms of each product.
    pairs: Ints

    @classmethod
    def fit(cls, x: Floats, terms: Bools, as_they_are: Bools) -> Self:
        """For the columns of `x` marked in `terms`. Those `as_they_are` are not normalised."""
        x = x[:: 1 + len(x) // _MOST_ROWS, terms].astype(float)
        curved = np.flatnonzero([len(np.unique(term)) >= _FEWEST_VALUES_TO_BEND for term in x.T])
        normalising = np.array(
            [_normalising_transform(x[:, at], as_they_are[at]) for at in curved]
        ).reshape(-1, 4)
        basis = cls(
            curved, normalising, np.zeros((len(curved), 2, len(_KNOTS))), np.zeros((0, 2), int)
        )
        for straight, term in zip(basis.straight, basis.normalised(x).T[curved], strict=True):
            line = np.column_stack([np.ones(len(x)), term])
            straight[:] = np.linalg.lstsq(line, _bends(term).T)[0]
        return basis

    def normalised(self, x: Floats) -> Floats:
        """The terms, with each curved one made roughly normal."""
        origin, width, mean, scale = self.normalising.T
        normalised = x.copy()
        normalised[:, self.curved] = (
            np.arcsinh((x[:, self.curved] - origin) / width) - mean
        ) / scale
        return normalised.clip(-_FURTHEST, _FURTHEST, out=normalised)

    def columns(self, normalised: Column) -> Column:
        """Shape (columns, rows): the terms, the bends knot by knot, and then the products."""
        terms = np.ascontiguousarray(normalised.T)
        curved = terms[self.curved]
        intercept, slope = self.straight.astype(terms.dtype).transpose(1, 2, 0)[..., None]
        bends = _bends(curved) - intercept - slope * curved
        return np.vstack([terms, *bends, products(terms, self.pairs)])

    @property
    def bent(self) -> Ints:
        """The term of each bend in `columns`."""
        return np.tile(self.curved, len(_KNOTS))

    def extreme_slopes(self, sign: Floats) -> Floats:
        """Rows that, times the coefficients, are at least 0 only if each term acts by its `sign`.

        Each bend's slope turns from -1 to 1, in the order of the knots. So the slope of a curve
        is everywhere a weighted mean of its slopes with the first 0, 1, 2, ... bends turned.
        """
        turned = 2 * np.tri(len(_KNOTS) + 1, len(_KNOTS), -1) - 1
        slopes = np.zeros((len(sign), len(turned), len(sign) + len(self.bent)))
        slopes[range(len(sign)), :, range(len(sign))] = 1
        for place, term in enumerate(self.curved):
            bends = slice(len(sign) + place, None, len(self.curved))
            slopes[term, :, bends] = turned - self.straight[place, 1]
        return np.unique(
            (slopes * sign[:, None, None])[sign != 0].reshape(-1, slopes.shape[2]), axis=0
        )

    def strengths(self, coefficients: Floats) -> Floats:
        """How much each term matters: roughly the variance of all the effects that it is in."""
        count = len(coefficients) - len(self.bent) - len(self.pairs)
        lines, bends, paired = np.split(coefficients**2, [count, count + len(self.bent)])
        bent = np.bincount(self.bent, bends * _BEND_VARIANCE, count)
        return lines + bent + np.bincount(self.pairs.ravel(), paired.repeat(2), count)


def products(terms: Column, pairs: Ints) -> Column:
    return terms[pairs[:, 0]] * terms[pairs[:, 1]]


def link_parts(index: Column) -> Column:
    """A constant, the index and its rounded corners, as (..., parts, rows)."""
    corners = (np.sqrt(1 + (index - knot) ** 2) - (1 + knot**2) ** 0.5 for knot in _LINK_KNOTS)
    return np.stack([np.ones_like(index), index, *corners], axis=-2)


def link_slopes(index: Column) -> Column:
    """The derivative of `link_parts`."""
    corners = ((index - knot) / np.sqrt(1 + (index - knot) ** 2) for knot in _LINK_KNOTS)
    return np.stack([np.zeros_like(index), np.ones_like(index), *corners], axis=-2)


def _bends(values: Column) -> Column:
    """A rounded corner at each knot, straight on either side so that it extrapolates safely."""
    return np.sqrt(np.subtract.outer(_KNOTS.astype(values.dtype), values) ** 2 + 0.1)


def _normalising_transform(term: Floats, as_it_is: bool) -> tuple[float, float, float, float]:
    """Of a few origins and widths, those that bring the term's quantiles closest to normal."""
    if as_it_is:
        return 0, 100, 0, 0.01  # so wide that the curve is straight
    quantiles = np.quantile(term, _SHARES)
    origin, change = (grid.ravel() for grid in np.meshgrid(quantiles[[0, 50, -1]], _WIDTHS))
    # One wild value inflates the standard deviation, which is the term's unit.
    width = change * (min(1, quantiles[-3] - quantiles[2]) or 1)
    tried = np.arcsinh((quantiles - origin[:, None]) / width[:, None])
    likeness = tried @ _NORMAL / (tried.std(axis=1) + 1e-9)
    best = np.argmax(likeness - 0.05 / np.sqrt(change))  # a near tie goes to the gentler change
    normalised = np.arcsinh((term - origin[best]) / width[best])
    return origin[best], width[best], normalised.mean(), normalised.std()
