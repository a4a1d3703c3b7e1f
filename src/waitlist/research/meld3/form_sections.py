"""The page's account of how scales, bounds and interactions were chosen."""

import numpy as np

from waitlist.application import wording
from waitlist.domain.ports.pages import (
    Axis,
    Block,
    Cell,
    Figure,
    Line,
    LineChart,
    Rule,
    Section,
    Strong,
    TextTable,
)
from waitlist.research.meld3 import published
from waitlist.research.meld3.choices import CLEAR_GAIN, BoundChoice, ScaleChoice
from waitlist.research.meld3.derive import Derived
from waitlist.research.meld3.form import Effect
from waitlist.research.meld3.formula import TIMES, Variable
from waitlist.research.meld3.labels import in_sentence, label, with_unit
from waitlist.research.meld3.splines import DEGREES_OF_FREEDOM, Curve
from waitlist.research.meld3.study import DERIVED, Meld3Study

_SIDES = {"low": "floor", "high": "ceiling"}
_BASES = {"fixed": "Fixed in advance", "convention": "Convention", "placed": "Best fit, untested"}


def shapes(study: Meld3Study) -> Section:
    derived = study.derived[DERIVED]
    variables = derived.score.variables
    if not study.splines:
        return Section("Scales and bounds", ["No variable is continuous, so none was shaped."])
    tested = [bound for bound in derived.bounds if bound.basis == "tested"]
    kept = [
        f"a {_SIDES[bound.side]} of {bound.value:g} on {in_sentence(bound.variable)}"
        for bound in tested
        if bound.kept
    ]
    text = (
        "One Cox model with a smoothing spline per variable shows where risk stops following a "
        f"straight line. Of {len(tested)} bounds tested, the data supported "
        f"{listed(kept) or 'none'}."
    )
    figure = Figure(
        "Hazard of death along each variable, with the others held equal",
        [_spline(name, curve, variables[name]) for name, curve in study.splines.items()],
        note=f"Penalised splines of about {DEGREES_OF_FREEDOM} degrees of freedom with 95% bands, "
        "against the median, over the middle 99% of values. Creatinine is that of candidates off "
        "dialysis. Vertical lines are the score's bounds.",
        across=3,
    )
    return Section("Scales and bounds", [text, figure, _scales(derived), _bounds(derived)])


def interactions(study: Meld3Study) -> Section:
    derived = study.derived[DERIVED]
    kept = listed([term_label(term) for term in derived.form.interactions]) or "none"
    if not derived.interactions:
        return Section("Interactions", [f"No pair was tested. Fixed in advance: {kept}."])
    rows: list[list[Cell]] = [
        [
            Strong(term_label(test.term)) if test.kept else term_label(test.term),
            coefficient(derived.effects_with_all_pairs[test.term]),
            wording.number(test.gain, 1),
            wording.p_value(test.p_value),
            wording.p_value(test.adjusted_p_value),
        ]
        for test in derived.interactions
    ]
    blocks: list[Block] = [
        f"Of {len(rows)} pairs of variables, Holm's correction at {study.plan.alpha:g} kept "
        f"{kept}. A pair that was left out is unproven here, and may still have an effect.",
        TextTable(
            "Two-way interactions, those kept in bold",
            ["Pair", "Coefficient (95% CI)", "Gain in log-likelihood", "p", "Holm p"],
            rows,
            note="Each pair is tested by likelihood ratio beside the pairs kept above it. "
            "Coefficients are from the model that holds every pair.",
        ),
    ]
    return Section("Interactions", blocks)


def term_label(term: str) -> str:
    return TIMES.join(label(name) for name in term.split(TIMES))


def coefficient(effect: Effect) -> str:
    return wording.interval(effect.coefficient, effect.low, effect.high)


def listed(items: list[str]) -> str:
    """Items as a sentence lists them: a, b and c."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _spline(name: str, curve: Curve, variable: Variable) -> LineChart:
    x = curve.values
    spline, low, high, chosen = np.exp(
        np.clip([curve.spline, curve.low, curve.high, curve.chosen], -10, 10)
    )
    # A wide band runs off the chart instead of flattening the curves.
    least = max(min(low.min(), chosen.min()), min(spline.min(), chosen.min()) / 3)
    most = min(max(high.max(), chosen.max()), max(spline.max(), chosen.max()) * 3)
    bounds = [at for at in (variable.low, variable.high) if at is not None and x[0] <= at <= x[-1]]
    return LineChart(
        label(name),
        [Line("Spline", x, spline, low, high), Line("Chosen form", x, chosen, style="dashed")],
        x=Axis(with_unit(name), log=variable.scale == "log" and bool(x[0] > 0)),
        y=Axis("Hazard ratio", least, most, log=True),
        rules=[Rule(x=at, label=f"{at:g}") for at in bounds],
    )


def _scales(derived: Derived) -> TextTable:
    def row(choice: ScaleChoice) -> list[Cell]:
        fits = choice.log_likelihood
        lead = fits.get("log", np.nan) - fits.get("natural", np.nan)
        return [label(choice.variable), choice.chosen, wording.number(lead, 1, signed=True)]

    return TextTable(
        "Choice of scale",
        ["Variable", "Scale", "Log-likelihood, log less natural"],
        [row(choice) for choice in derived.scales],
        note="Bounds that failed their test are left out. The usual scale (log for bilirubin, INR "
        "and creatinine, otherwise natural) stands unless the other gains more than "
        f"{CLEAR_GAIN:g}.",
    )


def _bounds(derived: Derived) -> TextTable:
    def row(bound: BoundChoice) -> list[Cell]:
        theirs = published.BOUNDS.get(bound.variable)
        found = "No bend found" if bound.value is None else f"Best at {bound.value:g}"
        return [
            f"{label(bound.variable)}, {_SIDES[bound.side]}",
            _BASES.get(bound.basis, found),
            _bound(bound.value if bound.kept else None),
            "" if bound.gain is None else wording.number(bound.gain, 1),
            "" if bound.adjusted_p_value is None else wording.p_value(bound.adjusted_p_value),
            _bound(theirs[bound.side == "high"]) if theirs else "",
        ]

    return TextTable(
        "Choice of bounds",
        ["Bound", "Basis", "In the score", "Gain in log-likelihood", "Holm p", published.HEADING],
        [row(bound) for bound in derived.bounds],
        note="Sodium and albumin are modelled on their low side only, so each always has a "
        f"ceiling. {published.NOTE}",
    )


def _bound(value: float | None) -> str:
    return "none" if value is None else f"{value:g}"
