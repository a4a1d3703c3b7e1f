"""A page of results as plain values, and the port that publishes it.

All text is shown as text, never as markup. Tables and figures are numbered in page order.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

import attrs

from waitlist.domain.table import Column, Table

#: Coordinates: numbers, where NaN leaves a gap, or on the x axis a column of dates.
Values = Sequence[float] | Column
Tone = Literal["plain", "good", "warning"]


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


@attrs.frozen
class Figure:
    """One chart, or small multiples with one legend. A label keeps its colour across the page."""

    caption: str
    charts: Sequence[Chart]
    note: str = ""
    #: Charts side by side on a wide screen. A phone shows one.
    across: Literal[1, 2, 3] = 2


@attrs.frozen
class Strong:
    """A cell set in bold, such as the best of its column."""

    text: str


#: Counts get thousands separators, fractions three decimals, and None or NaN a dash.
Cell = str | int | float | Strong | None


@attrs.frozen
class TextTable:
    """A captioned table. A row of a single cell is a subheading for the rows below it."""

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    #: Headings above `columns`, each with the number of columns that it spans.
    spans: Sequence[tuple[str, int]] = ()


@attrs.frozen
class RosterColumn:
    """How a column of a roster is shown. A "change" is of a chance, in percentage points."""

    name: str
    heading: str
    kind: Literal["listing", "text", "flags", "date", "whole", "signed", "chance", "change"]
    #: Offer the column's values as a filter with this name.
    choose: str = ""
    #: Leave the column out on a phone.
    minor: bool = False


@attrs.frozen
class Roster:
    """Candidates that the reader sorts and filters. Each row's `key` opens that one's page."""

    name: str
    rows: Table
    columns: Sequence[RosterColumn]
    #: What to say when there is no row.
    empty: str
    note: str = ""


@attrs.frozen
class Heading:
    """A heading within a section."""

    text: str


@attrs.frozen
class Callout:
    """A finding or a caveat set apart from the text."""

    text: str
    tone: Tone = "plain"


@attrs.frozen
class Bullets:
    """A list of short statements."""

    items: Sequence[str]


@attrs.frozen
class Facts:
    """Names with their values, such as settings. `large` sets them as headline figures."""

    items: Mapping[str, Cell]
    large: bool = False


#: A `str` is a paragraph.
Block = str | Heading | Callout | Bullets | Facts | TextTable | Figure | Roster


@attrs.frozen
class Section:
    """A titled run of blocks, listed in the page's contents."""

    title: str
    blocks: Sequence[Block]


@attrs.frozen
class Page:
    """The layout adds the mark of simulated data and says that this is no medical device."""

    title: str
    sections: Sequence[Section]
    simulated: bool = attrs.field(kw_only=True)
    subtitle: str = ""
    #: What comes before the first section: an abstract, or headline figures.
    summary: Sequence[Block] = ()
    #: The candidates' own pages. A page with no section shows the first of them.
    dossier: Any = None


class Pages(Protocol):
    """Publishes pages as files that need no server and no network."""

    def publish(self, template: str, result: Any, folder: Path, data: Any = None) -> Path:
        """Write `result` as `index.html`, and it or `data` as `results.json`; give the first."""

    def write(self, page: Page, results: Any, folder: Path) -> Path:
        """Write `index.html` and `results.json`, readable by their owner alone; give the first.

        `results` may nest mappings, sequences, attrs objects, arrays, dates and `Table`s, which
        become lists of rows. NaN and infinities are written as null.
        """
