"""The wanted columns of one source, read by name into the domain's arrays and checked for unit."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import LABS, SI_PER_US_UNIT, Field
from waitlist.domain.table import (
    DATE,
    NUMBER,
    Bools,
    Column,
    Dates,
    Floats,
    Ints,
    Table,
    blank,
    copies,
    is_missing,
)
from waitlist.domain.vocabulary import (
    DIVISORS,
    OTHER_UNIT,
    Unreadable,
    divisor,
    is_no_value,
    quantities,
)
from waitlist_adapters.readers.cells import CellColumn, coded_text, each, is_text, texts_in
from waitlist_adapters.readers.dates import orders_shown, read_moments
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.source_rows import SourceRows

_MARKS = {"point": ".", "comma": ","}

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


@attrs.frozen(eq=False)
class Sheet:
    """A column that the source lacks reads as all missing, and so does each bad cell."""

    columns: Mapping[str, CellColumn]
    rows: SourceRows
    reading: Reading
    date_order: str | None = None
    #: The orders of day and month that other columns of the import show.
    orders_elsewhere: frozenset[str] = frozenset()
    notes: TableNotes = attrs.field(factory=TableNotes)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> CellColumn:
        if name in self.columns:
            return self.columns[name]
        return CellColumn(name, pl.Series(dtype=coded_text()).clear(len(self)), self.rows)

    @property
    def lines(self) -> Ints:
        return self.rows.lines

    @property
    def bad(self) -> Bools:
        """The rows to leave out for a fault reported so far."""
        return self.rows.bad

    def take(self, rows: Bools) -> Self:
        """Some of the rows. Their faults still count against this sheet."""
        if rows.all():
            return self
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return attrs.evolve(self, columns=columns, rows=self.rows.take(rows))

    def holding(self, **columns: CellColumn) -> Self:
        """The table with only these columns."""
        return attrs.evolve(self, columns=columns)

    def count(self, rows: Bools, reason: str) -> None:
        """Count some rows as left out, for the summary."""
        self.reading.problems.left_out[reason] += int(rows.sum())

    def relies_on(self, rows: Bools, *roles: str) -> None:
        """If some columns changed how any `rows` are read, later deliveries must have them too."""
        self.notes.required.update(roles if rows.any() else ())

    def without(self, unwanted: Bools, reason: str, *roles: str) -> Self:
        """Leave out and count rows, for what the columns of some roles say of them."""
        self.count(unwanted, reason)
        self.relies_on(unwanted, *roles)
        return self.take(~unwanted)

    def flag(self, name: str, wrong: Bools, why: str) -> None:
        """Report rows for a fault in a column."""
        self.rows.flag(self[name].header, wrong, why)

    def require(self, name: str, values: Column, rows: Bools | bool = True) -> None:
        """Report those of `rows` that lack a value which none can do without."""
        empty = is_missing(values) & rows & ~self.bad
        self.flag(name, empty, "is empty. Fill it in, or remove the row.")

    def placed(self, columns: Mapping[str, Column]) -> Table:
        """The columns as a table that says where each row came from."""
        return Table({**columns, "file": copies(self.rows.file, len(self)), "line": self.lines})

    def sound(self, columns: Mapping[str, Column], rows: Bools | bool = True) -> Table:
        """Like `placed`, with only those of `rows` in which no fault has been found."""
        return self.placed(columns).take(~self.bad & rows)

    def measurements(self, name: str, most: float = np.inf) -> tuple[Floats, Floats, Floats]:
        """Numbers as people write them, such as 1,5 or <0.2 or 174 cm, up to about `most`.

        With them come each cell's bound and the divisor for its unit, or NaN. Among a laboratory's
        results, "HEMOLYZED" and 9999999 are missing.
        """
        column, grouped, is_lab = self[name], most >= 1000, name in LABS
        values = _plain_numbers(column.cells, may_be_grouped=grouped)
        rows = np.isinf(values) | (is_lab & ((values < 0) | (values >= 9999)))

        def measurement(text: str) -> tuple[float, float, float]:
            if is_lab and is_no_value(text):
                return np.nan, np.nan, np.nan
            digits, bound, unit = quantities.measurement_parts(text)
            if unit and name not in DIVISORS:
                raise Unreadable(quantities.NOT_A_NUMBER)
            if not is_lab and not np.isnan(bound):
                raise Unreadable("is a bound, which only a lab can be. Give a plain number.")
            if grouped and re.match(quantities.EITHER_WAY, digits):
                digits = self._ungrouped(digits, column)
            return quantities.number_of(digits), bound, divisor(name, unit) if unit else np.nan

        def is_word(text: str) -> bool:
            return is_lab and not any(map(str.isdigit, text))

        parsed = column.take(rows).parse(measurement, NUMBER, blank=(np.nan,) * 3, is_word=is_word)
        bounds, divisors = blank(len(self), NUMBER), blank(len(self), NUMBER)
        values[rows], bounds[rows], divisors[rows] = parsed.T
        return values, bounds, divisors

    def numbers(self, name: str) -> Floats:
        return self.measurements(name)[0]

    def within(self, name: str, values: Floats, field: Field, *, stated: bool = True) -> Floats:
        """`values`, less those outside the field's limits. `stated` says their unit was given."""
        wrong = field.implausible(values)
        if why := _wrong_unit(values, field, stated):
            self[name].refuse(why)
        else:
            self[name].flag(wrong, f"is outside {field.limits}. Correct it, or leave it empty.")
        return np.where(wrong, np.nan, values) if wrong.any() else values

    def dates(self, name: str) -> Dates:
        return self.moments(name)[0]

    def moments(self, name: str, *, sas: bool = False) -> tuple[Dates, Floats]:
        """Days, and seconds of the day where a cell has a time."""
        if name not in self:
            return blank(len(self), DATE), blank(len(self), NUMBER)
        known = self.reading.options.today, self.date_order, self.orders_elsewhere
        return read_moments(self[name], *known, sas=sas, birth=name == "birth_date")

    def orders_shown(self, names: Iterable[str]) -> set[str]:
        """The orders of day and month that some of its columns prove."""
        written = [self[name] for name in names if is_text(self[name].cells)]
        return {order for c in written for order in orders_shown(c.cells, c.header)}

    def _ungrouped(self, digits: str, column: CellColumn) -> str:
        """1,234 or 1.234 with its thousands mark, if that is what it has, taken out."""
        if self._decimal is None and "," in digits:
            column.refuse(
                "numbers such as 1,234 could have a decimal comma or a thousands comma. "
                "Pass --decimal comma or --decimal point."
            )
        return digits if _MARKS[self._decimal or "point"] in digits else re.sub("[.,]", "", digits)

    @cached_property
    def _decimal(self) -> str | None:
        """The declared mark, or the one on which all numbers that only one can read agree."""
        texts, seen = [texts_in(c.cells) for c in self.columns.values() if is_text(c.cells)], []
        for name, mark in _MARKS.items():
            other = ".,".replace(mark, "")
            pattern = rf"^\s*-?(0[{mark}]\d+|[\d{other}]*\d[{mark}](\d\d?|\d{{4,}}))\s*$"
            seen += [name] * any(text.str.contains(pattern).any() for text in texts)
        declared = self.reading.options.decimal or self.reading.contract.decimal
        return declared or (seen[0] if len(seen) == 1 else None)


def _plain_numbers(cells: pl.Series, *, may_be_grouped: bool) -> Floats:
    """The numbers that polars can read, and infinity for each cell that needs a closer look."""

    def read(texts: pl.Series) -> pl.Series:
        values = texts.cast(pl.Float64, strict=False).fill_nan(None).fill_null(np.inf)
        unsure = texts.str.contains(quantities.EITHER_WAY) if may_be_grouped else None
        return values if unsure is None else values.set(unsure, np.inf)

    is_typed = cells.dtype.is_numeric()
    return cells.cast(pl.Float64).to_numpy(writable=True) if is_typed else each(cells, read)


def are_simulated(marks: Iterable[CellColumn]) -> bool | None:
    """Whether the columns that mark simulated rows say so of all; None if there are no rows."""
    said = {own for column in marks for own in np.unique(column.yes_no() == 1).tolist()}
    if len(said) > 1:
        raise BadInput(["Some rows are marked as simulated and some are not. Keep them apart."])
    return max(said, default=None)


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
    if field.name not in OTHER_UNIT:
        return f"{text}Check that this is the right column, and convert it if need be."
    is_lab = field.name in SI_PER_US_UNIT
    unit, units = (field.unit, "us") if is_lab and not too_high else (OTHER_UNIT[field.name], "si")
    option = f" or pass --units {units}" if is_lab else ""
    return f'{text}If they are in {unit}, rename the column "{_header(field, unit)}"{option}.'


def _header(field: Field, unit: str) -> str:
    return f"{field.name.partition('_')[0]} ({unit})"
