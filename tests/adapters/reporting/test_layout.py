import json
import re
from base64 import b64decode
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest

from waitlist.application.monitoring.monitor import Monitoring
from waitlist.domain.table import Table
from waitlist_adapters.reporting import HtmlPages, numbers
from waitlist_adapters.reporting.chart_values import ReferenceLine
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
    assert all(MARKUP in ElementTree.fromstring(b64decode(i)).itertext() for i in images)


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
