"""Results as JSON: in full, with no NaN or infinity, and packed for `static/tables.js`."""

from collections.abc import Set
from pathlib import PurePath
from typing import Any

import cattrs
import numpy as np
import orjson

from waitlist.domain.fields import recorded
from waitlist.domain.table import Column, Floats, Table, factorize, is_missing, run_starts

_STEPS_PER_UNIT = 10_000


#: It takes objects apart, and leaves dates, enums and NaN to orjson.
_converter = cattrs.Converter(unstruct_collection_overrides={Set: list})
_converter.register_unstructure_hook(Table, lambda table: list(table.records()))
_converter.register_unstructure_hook(np.ndarray, np.ndarray.tolist)
_converter.register_unstructure_hook(np.generic, np.generic.item)
_converter.register_unstructure_hook(PurePath, str)


def as_json(value: Any) -> bytes:
    """A JSON file, in which a table is a list of rows and a number that is not finite is null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS | orjson.OPT_APPEND_NEWLINE
    return orjson.dumps(value, _converter.unstructure, options)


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
