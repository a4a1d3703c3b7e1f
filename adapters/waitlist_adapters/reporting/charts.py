"""Charts as SVG images, drawn by matplotlib."""

import io
import textwrap
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import dates, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.figure import Figure

from waitlist.domain.table import Floats
from waitlist_adapters.reporting.chart_values import (
    FAINT,
    INK,
    MUTED,
    Axis,
    CategoryChart,
    Chart,
    Line,
    LineChart,
    Look,
    ReferenceLine,
    Values,
)

#: A chart's size in inches, by how many stand side by side. Text is then the same size in all.
_SIZES = {1: (6.6, 3.2), 2: (4.3, 2.9), 3: (2.95, 2.4)}
#: A category's name is wrapped at this many characters for each inch of its chart's width, which
#: leaves over half of the width to the plot.
_CHARACTERS_AN_INCH = 6
_LINE_INCHES = 0.15

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.useoffset": False,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.7,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "grid.color": FAINT,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "waitlist",  # the same chart gives the same bytes
    "text.parse_math": False,  # a "$" in a label is a dollar sign
    "text.usetex": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


def image(chart: Chart, looks: Mapping[str, Look], across: int) -> str:
    """The chart as a `data:` address."""
    with rc_context(_STYLE):
        figure = Figure(figsize=_SIZES[across], layout="constrained")
        axes = figure.add_subplot()
        if isinstance(chart, CategoryChart):
            _draw_categories(axes, chart, looks)
        else:
            _draw_lines(axes, chart, looks)
        _draw_rules(axes, chart.rules)
        _scale(axes, "x", chart.x)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def _draw_lines(axes: Axes, chart: LineChart, looks: Mapping[str, Look]) -> None:
    for line in chart.lines:
        _draw_line(axes, line, looks[line.label])
    if chart.diagonal:
        axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8, linestyle=":", zorder=1)
    if isinstance(axes.xaxis.get_major_locator(), dates.AutoDateLocator):
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    axes.grid(axis="y")
    _scale(axes, "y", chart.y)


def _draw_line(axes: Axes, line: Line, look: Look) -> None:
    marked, steps = line.style in ("marked", "points"), line.style == "steps"
    axes.plot(
        line.x,
        _floats(line.y),
        color=look.colour,
        linestyle={"dashed": "--", "points": "none"}.get(line.style, "-"),
        drawstyle="steps-post" if steps else "default",
        marker=look.marker if marked else "none",
    )
    if line.low is None or line.high is None:
        return
    low, high = _floats(line.low), _floats(line.high)
    if marked:
        axes.vlines(line.x, low, high, color=look.colour, linewidth=1, alpha=0.7)
    else:
        axes.fill_between(
            line.x, low, high, color=look.colour, alpha=0.16, lw=0, step="post" if steps else None
        )


def _draw_categories(axes: Axes, chart: CategoryChart, looks: Mapping[str, Look]) -> None:
    """Rows are placed in inches. Each is as tall as its series or its wrapped name needs."""
    figure, count = axes.get_figure(root=True), max(len(chart.series), 1)
    assert figure is not None
    columns = round(figure.get_figwidth() * _CHARACTERS_AN_INCH)
    names = [textwrap.fill(name, columns) for name in chart.categories]
    least = 0.12 + 0.1 * count
    heights = np.array([max(least, 0.07 + _LINE_INCHES * (n.count("\n") + 1)) for n in names])
    rows, thickness = heights.cumsum() - heights / 2, 0.72 * least / count
    figure.set_figheight(0.7 + heights.sum())
    for place, series in enumerate(chart.series):
        look, at = looks[series.label], rows + (place - (count - 1) / 2) * thickness
        if chart.bars:
            axes.barh(at, _floats(series.values), thickness * 0.9, color=look.colour)
        else:
            axes.plot(_floats(series.values), at, look.marker, color=look.colour)
        if series.low is not None and series.high is not None:
            colour = INK if chart.bars else look.colour
            axes.hlines(at, _floats(series.low), _floats(series.high), color=colour, linewidth=1.1)
    axes.set_yticks(rows, names, color=INK)
    axes.set_ylim(heights.sum() + 0.02, -0.02)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _draw_rules(axes: Axes, rules: Sequence[ReferenceLine]) -> None:
    stroke: dict[str, Any] = {"color": MUTED, "linewidth": 0.9, "linestyle": "--"}
    text: dict[str, Any] = {"color": INK, "fontsize": 8, "textcoords": "offset points"}
    for rule in rules:
        if rule.x is not None:
            axes.axvline(rule.x, **stroke)
            place = axes.get_xaxis_transform()
            axes.annotate(rule.label, (rule.x, 1), (3, -1), xycoords=place, va="top", **text)
        if rule.y is not None:
            axes.axhline(rule.y, **stroke)
            place = axes.get_yaxis_transform()
            axes.annotate(rule.label, (1, rule.y), (0, 3), xycoords=place, ha="right", **text)


def _scale(axes: Axes, which: str, scale: Axis) -> None:
    axis: PlotAxis = getattr(axes, f"{which}axis")
    axis.set_label_text(scale.label, wrap=True)
    if scale.log:
        axes.set(**{f"{which}scale": "log"})
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(ticker.NullLocator())
    elif isinstance(axis.get_major_locator(), ticker.AutoLocator):
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    if scale.ticks is not None:
        axis.set_ticks(scale.ticks if scale.log else _spaced(scale.ticks))
    if scale.percent:
        axis.set_major_formatter(lambda share, _: f"{100 * share:z.4g}%".replace("-", "−"))
    axes.set(**{f"{which}lim": (scale.low, scale.high)})


def _spaced(ticks: Sequence[float]) -> list[float]:
    """Leave out each tick that is so near the one before that their labels would touch."""
    spaced: list[float] = []
    for tick in sorted(ticks):
        if not spaced or tick - spaced[-1] >= 0.09 * (max(ticks) - min(ticks)):
            spaced.append(tick)
    return spaced


def _floats(values: Values) -> Floats:
    """What cannot be drawn becomes a gap."""
    numbers = np.asarray(values, dtype=float)
    return np.where(np.isfinite(numbers), numbers, np.nan)
