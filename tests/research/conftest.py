"""Reading a study's page and its results.json as a reviewer would."""

import html
import json
import re

import pytest


def _text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


class Published:
    """The two files in a study's folder."""

    def __init__(self, folder):
        self.results = json.loads((folder / "results.json").read_text())
        self._body = (folder / "index.html").read_text().partition("<body>")[2]
        self.text = _text(self._body)

    def table(self, caption):
        """The rows of the table whose caption holds those words, without its subheadings."""
        figures = re.findall(r'<figure class="table.*?</figure>', self._body, re.DOTALL)
        [figure] = [each for each in figures if caption in _text(each.split("</figcaption>")[0])]
        rows = (re.findall(r"<td.*?</td>", row, re.DOTALL) for row in figure.split("<tr"))
        return [list(map(_text, cells)) for cells in rows if cells]

    @staticmethod
    def judged(gap, low, high, *, lower_is_better=False):
        """The verdict that those numbers call for."""
        if gap is not None and abs(gap) < 1e-10:
            return "tied"
        if low is None:
            return "too few events"
        if low <= 0 <= high:
            return "not clearly different"
        return "better" if (gap < 0) == lower_is_better else "worse"

    @classmethod
    def between(cls, evaluation, model, rival, **wanted):
        """The verdict on `model` against `rival`, from the numbers of an evaluation's tables."""
        wanted = {"subgroup": "all"} | wanted
        [row] = [
            row
            for row in evaluation["differences"]
            if {row["model"], row["rival"]} == {model, rival} and wanted.items() <= row.items()
        ]
        lower_is_better = (row["metric"] == "brier") == (row["model"] == model)
        if row["reason"]:
            return "too few events"
        return cls.judged(row["estimate"], row["low"], row["high"], lower_is_better=lower_is_better)


@pytest.fixture(scope="session")
def read_study():
    return Published
