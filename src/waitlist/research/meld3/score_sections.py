"""The page's account of each derived score: its model, its formula and its mortality."""

import numpy as np

from waitlist.application import wording
from waitlist.domain.ports.pages import Block, Callout, Cell, Heading, Section, TextTable
from waitlist.domain.scores import CAP, meld3_mortality
from waitlist.research.meld3 import published
from waitlist.research.meld3.derive import ANCHOR_QUANTILE, Derived
from waitlist.research.meld3.form_sections import coefficient, term_label
from waitlist.research.meld3.formula import (
    LOWEST_SCORE,
    REFERENCE_SCORE,
    TIMES,
    DerivedScore,
)
from waitlist.research.meld3.labels import in_sentence
from waitlist.research.meld3.population import DAYS
from waitlist.research.meld3.study import DERIVED, NO_ALBUMIN, Meld3Study

_SCORES_SHOWN = np.array([6, 10, 15, 20, 25, 30, 35, 40])


def scores(study: Meld3Study) -> Section:
    full = study.derived[DERIVED]
    blocks: list[Block] = [
        f"The final model was rescaled so that the lowest risk in the development set scores "
        f"{LOWEST_SCORE} and its {100 * ANCHOR_QUANTILE:.0f}th percentile equals that of MELD-Na, "
        f"{full.anchor:g}. One point then multiplies the hazard of death by "
        f"{np.exp(full.score.log_hazard_per_point):.3f}.",
        Callout(f"Score = {full.score}"),
        f"{_limits(full.score)} The score is rounded, and kept from {LOWEST_SCORE} to {CAP}. "
        f"It is saved beside this page as {DERIVED}.toml.",
        _model(DERIVED, full, "The multivariable Cox model"),
        _mortality(full.score),
    ]
    if variant := study.derived.get(NO_ALBUMIN):
        blocks += [
            Heading("Without albumin"),
            "Albumin can be raised by infusion, so the score was derived again without it, on the "
            f"same scales and bounds. It is saved as {NO_ALBUMIN}.toml.",
            Callout(f"Score = {variant.score}"),
            _model(NO_ALBUMIN, variant, "The multivariable Cox model without albumin"),
        ]
    return Section("The score", blocks)


def _limits(score: DerivedScore) -> str:
    limits = []
    for name, variable in score.variables.items():
        low, high = variable.low, variable.high
        if low is not None and high is not None:
            limits.append(f"{in_sentence(name)} from {low:g} to {high:g}")
        elif low is not None:
            limits.append(f"{in_sentence(name)} at least {low:g}")
        elif high is not None:
            limits.append(f"{in_sentence(name)} at most {high:g}")
    text = f"Values are first clipped: {'; '.join(limits)}." if limits else "No value is clipped."
    for name, variable in score.variables.items():
        if variable.on_dialysis is not None:
            text += f" On dialysis, {name} is raised to {variable.on_dialysis:g} before clipping."
    return text


def _model(name: str, derived: Derived, caption: str) -> TextTable:
    theirs = {frozenset(term.split(TIMES)): (term, p) for term, p in published.POINTS[name].items()}
    rows: list[list[Cell]] = []
    for term, effect in derived.effects.items():
        _, their_points = theirs.pop(frozenset(term.split(TIMES)), (None, None))
        rows.append(
            [
                derived.score.written_term(term),
                coefficient(effect),
                wording.p_value(effect.p_value),
                coefficient(derived.effects_with_all_pairs[term]),
                f"{derived.score.points[term]:g}".replace("-", "−"),
                wording.number(their_points, 2),
            ]
        )
    rows += [
        [f"{term_label(term)} (not in this score)", "", "", "", "", wording.number(points, 2)]
        for term, points in theirs.values()
    ]
    return TextTable(
        caption,
        ["Term", "In the score", "p", "With every pair", "This study", published.HEADING],
        rows,
        spans=[("", 1), ("Log hazard ratio (95% CI)", 3), ("Points", 2)],
        note="A variable's coefficient is its slope where those it interacts with are at 0. "
        "Both intervals allow for bounds placed from the data. The first takes the chosen "
        "interactions as given; the second is from the model with every pair, so it holds even if "
        "a real interaction was missed. Points compare directly only where scales, bounds and "
        f"interactions agree. {published.NOTE}",
    )


def _mortality(score: DerivedScore) -> TextTable:
    days = (30, DAYS)
    ours = [score.mortality(_SCORES_SHOWN, day) for day in days]
    theirs = [meld3_mortality(_SCORES_SHOWN, day) for day in days]
    rows: list[list[Cell]] = [
        [str(points), *map(wording.percent, risks)]
        for points, *risks in zip(_SCORES_SHOWN, *ours, *theirs, strict=True)
    ]
    baseline = " and ".join(f"{score.baseline_survival[day]:.4f} at {day} days" for day in days)
    return TextTable(
        "Mortality without transplant, by score",
        ["Score", *[f"{day} days" for day in days] * 2],
        rows,
        spans=[("", 1), ("Derived score", 2), ("Published, for MELD 3.0", 2)],
        note=f"Survival is S₀ ^ exp({score.log_hazard_per_point:g} × (score − {REFERENCE_SCORE})), "
        f"where S₀ is {baseline}.",
    )
