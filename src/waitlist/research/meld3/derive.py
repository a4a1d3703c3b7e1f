"""From a sample to a score: shapes, interactions, the final fit, points and baseline survival."""

import math
from collections.abc import Mapping

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.scores import BASELINE_SURVIVAL
from waitlist.domain.table import Floats
from waitlist.research.meld3.choices import (
    BoundChoice,
    InteractionTest,
    ScaleChoice,
    choose_interactions,
    choose_shapes,
    round_values,
)
from waitlist.research.meld3.form import Effect, Form, Sample
from waitlist.research.meld3.formula import LOWEST_SCORE, REFERENCE_SCORE, DerivedScore
from waitlist.research.meld3.monotone import fit_monotone, least_slopes
from waitlist.research.meld3.plan import USUAL, DerivationPlan
from waitlist.survival.cox import CoxFit, fit_cox

#: The quantile at which a derived score is made to equal MELD-Na.
ANCHOR_QUANTILE = 0.8
_MOST_ROUNDS = 3
_NUDGE = 1e-6


@attrs.frozen(eq=False)
class Derived:
    """A score, and each choice on the way to it."""

    score: DerivedScore
    #: The labs whose slope was held at 0, where the best fit would have let the score fall.
    constrained: tuple[str, ...]
    #: The score's terms, unconstrained. Their intervals take the choice of interactions as given.
    effects: Mapping[str, Effect]
    #: The model with every pair in it, whose intervals owe nothing to that choice.
    effects_with_all_pairs: Mapping[str, Effect]
    #: MELD-Na at `ANCHOR_QUANTILE`.
    anchor: float
    scales: list[ScaleChoice]
    bounds: list[BoundChoice]
    interactions: list[InteractionTest]

    @property
    def form(self) -> Form:
        variables = self.score.variables
        return Form(variables, tuple(term for term in self.effects if term not in variables))


def derive(sample: Sample, plan: DerivationPlan, *, simulated: bool) -> Derived:
    """Derive a score from a sample that has `meld_na` and every variable in every row.

    A missing interaction can pass for a bend, and a missing bend for an interaction, so the two
    are chosen in turn until the interactions stop changing.
    """
    sample = _narrowed(sample, plan)
    form = Form({name: plan.starting_point(name) for name in plan.variables})
    for _ in range(_MOST_ROUNDS):
        shapes = choose_shapes(sample, form, plan)
        form, tests = choose_interactions(sample, shapes.form, plan)
        if {*form.interactions} == {*shapes.form.interactions}:
            break
    form = _measured_from_health(sample, form)
    return _finish(sample, form, shapes.scales, shapes.bounds, tests, simulated)


def derive_without(name: str, sample: Sample, plan: DerivationPlan, full: Derived) -> Derived:
    """The variant that lacks one variable: the same scales and bounds, all else derived again."""
    form, tests = choose_interactions(sample, full.form.without(name), plan)
    scales = [scale for scale in full.scales if scale.variable != name]
    bounds = [bound for bound in full.bounds if bound.variable != name]
    return _finish(sample, form, scales, bounds, tests, full.score.simulated)


def _narrowed(sample: Sample, plan: DerivationPlan) -> Sample:
    """Keep the columns in use, and sort the rows by their days so that no fit has to."""
    for name in plan.variables:
        values, start = sample.state[name], plan.starting_point(name)
        counted = start.distance(start.counted(sample.state, name))
        if np.isnan(counted).any():
            raise InvalidValue(
                f"{name} cannot go on the log scale: it is as low as {min(values):g}"
            )
        if np.ptp(counted) == 0:
            raise InvalidValue(
                f"{name} is the same for everyone in the development set, once within its bounds; "
                "leave it out of the variables"
            )
    state = sample.state.select([*plan.variables, "dialysis", "meld_na"])
    return attrs.evolve(sample, state=state).take(np.argsort(sample.days, kind="stable"))


def _measured_from_health(sample: Sample, form: Form) -> Form:
    """Move each origin to its variable's healthy end, which changes no prediction."""
    slopes = sample.fit(Form(form.variables)).coefficients
    for (name, variable), slope in zip(form.variables.items(), slopes, strict=True):
        if not sample.is_continuous(name):
            form = form.changing(name, origin=0.0 if variable.scale == "natural" else 1.0)
            continue
        falling = variable.falling if name in USUAL else bool(slope < 0)
        origin = variable.high if falling else variable.low
        if origin is None:
            origin = round_values(sample.state[name], np.array([float(falling)])).item()
        if origin > 0 or variable.scale == "natural":
            form = form.changing(name, origin=origin, falling=falling)
    return form


def _finish(
    sample: Sample,
    form: Form,
    scales: list[ScaleChoice],
    bounds: list[BoundChoice],
    tests: list[InteractionTest],
    simulated: bool,
) -> Derived:
    anchor = float(np.quantile(sample.state["meld_na"], ANCHOR_QUANTILE))
    fit, constrained = fit_monotone(sample, form)
    score = _rescaled(sample, form, fit, anchor, simulated)
    effects = _effects(sample, form, bounds)
    with_all_pairs = _effects(sample, Form(form.variables, tuple(form.pairs)), bounds)
    return Derived(score, constrained, effects, with_all_pairs, anchor, scales, bounds, tests)


def _effects(sample: Sample, form: Form, bounds: list[BoundChoice]) -> dict[str, Effect]:
    """Intervals allow for the bounds that the same data placed, as in segmented regression.

    Each such bound adds a column to the information: how the predictor changes as it moves.
    """
    fit = sample.fit(form)
    design = form.design(sample.state)
    columns = [design]
    for bound in bounds:
        if bound.kept and bound.value is not None and bound.basis in ("placed", "tested"):
            moved = {str(bound.side): bound.value + _NUDGE}
            if form.variables[bound.variable].origin == bound.value:
                moved["origin"] = bound.value + _NUDGE
            nudged = form.changing(bound.variable, **moved).design(sample.state)
            columns.append((nudged - design) @ fit.coefficients / _NUDGE)
    covariance = fit_cox(np.column_stack(columns), sample.days, sample.died).covariance
    widened = attrs.evolve(fit, covariance=covariance[: len(form.terms), : len(form.terms)])
    return {term: Effect.of(widened, column) for column, term in enumerate(form.terms)}


def _rescaled(
    sample: Sample, form: Form, fit: CoxFit, anchor: float, simulated: bool
) -> DerivedScore:
    """Points that give the lowest risk in the sample 6 and match MELD-Na at the anchor."""
    predictor = form.design(sample.state) @ fit.coefficients
    lowest, anchored = np.quantile(predictor, [0, ANCHOR_QUANTILE])
    if anchored <= lowest or anchor <= LOWEST_SCORE:
        raise InvalidValue(
            f"the score cannot be put on MELD-Na's scale: {ANCHOR_QUANTILE:.0%} of candidates "
            "share the lowest score; add variables or choose a wider cohort"
        )
    per_point = (anchored - lowest) / (anchor - LOWEST_SCORE)
    reference = lowest + (REFERENCE_SCORE - LOWEST_SCORE) * per_point
    days = [day for day in BASELINE_SURVIVAL if day <= sample.days.max()]
    hazard_ratio = np.exp(reference - fit.centre @ fit.coefficients)
    survival = np.exp(-fit.cumulative_hazard(np.array(days)) * hazard_ratio)
    return DerivedScore(
        constant=round(float(LOWEST_SCORE - lowest / per_point), 2),
        points=_printable(sample, form, fit.coefficients / per_point),
        variables=form.variables,
        log_hazard_per_point=round(float(per_point), 5),
        baseline_survival=dict(zip(days, survival.round(5).tolist(), strict=True)),
        simulated=simulated,
    )


def _printable(sample: Sample, form: Form, exact: Floats) -> dict[str, float]:
    """Rounded points, as the printed formula is the score itself.

    A lab's own points are rounded up where rounding would take its least slope below 0.
    """
    points = np.array([round(each, _decimals(each)) for each in exact])
    for lab, contrast in least_slopes(sample, form, points).items():
        if (shortfall := -contrast @ points) > 0:
            place = form.terms.index(lab)
            scale = 10 ** _decimals(points[place] + shortfall)
            points[place] = math.ceil((points[place] + shortfall) * scale) / scale
    return dict(zip(form.terms, points.tolist(), strict=True))


def _decimals(points: float) -> int:
    """Two decimals, or three significant digits if that is finer."""
    return max(2, 2 - math.floor(math.log10(abs(points) or 1)))
