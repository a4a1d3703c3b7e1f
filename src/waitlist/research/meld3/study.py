"""Run the study from a history to its results."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.evaluation.result import Evaluation
from waitlist.domain.cohorts import Cohort
from waitlist.domain.history import History
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.scores import MELD_FAMILY, Score
from waitlist.domain.table import Floats, Table
from waitlist.domain.typed_values import as_date
from waitlist.research.baseline import BaselineRow, baseline_table
from waitlist.research.meld3 import exploration, published, validation
from waitlist.research.meld3.derive import Derived, derive, derive_without
from waitlist.research.meld3.exploration import Curve, spline_curves
from waitlist.research.meld3.form import Sample
from waitlist.research.meld3.formula import DerivedScore
from waitlist.research.meld3.plan import DerivationPlan
from waitlist.research.meld3.population import (
    DEVELOPMENT,
    LATER,
    VALIDATION,
    Population,
    enrol,
)
from waitlist.research.meld3.validation import TIERS, Reclassification, tier_of

DERIVED, NO_ALBUMIN = "derived", "derived_no_albumin"

#: The rows of the paper's Table 1, with height, BMI, dialysis and the diagnosis.
_DESCRIBED = (
    *("age", "female", "race", "height_cm", "bmi", "diabetes", "diagnosis"),
    *("ascites", "encephalopathy", "sodium", "creatinine", "dialysis", "inr", "bilirubin"),
    *("albumin", "meld", "meld_na", "meld3", "child_pugh"),
)


@attrs.frozen(eq=False)
class CandidateSet:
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
    sets: Mapping[str, CandidateSet]
    #: Everyone, by tier of MELD-Na.
    tiers: Mapping[str, CandidateSet]
    #: Table 1 of the development and validation sets, and that of any later period.
    baseline: list[BaselineRow]
    later_baseline: list[BaselineRow]
    univariable: list[exploration.Univariable]
    height_by_sex: Mapping[str, Curve]
    sex_or_height: list[exploration.SexOrHeight]
    splines: Mapping[str, Curve]
    #: "derived" and, if albumin is one of several variables, "derived_no_albumin".
    derived: Mapping[str, Derived]
    #: C-indices in the validation set and in any later period, where they are also by diagnosis.
    discrimination: Mapping[str, Evaluation]
    #: How the validation set moves from MELD-Na to each newer score, in all and by sex.
    reclassification: Mapping[str, Mapping[str, Reclassification]]
    calibration: list[validation.TierMortality]
    mortality: Table
    cases: Table
    #: The paper's own figures. Nothing else here is from the paper.
    published: Mapping[str, Any] = published.RESULTS

    @property
    def score(self) -> DerivedScore:
        """The derived score."""
        return self.derived[DERIVED].score

    @property
    def score_files(self) -> dict[str, DerivedScore | None]:
        """By name, each score that a study can derive; None for one that this study did not."""
        return dict.fromkeys((DERIVED, NO_ALBUMIN)) | {n: d.score for n, d in self.derived.items()}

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
    later_from: date | str | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Meld3Study:
    """Derive a score on the development set, and test it on the candidates held back."""
    first_later = None if later_from is None else as_date(later_from, "later_from")
    population = enrol(history, cohort, plan.variables, first_later, seed)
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
    described, score = (*_DESCRIBED, *plan.variables), derived[DERIVED].score
    earlier = population.sets[DEVELOPMENT] | population.sets[VALIDATION]
    halves = {name: population.sets[name][earlier] for name in (DEVELOPMENT, VALIDATION)}
    return Meld3Study(
        cohort=cohort.name,
        plan=plan,
        seed=seed,
        simulated=history.simulated,
        flow=population.flow,
        sets={"All": _group(everyone)}
        | {name: _group(population[name]) for name in population.sets},
        tiers={TIERS[each]: _group(everyone.take(tier == each)) for each in np.unique(tier)},
        baseline=baseline_table(everyone.state.take(earlier), described, halves),
        later_baseline=baseline_table(everyone.state.take(~earlier), described, {}),
        univariable=exploration.univariable(development, plan.variables),
        height_by_sex=exploration.height_by_sex(development),
        sex_or_height=exploration.sex_or_height(development, derived[DERIVED].form),
        splines=spline_curves(development, derived[DERIVED].form),
        derived=derived,
        discrimination=_discrimination(population, scores, seed, progress),
        reclassification={
            name: validation.reclassification(held_back, each)
            for name, each in scores.items()
            if name in (*derived, "meld3")
        },
        calibration=validation.mortality_by_tier(held_back, score),
        mortality=validation.mortality_by_score(score),
        cases=validation.worked_cases(score),
    )


def _computable(sample: Sample) -> dict[str, Score]:
    """The built-in scores that the data has the inputs for, newest first."""
    names = ("meld3", "meld3_no_albumin", "meld_na", "meld")
    return {name: MELD_FAMILY[name] for name in names if not np.isnan(sample.state[name]).any()}


def _discrimination(
    population: Population, scores: Mapping[str, Score], seed: int, progress: Progress
) -> dict[str, Evaluation]:
    samples = {name: population[name] for name in (VALIDATION, LATER) if name in population.sets}
    results = {}
    for name, sample in samples.items():
        results[name] = validation.discrimination(
            sample, scores, seed=seed, by_diagnosis=name == LATER
        )
        progress("Validating", len(results), len(samples))
    return results


def _group(sample: Sample) -> CandidateSet:
    listed_on = sample.state["listed_on"]
    first, last = listed_on.min().item(), listed_on.max().item()
    return CandidateSet(len(sample), sample.deaths, first, last, validation.survival_curve(sample))
