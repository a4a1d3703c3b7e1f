"""The study as a page, in the order of the paper's results."""

from waitlist.domain.ports.pages import Block, Callout, Facts, Page
from waitlist.research.meld3 import (
    cohort_sections,
    form_sections,
    published,
    score_sections,
    validation_sections,
)
from waitlist.research.meld3.form_sections import listed
from waitlist.research.meld3.labels import in_sentence
from waitlist.research.meld3.plan import USUAL
from waitlist.research.meld3.population import DAYS, DEVELOPMENT, VALIDATION
from waitlist.research.meld3.study import DERIVED, Meld3Study

#: Below this many deaths per term, the page warns that the formula is unstable.
_AMPLE_DEATHS_PER_TERM = 20


def study_page(study: Meld3Study) -> Page:
    return Page(
        "Deriving a score by the method of MELD 3.0",
        [
            cohort_sections.candidates(study),
            cohort_sections.single_variables(study),
            form_sections.shapes(study),
            form_sections.interactions(study),
            score_sections.scores(study),
            validation_sections.discrimination(study),
            validation_sections.reclassification(study),
            validation_sections.later_period(study),
            validation_sections.by_diagnosis(study),
        ],
        simulated=study.simulated,
        subtitle=f"After {published.SOURCE}",
        summary=[*_abstract(study), *_cautions(study)],
    )


def _abstract(study: Meld3Study) -> list[Block]:
    everyone, evaluation = study.sets["All"], study.discrimination[VALIDATION]
    headline = Facts(
        {
            "Candidates": everyone.candidates,
            f"Deaths within {DAYS} days": everyone.deaths,
            "C of the derived score": evaluation.figure(DERIVED, "harrell_c", DAYS).estimate,
            "C of MELD-Na": evaluation.figure("meld_na", "harrell_c", DAYS).estimate,
        },
        large=True,
    )
    return [
        headline,
        f"A score for death within {DAYS} days of listing was derived from "
        f"{study.sets[DEVELOPMENT].candidates:,} candidates and tested on "
        f"{study.sets[VALIDATION].candidates:,} others. There, "
        f"{validation_sections.verdict(evaluation)} "
        + validation_sections.moves(study.reclassification[DERIVED]["all"].of_deaths),
        Callout(f"Score = {study.score}"),
    ]


def _cautions(study: Meld3Study) -> list[Block]:
    deaths, points = study.sets[DEVELOPMENT].deaths, study.score.points
    cautions = []
    if deaths < _AMPLE_DEATHS_PER_TERM * len(points):
        cautions.append(
            f"The development set has only {deaths:,} deaths for {len(points)} terms. Another "
            "sample would give a quite different formula, and real bounds and interactions are "
            "likely to have been missed."
        )
    if reversed_labs := [in_sentence(lab) for lab in USUAL if points.get(lab, 0) < 0]:
        cautions.append(
            f"A worse {listed(reversed_labs)} lowers this score, against what is known of liver "
            "disease. Check the intervals, and consider leaving it out of the variables."
        )
    return [Callout(caution, "warning") for caution in cautions]
