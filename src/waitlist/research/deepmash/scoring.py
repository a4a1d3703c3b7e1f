"""Measure the chosen models on a test set: as the paper does, and with every model alike."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import stats

from waitlist.application.evaluation import measures
from waitlist.application.evaluation.compare import evaluate
from waitlist.application.evaluation.result import Evaluation
from waitlist.application.evaluation.rivals import Rival
from waitlist.domain.errors import BeyondFollowUp, TooFewEvents
from waitlist.domain.landmarks import Landmarks
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.models import TrainedModel
from waitlist.domain.table import Floats, Table
from waitlist.research.deepmash.protocol import COX, DEEPHIT, FOREST, SCORES
from waitlist.survival.metrics.follow_up import FollowUp
from waitlist.survival.metrics.horizon import Horizon
from waitlist.survival.metrics.intervals import Resamples
from waitlist.survival.recalibration import hazards_of

WILCOXON_REPLICATES = (10, 100, 1000)
_COHERENCE = ("cec", "cec_balanced", "cec_baseline")


@attrs.frozen
class Wilcoxon:
    """The paper's test of DeepHit against a rival at the last horizon, by number of replicates."""

    rival: str
    metric: str
    of: int
    p_values: Mapping[int, float]


@attrs.frozen(eq=False)
class Tested:
    """One test set's results."""

    listings: int
    deaths: int
    transplants: int
    #: The paper's way: the other cause censored, and each model's own kind of risk.
    reproduction: Evaluation
    #: Cumulative incidence from every model, with the defaults of `evaluate`.
    like_for_like: Evaluation
    wilcoxon: Sequence[Wilcoxon]

    def results(self) -> dict[str, Any]:
        own = attrs.asdict(self, recurse=False)
        return {name: v.tables() if isinstance(v, Evaluation) else v for name, v in own.items()}


def measure(
    models: Mapping[str, TrainedModel],
    rows: Landmarks,
    features: Table,
    grid: list[int],
    at: list[int],
    bootstrap: int,
    seed: int,
) -> Tested:
    """`grid` holds the last day of each month, up to the last of `at`."""
    incidence = {name: model.incidence(features, grid) for name, model in models.items()}
    alone = {
        name: _alone(name, models[name], features, grid, each) for name, each in incidence.items()
    }
    at_event = alone | {DEEPHIT: np.diff(alone[DEEPHIT], prepend=0)}
    scores = {name: features[name] for name in SCORES}

    def measured(forecasts: Mapping[str, Floats], **options: Any) -> Evaluation:
        options |= {"grid": grid, "patient": rows.patient, "bootstrap": bootstrap, "seed": seed}
        return evaluate(forecasts, rows.days, rows.cause, at, **options)

    paper = measured(alone | scores, metrics=["time_dependent_c", "brier"], competing=False)
    coherence = measured(at_event, metrics=_COHERENCE, competing=False)
    return Tested(
        len(rows),
        int(np.sum(rows.cause == Cause.DEATH)),
        int(np.sum(rows.cause == Cause.TRANSPLANT)),
        attrs.evolve(paper, findings=[*paper.findings, *coherence.findings]),
        measured({name: each[:, :2] for name, each in incidence.items()} | scores),
        list(_wilcoxon(rows, {"time_dependent_c": alone, "cec": at_event}, grid, seed)),
    )


def _alone(
    name: str, model: TrainedModel, features: Table, grid: list[int], incidence: Floats
) -> Floats:
    """The risks that the paper scores: DeepHit's incidence, and else 1 - single-cause survival."""
    if name == DEEPHIT:
        return incidence[:, :2]
    if model.offers("single_cause_risk"):
        return model.single_cause_risk(features, grid)[:, :2]
    return -np.expm1(-hazards_of(incidence).cumsum(axis=2))[:, :2]


def _wilcoxon(
    rows: Landmarks, risks: Mapping[str, Mapping[str, Floats]], grid: list[int], seed: int
) -> Iterator[Wilcoxon]:
    """Signed-rank tests that treat bootstrap replicates as if they were independent samples."""
    seen, days = FollowUp.of(rows.days, rows.cause), np.array(grid, dtype=float)
    resamples = Resamples.draw(rows.patient, max(WILCOXON_REPLICATES), seed)
    for metric, of in (("time_dependent_c", 1), ("time_dependent_c", 2), ("cec", 1)):
        (way,) = measures.chosen([metric], competing=False, has_grid=True, thresholds=days[:0])
        horizon = Horizon(seen if way.competing else seen.censoring_all_but(of), of, grid[-1])
        assert way.of_rival
        with contextlib.suppress(TooFewEvents, BeyondFollowUp):
            deephit, *others = (
                way.of_rival(horizon, Rival.of(name, risks[metric][name], len(rows), days))
                for name in (DEEPHIT, FOREST, COX)
            )
            for rival, other in zip((FOREST, COX), others, strict=True):
                gaps = resamples.replicates(deephit - other)
                p_values = {count: _signed_rank(gaps[:count]) for count in WILCOXON_REPLICATES}
                yield Wilcoxon(rival, metric, of, p_values)


def _signed_rank(gaps: Floats) -> float:
    return float(stats.wilcoxon(gaps).pvalue) if gaps.any() else 1.0
