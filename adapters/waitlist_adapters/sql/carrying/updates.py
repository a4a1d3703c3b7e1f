"""The panels and typed entries that explain the stored versions of updates."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from waitlist.domain.fields import LABS, NOTES, value_names
from waitlist.domain.moments import EARLIEST_DATE, UNTIMED, day_of, moment_of, slot_of
from waitlist.domain.table import DATE, NUMBER, Table, run_ends, run_starts
from waitlist.record.corrections import ENTRY_COLUMNS
from waitlist.record.draws import PLACE, with_notes
from waitlist.record.versions import alike
from waitlist_adapters.sql.carrying.rows import Row, as_table, dtypes_of, grouped


def without_typed_changes(versions: Table) -> tuple[Table, Table]:
    """Each update as the files left it, and the entries of what people have typed over them.

    `versions` are stamped, and in order of slot and batch. All the draws of a moment are given one
    `said_on`, so that none is taken for a correction of another.
    """
    moment, is_latest = moment_of(versions), run_ends(slot_of(versions))
    imported_on = np.where(versions["typed"], EARLIEST_DATE, versions["said_on"])
    first = run_starts(moment)
    said_on = np.maximum.reduceat(imported_on, np.flatnonzero(first))[np.cumsum(first) - 1]
    latest = versions.drop("batch", "typed").assign(said_on=said_on).take(is_latest)

    names = value_names(versions)
    touched = versions.take(np.isin(day_of(versions), day_of(versions)[versions["typed"]]))
    restored: list[Row] = []
    entries: list[Row] = []
    for day in grouped(touched, "key", "date"):
        draws = [list(draw) for _, draw in groupby(day, itemgetter("second", "draw"))]
        by_files = [dict(draw[-1]) for draw in draws]
        for name in names:
            entries += _entries(name, draws, by_files)
        restored += by_files

    described = latest.select(column for name in names for column in with_notes(name))
    if restored:
        rows = np.searchsorted(slot_of(latest), np.unique(slot_of(touched)))
        columns = {name: column.copy() for name, column in described.columns.items()}
        for name, column in as_table(restored, dtypes_of(described)).columns.items():
            columns[name][rows] = column
        latest = latest.assign(**columns)
    dtypes = dtypes_of(latest.select(PLACE)) | ENTRY_COLUMNS | {"said_on": DATE, "typed": NUMBER}
    return latest, as_table(entries, dtypes)


def _entries(name: str, draws: list[list[Row]], by_files: list[Row]) -> Iterator[Row]:
    """Those of one field on one day, given each draw's versions. It restores `by_files`."""
    columns = [column for column in with_notes(name) if column in draws[0][0]]
    refuted = []
    for versions, restored in zip(draws, by_files, strict=True):
        before, typed = dict.fromkeys(columns), None
        filed = before
        for version in versions:
            now = {column: version[column] for column in columns}
            if now != before:
                typed, filed = (version, filed) if version["typed"] else (None, now)
                if typed and before[name] is not None:
                    refuted.append((typed, before[name]))
            before = now
        if typed:
            restored |= filed
            if typed[name] is not None:
                gone = not any(alike(draw[-1][name], filed[name]) for draw in draws)
                replaced = _replacing(filed[name]) if gone else {}
                yield _entry(typed, name) | _value(name, typed) | replaced

    # A value that a person replaced or withdrew never came back, in any draw of its day.
    for typed, value in refuted:
        elsewhere = {draw[-1]["second"] for draw in draws if alike(draw[-1][name], value)}
        if not elsewhere or typed["second"] not in (*elsewhere, UNTIMED):
            second = typed["second"] if elsewhere else UNTIMED
            yield _entry(typed, name) | {"second": second} | _replacing(value)


def _replacing(value: object) -> Row:
    return {"replaces_text" if isinstance(value, str) else "replaces": value}


def _entry(version: Row, name: str) -> Row:
    """With no time, it stays before the timed draws of its day, where it was stored."""
    place = {column: version[column] for column in ("key", "date", "second", "said_on")}
    return place | {"draw": 0, "test": name, "changed": UNTIMED, "typed": 1}


def _value(name: str, version: Row) -> Row:
    note = version.get(NOTES[name][0]) if name in NOTES else None
    return {
        "text" if isinstance(version[name], str) else "value": version[name],
        "bound" if name in LABS else "ends_on": note,
    }
