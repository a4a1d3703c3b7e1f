"""What an evaluation gives back."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from waitlist.application.evaluation.measures import CURVE, NET_BENEFIT
from waitlist.application.rows import Rows
from waitlist.domain.errors import NotFound
from waitlist.domain.table import TEXT
from waitlist.survival.metrics.follow_up import cause_name
from waitlist.survival.verdict import Verdict, verdict

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

#: The subgroup and level of a figure on all rows.
ALL = ("all", "all")
#: The level of the rows whose subgroup is not recorded.
UNKNOWN = "unknown"
#: The cause of a figure that sets death against transplant.
BOTH = "both"
#: The cause of a figure on the rows as they would have fared with no transplant.
WITHOUT_TRANSPLANT = "death_without_transplant"
#: The metrics of calibration, which are 1 for a right forecast.
RATIO, SLOPE = "observed_expected", "calibration_slope"
#: Metrics in which neither higher nor lower is better.
UNRANKED = ("observed", "expected", RATIO, SLOPE, "cec_baseline")


@attrs.frozen(init=False)
class Caveat:
    """What a reader of a result must know. The page and the terminal put it into words."""

    kind: str
    about: Mapping[str, Any]

    def __init__(self, kind: str, **about: Any) -> None:
        self.__attrs_init__(kind, about)


@attrs.frozen(kw_only=True)
class Finding:
    """One figure, or one difference (`model` minus `rival`), with its 95% interval."""

    model: str
    rival: str | None = None
    metric: str
    cause: str
    day: float
    #: "competing", "censored", or with transplants "weighted out".
    other_causes: str
    subgroup: str
    level: str
    threshold: float = np.nan
    #: The mean forecast, at a point of a calibration curve.
    expected: float = np.nan
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    standard_error: float = np.nan
    p_value: float = np.nan
    rows: int
    events: int
    #: Why the estimate or its interval is missing.
    reason: str | None = None

    @property
    def verdict(self) -> Verdict | None:
        """How `model` did against `rival`. It is None for a metric on which neither can win."""
        if self.rival is None or self.metric in UNRANKED:
            return None
        # Equal figures that rest on one or two events are no evidence of a tie.
        if self.reason:
            return Verdict.TOO_FEW
        lower = self.metric == "brier"
        return verdict(self.estimate, self.low, self.high, lower_is_better=lower, few_events=False)

    @property
    def direction(self) -> str | None:
        """How the forecasts are off, if this is a ratio or a slope whose interval excludes 1."""
        if self.rival or self.metric not in (RATIO, SLOPE) or not (self.low > 1 or self.high < 1):
            return None
        if self.metric == RATIO:
            return "too low" if self.low > 1 else "too high"
        return "too moderate" if self.low > 1 else "too extreme"

    def withheld(self, reason: str) -> "Finding":
        """The same finding without its numbers."""
        blank: dict[str, Any] = dict.fromkeys((*_HOW_MUCH, "p_value"), np.nan)
        return attrs.evolve(self, reason=reason, **blank)


_WHAT = ("metric", "cause", "day", "other_causes")
_WHERE = ("subgroup", "level")
_HOW_MUCH = ("estimate", "low", "high", "standard_error")
_FROM = ("rows", "events", "reason")
_IN_WORDS = ("reason", "verdict", "direction")
_TEXTS = {"model", "rival", "metric", "cause", "other_causes", *_WHERE, *_IN_WORDS}


@attrs.frozen(eq=False, repr=False)
class Evaluation:
    """Every figure and difference. Look one up, or take a whole table."""

    findings: Sequence[Finding]
    bootstrap: int
    seed: int

    @cached_property
    def figures(self) -> Rows:
        """A row per model, metric, cause, day and subgroup."""
        found = [f for f in self.findings if not f.rival and f.metric not in (CURVE, NET_BENEFIT)]
        return _rows(found, "model", *_WHAT, *_WHERE, *_HOW_MUCH, *_FROM, "direction")

    @cached_property
    def differences(self) -> Rows:
        """`model` minus `rival`, on the rows that both forecast."""
        found = [f for f in self.findings if f.rival]
        columns = ("model", "rival", *_WHAT, "threshold", *_WHERE, *_HOW_MUCH, "p_value", *_FROM)
        return _rows(found, *columns, "verdict")

    @cached_property
    def calibration(self) -> Rows:
        """Observed risk (`estimate`) against mean forecast (`expected`), by tenth of forecast."""
        found = [f for f in self.findings if f.metric == CURVE]
        return _rows(found, "model", *_WHAT[1:], "expected", *_HOW_MUCH, *_FROM)

    @cached_property
    def net_benefit(self) -> Rows:
        """Decision curves, with the model "everyone" acting on all rows."""
        found = [f for f in self.findings if f.metric == NET_BENEFIT and not f.rival]
        return _rows(found, "model", *_WHAT[1:], "threshold", *_HOW_MUCH, *_FROM)

    @cached_property
    def levels(self) -> dict[str, list[tuple[str, str]]]:
        """By name, each subgroup that was measured apart, as `figure` takes it."""
        found: dict[str, list[tuple[str, str]]] = {}
        for group in dict.fromkeys((each.subgroup, each.level) for each in self.findings):
            found.setdefault(group[0], []).append(group)
        return {name: groups for name, groups in found.items() if groups != [ALL]}

    def figure(
        self,
        model: str,
        metric: str,
        day: float,
        of: int | str = 1,
        *,
        subgroup: tuple[str, str] = ALL,
    ) -> Finding:
        """One figure, of a cause by its code or name. Raises `NotFound` if there is none."""
        return self._find(model, None, metric, day, of, subgroup)

    def difference(
        self,
        model: str,
        rival: str,
        metric: str,
        day: float,
        of: int | str = 1,
        *,
        subgroup: tuple[str, str] = ALL,
    ) -> Finding:
        """`model` minus `rival`, in either order."""
        try:
            found = self._find(rival, model, metric, day, of, subgroup)
        except NotFound:
            return self._find(model, rival, metric, day, of, subgroup)
        turned = {"estimate": -found.estimate, "low": -found.high, "high": -found.low}
        return attrs.evolve(found, model=model, rival=rival, **turned)  # type: ignore[arg-type]

    def gaps(
        self,
        models: Sequence[str],
        rivals: Sequence[str],
        parts: Sequence[tuple[str, int]],
        days: Iterable[float],
    ) -> list[Finding]:
        """Each of `models` minus each of `rivals`, for each metric and cause of `parts`, by day."""
        return [
            self.difference(model, rival, metric, day, of)
            for model, rival, (metric, of), day in product(models, rivals, parts, days)
        ]

    def series(
        self, model: str, metric: str, days: Sequence[float], of: int | str = 1
    ) -> list[Finding]:
        """The figure at each of `days`; empty if the metric does not apply to the model."""
        try:
            return [self.figure(model, metric, day, of) for day in days]
        except NotFound:
            return []

    def to_pandas(self) -> "pd.DataFrame":
        """The figures as a pandas frame."""
        return self.figures.to_pandas()

    def to_polars(self) -> "pl.DataFrame":
        """The figures as a polars frame."""
        return self.figures.to_polars()

    def tables(self) -> Mapping[str, Rows]:
        """The four tables by name."""
        names = ("figures", "differences", "calibration", "net_benefit")
        return {name: getattr(self, name) for name in names}

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(rows)} rows" for name, rows in self.tables().items())
        return f"Evaluation({sizes}, bootstrap={self.bootstrap})"

    def _find(
        self,
        model: str,
        rival: str | None,
        metric: str,
        day: float,
        of: int | str,
        subgroup: tuple[str, str],
    ) -> Finding:
        name = of if isinstance(of, str) else cause_name(of)
        for cause in (name, BOTH):
            if found := self._index.get((model, rival, metric, cause, day, *subgroup)):
                return found
        against = f" against {rival!r}" if rival else ""
        raise NotFound(f"there is no {metric} of {model!r}{against} for {name}, day {day}")

    @cached_property
    def _index(self) -> dict[tuple[Any, ...], Finding]:
        return {
            (f.model, f.rival, f.metric, f.cause, f.day, f.subgroup, f.level): f
            for f in self.findings
            if f.metric not in (CURVE, NET_BENEFIT)
        }


def _rows(findings: Sequence[Finding], *names: str) -> Rows:
    return Rows(
        {
            name: np.array([getattr(f, name) for f in findings], TEXT if name in _TEXTS else None)
            for name in names
        }
    )
