"""Tables in the compact form that `static/tables.js` reads."""

from typing import Any

import numpy as np

from waitlist.domain.table import Column, Table, factorize, is_missing, run_starts

_DECIMALS = 5


def packed(table: Table) -> dict[str, Any]:
    """Columns as lists, with each distinct text or date written once.

    Rows that share a `key` are consecutive: those of `keys[i]` begin at `starts[i]`.
    """
    keys = table.get("key")
    starts = np.flatnonzero(run_starts(keys))
    return {
        "keys": keys[starts].tolist(),
        "starts": [*starts.tolist(), len(table)],
        "columns": {name: _packed(table[name]) for name in table.names if name != "key"},
    }


def _packed(column: Column) -> dict[str, Any]:
    if column.dtype.kind == "f":
        column = np.round(column, _DECIMALS)
    values = np.where(is_missing(column), np.array(None), column)
    if column.dtype.kind in "fiub":
        return {"values": values.tolist()}
    codes, levels = factorize(values)
    return {"values": codes.tolist(), "levels": [v if v is None else str(v) for v in levels]}
