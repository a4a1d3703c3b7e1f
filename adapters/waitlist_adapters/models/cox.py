"""One Cox model per cause, with the other causes censored.

On a waiting list hazards are far from proportional: a high score makes a transplant likely this
week, and says little about those who still wait a year later. So a list's model has coefficients
for each window of time since the forecast, shrunk toward those of the proportional model.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import attrs
import numpy as np
from attrs.validators import and_, deep_iterable, ge, lt, optional

from waitlist.domain.table import TEXT, Bools, Floats, Ints, Table
from waitlist.survival.cox import CoxFit, fit_cox
from waitlist_adapters.models.backend import Arrays, TrainingData, settings_from
from waitlist_adapters.models.encoding import Term

SEARCH_SPACE = {"penalty": [None, 1.0, 10.0, 100.0]}

_PENALTY: Any = [ge(0), lt(math.inf)]
_WINDOWS: Any = deep_iterable(and_(ge(1), lt(2**31)))
_Z_95 = NormalDist().inv_cdf(0.975)
_LARGEST_EXPONENT = 200.0
#: Patients with the event that an unpenalised estimate needs, for each term and in each group.
_FEWEST_EVENTS = 5
#: A term with less than this share of its variance unexplained by earlier terms repeats them.
_REDUNDANT = 1e-9
#: The days on which the windows of a waiting list's model end. The last window has no end.
_LIST_WINDOWS = (7, 30, 91, 365)
#: The prior standard deviations of a window's coefficients around the proportional model's: of
#: the factor by which they all grow or fade together, and of each standardised one by itself.
_COMMON_SD, _OWN_SD = 0.5, 0.2


@attrs.frozen(kw_only=True)
class Settings:
    #: The ridge penalty on every coefficient, as 1 over its prior variance; 0 for none at all.
    #: By default only what has too few events to be estimated is penalised.
    penalty: float | None = attrs.field(default=None, validator=optional(_PENALTY))
    #: The days on which windows end; none for proportional hazards. By default a waiting list's
    #: rows get `_LIST_WINDOWS`, and a caller's own arrays get none.
    windows: tuple[int, ...] | None = attrs.field(default=None, validator=optional(_WINDOWS))


@attrs.frozen(eq=False, kw_only=True)
class CoxModels:
    """A model for each cause, over the same terms and the same days."""

    #: The proportional model, each in the shape (causes, terms). A term that was not estimated has
    #: a standard error of 0.
    coefficients: Floats
    standard_errors: Floats
    shrunk: Bools
    #: Every day with an event of any cause, and Breslow's steps on them as (causes, days).
    event_days: Floats
    baseline: Floats
    #: The last day of each window but the final one, and the coefficients that forecasts use, as
    #: (windows, causes, terms). A proportional model is one window.
    window_ends: Floats = attrs.field(factory=lambda: np.zeros(0))
    by_window: Floats = attrs.field(
        default=attrs.Factory(lambda model: model.coefficients[None], takes_self=True)
    )

    def incidence(self, x: Floats, days: Ints) -> Floats:
        """The product-limit form, which stays calibrated where many events share a day."""
        steps = self._steps_by(days)
        chance = self._hazards(x, steps.max())
        ending = chance.sum(axis=1, keepdims=True)
        chance /= np.maximum(ending, 1)
        chance[..., 1:] *= np.maximum(1 - ending[..., :-1], 0).cumprod(axis=2)
        return chance.cumsum(axis=2, out=chance)[..., steps]

    def single_cause_risk(self, x: Floats, days: Ints) -> Floats:
        """From Breslow's survival, as scikit-survival gives it."""
        steps = self._steps_by(days)
        return -np.expm1(-self._hazards(x, steps.max()).cumsum(axis=2)[..., steps])

    def hazard_ratios(self, terms: Sequence[Term]) -> Table:
        """Per unit of a number, or against the reference level, with 95% Wald intervals.

        These are over all of follow-up. Any windows add a column each, such as `days_8_to_30`.
        """
        cause, term = np.nonzero(self.standard_errors)
        scale = np.array([t.scale for t in terms])[term]
        coefficient = self.coefficients[cause, term] / scale
        error = self.standard_errors[cause, term] / scale
        reference = {t.feature: t.level for t in terms if t.kind == "reference"}
        ends = self.window_ends.astype(int)
        spans = zip([0, *ends + 1], [*ends, "end"], strict=True)
        by_window = {
            f"days_{first}_to_{last}": _finite_exp(own[cause, term] / scale)
            for (first, last), own in zip(spans, self.by_window, strict=True)
            if len(ends)
        }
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
                **by_window,
            }
        )

    def _steps_by(self, days: Ints) -> Ints:
        return np.searchsorted(self.event_days, days, side="right")

    def _hazards(self, x: Floats, steps: int) -> Floats:
        """The shape is (rows, causes, days): a 0, then the hazard on the first `steps` days."""
        relative = _finite_exp(np.stack([x @ own.T for own in self.by_window], axis=2))
        window = np.searchsorted(self.window_ends, np.append(0, self.event_days[:steps]))
        hazards = relative.take(window, axis=2)
        hazards *= np.pad(self.baseline[:, :steps], [(0, 0), (1, 0)])
        return hazards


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
    ends = _window_ends(chosen, data)
    by_window = np.zeros((len(ends) + 1, *coefficients.shape))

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
            windows = _windows(x[:, estimated], event, ends, fit, data)
            for window, (own, days, hazard) in enumerate(windows):
                by_window[window, index, free] = own
                baseline[index, np.searchsorted(event_days, days)] = hazard
        data.progress("Fitting Cox models", index + 1, data.causes)
    return {
        "coefficients": coefficients,
        "standard_errors": errors,
        "shrunk": penalties > 0,
        "event_days": event_days,
        "baseline": baseline,
        "window_ends": ends,
        "by_window": by_window,
    }


def _window_ends(settings: Settings, data: TrainingData) -> Floats:
    usual = _LIST_WINDOWS if len(data.about) else ()
    ends = np.unique(np.array(usual if settings.windows is None else settings.windows, float))
    return ends[ends < data.horizon]


def _windows(
    x: Floats, event: Bools, ends: Floats, proportional: CoxFit, data: TrainingData
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Each window's coefficients, its days with an event, and the hazard on them where x is 0.

    A window is fitted to the rows that reach it, censored at its end. The fit is of the change
    from the `proportional` coefficients, so a window with few events stays close to those.
    """
    overall = proportional.coefficients
    prior = _COMMON_SD**2 * np.outer(overall, overall) + _OWN_SD**2 * np.eye(len(overall))
    weights, penalty = _weights(data), np.linalg.inv(prior).astype(float)
    for after, last in pairwise([-1, *ends, np.inf]):
        rows = data.days > after
        within = event[rows] & (data.days[rows] <= last)
        if not within.any():
            yield overall, np.zeros(0), np.zeros(0)
            continue
        fit, own = proportional, overall
        if len(ends):
            fit = fit_cox(
                x[rows],
                np.minimum(data.days[rows], last),
                within,
                weights=weights[rows],
                penalty=penalty,
                offset=x[rows] @ overall,
            )
            own = overall + fit.coefficients
        yield own, fit.event_days, fit.hazard * np.exp(-fit.centre @ fit.coefficients)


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
    independent = data.patient.max() + 1 == len(x) and np.ptp(data.weight) == 0
    return fit_cox(
        x,
        data.days,
        event,
        weights=_weights(data),
        penalty=np.diag(penalty),
        cluster=None if independent else data.patient,
    )


def _weights(data: TrainingData) -> Floats:
    """Scaled so that the rows weigh as much against a penalty as their patients would."""
    return data.weight * (data.patient.max() + 1) / data.weight.sum()


def load(arrays: Arrays) -> CoxModels:
    return CoxModels(**arrays)
