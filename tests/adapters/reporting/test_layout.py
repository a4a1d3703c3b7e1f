import json
import re
from base64 import b64decode
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest

from waitlist.application.monitoring.monitor import Monitoring
from waitlist.domain.table import Table
from waitlist_adapters.reporting import HtmlPages, labels, numbers
from waitlist_adapters.reporting.chart_values import Axis, CategoryChart, ReferenceLine
from waitlist_adapters.reporting.charts import image
from waitlist_adapters.reporting.html import environment

MARKUP = "<script>alert('$x^$')</script>"


EVERY_PART = """
{% extends "layout.html" %}{% set text = result.text %}
{% block title %}{{ text }}{% endblock %}
{% block sections %}{% call section(text) %}
{% call facts() %}{{ fact(text, text) }}{% endcall %}
{% call table(text, [text, ""], note=text) %}{{ row(text) }}{{ row(text, text) }}{% endcall %}
{% call figure(text) %}
{{ line_chart(text, x=Axis(text), rules=[ReferenceLine(x=0, label=text)]) }}
{{ line(text, [0, 1], result.lows, [0, 0], result.highs, style="steps") }}
{{ category_chart(text, [text], bars=true) }}{{ estimates("other", [1]) }}
{% endcall %}
{% endcall %}{% endblock %}
"""


def written(folder, results=None, simulated=False):
    result = Monitoring(day=30, model_id=None, simulated=simulated)
    page = HtmlPages().publish("review/monitoring", result, folder, results)
    return page.read_text(encoding="utf-8")


def test_markup_stays_text_in_every_part_and_chart():
    result = {"text": MARKUP, "simulated": False, "lows": [np.nan, 1], "highs": [1, np.inf]}
    html = environment().from_string(EVERY_PART).render(result=result, page_kind=MARKUP)
    assert "<script" not in html
    images = re.findall(r"src=\"[^,]*base64,([^\"]+)", html)
    assert len(images) == 2
    texts = [ElementTree.fromstring(b64decode(each)).itertext() for each in images]
    assert all(MARKUP in "".join(map(str.strip, lines)) for lines in texts)


def test_results_are_strict_json(tmp_path):
    results = {
        30: np.array([np.nan, np.inf, 0.5]),
        "rows": Table({"on": np.array(["2021-03-02", "NaT"], dtype="datetime64[D]")}),
        "rule": ReferenceLine(x=np.float32(2)),
        "days": (date(2021, 3, 2), np.int64(3)),
    }
    written(tmp_path, results=results)
    assert json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail) == {
        "30": [None, None, 0.5],
        "rows": [{"on": "2021-03-02"}, {"on": None}],
        "rule": {"x": 2, "y": None, "label": ""},
        "days": ["2021-03-02", 3],
    }


def test_only_the_owner_can_read_a_page(tmp_path):
    written(tmp_path)
    modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()}
    assert modes == {"index.html": 0o600, "results.json": 0o600}


@pytest.mark.parametrize("simulated", [True, False])
def test_a_page_says_once_what_it_is_not_and_marks_simulated_data(tmp_path, simulated):
    html = written(tmp_path, simulated=simulated)
    assert html.count("not a medical device") == 1
    assert ("Simulated data" in html) is simulated


def test_numbers_are_written_for_readers():
    assert numbers.number(-1234.56, 1) == "−1,234.6"
    assert numbers.number(-0.001, 1) == "0.0"
    assert numbers.interval(0.256, 0.2, 0.3, 1, as_percent=True) == "25.6% (20.0% to 30.0%)"
    assert numbers.interval(0.5, np.nan, None) == "0.500"
    assert (numbers.p_value(0.0002), numbers.percent(np.nan)) == ("<0.001", "–")


@pytest.mark.parametrize("across", [1, 2, 3])
@pytest.mark.parametrize("name", ["The Royal Hospitals NHS Foundation Trust " * 3, "X" * 90])
def test_a_long_name_is_shown_whole_and_leaves_room_for_the_plot(name, across):
    chart = CategoryChart("", [name, "Leeds"], [], x=Axis(low=0, high=1, ticks=[0, 1]))
    svg = ElementTree.fromstring(b64decode(image(chart, {}, across).partition(",")[2]))
    texts = list(svg.iter("{http://www.w3.org/2000/svg}text"))
    left, right = (float(tick.get("x")) for tick in texts[:2])

    assert name.replace(" ", "") in "".join(text.text for text in texts).replace(" ", "")
    assert right - left > 0.4 * float(svg.get("width").removesuffix("pt"))


@pytest.mark.parametrize(
    ("group", "words"),
    [
        (("dialysis", "1"), "Dialysis: yes"),
        (("ascites", "2"), "Ascites: moderate"),
        (("sex:height", "F, 160-169"), "Sex and height: women, 160-169 cm"),
        (("diabetes:centre", "0, St_Luke, Leeds"), "Diabetes and centre: no, St_Luke, Leeds"),
        (("age", "unknown"), "Age: unknown"),
    ],
)
def test_subgroups_are_named_in_words(group, words):
    assert labels.group_name(group) == words
