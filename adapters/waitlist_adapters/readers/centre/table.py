"""One of a centre's tables with its columns found, ready to be read field by field."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.contract import TableKind
from waitlist.domain.problems import Problems
from waitlist.domain.questions import Choice, Question
from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Table, is_missing
from waitlist.domain.vocabulary import YES_NO, key
from waitlist_adapters.readers.cells import CellColumn, is_text, shown
from waitlist_adapters.readers.centre.binding import Binding, said_of
from waitlist_adapters.readers.centre.headers import known_roles
from waitlist_adapters.readers.centre.kinds import KEPT, OWNERS, implied_by_name
from waitlist_adapters.readers.centre.values import TableNotes, read_field, read_kept
from waitlist_adapters.readers.dates import has_days, orders_shown, read_times
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.source_rows import SourceRows
from waitlist_adapters.readers.zones import read_offsets

_NOT_INACTIVE = YES_NO | {"active": 0.0}
#: What databases put in a date that has not come.
_NO_DATE = r"^(9999|0000|0001|1753|1900-01-01|1899-12-3|2100-12-31|(12/31|31/12)/9999|0?1/0?1/1900)"
_MAY_NOT_HAVE_COME = ("removed_on", "death_date", "transplant_date", "cancelled", "ends_on")
#: The roles whose words are translated by what a mapping says of each other.
_OF_STATUS = ("outcome", "status", "reason", "urgency")
_ORDER_IN_WORDS = {"dmy": "day first", "mdy": "month first"}


@attrs.frozen(eq=False)
class CentreTable:
    binding: Binding
    sheet: Sheet
    reading: Reading
    #: The order of day and month that the table shows, or that is declared for it.
    date_order: str | None = None
    settled: TableNotes = attrs.field(factory=TableNotes)

    @classmethod
    def of(cls, binding: Binding, reading: Reading, *, every_row: bool = False) -> Self:
        """The columns that have a role, with their words as the contract translates them."""
        rows, options = binding.table.rows, reading.options
        columns = {**binding.columns, **binding.derived}
        for role, text in implied_by_name(binding.table, binding.kind).items():
            cells = pl.repeat(text, len(binding.table), eager=True)
            columns.setdefault(role, CellColumn(role, cells, rows))
        for role, column in columns.items():
            name = role.removeprefix(KEPT)
            alike = (*_OF_STATUS, name) if role in _OF_STATUS else (name,)
            words = {word: to for one in alike for word, to in binding.rules.words(one).items()}
            column = attrs.evolve(column, role=name).translated(words)
            columns[role] = _without_placeholders(column) if role in _MAY_NOT_HAVE_COME else column
        order = options.date_order or said_of(binding.table.name, reading).date_order
        decimal = options.decimal or reading.contract.decimal
        table = cls(binding, Sheet(columns, rows, options.today, order, decimal), reading)
        own = binding.columns.values()
        if every_row or not own or not all(column.cells.has_nulls() for column in own):
            return table
        return table.take(np.any([column.filled for column in own], axis=0))

    def __contains__(self, name: str) -> bool:
        return name in self.sheet

    def __len__(self) -> int:
        return len(self.sheet)

    def has_any(self, *roles: str) -> bool:
        return any(role in self for role in roles)

    def take(self, rows: Bools) -> Self:
        return self if rows.all() else attrs.evolve(self, sheet=self.sheet.take(rows))

    def without(self, unwanted: Bools, reason: str, role: str) -> Self:
        """Leave out and count rows for what the column of a role says of them."""
        if unwanted.any():
            self.reading.problems.left_out[reason] += int(unwanted.sum())
            self.settled.required.add(role)
        return self.take(~unwanted)

    def holding(self, **columns: CellColumn) -> Self:
        """The table with only these columns."""
        return attrs.evolve(self, sheet=attrs.evolve(self.sheet, columns=columns))

    def dropping(self, *roles: str) -> Self:
        return self.holding(**{r: c for r, c in self.sheet.columns.items() if r not in roles})

    def reporting_to(self, rows: SourceRows) -> Self:
        """The table with its faults noted elsewhere, so that they cost it no rows."""
        columns = {role: attrs.evolve(c, rows=rows) for role, c in self.sheet.columns.items()}
        return attrs.evolve(self, sheet=attrs.evolve(self.sheet, columns=columns, rows=rows))

    def quietly(self) -> Self:
        """The table for reading what may be wrong: a fault loses the value and tells nobody."""
        unheard = SourceRows(Problems(), "", self.sheet.lines, lenient=True)
        return attrs.evolve(self.reporting_to(unheard), settled=TableNotes())

    def field(
        self, name: str, role: str | None = None, unit: str | None = None
    ) -> dict[str, Column]:
        """A field's column, and a lab's bounds, from the column of that name or of another role."""
        sheet, reading = self.sheet, self.reading
        if role:
            sheet = attrs.evolve(sheet, columns={**sheet.columns, name: sheet[role]})
        known = known_roles(sheet[name].header, TableKind.LISTINGS)
        unit = self.binding.rules.unit(name) or unit or next((k.unit for k in known), None)
        remembered = reading.stored.unit(name)
        if (
            reading.options.units
            and unit
            and unit == (self.binding.entry or reading.stored).unit(name)
        ):
            unit = next((k.unit for k in known), None)  # the option overrules the contract
        return read_field(sheet, name, unit, reading.options.units, remembered, self.settled)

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
        if "sex" in names and "meld_sex" in self:
            for_meld = sheet["meld_sex"].meanings("sex")
            columns["sex"] = np.where(is_missing(for_meld), columns.get("sex", for_meld), for_meld)
        if "dialysis" in names and "cvvhd" in self:  # either one counts in MELD
            columns["dialysis"] = np.fmax(columns.get("dialysis", np.nan), sheet.yes_no("cvvhd"))
        if "active" in names and "active" not in self and "inactive" in self:
            columns["active"] = 1 - self.inactive()
        return columns

    def inactive(self) -> Column:
        """From yes and no, or from a declared date or reason that only the inactive have."""
        column = self.sheet["inactive"]
        if known_roles(column.header, TableKind.STATUSES):
            return self._ticks("inactive", column.yes_no())
        return column.parse(lambda text: _NOT_INACTIVE.get(key(text), 1), NUMBER, blank=0)

    def marks_only_yes(self, name: str, *, shown_now: bool) -> bool:
        """Whether this delivery or the contract shows that a field is marked only if it holds."""
        if shown_now:
            self.settled.yes_only.add(name)
        return shown_now or name in self.binding.rules.yes_only

    def _ticks(self, role: str, values: Column) -> Column:
        """Among listings, a blank is no in a column that has only ever said yes."""
        owner = next(filter(self.__contains__, OWNERS), None)
        if self.binding.kind is not TableKind.LISTINGS or not owner or (values == 0).any():
            return values
        blank = ~self.sheet[role].filled
        ticked = (values == 1).any() and blank.any() and self.sheet[owner].cells.is_unique().all()
        is_no = self.marks_only_yes(role, shown_now=bool(ticked))
        return np.where(blank, 0.0, values) if is_no else values

    def disbelieved(self, role: str, rows: Bools, against: str, *, likely: bool = False) -> Bools:
        """Those of the `rows` in which another column contradicts this one and is believed.

        Until the contract says which counts, they are asked about. `likely` proposes this one.
        """
        believed, column = self.binding.rules.believe.get(role), self.sheet[role]
        if believed is not None or not (rows := rows & ~self.sheet.bad).any():
            return rows & (not believed)
        other, count = self.sheet[against], f"{rows.sum():,} row{'s' * int(rows.sum() > 1)}"
        choices = [
            Choice(
                f"believe {one.header!r} in {count} ({str(yes).lower()})",
                self.binding.saying(believe={role: yes}),
            )
            for one, yes in ((column, True), (other, False))
        ]

        def why(row: int) -> str:
            return (
                f"{shown(column.cells[row])} contradicts {other.header} {shown(other.cells[row])}."
            )

        question = Question("", tuple(choices), proposal=choices[0] if likely else None)
        if self.sheet.rows.flag(column.header, rows, why, question):
            self.reading.take(choices[0])
            return np.zeros(len(self), dtype=bool)
        return rows

    def kept(self) -> dict[str, Column]:
        roles = [role for role in self.sheet.columns if role.startswith(KEPT)]
        return {role.removeprefix(KEPT): read_kept(self.sheet, role) for role in roles}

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
            whole = has_days(self.sheet["time"].cells)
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
        file.fill(self.sheet.rows.file)
        return Table({**columns, "file": file, "line": self.sheet.lines})

    def sound(self, columns: Mapping[str, Column], rows: Bools | bool = True) -> Table:
        """Like `placed`, with only those of `rows` in which no fault has been found."""
        return self.placed(columns).take(~self.sheet.bad & rows)

    def orders_shown(self) -> set[str]:
        dated = [c for r, c in self.sheet.columns.items() if r.endswith(("date", "_on", "issued"))]
        return set().union(*(orders_shown(c.cells, c.header) for c in dated if is_text(c.cells)))


def _without_placeholders(column: CellColumn) -> CellColumn:
    real = ~column.cells.cast(pl.String).str.contains(_NO_DATE)
    return column.holding(pl.select(pl.when(real).then(column.cells)).to_series())


def with_date_orders(tables: Sequence[CentreTable]) -> list[CentreTable]:
    """Give a date column that shows no order that of its table, or else of its source."""
    shown_by = [table.orders_shown() for table in tables]

    def settled(table: CentreTable, own: set[str]) -> CentreTable:
        was, declared = table.binding.rules.date_order, table.sheet.date_order
        if was and len(own) == 1 and was not in own and not declared:
            table.reading.problems.refusals.append(
                f"{table.binding.table.name}: its dates are {_ORDER_IN_WORDS[min(own)]}, but "
                f"this source wrote them {_ORDER_IN_WORDS[was]} before. If that is meant, pass "
                f"--date-order {min(own)}."
            )
        of_source = set(filter(None, [table.reading.stored.date_order]))
        known = {was} if was else set().union(*shown_by) or of_source
        order = declared or (min(own) if len(own) == 1 else None)
        sheet = attrs.evolve(table.sheet, orders_elsewhere=frozenset(own or known))
        return attrs.evolve(table, sheet=sheet, date_order=order)

    return list(map(settled, tables, shown_by))
