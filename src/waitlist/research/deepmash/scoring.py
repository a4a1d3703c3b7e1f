"""Measure the chosen models on a test set: as the paper does, and with every model alike."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import stats

from waitlist.application.evaluation.compare import evaluate
from waitlist.application.evaluation.result import Evaluation
from waitlist.domain.errors import BeyondFollowUp, TooFewEvents
from waitlist.domain.landmarks import Landmarks, TrainingRows
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.models import CompetingRiskModel, HasSingleCauseRisk
from waitlist.domain.table import Floats, Table
from waitlist.research.deepmash.protocol import COX, DEEPHIT, FOREST, PAPER_MODELS, SCORES
from waitlist.survival.hazards import single_cause_risk
from waitlist.survival.metrics import accuracy, ranking
from waitlist.survival.metrics.coherence import CAUSES, Coherence, coherent
from waitlist.survival.metrics.estimate import Estimate
from waitlist.survival.metrics.follow_up import FollowUp, Horizon
from waitlist.survival.metrics.intervals import Resamples
from waitlist.survival.verdict import Verdict

WILCOXON_REPLICATES = (10, 100, 1000)

C_INDEX, BRIER, CEC = "time_dependent_c", "brier", "cec"
#: The paper's measures, each with its cause. CEC is about both.
_MEASURES = (*itertools.product((C_INDEX, BRIER), CAUSES), (CEC, CAUSES[0]))
#: Incidence is also read on these days to part it into hazards, which change fastest at first.
_EARLY_DAYS = (3, 7, 14, 61, 137, 274)


@attrs.frozen
class Lead:
    """Of the paper's three models, the one with the best figure, against its closest rival.

    Only the verdict "better" makes it a winner, and then over both of the others.
    """

    metric: str
    of: int
    day: int
    model: str
    rival: str
    verdict: Verdict


@attrs.frozen
class Wilcoxon:
    """The paper's test of DeepHit against a rival, by number of replicates."""

    rival: str
    metric: str
    of: int
    day: int
    p_values: Mapping[int, float]


@attrs.frozen(eq=False)
class HeldOutResults:
    """One test set's results."""

    listings: int
    deaths: int
    transplants: int
    #: The paper's way: the other cause censored, so each model gives its single-cause risk.
    reproduction: Evaluation
    #: The causes compete, so each model gives its cumulative incidence.
    like_for_like: Evaluation
    #: Who led on each measure, under "reproduction" and "like_for_like".
    leads: Mapping[str, Sequence[Lead]]
    wilcoxon: Sequence[Wilcoxon]

    def results(self) -> dict[str, Any]:
        own = attrs.asdict(self, recurse=False)
        return {name: v.tables() if isinstance(v, Evaluation) else v for name, v in own.items()}


def risk_alone(model: CompetingRiskModel, features: Table, days: Sequence[int]) -> Floats:
    """The risks of death and of transplant, each with every other cause censored."""
    if isinstance(model, HasSingleCauseRisk):
        return model.single_cause_risk(features, days)[:, :2]
    finer = sorted({*days, *(day for day in _EARLY_DAYS if day < days[-1])})
    return single_cause_risk(model.incidence(features, finer))[:, :2, np.isin(finer, days)]


def mean_concordance(model: CompetingRiskModel, rows: TrainingRows, grid: list[int]) -> float:
    """The time-dependent C-index, averaged over death and transplant."""
    seen, risks = FollowUp.of(rows.days, rows.cause), risk_alone(model, rows.inputs, grid)
    found = []
    for of in CAUSES:
        with contextlib.suppress(TooFewEvents, BeyondFollowUp):
            found.append(_estimate(C_INDEX, of, grid[-1], seen, risks, grid).value)
    return float(np.mean(found)) if found else np.nan


def measure(
    models: Mapping[str, CompetingRiskModel],
    rows: Landmarks,
    features: Table,
    grid: list[int],
    at: list[int],
    bootstrap: int,
    seed: int,
) -> HeldOutResults:
    """`grid` holds the last day of each month, up to the last of `at`."""
    incidence = {name: model.incidence(features, grid)[:, :2] for name, model in models.items()}
    alone = {name: risk_alone(model, features, grid) for name, model in models.items()}
    at_event = alone | {DEEPHIT: np.diff(incidence[DEEPHIT], prepend=0)}
    scores = {name: features[name] for name in SCORES}

    def measured(forecasts: Mapping[str, Floats], **options: Any) -> Evaluation:
        options |= {"grid": grid, "patient": rows.patient, "bootstrap": bootstrap, "seed": seed}
        return evaluate(forecasts, rows.days, rows.cause, at, **options)

    paper = measured(alone | scores, metrics=[C_INDEX, BRIER], competing=False)
    coherence = measured(at_event, metrics=[CEC, "cec_balanced", "cec_baseline"], competing=False)
    paper = attrs.evolve(paper, findings=[*paper.findings, *coherence.findings])
    alike = measured(incidence | scores, competing=True)
    return HeldOutResults(
        len(rows),
        int(np.sum(rows.cause == Cause.DEATH)),
        int(np.sum(rows.cause == Cause.TRANSPLANT)),
        paper,
        alike,
        {"reproduction": leads(paper, at), "like_for_like": leads(alike, at)},
        list(_wilcoxon(rows, {C_INDEX: alone, BRIER: alone, CEC: at_event}, grid, at, seed)),
    )


def leads(found: Evaluation, days: Sequence[int]) -> list[Lead]:
    """Who led on each of the paper's measures at each horizon."""
    every = []
    for (metric, of), day in itertools.product(_MEASURES, days):
        figures = np.array([found.figure(name, metric, day, of).estimate for name in PAPER_MODELS])
        order = np.argsort(figures if metric == BRIER else -figures, kind="stable")
        best, *rest = (PAPER_MODELS[place] for place in order)
        verdicts = {rival: found.difference(best, rival, metric, day, of).verdict for rival in rest}
        rival = min(rest, key=lambda name: verdicts[name] is Verdict.BETTER)
        every.append(Lead(metric, of, day, best, rival, verdicts[rival] or Verdict.UNTESTED))
    return every


def _wilcoxon(
    rows: Landmarks,
    risks: Mapping[str, Mapping[str, Floats]],
    grid: list[int],
    at: list[int],
    seed: int,
) -> Iterator[Wilcoxon]:
    """Signed-rank tests that treat bootstrap replicates as if they were independent samples."""
    seen = FollowUp.of(rows.days, rows.cause)
    resamples = Resamples.of(rows.patient, max(WILCOXON_REPLICATES), seed)
    for (metric, of), rival, day in itertools.product(_MEASURES, (FOREST, COX), at):
        with contextlib.suppress(TooFewEvents, BeyondFollowUp):
            own, other = (
                _estimate(metric, of, day, seen, risks[metric][name], grid)
                for name in (DEEPHIT, rival)
            )
            gaps = resamples.replicates(own - other)
            p_values = {count: _signed_rank(gaps[:count]) for count in WILCOXON_REPLICATES}
            yield Wilcoxon(rival, metric, of, day, p_values)


def _estimate(
    metric: str, of: int, day: int, seen: FollowUp, risks: Floats, grid: list[int]
) -> Estimate:
    if metric == CEC:
        return Coherence(seen, day, weighted=False).overall(coherent(seen, risks, np.array(grid)))
    horizon = Horizon(seen.censoring_all_but(of), of, day)
    if metric == BRIER:
        return accuracy.brier(horizon, risks[:, of - 1, grid.index(day)])
    return ranking.time_dependent_c(horizon, risks[:, of - 1], np.array(grid))


def _signed_rank(gaps: Floats) -> float:
    return float(stats.wilcoxon(gaps).pvalue) if gaps.any() else 1.0
