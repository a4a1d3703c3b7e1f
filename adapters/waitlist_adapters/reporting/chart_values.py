"""What a chart shows. These stand apart from charts.py, as matplotlib is slow to import."""

from collections.abc import Sequence
from typing import Literal

import attrs

from waitlist.domain.table import Column

#: Coordinates: numbers, where NaN leaves a gap, or on the x axis a column of dates.
Values = Sequence[float] | Column


@attrs.frozen
class Line:
    """A series. `low` and `high` draw a band round it, or an error bar at each marked point."""

    label: str
    x: Values
    y: Values
    low: Values | None = None
    high: Values | None = None
    #: "steps" holds each value until the next x; "marked" is a line through its points.
    style: Literal["solid", "dashed", "steps", "marked", "points"] = "solid"


@attrs.frozen
class Rule:
    """A thin line across a chart at one x or one y: a bound, an event, "no difference"."""

    x: float | None = None
    y: float | None = None
    label: str = ""


@attrs.frozen
class Axis:
    """Limits left as None follow the data. `percent` shows 0.25 as 25%."""

    label: str = ""
    low: float | None = None
    high: float | None = None
    percent: bool = False
    log: bool = False
    ticks: Sequence[float] | None = None


@attrs.frozen
class LineChart:
    """Lines, steps or points; with `stacked`, areas piled in order on the first line's x."""

    title: str
    lines: Sequence[Line]
    x: Axis = Axis()
    y: Axis = Axis()
    rules: Sequence[Rule] = ()
    stacked: bool = False
    #: Draw y = x, as in a calibration plot.
    diagonal: bool = False


@attrs.frozen
class Estimates:
    """One value per category of a chart, with intervals if `low` and `high` are given."""

    label: str
    values: Values
    low: Values | None = None
    high: Values | None = None


@attrs.frozen
class CategoryChart:
    """A row per category, top to bottom, of points with intervals (a forest plot) or of bars."""

    title: str
    categories: Sequence[str]
    series: Sequence[Estimates]
    x: Axis = Axis()
    rules: Sequence[Rule] = ()
    bars: bool = False


Chart = LineChart | CategoryChart
