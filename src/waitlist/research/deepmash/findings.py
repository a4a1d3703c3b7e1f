"""The study's results in sentences. Every claim is read from the figures."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from waitlist.application import wording
from waitlist.application.evaluation.blocks import model_label, written
from waitlist.application.evaluation.measures import NO_MODEL
from waitlist.application.evaluation.result import Evaluation
from waitlist.domain.ports.models import DEFAULT_MODEL
from waitlist.domain.review.inputs import label
from waitlist.domain.table import Table
from waitlist.research.deepmash.protocol import (
    DEEPHIT,
    PAPER_MODELS,
    SCORES,
    month_of,
)
from waitlist.research.deepmash.scoring import Tested
from waitlist.survival.metrics.coherence import CAUSES

_C = "time_dependent_c"


def months(day: int) -> str:
    return "1 month" if month_of(day) == 1 else f"{month_of(day)} months"


def concordance(tested: Tested, day: int) -> str:
    def each(models: Iterable[str], of: int) -> str:
        figures = (tested.reproduction.figure(model, _C, day, of) for model in models)
        return _listed([f"{written(f)} for {_the(f.model)}" for f in figures])

    return (
        f"At {months(day)} the time-dependent C-index for death was {each(PAPER_MODELS, 1)}, "
        f"against {each(SCORES, 1)}. For transplant it was {each(PAPER_MODELS, 2)}."
    )


def against_meld(tested: Tested, days: Sequence[int]) -> str:
    gaps = [
        tested.reproduction.difference(model, score, _C, day)
        for model, score, day in itertools.product(PAPER_MODELS, SCORES, days)
    ]
    known = [gap for gap in gaps if np.isfinite(gap.estimate)]
    return (
        f"The three models ranked deaths better than a MELD score in "
        f"{sum(gap.estimate > 0 for gap in known)} of {len(known)} comparisons, and in "
        f"{sum(gap.low > 0 for gap in known) or 'none'} of them the paired interval left out 0."
    )


def c_and_brier(tested: Tested, days: Sequence[int]) -> str:
    cells = list(itertools.product((_C, "brier"), days, CAUSES))
    return f"On C-index and Brier score, {_leaders(tested.reproduction, cells)}."


def coherence(tested: Tested, days: Sequence[int]) -> str:
    cells = [("cec", day, 1) for day in days]
    baseline = tested.like_for_like.figure(NO_MODEL, "cec_baseline", days[-1]).estimate
    return (
        f"On CEC as the paper computes it, {_leaders(tested.reproduction, cells)}. From cumulative "
        f"incidence for every model alike, {_leaders(tested.like_for_like, cells)}. Always "
        f"answering with the commoner event scored {wording.number(baseline)} "
        f"at {months(days[-1])}."
    )


def default_model(tested: Tested, day: int) -> str:
    found, sentences = tested.like_for_like, []
    for of, cause in zip(CAUSES, ("death", "transplant"), strict=True):
        rival = _leader(found, "brier", day, of) or DEEPHIT
        gap = found.difference(DEFAULT_MODEL, rival, "brier", day, of)
        side = "better than" if gap.estimate < 0 else "worse than"
        verdict = side if gap.p_value < 0.05 else "not clearly different from"
        sentences.append(
            f"for {cause} it was {verdict} {_the(rival)}, at {written(gap, signed=True)}"
        )
    return (
        f"The default model’s Brier score at {months(day)}, with the causes competing, was set "
        f"against the best of the three: {'; '.join(sentences)}."
    )


def importance(drops: Table) -> str:
    def most(cause: str) -> str:
        own = drops.take((drops["cause"] == cause) & (drops["mean"] > 0))
        return _listed([_in_sentence(label(name)) for name in own["feature"][:3]] or ["nothing"])

    return (
        f"DeepHit leaned most on {most('death')} for death, and on {most('transplant')} for "
        "transplant."
    )


def _leader(found: Evaluation, metric: str, day: int, of: int) -> str | None:
    values = np.array([found.figure(model, metric, day, of).estimate for model in PAPER_MODELS])
    if np.isnan(values).any():
        return None
    return PAPER_MODELS[values.argmin() if metric == "brier" else values.argmax()]


def _leaders(found: Evaluation, cells: Sequence[tuple[str, int, int]]) -> str:
    wins = Counter(filter(None, (_leader(found, *cell) for cell in cells)))
    if not wins:
        return "nothing could be estimated"
    (first, count), *others = wins.most_common()
    parts = [f"{_the(first)} led in {count} of {wins.total()} results"]
    return _listed(parts + [f"{_the(model)} in {count}" for model, count in others])


def _the(model: str) -> str:
    return "the forest" if model_label(model) == "Forest" else model_label(model)


def _in_sentence(words: str) -> str:
    return words if words[1:2].isupper() or words == "Karnofsky" else words[0].lower() + words[1:]


def _listed(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
