"""All the figures of one group of rows, for one cause and day at a time."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from waitlist.application.evaluation.measures import (
    CURVE,
    EVERYONE,
    NET_BENEFIT,
    NO_MODEL,
    Measure,
    Needs,
    Rival,
)
from waitlist.application.evaluation.result import BOTH, Finding
from waitlist.domain.errors import BeyondFollowUp, TooFewEvents
from waitlist.domain.table import Bools, Ints
from waitlist.survival.metrics import accuracy
from waitlist.survival.metrics.coherence import CAUSES
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import FollowUp, Horizon, cause_name
from waitlist.survival.metrics.intervals import Interval, Resamples, paired

#: With fewer patients than this having the event, resampling them says nothing reliable.
FEWEST_FOR_AN_INTERVAL = 5
CURVE_POINTS = 10


@attrs.frozen(eq=False)
class _PointEstimate:
    """A finding that still lacks its interval. `patients` counts those with the event."""

    finding: Finding
    estimate: Estimate | None
    patients: int
    limits: tuple[float, float]
    margin: float


@attrs.frozen(eq=False)
class Group:
    """The rivals on one group of rows. Without `resamples` there are no intervals."""

    follow_up: FollowUp
    patient: Ints
    rivals: Sequence[Rival]
    resamples: Resamples | None
    subgroup: tuple[str, str]

    def findings(self, measures: Sequence[Measure], of: int, day: float) -> list[Finding]:
        at = _CauseAndDay(self, of, day)
        figures: list[_PointEstimate] = []
        differences: list[Finding] = []
        for measure in measures:
            if measure.name == CURVE:
                figures += at.curves(measure)
            elif of == 1 or measure.needs is not Needs.BOTH_CAUSES:
                alone = at.figures(measure)
                figures += alone.values()
                differences += map(self._paired, at.differences(measure, alone))
        return [*self._with_intervals(figures), *differences]

    def _with_intervals(self, points: Sequence[_PointEstimate]) -> Iterator[Finding]:
        estimates = [point.estimate for point in points if point.estimate]
        intervals = iter(self.resamples.intervals(estimates) if self.resamples else ())
        for point in points:
            if self.resamples and point.estimate:
                yield _finished(point, next(intervals).widened(point.estimate.value, point.margin))
            else:
                yield point.finding

    def _paired(self, point: _PointEstimate) -> Finding:
        if self.resamples and point.estimate:
            return _finished(point, paired(point.estimate, self.resamples.patient, point.margin))
        return point.finding


def _finished(point: _PointEstimate, interval: Interval) -> Finding:
    if point.patients < FEWEST_FOR_AN_INTERVAL:
        reason = f"no interval: fewer than {FEWEST_FOR_AN_INTERVAL} patients had the event by then"
        return attrs.evolve(point.finding, reason=reason)
    if np.isnan(interval.low):
        return attrs.evolve(point.finding, reason="no interval: it is the same in every resample")
    return attrs.evolve(
        point.finding,
        low=float(max(interval.low, point.limits[0])),
        high=float(min(interval.high, point.limits[1])),
        standard_error=float(interval.standard_error),
        p_value=float(interval.p_value),
    )


@attrs.frozen(eq=False)
class _CauseAndDay:
    """One cause and day. A rival of None is the forecast of no model."""

    group: Group
    of: int
    day: float
    _horizons: dict[tuple[bool, bytes], Horizon] = attrs.field(factory=dict)

    def figures(self, measure: Measure) -> dict[Rival | None, _PointEstimate]:
        measured: list[Rival | None] = [r for r in self.group.rivals if measure.suits(r, self.of)]
        measured += [None] if measure.of_no_model else []
        return {rival: self._figure(measure, rival, self._known(rival)) for rival in measured}

    def differences(
        self, measure: Measure, alone: dict[Rival | None, _PointEstimate]
    ) -> Iterator[_PointEstimate]:
        for pair in itertools.combinations(alone, 2):
            shared = self._known(pair[0]) & self._known(pair[1])
            first, second = (
                alone[rival]
                if np.array_equal(shared, self._known(rival))
                else self._figure(measure, rival, shared)
                for rival in pair
            )
            gap = first.estimate - second.estimate if first.estimate and second.estimate else None
            finding = attrs.evolve(
                first.finding,
                rival=second.finding.model,
                estimate=gap.value if gap else np.nan,
                reason=first.finding.reason or second.finding.reason,
            )
            yield _PointEstimate(finding, gap, first.patients, (-np.inf, np.inf), first.margin)

    def curves(self, measure: Measure) -> Iterator[_PointEstimate]:
        for rival in self.group.rivals:
            if rival.is_score or rival.causes < self.of or not self._rows(rival.known).any():
                continue
            risk = rival.risk(self.of, self.day)
            horizon = self._horizon(measure, rival.known)
            for rows, part in accuracy.by_risk(horizon, risk, CURVE_POINTS):
                among = np.zeros(len(risk), dtype=bool)
                among[rows] = True
                expected = accuracy.expected(part, risk[rows]).value
                observed = _observed_within(part, rows, len(risk))
                yield self._point(measure, rival.name, among, observed, expected=expected)

    def _figure(self, measure: Measure, rival: Rival | None, known: Bools) -> _PointEstimate:
        def estimate() -> Estimate:
            if not self._rows(known).any():
                raise TooFewEvents("no row has a forecast")
            horizon = self._horizon(measure, known)
            if rival and measure.of_rival:
                return measure.of_rival(horizon, rival)
            assert measure.of_no_model
            return measure.of_no_model(horizon)

        name = rival.name if rival else EVERYONE if measure.name == NET_BENEFIT else NO_MODEL
        return self._point(measure, name, known, estimate)

    def _point(
        self, measure: Measure, name: str, among: Bools, work: Callable[[], Estimate], **more: Any
    ) -> _PointEstimate:
        try:
            estimate, reason = work(), None
        except (TooFewEvents, BeyondFollowUp) as refusal:
            estimate, reason = None, str(refusal)
        both = measure.needs is Needs.BOTH_CAUSES
        follow_up = self.group.follow_up
        cases = [among & follow_up.cases(of, self.day) for of in (CAUSES if both else [self.of])]
        events = np.logical_or.reduce(cases)
        finding = Finding(
            model=name,
            metric=measure.name,
            cause=BOTH if both else cause_name(self.of),
            day=int(self.day) if self.day == int(self.day) else self.day,
            other_causes="competing" if measure.competing else "censored",
            subgroup=self.group.subgroup[0],
            level=self.group.subgroup[1],
            threshold=measure.threshold,
            estimate=float(estimate.value) if estimate else np.nan,
            rows=int(np.count_nonzero(self._rows(among))),
            events=int(np.count_nonzero(events)),
            reason=reason,
            **more,
        )
        patients = [int(np.count_nonzero(np.bincount(self.group.patient[c]))) for c in cases]
        return _PointEstimate(
            finding, estimate, sum(patients), measure.limits, measure.margin(patients)
        )

    def _horizon(self, measure: Measure, known: Bools) -> Horizon:
        """Rows without a forecast get no weight, which keeps all influences aligned."""
        key = (measure.competing, known.tobytes())
        if key not in self._horizons:
            whole = self.group.follow_up
            seen = attrs.evolve(whole, weight=whole.weight * known)
            seen = seen if measure.competing else seen.censoring_all_but(self.of)
            self._horizons[key] = Horizon(seen, self.of, self.day)
        return self._horizons[key]

    def _known(self, rival: Rival | None) -> Bools:
        return rival.known if rival else np.ones(len(self.group.follow_up), dtype=bool)

    def _rows(self, among: Bools) -> Bools:
        return among & (self.group.follow_up.weight > 0)


def _observed_within(part: Horizon, rows: Ints, length: int) -> Callable[[], Estimate]:
    def observed() -> Estimate:
        influence = np.zeros(length)
        influence[rows] = part.observed.influence
        return Estimate(part.observed.value, influence)

    return observed
