"""One of a centre's tables with its columns found, ready to be read field by field."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Self

import attrs
import numpy as np

from waitlist.domain import fields
from waitlist.domain.table import TEXT, Bools, Column, Table, is_missing
from waitlist_adapters.readers.cells import is_text, key
from waitlist_adapters.readers.centre.headers import COLUMNS, find_columns
from waitlist_adapters.readers.centre.synonyms import words_of
from waitlist_adapters.readers.centre.values import read_field, read_kept
from waitlist_adapters.readers.dates import orders_shown, read_times
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.rows import OFFSET
from waitlist_adapters.readers.sheet import Sheet
from waitlist_adapters.readers.sources import Source
from waitlist_adapters.readers.zones import read_offsets

_DATES = ("listed_on", "removed_on", "birth_date", "date", "death_date", "transplant_date")

#: Without these fields nobody has dialysis and everybody still waits, so a column that may hold
#: one is not ignored. Each has the words that suggest it, and its meaning.
_NO_IF_ABSENT = {
    "dialysis": (r".*(dialy[sz]|cvvh)|c?rrt$", "dialysis in the week before the labs"),
    "outcome": (r"died|dea(d|th)|deceased|remov|outcome|transplanted|left$", "how listings ended"),
}
_OUTCOME_COLUMNS = {"outcome", "removed_on", "death_date", "transplant_date"}

#: Marks a kept column in a sheet, where its name could be that of a helper such as "value".
_KEPT = "kept "


@attrs.frozen(eq=False)
class CentreTable:
    sheet: Sheet
    units: Mapping[str, str | None]
    reading: Reading

    @classmethod
    def load(cls, source: Source, wanted: Sequence[str], reading: Reading) -> Self:
        """Load the wanted fields and the kept columns, and note the rest as ignored."""
        _check_mapping(reading)
        found = find_columns(source, reading)
        chosen = {name: found[name] for name in wanted if name in found}
        for name in kept_names(reading):
            own = key(reading.mapping.header_for(name))
            places = [(at, None) for at, header in enumerate(source.headers) if key(header) == own]
            chosen |= {_KEPT + name: [*places]} if places else {}
        for name, ties in chosen.items():
            if len(ties) > 1:
                both = " and ".join(repr(source.headers[at]) for at, _ in ties[:2])
                reading.problems.refusals.append(
                    f"{source.name}: the columns {both} both look like {name.removeprefix(_KEPT)}. "
                    "Remove or rename one."
                )
        positions = {name: ties[0][0] for name, ties in chosen.items()}
        ignored = [h for at, h in enumerate(source.headers) if h and at not in positions.values()]
        reading.problems.ignored_columns += ignored
        if "dialysis" not in found:
            _refuse_disguised("dialysis", source, ignored, reading)
        if "outcome" in wanted and not found.keys() & _OUTCOME_COLUMNS:
            _refuse_disguised("outcome", source, ignored, reading)
        units = {name: ties[0][1] for name, ties in chosen.items()}
        return cls(reading.load(source, positions), units, reading)

    def __contains__(self, name: str) -> bool:
        return name in self.sheet

    def take(self, rows: Bools) -> Self:
        return attrs.evolve(self, sheet=self.sheet.take(rows))

    def without_empty_rows(self) -> Self:
        cells = [column.cells for column in self.sheet.columns.values()]
        if not all(column.has_nulls() for column in cells):
            return self
        return self.take(np.any([column.is_not_null().to_numpy() for column in cells], axis=0))

    def fields(self, names: Iterable[str]) -> dict[str, Column]:
        """Those of the named fields that the table has."""
        names = list(names)
        columns: dict[str, Column] = {}
        for name in filter(self.__contains__, names):
            unit = self.reading.mapping.units.get(key(name), self.units.get(name))
            columns |= read_field(self.sheet, name, unit, self.reading.options.units)
        if "sex" in names and "sex" not in self and "female" in self:
            female = np.nan_to_num(self.sheet.yes_no("female"), nan=2).astype(int)
            columns["sex"] = np.array(["M", "F", None], dtype=TEXT)[female]
        if "dialysis" in names and "cvvhd" in self:  # either one counts in MELD
            columns["dialysis"] = np.fmax(
                columns.get("dialysis", np.nan), self.sheet.yes_no("cvvhd")
            )
        return columns

    def kept(self) -> dict[str, Column]:
        names = [name for name in kept_names(self.reading) if _KEPT + name in self]
        return {name: read_kept(self.sheet, _KEPT + name) for name in names}

    def moments(self) -> dict[str, Column]:
        """`date`, and `second` and `OFFSET` if any row has a time of day or its zone."""
        days, seconds = self.sheet.moments("date")
        if "time" in self:
            times = read_times(self.sheet["time"])
            seconds = np.where(times > 0, times, seconds)
        if np.isnan(seconds).all():
            return {"date": days}
        offsets = read_offsets(self.sheet["time" if "time" in self else "date"])
        return {"date": days, "second": seconds, OFFSET: offsets}

    def require(self, name: str, values: Column, rows: Bools | bool = True) -> None:
        """Report those of `rows` that lack a value which none can do without."""
        empty = is_missing(values) & rows & ~self.sheet.bad
        self.sheet.flag(name, empty, "is empty. Fill it in, or remove the row.")

    def placed(self, columns: Mapping[str, Column]) -> Table:
        """The columns as a table that says where each row came from."""
        file = np.empty(len(self.sheet), dtype=TEXT)
        file.fill(self.sheet.faults.file)
        return Table({**columns, "file": file, "line": self.sheet.lines})

    def orders_shown(self) -> set[str]:
        columns = [self.sheet[name] for name in _DATES if name in self]
        texts = [column for column in columns if is_text(column.cells)]
        return set().union(*(orders_shown(column.cells, column.header) for column in texts))


def kept_names(reading: Reading) -> list[str]:
    """The columns to keep that are not stored anyway."""
    return [name for name in dict.fromkeys(reading.options.keep) if name not in fields.FIELDS]


def share_date_order(tables: Sequence[CentreTable]) -> list[CentreTable]:
    """Let a date column that shows no order take its table's, or else the import's."""

    @cache
    def elsewhere(table: CentreTable) -> set[str]:
        return table.orders_shown() or set().union(*(other.orders_shown() for other in tables))

    return [
        attrs.evolve(t, sheet=attrs.evolve(t.sheet, orders_elsewhere=partial(elsewhere, t)))
        for t in tables
    ]


def _refuse_disguised(name: str, source: Source, ignored: list[str], reading: Reading) -> None:
    hint, meaning = _NO_IF_ABSENT[name]
    reading.problems.refusals += [
        f'{source.name}, {header}: if this is {meaning}, rename it "{name}". '
        f'If not, put {name} = "" under [columns] in a --mapping file.'
        for header in ignored
        if reading.mapping.header_for(name) and any(re.match(hint, w) for w in words_of(header))
    ]


def _check_mapping(reading: Reading) -> None:
    mapping, known = reading.mapping, set(map(key, [*COLUMNS, *kept_names(reading)]))
    reading.problems.refusals += [
        f"{mapping.file}: {name!r} is not a field, nor a column named by --keep. Correct it."
        for name in [*mapping.columns, *mapping.units, *mapping.values]
        if name not in known
    ]
