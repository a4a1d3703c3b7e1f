"""Fit a score that never falls as a lab worsens.

A lab's slope is its own coefficient, plus each interaction's times the other variable. That is
linear in those variables, so it is least where each is at one end of its range. Holding it at 0 or
above there holds it for every patient.
"""

import attrs
import numpy as np

from waitlist.domain.fields import FIELDS
from waitlist.domain.table import Floats
from waitlist.research.meld3.form import Form, Sample
from waitlist.research.meld3.formula import TIMES
from waitlist.research.meld3.plan import USUAL
from waitlist.survival.cox import CoxFit, fit_cox

#: A coefficient nearer 0 than this is 0.
_ROUNDING_ERROR = 1e-7


def fit_monotone(sample: Sample, form: Form) -> tuple[CoxFit, tuple[str, ...]]:
    """The best such fit, and the labs for which a fit without constraints would have fallen.

    Each least slope that turns out negative is added as a constraint, until none is.
    """
    fit, design = sample.fit(form), form.design(sample.state)
    constraints: dict[tuple[float, ...], str] = {}
    while broken := {
        tuple(contrast): lab
        for lab, contrast in least_slopes(sample, form, fit.coefficients).items()
        if contrast @ fit.coefficients < 0 and tuple(contrast) not in constraints
    }:
        constraints |= broken
        fit = fit_cox(design, sample.days, sample.died, nonnegative=np.array(list(constraints)))
    cleaned = np.where(np.abs(fit.coefficients) < _ROUNDING_ERROR, 0, fit.coefficients)
    return attrs.evolve(fit, coefficients=cleaned), tuple(dict.fromkeys(constraints.values()))


def least_slopes(sample: Sample, form: Form, coefficients: Floats) -> dict[str, Floats]:
    """For each lab, the contrast of `coefficients` that gives its least slope in any patient."""
    contrasts = {lab: np.zeros(len(form.terms)) for lab in form.variables if lab in USUAL}
    for place, term in enumerate(form.terms):
        names = term.split(TIMES)
        for lab in contrasts.keys() & names:
            ends = [_ends(sample, form, other) for other in names if other != lab]
            contrasts[lab][place] = ends[0][int(coefficients[place] < 0)] if ends else 1
    return contrasts


def _ends(sample: Sample, form: Form, name: str) -> Floats:
    """A variable's least and greatest distance over all values that can be recorded.

    A kept column has no known limits, so the sample's stand in.
    """
    values = sample.state[name]
    if name in FIELDS:
        values = np.append(values, [FIELDS[name].low, FIELDS[name].high])
    distance = form.variables[name].distance(values)
    return np.quantile(distance[np.isfinite(distance)], [0, 1])
