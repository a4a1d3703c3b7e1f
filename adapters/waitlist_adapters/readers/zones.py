"""Times that state an offset from UTC, put on the clock of the contract's `zone`.

Until a zone is declared, times are kept as written. That is right while they are all written on
one clock, so the zone is asked for when a second clock appears.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import attrs
import numpy as np
import polars as pl

from waitlist.domain.contract import UNDECIDED
from waitlist.domain.errors import BadInput
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import DATE, Bools, Floats, Table
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.dates import SECONDS_PER_DAY
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET

#: Offsets that differ by no more than this are taken for one clock in summer and in winter.
_SUMMER_TIME = 3_600
#: Every zone changes its offset on a quarter of an hour.
_QUARTER = 900
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ZONE = (
    r"(?i):\d\d(?:[.,]\d+)? ?(?:[ap]m ?)?(?P<utc>z|utc|gmt)? ?"
    r"(?:(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?)?\s*$"
)


def read_offsets(column: CellColumn) -> Floats:
    """The seconds by which each cell's time is ahead of UTC; NaN where it does not say."""
    hours, minutes = (pl.col(part).cast(float, strict=False) for part in ("hours", "minutes"))
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    stated = hours * 3600 + sign * minutes.fill_null(0) * 60
    cells = column.cells.cast(pl.String)
    if not cells.str.contains(r"(?i)(:[\d.,]+[ a-z]*[-+]\d[\d:]*|z|utc|gmt)\s*$").any():
        return np.full(len(cells), np.nan)
    zones = cells.str.extract_groups(_ZONE).struct.unnest()
    offsets = stated.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))
    return zones.select(offsets).to_series().to_numpy()


def zone_named(name: str) -> tzinfo:
    """The zone that has an IANA name, or a fixed offset such as "-05:00"."""
    try:
        if fixed := re.fullmatch(r"([-+])(\d\d):([0-5]\d)", name):
            ahead = timedelta(hours=int(fixed[2]), minutes=int(fixed[3]))
            return timezone(-ahead if fixed[1] == "-" else ahead)
        return ZoneInfo(name)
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
    offsets = _offsets_at(written - draws[OFFSET][rows], zone_named(reading.contract.zone))
    shift = offsets - draws[OFFSET][rows]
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
        first = next(iter(offsets[zoned & (offsets != 0)]), 0)
        reading.contract = attrs.evolve(reading.contract, utc_offset=_written(first))
    usual = str(reading.contract.utc_offset)
    (usual_seconds,) = _offsets_at(np.zeros(1), zone_named(usual))

    unsure, choices = zoned & (abs(offsets - usual_seconds) > _SUMMER_TIME), []
    if unsure.any():
        why = (
            f"Times are written both at {usual} and at {_written(offsets[unsure][0])} from UTC, "
            "so the draws of a day could be put in the wrong order."
        )
        label = f"put every time at {usual} all year, which moves none that was written so"
        choices = [Choice(label, {"zone": usual})]
    elif reading.options.today:
        tomorrow = np.datetime64(reading.options.today) + 1
        unsure = zoned & (offsets == 0) & (draws["date"] == tomorrow)
        why = "A time that is written in UTC falls on tomorrow, and may be of this evening."
    if not unsure.any():
        return nothing
    question = Question(
        f'{why} In which time zone is the hospital? Give a zone such as "America/New_York".',
        tuple(choices),
        proposal=next(iter(choices), None),
        blank={"zone": UNDECIDED},
    )
    return nothing if reading.ask(question, postpone=reading.options.hold) else unsure


def _is_zoned(draws: Table) -> Bools:
    if OFFSET not in draws or "second" not in draws:
        return np.zeros(len(draws), dtype=bool)
    return ~np.isnan(draws[OFFSET]) & (draws["second"] > 0) & ~np.isnat(draws["date"])


def _offsets_at(instants: Floats, zone: tzinfo) -> Floats:
    """The seconds by which a zone is ahead of UTC at each instant, in seconds since 1970."""
    quarters, each = np.unique(instants // _QUARTER, return_inverse=True)
    moments = (_EPOCH + timedelta(seconds=quarter * _QUARTER) for quarter in quarters.tolist())
    offsets = [moment.astimezone(zone).utcoffset() or timedelta() for moment in moments]
    return np.array([offset.total_seconds() for offset in offsets])[each]


def _written(offset: float) -> str:
    hours, minutes = divmod(round(abs(offset)) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"
