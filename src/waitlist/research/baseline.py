"""A study's first table: who the candidates were."""

from collections import Counter
from collections.abc import Iterable, Mapping

import attrs
import numpy as np
from scipy import stats

from waitlist.domain.table import TEXT, Bools, Column, Floats, Table, is_missing

Level = str | float | None
_Described = tuple[dict[Level, dict[str, "Summary"]], float | None]

_GRADED = ("ascites", "encephalopathy")


@attrs.frozen
class Summary:
    """One group's median and quartiles of a number, or its count and share of a level."""

    #: How many have a value; shares are of these.
    known: int
    quartiles: tuple[float, ...] | None = None
    count: int | None = None


@attrs.frozen
class BaselineRow:
    """A variable, or one level of it. The test stands on its first row."""

    variable: str
    level: Level
    #: The summary of "All", and then that of each group.
    summaries: Mapping[str, Summary]
    missing: int
    p_value: float | None


def baseline_table(
    state: Table, variables: Iterable[str], groups: Mapping[str, Bools]
) -> list[BaselineRow]:
    """Describe each of the columns `variables`, leaving out those that nobody has.

    `groups` must not overlap. They are compared by the Kruskal-Wallis test for a number (for two
    groups, the rank-sum test) and by Pearson's chi-square for yes/no, grades and text.
    """
    rows: list[BaselineRow] = []
    for name in state.select(variables).names:
        column = state[name]
        known = ~is_missing(column)
        if known.any():
            parts = [column[known & members] for members in groups.values()]
            samples = {"All": column[known], **dict(zip(groups, parts, strict=True))}
            compared, levels = [part for part in parts if len(part)], _levels(column[known], name)
            summaries, p_value = (
                _counts(samples, compared, levels) if levels else _medians(samples, compared)
            )
            rows += [
                BaselineRow(name, level, summary, int((~known).sum()), None if row else p_value)
                for row, (level, summary) in enumerate(summaries.items())
            ]
    return rows


def _levels(known: Column, name: str) -> list[Level]:
    """Text goes commonest first, and yes/no has one row, for yes. A number has none."""
    if known.dtype == TEXT:
        return [level for level, _ in Counter(known).most_common()]
    if name in _GRADED:
        return np.unique(known).tolist()
    return [1.0] if np.isin(known, (0, 1)).all() else []


def _medians(samples: Mapping[str, Floats], compared: list[Floats]) -> _Described:
    summaries = {
        group: Summary(len(values), tuple(np.quantile(values, [0.25, 0.5, 0.75]).tolist()))
        if len(values)
        else Summary(0)
        for group, values in samples.items()
    }
    testable = len(compared) > 1 and np.ptp(np.concatenate(compared)) > 0
    return {None: summaries}, float(stats.kruskal(*compared).pvalue) if testable else None


def _counts(
    samples: Mapping[str, Column], compared: list[Column], levels: list[Level]
) -> _Described:
    summaries = {
        level: {
            group: Summary(len(values), count=int(np.sum(values == level)))
            for group, values in samples.items()
        }
        for level in levels
    }
    seen = dict.fromkeys(samples["All"].tolist())
    counts = np.array([[np.sum(values == level) for values in compared] for level in seen])
    counts = counts[counts.any(axis=1)]
    if min(counts.shape) < 2:
        return summaries, None
    return summaries, float(stats.chi2_contingency(counts, correction=False).pvalue)
