"""Line charts written straight as SVG, for a page that is served and cannot wait for matplotlib.

They have dates or numbers along the bottom, lines, bands, error bars and level reference lines.
"""

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from html import escape

import numpy as np

from waitlist.domain.table import DATE, Floats
from waitlist_adapters.reporting.chart_values import (
    FAINT,
    INK,
    MUTED,
    Axis,
    Chart,
    Line,
    LineChart,
    Look,
    Values,
)

#: A chart's size, by how many stand side by side, and the room beside and under its plot.
_SIZES = {1: (634, 307), 2: (380, 260)}
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 24, 14, 42

Scale = Callable[[Values], Floats]


def image(chart: Chart, looks: Mapping[str, Look], across: int) -> str:
    """The chart as a `data:` address."""
    assert isinstance(chart, LineChart)
    (width, height), lines = _SIZES[across], chart.lines
    right, bottom = width - _RIGHT, height - _BOTTOM
    levels = [rule.y for rule in chart.rules if rule.y is not None]
    heights = [v for line in lines for v in (line.y, line.low, line.high) if v is not None]
    x, x_ticks = _axis(chart.x, [line.x for line in lines], _LEFT, right)
    y, y_ticks = _axis(chart.y, [*heights, levels], bottom, _TOP)

    def level(at: float, colour: str, dashes: str = "none") -> str:
        return (
            f'<path d="M{_LEFT} {at:.1f}H{right}" stroke="{colour}" stroke-dasharray="{dashes}"/>'
        )

    parts = [level(at, FAINT) + _text(t, _LEFT - 6, at + 4, "end") for at, t in y_ticks]
    parts += [level(bottom, MUTED)]
    for at, tick in x_ticks:
        parts += [
            f'<path d="M{at:.1f} {bottom}v4" stroke="{MUTED}"/>',
            _text(tick, at, bottom + 17),
        ]
    parts += [mark for line in lines for mark in _marks(line, x, y, looks[line.label].colour)]
    for rule, at in zip(chart.rules, y(levels), strict=True):
        parts += [level(at, MUTED, "4 3"), _text(rule.label, _LEFT + 4, at - 4, "start")]
    parts += [
        _text(chart.x.label, (_LEFT + right) / 2, height - 6),
        f'<g transform="rotate(-90)">{_text(chart.y.label, -(_TOP + bottom) / 2, 12)}</g>',
    ]
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" fill="none" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="12">{"".join(parts)}</svg>'
    )
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def _axis(
    axis: Axis, series: list[Values], start: float, end: float
) -> tuple[Scale, list[tuple[float, str]]]:
    """From values to places, and the place and the text of each tick."""
    values = np.concatenate([np.asarray(one).astype(float) for one in series])
    values = values[np.isfinite(values)]
    low = values.min(initial=np.inf) if axis.low is None else axis.low
    high = values.max(initial=-np.inf) if axis.high is None else axis.high
    low, high = (low, max(high, low + 1e-3)) if np.isfinite(low) else (0, 1)
    if np.asarray(series[0]).dtype == DATE:
        low, high = low - max(0.03 * (high - low), 1), high + max(0.03 * (high - low), 1)
        days = np.arange(np.ceil(low), high).astype(np.int64).astype(DATE)
        for unit in "YMD":
            if len(firsts := days[days.astype(f"datetime64[{unit}]") == days]) > 2:
                break
        firsts = firsts[:: -(-len(firsts) // 4)]
        ticks, texts = firsts.astype(float), list(map(str, firsts.astype(f"datetime64[{unit}]")))
    else:
        steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 5))
        step = steps[steps >= (high - low) / 5][0]
        ticks = np.arange(np.floor(low / step), np.ceil(high / step - 1e-9) + 1) * step
        ticks = ticks if axis.ticks is None else np.array(axis.ticks, float)
        low, high = min(low, ticks[0]), max(high, ticks[-1])
        texts = [f"{100 * t:z.4g}%" if axis.percent else f"{t:z,g}" for t in ticks]
        texts = [text.replace("-", "−") for text in texts]

    def scale(values: Values) -> Floats:
        return start + (np.asarray(values).astype(float) - low) * (end - start) / (high - low)

    return scale, list(zip(scale(ticks), texts, strict=True))


def _marks(line: Line, x: Scale, y: Scale, colour: str) -> Iterator[str]:
    """Points with no value are left out."""
    known = np.isfinite(np.asarray(line.y, float))
    xs, ys, marked = x(line.x)[known], y(line.y)[known], line.style in ("marked", "points")

    def points(heights: Floats, way: int = 1) -> str:
        at = np.column_stack([xs, heights])
        if line.style == "steps":
            at = np.column_stack([xs.repeat(2)[1:], heights.repeat(2)[:-1]])
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in at[np.isfinite(at[:, 1])][::way].tolist())

    if line.low is not None and line.high is not None:
        low, high = y(line.low)[known], y(line.high)[known]
        if marked:
            bars = "".join(map("M{:.1f} {:.1f}V{:.1f}".format, xs, low, high))
            yield f'<path d="{bars}" stroke="{colour}" opacity="0.7"/>'
        else:
            outline = f"{points(low)} {points(high, -1)}"
            yield f'<polygon points="{outline}" fill="{colour}" opacity="0.16"/>'
    if line.style != "points":
        dashes = "5 3" if line.style == "dashed" else "none"
        stroke = f'stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        yield f'<polyline points="{points(ys)}" {stroke} stroke-linejoin="round"/>'
    for a, b in zip(xs, ys, strict=True) if marked else ():
        yield f'<circle cx="{a:.1f}" cy="{b:.1f}" r="3.2" fill="{colour}"/>'


def _text(text: str, x: float, y: float, anchor: str = "middle") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{INK}">{escape(text)}</text>'
    )
