"""A period of days, and one measure's events, time at risk and expected events on each of them."""

from datetime import date
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import DATE, Bools, Floats, Ints, Table
from waitlist.survival.metrics.intervals import poisson_ratio
from waitlist.survival.rates import by_day, cusum, cusum_limit, shrunken_ratio

_DEFAULT_QUARTERS = 8
_RATE = ("rate", "rate_low", "rate_high")
_COMPARED = ("expected", "ratio", "ratio_low", "ratio_high")
_SHRUNKEN = ("shrunken_ratio", "shrunken_low", "shrunken_high")


@attrs.frozen
class Period:
    """The days from `first` to `last`, both included. Arrays number days from 1970."""

    first: date
    last: date

    @classmethod
    def asked(cls, first: date | None, last: date | None, known: "Period") -> Self:
        """By default, the eight quarters up to the last day `known`. It is cut to what is known."""
        if first and last and first > last:
            raise InvalidValue(f"The period begins on {first}, which is after its end on {last}.")
        last = last or max(known.last, first or known.last)
        usual = max(_quarter(last) + 1 - _DEFAULT_QUARTERS, _quarter(known.first))
        first = first or min(_date(_first_days(usual)), last)
        if first <= known.last and known.first <= last:
            return cls(max(first, known.first), min(last, known.last))
        return cls(first, last)

    @classmethod
    def spanning(cls, first: int, last: int) -> Self:
        return cls(_date(first), _date(last))

    @cached_property
    def days(self) -> Ints:
        return np.arange(np.datetime64(self.first), np.datetime64(self.last) + 1).astype(np.int64)

    @cached_property
    def quarters(self) -> Ints:
        """The first day of each calendar quarter that it touches, and of the next."""
        return _first_days(np.arange(_quarter(self.first), _quarter(self.last) + 2))

    def holds(self, days: Ints) -> Bools:
        return np.asarray((days >= self.days[0]) & (days <= self.days[-1]))

    def overlaps(self, start: Ints, stop: Ints) -> Bools:
        """Which rows are at risk on any of its days."""
        return np.asarray(np.maximum(start, self.days[0] - 1) < np.minimum(stop, self.days[-1]))

    def total(self, start: Ints, stop: Ints, daily: Floats | float = 1) -> Floats:
        """The sum on each day of the rows that are at risk after `start` and up to `stop`."""
        return by_day(start - self.days[0], stop - self.days[0], daily, len(self.days))


@attrs.frozen(eq=False)
class Cusum:
    """Each `day` has the running `excess` of events over those expected, and `one_sided`."""

    days: Table
    limit: float
    #: The first day on which the one-sided chart reached its limit.
    signal_on: date | None


@attrs.frozen(eq=False)
class Measure:
    """The events, the people at risk and any events `expected` on each day of a period."""

    period: Period
    events: Floats
    at_risk: Floats
    expected: Floats | None

    @classmethod
    def of(cls, period: Period, spells: Table, event: Bools, expected: Floats | None) -> Self:
        """An event on the very day that a spell starts counts, though it adds no time."""
        ended = spells["stop"][event]
        at_risk = period.total(spells["start"], spells["stop"])
        return cls(period, period.total(ended - 1, ended), at_risk, expected)

    def row(self, part: slice = slice(None)) -> dict[str, Any]:
        """The figures of the whole period, or of a `part` of its days."""
        events, years = int(self.events[part].sum()), self.at_risk[part].sum() / DAYS_PER_YEAR
        row: dict[str, Any] = {"events": events, "person_years": years}
        row |= dict.fromkeys([*_RATE, *_COMPARED, *_SHRUNKEN], np.nan)
        if years:
            row |= zip(_RATE, _ratio(events, years / 100), strict=True)
        if self.expected is not None and (expected := self.expected[part].sum()) > 0:
            row |= zip(_COMPARED, (expected, *_ratio(events, expected)), strict=True)
            row |= zip(_SHRUNKEN, shrunken_ratio(events, expected), strict=True)
        days = self.period.days[part]
        return row | {"from": _date(days[0]), "to": _date(days[-1])}

    def quarterly_rows(self) -> list[dict[str, Any]]:
        edges = (self.period.quarters - self.period.days[0]).clip(0)
        rows = [self.row(slice(since, until)) for since, until in pairwise(edges)]
        return [{"quarter": f"{r['to'].year} Q{(r['to'].month + 2) // 3}"} | r for r in rows]

    def cusum(self) -> Cusum:
        assert self.expected is not None
        chart, limit = cusum(self.events, self.expected), cusum_limit(self.expected.sum())
        signals = self.period.days[chart >= limit]
        excess = np.cumsum(self.events - self.expected)
        days = Table({"day": self.period.days.astype(DATE), "excess": excess, "one_sided": chart})
        return Cusum(days, limit, _date(signals[0]) if len(signals) else None)


def _ratio(events: int, base: float) -> tuple[float, float, float]:
    limits = poisson_ratio(events, base)
    return events / base, limits.low, limits.high


def _quarter(day: date) -> int:
    return (day.year - 1970) * 4 + (day.month - 1) // 3


def _first_days(quarters: Ints | int) -> Ints:
    return (3 * np.asarray(quarters)).astype("datetime64[M]").astype(DATE).astype(np.int64)


def _date(number: Ints | int) -> date:
    day: date = np.datetime64(int(number), "D").item()
    return day
