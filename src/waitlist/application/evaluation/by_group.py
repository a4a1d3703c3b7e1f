"""Observed over expected as counts of events, so that a group with few or none is still judged."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import attrs
import numpy as np

from waitlist.application.evaluation.result import ALL, RATIO, SLOPE, UNKNOWN, Finding
from waitlist.application.rows import Rows
from waitlist.application.subgroups import POOLED
from waitlist.domain.errors import BeyondFollowUp
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import Bools, Floats, Texts, is_missing
from waitlist.survival import pooling
from waitlist.survival.metrics.follow_up import FollowUp, Horizon
from waitlist.survival.metrics.intervals import poisson_ratio

_SCALES = {"auc": pooling.LOGIT, SLOPE: pooling.PLAIN}


@attrs.frozen(eq=False)
class EventCounts:
    """Turns a group's rows into counts that vary as Poisson counts do.

    Rows are weighted and a patient gives many, so a sum over rows is no Poisson count. As in a
    quasi-Poisson model, it is divided by a dispersion, which the whole list's ratio gives.
    """

    follow_up: FollowUp
    #: Each model's chances, in the shape (rows, causes, days).
    chances: Mapping[str, Floats]
    days: Sequence[int]

    def of(self, group: Bools, whole: Finding) -> tuple[float, float]:
        """The events observed and expected in `group`, for the whole list's ratio `whole`.

        Both are NaN if that ratio has no interval, or the group was not followed long enough.
        """
        cause = Cause[whole.cause.upper()]
        risk = self.chances[whole.model][:, cause - 1, self.days.index(int(whole.day))]
        weight = self.follow_up.weight * np.isfinite(risk)
        expected = weight * np.nan_to_num(risk)
        if expected[group].any():
            dispersion = expected.sum() * whole.standard_error**2 / (whole.estimate or np.nan)
            own = attrs.evolve(self.follow_up, weight=weight).take(group)
            with suppress(BeyondFollowUp):
                observed = Horizon(own, cause, whole.day).observed.value * own.weight.sum()
                return observed / dispersion, expected[group].sum() / dispersion
        return np.nan, np.nan


def with_exact_intervals(
    findings: Sequence[Finding], counts: EventCounts, groups: Mapping[str, Texts]
) -> Iterator[Finding]:
    """Give Poisson's exact interval to each group's ratio that has too few events to resample.

    Otherwise a centre with no death where twenty were expected could never be found to be off.
    """
    overall = _overall(findings, RATIO)
    for each in findings:
        if each.metric == RATIO and each.subgroup in groups and each.reason and not each.rival:
            labels = groups[each.subgroup]
            members = np.where(is_missing(labels), UNKNOWN, labels) == each.level
            observed, expected = counts.of(members, overall[each.model, each.cause, each.day])
            if expected > 0:
                limits = poisson_ratio(observed, expected)
                each = attrs.evolve(each, low=limits.low, high=limits.high, reason=None)
        yield each


def pooled(findings: Sequence[Finding], counts: EventCounts, centre: Texts) -> Rows:
    """Each model's ratio, AUC and slope over the centres, for each cause and day.

    Every centre counts toward the ratio. An AUC or a slope needs a centre's own standard error.
    """
    centres = [centre == name for name in sorted(set(centre))]
    found = {
        (RATIO, *key): pooling.pooled_ratio(*np.array([counts.of(c, whole) for c in centres]).T)
        for key, whole in _overall(findings, RATIO).items()
    }
    by_centre = defaultdict(list)
    for f in findings:
        if f.subgroup == "centre" and f.level != POOLED and not f.rival:
            by_centre[f.metric, f.model, f.cause, f.day].append((f.estimate, f.standard_error))
    for metric, scale in _SCALES.items():
        for key in _overall(findings, metric):
            estimates, errors = np.reshape(by_centre[metric, *key], (-1, 2)).T
            found[metric, *key] = pooling.pooled(estimates, errors, scale)
    return Rows.of_records(
        {"model": model, "metric": metric, "cause": cause, "day": day} | attrs.asdict(summary)
        for (metric, model, cause, day), summary in found.items()
    )


def _overall(findings: Sequence[Finding], metric: str) -> dict[tuple[str, str, float], Finding]:
    """The whole list's figures of one metric, by model, cause and day."""
    return {
        (each.model, each.cause, each.day): each
        for each in findings
        if (each.metric, each.rival, (each.subgroup, each.level)) == (metric, None, ALL)
    }
