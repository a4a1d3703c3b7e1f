"""How scores do on candidates that the derivation never saw."""

import math
from collections.abc import Mapping
from typing import Self

import attrs
import numpy as np

from waitlist.application.evaluation.compare import evaluate
from waitlist.application.evaluation.result import Evaluation
from waitlist.application.subgroups import subgroups_of
from waitlist.domain.scores import MELD_FAMILY, Score, meld3_mortality
from waitlist.domain.table import Bools, Floats, Ints, Table
from waitlist.research.meld3.exploration import SEXES
from waitlist.research.meld3.form import Sample
from waitlist.research.meld3.formula import DerivedScore
from waitlist.research.meld3.population import DAYS
from waitlist.research.meld3.published import CASES
from waitlist.survival.metrics import kaplan_meier
from waitlist.survival.metrics.intervals import Z_95

TIERS = ("6–9", "10–19", "20–29", "30–39", "40+")
_TIER_STARTS = (10, 20, 30, 40)
C_INDICES = ("harrell_c", "uno_c")
#: The days by which mortality is given.
HORIZONS = (30, DAYS)


def tier_of(score: Floats) -> Ints:
    """Each score's place in `TIERS`."""
    return np.digitize(score, _TIER_STARTS)


@attrs.frozen
class Moves:
    """How many of `total` went up and down, and the net share that went up, with a 95% interval."""

    total: int
    up: int
    down: int
    net: float
    low: float
    high: float

    @classmethod
    def of(cls, counts: Ints) -> Self:
        """Sum up counts by old tier (rows) and new tier (columns). An empty table gives NaN."""
        total, up, down = (int(c.sum()) for c in (counts, np.triu(counts, 1), np.tril(counts, -1)))
        if not total:
            return cls(0, 0, 0, math.nan, math.nan, math.nan)
        # Bonett and Price's interval for paired proportions, which holds when few move.
        padded = total + 2
        middle = (up - down) / padded
        margin = Z_95 * math.sqrt(((up + down + 2) / padded - middle**2) / padded)
        low, high = max(middle - margin, -1), min(middle + margin, 1)
        return cls(total, up, down, (up - down) / total, low, high)


@attrs.frozen(eq=False)
class Reclassification:
    """Tables by old tier (rows) and new tier (columns), and the moves that they add up to."""

    patients: Ints
    deaths: Ints
    #: Deaths over patients; NaN in an empty cell.
    death_rate: Floats
    of_deaths: Moves
    of_others: Moves


def reclassify(old: Floats, new: Floats, died: Bools) -> Reclassification:
    """Cross two scores of the same candidates."""
    size = len(TIERS)
    cell = tier_of(old) * size + tier_of(new)
    patients, deaths = (
        np.bincount(cells, minlength=size**2).reshape(size, size) for cells in (cell, cell[died])
    )
    rate = np.divide(deaths, patients, out=np.full((size, size), np.nan), where=patients > 0)
    return Reclassification(patients, deaths, rate, Moves.of(deaths), Moves.of(patients - deaths))


@attrs.frozen
class TierMortality:
    """What a score predicts for one tier, against Kaplan-Meier; NaN beyond the tier's follow-up."""

    tier: str
    candidates: int
    deaths: int
    day: int
    predicted: float
    observed: float


def discrimination(
    sample: Sample, scores: Mapping[str, Score], *, seed: int, by_diagnosis: bool = False
) -> Evaluation:
    """Harrell's and Uno's C of whole, uncapped scores, with paired differences."""
    patient = sample.state["patient"]
    return evaluate(
        {name: score(sample.state, capped=False) for name, score in scores.items()},
        sample.days,
        sample.died,
        at=[DAYS],
        patient=patient,
        subgroups=subgroups_of(sample.state, patient, ["diagnosis"]) if by_diagnosis else None,
        metrics=C_INDICES,
        seed=seed,
    )


def reclassification(sample: Sample, score: Score) -> dict[str, Reclassification]:
    """How candidates move from their tier of MELD-Na to that of `score`, in all and by sex."""
    state = sample.state
    old, new = state["meld_na"], score(state)
    groups = {sex: state["female"] == code for sex, code in SEXES.items()}
    return {
        group: reclassify(old[rows], new[rows], sample.died[rows])
        for group, rows in {"all": np.ones(len(sample), dtype=bool), **groups}.items()
        if rows.any()
    }


def mortality_by_tier(sample: Sample, score: DerivedScore) -> list[TierMortality]:
    """Mortality at 30 and 90 days, for each tier of the score that has candidates."""
    points, tiers = score(sample.state, capped=False), []
    for tier in np.unique(tier_of(points)):
        rows = tier_of(points) == tier
        members = sample.take(rows)
        survival = survival_curve(members)
        for day in HORIZONS:
            predicted = float(score.mortality(points[rows], day).mean())
            observed = float(1 - survival[day])
            tiers.append(
                TierMortality(TIERS[tier], len(members), members.deaths, day, predicted, observed)
            )
    return tiers


def worked_cases(score: DerivedScore) -> Table:
    """The paper's cases under each score. NaN where a score needs more than they hold."""
    points = {name: each(CASES, capped=False) for name, each in MELD_FAMILY.items()}
    points["derived"] = score(CASES, capped=False)
    return CASES.assign(**points, **_mortality(score, points["derived"], points["meld3"]))


def mortality_by_score(score: DerivedScore) -> Table:
    """What the same points mean under the derived score and under MELD 3.0."""
    points = np.array([6.0, 10, 15, 20, 25, 30, 35, 40])
    return Table({"score": points, **_mortality(score, points, points)})


def _mortality(score: DerivedScore, derived: Floats, meld3: Floats) -> dict[str, Floats]:
    ours = {f"derived_{day}": score.mortality(derived, day) for day in HORIZONS}
    return ours | {f"meld3_{day}": meld3_mortality(meld3, day) for day in HORIZONS}


def survival_curve(sample: Sample) -> Floats:
    """Kaplan-Meier survival at the close of days 0 to 90; NaN once nobody is followed."""
    followed = np.arange(sample.days.max() + 1)
    survival = kaplan_meier(sample.days, sample.died, followed)
    afterwards = 0.0 if np.isclose(survival[-1], 0) else np.nan
    return np.append(survival, np.full(DAYS + 1 - len(survival), afterwards))
