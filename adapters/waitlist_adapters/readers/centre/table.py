"""One of a centre's tables with its columns found, ready to be read field by field."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import attrs
import numpy as np
import polars as pl

from waitlist.domain.contract import TableKind
from waitlist.domain.moments import SECONDS_PER_DAY
from waitlist.domain.questions import Question
from waitlist.domain.table import NUMBER, TEXT, Bools, Column, Table, copies, is_missing
from waitlist.domain.vocabulary import YES_NO, key
from waitlist_adapters.readers.cells import CellColumn, shown
from waitlist_adapters.readers.centre.binding import Binding, said_of
from waitlist_adapters.readers.centre.headers import known_roles
from waitlist_adapters.readers.centre.kinds import END_DATES, KEPT, OWNERS, implied_by_name
from waitlist_adapters.readers.centre.values import read_field, read_kept
from waitlist_adapters.readers.dates import has_days, second_of_day
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.sheet import Sheet, TableNotes
from waitlist_adapters.readers.source_rows import SourceRows
from waitlist_adapters.readers.zones import read_offsets

_NOT_INACTIVE = YES_NO | {"active": 0.0}
_IS_DCD = {"dcd": 1.0, "dcddonor": 1.0, "dbd": 0.0, "dbddonor": 0.0}
#: What databases put in a date that has not come.
_NO_DATE = r"^(9999|0000|0001|1753|1900-01-01|1899-12-3|2100-12-31|(12/31|31/12)/9999|0?1/0?1/1900)"
#: The roles whose words are translated by what a mapping says of each other.
_OF_STATUS = ("outcome", "status", "reason", "urgency")
_DATED_ROLE = re.compile("(date|_on|issued)$")
_ORDER_IN_WORDS = {"dmy": "day first", "mdy": "month first"}


@attrs.frozen(eq=False, kw_only=True)
class CentreTable(Sheet):
    """The columns that have a role, with their words as the contract translates them."""

    binding: Binding

    def has_any(self, *roles: str) -> bool:
        return not self.columns.keys().isdisjoint(roles)

    def first_of(self, *roles: str) -> str:
        """The first of some roles that the table has, or else the last."""
        return next(filter(self.__contains__, roles), roles[-1])

    def placed(self, columns: Mapping[str, Column]) -> Table:
        """Dated rows also have the table's name in the contract."""
        name = copies(self.binding.key, len(self))
        return super().placed({**columns, "table": name} if "date" in columns else columns)

    def dropping(self, *roles: str) -> Self:
        return self.holding(**{r: c for r, c in self.columns.items() if r not in roles})

    def reporting_to(self, rows: SourceRows) -> Self:
        """The table with its faults noted elsewhere, so that they cost it no rows."""
        columns = {role: attrs.evolve(c, rows=rows) for role, c in self.columns.items()}
        return attrs.evolve(self, columns=columns, rows=rows)

    def quietly(self) -> Self:
        """The table for reading what may be wrong: a fault loses the value and tells nobody."""
        return attrs.evolve(self.reporting_to(self.rows.quietly()), notes=TableNotes())

    def field(
        self, name: str, role: str | None = None, unit: str | None = None
    ) -> dict[str, Column]:
        """A field's column, and a lab's bounds, from the column of that name or of another role."""
        table = self.holding(**{**self.columns, name: self[role]}) if role else self
        stored, system = self.reading.stored, self.reading.options.units
        stated = next((k.unit for k in known_roles(table[name].header, TableKind.LISTINGS)), None)
        unit = self.binding.rules.unit(name) or unit or stated
        if system and unit == (self.binding.entry or stored).unit(name):
            unit = stated  # the option overrules the contract
        return read_field(table, name, unit, stored.unit(name))

    def fields(self, names: Iterable[str]) -> dict[str, Column]:
        """Those of the named fields that the table has, under their own roles or others."""
        names, columns = list(names), dict[str, Column]()
        for name in filter(self.__contains__, names):
            columns |= self.field(name)
            if name in ("dialysis", "exception", "status_1"):
                columns[name] = self._ticks(name, columns[name])
        if "sex" in names and "sex" not in self and "female" in self:
            female = np.nan_to_num(self["female"].yes_no(), nan=2).astype(int)
            columns["sex"] = np.array(["M", "F", None], dtype=TEXT)[female]
        if "sex" in names and "meld_sex" in self:
            for_meld = self["meld_sex"].meanings("sex")
            columns["sex"] = np.where(is_missing(for_meld), columns.get("sex", for_meld), for_meld)
        if "dialysis" in names and "cvvhd" in self:  # either one counts in MELD
            columns["dialysis"] = np.fmax(columns.get("dialysis", np.nan), self["cvvhd"].yes_no())
        if "dcd" in names and "dcd" not in self and "donor_type" in self:
            kinds = self.quietly()["donor_type"].parse(lambda text: _IS_DCD.get(key(text)), NUMBER)
            columns |= {} if np.isnan(kinds).all() else {"dcd": kinds}
        if "active" in names and "active" not in self and "inactive" in self:
            columns["active"] = 1 - self.inactive()
        return columns

    def kept(self) -> dict[str, Column]:
        roles = [role for role in self.columns if role.startswith(KEPT)]
        return {role.removeprefix(KEPT): read_kept(self, role) for role in roles}

    def inactive(self) -> Column:
        """From yes and no, or from a declared date or reason that only the inactive have."""
        column = self["inactive"]
        if known_roles(column.header, TableKind.STATUSES):
            return self._ticks("inactive", column.yes_no())
        return column.parse(lambda text: _NOT_INACTIVE.get(key(text), 1), NUMBER, blank=0)

    def marks_only_yes(self, name: str, shown_in: Bools) -> bool:
        """Whether some rows, or the contract, show that a field is marked only where it holds."""
        self.notes.yes_only.update([name] if shown_in.any() else ())
        return name in (*self.notes.yes_only, *self.binding.rules.yes_only)

    def _ticks(self, role: str, values: Column) -> Column:
        """Among listings, a blank is no in a column that has only ever said yes."""
        listed = self.binding.kind is TableKind.LISTINGS and self.has_any(*OWNERS)
        if not listed or (values == 0).any():
            return values
        blank = ~self[role].filled
        ticked = (values == 1).any() and self[self.first_of(*OWNERS)].cells.is_unique().all()
        return np.where(blank & self.marks_only_yes(role, blank & ticked), 0.0, values)

    def disbelieved(self, role: str, rows: Bools, against: str, *, likely: bool = False) -> Bools:
        """Those of the `rows` in which another column contradicts this one and is believed.

        Until the contract says which counts, they are asked about. `likely` proposes this one.
        """
        believed, own, other = self.binding.rules.believe.get(role), self[role], self[against]
        if believed is not None or not (rows := rows & ~self.bad).any():
            return rows & (not believed)
        count = f"{rows.sum():,} row{'s' * int(rows.sum() > 1)}"
        choices = (
            self.binding.choice(f"believe {own.header!r} in {count} (true)", believe={role: True}),
            self.binding.choice(f"believe {other.header!r} (false)", believe={role: False}),
        )

        def why(row: int) -> str:
            return f"{shown(own.cells[row])} contradicts {other.header} {shown(other.cells[row])}."

        question = Question("", choices, proposal=choices[0] if likely else None)
        if accepted := self.rows.flag(own.header, rows, why, question):
            self.reading.take(choices[0])
        return rows & (not accepted)

    def owner(self) -> dict[str, Column]:
        """Whose each row is: its listing's, or else its patient's. Else it is numbered."""
        owner: dict[str, Column] = {}
        for name in filter(self.__contains__, OWNERS):
            owner[name] = self[name].identifiers()
            if not is_missing(owner[name]).any():
                return owner
        if not owner:
            return {"listing_id": np.arange(1, len(self) + 1).astype(str).astype(TEXT)}
        self.require(*next(iter(owner.items())), ~Table(owner).filled(owner))
        return owner

    def when(self, role: str = "date") -> dict[str, Column]:
        """`date`, and `second` and `OFFSET` if any row has a time of day or its zone."""
        days, seconds = self.moments(role)
        clock = "time" if "time" in self and role == "date" else role
        if clock == "time":
            whole = has_days(self["time"].cells)
            times = self.moments("time")[1] if whole else self["time"].parse(second_of_day, NUMBER)
            seconds = np.where(times > 0, times, seconds)
        if np.isnan(seconds).all():
            return {"date": days}
        return {"date": days, "second": seconds, OFFSET: read_offsets(self[clock])}


def seconds_of(days: Column, seconds: Column | None = None) -> Column:
    """The seconds since 1970, at the start of the day where there is no time."""
    whole = np.where(np.isnat(days), np.nan, days.astype(np.int64) * float(SECONDS_PER_DAY))
    return whole if seconds is None else whole + np.nan_to_num(seconds)


def tables_of(
    bindings: Sequence[Binding], reading: Reading, *, every_row: bool = False
) -> list[CentreTable]:
    """A delivery's tables. A date that shows no order has that of its table, or of its source."""
    tables = [_table_of(binding, reading, every_row) for binding in bindings]
    shown_by = {t: t.orders_shown(filter(_DATED_ROLE.search, t.columns)) for t in tables}
    of_source = set().union(*shown_by.values()) or set(filter(None, [reading.stored.date_order]))
    for at, (table, own) in enumerate(shown_by.items()):
        was, now = table.binding.rules.date_order, min(own) if len(own) == 1 else None
        if was and now and was != now and not table.date_order:
            reading.problems.refusals.append(
                f"{table.rows.file}: its dates are {_ORDER_IN_WORDS[now]}, but this source wrote "
                f"them {_ORDER_IN_WORDS[was]} before. If that is meant, pass --date-order {now}."
            )
        table.notes.date_order = table.date_order or now
        known = own or ({was} if was else of_source)
        tables[at] = attrs.evolve(table, orders_elsewhere=frozenset(known))
    return tables


def _table_of(binding: Binding, reading: Reading, every_row: bool) -> CentreTable:
    rows, columns = binding.table.rows, dict[str, CellColumn](binding.columns)
    for role, text in implied_by_name(binding.table, binding.kind).items():
        cells = pl.repeat(text, len(binding.table), eager=True)
        columns.setdefault(role, CellColumn(role, cells, rows))
    for role, column in columns.items():
        name = role.removeprefix(KEPT)
        alike = (*_OF_STATUS, name) if role in _OF_STATUS else (name,)
        words = {word: to for one in alike for word, to in binding.rules.words(one).items()}
        columns[role] = column = attrs.evolve(column, role=name).translated(words)
        if role in (*END_DATES, "cancelled", "ends_on", "last_seen_on", "graft_failed_on"):
            real = ~column.cells.cast(pl.String).str.contains(_NO_DATE)
            columns[role] = column.holding(pl.select(pl.when(real).then(column.cells)).to_series())
    order = reading.options.date_order or said_of(binding.table, reading).date_order
    table = CentreTable(columns, rows, reading, order, binding=binding)
    own = binding.columns.values()
    if every_row or not own or not all(column.cells.has_nulls() for column in own):
        return table
    return table.take(np.any([column.filled for column in own], axis=0))
