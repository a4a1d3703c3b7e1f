"""Forecasts and hazard ratios from the coefficients and baseline hazards of Cox models."""

from collections.abc import Sequence
from statistics import NormalDist

import attrs
import numpy as np

from waitlist.domain.table import TEXT, Bools, Floats, Ints, Table
from waitlist_adapters.models.encoding import Term

_Z_95 = NormalDist().inv_cdf(0.975)
_LARGEST_EXPONENT = 200.0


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
