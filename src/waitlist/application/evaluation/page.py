"""The page that `waitlist evaluate` writes."""

import numpy as np

from waitlist.application import wording
from waitlist.application.evaluation.assessment import Assessment
from waitlist.application.evaluation.blocks import (
    CAUSES,
    METRICS,
    RANKING_NOTE,
    Presenter,
    model_label,
    written,
)
from waitlist.application.evaluation.inspection_blocks import effects_figure, importance_figure
from waitlist.application.evaluation.measures import NO_MODEL
from waitlist.application.evaluation.result import ALL
from waitlist.domain.ports.pages import (
    Axis,
    Block,
    Bullets,
    CategoryChart,
    Cell,
    Estimates,
    Facts,
    Figure,
    Page,
    Rule,
    Section,
    TextTable,
)
from waitlist.domain.review.inputs import label

_HOW = {
    "cross-validation": "Patients were split into {rounds} folds. Each fold was forecast by a "
    "model trained on the others, so this tests the way of training, not one stored model.",
    "backtest": "The list was replayed. Models were trained {rounds} times on what was known by "
    "then, and everyone waiting was forecast at even intervals from what was known that day.",
    "external validation": "The stored model was tested as it is, with nothing refitted.",
}
#: A subgroup with more levels than this, such as centre, has a table of its own and no chart.
_MOST_CHARTED = 8

Subgroup = tuple[str, str]


def assessment_page(found: Assessment) -> Page:
    shown = Presenter(found, (*found.models, *found.rivals), {d: f"{d} days" for d in found.days})
    sections = [
        _discrimination(shown),
        _accuracy(found, shown),
        _comparison(found, shown),
        _subgroups(found),
        _inside(found),
        _method(found),
    ]
    return Page(
        "Evaluation",
        [section for section in sections if section.blocks],
        simulated=found.simulated,
        subtitle=f"{model_label(found.models[0])}, by {found.method}",
        summary=_summary(found),
    )


def _summary(found: Assessment) -> list[Block]:
    model, day, data = found.models[0], found.main_day, found.data
    text = (
        f"{data['forecasts']:,} forecasts for {data['patients']:,} patients were set against what "
        f"followed: {data['deaths']:,} deaths or removals as too sick, and {data['transplants']:,} "
        f"transplants. For death within {day} days the AUC was "
        f"{written(found.figure(model, 'auc', day))}."
    )
    for rival in (*found.models[1:], *found.rivals):
        gap = found.difference(model, rival, "auc", day)
        if np.isfinite(gap.p_value):
            side = "better than" if gap.estimate > 0 else "worse than"
            verdict = side if gap.p_value < 0.05 else "not clearly different from"
            text += f" That is {verdict} {model_label(rival)}: {written(gap, signed=True)}."
    headline: dict[str, Cell] = {
        f"{METRICS[metric]}, {cause.lower()} by {day} days": wording.number(
            found.figure(model, metric, day, of).estimate, digits
        )
        for metric, digits in (("auc", 3), ("observed_expected", 2))
        for of, cause in CAUSES.items()
    }
    return [text, Facts(headline, large=True), *([Bullets(found.notes)] if found.notes else [])]


def _each_cause(*metrics: str) -> list[tuple[str, int]]:
    return [(metric, of) for of in CAUSES for metric in metrics]


def _discrimination(shown: Presenter) -> Section:
    ranking = _each_cause("auc", "harrell_c", "uno_c", "time_dependent_c")
    coherence = [(metric, 1) for metric in ("cec", "cec_baseline", "cec_balanced")]
    return Section(
        "Ranking",
        [
            "Did those who had an event get the higher risk? Guessing scores 0.5, and a perfect "
            "ranking 1. A score such as MELD is judged for death only.",
            Figure("AUC by horizon", [shown.chart("auc", of) for of in CAUSES]),
            shown.table("Ranking, with 95% intervals", ranking, RANKING_NOTE),
            shown.table(
                "Competing event coherence",
                coherence,
                "Among those who died or were transplanted, the share whose own event was "
                "forecast as the likelier. The balanced form weighs both events alike.",
            ),
        ],
    )


def _accuracy(found: Assessment, shown: Presenter) -> Section:
    calibration = _each_cause("observed", "expected", "observed_expected", "calibration_slope")
    return Section(
        "Accuracy and calibration",
        [
            "Can the chances be taken at face value? A lower Brier score is better. Observed over "
            "expected and the slope should both be 1: a ratio above 1 means that forecasts are "
            "too low, and a slope below 1 that they are too extreme.",
            shown.calibration(sorted({found.main_day, found.days[-1]})),
            shown.table("Brier score, with 95% intervals", _each_cause("brier", "brier_gain")),
            shown.table("Calibration, with 95% intervals", calibration),
            shown.decision_curves(found.main_day),
        ],
    )


def _comparison(found: Assessment, shown: Presenter) -> Section:
    model = found.models[0]
    caption = f"{model_label(model)} against each rival, on the same patients"
    return Section(
        "Differences", [shown.differences(caption, model, _each_cause("auc", "harrell_c", "brier"))]
    )


def _subgroups(found: Assessment) -> Section:
    levels: dict[str, list[Subgroup]] = {}
    for group in dict.fromkeys((each.subgroup, each.level) for each in found.findings):
        if group != ALL:
            levels.setdefault(group[0], []).append(group)
    few = [group for each in levels.values() if len(each) <= _MOST_CHARTED for group in each]
    many = {name: each for name, each in levels.items() if len(each) > _MOST_CHARTED}
    blocks: list[Block] = []
    if few:
        charts = [_forest(found, few, "auc", None), _forest(found, few, "observed_expected", 1)]
        note = "Among this many groups, about one interval in twenty misses by chance alone."
        blocks += [Figure(f"Death within {found.main_day} days, by subgroup", charts, note)]
        blocks += [_subgroup_table(found, few, "subgroup")]
    blocks += [_subgroup_table(found, each, label(name).lower()) for name, each in many.items()]
    return Section("Subgroups", blocks)


def _named(group: Subgroup) -> str:
    return f"{group[0].replace('_', ' ').capitalize()}: {group[1]}"


def _forest(
    found: Assessment, groups: list[Subgroup], metric: str, ideal: float | None
) -> CategoryChart:
    """Without the groups whose events are too few for an interval."""
    model, day = found.models[0], found.main_day
    figures = {group: found.figure(model, metric, day, subgroup=group) for group in groups}
    points = [
        (f.estimate, f.low, f.high) if f.reason is None else [np.nan] * 3 for f in figures.values()
    ]
    rule = (
        Rule(x=ideal) if ideal else Rule(x=found.figure(model, metric, day).estimate, label="All")
    )
    series = [Estimates(model_label(model), *np.transpose(points))]
    return CategoryChart(METRICS[metric], list(map(_named, groups)), series, Axis(), [rule])


def _subgroup_table(found: Assessment, groups: list[Subgroup], by: str) -> TextTable:
    model, day = found.models[0], found.main_day
    rows: list[list[Cell]] = [
        [
            _named(group),
            found.figure(NO_MODEL, "observed", day, subgroup=group).rows,
            *(
                written(found.figure(model, metric, day, of, subgroup=group))
                for metric, of in _each_cause("auc", "observed_expected")
            ),
        ]
        for group in groups
    ]
    return TextTable(
        f"{model_label(model)} at {day} days, by {by}",
        ["", "Forecasts", *[METRICS["auc"], METRICS["observed_expected"]] * 2],
        rows,
        "A figure or its interval is missing where too few had the event. results.json has the "
        "reasons, the other horizons and the rivals.",
        spans=[("", 2), *((cause, 2) for cause in CAUSES.values())],
    )


def _inside(found: Assessment) -> Section:
    if not len(found.effects):
        return Section("", [])
    by_model, day = {model_label(found.models[0]): found.importance}, found.main_day
    return Section(
        "What the model uses",
        [
            importance_figure(f"Permutation importance at {day} days", by_model),
            effects_figure(f"Direction of the leading features, at {day} days", found.effects),
        ],
    )


def _method(found: Assessment) -> Section:
    facts: dict[str, Cell] = {
        "Cohort": found.cohort or "all listings",
        "Forecasts dated": f"{found.data['first_day']} to {found.data['last_day']}",
        "Replicates": found.bootstrap,
        "Seed": str(found.seed),
    }
    if found.retrained_on:
        facts["Trained on"] = ", ".join(map(str, found.retrained_on))
    text = (
        "Death includes removal as too sick, and transplant is from any donor. Censoring is "
        "allowed for by Kaplan-Meier weights. Intervals resample patients, so the many forecasts "
        "for one patient do not narrow them. They show the luck of the test, not that of training."
    )
    return Section("Method", [_HOW[found.method].format(**found.data), text, Facts(facts)])
