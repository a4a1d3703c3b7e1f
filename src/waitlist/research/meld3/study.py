"""Run the study from a history to its results."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application.evaluation.result import Evaluation
from waitlist.application.log import log
from waitlist.domain.cohorts import Cohort
from waitlist.domain.history import History
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.scores import MELD_FAMILY, Score
from waitlist.domain.table import Floats, Table
from waitlist.research.baseline import BaselineRow, baseline_table
from waitlist.research.meld3 import screening, validation
from waitlist.research.meld3.derive import Derived, derive, derive_without
from waitlist.research.meld3.form import Sample
from waitlist.research.meld3.formula import DerivedScore
from waitlist.research.meld3.labels import BASELINE_VARIABLES, with_unit
from waitlist.research.meld3.plan import DerivationPlan
from waitlist.research.meld3.population import (
    DEVELOPMENT,
    LATER,
    VALIDATION,
    Population,
    enrol,
)
from waitlist.research.meld3.splines import Curve, spline_curves
from waitlist.research.meld3.validation import TIERS, Reclassification, tier_of

DERIVED, NO_ALBUMIN = "derived", "derived_no_albumin"
BY_DIAGNOSIS = "By diagnosis"


@attrs.frozen(eq=False)
class Group:
    """A set of candidates, with Kaplan-Meier survival on days 0 to 90."""

    candidates: int
    deaths: int
    first_listed: date
    last_listed: date
    survival: Floats


@attrs.frozen(eq=False, repr=False, kw_only=True)
class Meld3Study:
    """Everything that the study found. It holds no candidate's own data."""

    cohort: str
    plan: DerivationPlan
    seed: int
    simulated: bool
    flow: Table
    #: "All", then the development set, the validation set and any later period.
    sets: Mapping[str, Group]
    #: Everyone, by tier of MELD-Na.
    tiers: Mapping[str, Group]
    baseline: list[BaselineRow]
    univariable: list[screening.Screened]
    sex_or_height: list[screening.SexOrHeight]
    splines: Mapping[str, Curve]
    #: "derived" and, if albumin is one of several variables, "derived_no_albumin".
    derived: Mapping[str, Derived]
    #: In the validation set, in any later period, and by diagnosis in the two together.
    discrimination: Mapping[str, Evaluation]
    #: In the validation set, from MELD-Na to each newer score, for "all", "women" and "men".
    reclassification: Mapping[str, Mapping[str, Reclassification]]
    calibration: list[validation.TierMortality]

    @property
    def score(self) -> DerivedScore:
        """The derived score."""
        return self.derived[DERIVED].score

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        return attrs.asdict(self, recurse=False) | {
            "formulas": {name: str(each.score) for name, each in self.derived.items()},
            "discrimination": {
                name: {"figures": each.figures, "differences": each.differences}
                for name, each in self.discrimination.items()
            },
        }

    def __repr__(self) -> str:
        return f"Meld3Study(candidates={self.sets['All'].candidates}, score={str(self.score)!r})"


def study_meld3(
    history: History,
    cohort: Cohort,
    plan: DerivationPlan,
    *,
    later_from: date | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Meld3Study:
    """Derive a score on the development set, and test it on the candidates held back."""
    population = enrol(history, cohort, plan.variables, later_from, seed)
    everyone, development, held_back = (
        population.sample,
        population[DEVELOPMENT],
        population[VALIDATION],
    )

    progress("Deriving the score", 0, 1)
    derived = {DERIVED: derive(development, plan, simulated=history.simulated)}
    if "albumin" in plan.variables and len(plan.variables) > 1:
        derived[NO_ALBUMIN] = derive_without("albumin", development, plan, derived[DERIVED])
    progress("Deriving the score", 1, 1)
    log.info("score derived", candidates=len(development), deaths=development.deaths)

    scores = {name: each.score for name, each in derived.items()} | _computable(everyone)
    tier = tier_of(everyone.state["meld_na"])
    described = BASELINE_VARIABLES | {name: with_unit(name) for name in plan.variables}
    return Meld3Study(
        cohort=cohort.name,
        plan=plan,
        seed=seed,
        simulated=history.simulated,
        flow=population.flow,
        sets={"All": _group(everyone)}
        | {name: _group(population[name]) for name in population.sets},
        tiers={TIERS[each]: _group(everyone.take(tier == each)) for each in np.unique(tier)},
        baseline=baseline_table(everyone.state, described, population.sets),
        univariable=screening.univariable(development, plan.variables),
        sex_or_height=screening.sex_or_height(development, derived[DERIVED].form),
        splines=spline_curves(development, derived[DERIVED].form),
        derived=derived,
        discrimination=_discrimination(population, scores, seed, progress),
        reclassification={
            name: validation.reclassification(held_back, score)
            for name, score in scores.items()
            if name in (*derived, "meld3")
        },
        calibration=validation.mortality_by_tier(held_back, derived[DERIVED].score),
    )


def _computable(sample: Sample) -> dict[str, Score]:
    """The built-in scores that the data has the inputs for, newest first."""
    names = ("meld3", "meld3_no_albumin", "meld_na", "meld")
    return {name: MELD_FAMILY[name] for name in names if not np.isnan(sample.state[name]).any()}


def _discrimination(
    population: Population, scores: Mapping[str, Score], seed: int, progress: Progress
) -> dict[str, Evaluation]:
    samples = {name: population[name] for name in (VALIDATION, LATER) if name in population.sets}
    samples[BY_DIAGNOSIS] = population.sample.take(~population.sets[DEVELOPMENT])
    results = {}
    for name, sample in samples.items():
        results[name] = validation.discrimination(
            sample, scores, seed=seed, by_diagnosis=name == BY_DIAGNOSIS
        )
        progress("Validating", len(results), len(samples))
    return results


def _group(sample: Sample) -> Group:
    listed_on = sample.state["listed_on"]
    first, last = listed_on.min().item(), listed_on.max().item()
    return Group(len(sample), sample.deaths, first, last, validation.survival_curve(sample))
