"""Telling a column in the wrong unit from a few bad values."""

import numpy as np

from waitlist.domain.fields import SI_PER_US_UNIT, Field
from waitlist.domain.table import Floats
from waitlist.domain.vocabulary import DIVISORS, OTHER_UNIT
from waitlist_adapters.readers.cells import CellColumn

#: Where the median of a real waiting list lies, with much room to spare.
_USUAL_MEDIAN = {
    "bilirubin": (0.3, 20),
    "creatinine": (0.15, 15),
    "albumin": (0.8, 8),
    "weight_kg": (1, 135),
}

#: Fewer distinct values than this may be one unusual patient, not a waiting list.
_ENOUGH_TO_JUDGE = 15

#: Laboratories give bilirubin in µmol/L as whole numbers, and in mg/dL with a decimal. So whole
#: numbers are in doubt from a lower median, and fewer of them are enough.
_WHOLE_BILIRUBIN_MEDIAN, _ENOUGH_WHOLE = 10, 5


def within_limits(column: CellColumn, values: Floats, field: Field, *, stated: bool) -> Floats:
    """`values` without those that no patient could have. `stated` says their unit was given."""
    wrong = field.implausible(values)
    why = _wrong_unit(values, field, stated)
    if why:
        column.refuse(why)
    else:
        column.flag(wrong, f"is outside {field.limits}. Correct it, or leave it empty.")
    return np.where(wrong, np.nan, values) if wrong.any() else values


def _wrong_unit(values: Floats, field: Field, stated: bool) -> str | None:
    """Why the column as a whole cannot be in the unit it was read in, if it cannot."""
    measured = values > 0  # zero and below are codes for "not done", in any unit
    count = np.count_nonzero(measured)
    if not count or field.name not in DIVISORS:
        return None
    high = np.count_nonzero(values > field.high)
    low = np.count_nonzero(measured & (values < field.low))
    sample = values[np.flatnonzero(measured)[:: count // 10_000 + 1]]
    median = float(np.median(sample))
    least, most = _USUAL_MEDIAN.get(field.name, (0, np.inf))
    enough = _ENOUGH_TO_JUDGE
    if field.name == "bilirubin" and not stated and (sample % 1 == 0).all() and sample.min() > 1:
        most, enough = _WHOLE_BILIRUBIN_MEDIAN, _ENOUGH_WHOLE
    unusual = not least <= median <= most
    if (high + low and unusual) or (max(high, low) >= 3 and high + low > count / 10):
        side = f"above {field.high:g}" if high >= low else f"below {field.low:g}"
        finding = f"{max(high, low):,} of {count:,} values are {side}"
        return _advice(finding, field, too_high=bool(high >= low))
    if unusual and len(np.unique(sample)) >= enough:
        if median < least:
            return _advice(f"half of the values are below {least:g}", field, too_high=False)
        if not stated and sample.min() >= most / 7:
            finding = _advice(f"half of the values are above {most:g}", field, too_high=True)
            return f'{finding} If they are right, name the column "{_header(field, field.unit)}".'
    return None


def _advice(finding: str, field: Field, *, too_high: bool) -> str:
    text = f"{finding}, which is not plausible{f' in {field.unit}' if field.unit else ''}.\n    "
    if field.name in SI_PER_US_UNIT:
        unit, units = (OTHER_UNIT[field.name], "si") if too_high else (field.unit, "us")
        header = _header(field, unit)
        return f'{text}If they are in {unit}, rename the column "{header}" or pass --units {units}.'
    if field.name in OTHER_UNIT:
        header = _header(field, OTHER_UNIT[field.name])
        return f'{text}Name their unit in the header, like "{header}".'
    return f"{text}Check that this is the right column, and convert it if need be."


def _header(field: Field, unit: str) -> str:
    return f"{field.name.partition('_')[0]} ({unit})"
