"""Times that state an offset from UTC, put on the clock of the contract's `zone`.

Until a zone is declared, times are kept as written. That is right while they are all written on
one clock, so the zone is asked for when a second clock appears.
"""

from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl

from waitlist.domain.contract import UNDECIDED
from waitlist.domain.errors import BadInput
from waitlist.domain.moments import SECONDS_PER_DAY
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import DATE, Bools, Floats, Table
from waitlist_adapters.readers.cells import CellColumn, each
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET

#: Offsets that differ by no more than this are taken for one clock in summer and in winter.
_SUMMER_TIME = 3_600
_ZONE = r"(?i):[\d.,]+[ a-z]*?([-+]\d\d(?::?\d\d)?|z|utc|gmt)\s*$"


def read_offsets(column: CellColumn) -> Floats:
    """The seconds by which each cell's time is ahead of UTC; NaN where it does not say."""

    def ahead(texts: pl.Series) -> pl.Series:
        zones = texts.str.extract(_ZONE).str.replace(":", "").str.replace("(?i)[a-z]+", "0")
        hhmm = zones.str.pad_end(5, "0").cast(pl.Float64, strict=False)
        return hhmm.sign() * (hhmm.abs() // 100 * 3600 + hhmm.abs() % 100 * 60)

    return each(column.cells, ahead)


def zone_named(name: str) -> tzinfo | None:
    """The zone that has an IANA name, or a fixed offset such as "-05:00"."""
    try:
        return datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        fix = 'Give a name such as "America/New_York", or an offset such as "-05:00".'
        raise BadInput([f"The mapping: {name[:60]!r} is not a time zone. {fix}"]) from None


def on_one_clock(draws: Table, reading: Reading) -> Table:
    """`draws` without their `OFFSET`, and with `date`, `second` and `issued` in the source's zone.

    A row with no time of day or no offset stays as it is.
    """
    off_the_clock(draws, reading)
    rows = np.flatnonzero(_is_zoned(draws))
    if reading.contract.zone is None or not len(rows):
        return draws.drop(OFFSET)
    written = draws["date"][rows].astype(np.float64) * SECONDS_PER_DAY + draws["second"][rows]
    shift = _offsets_at(written - draws[OFFSET][rows], reading.contract.zone) - draws[OFFSET][rows]
    days, seconds = np.divmod(written + shift, SECONDS_PER_DAY)

    moved = {name: draws[name].copy() for name in ("date", "second", "issued") if name in draws}
    moved["date"][rows] = days.astype(np.int64).astype(DATE)
    moved["second"][rows] = np.maximum(seconds, 1)  # 0 would mean that it has no time of day
    if "issued" in moved:
        moved["issued"][rows] += shift
    return draws.drop(OFFSET).assign(**moved)


def off_the_clock(draws: Table, reading: Reading) -> Bools:
    """Ask for the zone if any of `draws` needs it, and give those that still do."""
    zoned, nothing = _is_zoned(draws), np.zeros(len(draws), dtype=bool)
    if reading.contract.zone is not None or not zoned.any():
        return nothing
    offsets = draws[OFFSET]
    if reading.contract.utc_offset is None:
        # Many systems write UTC wherever they are, so any other offset says more.
        reading.note(utc_offset=_written(next(iter(offsets[zoned & (offsets != 0)]), 0)))
    usual, choices = str(reading.contract.utc_offset), []
    ahead = datetime(2000, 1, 1, tzinfo=zone_named(usual)).utcoffset() or timedelta()
    unsure = zoned & (abs(offsets - ahead.total_seconds()) > _SUMMER_TIME)
    if unsure.any():
        why = (
            f"Times are written both at {usual} and at {_written(offsets[unsure][0])} from UTC, "
            "so the draws of a day could be put in the wrong order."
        )
        label = f"put every time at {usual} all year, which moves none that was written so"
        choices = [Choice(label, {"zone": usual})]
    else:
        tomorrow = np.datetime64(reading.options.today) + 1
        unsure = zoned & (offsets == 0) & (draws["date"] == tomorrow)
        why = "A time that is written in UTC falls on tomorrow, and may be of this evening."
    text = f'{why} In which time zone is the hospital? Give a zone such as "America/New_York".'
    question = Question(text, tuple(choices), next(iter(choices), None), {"zone": UNDECIDED})
    answered = unsure.any() and reading.ask(question, postpone=reading.options.hold)
    return nothing if answered else unsure


def _is_zoned(draws: Table) -> Bools:
    if OFFSET not in draws or "second" not in draws:
        return np.zeros(len(draws), dtype=bool)
    return ~np.isnan(draws[OFFSET]) & (draws["second"] > 0) & ~np.isnat(draws["date"])


def _offsets_at(instants: Floats, name: str) -> Floats:
    """The seconds by which a zone is ahead of UTC at each instant, in seconds since 1970."""
    import pandas as pd  # polars knows no zone that is a fixed offset

    in_utc = pd.to_datetime(instants.astype("datetime64[s]"))
    local = in_utc.tz_localize(UTC).tz_convert(zone_named(name)).tz_localize(None)
    return (local - in_utc).total_seconds().to_numpy()


def _written(offset: float) -> str:
    hours, minutes = divmod(round(abs(offset)) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"
