"""What a chart shows, and in which colours. charts.py draws it, and is slow to import."""

from collections.abc import Iterable, Sequence
from typing import Literal

import attrs

from waitlist.domain.table import Column

#: Coordinates: numbers, where NaN leaves a gap, or on the x axis a column of dates.
Values = Sequence[float] | Column

INK, MUTED, FAINT = "#1c2430", "#56616f", "#e3e7ec"

#: Colours that people with colour blindness can tell apart (Okabe and Ito; Tol).
_BLUE, _VERMILION, _GREEN, _ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
_COLOURS = (_BLUE, _VERMILION, _GREEN, "#cc79a7", _ORANGE, "#56b4e9", "#332288", "#555555")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}

#: Outcomes look the same on every page.
OUTCOME_COLOURS = {
    "death": _VERMILION,
    "transplant": _BLUE,
    "other removal": _ORANGE,
    "still waiting": "#c9d1da",
}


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
class ReferenceLine:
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
    """A chart of lines, steps or points."""

    title: str
    lines: Sequence[Line]
    x: Axis = Axis()
    y: Axis = Axis()
    rules: Sequence[ReferenceLine] = ()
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
    rules: Sequence[ReferenceLine] = ()
    bars: bool = False


Chart = LineChart | CategoryChart


@attrs.frozen
class Look:
    """How a series is drawn. The marker repeats in shape what the colour says."""

    colour: str
    marker: str

    @property
    def symbol(self) -> str:
        return _MARKERS[self.marker]


class Palette:
    """Gives a label the same look throughout a page, unless a figure has that colour in use."""

    def __init__(self) -> None:
        self._colours = dict(OUTCOME_COLOURS)

    def looks(self, labels: Iterable[str]) -> dict[str, Look]:
        """The looks of the series of one figure."""
        ordered = list(dict.fromkeys(labels))
        chosen: dict[str, str] = {}
        for label in sorted(ordered, key=lambda each: each.lower() not in self._colours):
            free = [colour for colour in _COLOURS if colour not in chosen.values()]
            usual = self._colours.get(label.lower())
            if usual is None or usual in chosen.values():
                usual = free[0] if free else _COLOURS[len(chosen) % len(_COLOURS)]
            chosen[label] = usual
            self._colours.setdefault(label.lower(), usual)
        return {label: Look(chosen[label], _marker(chosen[label])) for label in ordered}


def _marker(colour: str) -> str:
    place = _COLOURS.index(colour) if colour in _COLOURS else 0
    return list(_MARKERS)[place % len(_MARKERS)]
