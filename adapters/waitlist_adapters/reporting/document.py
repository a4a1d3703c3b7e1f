"""The tables and figures of one page, gathered as its template names them.

`templates/parts.html` shows how a template uses them.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

import attrs

from waitlist_adapters.reporting import numbers
from waitlist_adapters.reporting.chart_values import (
    CategoryChart,
    Chart,
    Estimates,
    Line,
    LineChart,
    Look,
    Palette,
)

_STARTS_WITH_NUMBER = re.compile(rf"[-−+<>≤≥(]?\d|{numbers.MISSING}$")

#: How many characters fit across a phone and across a laptop.
_PHONE, _LAPTOP = 46, 130


@attrs.frozen
class Cell:
    text: str
    strong: bool = False

    @classmethod
    def of(cls, value: Any, strong: bool = False) -> "Cell":
        """Counts get thousands separators, fractions three decimals, and None or NaN a dash."""
        if isinstance(value, str):
            return cls(value, strong)
        return cls(numbers.number(value, 0 if isinstance(value, Integral) else 3), strong)


@attrs.frozen
class Grid:
    """A table's cells. A row of a single cell is a subheading for the rows below it."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def number_columns(self) -> set[int]:
        """The columns to align right: those after the first that hold mostly numbers."""
        filled = ([cell.text for cell in column if cell.text] for column in self._by_column())
        return {
            place
            for place, texts in enumerate(filled)
            if place and 2 * sum(bool(_STARTS_WITH_NUMBER.match(t)) for t in texts) > len(texts)
        }

    @property
    def width(self) -> str:
        """ "narrow" fits a phone, "wide" a laptop, and "dense" only if its numbers wrap."""
        unbroken = self.number_columns
        needed = 0
        for place, (heading, cells) in enumerate(
            zip(self.columns, self._by_column(), strict=False)
        ):
            cut = " (" if place in unbroken else " "
            pieces = [piece for cell in cells for piece in cell.text.split(cut)]
            needed += 3 + max(map(len, [*heading.split(), *pieces]))
        return "narrow" if needed <= _PHONE else "wide" if needed <= _LAPTOP else "dense"

    def _by_column(self) -> Iterable[tuple[Cell, ...]]:
        return zip(*(row for row in self.rows if len(row) > 1), strict=False)


@attrs.frozen
class Drawing:
    """Each chart with its image and, if that is too wide for a phone, a narrower one."""

    panels: list[tuple[Chart, str, str | None]]
    #: Each labelled series, with its look and the style of its key.
    legend: list[tuple[str, Look, str]]


@attrs.define
class Document:
    """Methods that a template calls add to the open table or figure, and print nothing."""

    sections: list[str] = attrs.field(factory=list)
    _counts: dict[str, int] = attrs.field(factory=dict)
    _rows: list[list[Cell]] = attrs.field(factory=list)
    _charts: list[Any] = attrs.field(factory=list)
    _palette: Palette = attrs.field(factory=Palette)

    def next_number(self, series: str) -> int:
        self._counts[series] = self._counts.get(series, 0) + 1
        return self._counts[series]

    def grid(self, columns: Iterable[str], body: Callable[[], str]) -> Grid:
        self._rows = []
        body()
        return Grid(list(columns), self._rows)

    def row(self, *values: Any) -> str:
        self._rows.append([Cell.of(value) for value in values])
        return ""

    def cell(self, value: Any, strong: bool = False) -> str:
        self._rows[-1].append(Cell.of(value, bool(strong)))
        return ""

    def line_chart(self, title: str, **more: Any) -> str:
        self._charts.append(LineChart(title, [], **more))
        return ""

    def line(self, *values: Any, **more: Any) -> str:
        self._charts[-1].lines.append(Line(*values, **more))
        return ""

    def category_chart(self, title: str, categories: Iterable[str], **more: Any) -> str:
        self._charts.append(CategoryChart(title, list(categories), [], **more))
        return ""

    def estimates(self, *values: Any, **more: Any) -> str:
        self._charts[-1].series.append(Estimates(*values, **more))
        return ""

    def drawing(self, across: int, body: Callable[[], str], plain: bool = False) -> Drawing:
        if plain:
            from waitlist_adapters.reporting.plain_charts import image
        else:
            from waitlist_adapters.reporting.charts import image  # matplotlib is slow to import

        self._charts = []
        body()
        styles: dict[str, str] = {}
        for chart in self._charts:
            if isinstance(chart, LineChart):
                styles |= {one.label: one.style for one in chart.lines}
            else:
                styles |= {one.label: "area" if chart.bars else "points" for one in chart.series}
        looks, across = self._palette.looks(styles), across if len(self._charts) > 1 else 1
        return Drawing(
            [
                (
                    chart,
                    image(chart, looks, across),
                    image(chart, looks, 2) if across == 1 else None,
                )
                for chart in self._charts
            ],
            [(label, looks[label], style) for label, style in styles.items() if label],
        )
