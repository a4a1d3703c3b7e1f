"""A user's TOML file that names columns, states units and translates values."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import attrs

from waitlist.domain.errors import BadInput
from waitlist.domain.vocabulary import key, word_key
from waitlist_adapters.readers.files import read_toml

#: What a drafted mapping has wherever the user must decide.
UNDECIDED = "???"


@attrs.frozen
class ColumnMapping:
    """Each table of the file, by the `key` of a field or of a registry's column name."""

    file: str = ""
    columns: Mapping[str, str] = attrs.field(factory=dict)
    units: Mapping[str, str] = attrs.field(factory=dict)
    #: For each field, the `word_key` of a cell and the text to read in its place.
    values: Mapping[str, Mapping[str, str]] = attrs.field(factory=dict)
    #: Headers that the user vouches change no score.
    ignore: tuple[str, ...] = ()
    #: What kind of table a file is, or "skip".
    kind: str | None = None
    #: What holds only for the files whose names match each pattern.
    files: Mapping[str, "ColumnMapping"] = attrs.field(factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.of(read_toml(path), path.name)

    @classmethod
    def of(cls, document: Mapping[str, Any], file: str) -> Self:
        """From the tables of a TOML file, or from what `as_document` gave."""
        if unknown := document.keys() - {"columns", "units", "values", "ignore", "kind", "files"}:
            expected = '[columns], [units], [values.FIELD], [files."NAME"], ignore and kind'
            raise BadInput([f"{file}: {min(unknown)!r} is not one of {expected}."])

        def lines(given: object, title: str) -> dict[str, str]:
            if not (
                isinstance(given, dict) and all(isinstance(v, str | int) for v in given.values())
            ):
                raise BadInput([f'{file}: [{title}] must hold lines such as name = "text".'])
            if open_lines := [name for name, value in given.items() if value == UNDECIDED]:
                raise BadInput([f"{file}: replace {UNDECIDED} for {n!r}." for n in open_lines])
            return {name: str(value) for name, value in given.items()}

        def tables(title: str) -> dict[str, Any]:
            given = document.get(title, {})
            if isinstance(given, dict) and all(isinstance(v, dict) for v in given.values()):
                return given
            raise BadInput([f'{file}: [{title}] must hold tables such as [{title}."name"].'])

        ignore, kind = document.get("ignore", []), document.get("kind")
        ignore = ignore if isinstance(ignore, list) else [ignore]
        return cls(
            file,
            {key(n): header for n, header in lines(document.get("columns", {}), "columns").items()},
            {key(n): unit for n, unit in lines(document.get("units", {}), "units").items()},
            {
                key(name): {word_key(w): to for w, to in lines(words, f"values.{name}").items()}
                for name, words in tables("values").items()
            },
            tuple(map(str, ignore)),
            None if kind is None else lines({"kind": kind}, "files")["kind"],
            {pattern: cls.of(own, file) for pattern, own in tables("files").items()},
        )

    def as_document(self) -> dict[str, Any]:
        parts = attrs.asdict(self, filter=lambda part, _: part.name not in ("file", "files"))
        return {name: part for name, part in (parts | {"ignore": [*self.ignore]}).items() if part}

    def over(self, other: "ColumnMapping") -> Self:
        """This mapping, and whatever `other` says besides."""
        claimed = {key(header) for header in (*self.columns.values(), *self.ignore)} - {""}
        return attrs.evolve(
            self,
            columns={n: h for n, h in other.columns.items() if key(h) not in claimed}
            | dict(self.columns),
            units={**other.units, **self.units},
            values={
                name: {**other.values.get(name, {}), **self.values.get(name, {})}
                for name in (*other.values, *self.values)
            },
            ignore=tuple(dict.fromkeys([*other.ignore, *self.ignore])),
            kind=self.kind or other.kind,
        )

    def for_file(self, name: str) -> "ColumnMapping":
        """What holds for one file."""
        mapping: ColumnMapping = self
        for pattern, own in self.files.items():
            if pattern == name or fnmatchcase(name.casefold(), pattern.casefold()):
                mapping = own.over(mapping)
        return mapping

    def header_for(self, name: str) -> str:
        """The user's header for a column, or else its own name. "" means not to read it."""
        return self.columns.get(key(name), name)
