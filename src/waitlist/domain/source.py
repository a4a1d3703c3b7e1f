"""What imports have settled about a source, so that later files and typed values are read alike."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.fields import SI_PER_US_UNIT
from waitlist.domain.table import Bools, Floats
from waitlist.domain.vocabulary import key, word_key


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(names)


@attrs.frozen
class TableProfile:
    """One kind of file that a source sends."""

    #: Such as "listings", "results" or "dialysis".
    kind: str
    #: The header of each column that is read, by what it holds.
    columns: Mapping[str, str]
    #: The headers of the other columns.
    ignored: tuple[str, ...] = attrs.field(default=(), converter=_names)
    #: The unit of each field whose values do not state one.
    units: Mapping[str, str] = attrs.field(factory=dict)
    date_order: str | None = None
    #: The columns without which a delivery would have been read otherwise.
    relied_on: tuple[str, ...] = attrs.field(default=(), converter=_names)
    #: What the user's mapping said of it, as the tables of a TOML file.
    mapping: Mapping[str, Any] = attrs.field(factory=dict)


@attrs.frozen
class SourceProfile:
    """It holds headers and translations, and nothing about a patient."""

    tables: tuple[TableProfile, ...] = ()
    #: The unit in which the source last gave each lab. A value that states none is in it.
    units: Mapping[str, str] = attrs.field(factory=dict)
    date_order: str | None = None
    decimal: str | None = None
    #: The user's translations of words, under "values".
    mapping: Mapping[str, Any] = attrs.field(factory=dict)
    #: The seconds ahead of UTC of the first time that a message of the source gave.
    zone: float | None = None
    #: The further columns that the user has asked to keep.
    keep: tuple[str, ...] = attrs.field(default=(), converter=_names)

    def as_json(self) -> dict[str, Any]:
        return attrs.asdict(self, value_serializer=lambda _, __, v: [*v] if type(v) is tuple else v)

    def translated(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Typed values, with the source's own words replaced as in its files."""
        words = self.mapping.get("values", {})
        return {n: words.get(key(n), {}).get(word_key(str(v)), v) for n, v in values.items()}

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
