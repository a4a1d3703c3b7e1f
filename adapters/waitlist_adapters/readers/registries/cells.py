"""The cells of a registry's table. Nobody can mend them, so a bad one becomes missing.

A column that is mostly bad is another matter: it is not what its name promises, and is refused.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Dates, Floats, Texts, is_missing
from waitlist.domain.vocabulary import Unreadable, key, word_key
from waitlist_adapters.readers.cells import is_text, short_text, texts_in
from waitlist_adapters.readers.centre.values import read_field, read_kept
from waitlist_adapters.readers.dates import orders_shown
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.registries.codes import Codes
from waitlist_adapters.readers.sheet import Sheet

_TOO_FEW_TO_JUDGE = 4
_IN_THOUSANDS = re.compile(r"[1-9][.,' ](?!000)\d{3}")
_MARK = r"[.,'\s]"
_GROUPED = rf"^[1-9][0-9]{{0,2}}({_MARK}[0-9]{{3}})+$"

#: Counts in this range are a spreadsheet's days, or yyyymmdd. To SAS they would be after 2042,
#: or seconds into the early 1960s.
_NOT_SAS_DATES = (30_000, 1e8)
#: Earlier days are the zeros of SAS and of spreadsheets.
_FIRST_REAL_DAY = np.datetime64("1960-01-02")


@attrs.frozen(eq=False)
class RegistryCells:
    sheet: Sheet
    reading: Reading
    #: The user's own choice of further columns.
    kept: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.sheet)

    def __contains__(self, name: str) -> bool:
        return name in self.sheet

    def take(self, rows: Bools) -> Self:
        return self if rows.all() else attrs.evolve(self, sheet=self.sheet.take(rows))

    def without(self, unwanted: Bools, reason: str) -> Self:
        """Leave rows out, and count them."""
        self.reading.problems.left_out[reason] += int(unwanted.sum())
        return self.take(~unwanted)

    def identifiers(self, name: str) -> Texts:
        """A registry numbers its records, so 1,001 is 1001 shown with a thousands mark."""
        column = self.sheet[name]
        texts = texts_in(column.cells) if is_text(column.cells) else pl.Series(dtype=pl.String)
        if (texts.str.contains(_GROUPED) & ~texts.str.ends_with(".000")).any():
            column = column.holding(column.cells.cast(pl.String).str.replace_all(_MARK, ""))
        return column.identifiers()

    def codes(self, name: str) -> Texts:
        """Codes in upper case: "8" for 8, 8.0 and Stata's "   8: Died" alike."""
        return self.sheet.parse(name, code_of, TEXT)

    def whole_numbers(self, name: str) -> Floats:
        before = self._made_missing(name)
        values = self.sheet.parse(name, _whole_number, NUMBER)
        self._is_refused(name, self._made_missing(name) - before, np.isfinite(values).sum())
        return values

    def decoded(
        self, name: str, table: Codes, dtype: np.dtype[Any], *, open_ended: bool = False
    ) -> Column:
        """What each code means. A code that `table` lacks is counted, and reads as missing.

        In an `open_ended` table, any number is a possible code.
        """
        found: dict[str, int] = {}
        numbers = self.sheet[name].parse(
            lambda cell: found.setdefault(code_of(cell), len(found) + 1),
            np.dtype(np.int64),
            blank=0,
        )
        counts = dict(zip(found, np.bincount(numbers)[1:].tolist(), strict=True))
        unknown = {code: count for code, count in counts.items() if code not in table}
        foreign = sum(n for code, n in unknown.items() if not (open_ended and code.isdigit()))
        if not self._is_refused(name, foreign, sum(counts.values()) - foreign):
            for code, count in unknown.items():
                self.reading.problems.unknown_codes[f"{self.sheet[name].header} {code}"] += count
        return np.array([None, *map(table.get, found)], dtype)[numbers]

    def field(
        self, name: str, field: str, unit: str | None = None, usual: str | None = None
    ) -> dict[str, Column]:
        """Read a column as a centre's `field` is read. It is in the `usual` unit, unless told."""
        alone = attrs.evolve(self.sheet, columns={field: self.sheet[name]})
        before = self._made_missing(name)
        read = read_field(alone, field, unit, self.reading.options.units, usual)
        self._is_refused(name, self._made_missing(name) - before, (~is_missing(read[field])).sum())
        return read

    def moments(self, name: str, *, ahead: bool = False) -> tuple[Dates, Floats]:
        """Days, and seconds of the day. A tenth of unreadable dates would distort any follow-up.

        A placeholder such as 9999-12-31 is missing. So is any day to come, which only the end of a
        period, being `ahead`, may rightly be.
        """
        counts = self.sheet[name].cells.head(10_000).cast(pl.String).cast(pl.Float64, strict=False)
        typical = float(np.median(counts.drop_nulls().to_numpy())) if counts.count() else 0
        origin = "spreadsheet" if _NOT_SAS_DATES[0] < typical < _NOT_SAS_DATES[1] else "sas"
        before = self._made_missing(name)
        days, seconds = self.sheet.moments(name, origin=origin)
        self._is_refused(name, self._made_missing(name) - before, (~np.isnat(days)).sum() // 9)
        unreal = (days < _FIRST_REAL_DAY) | (days > np.datetime64(self.sheet.today))
        self.sheet.flag(name, unreal & (not ahead), "is a placeholder.")
        return np.where(unreal, np.datetime64("NaT"), days), seconds

    def dates(self, name: str, *, ahead: bool = False) -> Dates:
        return self.moments(name, ahead=ahead)[0]

    def kept_columns(self) -> dict[str, Column]:
        return {name: read_kept(self.sheet, name) for name in self.kept}

    def _made_missing(self, name: str) -> int:
        return self.reading.problems.made_missing[self.sheet[name].header]

    def _is_refused(self, name: str, unreadable: int, most: int | np.integer) -> bool:
        if unreadable <= max(most, _TOO_FEW_TO_JUDGE):
            return False
        self.sheet[name].refuse(
            f"{unreadable:,} cells do not hold what the registry records there. Export the column "
            f'as delivered, codes and not labels, or pass it over with {name} = "" under '
            "[columns] in a --mapping file."
        )
        return True


def code_of(cell: str) -> str:
    code = short_text(cell).partition(":")[0].strip()
    return (key(code) if _IN_THOUSANDS.fullmatch(code) else word_key(code)).upper()


def _whole_number(cell: str) -> float:
    if not re.fullmatch(r"-?[0-9]{1,15}", code := code_of(cell)):
        raise Unreadable("is not a whole number.")
    return float(code)


def in_date_order(tables: Mapping[RegistryCells, Iterable[str]]) -> list[RegistryCells]:
    """Settle the order of day and month from each table's date columns.

    Registries write the month first. A copy saved by a spreadsheet may have it second, which its
    own dates show, or else those of the tables that came with it.
    """
    shown = {
        table: {
            order
            for name in names
            if name in table and is_text(table.sheet[name].cells)
            for order in orders_shown(table.sheet[name].cells)
        }
        for table, names in tables.items()
    }
    anywhere = set().union(*shown.values())

    def settled(table: RegistryCells) -> RegistryCells:
        order = table.sheet.date_order or (
            "dmy" if (shown[table] or anywhere) == {"dmy"} else "mdy"
        )
        return attrs.evolve(table, sheet=attrs.evolve(table.sheet, date_order=order))

    return [settled(table) for table in tables]
