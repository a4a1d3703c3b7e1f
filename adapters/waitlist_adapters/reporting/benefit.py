"""The words and the shapes of each candidate's part of templates/review/benefit.html."""

from functools import cache
from typing import Any

import numpy as np

from waitlist.application.review.candidate import CandidateDetails
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import TEXT, Table
from waitlist_adapters.reporting.numbers import counted

#: The plot of the curves, and the distance between two of the 100 people, in the SVG's units.
WIDTH, HEIGHT, APART = 340, 200, 14


def period(days: float) -> str:
    """Such as "3 years" for 1,096 days. Anything but whole years is given in days."""
    years = round(days / DAYS_PER_YEAR)
    whole = years and abs(days - years * DAYS_PER_YEAR) < 1
    return counted(years, "year") if whole else counted(int(days), "day")


def ticks(days: float) -> list[tuple[float, str]]:
    """Where each label of the time axis stands, and what it says."""
    marks = [year * DAYS_PER_YEAR for year in range(1, int((days + 1) / DAYS_PER_YEAR) + 1)]
    return [(0, "Today"), *((round(WIDTH * day / days, 1), period(day)) for day in marks or [days])]


@cache
def people(count: int) -> str:
    """A path whose dashes, each a dot, are the first `count` of ten rows of ten."""
    in_rows = (min(10, count - before) for before in range(0, count, 10))
    return "".join(f"M0 {APART * row}h{APART * n - APART / 2:g}" for row, n in enumerate(in_rows))


def slots(found: CandidateDetails) -> Table:
    """A row for each candidate, in the order of `found.summary`, if the model gives a gain."""
    if not len(found.benefit):
        return Table()
    days, grafted, waiting = (
        found.courses[name].reshape(len(found.benefit), -1)
        for name in ("day", "transplanted", "waiting")
    )
    line = " ".join(f"{WIDTH * day / days[0, -1]:.0f},%.1f" for day in days[0])
    curves = {
        f"curve_{course}": np.array(
            [line % tuple(y) for y in (HEIGHT * (1 - alive)).tolist()], TEXT
        )
        for course, alive in {"transplanted": grafted, "waiting": waiting}.items()
    }
    return Table.of_records(map(_of_one, found.benefit)).assign(**curves)


def _of_one(gain: dict[str, Any]) -> dict[str, Any]:
    gained, low, high = (round(gain[f"days_gained{end}"]) for end in ("", "_low", "_high"))
    counts = [round(100 * gain[f"alive_{course}"]) for course in ("transplanted", "waiting")]
    crossing = gain["crossing_day"]
    return {
        "gain_words": f"{_more_or_fewer(gained)} days",
        "gain_range": f"from {_more_or_fewer(low)} to {_more_or_fewer(high)}",
        "gain_unclear": "yes" if low <= 0 <= high else None,
        "alive_transplanted": counts[0],
        "alive_waiting": counts[1],
        "people_transplanted": people(counts[0]),
        "people_waiting": people(counts[1]),
        "crossing_words": _crossing(crossing),
        "crossing_mark": f"M{WIDTH * crossing / gain['within_days']:.1f} 0v{HEIGHT}"
        if crossing
        else None,
        "benefit_flags": gain["benefit_flags"],
    }


def _more_or_fewer(days: int) -> str:
    return f"{abs(days):,} {'fewer' if days < 0 else 'more'}"


def _crossing(day: float | None) -> str:
    if day is None:
        return "By the end of that time, the transplant has not caught up with waiting."
    if day == 0:
        return "More are alive with the transplant from the first days on."
    return (
        "The operation has risks of its own, so at first more are alive among those who wait. "
        f"The two are level after about {counted(int(day), 'day')}, and then the transplant leads."
    )
