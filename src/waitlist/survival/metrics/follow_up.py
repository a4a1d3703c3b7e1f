"""Observed follow-up, seen from a cause and a day, with weights for those who were lost to it."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from waitlist.domain.errors import BeyondFollowUp, InvalidValue, TooFewEvents
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools, Column, Floats, Ints
from waitlist.survival.metrics.checks import MOST_CAUSES, in_days, per_row
from waitlist.survival.metrics.estimate import Estimate


@attrs.frozen(eq=False)
class FollowUp:
    """How long each row was followed and what ended it. On a tied day, events precede censoring."""

    days: Floats
    cause: Ints
    weight: Floats
    #: The first day on which an event of another cause was turned into censoring.
    others_censored_from: float = np.inf

    @classmethod
    def of(cls, days: ArrayLike, cause: ArrayLike, weight: ArrayLike | None = None) -> Self:
        """Check a caller's columns."""
        times = per_row(in_days(days, "days"), "days")
        codes = per_row(cause, "cause", len(times))
        weights = np.ones(len(times)) if weight is None else per_row(weight, "weight", len(times))
        if not len(times):
            raise InvalidValue("days is empty; there is nothing to measure")
        if times.min() < 0:
            raise InvalidValue(f"days holds {times.min():g}; follow-up cannot be negative")
        if not np.isin(codes, np.arange(MOST_CAUSES + 1)).all():
            raise InvalidValue("cause must be 0 for censored, or 1, 2, ... for the event")
        if weights.min() < 0 or not weights.any():
            raise InvalidValue("weight cannot be negative, or 0 in every row")
        return cls(times, codes.astype(np.int64), weights)

    def __len__(self) -> int:
        return len(self.days)

    def take(self, rows: Column) -> Self:
        return attrs.evolve(
            self, days=self.days[rows], cause=self.cause[rows], weight=self.weight[rows]
        )

    def censoring_all_but(self, of: int) -> Self:
        """The same rows with every other cause treated as censoring."""
        others = (self.cause > 0) & (self.cause != of)
        first = float(self.days[others & (self.weight > 0)].min(initial=np.inf))
        return attrs.evolve(self, cause=np.where(others, 0, self.cause), others_censored_from=first)

    def cases(self, of: int, day: float) -> Bools:
        """Who had cause `of` by the close of `day`."""
        return (self.cause == of) & (self.days <= day) & (self.weight > 0)

    def incidence(self, causes: int, at: Floats) -> Floats:
        """The Aalen-Johansen estimate, in the shape (causes, days)."""
        self.check_reaches(at.max(initial=0))
        share = self.weight * self.event_weights.inverse / self.weight.sum()
        steps = [self._by_time(share * (self.cause == of)) for of in range(1, causes + 1)]
        curves = np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0)))
        return np.minimum(curves[:, np.searchsorted(self._times, at, side="right")], 1)

    def check_reaches(self, day: float) -> None:
        """Refuse a day after the last one seen, unless by then everybody's outcome is known."""
        if day > self._last_day and self._uncensored[-1] == 0:
            raise BeyondFollowUp(
                f"day {day:g} is beyond the longest follow-up, which is {self._last_day:g} days"
            )

    @cached_property
    def event_weights(self) -> "CensoringWeights":
        """For every row, the inverse chance of still being followed as its last day began."""
        return CensoringWeights(self, self._step, _inverse(self._uncensored)[self._step])

    def weights_at(self, day: float) -> "CensoringWeights":
        """Weights for the rows whose state at the close of `day` is known; 0 for the others.

        Rows censored on `day` itself stand for the event-free only if nobody was followed longer,
        as happens when follow-up was cut at the horizon.
        """
        self.check_reaches(day)
        cut_here = day >= self._last_day
        step = np.minimum(self._step, np.searchsorted(self._times, day, side="right"))
        known = (self.cause > 0) | (self.days >= day if cut_here else self.days > day)
        return CensoringWeights(self, step, known * _inverse(self._uncensored)[step])

    def through_censoring(self, terms: Floats, step: Ints) -> Floats:
        """How each row moves a sum of `terms` by moving their censoring weights.

        Term i was divided by the chance of being uncensored after the first `step[i]` times.
        """
        staying, exposed = self._censoring_risk_sets
        by_step = np.bincount(step, terms, minlength=len(self._times) + 1)
        affected = _sums_after(by_step)[:-1]
        as_censored = affected * _inverse(exposed)
        as_staying = as_censored - affected * _inverse(staying)
        before = np.cumsum(as_staying) - as_staying
        return self.weight * (before[self._step] + (self.cause == 0) * as_censored[self._step])

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints]:
        return np.unique(self.days, return_inverse=True)

    @property
    def _times(self) -> Floats:
        return self._distinct[0]

    @property
    def _step(self) -> Ints:
        return self._distinct[1]

    @cached_property
    def _last_day(self) -> float:
        return float(self.days[self.weight > 0].max())

    def _by_time(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._step, values, minlength=len(self._times)), np.float64)

    @cached_property
    def _censoring_risk_sets(self) -> tuple[Floats, Floats]:
        """At each time, the weight that stays past it and the weight that could be censored."""
        staying = _sums_after(self._by_time(self.weight))
        return staying, staying + self._by_time(self.weight * (self.cause == 0))

    @cached_property
    def _uncensored(self) -> Floats:
        """The reverse Kaplan-Meier curve: 1, then its value after each time."""
        staying, exposed = self._censoring_risk_sets
        kept = np.divide(staying, exposed, out=np.ones(len(staying)), where=exposed > 0)
        return np.concatenate([[1.0], np.cumprod(kept)])


@attrs.frozen(eq=False)
class CensoringWeights:
    """Inverse chances of being uncensored, each read after `step` distinct times."""

    follow_up: FollowUp
    step: Ints
    inverse: Floats

    @cached_property
    def weight(self) -> Floats:
        """The row's own weight times its censoring weight."""
        return self.follow_up.weight * self.inverse

    def influence(self, terms: Floats) -> Floats:
        """The influence of a sum whose term i is proportional to `weight[i]`."""
        return terms + self.follow_up.through_censoring(terms, self.step)

    def total(self, values: Column) -> Estimate:
        """The sum of `values` that would have been seen without censoring."""
        terms = self.weight * values
        return Estimate(float(terms.sum()), self.influence(terms))

    def mean(self, values: Column) -> Estimate:
        return self.total(values) / Estimate.sum_of(self.follow_up.weight)


def _sums_after(values: Column) -> Floats:
    return np.append(np.cumsum(values[:0:-1])[::-1], 0.0)


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(len(values)), where=values > 0)


def cause_name(of: int) -> str:
    return Cause(of).name.lower() if of <= max(Cause) else f"cause_{of}"


@attrs.frozen(eq=False)
class Horizon:
    """Follow-up seen from one cause and one day. Any other cause in it competes."""

    follow_up: FollowUp
    of: int
    day: float

    @cached_property
    def cases(self) -> Bools:
        return self.follow_up.cases(self.of, self.day)

    @cached_property
    def weights(self) -> CensoringWeights:
        return self.follow_up.weights_at(self.day)

    @cached_property
    def observed(self) -> Estimate:
        """The share who had the cause by the day, which equals the Aalen-Johansen estimate."""
        return self.weights.mean(self.cases)

    def check_has_cases(self) -> None:
        if not self.cases.any():
            when = f" by day {self.day:g}" if self.day < float("inf") else ""
            raise TooFewEvents(f"no {cause_name(self.of).replace('_', ' ')} event{when}")

    def check_absolute_risk_is_seen(self) -> None:
        """Refuse to judge the level of a forecast where other causes were censored.

        Kaplan-Meier assumes that those who are censored are like those who stay. The sickest are
        transplanted first, so even a true forecast would seem far too high.
        """
        if self.follow_up.others_censored_from <= self.day:
            raise TooFewEvents(
                "not estimated with other causes censored, as those whom they remove differ in "
                "risk from those who stay; let the causes compete"
            )

    def check_has_both_outcomes(self) -> None:
        self.check_has_cases()
        if not self.weights.weight[~self.cases].any():
            raise TooFewEvents(f"everyone followed to day {self.day:g} had the event")
