"""One cause's hazard from an additive index, with each effect shrunk as far as the data asks.

The log hazard in an interval is a baseline plus a link of the index. The link starts as the
identity, which is proportional hazards; it may bend, and fade or grow with time. Coefficients
come in groups, such as the bends of one feature, and each group's prior variance is set by
MacKay's evidence update, drawn toward that of its kind.
"""

import enum

import attrs
import numpy as np

from waitlist.domain.table import Column, Floats, Ints
from waitlist_adapters.models.default.intervals import TIME_SHAPES, Intervals

HIGHEST_LOG_HAZARD = 6.0
_LINK_KNOTS = (0.0, 2.0)


class Kind(enum.IntEnum):
    LINE = 0
    BEND = 1
    LEVEL = 2
    PRODUCT = 3
    BASELINE = 4
    LINK = 5
    FIXED = 6


#: By kind: the prior standard deviation before any data.
_USUAL = np.array([0.15, 0.04, 0.2, 0.1, 0.3, 0.1, 0.3])
#: How many coefficients' worth of evidence it takes to move a kind, and a group within its kind.
_KIND_STRENGTH = 2.0
_GROUP_STRENGTH = 0.5
_LINK_SIZE = (1 + len(_LINK_KNOTS)) * TIME_SHAPES
_LINK_SD = np.array([1e-3, 0.2, 0.07, 0.1, 0.05, 0.02, 0.1, 0.05, 0.02])
PHI = 1.0


def link_columns(index: Column) -> Column:
    """The index and its rounded corners, stacked on a new first axis."""
    corners = (np.sqrt(1 + (index - knot) ** 2) - (1 + knot**2) ** 0.5 for knot in _LINK_KNOTS)
    return np.stack([index, *corners])


@attrs.define(eq=False)
class Additive:
    """The state of one cause's fit. `values` holds the baseline, the link and the coefficients."""

    intervals: Intervals
    patient: Ints
    #: Shape (intervals, rows).
    events: Column
    values: Floats
    prior_mean: Floats
    prior_variance: Floats
    group: Ints
    kind: Ints
    #: How many times over the rows repeat each patient's evidence.
    repetition: float = 1.0
    covariance: Floats = attrs.field(init=False)
    #: For each row, the slope and the curvature of the log-likelihood in its index.
    residual: Column = attrs.field(init=False)
    information: Column = attrs.field(init=False)

    @classmethod
    def start(cls, intervals: Intervals, patient: Ints, cause: int) -> "Additive":
        """A constant rate for everyone, with no coefficients yet."""
        events = np.zeros_like(intervals.exposure)
        events[intervals.last, np.arange(len(patient))] = intervals.event * (
            intervals.cause == cause
        )
        count = len(events)
        time = intervals.exposure.sum(axis=1, dtype=float) @ np.diff(intervals.edges)
        values = np.zeros(count + _LINK_SIZE)
        values[0], values[count] = np.log((events.sum() + 0.01) / time), 1
        return cls(
            intervals,
            patient,
            events,
            values,
            prior_mean=values.copy(),
            prior_variance=np.r_[3, np.full(count - 1, _USUAL[Kind.BASELINE]), _LINK_SD] ** 2,
            group=np.r_[0, np.ones(count - 1, int), np.zeros(_LINK_SIZE, int)],
            kind=np.r_[Kind.FIXED, [Kind.BASELINE] * (count - 1), [Kind.FIXED] * _LINK_SIZE].astype(
                int
            ),
        )

    def extend(self, group: Ints, kind: Ints, mean: Floats | None = None) -> None:
        """Add coefficients for further columns."""
        mean = np.zeros(len(group)) if mean is None else mean
        self.values, self.prior_mean = np.r_[self.values, mean], np.r_[self.prior_mean, mean]
        self.prior_variance = np.r_[self.prior_variance, _USUAL[kind] ** 2]
        self.group, self.kind = (
            np.r_[self.group, self.group.max() + 1 + group],
            np.r_[self.kind, kind],
        )

    def parts(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """The baseline (intervals), the link (intervals, link columns) and the coefficients."""
        count = len(self.events)
        steps, link, coefficients = np.split(values, [count, count + _LINK_SIZE])
        baseline = steps.cumsum() + np.log(np.diff(self.intervals.edges))
        return baseline, (link.reshape(-1, TIME_SHAPES) @ self.intervals.shapes).T, coefficients

    def improve(self, columns: Column, steps: int) -> None:
        """Take Gauss-Newton steps, choosing the shrinkage afresh at each."""
        state = self._evaluate(columns, self.values)
        for _ in range(steps):
            links, expected, loss = state
            gradient, hessian = self._derivatives(columns, links, expected)
            self.repetition = self._repetition(links[0])
            target = self._shrunk(gradient / self.repetition, hessian / self.repetition)
            before = loss / self.repetition + self._penalty(self.values)
            for _ in range(8):
                tried = self._evaluate(columns, target)
                after = tried[2] / self.repetition + self._penalty(target)
                if after <= before:
                    self.values, state = target, tried
                    break
                target = (target + self.values) / 2
            if before - after < TOL:
                break

    def _evaluate(self, columns: Column, values: Floats) -> tuple[Column, Column, float]:
        baseline, link, coefficients = (part.astype(np.float32) for part in self.parts(values))
        links = link_columns(coefficients @ columns)
        log_hazard = link @ links + baseline[:, None]
        expected = np.exp(log_hazard.clip(-40, 20)) * self.intervals.exposure
        return links, expected, float((expected - self.events * log_hazard).sum(dtype=float))

    def _derivatives(
        self, columns: Column, links: Column, expected: Column
    ) -> tuple[Floats, Floats]:
        """The gradient of the log-likelihood and its expected information."""
        count, shapes = len(expected), self.intervals.shapes
        index = links[0]
        slopes = [(index - knot) / np.sqrt(1 + (index - knot) ** 2) for knot in _LINK_KNOTS]
        slope = self.parts(self.values)[1].astype(np.float32) @ np.stack(
            [np.ones_like(index), *slopes]
        )
        surprise, pull = self.events - expected, expected * slope
        self.residual, self.information = (surprise * slope).sum(axis=0), (pull * slope).sum(axis=0)

        # The baseline and the link act on each interval through these few columns.
        own = np.vstack([np.ones_like(index), links])
        which = np.r_[np.zeros(count, int), np.repeat(np.arange(1, len(own)), TIME_SHAPES)]
        when = np.vstack([np.tri(count).T, np.tile(shapes, (len(links), 1))])
        squares = (expected @ (own[:, None] * own).reshape(-1, len(index)).T).T.reshape(
            len(own), len(own), count
        )
        inner = np.einsum("ak,bk,abk->ab", when, when, squares[which][:, which])
        cross = (when.astype(np.float32) @ pull * own[which]) @ columns.T
        weighted = columns * np.sqrt(self.information)
        hessian = np.block([[inner, cross], [cross.T, weighted @ weighted.T]])
        gradient = (when * (own @ surprise.T)[which]).sum(axis=1)
        return np.r_[gradient, columns @ self.residual], hessian

    def _repetition(self, index) -> float:
        """The variance of patients' summed residuals over what separate rows would give."""
        by_patient = np.bincount(self.patient, self.residual)
        if len(by_patient) == len(self.patient):
            return 1.0
        return max(1.0, PHI * float(by_patient @ by_patient / (self.information.sum() + 1e-9)))

    def _shrunk(self, gradient: Floats, hessian: Floats) -> Floats:
        """The posterior mode under the quadratic likelihood, after updating the prior."""
        pull = gradient + hessian @ (self.values - self.prior_mean)
        for _ in range(INNER):
            self.covariance = np.linalg.inv(hessian + np.diag(1 / self.prior_variance))
            effect = self.covariance @ pull
            learned = (1 - self.covariance.diagonal() / self.prior_variance).clip(0)
            usual = _pooled(self.kind, effect, learned, _USUAL[self.kind] ** 2, _KIND_STRENGTH)
            variance = _pooled(self.group, effect, learned, usual, _GROUP_STRENGTH)
            if HIER:
                ratio = usual / variance
                usual = _pooled(
                    self.kind, effect * ratio**0.5, learned, _USUAL[self.kind] ** 2, _KIND_STRENGTH
                )
                variance = _pooled(self.group, effect, learned, usual, _GROUP_STRENGTH)
            self.prior_variance = np.where(self.kind == Kind.FIXED, self.prior_variance, variance)
        return self.prior_mean + np.linalg.solve(hessian + np.diag(1 / self.prior_variance), pull)

    def _penalty(self, values: Floats) -> float:
        return float(((values - self.prior_mean) ** 2 / self.prior_variance).sum() / 2)


TOL = 0.1
INNER = 2
HIER = 0


def _pooled(group: Ints, effect: Floats, learned: Floats, usual: Floats, strength: float) -> Floats:
    """Each coefficient's group variance: squared effects over the degrees of freedom they used."""
    squares, freedom = np.bincount(group, effect**2)[group], np.bincount(group, learned)[group]
    return (squares + strength * usual) / (freedom + strength)
