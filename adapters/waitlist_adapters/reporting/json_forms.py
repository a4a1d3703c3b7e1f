"""Results as JSON: in full, with no NaN or infinity, and packed for `static/tables.js`."""

import json
import math
from collections.abc import Mapping
from datetime import date
from pathlib import PurePath
from typing import Any

import attrs
import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.table import Column, Floats, Table, factorize, is_missing, run_starts

_STEPS_PER_UNIT = 10_000


def plain(value: Any) -> Any:
    """`value` as nothing but dicts, lists, text, finite numbers, booleans and None."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | str() | int():
            return value
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case date():
            return value.isoformat()
        case PurePath():
            return str(value)
        case Table():
            return plain(list(value.records()))
        case Mapping():
            return {str(plain(key)): plain(item) for key, item in value.items()}
        case _ if attrs.has(type(value)):
            return plain(attrs.asdict(value, recurse=False))
        case _:
            return [plain(item) for item in value]


def as_json(value: Any) -> str:
    """The text of a JSON file."""
    return json.dumps(plain(value), allow_nan=False, ensure_ascii=False, indent=1) + "\n"


def packed(table: Table) -> dict[str, Any]:
    """Columns as lists, with each distinct text or date written once.

    Rows that share a `key` are consecutive: those of `keys[i]` begin at `starts[i]`.
    """
    keys = recorded(table, "key")
    starts = np.flatnonzero(run_starts(keys))
    return {
        "keys": keys[starts].tolist(),
        "starts": [*starts.tolist(), len(table)],
        "columns": {name: _packed(table[name]) for name in table.names if name != "key"},
    }


def _packed(column: Column) -> dict[str, Any]:
    if column.dtype.kind == "f":
        column = _shortened(column)
    values = np.where(is_missing(column), np.array(None), column)
    if column.dtype.kind in "fiub":
        return {"values": values.tolist()}
    codes, levels = factorize(values)
    return {"values": codes.tolist(), "levels": [v if v is None else str(v) for v in levels]}


def _shortened(values: Floats) -> Floats:
    """Five decimals that round, in the browser, as the whole number would have.

    A longer number becomes the middle of its ten-thousandth. Rounding it here could put it on a
    half, from which the browser would round it a second time: 0.041498 would show as 4.2%.
    """
    middle = np.round((np.floor(values * _STEPS_PER_UNIT) + 0.5) / _STEPS_PER_UNIT, 5)
    return np.where(values == np.round(values, 4), values, middle)
