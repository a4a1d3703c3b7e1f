"""What `evaluate` compares, and the catalogue of what it measures."""

import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from waitlist.domain.errors import InvalidValue
from waitlist.domain.table import Bools, Column, Floats, as_numbers
from waitlist.survival.metrics import accuracy, ranking
from waitlist.survival.metrics.checks import checked_chances
from waitlist.survival.metrics.coherence import Coherence, coherent
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import Horizon

#: The rival that gives everyone the observed incidence, and owns figures that need no forecast.
NO_MODEL = "no model"
#: The rival that acts on everyone, in a decision curve.
EVERYONE = "everyone"

CURVE, NET_BENEFIT = "calibration_curve", "net_benefit"
#: The metrics that read a forecast on every day of a grid.
WHOLE_CURVES = ("time_dependent_c", "cec", "cec_balanced", "cec_baseline")

#: The rule of three: what was never seen among n patients may still happen to 3 in n.
_UNSEEN = 3


@attrs.frozen(eq=False)
class Rival:
    """Risks in the shape (rows, causes, days of `grid`). A score only ranks, and only for death."""

    name: str
    risks: Floats
    grid: Floats
    is_score: bool
    #: The rows that it has a forecast for. The others hold 0.
    known: Bools

    @classmethod
    def of(cls, name: str, given: ArrayLike, rows: int, grid: Floats) -> Self:
        """Check a caller's score per row, chances of death per day, or whole forecast."""
        values = as_numbers(given, name)
        is_score = values.ndim == 1
        if (
            values.ndim not in (1, 2, 3)
            or not values.size
            or len(values) != rows
            or not (is_score or values.shape[-1] == len(grid))
        ):
            raise InvalidValue(
                f"{name} has the shape {values.shape}; give chances as ({rows}, causes, "
                f"{len(grid)}), chances of death as ({rows}, {len(grid)}), or a score as "
                f"({rows},). The last axis follows grid=, or at= if there is no grid"
            )
        if not is_score:
            checked_chances(values, name)
        known = np.isfinite(values.reshape(rows, -1).sum(axis=1))
        filled = values if known.all() else np.nan_to_num(values, posinf=0, neginf=0)
        if is_score:
            filled = np.broadcast_to(filled[:, None], (rows, len(grid)))
        return cls(name, filled.reshape(rows, -1, len(grid)), grid, is_score, known)

    @property
    def causes(self) -> int:
        return self.risks.shape[1]

    def risk(self, of: int, day: float) -> Floats:
        return np.ascontiguousarray(self.risks[:, of - 1, np.argmax(self.grid == day)])

    def take(self, rows: Column) -> Self:
        return attrs.evolve(self, risks=self.risks[rows], known=self.known[rows])


class Needs(enum.Enum):
    RANKS = enum.auto()
    CHANCES = enum.auto()
    BOTH_CAUSES = enum.auto()


@attrs.frozen
class Measure:
    """One metric: how it is estimated for a rival, for no model, or for both."""

    name: str
    of_rival: Callable[[Horizon, Rival], Estimate] | None = None
    of_no_model: Callable[[Horizon], Estimate] | None = None
    needs: Needs = Needs.CHANCES
    #: Whether other causes compete unless the caller says otherwise.
    competing: bool = True
    limits: tuple[float, float] = (0.0, 1.0)
    threshold: float = np.nan
    #: From the patients with each event, how far a kind of patient that happens to be absent could
    #: move the figure. It matters where a forecast nearly always names the same event.
    margin: Callable[[Sequence[int]], float] = lambda _: 0.0

    def suits(self, rival: Rival, of: int) -> bool:
        if self.of_rival is None or rival.causes < (2 if self.needs is Needs.BOTH_CAUSES else of):
            return False
        return self.needs is Needs.RANKS or not rival.is_score


def chosen(
    names: Iterable[str] | None, *, competing: bool | None, has_grid: bool, thresholds: Floats
) -> list[Measure]:
    """The named measures, or all that can be had, each treating other causes as asked."""
    every = list(_catalogue(thresholds, weigh_events=competing is not False))
    possible = [measure for measure in every if has_grid or measure.name not in WHOLE_CURVES]
    if names is not None:
        wanted = {names} if isinstance(names, str) else set(names)
        known = dict.fromkeys(measure.name for measure in every)
        if unknown := wanted - {*known, NET_BENEFIT}:
            raise InvalidValue(f"{min(unknown)!r} is no metric; choose from {', '.join(known)}")
        if lacking := wanted - {NET_BENEFIT, *(measure.name for measure in possible)}:
            raise InvalidValue(f"{min(lacking)} needs whole curves; give their days as grid=")
        possible = [measure for measure in possible if measure.name in wanted]
    if competing is None:
        return possible
    return [
        each if each.needs is Needs.BOTH_CAUSES else attrs.evolve(each, competing=competing)
        for each in possible
    ]


def by_estimand(competing: bool | None) -> Iterator[tuple[set[str], bool]]:
    """The metrics that let other causes compete, then those that censor them, which get True.

    Each must be given a forecast of its own quantity.
    """
    every = chosen(None, competing=competing, has_grid=True, thresholds=np.array([0.5]))
    for censored in (False, True):
        if names := {each.name for each in every if each.competing != censored}:
            yield names, censored


def _catalogue(thresholds: Floats, *, weigh_events: bool) -> Iterator[Measure]:
    yield Measure("observed", of_no_model=lambda horizon: horizon.observed)
    yield Measure("expected", _on_the_day(accuracy.expected))
    yield Measure("brier", _on_the_day(accuracy.brier), accuracy.brier_null)
    yield Measure("brier_gain", _on_the_day(accuracy.brier_gain), limits=(-np.inf, 1))
    yield Measure("auc", _on_the_day(ranking.auc), needs=Needs.RANKS)
    yield Measure("harrell_c", _on_the_day(ranking.harrell_c), needs=Needs.RANKS, competing=False)
    yield Measure("uno_c", _on_the_day(ranking.uno_c), needs=Needs.RANKS, competing=False)
    yield Measure("time_dependent_c", _along_curves, needs=Needs.RANKS, competing=False)
    yield Measure("observed_expected", _on_the_day(accuracy.observed_expected), limits=(0, np.inf))
    yield Measure(
        "calibration_slope", _on_the_day(accuracy.calibration_slope), limits=(-np.inf, np.inf)
    )
    yield Measure(CURVE)
    yield from _coherence(weigh_events)
    yield from map(_net_benefit, thresholds)


def _on_the_day(
    metric: Callable[[Horizon, Floats], Estimate],
) -> Callable[[Horizon, Rival], Estimate]:
    return lambda horizon, rival: metric(horizon, rival.risk(horizon.of, horizon.day))


def _along_curves(horizon: Horizon, rival: Rival) -> Estimate:
    if rival.is_score:
        return ranking.harrell_c(horizon, rival.risk(horizon.of, horizon.day))
    return ranking.time_dependent_c(horizon, rival.risks[:, horizon.of - 1], rival.grid)


def _coherence(weighted: bool) -> Iterator[Measure]:
    def among(horizon: Horizon) -> Coherence:
        return Coherence(horizon.follow_up, horizon.day, weighted)

    def right(horizon: Horizon, rival: Rival) -> Bools:
        return coherent(horizon.follow_up, rival.risks, rival.grid)

    shared = Measure("", needs=Needs.BOTH_CAUSES)
    yield attrs.evolve(
        shared,
        name="cec",
        margin=lambda events: _UNSEEN / max(sum(events), 1),
        of_rival=lambda h, r: among(h).overall(right(h, r)),
    )
    yield attrs.evolve(
        shared,
        name="cec_balanced",
        margin=lambda events: _UNSEEN / 2 / max(min(events), 1),
        of_rival=lambda h, r: among(h).balanced(right(h, r)),
    )
    yield attrs.evolve(shared, name="cec_baseline", of_no_model=lambda h: among(h).baseline())


def _net_benefit(threshold: float) -> Measure:
    return Measure(
        NET_BENEFIT,
        _on_the_day(lambda horizon, risk: accuracy.net_benefit(horizon, risk, threshold)),
        lambda horizon: accuracy.net_benefit(horizon, np.ones(len(horizon.cases)), threshold),
        limits=(-np.inf, 1),
        threshold=float(threshold),
    )
