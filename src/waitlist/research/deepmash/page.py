"""The study as a paper's results section."""

import numpy as np

from waitlist.application import wording
from waitlist.application.evaluation.blocks import (
    CAUSES,
    METRICS,
    RANKING_NOTE,
    Presenter,
    model_label,
    written,
)
from waitlist.application.evaluation.inspection_blocks import effects_figure, importance_figure
from waitlist.application.evaluation.result import Evaluation
from waitlist.domain.ports.models import DEFAULT_MODEL
from waitlist.domain.ports.pages import (
    Axis,
    Block,
    Callout,
    Cell,
    Figure,
    Line,
    LineChart,
    Page,
    Rule,
    Section,
    TextTable,
)
from waitlist.research.deepmash import cohort_sections, findings, published
from waitlist.research.deepmash.protocol import (
    DAYS_PER_MONTH,
    DEEPHIT,
    PAPER_MODELS,
    SCORES,
    day_of,
)
from waitlist.research.deepmash.scoring import WILCOXON_REPLICATES, Tested
from waitlist.research.deepmash.study import EXTERNAL, TEST, DeepMashStudy, SamplePatient

_C = "time_dependent_c"
_PAPER = [(metric, of) for metric in (_C, "brier") for of in CAUSES]
_COHERENCE = [(metric, 1) for metric in ("cec", "cec_baseline", "cec_balanced")]
_RANKING = [(metric, of) for metric in ("auc", "harrell_c", "uno_c", _C) for of in CAUSES]
_ACCURACY = [
    (metric, of)
    for metric in ("brier", "brier_gain", "observed_expected", "calibration_slope")
    for of in CAUSES
]


def study_page(study: DeepMashStudy) -> Page:
    test = study.tested[TEST]
    sections = [
        cohort_sections.cohort(study),
        cohort_sections.selection(study),
        Section("The paper’s measures", _reproduction(study, test)),
        Section("Every model alike", _like_for_like(study, test)),
        *_external(study),
        _importance(study),
        _samples(study),
        _beside_the_paper(study),
        cohort_sections.settings(study),
    ]
    return Page(
        "Death and transplant on the waiting list: the DeepMASH protocol",
        sections,
        simulated=study.simulated,
        subtitle=f"The study of {published.SOURCE}, run on the cohort {study.cohort}",
        summary=_abstract(study, test),
    )


def _abstract(study: DeepMashStudy, test: Tested) -> list[Block]:
    last = study.days[-1]
    blocks: list[Block] = [
        f"DeepHit, a random survival forest and CoxPH were developed on {study.development:,} "
        f"listings and tested on {test.listings:,}, with {test.deaths:,} deaths and "
        f"{test.transplants:,} transplants. {findings.concordance(test, last)}",
        f"{findings.against_meld(test, study.days)} {findings.default_model(test, last)}",
    ]
    if study.protocol.most_listings:
        quick = (
            f"This is the quick version: at most {study.protocol.most_listings:,} listings, small "
            "models and no tuning. It shows that the study runs. Do not cite its figures."
        )
        blocks.insert(0, Callout(quick, "warning"))
    return blocks


def _shown(study: DeepMashStudy, found: Evaluation) -> Presenter:
    days = {day: findings.months(day) for day in study.days}
    return Presenter(
        found, (*PAPER_MODELS, DEFAULT_MODEL, *SCORES), days, ("Months", DAYS_PER_MONTH)
    )


def _charts(shown: Presenter, parts: list[tuple[str, int]]) -> list[LineChart]:
    return [
        shown.chart(
            metric, of, "" if metric == "cec" else f"{METRICS[metric]}, {CAUSES[of].lower()}"
        )
        for metric, of in parts
    ]


def _reproduction(study: DeepMashStudy, tested: Tested) -> list[Block]:
    shown = _shown(study, tested.reproduction)
    note = (
        "95% intervals; the best of a column is bold. DeepHit is scored on its cumulative "
        "incidence, and for CEC on the mass of the event’s month. The others are scored on one "
        "minus single-cause survival. Censoring the other cause rewards that kind of risk in the "
        "Brier score, although it overstates what happens."
    )
    return [
        f"Here the other cause is censored, as in the paper. "
        f"{findings.against_meld(tested, study.days)} {findings.c_and_brier(tested, study.days)}",
        Figure("C-index and Brier score by model and horizon", _charts(shown, _PAPER)),
        shown.table("The paper’s measures", [*_PAPER, *_COHERENCE], note),
        findings.coherence(tested, study.days),
        Figure(
            "Competing event coherence (CEC)",
            [
                shown.chart("cec", 1, "As in the paper"),
                _shown(study, tested.like_for_like).chart("cec", 1, "From cumulative incidence"),
            ],
            "The share of those with an event whose own event was forecast as the likelier. “No "
            "model” always answers with the commoner event.",
        ),
        shown.differences("DeepHit against each rival", DEEPHIT, [*_PAPER, ("cec", 1)]),
        *([_wilcoxon(study, tested)] if tested.wilcoxon else []),
    ]


def _wilcoxon(study: DeepMashStudy, tested: Tested) -> TextTable:
    rows: list[list[Cell]] = []
    for test in tested.wilcoxon:
        gap = tested.reproduction.difference(
            DEEPHIT, test.rival, test.metric, study.days[-1], test.of
        )
        cause = f", {gap.cause}" if test.metric == _C else ""
        p_values = map(wording.p_value, [gap.p_value, *test.p_values.values()])
        name = f"{METRICS[test.metric]}{cause}: minus {model_label(test.rival)}"
        rows.append([name, written(gap, signed=True), *p_values])
    return TextTable(
        f"The paper’s Wilcoxon test, for reproduction only: DeepHit at "
        f"{findings.months(study.days[-1])}",
        ["", "Difference", "p", *(f"{count:,}" for count in WILCOXON_REPLICATES)],
        rows,
        "Replicates are not new patients, so this test’s p-value shrinks as more are drawn, "
        "whatever the truth. Judge by the paired interval.",
        spans=[("", 1), ("Paired", 2), ("Wilcoxon p, by replicates", len(WILCOXON_REPLICATES))],
    )


def _like_for_like(study: DeepMashStudy, tested: Tested) -> list[Block]:
    shown, last = _shown(study, tested.like_for_like), study.days[-1]
    compared = [(metric, of) for metric in ("auc", "brier") for of in CAUSES]
    return [
        "Here every model gives cumulative incidence, the chance of what really happens when "
        f"death and transplant compete. {findings.default_model(tested, last)}",
        Figure(
            "AUC and gain in Brier score over no model",
            _charts(shown, [(metric, of) for metric in ("auc", "brier_gain") for of in CAUSES]),
        ),
        shown.table("Ranking and coherence", [*_RANKING, *_COHERENCE], RANKING_NOTE),
        shown.calibration([last]),
        shown.table("Accuracy and calibration", _ACCURACY),
        shown.decision_curves(last),
        shown.differences("The default model against each rival", DEFAULT_MODEL, compared),
    ]


def _external(study: DeepMashStudy) -> list[Section]:
    if not (tested := study.tested.get(EXTERNAL)):
        return []
    paper, alike = _shown(study, tested.reproduction), _shown(study, tested.like_for_like)
    blocks: list[Block] = [
        f"The same models, with nothing refitted, were tested on {tested.listings:,} external "
        f"listings, with {tested.deaths:,} deaths and {tested.transplants:,} transplants. "
        f"{findings.concordance(tested, study.days[-1])}",
        f"{findings.against_meld(tested, study.days)} {findings.c_and_brier(tested, study.days)} "
        f"{findings.coherence(tested, study.days)}",
        *study.external_notes,
        Figure("The paper’s measures, external cohort", _charts(paper, [*_PAPER, ("cec", 1)])),
        paper.table("The paper’s measures, external cohort", [*_PAPER, *_COHERENCE]),
        findings.default_model(tested, study.days[-1]),
        alike.table("Accuracy and calibration, external cohort", _ACCURACY),
    ]
    return [Section("External cohort", blocks)]


def _importance(study: DeepMashStudy) -> Section:
    when = findings.months(study.days[-1])
    by_model = {model_label(name): drops for name, drops in study.importance.items()}
    return Section(
        "Importance",
        [
            f"{findings.importance(study.importance[DEEPHIT])} Each feature was shuffled alone, "
            "so MELD and the labs behind it share their credit.",
            importance_figure(
                f"Permutation importance at {when}", by_model, study.protocol.shuffles
            ),
            effects_figure(f"Direction of DeepHit’s leading features, at {when}", study.effects),
        ],
    )


def _samples(study: DeepMashStudy) -> Section:
    charts = [
        _curves(f"Patient {number}, {model_label(model)}", patient, model)
        for number, patient in enumerate(study.samples, 1)
        for model in patient.curves
    ]
    text = (
        "Test patients were drawn at random, up to two for each outcome. The vertical line marks "
        "what happened, and in which month."
    )
    return Section("Sample patients", [text, Figure("Cumulative incidence from listing", charts)])


def _curves(title: str, patient: SamplePatient, model: str) -> LineChart:
    curves = np.pad(patient.curves[model], ((0, 0), (1, 0)))
    months = np.arange(curves.shape[1])
    return LineChart(
        title,
        [Line(cause, months, curves[of - 1]) for of, cause in CAUSES.items()],
        Axis("Months from listing", 0, max(months[-1], patient.month)),
        Axis("Chance", 0, 1, percent=True),
        [Rule(x=patient.month, label=f"{patient.outcome.capitalize()}, month {patient.month}")],
    )


def _beside_the_paper(study: DeepMashStudy) -> Section:
    test, paper = study.tested[TEST], published.FINDINGS
    rows: list[list[Cell]] = [
        [paper["against_meld"], findings.against_meld(test, study.days)],
        [paper["c_and_brier"], findings.c_and_brier(test, study.days)],
        [paper["coherence"], findings.coherence(test, study.days)],
        [paper["importance"], findings.importance(study.importance[DEEPHIT])],
    ]
    if (year := day_of(12)) in study.days:
        rows += [
            [
                f"{model_label(model)}, Brier score for transplant at 12 months: {value}.",
                written(test.reproduction.figure(model, "brier", year, 2)),
            ]
            for model, value in published.TRANSPLANT_BRIER_AT_12_MONTHS.items()
        ]
    text = (
        "The paper’s data is not public, so these are different patients. Agreement is not a "
        "replication of its numbers, and disagreement does not refute them."
    )
    table = TextTable(
        "Published findings beside this run’s",
        ["Published", "This run"],
        rows,
        f"The first column is from {published.SOURCE}.",
    )
    return Section("Beside the paper", [text, table])
