"""The wanted columns of one source, read by name into the domain's arrays and checked for unit."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.fields import SI_PER_US_UNIT, Field
from waitlist.domain.table import DATE, Bools, Column, Dates, Floats, Ints, Texts, blank
from waitlist.domain.vocabulary import DIVISORS, OTHER_UNIT
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.dates import read_moments
from waitlist_adapters.readers.numbers import Measurements, decimal_mark, read_measurements
from waitlist_adapters.readers.source_rows import SourceRows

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


@attrs.frozen(eq=False)
class Sheet:
    """A column that the source lacks reads as all missing, and so does each bad cell."""

    columns: Mapping[str, CellColumn]
    rows: SourceRows
    today: date
    date_order: str | None = None
    decimal: str | None = None
    #: The orders of day and month that other columns of the import show.
    orders_elsewhere: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> CellColumn:
        if name in self:
            return self.columns[name]
        return CellColumn(name, pl.Series(dtype=pl.String).clear(len(self)), self.rows)

    @property
    def lines(self) -> Ints:
        return self.rows.lines

    @property
    def bad(self) -> Bools:
        """The rows to leave out for a fault reported so far."""
        return self.rows.bad

    def take(self, rows: Bools) -> Self:
        """Some of the rows. Their faults still count against this sheet."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return attrs.evolve(self, columns=columns, rows=self.rows.take(rows))

    def flag(self, name: str, wrong: Bools, why: str) -> None:
        """Report rows for a fault in a column."""
        self.rows.flag(self[name].header, wrong, why)

    def parse(self, name: str, function: Callable[[str], Any], dtype: np.dtype[Any]) -> Column:
        """Apply `function`, which may raise `Unreadable`, once to each distinct cell."""
        return self[name].parse(function, dtype)

    def text(self, name: str) -> Texts:
        return self[name].text()

    def identifiers(self, name: str) -> Texts:
        return self[name].identifiers()

    def yes_no(self, name: str) -> Floats:
        return self[name].yes_no()

    def measurements(
        self,
        name: str,
        *,
        most: float = np.inf,
        divisor: Callable[[str], float] | None = None,
        results: bool = False,
    ) -> Measurements:
        """Numbers up to about `most`, with their bounds, and their units given a `divisor`."""
        return read_measurements(
            self[name], lambda: self._decimal, most=most, divisor=divisor, results=results
        )

    def numbers(self, name: str) -> Floats:
        return self.exact(name, self.measurements(name))

    def exact(self, name: str, read: Measurements) -> Floats:
        """The values of something other than a lab, which may not be bounds."""
        if read.bounds is None:
            return read.values
        bounded = ~np.isnan(read.bounds)
        self[name].flag(bounded, "is a bound, which only a lab can be. Give a plain number.")
        return np.where(bounded, np.nan, read.values)

    def within(self, name: str, values: Floats, field: Field, *, stated: bool = True) -> Floats:
        """`values`, less those outside the field's limits. Refuses a column in the wrong unit."""
        return within_limits(self[name], values, field, stated=stated)

    def dates(self, name: str, *, origin: str = "spreadsheet", birth: bool = False) -> Dates:
        return self.moments(name, origin=origin, birth=birth)[0]

    def moments(
        self, name: str, *, origin: str = "spreadsheet", birth: bool = False
    ) -> tuple[Dates, Floats]:
        """Days, and seconds of the day where a cell has a time."""
        if name not in self:
            return blank(len(self), DATE), np.full(len(self), np.nan)
        days, seconds = read_moments(
            self[name],
            today=self.today,
            order=self.date_order,
            elsewhere=self.orders_elsewhere,
            origin=origin,
            birth=birth,
        )
        return days, np.full(len(self), np.nan) if seconds is None else seconds

    @cached_property
    def _decimal(self) -> str | None:
        return self.decimal or decimal_mark(column.cells for column in self.columns.values())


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
