"""Draws whose times were written in more than one time zone."""

import datetime
import time

import numpy as np
import polars as pl

from waitlist.domain.table import DATE, Floats, Table
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.dates import SECONDS_PER_DAY
from waitlist_adapters.readers.rows import OFFSET, group_numbers

_HOUR = 3_600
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


def in_zone(draws: Table, zone: float) -> Table:
    """Times on the clock that is `zone` seconds ahead of UTC, as far as their own day allows.

    The draws of a day that come in different imports are then in order. Summer time is let be.
    """
    offset, second = draws[OFFSET], draws["second"]
    moved = np.clip(second + zone - offset, 1, SECONDS_PER_DAY - 1)
    moved = np.where(abs(zone - offset) > _HOUR, moved, second)
    return draws.assign(**{"second": moved, OFFSET: offset + moved - second})


def on_one_clock(updates: Table) -> Table:
    """Times as written, but in a person's commonest zone if their clocks would misorder them.

    A draw that has been made, though its zone calls that tomorrow, is put at the end of today.
    """
    offset, second = updates.get(OFFSET), updates.get("second")
    if np.isnan(offset).all():
        return updates.drop(OFFSET)
    instant = updates["date"].astype(np.int64) * SECONDS_PER_DAY + np.nan_to_num(second) - offset
    updates, today = _in_order(updates), np.datetime64(datetime.date.today())
    ahead = (updates["date"] > today) & (instant <= time.time())
    return updates.assign(
        date=np.where(ahead, today, updates["date"]),
        second=np.where(ahead, SECONDS_PER_DAY - 1, updates.get("second")),
    )


def _in_order(updates: Table) -> Table:
    offset, second = updates.get(OFFSET), updates.get("second")
    updates, rows = updates.drop(OFFSET), np.flatnonzero(~np.isnan(offset + second))
    if not len(rows) or np.ptp(offset[rows]) == 0:
        return updates
    draws = pl.DataFrame(
        {
            "row": rows,
            "owner": group_numbers(updates.take(rows), ["listing_id", "patient_id"]),
            "clock": updates["date"][rows].astype(np.int64) * SECONDS_PER_DAY + second[rows],
            "offset": offset[rows],
        }
    )
    clock, zone = pl.col("clock"), pl.col("offset")
    moved = (
        draws.sort(clock - zone, clock)
        .filter((clock.diff() < 0).any().over("owner"))
        .with_columns(clock - zone + zone.mode().min().over("owner"))
    )
    days, seconds = np.divmod(moved["clock"].to_numpy().astype(np.int64), SECONDS_PER_DAY)
    date, second, rows = updates["date"].copy(), second.copy(), moved["row"].to_numpy()
    date[rows], second[rows] = days.astype(DATE), np.maximum(seconds, 1)  # 0 would be untimed
    return updates.assign(date=date, second=second)
