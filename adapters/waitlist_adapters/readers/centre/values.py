"""Reading one field of a centre's table into its stored form."""

import re
from functools import partial

import numpy as np
import polars as pl

from waitlist.domain import vocabulary
from waitlist.domain.fields import FIELDS, LABS, SI_PER_US_UNIT, Field, Kind
from waitlist.domain.table import NUMBER, TEXT, Column, Floats, blank
from waitlist.domain.vocabulary import DIVISORS, GRADES, MISSING, OTHER_UNIT, YES_NO, divisor
from waitlist_adapters.readers.cells import shown, texts_in
from waitlist_adapters.readers.sheet import Sheet

_NO_UNIT = MISSING | {"0", "0.0"}  # OMOP's concept for none
_NUMBER = re.compile(r"[-+]?(0|[1-9][\d' ]*)?([.,]\d+)*(e[-+]?\d+)?(?<=\d)", re.IGNORECASE)


def read_field(
    sheet: Sheet, name: str, unit: str | None, remembered: str | None
) -> dict[str, Column]:
    """A field's column, and a lab's bounds if it has any.

    `unit` is the one stated for the column, and `remembered` the one that the source used before.
    """
    field, system = FIELDS[name], sheet.reading.options.units
    if _on_another_scale(sheet, field):
        yes_no = field.kind is Kind.YES_NO and "yes or no (1 or 0)"
        sheet[name].refuse(
            f"is not on the scale {yes_no or GRADES.get(name, field.limits)}. "
            f"Translate its values under [values.{name}] in a --mapping file."
        )
        return {name: blank(len(sheet), NUMBER)}
    if vocabulary.takes_words(name):
        return {name: sheet[name].meanings(name, field.dtype)}
    if field.kind is Kind.NUMBER:
        if system and not unit and name in SI_PER_US_UNIT:
            unit = OTHER_UNIT[name] if system == "si" else field.unit
        return _quantities(sheet, field, unit, remembered)
    return {name: sheet.dates(name) if field.kind is Kind.DATE else sheet[name].identifiers()}


def read_kept(sheet: Sheet, name: str) -> Column:
    """A user's own column: numbers if most cells are, else yes/no if all are, else text."""
    cells = sheet[name].cells
    if cells.dtype.is_numeric():
        return sheet.numbers(name)
    counts = cells.drop_nulls().alias("cell").value_counts()
    texts = [(vocabulary.tidy(str(text)), count) for text, count in counts.rows()]
    texts = [(text, count) for text, count in texts if text.lower() not in MISSING]
    numeric = sum(count for text, count in texts if _NUMBER.fullmatch(text))
    padded = any(re.fullmatch(r"0\d+", text) for text, _ in texts)  # codes such as 007
    if 2 * numeric >= sum(count for _, count in texts) and not padded:
        return sheet.numbers(name)
    words = {vocabulary.word_key(text) for text, _ in texts}
    if words <= YES_NO.keys() - {"t", "f", "n"} or words in ({"y", "n"}, {"n"}):
        return sheet[name].yes_no()
    return sheet[name].parse(str, TEXT, missing=MISSING - {"none"})


def _quantities(
    sheet: Sheet, field: Field, unit: str | None, remembered: str | None
) -> dict[str, Column]:
    """A cell's own unit comes first, then its unit column's, `unit`, and the `remembered` one."""
    name, known, units = field.name, DIVISORS.get(field.name, {}), sheet[f"{field.name}_unit"]
    usual = known.get(vocabulary.unit_key(stated)) if (stated := unit or remembered) else 1
    if usual is None:
        sheet[name].refuse(
            f"{shown(stated)} is not a known unit of {name}. Rename the column, or if it is not "
            f'{name}, put {name} = "" under [columns] in a --mapping file.'
        )
        return {name: blank(len(sheet), NUMBER)}

    own = units.parse(
        lambda text: known.get(vocabulary.unit_key(text), 0), NUMBER, missing=_NO_UNIT
    )
    values, bounds, in_cell = sheet.measurements(name, field.high * np.nanmax(own, initial=usual))
    measured = ~np.isnan(values)
    if name in OTHER_UNIT:
        sheet.relies_on(measured & (own > 0), "unit", "unit_code", f"{name}_unit")
    mixed = (measured & (own > 0) & (own != usual)).any()
    own = np.where(np.isnan(in_cell), own, in_cell)
    strange, bare = measured & (own == 0), measured & np.isnan(own)
    units.take(strange).translate(partial(divisor, name))
    if not unit and mixed:
        sheet[name].flag(bare, "has no unit, unlike other results. Give its unit.")
    if not unit and name in SI_PER_US_UNIT and bare.any():
        sheet.notes.presumed.add(name)
    divisors = np.where(strange, np.nan, np.where(own > 0, own, usual))
    _note_unit(sheet, field, divisors[measured & ~strange])
    values = values if np.all(divisors == 1) else np.round(values / divisors, 12)
    values = sheet.within(name, values, field, stated=bool(unit) or not bare.any())

    if name in LABS and f"{name}_bound" in sheet:
        beside = blank(len(sheet), NUMBER)
        beside[measured] = sheet[f"{name}_bound"].take(measured).translate(_bound, NUMBER)
        sheet.relies_on(~np.isnan(beside), "bound")
        bounds = np.where(np.isnan(bounds), beside, bounds)
    elif np.isnan(bounds).all():
        return {name: values}
    return {name: values, f"{name}_bound": np.where(np.isnan(values), np.nan, bounds)}


def _bound(text: str) -> float | None:
    return None if vocabulary.is_unknown(text) else vocabulary.bound_of(text)


def _note_unit(sheet: Sheet, field: Field, divisors: Floats) -> None:
    name = field.name
    for unit in (field.unit, OTHER_UNIT[name], *DIVISORS[name]) if name in OTHER_UNIT else ():
        count = int(np.count_nonzero(divisors == divisor(name, unit)))
        if count > sheet.notes.units.get(name, (unit, 0))[1]:
            sheet.notes.units[name] = unit, count


def _on_another_scale(sheet: Sheet, field: Field) -> bool:
    """Whether some codes show that the others, though valid here, mean something else."""
    if not (field.name in GRADES or field.name == "karnofsky" or field.kind is Kind.YES_NO):
        return False
    numbers = texts_in(sheet[field.name].cells).str.strip_chars().cast(pl.Float64, strict=False)
    codes = set(numbers.drop_nulls().drop_nans())
    if field.name == "karnofsky":
        return 0 < max(codes, default=0) <= 5  # ECOG, or a spreadsheet's 80% as 0.8
    if field.kind is Kind.YES_NO:
        return 2 in codes and 0 not in codes
    return bool(codes & {3, 4} or (codes and re.search("[01] ?- ?[34]", sheet[field.name].header)))
