"""One Cox proportional hazards model per cause, with the other causes censored."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, lt, optional

from waitlist.domain.table import TEXT, Bools, Floats, Ints, Table
from waitlist.survival.cox import CoxFit, fit_cox
from waitlist_adapters.models.backend import Arrays, TrainingData, settings_from
from waitlist_adapters.models.encoding import Term

SEARCH_SPACE = {"penalty": [None, 1.0, 10.0, 100.0]}

_PENALTY: Any = [ge(0), lt(math.inf)]
_Z_95 = NormalDist().inv_cdf(0.975)
_LARGEST_EXPONENT = 200.0
#: Patients with the event that an unpenalised estimate needs, for each term and in each group.
_FEWEST_EVENTS = 5
#: A term with less than this share of its variance unexplained by earlier terms repeats them.
_REDUNDANT = 1e-9


@attrs.frozen(kw_only=True)
class Settings:
    #: The ridge penalty on every coefficient, as 1 over its prior variance; 0 for none at all.
    #: By default only what has too few events to be estimated is penalised.
    penalty: float | None = attrs.field(default=None, validator=optional(_PENALTY))


@attrs.frozen(eq=False, kw_only=True)
class CoxModels:
    """A model for each cause, over the same terms and the same days."""

    #: Each in the shape (causes, terms). A term that was not estimated has a standard error of 0.
    coefficients: Floats
    standard_errors: Floats
    shrunk: Bools
    #: Every day with an event of any cause, and Breslow's steps on them as (causes, days).
    event_days: Floats
    baseline: Floats

    def incidence(self, x: Floats, days: Ints) -> Floats:
        """The product-limit form, which stays calibrated where many events share a day."""
        steps = self._steps_by(days)
        baseline = np.pad(self.baseline[:, : steps.max()], [(0, 0), (1, 0)])
        chance = self._relative_hazard(x) * baseline
        ending = chance.sum(axis=1, keepdims=True)
        chance /= np.maximum(ending, 1)
        chance[..., 1:] *= np.maximum(1 - ending[..., :-1], 0).cumprod(axis=2)
        return chance.cumsum(axis=2, out=chance)[..., steps]

    def single_cause_risk(self, x: Floats, days: Ints) -> Floats:
        """From Breslow's survival, as scikit-survival gives it."""
        cumulative = np.pad(self.baseline.cumsum(axis=1), [(0, 0), (1, 0)])
        return -np.expm1(-self._relative_hazard(x) * cumulative[:, self._steps_by(days)])

    def hazard_ratios(self, terms: Sequence[Term]) -> Table:
        """Per unit of a number, or against the reference level, with 95% Wald intervals."""
        cause, term = np.nonzero(self.standard_errors)
        scale = np.array([t.scale for t in terms])[term]
        coefficient = self.coefficients[cause, term] / scale
        error = self.standard_errors[cause, term] / scale
        reference = {t.feature: t.level for t in terms if t.kind == "reference"}
        return Table(
            {
                "cause": cause + 1,
                "term": np.array([t.name for t in terms], dtype=TEXT)[term],
                "against": np.array([reference.get(t.feature) for t in terms], dtype=TEXT)[term],
                "hazard_ratio": _finite_exp(coefficient),
                "low": _finite_exp(coefficient - _Z_95 * error),
                "high": _finite_exp(coefficient + _Z_95 * error),
                "coefficient": coefficient,
                "standard_error": error,
                "shrunk": self.shrunk[cause, term],
            }
        )

    def _steps_by(self, days: Ints) -> Ints:
        return np.searchsorted(self.event_days, days, side="right")

    def _relative_hazard(self, x: Floats) -> Floats:
        return _finite_exp(x @ self.coefficients.T)[:, :, None]


def _finite_exp(exponent: Floats) -> Floats:
    return np.exp(np.minimum(exponent, _LARGEST_EXPONENT))


def fit(data: TrainingData, settings: Mapping[str, Any]) -> Arrays:
    """The fields of `CoxModels`. A cause with no events keeps a hazard of 0."""
    chosen = settings_from(Settings, settings)
    candidates = np.flatnonzero([term.kind != "reference" for term in data.terms])
    x = data.x[:, candidates]
    repeats = _repeats_earlier_terms(x)
    event_days = np.unique(data.days[data.cause > 0])
    coefficients, errors, penalties = np.zeros((3, data.causes, len(data.terms)))
    baseline = np.zeros((data.causes, len(event_days)))

    for index in range(data.causes):
        event = (data.cause == index + 1) & (data.weight > 0)
        if event.any():
            penalty = _penalty(x, event, data.patient, chosen)
            # Unpenalised copies would share one effect, and each would report half of it.
            estimated = ~repeats | (penalty > 0)
            free, penalty = candidates[estimated], penalty[estimated]
            fit = _fit(x[:, estimated], event, penalty, data)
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


def _repeats_earlier_terms(x: Floats) -> Bools:
    """Which of these centred columns the ones before it determine, by Gaussian elimination."""
    left = x.T @ x
    whole, repeats = left.diagonal().copy(), np.zeros(x.shape[1], dtype=bool)
    for term in range(x.shape[1]):
        repeats[term] = left[term, term] <= _REDUNDANT * whole[term]
        if not repeats[term]:
            left -= np.outer(left[term], left[term]) / left[term, term]
    return repeats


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
        cluster=None if independent else data.patient,
    )


def load(arrays: Arrays) -> CoxModels:
    return CoxModels(**arrays)
