"""One Cox model with a smoothing spline per continuous variable, to show each one's shape."""

from typing import Self

import attrs
import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag

from waitlist.domain.table import Floats
from waitlist.research.meld3.form import Form, Sample
from waitlist.research.meld3.formula import Variable
from waitlist.survival.cox import fit_cox
from waitlist.survival.metrics.intervals import Z_95

DEGREES_OF_FREEDOM = 5
_SEGMENTS, _CUBIC, _POINTS = 12, 3, 60


@attrs.frozen(eq=False)
class Curve:
    """Log hazard ratios against the `reference` value, with a 95% band, for those off dialysis."""

    values: Floats
    reference: float
    spline: Floats
    low: Floats
    high: Floats
    #: The same from the chosen scale and bounds, without interactions.
    chosen: Floats

    @property
    def ratios(self) -> Floats:
        """The spline, its limits and the chosen form as hazard ratios, a row each."""
        return np.exp(np.clip([self.spline, self.low, self.high, self.chosen], -10, 10))


def spline_curves(sample: Sample, form: Form) -> dict[str, Curve]:
    """Penalised B-splines (Eilers and Marx) over the middle 99% of each continuous variable."""
    on_dialysis = sample.state.get("dialysis") == 1
    bases, blocks = {}, []
    for name, variable in form.variables.items():
        shown = ~on_dialysis | (variable.on_dialysis is None)
        values = sample.state[name]
        if sample.is_continuous(name) and len(np.unique(values[shown])) > 1:
            bases[name] = _Basis.over(values[shown], variable)
            blocks.append(bases[name].at(values) * shown[:, None])
    penalties = [_penalty(block[sample.died]) for block in blocks]
    grades = [sample.state[name] for name in form.variables if name not in bases]
    penalty = block_diag(*penalties, np.zeros((len(grades) + 1,) * 2))
    design = np.column_stack([*blocks, *grades, on_dialysis])
    fit = fit_cox(design, sample.days, sample.died, penalty=penalty)
    slopes = dict(zip(form.variables, sample.fit(Form(form.variables)).coefficients, strict=True))

    curves = {}
    for place, (name, basis) in enumerate(bases.items()):
        values, median = basis.grid(), np.array([basis.median])
        contrast = basis.at(values) - basis.at(median)
        own = slice(place * contrast.shape[1], (place + 1) * contrast.shape[1])
        spline = contrast @ fit.coefficients[own]
        variance = np.sum(contrast @ fit.covariance[own, own] * contrast, axis=1)
        margin = Z_95 * np.sqrt(np.maximum(variance, 0))
        distance = form.variables[name].distance
        chosen = slopes[name] * (distance(values) - distance(median))
        curves[name] = Curve(values, basis.median, spline, spline - margin, spline + margin, chosen)
    return curves


@attrs.frozen
class _Basis:
    """Cubic B-splines with knots evenly spaced on the variable's scale."""

    least: float
    median: float
    most: float
    log: bool

    @classmethod
    def over(cls, values: Floats, variable: Variable) -> Self:
        least, median, most = np.quantile(values, [0.005, 0.5, 0.995]).tolist()
        if least == most:
            least, most = values.min(), values.max()
        return cls(least, median, most, variable.scale == "log" and least > 0)

    def grid(self) -> Floats:
        return (np.geomspace if self.log else np.linspace)(self.least, self.most, _POINTS)

    def at(self, values: Floats) -> Floats:
        """All but the first spline, whose coefficient is held at 0 as Cox has no intercept."""
        ends = np.array([self.least, self.most])
        if self.log:
            values, ends = np.log(np.maximum(values, self.least)), np.log(ends)
        place = np.interp(values, ends, [0, _SEGMENTS])
        knots = np.arange(-_CUBIC, _SEGMENTS + _CUBIC + 1.0)
        return BSpline.design_matrix(place, knots, _CUBIC).toarray()[:, 1:]


def _penalty(of_deaths: Floats) -> Floats:
    """Squared second differences, weighted to leave about `DEGREES_OF_FREEDOM`.

    The scatter of the columns among deaths stands in for the information, so no fit is needed.
    """
    differences = np.diff(np.eye(of_deaths.shape[1] + 1), n=2, axis=0)[:, 1:]
    roughness = differences.T @ differences
    information = np.cov(of_deaths.T) * len(of_deaths)
    weights = np.geomspace(1e-2, 1e5, 57)
    inverses = np.linalg.pinv(information + weights[:, None, None] * roughness, hermitian=True)
    degrees = np.sum(inverses * information, axis=(1, 2))
    return weights[np.argmin(np.abs(degrees - DEGREES_OF_FREEDOM))] * roughness
