"""Columns that no table has a place for: the `extra` of facts and notes, and a model's inputs."""

import json
from collections.abc import Collection, Sequence
from datetime import date
from itertools import pairwise

import numpy as np

from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Column,
    Ints,
    Table,
    blank,
    factorize,
    is_missing,
    rank_in_run,
    run_starts,
)
from waitlist_adapters.sql.tables import day_number

#: Dates whose names were free in an earlier format, where a user's own text may stand under them.
_DATES = ("died_on", "entered_on", "exception_until", "last_seen_on", "graft_failed_on")


def with_lines(rows: Table) -> Table:
    """In order of `key`, with the rows of each key numbered."""
    rows = rows.sorted_by(rows["key"])
    return rows.assign(line=rank_in_run(run_starts(rows["key"])))


def paired(high: Ints | np.int64, low: Ints) -> Ints:
    """One number for each pair, such as of a key and an entry, which sorts as the pairs do."""
    return np.asarray((high << 32) + low)


def lengths(items: Sequence[Sequence[object]] | Column) -> Ints:
    return np.fromiter(map(len, items), np.int64, len(items))


def split(data: bytes, edges: Ints) -> Column:
    """A column of the bytes between each of `edges` and the next."""
    return np.fromiter([data[a:b] for a, b in pairwise(edges.tolist())], TEXT, len(edges) - 1)


def rows_as_bytes(matrix: Column) -> Column:
    """A column of the bytes in each row of a matrix."""
    whole_row = np.dtype((np.void, matrix.shape[1] * matrix.itemsize))
    return np.ascontiguousarray(matrix).view(whole_row).ravel().astype(TEXT)


def pack_extra(rows: Table, placed: Collection[str]) -> Table:
    """Move all but the `placed` columns into `extra`, as a JSON object per row."""
    others = sorted(name for name in rows.names if name not in placed)
    if not others:
        return rows
    known = {name: ~is_missing(rows[name]) for name in others}
    filled = np.flatnonzero(np.logical_or.reduce(list(known.values())))
    members = np.full(len(filled), "", dtype=TEXT)
    for name in others:
        codes, values = factorize(rows[name][known[name]])
        texts = [f",{json.dumps(name)}:{json.dumps(value, default=_day)}" for value in values]
        members[known[name][filled]] += np.array(texts, dtype=TEXT)[codes]
    extra = blank(len(rows), TEXT)
    extra[filled] = [f"{{{text[1:]}}}" for text in members]
    return rows.drop(*others).assign(extra=extra)


def _day(day: date) -> list[int]:
    """JSON has no dates, so one is written as a list that holds its day number."""
    return [day_number(day)]


def _read_day(value: object) -> int | None:
    if isinstance(value, list):
        return int(value[0])
    try:
        return day_number(date.fromisoformat(str(value)[:10]))
    except ValueError:
        return None


def unpack_extra(rows: Table, *, as_written: Collection[str] = ()) -> Table:
    """The reverse of `pack_extra`. Text under a name in `as_written` is not read as a date."""
    known = np.flatnonzero(rows["extra"])
    if not len(known):
        return rows.drop("extra")
    codes, texts = factorize(rows["extra"][known])
    objects = json.loads(f"[{','.join(texts)}]")
    columns = {}
    for name in sorted({name for one in objects for name in one}):
        values = [one.get(name) for one in objects]
        kinds = set(map(type, values))
        is_date = list in kinds or (name in _DATES and name not in as_written)
        dtype = DATE if is_date else TEXT if str in kinds else NUMBER
        if dtype == DATE:
            values = list(map(_read_day, values))
        columns[name] = blank(len(rows), dtype)
        columns[name][known] = np.array(values, dtype)[codes]
    return Table({**rows.drop("extra").columns, **columns})


def pack_inputs(inputs: Table) -> tuple[str, dict[str, Column]]:
    """The names of `inputs` as JSON, and per row its numbers as bytes and its texts as JSON."""
    texts = [name for name in inputs.names if inputs[name].dtype == TEXT]
    numbers = inputs.drop(*texts).names
    columns: dict[str, Column] = {}
    if numbers:
        matrix = np.array([inputs[name] for name in numbers], "<f8").T
        columns["input_numbers"] = rows_as_bytes(matrix)
    if texts:
        codes, distinct = factorize(zip(*(inputs[name] for name in texts), strict=True))
        columns["input_texts"] = np.array(list(map(json.dumps, distinct)), dtype=TEXT)[codes]
    return json.dumps([numbers, texts]), columns


def unpack_inputs(names: str, numbers: Sequence[bytes] | Column, texts: Column) -> Table:
    """The reverse of `pack_inputs`."""
    number_names, text_names = json.loads(names)
    columns: dict[str, Column] = {}
    if number_names:
        matrix = np.frombuffer(b"".join(numbers), "<f8").reshape(-1, len(number_names))
        columns |= zip(number_names, matrix.T, strict=True)
    if text_names:
        cells = np.array(json.loads(f"[{','.join(texts)}]"), dtype=TEXT)
        columns |= zip(text_names, cells.reshape(-1, len(text_names)).T, strict=True)
    return Table(columns)
