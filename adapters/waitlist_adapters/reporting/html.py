"""Sets a page in the shared layout and writes it beside its results."""

import re
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from numbers import Integral
from pathlib import Path
from typing import Any

import attrs
import jinja2
import numpy as np
from markupsafe import Markup

from waitlist.application import wording
from waitlist.domain.ports.pages import Axis, Cell, Figure, LineChart, Page, Rule, Strong, TextTable
from waitlist.domain.table import Table, positions
from waitlist_adapters.private_file import private_file
from waitlist_adapters.reporting import labels, numbers, packing, strict_json
from waitlist_adapters.reporting.document import Cell as DocumentCell
from waitlist_adapters.reporting.document import Document
from waitlist_adapters.reporting.palette import OUTCOME_COLOURS, Look, Palette

_STARTS_WITH_NUMBER = re.compile(rf"[-−+<>≤≥(]?\d|{wording.MISSING}$")

_PARTS = ("section", "table", "figure", "facts", "fact")
_GATHERERS = ("row", "cell", "line_chart", "line", "category_chart", "estimates")
_FILTERS: tuple[Callable[..., Any], ...] = (
    *(numbers.number, numbers.percent, numbers.interval, numbers.p_value),
    *(numbers.counted, numbers.listed, packing.packed),
    *(labels.label, labels.in_sentence, labels.unit, labels.with_unit, labels.in_words),
)


class HtmlPages:
    """Implements `Pages` with one self-contained HTML file a page."""

    def write(self, page: Page, results: Any, folder: Path) -> Path:
        texts = {"results.json": strict_json.dumps(results), "index.html": _render(page)}
        for name, text in texts.items():
            with private_file(folder / name) as file:
                file.write(text.encode())
        return folder / "index.html"

    def publish(self, template: str, result: Any, folder: Path, data: Any = None) -> Path:
        texts = {
            "results.json": strict_json.dumps(result if data is None else data),
            "index.html": render(template, result),
        }
        for name, text in texts.items():
            with private_file(folder / name) as file:
                file.write(text.encode())
        return folder / "index.html"


def render(template: str, result: Any) -> str:
    """The text of `templates/TEMPLATE.html`, in which the use case's value is `result`."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    document = Document()
    templates.filters |= {each.__name__: each for each in _FILTERS}
    templates.tests["known"] = lambda value: value is not None and value == value
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals |= {name: getattr(document, name) for name in _GATHERERS}
    templates.globals |= {
        "Axis": Axis,
        "Rule": Rule,
        "Cell": DocumentCell,
        "zip": zip,
        "where": _where,
    }
    templates.globals |= {"document": document, "static": _static, "colours": OUTCOME_COLOURS}
    parts = templates.get_template("parts.html").module
    templates.globals |= {name: getattr(parts, name) for name in _PARTS}
    return templates.get_template(f"{template}.html").render(result=result)


def _render(page: Page) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "kind": lambda block: type(block).__name__,
        "cell": _cell,
        "number_columns": _number_columns,
        "packed": packing.packed,
        "drawn": partial(_draw, Palette()),
    }
    templates.globals |= {
        "static": _static,
        "colours": OUTCOME_COLOURS,
        "numbers": {"Table": 0, "Figure": 0},
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("page.html").render(page=page)


def _where(table: Table, **wanted: Any) -> Table:
    """The rows that hold each value. A list picks a row for each of its items, in its order."""
    for name, value in wanted.items():
        column = table.get(name)
        table = table.take(
            positions(np.array(value, column.dtype), column)
            if isinstance(value, list)
            else column == value
        )
    return table


def _static(name: str) -> Markup:
    """A style sheet or script of this package, to be set in the page as it is."""
    return Markup((files(__package__) / "static" / name).read_text(encoding="utf-8"))


def _cell(value: Cell) -> str:
    if isinstance(value, Strong):
        return value.text
    if isinstance(value, str):
        return value
    return wording.number(value, 0 if isinstance(value, Integral) else 3)


def _number_columns(table: TextTable) -> set[int]:
    """The columns to align right: those after the first that hold mostly numbers."""
    columns = zip(*(map(_cell, row) for row in table.rows if len(row) > 1), strict=False)
    filled = ([text for text in column if text] for column in columns)
    return {
        place
        for place, texts in enumerate(filled)
        if place and 2 * sum(bool(_STARTS_WITH_NUMBER.match(text)) for text in texts) > len(texts)
    }


@attrs.frozen
class _Drawn:
    images: list[str]
    #: Each labelled series, with its look and the style of its key.
    legend: list[tuple[str, Look, str]]


def _draw(palette: Palette, figure: Figure) -> _Drawn:
    from waitlist_adapters.reporting import charts  # matplotlib is slow to import

    styles: dict[str, str] = {}
    for chart in figure.charts:
        if isinstance(chart, LineChart):
            styles |= {line.label: "area" if chart.stacked else line.style for line in chart.lines}
        else:
            styles |= {each.label: "area" if chart.bars else "points" for each in chart.series}
    looks = palette.looks(styles)
    across = figure.across if len(figure.charts) > 1 else 1
    return _Drawn(
        [charts.image(chart, looks, across) for chart in figure.charts],
        [(label, looks[label], style) for label, style in styles.items() if label],
    )
