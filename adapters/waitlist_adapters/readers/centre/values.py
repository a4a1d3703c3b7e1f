"""Reading one field of a centre's table into its stored form."""

import re
from functools import partial

import attrs
import numpy as np
import polars as pl

from waitlist.domain import vocabulary
from waitlist.domain.fields import FIELDS, LABS, SI_PER_US_UNIT, Field, Kind
from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Floats
from waitlist.domain.vocabulary import DIVISORS, GRADES, MISSING, OTHER_UNIT, YES_NO, divisor
from waitlist_adapters.readers.cells import shown, texts_in
from waitlist_adapters.readers.sheet import Measurements, Sheet

_NO_UNIT = MISSING | {"0", "0.0"}  # OMOP's concept for none
_NUMBER = re.compile(r"[-+]?(0|[1-9][\d' ]*)?([.,]\d+)*(e[-+]?\d+)?(?<=\d)", re.IGNORECASE)


@attrs.define
class TableNotes:
    """What reading a table showed of it."""

    #: The commonest unit of each field, and how many values it has.
    units: dict[str, tuple[str, int]] = attrs.field(factory=dict)
    #: The labs whose unit nothing stated.
    presumed: set[str] = attrs.field(factory=set)
    #: The roles of the columns without which the table would have been read otherwise.
    required: set[str] = attrs.field(factory=set)
    #: The fields that the table marks only where they hold.
    yes_only: set[str] = attrs.field(factory=set)
    #: The order of day and month that it shows, or that is declared for it.
    date_order: str | None = None


def read_field(
    sheet: Sheet,
    name: str,
    unit: str | None,
    units: str | None,
    remembered: str | None = None,
    settled: TableNotes | None = None,
) -> dict[str, Column]:
    """A field's column, and a lab's bounds if it has any.

    `unit` is the one stated for the column, `units` the system that the user chose, and
    `remembered` the unit that the source used before.
    """
    field = FIELDS[name]
    if _on_another_scale(sheet, field):
        yes_no = field.kind is Kind.YES_NO and "yes or no (1 or 0)"
        sheet[name].refuse(
            f"is not on the scale {yes_no or GRADES.get(name, field.limits)}. "
            f"Translate its values under [values.{name}] in a --mapping file."
        )
        return {name: np.full(len(sheet), np.nan)}
    if vocabulary.takes_words(name):
        return {name: sheet[name].meanings(name, field.dtype)}
    if field.kind is Kind.NUMBER:
        if units and not unit and name in SI_PER_US_UNIT:
            unit = OTHER_UNIT[name] if units == "si" else field.unit
        return _quantities(sheet, field, unit, remembered, settled or TableNotes())
    if field.kind is Kind.DATE:
        return {name: sheet.dates(name, birth=name == "birth_date")}
    return {name: sheet[name].identifiers()}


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
    sheet: Sheet, field: Field, unit: str | None, remembered: str | None, settled: TableNotes
) -> dict[str, Column]:
    """A cell's own unit comes first, then its unit column's, `unit`, and the `remembered` one."""
    name, convert = field.name, partial(divisor, field.name)
    try:
        usual = convert(unit or remembered or "") if unit or remembered else 1
    except vocabulary.Unreadable:
        sheet[name].refuse(
            f"{shown(unit)} is not a known unit of {name}. Rename the column, or if it is not "
            f'{name}, put {name} = "" under [columns] in a --mapping file.'
        )
        return {name: np.full(len(sheet), np.nan)}

    known, units = DIVISORS.get(name, {}), sheet[f"{name}_unit"]
    own = np.full(1, np.nan)  # one for every row, or 0 where a row's unit is unknown
    if f"{name}_unit" in sheet:
        own = units.parse(
            lambda text: known.get(vocabulary.unit_key(text), 0), NUMBER, missing=_NO_UNIT
        )
    most = field.high * np.fmax.reduce(own, initial=usual)
    read = sheet.measurements(name, most=most, divisor=convert, results=name in LABS)
    measured = ~np.isnan(read.values)
    if name in OTHER_UNIT and (measured & (own > 0)).any():
        settled.required |= {"unit", "unit_code", f"{name}_unit"}
    mixed = (measured & (own > 0) & (own != usual)).any()
    own = own if read.divisors is None else np.where(np.isnan(read.divisors), own, read.divisors)
    if (strange := measured & (own == 0)).any():
        units.take(strange).translate(convert)
    bare = measured & np.isnan(own)
    if not unit and mixed:
        sheet[name].flag(bare, "has no unit, unlike other results. Give its unit.")
    divisors = np.where(own > 0, own, usual)
    _note_units(field, np.broadcast_to(divisors, len(sheet))[measured & ~strange], settled)
    divisors = np.where(strange, np.nan, divisors) if strange.any() else divisors
    settled.presumed |= {name} if name in SI_PER_US_UNIT and not unit and bare.any() else set()

    values = read.values if np.all(divisors == 1) else np.round(read.values / divisors, 12)
    values = sheet.within(name, values, field, stated=bool(unit) or not bare.any())
    bounds = _bounds(sheet, name, read, measured, settled)
    if bounds is None:
        return {name: values}
    if name not in LABS:
        return {name: sheet.exact(name, Measurements(values, bounds))}
    return {name: values, f"{name}_bound": np.where(np.isnan(values), np.nan, bounds)}


def _note_units(field: Field, divisors: Floats, settled: TableNotes) -> None:
    name = field.name
    if name not in OTHER_UNIT or not len(divisors):
        return
    used, counts = np.unique(divisors, return_counts=True)
    spellings = [field.unit, OTHER_UNIT[name], *DIVISORS[name]]
    unit = next(unit for unit in spellings if divisor(name, unit) == used[counts.argmax()])
    if counts.max() > settled.units.get(name, (unit, 0))[1]:
        settled.units[name] = unit, int(counts.max())


def _bounds(
    sheet: Sheet, name: str, read: Measurements, measured: Bools, settled: TableNotes
) -> Floats | None:
    if f"{name}_bound" not in sheet:
        return read.bounds
    given = np.full(len(sheet), np.nan)
    column = sheet[f"{name}_bound"].take(measured)
    given[measured] = column.translate(
        lambda t: None if vocabulary.is_unknown(t) else vocabulary.bound_of(t), NUMBER
    )
    settled.required |= set() if np.isnan(given).all() else {"bound"}
    return given if read.bounds is None else np.where(np.isnan(read.bounds), given, read.bounds)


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
