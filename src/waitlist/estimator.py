"""`waitlist.fit` as a scikit-learn estimator."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from waitlist import bootstrap
from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Floats, as_numbers
from waitlist.survival import metrics
from waitlist.survival.metrics.checks import in_days

#: Models count whole days. Fractional times are stretched until the longest is at least this.
_FINE_ENOUGH = 1826
_NAMES_A_TIME = re.compile("time|duration|day|week|month|year", re.IGNORECASE)


class CompetingRisks(BaseEstimator):  # type: ignore[misc]
    """Forecasts competing risks, within `Pipeline`, `GridSearchCV` and the like.

    `y` is a structured array of the event and then the time, as in scikit-survival; the event is
    a boolean, or the code of its cause with 0 for censored. Two columns in that order also do.
    Times may be in any unit, such as years, and `day` and `days` are then in that unit.

    Args:
        model: "default", "cox", "rsf", "deephit" or a registered name.
        day: The horizon of `predict` and `score`; by default the median day of the events.
        cause: The cause that `predict` and `score` are about.
        settings: The model's own settings.
    """

    def __init__(
        self,
        model: str = "default",
        *,
        day: float | None = None,
        cause: int = 1,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.model = model
        self.day = day
        self.cause = cause
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Any, y: Any, patient: ArrayLike | None = None) -> Self:
        """Rows that share a `patient` stay together wherever the model holds some out."""
        X = self._checked(X, y=y, reset=True)
        days, cause = _outcomes(y)
        if self.cause < 1 or (self.day is not None and self.day <= 0):
            raise InvalidValue("cause must be 1 or more, and day above 0")
        if not (cause == self.cause).any():
            raise InvalidValue(f"y has no event of cause {self.cause} in {len(days)} sample(s)")
        self.stretch_ = max(np.ceil(_FINE_ENOUGH / days.max()), 1) if (days % 1).any() else 1
        seed = self.random_state or 0
        self.forecaster_ = bootstrap.fit(
            X,
            days * self.stretch_,
            cause,
            self.model,
            patient=patient,
            seed=int(seed.randint(2**31)) if isinstance(seed, np.random.RandomState) else seed,
            settings=self.settings,
        )
        self.day_ = self.day or float(np.quantile(days[cause > 0], 0.5, method="higher")) or 1
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's chance of `cause` by `day`. Higher is riskier, as in scikit-survival."""
        check_is_fitted(self)
        return self.predict_cumulative_incidence(X, [self.day_])[:, self.cause - 1, 0]

    def predict_cumulative_incidence(self, X: Any, days: Sequence[float]) -> Floats:
        """The chance of each cause by each day, in the shape (rows, causes, days)."""
        check_is_fitted(self)
        steps = np.ceil(as_numbers(days, "days") * self.stretch_).astype(int).tolist()
        return self.forecaster_.incidence(self._checked(X, reset=False), steps)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C for `cause` up to `day`, with the other causes competing."""
        risk = self.predict(X)
        return metrics.harrell_c(*_outcomes(y), risk, self.day_, self.cause, competing=True)

    def _checked(self, X: Any, *, reset: bool, **y: Any) -> Any:
        """A frame keeps its names and its text; anything else becomes an array of numbers."""
        if "y" in y and y["y"] is None:
            raise InvalidValue("CompetingRisks requires y to be passed, but the target y is None")
        framed = hasattr(X, "columns")
        checks = {"skip_check_array": True} if framed else {"ensure_all_finite": "allow-nan"}
        return validate_data(self, X, reset=reset, **checks)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def _outcomes(y: Any) -> tuple[Floats, Floats]:
    """Days and causes. Named fields are told apart by their types, names, or else their order."""
    names = getattr(getattr(y, "dtype", None), "names", None) or list(getattr(y, "columns", ()))
    if names:
        ranked = sorted(
            names, key=lambda n: (y[n].dtype != bool, bool(_NAMES_A_TIME.search(str(n))))
        )
        columns = [np.asarray(y[name]) for name in ranked]
    else:
        columns = list(np.atleast_2d(np.asarray(y).T))
    if len(columns) != 2 or (set(columns[1]) <= {0, 1} and not set(columns[0]) <= {0, 1}):
        raise InvalidValue("y must have two fields or columns: the event, and then its time")
    return as_numbers(in_days(columns[1], "y"), "the time in y"), as_numbers(
        columns[0], "the event in y"
    )
