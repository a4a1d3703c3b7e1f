"""What imports have settled about a source, so that later files and typed values are read alike."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.fields import SI_PER_US_UNIT
from waitlist.domain.table import Bools, Floats


@attrs.frozen
class TableProfile:
    """One kind of file that a source sends."""

    #: Such as "listings", "results" or "dialysis".
    kind: str
    #: The header of each column that is read, by what it holds.
    columns: Mapping[str, str]
    #: The headers of the other columns.
    ignored: tuple[str, ...] = attrs.field(default=(), converter=lambda names: tuple(names))
    #: The unit of each field whose values do not state one.
    units: Mapping[str, str] = attrs.field(factory=dict)
    date_order: str | None = None


@attrs.frozen
class SourceProfile:
    """It holds headers and translations, and nothing about a patient."""

    tables: tuple[TableProfile, ...] = ()
    #: The unit in which the source last gave each lab. A value that states none is in it.
    units: Mapping[str, str] = attrs.field(factory=dict)
    date_order: str | None = None
    decimal: str | None = None
    #: The user's mapping, as the tables of its TOML file.
    mapping: Mapping[str, Any] = attrs.field(factory=dict)

    def as_json(self) -> dict[str, Any]:
        tables = [attrs.asdict(table) | {"ignored": list(table.ignored)} for table in self.tables]
        return attrs.asdict(self) | {"tables": tables}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        tables = tuple(TableProfile(**table) for table in stored.get("tables", ()))
        return cls(**{**stored, "tables": tables})


def unit_jumps(lab: str, values: Floats, previous: Floats) -> Bools:
    """Which values are nearer to a change of unit than to any course of the patient's illness.

    Both are in stored units. A jump is a change by over half of the factor between the lab's units.
    """
    least = SI_PER_US_UNIT.get(lab, np.inf) / 2
    return (values > previous * least) | (previous > values * least)
