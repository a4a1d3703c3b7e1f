"""Columns that share one column of the database: rare facts, and model inputs."""

import json
from collections.abc import Sequence
from datetime import date

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Column,
    Table,
    blank,
    factorize,
    is_missing,
)
from waitlist_adapters.sql.tables import day_number


def pack_extra(rows: Table, table: sa.Table) -> Table:
    """Move the columns that `table` lacks into `extra`, as a JSON object per row."""
    others = sorted(name for name in rows.names if name not in table.c)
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


def unpack_extra(rows: Table) -> Table:
    """The reverse of `pack_extra`."""
    known = np.flatnonzero(~is_missing(rows["extra"]))
    codes, texts = factorize(rows["extra"][known])
    objects = json.loads(f"[{','.join(texts)}]")
    columns = {}
    for name in sorted({name for one in objects for name in one}):
        values = [one.get(name) for one in objects]
        kinds = set(map(type, values))
        if list in kinds:
            values = [value[0] if isinstance(value, list) else None for value in values]
        dtype = DATE if list in kinds else TEXT if str in kinds else NUMBER
        columns[name] = blank(len(rows), dtype)
        columns[name][known] = np.array(values, dtype)[codes]
    return Table({**rows.drop("extra").columns, **columns})


def pack_inputs(inputs: Table) -> tuple[str, dict[str, Column]]:
    """The names of `inputs` as JSON, and per row its numbers as bytes and its texts as JSON."""
    texts = [name for name in inputs.names if inputs[name].dtype == TEXT]
    numbers = inputs.drop(*texts).names
    columns: dict[str, Column] = {}
    if numbers:
        matrix = np.column_stack([inputs[name] for name in numbers]).astype("<f8")
        columns["input_numbers"] = np.array(list(map(bytes, matrix)), dtype=TEXT)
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
