"""Reading one field of a centre's table into its stored form."""

import re
from functools import partial

import numpy as np
import polars as pl

from waitlist.domain.fields import FIELDS, LABS, SI_PER_US_UNIT, Field, Kind
from waitlist.domain.table import NUMBER, TEXT, Column, Floats
from waitlist_adapters.readers.cells import (
    MISSING,
    YES_NO,
    BadCell,
    shown,
    texts_in,
    tidy,
    word_key,
)
from waitlist_adapters.readers.centre.words import WORDS, diagnosis_of
from waitlist_adapters.readers.numbers import Measurements
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.units import divisor

GRADES = {
    "ascites": "absent, slight or moderate (0, 1 or 2)",
    "encephalopathy": "none, grade 1-2 or grade 3-4 (0, 1 or 2)",
}
_BOUNDS = {"<": -1.0, "<=": -1.0, "-1": -1.0, ">": 1.0, ">=": 1.0, "1": 1.0, "0": None, "=": None}
_NUMBER = re.compile(r"[-+]?(0|[1-9][\d' ]*)?([.,]\d+)*(e[-+]?\d+)?(?<=\d)", re.IGNORECASE)


def read_field(sheet: Sheet, name: str, unit: str | None, units: str | None) -> dict[str, Column]:
    """A field's column, and a lab's bounds if it has any.

    `unit` is the one stated for the column, and `units` the system that the user chose.
    """
    field = FIELDS[name]
    if _on_another_scale(sheet, field, unit or ""):
        sheet[name].refuse(
            f"is not on the scale {_scale(field)}. "
            f"Translate its values under [values.{name}] in a --mapping file."
        )
        return {name: np.full(len(sheet), np.nan)}
    if name in GRADES:
        return {name: sheet[name].words(WORDS[name], NUMBER, GRADES[name])}
    if field.kind is Kind.NUMBER:
        return _quantities(sheet, field, unit, units)
    if field.kind is Kind.DATE:
        return {name: sheet.dates(name, birth=name == "birth_date")}
    if name in WORDS:
        expected = f"one of {', '.join(field.levels)}" if field.levels else "yes or no"
        advice = f"{expected}. Correct it, or translate it with --mapping"
        return {name: sheet[name].words(WORDS[name], field.dtype, advice)}
    if field.kind is Kind.YES_NO:
        return {name: sheet.yes_no(name)}
    if name in ("diagnosis", "secondary_diagnosis"):
        return {name: sheet.parse(name, diagnosis_of, TEXT)}
    return {name: sheet.identifiers(name)}


def read_kept(sheet: Sheet, name: str) -> Column:
    """A user's own column: numbers if most cells are, else yes/no if all are, else text."""
    cells = sheet[name].cells
    if cells.dtype.is_numeric():
        return sheet.numbers(name)
    counts = cells.drop_nulls().alias("cell").value_counts()
    texts = [(tidy(str(text)), count) for text, count in counts.rows()]
    texts = [(text, count) for text, count in texts if text.lower() not in MISSING]
    numeric = sum(count for text, count in texts if _NUMBER.fullmatch(text))
    padded = any(re.fullmatch(r"0\d+", text) for text, _ in texts)  # codes such as 007
    if 2 * numeric >= sum(count for _, count in texts) and not padded:
        return sheet.numbers(name)
    words = {word_key(text) for text, _ in texts}
    if words <= YES_NO.keys() - {"t", "f", "n"} or words in ({"y", "n"}, {"n"}):
        return sheet.yes_no(name)
    return sheet[name].parse(str, TEXT, missing=MISSING - {"none"})


def _quantities(
    sheet: Sheet, field: Field, unit: str | None, units: str | None
) -> dict[str, Column]:
    """A cell's own unit comes first, then its unit column's, the header's and the option's."""
    name, column = field.name, sheet[field.name]
    convert = partial(divisor, name)
    try:
        usual = SI_PER_US_UNIT.get(name, 1) if units == "si" else 1
        usual = convert(unit) if unit else usual
    except BadCell:
        column.refuse(
            f"{shown(unit)} is not a known unit of {name}. Rename the column, or if it is not "
            f'{name}, put {name} = "" under [columns] in a --mapping file.'
        )
        return {name: np.full(len(sheet), np.nan)}

    divisors: Floats | float = usual
    if f"{name}_unit" in sheet:
        measured = column.cells.is_not_null().to_numpy()
        divisors = np.full(len(sheet), np.nan)
        divisors[measured] = sheet[f"{name}_unit"].take(measured).parse(convert, NUMBER)
        divisors = _fill_units(sheet, name, divisors, usual, stated=bool(unit or units))
    read = sheet.measurements(name, most=field.high * np.max(divisors, initial=0), divisor=convert)
    if read.divisors is not None:
        divisors = np.where(np.isnan(read.divisors), divisors, read.divisors)
    values = read.values if np.all(divisors == 1) else np.round(read.values / divisors, 12)

    stated = bool(unit or (units and name in LABS)) or np.ndim(divisors) > 0
    values = sheet.within(name, values, field, stated=stated)
    bounds = read.bounds
    if f"{name}_bound" in sheet:
        given = sheet[f"{name}_bound"].words(_BOUNDS, NUMBER, "< or >")
        bounds = given if bounds is None else np.where(np.isnan(bounds), given, bounds)
    if bounds is None:
        return {name: values}
    if name not in LABS:
        return {name: sheet.exact(name, Measurements(values, bounds))}
    return {name: values, f"{name}_bound": np.where(np.isnan(values), np.nan, bounds)}


def _fill_units(sheet: Sheet, name: str, divisors: Floats, usual: float, *, stated: bool) -> Floats:
    """A result with no unit among results in another unit than the usual one is in doubt."""
    absent = np.isnan(divisors)
    if not stated and (divisors[~absent] != usual).any():
        measured = sheet[name].cells.cast(pl.String).str.contains(r"\d\s*$").fill_null(False)
        doubtful = absent & measured.to_numpy() & ~sheet.bad
        sheet[name].flag(doubtful, "has no unit, unlike other results. Give its unit.")
    return np.where(absent, usual, divisors)


def _on_another_scale(sheet: Sheet, field: Field, note: str) -> bool:
    """Whether some codes show that the others, though valid here, mean something else."""
    if not (field.name in GRADES or field.name == "karnofsky" or field.kind is Kind.YES_NO):
        return False
    numbers = texts_in(sheet[field.name].cells).str.strip_chars().cast(pl.Float64, strict=False)
    codes = set(numbers.drop_nulls().drop_nans())
    if field.name == "karnofsky":
        return 0 < max(codes, default=0) <= 5  # ECOG, or a spreadsheet's 80% as 0.8
    if field.kind is Kind.YES_NO:
        return 2 in codes and 0 not in codes
    return bool(codes & {3, 4} or (codes and re.search("[01] ?- ?[34]", note)))


def _scale(field: Field) -> str:
    return (
        "yes or no (1 or 0)" if field.kind is Kind.YES_NO else GRADES.get(field.name, field.limits)
    )
