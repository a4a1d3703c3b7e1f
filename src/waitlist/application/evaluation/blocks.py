"""An evaluation's tables and figures, as a page shows them."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from waitlist.application import wording
from waitlist.application.evaluation.measures import EVERYONE, NO_MODEL
from waitlist.application.evaluation.result import Evaluation, Finding
from waitlist.application.score_names import SCORE_NAMES
from waitlist.domain.errors import NotFound
from waitlist.domain.ports.pages import (
    Axis,
    Cell,
    Figure,
    Line,
    LineChart,
    Rule,
    Strong,
    TextTable,
)
from waitlist.domain.table import Table
from waitlist.survival.metrics.horizon import cause_name

CAUSES = {1: "Death", 2: "Transplant"}

METRICS = {
    "observed": "Observed incidence",
    "expected": "Mean forecast",
    "brier": "Brier score",
    "brier_gain": "Gain over no model",
    "auc": "AUC",
    "harrell_c": "Harrell’s C",
    "uno_c": "Uno’s C",
    "time_dependent_c": "Time-dependent C",
    "observed_expected": "Observed / expected",
    "calibration_slope": "Calibration slope",
    "cec": "CEC",
    "cec_balanced": "Balanced CEC",
    "cec_baseline": "Always the commoner event",
}
RANKING_NOTE = (
    "The best of a column is bold. The C-indices censor the other cause, so over long horizons "
    "they mark down a model for knowing that the sickest are transplanted first. The AUC does not."
)
_MODELS = {
    "default": "Default model",
    "cox": "CoxPH",
    "rsf": "Forest",
    "deephit": "DeepHit",
    **SCORE_NAMES,
    NO_MODEL: "No model",
    EVERYONE: "Act on everyone",
}
#: Metrics in which neither higher nor lower is better.
_UNRANKED = ("observed", "expected", "observed_expected", "calibration_slope", "cec_baseline")
_PERCENT = ("observed", "expected", "brier_gain")
_DIGITS = {"brier": 4, "observed_expected": 2, "calibration_slope": 2}


def model_label(name: str) -> str:
    if name.endswith("_fitted"):
        return f"{model_label(name.removesuffix('_fitted'))}, fitted"
    return _MODELS.get(name, name.replace("model ", "Model "))


def written(finding: Finding, *, signed: bool = False) -> str:
    """An estimate with its interval, to the digits that its metric deserves."""
    digits = 1 if finding.metric in _PERCENT else _DIGITS.get(finding.metric, 3)
    limits = (finding.estimate, finding.low, finding.high)
    return wording.interval(*limits, digits, as_percent=finding.metric in _PERCENT, signed=signed)


@attrs.frozen
class Presenter:
    """Lays out the figures of `models`, in that order, at each day of `days` under its heading."""

    evaluation: Evaluation
    models: Sequence[str]
    days: Mapping[int, str]
    #: The unit of a chart's time axis, and its length in days.
    unit: tuple[str, float] = ("Days", 1)

    def series(self, metric: str, of: int) -> dict[str, list[Finding]]:
        """The figure at each day, for each model that has it."""
        found = {}
        for model in (*self.models, NO_MODEL):
            try:
                found[model] = [self.evaluation.figure(model, metric, d, of) for d in self.days]
            except NotFound:
                continue
        return found

    def table(self, caption: str, parts: Sequence[tuple[str, int]], note: str = "") -> TextTable:
        """A subheading for each metric and cause, then a row per model. The best is in bold."""
        rows: list[Sequence[Cell]] = []
        shown: list[Finding] = []
        for metric, of in parts:
            if not (series := self.series(metric, of)):
                continue
            best = [_best(findings) for findings in zip(*series.values(), strict=True)]
            rows.append([_heading(next(iter(series.values()))[0])])
            for model, findings in series.items():
                cells = [
                    Strong(written(each)) if each.estimate == top else written(each)
                    for each, top in zip(findings, best, strict=True)
                ]
                rows.append(["All rows" if metric == "observed" else model_label(model), *cells])
                shown += findings
        return TextTable(caption, ["", *self.days.values()], rows, _with_reasons(note, shown))

    def differences(self, caption: str, model: str, parts: Sequence[tuple[str, int]]) -> TextTable:
        """`model` minus each rival. An interval that leaves out 0 is in bold."""
        rows: list[Sequence[Cell]] = []
        shown: list[Finding] = []
        for metric, of in parts:
            series = self.series(metric, of)
            if model not in series or len(series) < 2:
                continue
            rows.append([_heading(series.pop(model)[0])])
            for rival in series:
                gaps = [self.evaluation.difference(model, rival, metric, d, of) for d in self.days]
                cells = [
                    (Strong if gap.p_value < 0.05 else str)(written(gap, signed=True))
                    for gap in gaps
                ]
                rows.append([f"vs {model_label(rival)}", *cells])
                shown += gaps
        note = (
            f"{model_label(model)} minus the rival, with paired 95% intervals. Bold leaves out 0, "
            "with no correction for multiple comparisons."
        )
        return TextTable(caption, ["", *self.days.values()], rows, _with_reasons(note, shown))

    def chart(self, metric: str, of: int, title: str = "") -> LineChart:
        """A metric against the horizon, a line per model."""
        series, days = self.series(metric, of), [round(day / self.unit[1]) for day in self.days]
        if metric == "cec":
            series |= self.series("cec_baseline", of)
        lines = [
            Line(
                model_label(model),
                days,
                [each.estimate for each in findings],
                style="dashed" if model == NO_MODEL else "marked",
            )
            for model, findings in series.items()
        ]
        title = title or (METRICS[metric] if "cec" in metric else CAUSES[of])
        return LineChart(
            title,
            lines,
            Axis(self.unit[0], ticks=days),
            Axis(METRICS[metric], percent=metric in _PERCENT),
        )

    def calibration(self, days: Sequence[int]) -> Figure:
        charts = []
        for day in days:
            for of, cause in CAUSES.items():
                parts = self._by_model(self.evaluation.calibration, of, day)
                lines = [_calibration_line(*each, bars=len(parts) < 3) for each in parts.items()]
                x, y = (Axis(label, 0, percent=True) for label in ("Forecast", "Observed"))
                charts.append(LineChart(f"{cause}, {self.days[day]}", lines, x, y, diagonal=True))
        note = (
            "Each point is a tenth of the forecasts, against the Aalen-Johansen incidence in it. "
            "Above the diagonal, the forecast was too low."
        )
        return Figure("Calibration", charts, note)

    def decision_curves(self, day: int) -> Figure:
        charts = []
        for of, cause in CAUSES.items():
            parts = self._by_model(self.evaluation.net_benefit, of, day)
            lines = [
                Line(name, part["threshold"], part["estimate"], style="solid")
                for name, part in parts.items()
            ]
            top = float(np.fmax.reduce(np.concatenate([[0.01], *(line.y for line in lines)])))
            x, y = Axis("Threshold", 0, percent=True), Axis("Net benefit", -top / 10, top * 1.1)
            charts.append(LineChart(cause, lines, x, y, [Rule(y=0, label="Act on nobody")]))
        note = (
            "Events rightly flagged per candidate, less false alarms weighted by the odds of the "
            "threshold. A forecast is of use where its curve lies above both simple policies."
        )
        return Figure(f"Net benefit of acting on the forecast for {self.days[day]}", charts, note)

    def _by_model(self, table: Table, of: int, day: int) -> dict[str, Table]:
        own = table.take((table["cause"] == cause_name(of)) & (table["day"] == day))
        names = [name for name in (*self.models, EVERYONE) if name in own["model"]]
        return {model_label(name): own.take(own["model"] == name) for name in names}


def _calibration_line(name: str, points: Table, *, bars: bool) -> Line:
    line = Line(name, points["expected"], points["estimate"], style="marked")
    return attrs.evolve(line, low=points["low"], high=points["high"]) if bars else line


def _heading(finding: Finding) -> str:
    if "cec" in finding.metric:
        return METRICS[finding.metric]
    return f"{METRICS[finding.metric]}: {finding.cause}, other causes {finding.other_causes}"


def _best(findings: Sequence[Finding]) -> float | None:
    known = [each.estimate for each in findings if np.isfinite(each.estimate)]
    if len(known) < 2 or findings[0].metric in _UNRANKED:
        return None
    return min(known) if findings[0].metric == "brier" else max(known)


def _with_reasons(note: str, findings: Sequence[Finding]) -> str:
    reasons = dict.fromkeys(each.reason for each in findings if each.reason)
    return " ".join([note, *(f"{reason[0].upper()}{reason[1:]}." for reason in reasons)]).strip()
