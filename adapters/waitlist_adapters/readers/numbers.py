"""Numbers as people write them: 1.5, 1,5, 1 234, <0.2, 174 cm."""

import re
from collections.abc import Callable, Iterable

import attrs
import numpy as np
import polars as pl

from waitlist.domain.table import NUMBER, Bools, Floats
from waitlist.domain.vocabulary import Unreadable, is_no_value
from waitlist.domain.vocabulary.quantities import (
    EITHER_WAY,
    NOT_A_NUMBER,
    measurement_parts,
    number_of,
)
from waitlist_adapters.readers.cells import CellColumn, distinct, is_text, texts_in

_MARKS = {"point": ".", "comma": ","}


@attrs.frozen(eq=False)
class Measurements:
    """Numbers as written. `bounds` and `divisors` are NaN where a cell has no sign or unit."""

    values: Floats
    bounds: Floats | None = None
    divisors: Floats | None = None


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The mark, "point" or "comma", if the numbers that only one of them can read all agree."""
    texts = [texts_in(column) for column in columns if is_text(column)]
    seen = [
        name
        for name, mark in _MARKS.items()
        for pattern in [rf"^\s*-?(0[{mark}]\d+|[\d.,]*\d[{mark}](\d\d?|\d{{4,}}))\s*$"]
        if any(
            (text.str.contains(pattern) & (text.str.count_matches(mark, literal=True) == 1)).any()
            for text in texts
        )
    ]
    return seen[0] if len(seen) == 1 else None


def read_measurements(
    column: CellColumn,
    decimal: Callable[[], str | None],
    *,
    most: float = np.inf,
    divisor: Callable[[str], float] | None = None,
    results: bool = False,
) -> Measurements:
    """Read numbers, with any bound or unit written beside them.

    `decimal` is asked only about numbers such as 1,234, and only if `most` allows thousands.
    `divisor` converts a unit, or raises `Unreadable`; without it, units are refused.
    Among a laboratory's `results`, "HEMOLYZED" and 9999999 are missing.
    """
    values, rows = _plain_numbers(column.cells, most)
    if results:
        odd = np.unique(values[(values < 0) | (values >= 9999)])
        values[np.isin(values, [code for code in odd if is_no_value(f"{code:.15g}")])] = np.nan
    if not rows.any():
        return Measurements(values)

    def measurement(text: str) -> tuple[float, float, float]:
        if results and is_no_value(text):
            return np.nan, np.nan, np.nan
        digits, bound, unit = measurement_parts(text)
        if unit and not divisor:
            raise Unreadable(NOT_A_NUMBER)
        if most >= 1000 and re.match(EITHER_WAY, digits):
            digits = _settled(digits, decimal(), column)
        return number_of(digits), bound, divisor(unit) if divisor and unit else np.nan

    def is_word(text: str) -> bool:
        return results and not any(map(str.isdigit, text))

    parsed = column.take(rows).parse(measurement, NUMBER, blank=(np.nan,) * 3, is_word=is_word)
    values[rows] = parsed[:, 0]

    def spread(part: Floats) -> Floats | None:
        if np.isnan(part).all():
            return None
        whole = np.full(len(values), np.nan)
        whole[rows] = part
        return whole

    return Measurements(values, spread(parsed[:, 1]), spread(parsed[:, 2]))


def _plain_numbers(cells: pl.Series, most: float) -> tuple[Floats, Bools]:
    """The numbers that polars can read, and which cells need a closer look."""
    if cells.dtype.is_numeric():
        values = cells.cast(pl.Float64).to_numpy(writable=True)
        return values, np.isinf(values)
    codes, texts = distinct(cells)
    values = texts.cast(pl.Float64, strict=False).to_numpy()
    hard = ~np.isfinite(values)
    if most >= 1000:
        hard |= texts.str.contains(EITHER_WAY).to_numpy()
    rows = np.append(hard, False)[codes] if hard.any() else np.zeros(len(codes), dtype=bool)
    return np.append(values, np.nan)[codes], rows


def _settled(digits: str, decimal: str | None, column: CellColumn) -> str:
    """1,234 or 1.234 with its thousands mark, if that is what it has, taken out."""
    if decimal is None and "," in digits:
        column.refuse(
            "numbers such as 1,234 could have a decimal comma or a thousands comma. "
            "Pass --decimal comma or --decimal point."
        )
    return digits if _MARKS[decimal or "point"] in digits else re.sub("[.,]", "", digits)
