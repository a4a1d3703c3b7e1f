"""Single integers that sort rows by listing and then by time.

Sorting, searching and grouping are much quicker on one column than on four. From the top, the bits
of such an integer hold the listing, the day, the second of the day and the number of the draw.
"""

from collections.abc import Iterable
from datetime import date

import numpy as np

from waitlist.domain.outcomes import TRANSPLANTS
from waitlist.domain.table import Dates, Floats, Ints, Table

#: The `second` of an update that has no time of day. It precedes that day's timed updates.
UNTIMED = -1
SECONDS_PER_DAY = 86_400

#: The columns that give the day on which something happened.
HAPPENED_ON = ("date", "listed_on", "removed_on", "died_on")

_LISTING_BITS, _DAY_BITS, _SECOND_BITS, _DRAW_BITS = 22, 17, 17, 7
MOST_LISTINGS = (1 << _LISTING_BITS) - 2
MOST_DRAWS = 1 << _DRAW_BITS
EARLIEST_DATE = np.datetime64("1900-01-01")
_FIRST_DAY = int(EARLIEST_DATE.astype(np.int64))


def listing_day(listings: Ints, days: Dates) -> Ints:
    """Consecutive for the days of one listing, and far apart for different listings."""
    last_day = _FIRST_DAY + (1 << _DAY_BITS) - 1
    day = np.minimum(np.maximum(days.astype(np.int64), _FIRST_DAY), last_day) - _FIRST_DAY
    return np.asarray((listings << _DAY_BITS) + day)


def day_of(rows: Table) -> Ints:
    """The `listing_day` of rows that have `key` and `date`."""
    return listing_day(rows["key"], rows["date"])


def moment_of(rows: Table) -> Ints:
    """Equal for rows of one `key`, `date` and `second`."""
    return np.asarray((day_of(rows) << _SECOND_BITS) + (rows["second"] - UNTIMED))


def slot_of(rows: Table) -> Ints:
    """Equal for rows of one moment and `draw`."""
    return slot_at(moment_of(rows), rows["draw"])


def slot_at(moments: Ints, draws: Ints) -> Ints:
    return np.asarray((moments << _DRAW_BITS) + np.minimum(draws, MOST_DRAWS - 1))


def rows_at(slots: Ints) -> Table:
    """The reverse of `slot_of`."""
    moments, draw = np.divmod(slots, 1 << _DRAW_BITS)
    days, second = np.divmod(moments, 1 << _SECOND_BITS)
    key, day = np.divmod(days, 1 << _DAY_BITS)
    return Table(
        {"key": key, "date": EARLIEST_DATE + day, "second": second + UNTIMED, "draw": draw}
    )


def latest_date(tables: Iterable[Table]) -> date | None:
    """The last day on which some tables say that anything has happened.

    A death after a transplant does not count. Its news may be later than the list's, and would
    then add days in which nobody who waited could die.
    """
    tables = (
        rows.blanked(["died_on"], np.isin(rows["outcome"], TRANSPLANTS))
        if "outcome" in rows and "died_on" in rows
        else rows
        for rows in tables
    )
    columns = (days for rows in tables for days in rows.select(HAPPENED_ON).columns.values())
    return max(filter(None, (np.fmax.reduce(d).item() for d in columns if len(d))), default=None)


def whole_seconds(seconds: Floats) -> Ints:
    """Times of day as the record holds them, where a reader gives NaN for none."""
    return np.where(np.isnan(seconds), UNTIMED, seconds).astype(np.int64)


def clock_of(second: float | None) -> str | None:
    """A `second` of the day as text, such as "08:30:00". An untimed row has none."""
    if second is None or second == UNTIMED:
        return None
    minute, second = divmod(int(second), 60)
    return f"{minute // 60:02}:{minute % 60:02}:{second:02}"
