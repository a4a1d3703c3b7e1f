"""Many values in one column of the database, since a driver charges for each value it moves.

A packed row holds all that one batch said of one listing. `codes` has a byte for each numeric
cell, row by row: a small whole number itself, or a sign that the cell is missing or is the next
of the little-endian doubles in `numbers`. `texts` is a JSON list of the other cells, row by row.
"""

import json
from collections.abc import Sequence
from datetime import date
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import StoreError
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
    run_starts,
)
from waitlist_adapters.sql.tables import as_stored, day_number, dtype_of, hashed

_LEAST, _LISTED = -1, 254
PACKED = ("codes", "numbers", "texts")
#: Dates whose names were free in format 0001, where a user's own text may stand under them.
_DATES = ("died_on", "entered_on", "exception_until")
_ROWS_IN_CACHE = 2_000
_VALUE_OF_CODE = np.append(np.arange(_LEAST, _LEAST + _LISTED), [np.nan, np.nan])


def pack(rows: Table, table: sa.Table) -> Table:
    """The stored form of `rows`, which are in order of key and batch. Most tables need none."""
    if "codes" not in table.c:
        return rows
    numeric, textual = _packed_columns(table)
    starts = run_starts(rows["key"], rows["batch"])
    edges = np.append(np.flatnonzero(starts), len(rows))
    codes, numbers = _pack_numbers([as_stored(rows.get(name)) for name in numeric])
    ends = np.append(0, np.cumsum(np.count_nonzero(codes == _LISTED, axis=1)))
    return (
        rows.select(table.c.keys())
        .take(starts)
        .assign(
            codes=split(codes.tobytes(), edges * len(numeric)),
            numbers=split(numbers.tobytes(), ends[edges] * 8),
            texts=_pack_texts([rows.get(name, TEXT) for name in textual], edges),
        )
    )


def unpack(packed: Table, table: sa.Table) -> Table:
    """The reverse of `pack`. Columns other than the packed ones are repeated for each row."""
    if "codes" not in table.c:
        return packed
    numeric, textual = _packed_columns(table)
    try:
        counts = lengths(packed["codes"]) // len(numeric)
        rows = {n: c.repeat(counts) for n, c in packed.columns.items() if n not in PACKED}
        texts = _unpack_texts(packed["texts"], counts, len(textual))
        numbers = _unpack_numbers(packed, numeric)
    except (ValueError, TypeError, IndexError):
        raise StoreError("The stored facts were altered; run: waitlist audit verify") from None
    columns = rows | numbers | dict(zip(textual, texts, strict=True))
    own = hashed(table).c.keys()
    return Table({name: columns[name] for name in (*(n for n in rows if n not in own), *own)})


@cache
def _packed_columns(table: sa.Table) -> tuple[dict[str, np.dtype[Any]], list[str]]:
    dtypes = {c.name: dtype_of(c) for c in hashed(table).c if c.name not in table.c}
    textual = [name for name in dtypes if dtypes[name] == TEXT]
    return {name: dtypes[name] for name in dtypes if name not in textual}, textual


def _pack_numbers(columns: list[Column]) -> tuple[Column, Column]:
    codes, numbers = np.empty((len(columns[0]), len(columns)), np.uint8), [np.empty(0)]
    for start in range(0, len(codes), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        cells = np.array([column[rows] for column in columns], NUMBER).T.copy()
        whole = np.fmin(np.fmax(cells, _LEAST), _LEAST + _LISTED - 1).astype(np.int16)
        codes[rows] = np.where(whole == cells, whole - _LEAST, _LISTED + np.isnan(cells))
        numbers.append(cells[codes[rows] == _LISTED])
    return codes, np.concatenate(numbers).astype("<f8", copy=False)


def _unpack_numbers(packed: Table, dtypes: dict[str, np.dtype[Any]]) -> dict[str, Column]:
    codes = np.frombuffer(b"".join(packed["codes"]), np.uint8).reshape(-1, len(dtypes))
    cells = _VALUE_OF_CODE.take(codes.ravel())
    cells[np.flatnonzero(codes == _LISTED)] = np.frombuffer(b"".join(packed["numbers"]), "<f8")
    columns = zip(dtypes.items(), cells.reshape(codes.shape).T, strict=True)
    return {name: column.astype(dtype) for (name, dtype), column in columns}


def _pack_texts(columns: list[Column], edges: Ints) -> Column:
    if all(is_missing(column).all() for column in columns):
        return blank(len(edges) - 1, TEXT)
    cells = tuple(np.column_stack(columns).ravel())
    codes, distinct = factorize(cells[a:b] for a, b in pairwise((edges * len(columns)).tolist()))
    encode = json.JSONEncoder(separators=(",", ":")).encode
    texts = [None if one.count(None) == len(one) else encode(one) for one in distinct]
    return np.array(texts, TEXT)[codes]


def _unpack_texts(texts: Column, counts: Ints, width: int) -> list[Column]:
    if not texts.any():
        return [np.broadcast_to(blank(1, TEXT), counts.sum())] * width
    codes, distinct = factorize(texts)
    lists = json.loads(f"[{','.join(text or '[]' for text in distinct)}]")
    flat = [*chain.from_iterable(lists), *[None] * width]
    once: dict[str | None, str | None] = {}  # equal texts share one object
    cells = np.fromiter(map(once.setdefault, flat, flat), TEXT, len(flat)).reshape(-1, width)
    sizes = lengths(lists) // width
    shift = (np.cumsum(sizes) - sizes)[codes] - (np.cumsum(counts) - counts)
    row = np.arange(counts.sum()) + shift.repeat(counts)
    row[(sizes == 0)[codes].repeat(counts)] = -1
    return [column[row] for column in cells.T]


def lengths(items: Sequence[Sequence[object]] | Column) -> Ints:
    return np.fromiter(map(len, items), np.int64, len(items))


def split(data: bytes, edges: Ints) -> Column:
    """A column of the bytes between each of `edges` and the next."""
    return np.fromiter((data[a:b] for a, b in pairwise(edges.tolist())), TEXT, len(edges) - 1)


def pack_extra(rows: Table, table: sa.Table) -> Table:
    """Move the columns that `table` lacks into `extra`, as a JSON object per row."""
    others = sorted(name for name in rows.names if name not in hashed(table).c)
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


def unpack_extra(rows: Table) -> Table:
    """The reverse of `pack_extra`."""
    known = np.flatnonzero(rows["extra"])
    if not len(known):
        return rows.drop("extra")
    codes, texts = factorize(rows["extra"][known])
    objects = json.loads(f"[{','.join(texts)}]")
    columns = {}
    for name in sorted({name for one in objects for name in one}):
        values = [one.get(name) for one in objects]
        kinds = set(map(type, values))
        dtype = DATE if list in kinds or name in _DATES else TEXT if str in kinds else NUMBER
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
