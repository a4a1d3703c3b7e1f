"""The wanted columns of one source, read by name into the domain's arrays."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.fields import Field
from waitlist.domain.table import DATE, Bools, Column, Dates, Floats, Ints, Texts, blank
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.dates import read_moments
from waitlist_adapters.readers.numbers import Measurements, decimal_mark, read_measurements
from waitlist_adapters.readers.problems import Faults
from waitlist_adapters.readers.units import within_limits


@attrs.frozen(eq=False)
class Sheet:
    """A column that the source lacks reads as all missing, and so does each bad cell."""

    columns: Mapping[str, CellColumn]
    faults: Faults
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
        return CellColumn(name, pl.Series(dtype=pl.String).clear(len(self)), self.faults)

    @property
    def lines(self) -> Ints:
        return self.faults.lines

    @property
    def bad(self) -> Bools:
        """The rows to leave out for a fault reported so far."""
        return self.faults.bad

    def take(self, rows: Bools) -> Self:
        """Some of the rows. Their faults still count against this sheet."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return attrs.evolve(self, columns=columns, faults=self.faults.take(rows))

    def flag(self, name: str, wrong: Bools, why: str) -> None:
        """Report rows for a fault in a column."""
        self.faults.flag(self[name].header, wrong, why)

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
            order=self.date_order,
            elsewhere=self.orders_elsewhere,
            origin=origin,
            birth=birth,
        )
        return days, np.full(len(self), np.nan) if seconds is None else seconds

    @cached_property
    def _decimal(self) -> str | None:
        return self.decimal or decimal_mark(column.cells for column in self.columns.values())
