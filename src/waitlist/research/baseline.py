"""A study's first tables: how its cohort was cut, and who the candidates were."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from scipy import stats

from waitlist.application import wording
from waitlist.domain.ports.pages import Cell, TextTable
from waitlist.domain.table import TEXT, Bools, Column, Floats, Table, factorize, is_missing


@attrs.frozen
class Summary:
    """One group's median and quartiles of a number, or its count and share of a level."""

    #: How many have a value; shares are of these.
    known: int
    quartiles: tuple[float, ...] | None = None
    count: int | None = None

    def __str__(self) -> str:
        if self.quartiles is not None:
            lower, median, upper = (f"{round(value, 2):,g}" for value in self.quartiles)
            return f"{median} ({lower}–{upper})"
        if self.count is not None and self.known:
            return f"{self.count:,} ({wording.percent(self.count / self.known)})"
        return wording.MISSING


@attrs.frozen
class BaselineRow:
    """A variable, or one level of a text variable. The test stands on its first row."""

    variable: str
    level: str | None
    #: By group, after "All".
    summaries: Mapping[str, Summary]
    missing: int
    p_value: float | None


def baseline_table(
    state: Table, variables: Mapping[str, str], groups: Mapping[str, Bools]
) -> list[BaselineRow]:
    """Describe each column of `variables` under its label, leaving out those nobody has.

    `groups` must not overlap. They are compared by the Kruskal-Wallis test for a number (for two
    groups, the rank-sum test) and by Pearson's chi-square for yes/no and text.
    """
    rows: list[BaselineRow] = []
    for name, label in variables.items():
        column = state.get(name)
        known = ~is_missing(column)
        if known.any():
            parts = [column[known & members] for members in groups.values()]
            samples = {"All": column[known], **dict(zip(groups, parts, strict=True))}
            counted = column.dtype == TEXT or np.isin(column[known], (0, 1)).all()
            describe = _counts if counted else _medians
            summaries, p_value = describe(samples, [part for part in parts if len(part)])
            rows += [
                BaselineRow(label, level, summary, int((~known).sum()), None if row else p_value)
                for row, (level, summary) in enumerate(summaries.items())
            ]
    return rows


def baseline_block(rows: Sequence[BaselineRow], caption: str) -> TextTable:
    """The table as a page shows it."""
    groups = list(rows[0].summaries)
    cells: list[list[Cell]] = [
        [
            row.variable if row.level is None else f"{row.variable}: {row.level.replace('_', ' ')}",
            *map(str, row.summaries.values()),
            row.missing,
            "" if row.p_value is None else wording.p_value(row.p_value),
        ]
        for row in rows
    ]
    return TextTable(
        caption,
        ["", *groups, "Missing", "p"],
        cells,
        note="Median (quartiles), or count (share of those with a value). Groups are compared "
        "by the Kruskal-Wallis test for numbers and by the chi-square test for counts.",
    )


def flow_block(flow: Table, cohort_name: str) -> TextTable:
    """A cohort's flow table as a page shows it, with any rule that the data could not support."""
    steps = list(flow.records())
    rows: list[list[Cell]] = [
        [step["step"], step["removed"] if place else "", step["remaining"]]
        for place, step in enumerate(steps)
    ]
    notes = " ".join(f"{step['step']}. {step['note']}." for step in steps if step["note"])
    return TextTable(f"Flow of the cohort {cohort_name}", ["Step", "Removed", "Left"], rows, notes)


_Described = tuple[dict[str | None, dict[str, Summary]], float | None]


def _medians(samples: Mapping[str, Floats], compared: list[Floats]) -> _Described:
    summaries = {
        group: Summary(len(values), tuple(np.quantile(values, [0.25, 0.5, 0.75]).tolist()))
        if len(values)
        else Summary(0)
        for group, values in samples.items()
    }
    testable = len(compared) > 1 and np.ptp(np.concatenate(compared)) > 0
    return {None: summaries}, float(stats.kruskal(*compared).pvalue) if testable else None


def _counts(samples: Mapping[str, Column], compared: list[Column]) -> _Described:
    """Levels of text go commonest first; yes/no has one row, for yes."""
    everyone = samples["All"]
    codes, levels = factorize(everyone)
    commonest = [levels[code] for code in np.argsort(-np.bincount(codes), kind="stable")]
    shown = {level: level for level in commonest} if everyone.dtype == TEXT else {None: 1}
    summaries: dict[str | None, dict[str, Summary]] = {
        level: {
            group: Summary(len(values), count=int(np.sum(values == value)))
            for group, values in samples.items()
        }
        for level, value in shown.items()
    }
    counts = np.array([[np.sum(values == level) for values in compared] for level in levels])
    counts = counts[counts.any(axis=1)]
    if min(counts.shape) < 2:
        return summaries, None
    return summaries, float(stats.chi2_contingency(counts, correction=False).pvalue)
