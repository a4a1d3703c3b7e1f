"""Monitoring as a section of a page."""

from collections.abc import Mapping

from waitlist.application.monitoring.calibration import (
    CONFIDENCE,
    FEWEST_EVENTS,
    OWN_ERROR,
    TOLERANCE,
    Comparison,
    Tally,
    Verdict,
)
from waitlist.application.monitoring.drift import LARGE_SHIFT, Drift
from waitlist.application.monitoring.monitor import RECENT_DAYS, Monitoring
from waitlist.application.wording import MISSING, interval, number, percent
from waitlist.domain.ports.pages import (
    Axis,
    Block,
    Callout,
    CategoryChart,
    Cell,
    Estimates,
    Figure,
    Page,
    Rule,
    Section,
    Strong,
    TextTable,
    Tone,
)

_TONES: Mapping[Verdict, Tone] = {
    Verdict.HOLDS: "good",
    Verdict.RECALIBRATE: "warning",
    Verdict.TOO_EARLY: "plain",
}


def monitoring_page(result: Monitoring) -> Page:
    return Page(
        "Does the model still hold?", [monitoring_section(result)], simulated=result.simulated
    )


def monitoring_section(result: Monitoring) -> Section:
    blocks: list[Block] = [
        Callout(str(result), _TONES[result.verdict]),
        f"The verdict rests on the current model’s last {RECENT_DAYS} days of stored forecasts "
        f"that have run their {result.day} days. It calls for recalibration when deaths or "
        f"transplants are over {TOLERANCE:g} or under {1 / TOLERANCE:g} times the number expected, "
        f"and the whole {percent(CONFIDENCE)} interval is over {OWN_ERROR:g} or under "
        f"{1 / OWN_ERROR:.2f}.",
    ]
    if result.groups:
        blocks += [_by_period(result.groups["Period"], result.day), _by_group(result)]
    if any(one.shift for one in result.drift):
        blocks.append(_drift(result))
    return Section("Monitoring", blocks)


def _by_period(periods: Mapping[str, Comparison], day: int) -> Figure:
    def chart(name: str) -> CategoryChart:
        tallies = [period.tallies[name] for period in periods.values()]
        ratios = ([getattr(tally, part) for tally in tallies] for part in ("ratio", "low", "high"))
        series = [Estimates(name.capitalize(), *ratios)]
        axis = Axis("Observed ÷ expected", low=0)
        return CategoryChart(f"{name.capitalize()}s", list(periods), series, axis, [Rule(x=1)])

    return Figure(
        f"Events within {day} days against the number forecast, by the quarter of the forecast, "
        f"with {percent(CONFIDENCE)} intervals.",
        [chart("death"), chart("transplant")],
    )


def _by_group(result: Monitoring) -> TextTable:
    rows: list[list[Cell]] = []
    for group, levels in result.groups.items():
        if len(levels) > 1 or group == "Period":
            rows += [[group], *([level, *_cells(each)] for level, each in levels.items())]
    counts = ["Seen", "Expected", "Ratio"]
    return TextTable(
        f"Stored forecasts of every model against what happened within {result.day} days.",
        ["", "Forecasts", *counts, *counts, "Forecast", "MELD 3.0", "Gain (95% interval)"],
        rows,
        note="A person counts again only once their last counted forecast has run out. Events "
        "seen are weighted up for those lost to follow-up. A bold ratio meets the rule above, "
        "which among many subgroups can happen by chance. "
        f"An AUC needs {FEWEST_EVENTS} deaths.",
        spans=[("", 2), ("Deaths", 3), ("Transplants", 3), ("AUC for death", 3)],
    )


def _cells(comparison: Comparison) -> list[Cell]:
    auc = comparison.auc
    return [
        comparison.forecasts,
        *_tally_cells(comparison.death),
        *_tally_cells(comparison.transplant),
        number(auc.forecast, 2),
        number(auc.meld3, 2),
        interval(auc.forecast - auc.meld3, auc.gain_low, auc.gain_high, 2, signed=True),
    ]


def _tally_cells(tally: Tally) -> list[Cell]:
    ratio = number(tally.ratio, 2)
    return [
        number(tally.observed, 0),
        number(tally.expected, 1),
        Strong(ratio) if tally.off else ratio,
    ]


def _drift(result: Monitoring) -> TextTable:
    def cells(one: Drift) -> list[Cell]:
        values = [percent(v, 0) if one.share else f"{v:.3g}" for v in (one.before, one.now)]
        verdict = Strong("yes") if one.drifted else MISSING
        return [one.input, *values, number(one.shift, 2, signed=True), verdict]

    return TextTable(
        f"The inputs of those waiting, on {result.drift_since} and at the latest run.",
        ["Median or share", "Then", "Now", "Shift in SDs", "Drifted"],
        [cells(one) for one in result.drift],
        note=f"An input has drifted when its mean has moved by more than {LARGE_SHIFT:g} standard "
        "deviations and by more than chance explains. Check its source and its unit.",
    )
