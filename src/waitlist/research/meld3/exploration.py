"""The first look at each variable: on its own, as a smoothing spline, and sex against height."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag

from waitlist.domain.fields import recorded
from waitlist.domain.table import Floats
from waitlist.research.meld3.form import Effect, Form, Sample
from waitlist.research.meld3.formula import Variable
from waitlist.research.meld3.plan import USUAL
from waitlist.survival.cox import fit_cox
from waitlist.survival.metrics.intervals import Z_95

SEXES = {"women": 1, "men": 0}
#: Looked at in every study, as in the paper, whether or not they are in the score.
_ALWAYS = ("age", "female", "height_cm", *USUAL, "meld_na")
_FEWEST_DEATHS = 5
_FEWEST_DEATHS_FOR_A_SPLINE = 20
_STEPS = {"height_cm": 10, "meld_na": 1}

DEGREES_OF_FREEDOM = 5
_SEGMENTS, _CUBIC, _POINTS = 12, 3, 60


@attrs.frozen
class Univariable:
    """One variable's effect among those who have it, per `step` units or else per doubling."""

    variable: str
    among: str
    step: float | None
    candidates: int
    deaths: int
    effect: Effect


@attrs.frozen
class SexOrHeight:
    """The score's other terms with sex, with height (per 10 cm), or with both."""

    female: Effect | None
    height: Effect | None
    #: Log-likelihood over the model with neither.
    gain: float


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


def univariable(sample: Sample, variables: Sequence[str]) -> list[Univariable]:
    """A Cox model per variable, then height within each sex. Unusable ones are left out."""
    groups = [(name, "all", sample) for name in dict.fromkeys([*_ALWAYS, *variables])]
    for sex, code in SEXES.items():
        groups.append(("height_cm", sex, sample.take(sample.state["female"] == code)))
    known = [(name, among, group.having(name)) for name, among, group in groups]
    return [_alone(name, among, group) for name, among, group in known if _varies(group, name)]


def height_by_sex(sample: Sample) -> dict[str, Curve]:
    """A smoothing spline of height alone, within each sex that has deaths enough for one."""
    curves, form = {}, Form({"height_cm": Variable()})
    for sex, code in SEXES.items():
        own = sample.take(sample.state["female"] == code).having("height_cm")
        if own.deaths >= _FEWEST_DEATHS_FOR_A_SPLINE and own.is_continuous("height_cm"):
            alone = attrs.evolve(own, state=own.state.select(["height_cm"]))
            curves[sex] = spline_curves(alone, form)["height_cm"]
    return curves


def sex_or_height(sample: Sample, form: Form) -> list[SexOrHeight]:
    """Women are shorter, so the two compete to explain one difference. Empty without both."""
    sample, others = sample.having("female", "height_cm"), form.without("female", "height_cm")
    if not (others.variables and _varies(sample, "female") and _varies(sample, "height_cm")):
        return []
    neither, models = sample.fit(others).log_likelihood, []
    for names in (["female"], ["height_cm"], ["female", "height_cm"]):
        added = dict.fromkeys(names, Variable())
        fit = sample.fit(Form({**added, **others.variables}, others.interactions))
        female = Effect.of(fit, 0) if "female" in added else None
        step = _STEPS["height_cm"]
        height = Effect.of(fit, len(names) - 1, per=step) if "height_cm" in added else None
        models.append(SexOrHeight(female, height, fit.log_likelihood - neither))
    return models


def _varies(sample: Sample, name: str) -> bool:
    return sample.deaths >= _FEWEST_DEATHS and np.ptp(sample.state[name]) > 0


def _alone(name: str, among: str, sample: Sample) -> Univariable:
    if name in USUAL and USUAL[name].scale == "log":
        variable, step = Variable("log", origin=1), None
    else:
        spread = np.ptp(np.quantile(sample.state[name], [0.25, 0.75]))
        variable, step = Variable(), 10 ** math.floor(math.log10(max(spread, 1)))
        step = _STEPS.get(name, step)
    effect = Effect.of(sample.fit(Form({name: variable})), 0, per=step or math.log(2))
    return Univariable(name, among, step, len(sample), sample.deaths, effect)


def spline_curves(sample: Sample, form: Form) -> dict[str, Curve]:
    """Penalised B-splines (Eilers and Marx) over the middle 99% of each continuous variable."""
    on_dialysis = recorded(sample.state, "dialysis") == 1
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
