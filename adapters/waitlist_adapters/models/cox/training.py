"""Fitting a Cox model to each cause, with the other causes censored.

scikit-survival's coordinate descent finds the coefficients. It takes no weights and gives no
standard errors, so Newton's method finishes from its answer and supplies both.
"""

import warnings

import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from waitlist.domain.table import Bools, Floats, Ints
from waitlist.survival.cox import CoxFit, fit_cox
from waitlist_adapters.models.backend import Arrays, TrainingData
from waitlist_adapters.models.cox.settings import Settings

#: Patients with the event that an unpenalised estimate needs, for each term and in each group.
_FEWEST_EVENTS = 5
_MOST_SWEEPS = 100


def train(data: TrainingData, settings: Settings) -> Arrays:
    """The fields of `CoxModels`. A cause with no events keeps a hazard of 0."""
    free = np.array([term.kind != "reference" for term in data.terms], dtype=bool)
    x = data.x[:, free]
    event_days = np.unique(data.days[data.cause > 0])
    coefficients, errors, penalties = np.zeros((3, data.causes, len(free)))
    baseline = np.zeros((data.causes, len(event_days)))

    for index in range(data.causes):
        event = (data.cause == index + 1) & (data.weight > 0)
        if event.any():
            penalty = _penalty(x, event, data.patient, settings)
            fit = _fit(x, event, penalty, data)
            coefficients[index, free], errors[index, free] = fit.coefficients, fit.standard_errors
            penalties[index, free] = penalty
            at_origin = np.exp(-fit.centre @ fit.coefficients)
            baseline[index, np.searchsorted(event_days, fit.event_days)] = fit.hazard * at_origin
        data.progress("Fitting Cox models", index + 1, data.causes)
    return {
        "coefficients": coefficients,
        "standard_errors": errors,
        "shrunk": penalties > 0,
        "event_days": event_days,
        "baseline": baseline,
    }


def _penalty(x: Floats, event: Bools, patient: Ints, settings: Settings) -> Floats:
    """Each term's ridge penalty: the one that was set, or else only what scarce events call for.

    Unpenalised, a small centre that has had no death yet would be forecast never to have one.
    """
    terms = x.shape[1]
    if settings.penalty is not None:
        return np.full(terms, settings.penalty)
    struck = x[event][np.unique(patient[event], return_index=True)[1]]
    lowest, highest = x.min(axis=0), x.max(axis=0)
    in_smaller_group = np.minimum((struck > lowest).sum(axis=0), (struck < highest).sum(axis=0))
    # The second part gives the log hazard ratio between the two groups a prior variance of 1.
    unsupported_terms = max(terms - len(struck) / _FEWEST_EVENTS, 0)
    return unsupported_terms + (in_smaller_group < _FEWEST_EVENTS) * (highest - lowest) ** 2


def _fit(x: Floats, event: Bools, penalty: Floats, data: TrainingData) -> CoxFit:
    """Where patients repeat or rows are weighted, the standard errors are robust by patient."""
    patients = data.patient.max() + 1
    independent = patients == len(x) and np.ptp(data.weight) == 0
    return fit_cox(
        x,
        data.days,
        event,
        weights=data.weight * patients / data.weight.sum(),
        penalty=np.diag(penalty),
        start=descend(x, data.days, event, penalty / patients),
        cluster=None if independent else data.patient,
    )


def descend(x: Floats, days: Ints, event: Bools, penalty_per_row: Floats) -> Floats | None:
    """Coxnet's coefficients under a ridge penalty; None where it has none to give."""
    if min(x.shape) < 2:
        return None
    penalty = penalty_per_row + 1e-9  # Coxnet needs some penalty, and some lasso in it
    solver = CoxnetSurvivalAnalysis(
        alphas=[penalty.mean()], penalty_factor=penalty, l1_ratio=1e-9, max_iter=_MOST_SWEEPS
    )
    with warnings.catch_warnings(action="ignore"):  # stopping early is harmless here
        try:
            return solver.fit(x, Surv.from_arrays(event, days)).coef_[:, 0]
        except ArithmeticError:
            return None
