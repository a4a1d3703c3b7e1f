"""Sets a page in the shared layout and writes it beside its results."""

import re
from collections.abc import Callable
from html import unescape
from importlib.resources import files
from pathlib import Path
from types import CodeType
from typing import Any

import jinja2
import numpy as np
from jinja2.bccache import Bucket
from markupsafe import Markup

from waitlist.domain.fields import DIAGNOSES, FIELDS
from waitlist.domain.review.inputs import input_names
from waitlist.domain.table import Table, positions
from waitlist_adapters.private_file import claim, private_file
from waitlist_adapters.reporting import benefit, json_forms, labels, numbers, review
from waitlist_adapters.reporting.chart_values import OUTCOME_COLOURS, Axis, ReferenceLine
from waitlist_adapters.reporting.document import Cell, Document

_KIND = re.compile(r'<meta name="generator" content="waitlist (.*?)">')
_TITLE = re.compile(r"<title>(.*?)</title>")
_PARTS = ("section", "table", "figure", "facts", "fact")
_GATHERERS = ("row", "cell", "line_chart", "line", "category_chart", "estimates")
_FILTERS: tuple[Callable[..., Any], ...] = (
    *(numbers.number, numbers.percent, numbers.interval, numbers.p_value),
    *(numbers.counted, numbers.listed, json_forms.packed),
    *(labels.label, labels.in_sentence, labels.unit, labels.with_unit, labels.in_words),
    *(labels.grades, labels.for_a_page),
    *(labels.level_in_words, labels.group_name, labels.group_in_sentence, labels.subgroup_name),
)


class HtmlPages:
    """Implements `Pages` with one self-contained HTML file a page."""

    def publish(
        self, template: str, result: Any, folder: Path, data: Any = None, about: str = ""
    ) -> Path:
        kind = f"{template} {about}".strip()
        page = render(template, result, kind)
        _claim(folder, kind, page)
        results = json_forms.as_json(result if data is None else data)
        for name, content in {"results.json": results, "index.html": page.encode()}.items():
            with private_file(folder / name, kind, claimed=True) as file:
                file.write(content)
        return folder / "index.html"

    def check_free(self, template: str, folder: Path, about: str = "") -> None:
        _claim(folder, f"{template} {about}".strip())

    def lines(self, template: str, result: Any) -> list[str]:
        return unescape(render(template, result)).splitlines()


def _claim(folder: Path, kind: str, new: str | None = None) -> None:
    """A page names its kind. One of version 0.1.0 does not, and is known by its title."""

    def recognise() -> bool:
        page = (folder / "index.html").read_text(encoding="utf-8", errors="replace")
        if named := _KIND.search(page):
            return named[1] == kind
        same_title = new is None or _TITLE.findall(page)[:1] == _TITLE.findall(new)[:1]
        return same_title and "<footer>Made by waitlist," in page

    claim([folder / "index.html", folder / "results.json"], kind, recognise)


def render(template: str, result: Any, kind: str = "", site: object = None, **more: Any) -> str:
    """The text of `templates/TEMPLATE.html`, in which the use case's value is `result`.

    A page that is served has a `site`, which gives its links and its forms.
    """
    templates = environment()
    templates.globals["site"] = site
    return templates.get_template(f"{template}.html").render(result=result, page_kind=kind, **more)


def scripts() -> list[str]:
    """The text of every script that a page may hold."""
    folder = files(__package__) / "static"
    return [_static(one.name) for one in folder.iterdir() if one.name.endswith(".js")]


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling takes longer than rendering, so a process compiles each template only once."""

    def __init__(self) -> None:
        self._code: dict[str, CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get(bucket.key)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.code


_compiled = _CompiledTemplates()


def environment() -> jinja2.Environment:
    """The templates, for one page: it counts that page's sections, tables and figures."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        bytecode_cache=_compiled,
        autoescape=True,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # folding constants takes longer than it saves
    )
    document = Document()
    templates.filters |= {each.__name__: each for each in _FILTERS}
    templates.filters["input_names"] = input_names
    templates.tests["known"] = lambda value: value is not None and value == value
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals |= {name: getattr(document, name) for name in _GATHERERS}
    templates.globals |= {
        "Axis": Axis,
        "ReferenceLine": ReferenceLine,
        "Cell": Cell,
        "zip": zip,
        "where": _where,
        "review": review,
        "site": None,
        "FIELDS": FIELDS,
        "DIAGNOSES": DIAGNOSES,
        "benefit": benefit,
    }
    templates.globals |= {"document": document, "static": _static, "colours": OUTCOME_COLOURS}
    parts = templates.get_template("parts.html").module
    templates.globals |= {name: getattr(parts, name) for name in _PARTS}
    return templates


def _where(table: Table, **wanted: Any) -> Table:
    """The rows that hold each value. A list picks a row for each of its items, in its order."""
    for name, value in wanted.items() if table.names else ():
        column = table[name]
        table = table.take(
            positions(np.array(value, column.dtype), column)
            if isinstance(value, list)
            else column == value
        )
    return table


def _static(name: str) -> Markup:
    """A style sheet or script of this package, to be set in the page as it is."""
    return Markup((files(__package__) / "static" / name).read_text(encoding="utf-8"))
