"""A user's TOML file that names columns, states units and translates values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import attrs

from waitlist.domain.errors import BadInput
from waitlist_adapters.readers.cells import key, word_key
from waitlist_adapters.readers.text import read_toml


@attrs.frozen
class ColumnMapping:
    """Each table of the file, by the `key` of a field or of a registry's column name."""

    file: str = ""
    columns: Mapping[str, str] = attrs.field(factory=dict)
    units: Mapping[str, str] = attrs.field(factory=dict)
    #: For each field, the `word_key` of a cell and the text to read in its place.
    values: Mapping[str, Mapping[str, str]] = attrs.field(factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        document = read_toml(path)
        unknown = document.keys() - {"columns", "units", "values"}
        if unknown:
            expected = "[columns], [units] and [values.FIELD]"
            raise BadInput([f"{path.name}: {min(unknown)!r} is not one of {expected}."])

        def table(given: object, title: str) -> dict[str, str]:
            if isinstance(given, dict) and all(isinstance(v, str | int) for v in given.values()):
                return {name: str(value) for name, value in given.items()}
            raise BadInput([f'{path.name}: [{title}] must hold lines such as name = "text".'])

        values = document.get("values", {})
        values = values if isinstance(values, dict) else {"FIELD": values}
        return cls(
            path.name,
            {key(n): header for n, header in table(document.get("columns", {}), "columns").items()},
            {key(n): unit for n, unit in table(document.get("units", {}), "units").items()},
            {
                key(name): {word_key(w): to for w, to in table(words, f"values.{name}").items()}
                for name, words in values.items()
            },
        )

    def header_for(self, name: str) -> str:
        """The user's header for a column, or else its own name. "" means not to read it."""
        return self.columns.get(key(name), name)
