"""Choosing scales, bounds and interactions by likelihood, with the other terms in the model."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import attrs
import numpy as np
from scipy.special import chdtrc

from waitlist.domain.table import Floats
from waitlist.research.meld3.form import Form, Sample
from waitlist.research.meld3.formula import TIMES, Scale
from waitlist.research.meld3.plan import LOW_SIDE_ONLY, DerivationPlan, Side
from waitlist.survival.cox import CoxFit

#: The log-likelihood that the other scale must gain to replace the usual one. Over a narrow
#: range, such as sodium's, the two are all but the same curve and chance would pick.
CLEAR_GAIN = 2.0

#: Bounds are tried at these quantiles of the values of those who died.
_QUANTILES: Mapping[Side, Floats] = {
    "low": np.linspace(0.01, 0.5, 16),
    "high": np.linspace(0.3, 0.99, 36),
}
#: A bound is two parameters: where the line bends, and that it does.
_BOUND_PARAMETERS = 2


@attrs.frozen
class ScaleChoice:
    """The best log-likelihood on each scale that was tried."""

    variable: str
    chosen: Scale
    log_likelihood: Mapping[Scale, float]


@attrs.frozen
class BoundChoice:
    """Where a bound fits best, if anywhere, and whether it stays."""

    variable: str
    side: Side
    value: float | None
    basis: Literal["fixed", "convention", "placed", "tested"]
    kept: bool = True
    #: The log-likelihood gained over having no bound.
    gain: float | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None


@attrs.frozen
class Shapes:
    form: Form
    scales: list[ScaleChoice]
    bounds: list[BoundChoice]


def choose_shapes(sample: Sample, form: Form, plan: DerivationPlan) -> Shapes:
    """Give each continuous variable its best scale and bounds, then drop the unproven bounds."""
    shaped = [name for name in form.variables if sample.is_continuous(name)]
    scales = {}
    for name in shaped:
        bounded = [
            _with_best_bounds(sample, each, name, plan)
            for each in _on_each_scale(sample, form, name, plan)
        ]
        form, scales[name] = _best_scale(sample, bounded, name, plan)

    bounds = _judge_bounds(sample, form, shaped, plan)
    for bound in bounds:
        if not bound.kept and bound.value is not None:
            # The scale may have won only with the help of this bound, so it is chosen again.
            name, form = bound.variable, form.changing(bound.variable, **{bound.side: None})
            unbounded = _on_each_scale(sample, form, name, plan)
            form, scales[name] = _best_scale(sample, unbounded, name, plan)
    return Shapes(form, list(scales.values()), bounds)


def round_values(values: Floats, quantiles: Floats) -> Floats:
    """Quantiles as round as a clinician would set them: whole for sodium, tenths for albumin."""
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(values) or 1.0
    return np.round(np.quantile(values, quantiles), -int(np.floor(np.log10(spread / 3))))


def _on_each_scale(sample: Sample, form: Form, name: str, plan: DerivationPlan) -> list[Form]:
    start = plan.starting_point(name)
    limits = [limit for limit in (start.low, start.high) if limit is not None]
    if name in plan.scales or min([sample.state[name].min(), *limits]) <= 0:
        return [form]
    return [form.changing(name, scale=scale) for scale in get_args(Scale)]


def _best_scale(
    sample: Sample, forms: list[Form], name: str, plan: DerivationPlan
) -> tuple[Form, ScaleChoice]:
    by_scale = {form.variables[name].scale: form for form in forms}
    fits = {scale: sample.fit(form) for scale, form in by_scale.items()}

    def merit(scale: Scale) -> tuple[bool, float]:
        head_start = CLEAR_GAIN * (scale == plan.starting_point(name).scale)
        known_way = _runs_the_known_way(by_scale[scale], fits[scale], name)
        return known_way, fits[scale].log_likelihood + head_start

    chosen = max(fits, key=merit)
    log_likelihood = {scale: fit.log_likelihood for scale, fit in fits.items()}
    return by_scale[chosen], ScaleChoice(name, chosen, log_likelihood)


def _with_best_bounds(sample: Sample, form: Form, name: str, plan: DerivationPlan) -> Form:
    sides = plan.open_sides(name)
    form = form.changing(name, **dict.fromkeys(sides))
    fit = sample.fit(form)
    # A floor moves the best ceiling a little, so with both open the ceiling is placed again.
    for side in sides if len(sides) < 2 else [*sides, sides[0]]:
        places = _places(sample, form, name, side)
        if not (places and _is_untested(name, side)):
            places.append(None)
        trials = []
        for place in places:
            trial = form.changing(name, **{side: place})
            fit = sample.fit(trial, near=fit)
            trials.append((_runs_the_known_way(trial, fit, name), fit.log_likelihood, trial))
        *_, form = max(trials, key=lambda trial: trial[:2])
    return form


def _runs_the_known_way(form: Form, fit: CoxFit, name: str) -> bool:
    """Whether a low sodium or albumin raises the risk, as it is known to do.

    With few deaths, some ceiling may by chance make a low value look protective.
    Such a place is a last resort. A variable in an interaction has no one slope to judge.
    """
    interacts = any(name in term.split(TIMES) for term in form.interactions)
    slope = float(fit.coefficients[form.terms.index(name)])
    return name not in LOW_SIDE_ONLY or interacts or slope > 0


def _places(sample: Sample, form: Form, name: str, side: Side) -> list[float | None]:
    """The values at which a bound would clip somebody and leave room inside the other bound."""
    variable = form.variables[name]
    values = variable.counted(sample.state, name)
    places = np.unique(round_values(values[sample.died], _QUANTILES[side]))
    if side == "low":
        least, most = values.min(), values.max() if variable.high is None else variable.high
    else:
        least, most = values.min() if variable.low is None else variable.low, values.max()
    return places[(least < places) & (places < most)].tolist()


def _is_untested(name: str, side: Side) -> bool:
    return side == "high" and name in LOW_SIDE_ONLY


def _judge_bounds(
    sample: Sample, form: Form, shaped: list[str], plan: DerivationPlan
) -> list[BoundChoice]:
    """Account for every bound. Those that the data placed are tested, with Holm's correction."""
    fit, bounds = sample.fit(form), []
    for name, variable in form.variables.items():
        for side in _QUANTILES:
            value = getattr(variable, side)
            if side not in plan.open_sides(name):
                fixed = side in plan.fixed(name)
                bounds.append(BoundChoice(name, side, value, "fixed" if fixed else "convention"))
            elif name in shaped and _is_untested(name, side):
                bounds.append(BoundChoice(name, side, value, "placed"))
            elif name in shaped:
                unbounded = sample.fit(form.changing(name, **{side: None}), near=fit)
                gain = max(fit.log_likelihood - unbounded.log_likelihood, 0)
                p_value = likelihood_ratio_p(gain, _BOUND_PARAMETERS)
                bounds.append(BoundChoice(name, side, value, "tested", gain=gain, p_value=p_value))

    tested = {row: b.p_value for row, b in enumerate(bounds) if b.p_value is not None}
    for row, adjusted in zip(tested, holm(list(tested.values())), strict=True):
        kept = adjusted < plan.alpha
        bounds[row] = attrs.evolve(bounds[row], kept=kept, adjusted_p_value=adjusted)
    return bounds


@attrs.frozen
class InteractionTest:
    """What one pair gains in log-likelihood, beside the pairs that were kept before it."""

    term: str
    gain: float
    p_value: float
    adjusted_p_value: float
    kept: bool


def choose_interactions(
    sample: Sample, form: Form, plan: DerivationPlan
) -> tuple[Form, list[InteractionTest]]:
    """Add the best pair while it passes Holm's threshold, testing the rest again after each.

    Labs are correlated, so one real interaction makes its neighbours look significant until it
    is in the model. A plan that fixes the interactions gets those, untested.
    """
    if plan.interactions is not None:
        fixed = [{*pair} for pair in plan.interactions]
        terms = tuple(term for term in form.pairs if {*term.split(TIMES)} in fixed)
        return Form(form.variables, terms), []

    form, remaining = Form(form.variables), form.pairs
    kept: list[InteractionTest] = []
    while remaining:
        tests = _test_each(sample, form, remaining, plan.alpha)
        if not tests[0].kept:
            return form, kept + tests
        kept.append(tests[0])
        form = _adding(form, tests[0].term)
        remaining.remove(tests[0].term)
    return form, kept


def _test_each(sample: Sample, form: Form, terms: list[str], alpha: float) -> list[InteractionTest]:
    """Test each term when added alone. The one that gains most comes first."""
    without = sample.fit(form).log_likelihood
    gains = [max(sample.fit(_adding(form, term)).log_likelihood - without, 0) for term in terms]
    p_values = [likelihood_ratio_p(gain, 1) for gain in gains]
    tests = [
        InteractionTest(term, gain, p_value, adjusted, adjusted < alpha)
        for term, gain, p_value, adjusted in zip(
            terms, gains, p_values, holm(p_values), strict=True
        )
    ]
    return sorted(tests, key=lambda test: -test.gain)


def _adding(form: Form, term: str) -> Form:
    return Form(form.variables, (*form.interactions, term))


def likelihood_ratio_p(gain: float, degrees_of_freedom: int) -> float:
    """The chance of gaining this much log-likelihood from parameters that do nothing."""
    return float(chdtrc(degrees_of_freedom, 2 * max(gain, 0)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that any false finding among them has a chance of at most alpha."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(stepped), 1)[np.argsort(order)].tolist()
