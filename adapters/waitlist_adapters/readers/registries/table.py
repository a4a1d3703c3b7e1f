"""One of a registry's tables, read by role. Nobody can mend its cells, so a bad one is missing.

A column that is mostly bad is another matter: it is not what its name promises, and is refused.
"""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import FIELDS, Kind
from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Dates, Floats, Table, is_missing
from waitlist.domain.vocabulary import DIVISORS, is_unit, key, takes_words, word_key
from waitlist_adapters.readers.cells import CellColumn, is_text, texts_in
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.values import read_field, read_kept
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.codes import YES_NO, Codes
from waitlist_adapters.readers.registries.schema import ADDED, SIMULATED, FieldColumn, Layout
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.sources import Source

_TOO_FEW_TO_JUDGE = 4
_WITH_UNIT = re.compile(r"([^(\[]+)[(\[](.*)[)\]]")
_IN_THOUSANDS = re.compile(r"[1-9][.,' ](?!000)\d{3}")
_MARK = r"[.,'\s]"
_GROUPED = rf"^[1-9][0-9]{{0,2}}({_MARK}[0-9]{{3}})+$"

#: Counts in this range are a spreadsheet's days, or yyyymmdd. To SAS they would be after 2042,
#: or seconds into the early 1960s.
_NOT_SAS = (30_000, 1e8)
#: Earlier days are the zeros of SAS and of spreadsheets.
_FIRST_REAL_DAY = np.datetime64("1960-01-02")


def places_of(name: str, source: Source, reading: Reading, field: str = "") -> list[int]:
    """Where a source has a column: under the user's header, or its name with or without a unit.

    Given the `field` that it measures, a header such as "bilirubin (umol/L)" does as well.
    """
    declared, headers = reading.contract.header(name), list(enumerate(source.headers))
    wanted = key(name if declared is None else declared)
    exact = [at for at, header in headers if wanted and key(header) == wanted]
    if exact or declared is not None:
        return exact
    parts = ((at, found) for at, header in headers if (found := _WITH_UNIT.fullmatch(header)))
    return [at for at, it in parts if key(it[1]) == wanted or (field and role_of(it[0]) == field)]


def has_role(role: str, source: Source, layout: Layout, reading: Reading) -> bool:
    return any(places_of(name, source, reading) for name in layout.names(role)[:1])


@attrs.frozen(eq=False, kw_only=True)
class RegistryTable(Sheet):
    """Its columns have the registry's names, and can also be asked for by role."""

    layout: Layout
    kept: Sequence[str]

    @classmethod
    def load(cls, source: Source, layout: Layout, reading: Reading, *, lenient: bool) -> Self:
        """Load the columns that are read, and note the rest as ignored."""
        names = [*" ".join(layout.roles.values()).split(), *(c.name for c in layout.fields)]
        names += [SIMULATED, *(column.name for column in layout.added)]
        keepable = re.compile(f"{ADDED}.+|{layout.keepable}", re.IGNORECASE)
        kept = [n for n in reading.kept if keepable.fullmatch(reading.contract.header(n) or n)]
        measured = {c.name: c.field for c in layout.fields if c.field in DIVISORS and not c.clipped}
        found = {n: places_of(n, source, reading, measured.get(n, "")) for n in (*names, *kept)}
        if twice := [name for name, places in found.items() if len(places) > 1]:
            raise BadInput([f"{source.name}: has two columns {n}. Remove one." for n in twice])
        place = {name: places[0] for name, places in found.items() if places}
        load, headers = source.load_codes or source.load, source.headers
        cells = load(sorted(set(place.values())))
        reading.leave_out_broken(cells, lenient=lenient)
        unread = (header for at, header in enumerate(headers) if at not in cells.columns)
        reading.problems.ignored_columns += filter(None, unread)
        rows, words = reading.rows_of(cells, lenient=lenient), reading.contract.words
        columns = {
            name: CellColumn(headers[at], cells.columns[at], rows).translated(words(name))
            for name, at in place.items()
        }
        order = reading.options.date_order or reading.contract.date_order
        return cls(
            columns, rows, reading, order, layout=layout, kept=[n for n in kept if n in place]
        )

    def __contains__(self, role: str) -> bool:
        return any(name in self.columns for name in self._names(role))

    def __getitem__(self, role: str) -> CellColumn:
        return super().__getitem__(self._names(role)[0])

    def identifiers(self, role: str) -> Column:
        return _identifiers(self[role])

    def codes(self, role: str) -> Column:
        return self[role].parse(code_of, TEXT)

    def decoded(
        self, role: str, codes: Codes, dtype: np.dtype[Any] = NUMBER, *, open_ended: bool = False
    ) -> Column:
        """What each code means. One that `codes` lacks is counted or refused, and is missing.

        Where they are `open_ended`, any number is a possible code.
        """
        found: dict[str, int] = {}
        numbers = self[role].parse(
            lambda cell: found.setdefault(code_of(cell), len(found) + 1), np.dtype(int), blank=0
        )
        counts = dict(zip(found, np.bincount(numbers)[1:].tolist(), strict=True))
        unknown = {code: count for code, count in counts.items() if code not in codes}
        foreign = sum(n for code, n in unknown.items() if not (open_ended and code.isdigit()))
        if not self.rows.lenient:
            expected = " or ".join(code for code in codes if code[0].isdigit() and len(code) < 4)
            self[role].flag(np.isin(numbers, [found[c] for c in unknown]), f"is not {expected}.")
        elif not self._is_refused(role, foreign, sum(counts.values()) - foreign):
            for code, count in unknown.items():
                self.reading.problems.unknown_codes[f"{self[role].header} {code}"] += count
        return np.array([None, *map(codes.get, found)], dtype)[numbers]

    def any_yes(self, role: str) -> Bools:
        """Which rows say yes in any of a role's columns."""
        return np.any([self.decoded(name, YES_NO) == 1 for name in self._names(role)], axis=0)

    def moments(self, name: str, *, sas: bool = True) -> tuple[Dates, Floats]:
        """Days, and seconds of the day. A tenth of unreadable dates would distort any follow-up.

        A placeholder such as 9999-12-31 is missing. So is any day to come, which only the end of a
        period may rightly be.
        """
        counts = self[name].cells.head(10_000).cast(pl.String).cast(pl.Float64, strict=False)
        sas &= not _NOT_SAS[0] < (counts.quantile(0.5) or 0) < _NOT_SAS[1]
        before = self._made_missing(name)
        days, seconds = super().moments(name, sas=sas)
        self._is_refused(name, self._made_missing(name) - before, (~np.isnat(days)).sum() // 9)
        unreal = (days < _FIRST_REAL_DAY) | (days > np.datetime64(self.reading.options.today))
        self.flag(name, unreal & (name != "ends_on"), "is a placeholder.")
        return np.where(unreal, np.datetime64("NaT"), days), seconds

    def first_dates(self, *roles: str) -> Dates:
        """From the first column of these roles that has one in the row."""
        columns = (self.dates(name) for role in roles for name in self._names(role))
        return reduce(lambda days, other: np.where(np.isnat(days), other, days), columns)

    def fields(self, columns: Iterable[FieldColumn] | None = None) -> Table:
        """The fields that the layout's columns hold, in stored units, with any bounds of labs."""
        fields = Table()
        for column in self.layout.fields if columns is None else columns:
            if column.name in self:
                fields = filled(fields, Table(self._field(column)))
        return fields

    def with_own_columns(self, rows: Table) -> Table:
        """`rows` with the user's kept columns, and overruled by any fields that the user added."""
        rows = filled(self.fields(self.layout.added), rows)
        return rows.assign(**{n: read_kept(self, n) for n in self.kept})

    def _field(self, column: FieldColumn) -> dict[str, Column]:
        name, field, cells = column.name, column.field, self[column.name]
        if column.codes:
            return {field: self.decoded(name, column.codes, FIELDS[field].dtype)}
        if FIELDS[field].kind is Kind.TEXT and not takes_words(field):
            return {field: _identifiers(cells)}
        alone, before = Sheet({field: cells}, self.rows, self.reading), self._made_missing(name)
        read = read_field(alone, field, self.unit(column), column.unit)
        self._is_refused(name, self._made_missing(name) - before, (~is_missing(read[field])).sum())
        if column.clipped:
            at_limits = [read[field] == limit for limit in column.clipped]
            read[f"{field}_bound"] = np.select(at_limits, [-1, 1], np.nan)
        return read

    def unit(self, column: FieldColumn) -> str | None:
        """The unit that the user states for a column, which the contract keeps under its name."""
        reading, name = self.reading, column.name
        if unit := reading.mapping.unit(name) or reading.mapping.unit(column.field):
            reading.contract = reading.contract.amended({"units": {name: unit}})
        elif parts := _WITH_UNIT.fullmatch(self[name].header):
            unit = parts[2] if is_unit(parts[2]) or not reading.contract.header(name) else None
        return unit or reading.contract.unit(name)

    def _names(self, role: str) -> list[str]:
        """A column's own name may stand for a role."""
        return self.layout.names(role) or [role]

    def _made_missing(self, name: str) -> int:
        return self.reading.problems.made_missing[self[name].header]

    def _is_refused(self, name: str, unreadable: int, most: int | np.integer) -> bool:
        if unreadable <= max(most, _TOO_FEW_TO_JUDGE):
            return False
        self[name].refuse(
            f"{unreadable:,} cells do not hold what the registry records there. Export the column "
            f'as delivered, codes and not labels, or pass it over with {self._names(name)[0]} = "" '
            "under [columns] in a --mapping file."
        )
        return True


def code_of(cell: str) -> str:
    """A code in upper case: "8" for 8, 8.0 and Stata's "   8: Died" alike."""
    code = cell.partition(":")[0].strip()
    return (key(code) if _IN_THOUSANDS.fullmatch(code) else word_key(code)).upper()


def _identifiers(column: CellColumn) -> Column:
    """A registry numbers its records, so 1,001 is 1001 shown with a thousands mark."""
    texts = texts_in(column.cells) if is_text(column.cells) else pl.Series(dtype=pl.String)
    if (texts.str.contains(_GROUPED) & ~texts.str.ends_with(".000")).any():
        column = column.holding(column.cells.cast(pl.String).str.replace_all(_MARK, ""))
    return column.identifiers()


def filled(table: Table, fallback: Table) -> Table:
    """`table`, with what it lacks taken from the same rows of `fallback`, bounds included."""
    columns = dict(fallback.columns)
    for name, other in fallback.columns.items():
        if (value := name.removesuffix("_bound")) in table:
            own = table.completed({name: other.dtype})[name]
            columns[name] = np.where(is_missing(table[value]), other, own)
    return table.assign(**columns)


def in_date_order(tables: Sequence[RegistryTable]) -> Iterable[RegistryTable]:
    """The tables, each with its order of day and month.

    Registries write the month first. A copy saved by a spreadsheet may have it second, which its
    own dates show, or else those of the tables that came with it.
    """
    shown = {table: table.orders_shown(table.layout.dated) for table in tables}
    for table, own in shown.items():
        order = "dmy" if (own or set().union(*shown.values())) == {"dmy"} else "mdy"
        yield attrs.evolve(table, date_order=table.date_order or order)
