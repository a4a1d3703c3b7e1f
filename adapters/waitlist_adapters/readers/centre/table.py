"""One of a centre's tables with its columns found, ready to be read field by field."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain import fields
from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Table, is_missing
from waitlist.domain.vocabulary import YES_NO, key
from waitlist_adapters.readers.cells import CellColumn, is_text
from waitlist_adapters.readers.centre.headers import Rank
from waitlist_adapters.readers.centre.survey import KEPT, OWNERS, Survey, TableKind
from waitlist_adapters.readers.centre.values import TableNotes, read_field, read_kept
from waitlist_adapters.readers.dates import orders_shown, read_times
from waitlist_adapters.readers.problems import Faults, Problems
from waitlist_adapters.readers.reading import Reading, translated
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.zones import read_offsets

_NOT_INACTIVE = YES_NO | {"active": 0.0}
#: What databases put in a date that has not come.
_NO_DATE = r"^(9999|0000|0001|1753|1900-01-01|1899-12-3|2100-12-31|(12/31|31/12)/9999|0?1/0?1/1900)"
_ORDER_IN_WORDS = {"dmy": "day first", "mdy": "month first"}


@attrs.frozen(eq=False)
class CentreTable:
    survey: Survey
    sheet: Sheet
    reading: Reading
    #: The order of day and month that the table shows, or else that is known of it.
    date_order: str | None = None
    settled: TableNotes = attrs.field(factory=TableNotes)

    @classmethod
    def of(cls, survey: Survey, reading: Reading, *, every_row: bool = False) -> Self:
        """The columns that were found, as the mapping translates them. The rest are noted."""
        faults, options, values = survey.contents.faults, reading.options, survey.mapping.values
        columns = {}
        for role, found in survey.found.items():
            words = values.get(key(role.split()[-1]), {})
            words = {**values.get("outcome", {}), **words} if role == "status" else words
            cells = translated(survey.translates.get(role, found.column).cells, words)
            if role in ("removed_on", "death_date", "transplant_date", "cancelled"):
                cells = _without_placeholders(cells)
            columns[role] = CellColumn(found.column.header, cells, faults, role.split()[-1])
        read = [found.column for found in survey.found.values()]
        unread = [column for column in survey.contents.columns if column not in read]
        reading.problems.ignored_columns += [column.header for column in unread if column.header]
        decimal = options.decimal or options.profile.decimal
        table = cls(survey, Sheet(columns, faults, options.date_order, decimal), reading)
        cells_of = [column.cells for column in columns.values()]
        if every_row or not cells_of or not all(column.has_nulls() for column in cells_of):
            return table
        return table.take(np.any([c.is_not_null().to_numpy() for c in cells_of], axis=0))

    def __contains__(self, name: str) -> bool:
        return name in self.sheet

    def __len__(self) -> int:
        return len(self.sheet)

    @property
    def relied_on(self) -> set[str]:
        """What has mattered in this table, now or at an earlier import."""
        before = self.survey.before
        return {*self.settled.relied_on, *(before.relied_on if before else ())}

    def take(self, rows: Bools) -> Self:
        return self if rows.all() else attrs.evolve(self, sheet=self.sheet.take(rows))

    def without(self, unwanted: Bools, reason: str, role: str) -> Self:
        """Leave out and count rows for what the column of a role says of them."""
        if unwanted.any():
            self.reading.problems.left_out[reason] += int(unwanted.sum())
            self.settled.relied_on.add(role)
        return self.take(~unwanted)

    def holding(self, **columns: CellColumn) -> Self:
        """The table with only these columns."""
        return attrs.evolve(self, sheet=attrs.evolve(self.sheet, columns=columns))

    def dropping(self, *roles: str) -> Self:
        return self.holding(**{r: c for r, c in self.sheet.columns.items() if r not in roles})

    def quietly(self) -> Self:
        """The table for reading what may be wrong: a fault loses the value and tells nobody."""
        unheard = Faults(Problems(), "", self.sheet.lines, lenient=True)
        columns = {r: attrs.evolve(c, faults=unheard) for r, c in self.sheet.columns.items()}
        sheet = attrs.evolve(self.sheet, columns=columns, faults=unheard)
        return attrs.evolve(self, sheet=sheet, settled=TableNotes())

    def translating(self, name: str) -> Self:
        """The table with the column `name` as the mapping translates that field."""
        words = self.survey.mapping.values.get(key(name), {})
        cells = translated(self.sheet[name].cells, words)
        column = attrs.evolve(self.sheet[name], cells=cells, role=name)
        return self.holding(**{**self.sheet.columns, name: column})

    def field(
        self, name: str, role: str | None = None, unit: str | None = None
    ) -> dict[str, Column]:
        """A field's column, and a lab's bounds, from the column of that name or of another role."""
        sheet, survey, options = self.sheet, self.survey, self.reading.options
        if role:
            sheet = attrs.evolve(sheet, columns={**sheet.columns, name: sheet[role]})
        found = survey.found.get(role or name)
        unit = survey.mapping.units.get(key(name), unit or (found.unit if found else None))
        remembered = {**options.profile.units, **(survey.before.units if survey.before else {})}
        return read_field(sheet, name, unit, options.units, remembered.get(name), self.settled)

    def fields(self, names: Iterable[str]) -> dict[str, Column]:
        """Those of the named fields that the table has."""
        names, sheet = list(names), self.sheet
        columns: dict[str, Column] = {}
        for name in filter(self.__contains__, names):
            columns |= self.field(name)
            if name in ("dialysis", "exception", "status_1"):
                columns[name] = self._ticks(name, columns[name])
        if "sex" in names and "sex" not in self and "female" in self:
            female = np.nan_to_num(sheet.yes_no("female"), nan=2).astype(int)
            columns["sex"] = np.array(["M", "F", None], dtype=TEXT)[female]
        if "dialysis" in names and "cvvhd" in self:  # either one counts in MELD
            columns["dialysis"] = np.fmax(columns.get("dialysis", np.nan), sheet.yes_no("cvvhd"))
        if "active" in names and "active" not in self and "inactive" in self:
            columns["active"] = 1 - self.inactive()
        return columns

    def inactive(self) -> Column:
        """From yes and no, or from a date, reason or status that only the inactive have."""
        column = self.sheet["inactive"]
        found, listed = self.survey.found["inactive"], self.survey.kind is TableKind.LISTINGS
        if found.column.mostly("yes_no") or found.rank < Rank.OWN or not listed:
            return self._ticks("inactive", column.yes_no())
        return column.parse(lambda text: _NOT_INACTIVE.get(key(text), 1), NUMBER, blank=0)

    def _ticks(self, role: str, values: Column) -> Column:
        """Among listings, a blank is no in a column that has only ever said yes."""
        owner = next(filter(self.__contains__, OWNERS), None)
        if self.survey.kind is not TableKind.LISTINGS or not owner or (values == 0).any():
            return values
        blank = self.sheet[role].cells.is_null().to_numpy()
        if (values == 1).any() and blank.any() and self.sheet[owner].cells.is_unique().all():
            self.settled.relied_on.add(f"{role}_ticked")
        return np.where(blank, 0.0, values) if f"{role}_ticked" in self.relied_on else values

    def kept(self) -> dict[str, Column]:
        names = [name for name in kept_names(self.reading) if KEPT + name in self]
        return {name: read_kept(self.sheet, KEPT + name) for name in names}

    def owner(self) -> dict[str, Column]:
        """Whose each row is: its listing's, or else its patient's. Else it is numbered."""
        owner: dict[str, Column] = {}
        for name in filter(self.__contains__, OWNERS):
            owner[name] = self.sheet.identifiers(name)
            if not is_missing(owner[name]).any():
                return owner
        if not owner:
            return {"listing_id": np.arange(1, len(self) + 1).astype(str).astype(TEXT)}
        unnamed = np.logical_and.reduce([is_missing(column) for column in owner.values()])
        self.require(next(iter(owner)), next(iter(owner.values())), unnamed)
        return owner

    def moments(self, role: str = "date") -> dict[str, Column]:
        """`date`, and `second` and `OFFSET` if any row has a time of day or its zone."""
        days, seconds = self.sheet.moments(role)
        clock = "time" if "time" in self and role == "date" else role
        if clock == "time":
            whole = self.survey["time"].year > 1900
            times = self.sheet.moments("time")[1] if whole else read_times(self.sheet["time"])
            seconds = np.where(times > 0, times, seconds)
        if np.isnan(seconds).all():
            return {"date": days}
        return {"date": days, "second": seconds, OFFSET: read_offsets(self.sheet[clock])}

    def require(self, name: str, values: Column, rows: Bools | bool = True) -> None:
        """Report those of `rows` that lack a value which none can do without."""
        empty = is_missing(values) & rows & ~self.sheet.bad
        self.sheet.flag(name, empty, "is empty. Fill it in, or remove the row.")

    def placed(self, columns: Mapping[str, Column]) -> Table:
        """The columns as a table that says where each row came from."""
        file = np.empty(len(self), dtype=TEXT)
        file.fill(self.sheet.faults.file)
        return Table({**columns, "file": file, "line": self.sheet.lines})

    def sound(self, columns: Mapping[str, Column], rows: Bools | bool = True) -> Table:
        """Like `placed`, with only those of `rows` in which no fault has been found."""
        return self.placed(columns).take(~self.sheet.bad & rows)

    def orders_shown(self) -> set[str]:
        dated = [self.sheet[r] for r, found in self.survey.found.items() if found.column.has_dates]
        return set().union(*(orders_shown(c.cells, c.header) for c in dated if is_text(c.cells)))


def _without_placeholders(cells: pl.Series) -> pl.Series:
    return pl.select(pl.when(~cells.cast(pl.String).str.contains(_NO_DATE)).then(cells)).to_series()


def kept_names(reading: Reading) -> list[str]:
    """The columns to keep that are not stored anyway."""
    built_in = {*fields.FIELDS, *fields.PERSONAL_FIELDS}
    return [name for name in dict.fromkeys(reading.options.keep) if name not in built_in]


def with_date_orders(tables: Sequence[CentreTable]) -> list[CentreTable]:
    """Give a date column that shows no order that of its table, or else of its source."""
    shown = [table.orders_shown() for table in tables]

    def settled(table: CentreTable, own: set[str]) -> CentreTable:
        options, before = table.reading.options, table.survey.before
        was = before.date_order if before else None
        if was and len(own) == 1 and was not in own and not options.date_order:
            table.reading.problems.refusals.append(
                f"{table.survey.contents.name}: its dates are {_ORDER_IN_WORDS[min(own)]}, but "
                f"this source wrote them {_ORDER_IN_WORDS[was]} before. If that is meant, pass "
                f"--date-order {min(own)}."
            )
        known = (
            {was} if was else set().union(*shown) or set(filter(None, [options.profile.date_order]))
        )
        order = options.date_order or (min(own) if len(own) == 1 else None)
        sheet = attrs.evolve(table.sheet, orders_elsewhere=frozenset(own or known))
        return attrs.evolve(table, sheet=sheet, date_order=order)

    return list(map(settled, tables, shown))
