"""The first look at candidate variables: each on its own, and sex against height."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from waitlist.research.meld3.form import Effect, Form, Sample
from waitlist.research.meld3.formula import Variable
from waitlist.research.meld3.plan import USUAL
from waitlist.research.meld3.splines import Curve, spline_curves

SEXES = {"women": 1, "men": 0}
#: Screened in every study, as in the paper, whether or not they are in the score.
_SCREENED = ("age", "female", "height_cm", *USUAL, "meld_na")
_FEWEST_DEATHS = 5
_FEWEST_DEATHS_FOR_A_SPLINE = 20
_STEPS = {"height_cm": 10, "meld_na": 1}


@attrs.frozen
class Screened:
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


def univariable(sample: Sample, variables: Sequence[str]) -> list[Screened]:
    """A Cox model per variable, then height within each sex. Unusable ones are left out."""
    groups = [(name, "all", sample) for name in dict.fromkeys([*_SCREENED, *variables])]
    for sex, code in SEXES.items():
        groups.append(("height_cm", sex, sample.take(sample.state["female"] == code)))
    known = [(name, among, group.having(name)) for name, among, group in groups]
    return [_screen(name, among, group) for name, among, group in known if _varies(group, name)]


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


def _screen(name: str, among: str, sample: Sample) -> Screened:
    if name in USUAL and USUAL[name].scale == "log":
        variable, step = Variable("log", origin=1), None
    else:
        spread = np.ptp(np.quantile(sample.state[name], [0.25, 0.75]))
        variable, step = Variable(), 10 ** math.floor(math.log10(max(spread, 1)))
        step = _STEPS.get(name, step)
    effect = Effect.of(sample.fit(Form({name: variable})), 0, per=step or math.log(2))
    return Screened(name, among, step, len(sample), sample.deaths, effect)
