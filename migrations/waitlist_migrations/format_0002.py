"""How release 0.2.0 stored its facts. Databases depend on this file, so it never changes.

A packed row holds all that one batch said of one listing. `codes` has a byte for each numeric
cell, row by row: a small whole number itself, or a sign that the cell is missing or is the next
of the little-endian doubles in `numbers`. `texts` is a JSON list of the other cells, row by row.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

_LEAST, _LISTED = -1, 254
_VALUE_OF_CODE: NDArray[np.float64] = np.array([*range(_LEAST, _LEAST + _LISTED), np.nan, np.nan])
_KEYS_AT_A_TIME = 5_000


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


class Facts(NamedTuple):
    """What one batch said of one listing. `numbers` and `texts` have a row for each fact."""

    plain: dict[str, Any]
    numbers: NDArray[np.float64]
    texts: list[Sequence[str | None]]


def pieces(
    connection: sa.Connection, table: str, columns: Sequence[str], order: str
) -> Iterator[Sequence[sa.Row[Any]]]:
    """The rows of a table, in pieces that fit in memory and split no listing."""
    last = connection.exec_driver_sql(f"SELECT max(key) FROM {table}").scalar() or 0
    query = f"SELECT {', '.join(columns)} FROM {table} WHERE key BETWEEN :low AND :high"
    for low in range(0, last + 1, _KEYS_AT_A_TIME):
        keys = {"low": low, "high": low + _KEYS_AT_A_TIME - 1}
        if rows := connection.execute(sa.text(f"{query} ORDER BY {order}"), keys).all():
            yield rows


def insert(connection: sa.Connection, table: str, rows: list[dict[str, Any]]) -> None:
    connection.execute(sa.table(table, *map(sa.column, rows[0])).insert(), rows)


def read_unpacked(connection: sa.Connection, table: str, layout: Layout) -> Iterator[list[Facts]]:
    """From a table that has a column for each of `layout`'s, as in format 0001."""
    plain, numeric = len(layout.plain), len(layout.plain) + len(layout.numbers)
    order = "key, batch, date, second, draw" if "draw" in layout.numbers else "key, batch"
    for rows in pieces(connection, table, [*layout.plain, *layout.numbers, *layout.texts], order):
        groups = (list(group) for _, group in groupby(rows, lambda row: row[:2]))
        yield [
            Facts(
                dict(zip(layout.plain, group[0][:plain], strict=True)),
                np.array([row[plain:numeric] for row in group], np.float64),
                [row[numeric:] for row in group],
            )
            for group in groups
        ]


def read_packed(connection: sa.Connection, table: str, layout: Layout) -> Iterator[list[Facts]]:
    columns = [*layout.plain, "codes", "numbers", "texts"]
    for rows in pieces(connection, table, columns, "key, batch"):
        yield [_unpacked(row, layout) for row in rows]


def packed(facts: Facts) -> dict[str, Any]:
    cells = facts.numbers.ravel()
    whole = np.fmin(np.fmax(cells, _LEAST), _LEAST + _LISTED - 1).astype(np.int16)
    codes = np.where(whole == cells, whole - _LEAST, _LISTED + np.isnan(cells)).astype(np.uint8)
    return facts.plain | {
        "codes": codes.tobytes(),
        "numbers": cells[codes == _LISTED].astype("<f8").tobytes(),
        "texts": texts_of(facts),
    }


def texts_of(facts: Facts) -> str | None:
    texts = [text for row in facts.texts for text in row]
    has_text = any(text is not None for text in texts)
    return json.dumps(texts, separators=(",", ":")) if has_text else None


def _unpacked(row: Sequence[Any], layout: Layout) -> Facts:
    *plain, stored_codes, listed, stored_texts = row
    codes = np.frombuffer(stored_codes, np.uint8)
    cells = _VALUE_OF_CODE[codes]
    cells[codes == _LISTED] = np.frombuffer(listed, "<f8")
    numbers, width = cells.reshape(-1, len(layout.numbers)), len(layout.texts)
    texts = json.loads(stored_texts) if stored_texts else [None] * (width * len(numbers))
    return Facts(
        dict(zip(layout.plain, plain, strict=True)),
        numbers,
        [texts[start : start + width] for start in range(0, len(texts), width)],
    )
