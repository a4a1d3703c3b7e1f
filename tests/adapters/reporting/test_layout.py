import json
import re
from base64 import b64decode
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pytest

from waitlist.application import wording
from waitlist.domain.ports import pages
from waitlist.domain.table import Table
from waitlist_adapters.reporting import HtmlPages

MARKUP = "<script>alert('$x^$')</script>"


def written(folder, *blocks, results=None, simulated=False):
    page = pages.Page(MARKUP, [pages.Section(MARKUP, blocks)], simulated=simulated)
    return HtmlPages().write(page, results, folder).read_text(encoding="utf-8")


def test_markup_stays_text_in_every_block_and_chart(tmp_path):
    line = pages.Line(MARKUP, [0, 1], [np.nan, 1], [0, 0], [1, np.inf], "steps")
    charts = [
        pages.LineChart(MARKUP, [line], pages.Axis(MARKUP), rules=[pages.Rule(x=0, label=MARKUP)]),
        pages.CategoryChart(MARKUP, [MARKUP], [pages.Estimates("other", [1])], bars=True),
    ]
    html = written(
        tmp_path,
        MARKUP,
        *(block(MARKUP) for block in (pages.Heading, pages.Callout)),
        pages.Bullets([MARKUP]),
        pages.Facts({MARKUP: MARKUP}),
        pages.TextTable(MARKUP, [MARKUP, ""], [[MARKUP], [MARKUP, pages.Strong(MARKUP)]], MARKUP),
        pages.Figure(MARKUP, charts),
    )
    assert "<script" not in html
    images = re.findall(r"base64,([^\"]+)", html)
    assert len(images) == 2
    assert all(MARKUP in ElementTree.fromstring(b64decode(i)).itertext() for i in images)


def test_results_are_strict_json(tmp_path):
    results = {
        30: np.array([np.nan, np.inf, 0.5]),
        "rows": Table({"on": np.array(["2021-03-02", "NaT"], dtype="datetime64[D]")}),
        "rule": pages.Rule(x=np.float32(2)),
        "days": (date(2021, 3, 2), np.int64(3)),
    }
    written(tmp_path, results=results)
    assert json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail) == {
        "30": [None, None, 0.5],
        "rows": [{"on": "2021-03-02"}, {"on": None}],
        "rule": {"x": 2, "y": None, "label": ""},
        "days": ["2021-03-02", 3],
    }


def test_only_the_owner_can_read_a_page_even_where_an_open_file_stood(tmp_path):
    (tmp_path / "index.html").touch(mode=0o644)
    written(tmp_path)
    modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()}
    assert modes == {"index.html": 0o600, "results.json": 0o600}


@pytest.mark.parametrize("simulated", [True, False])
def test_a_page_says_once_what_it_is_not_and_marks_simulated_data(tmp_path, simulated):
    html = written(tmp_path, simulated=simulated)
    assert html.count("not a medical device") == 1
    assert ("Simulated data" in html) is simulated


def test_numbers_are_written_for_readers():
    assert wording.number(-1234.56, 1) == "−1,234.6"
    assert wording.number(-0.001, 1) == "0.0"
    assert wording.interval(0.256, 0.2, 0.3, 1, as_percent=True) == "25.6% (20.0% to 30.0%)"
    assert wording.interval(0.5, np.nan, None) == "0.500"
    assert (wording.p_value(0.0002), wording.percent(np.nan)) == ("<0.001", "–")
