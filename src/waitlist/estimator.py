"""`waitlist.fit` as a scikit-learn estimator."""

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


class CompetingRisks(BaseEstimator):  # type: ignore[misc]
    """Forecasts competing risks, within `Pipeline`, `GridSearchCV` and the like.

    `y` is a structured array of the event and then the time, as in scikit-survival; the event is
    a boolean, or the code of its cause with 0 for censored. Two columns in that order also do.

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
        day: int | None = None,
        cause: int = 1,
        settings: Mapping[str, Any] | None = None,
        random_state: int | None = 0,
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
        if not (cause == self.cause).any():
            raise InvalidValue(f"y has no event of cause {self.cause} in {len(days)} sample(s)")
        self.forecaster_ = bootstrap.fit(
            X,
            days,
            cause,
            self.model,
            patient=patient,
            seed=self.random_state or 0,
            settings=self.settings,
        )
        self.day_ = self.day or max(int(np.ceil(np.median(days[cause > 0]))), 1)
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's chance of `cause` by `day`. Higher is riskier, as in scikit-survival."""
        check_is_fitted(self)
        return self.predict_cumulative_incidence(X, [self.day_])[:, self.cause - 1, 0]

    def predict_cumulative_incidence(self, X: Any, days: Sequence[int]) -> Floats:
        """The chance of each cause by each day, in the shape (rows, causes, days)."""
        check_is_fitted(self)
        return self.forecaster_.incidence(self._checked(X, reset=False), days)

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
    """Days and causes. Named fields are told apart by their names, or else by their order."""
    names = getattr(getattr(y, "dtype", None), "names", None) or list(getattr(y, "columns", ()))
    if names:
        timed = [str(name).lower() in ("days", "time", "duration") for name in names]
        columns = [np.asarray(y[name]) for name in names[:: -1 if timed[0] else 1]]
    else:
        columns = list(np.atleast_2d(np.asarray(y).T))
    if len(columns) != 2:
        raise InvalidValue("y must have two fields or columns: the event, and then its time")
    return as_numbers(columns[1], "the time in y"), as_numbers(columns[0], "the event in y")
