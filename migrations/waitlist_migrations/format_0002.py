"""How release 0.2.0 stored its facts. Databases depend on this file, so it never changes.

A packed row holds all that one batch said of one listing. `codes` has a byte for each numeric
cell, row by row: a small whole number itself, or a sign that the cell is missing or is the next
of the little-endian doubles in `numbers`. `texts` is a JSON list of the other cells, row by row.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LEAST, _LISTED = -1, 254
_VALUE_OF_CODE: NDArray[np.float64] = np.array([*range(_LEAST, _LEAST + _LISTED), np.nan, np.nan])


class Layout(NamedTuple):
    """The columns of format 0001 that stayed plain, and those that were packed, in their order."""

    plain: list[str]
    numbers: list[str]
    texts: list[str]


_LABS = ["bilirubin", "inr", "creatinine", "sodium", "albumin"]
LAYOUTS = {
    "waitlist_listing_facts": Layout(
        ["key", "batch", "patient_id", "listed_on", "removed_on", "extra"],
        [
            *("age", "birth_date", "height_cm", "weight_kg", "bmi", "diabetes", "hypertension"),
            *("bacterial_peritonitis", "variceal_bleed", "hbv", "hcv", "hcc"),
            *("previous_transplant", "karnofsky"),
        ],
        [
            *("sex", "race", "blood_type", "diagnosis", "secondary_diagnosis", "diagnosis_code"),
            *("secondary_diagnosis_code", "multi_organ", "medical_condition", "centre", "region"),
            *("outcome", "removal_code"),
        ],
    ),
    "waitlist_updates": Layout(
        ["key", "batch"],
        [
            *("date", "second", "draw", *_LABS, "dialysis", "ascites", "encephalopathy"),
            *("karnofsky", "active", "exception", "status_1", "allocation_score"),
        ],
        ["extra"],
    ),
}


def packed(rows: Sequence[Mapping[str, Any]], layout: Layout) -> dict[str, Any]:
    """One row for those that format 0001 had of a listing and batch."""
    cells = np.array([row[name] for row in rows for name in layout.numbers], np.float64)
    texts = [row[name] for row in rows for name in layout.texts]
    has_text = any(text is not None for text in texts)
    whole = np.fmin(np.fmax(cells, _LEAST), _LEAST + _LISTED - 1).astype(np.int16)
    codes = np.where(whole == cells, whole - _LEAST, _LISTED + np.isnan(cells)).astype(np.uint8)
    return {name: rows[0][name] for name in layout.plain} | {
        "codes": codes.tobytes(),
        "numbers": cells[codes == _LISTED].astype("<f8").tobytes(),
        "texts": json.dumps(texts, separators=(",", ":")) if has_text else None,
    }


def numbers_in(row: Mapping[str, Any], layout: Layout) -> NDArray[np.float64]:
    """The numeric cells of a packed row, with a row for each fact."""
    codes = np.frombuffer(row["codes"], np.uint8)
    cells = _VALUE_OF_CODE[codes]
    cells[codes == _LISTED] = np.frombuffer(row["numbers"], "<f8")
    return cells.reshape(-1, len(layout.numbers))
