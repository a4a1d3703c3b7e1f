"""A source's contract: how its files are read, and what they cannot show about themselves.

It has the format of a `--mapping` file, and holds nothing about a patient. The record stores each
version of it.
"""

import enum
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import cache
from typing import Any, Literal, Self

import attrs

from waitlist.domain.documents import strict_converter, structured
from waitlist.domain.errors import BadInput
from waitlist.domain.vocabulary.spelling import key, tidy, word_key

_converter = cache(strict_converter)

#: What a drafted mapping has wherever the user must decide.
UNDECIDED = "???"

#: The key by which a mapping says that it is the whole contract, and not an amendment.
_REPLACE = "replace"


class ListKind(enum.StrEnum):
    """What a delivery's table of listings holds."""

    #: Everyone who is waiting, so a listing that it lacks has left the list.
    WHOLE = "whole"
    #: Every listing that changed, so one that it lacks is as it was.
    CHANGES = "changes"
    #: Some listings. It says nothing of the others.
    PART = "part"


class TableKind(enum.StrEnum):
    """What each row of a table is."""

    LISTINGS = "listings"
    UPDATES = "updates"
    RESULTS = "results"
    STATUSES = "statuses"
    DIALYSIS = "dialysis"
    EXCEPTIONS = "exceptions"
    #: Events of several kinds, with a column that says which.
    EVENTS = "events"
    #: Facts of a patient, or of how a listing ended, apart from the listings.
    PATIENTS = "patients"
    MERGES = "merges"
    #: The name of each test whose code a table of results gives.
    DICTIONARY = "dictionary"
    SKIP = "skip"


@attrs.frozen(kw_only=True)
class _Rules:
    """What may be said either of all files or of some. None means that nobody has said."""

    kind: TableKind | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    #: The headers of columns that are not read, and not asked about.
    ignore: tuple[str, ...] = ()
    #: The header of the column that has each role. "" means that none has it.
    columns: Mapping[str, str] = attrs.field(factory=dict)
    #: The unit of each field whose value states none, whether it is typed or in a file.
    units: Mapping[str, str] = attrs.field(factory=dict)
    #: For each role, the source's words and what to read in their place.
    values: Mapping[str, Mapping[str, str]] = attrs.field(factory=dict)

    def header(self, role: str) -> str | None:
        """The header that is named for a role, "" if none is to have it, or None."""
        return _look_up(self.columns, role)

    def unit(self, field: str) -> str | None:
        return _look_up(self.units, field)

    def words(self, role: str) -> dict[str, str]:
        """What to read in place of each of the source's words, by its `word_key`."""
        own = _look_up(self.values, role) or {}
        return {word_key(tidy(word)): meant for word, meant in own.items()}

    def overruled_by(self, other: "_Rules") -> Self:
        """These rules, with whatever `other` says in their place."""
        claimed = {key(header) for header in (*other.columns.values(), *other.ignore)} - {""}
        columns = {role: h for role, h in self.columns.items() if key(h) not in claimed}
        ignore = [header for header in self.ignore if key(header) not in claimed]
        values = {
            role: _merged(_look_up(self.values, role) or {}, words, word_key)
            for role, words in other.values.items()
        }
        merged: dict[str, Any] = {
            "columns": _merged(columns, other.columns),
            "ignore": tuple(sorted({*ignore, *other.ignore})),
            "units": _merged(self.units, other.units),
            "values": _merged(self.values, values),
        }
        said = {n: v for n, v in _stated(other).items() if n in attrs.fields_dict(type(self))}
        if isinstance(self, TableContract) and isinstance(other, TableContract):
            merged["believe"] = _merged(self.believe, other.believe)
        return attrs.evolve(self, **(said | merged))


@attrs.frozen(kw_only=True)
class TableContract(_Rules):
    """What holds for the files of one name or pattern."""

    #: Whether each delivery holds all of its patients' results from its first draw on. A number
    #: says the same of that many days up to the extract date. None means that nobody has said.
    complete: bool | int | None = None
    #: What the table has come as, if its entry is named after no file, as after an upgrade.
    came_as: tuple[str, ...] = ()
    #: The header of a column that divides the rows into tables, each named "FILE, VALUE".
    split_by: str | None = None
    #: The roles whose columns have changed how rows were read, so that a delivery must have them.
    required: tuple[str, ...] = ()
    #: The other headers that the table had. They may be asked about if their values change.
    passed_over: tuple[str, ...] = ()
    #: The fields that the table marks only where they hold, so that every other row says no.
    yes_only: tuple[str, ...] = ()
    #: For a role such as `death_date`, whether it is believed where the status contradicts it.
    believe: Mapping[str, bool] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class Contract(_Rules):
    """Each attribute is a key of the mapping file. None means that nobody has said."""

    list: ListKind | None = None
    #: The day from which the source holds everyone who waited.
    covers_from: date | None = None
    #: The day until which it has the death of every recipient, as by linkage to a death register.
    deaths_known_until: date | None = None
    #: The IANA name of the time zone in which the record keeps the source's times.
    zone: str | None = None
    #: The offset, such as "-05:00", of the first time that stated one while no zone was declared.
    #: It moves no time. A time on another clock raises the question of the zone.
    utc_offset: str | None = None
    #: The listing fields that describe the day of the extract, such as a current weight or age.
    current: tuple[str, ...] = ()
    #: The listing fields that are declared to describe the day of listing.
    at_listing: tuple[str, ...] = ()
    decimal: Literal["point", "comma"] | None = None
    #: The centre's median MELD at transplant, for exception scores such as "MMaT-3".
    median_meld: int | None = None
    #: The user's own columns, which are stored beside the built-in fields.
    keep: tuple[str, ...] = ()
    files: Mapping[str, TableContract] = attrs.field(factory=dict)

    @classmethod
    def of(cls, document: Mapping[str, Any], name: str = "The mapping") -> Self:
        """From the tables of a mapping file called `name`, or from what `as_document` gave."""
        said = {part: value for part, value in document.items() if part != _REPLACE}
        if not said:
            return cls()
        if undecided := [*_undecided(said)]:
            raise BadInput([f"{name}: replace {UNDECIDED} for {n!r}." for n in undecided])
        return structured(said, cls, name, _converter())

    def as_document(self) -> dict[str, Any]:
        """Plain values that both TOML and JSON can hold. As a mapping, it replaces a contract."""
        return {_REPLACE: True, **_plain(self)}

    def as_toml(self) -> str:
        """The text of a mapping file, to be read, edited and passed back."""
        import tomli_w

        advice = "# Edit this, and pass it with --mapping. What you take out is forgotten.\n"
        return advice + tomli_w.dumps(self.as_document())

    def amended(self, document: Mapping[str, Any], name: str = "The mapping") -> Self:
        """This contract, overruled by whatever a mapping says."""
        other = self.of(document, name)
        if replaces_contract(document):
            return other
        files = {
            pattern: self.files.get(pattern, TableContract()).overruled_by(own)
            for pattern, own in other.files.items()
        }
        # A field is of one day or the other, so naming it in one list takes it from the other.
        timed = {*other.current, *other.at_listing}
        return attrs.evolve(
            self.overruled_by(other),
            files={**self.files, **files},
            keep=tuple(dict.fromkeys([*self.keep, *other.keep])),
            current=tuple(sorted({*self.current} - timed | {*other.current})),
            at_listing=tuple(sorted({*self.at_listing} - timed | {*other.at_listing})),
        )

    def translated(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Typed values, with the source's own words replaced as in its files."""
        return {name: self.words(name).get(word_key(str(v)), v) for name, v in values.items()}


def replaces_contract(document: Mapping[str, Any]) -> bool:
    """Whether a mapping is a whole contract, so that what it leaves out is forgotten."""
    return document.get(_REPLACE) is True


def _look_up(entries: Mapping[str, Any], name: str) -> Any:
    return next((value for own, value in entries.items() if key(own) == key(name)), None)


def _merged(
    old: Mapping[str, Any], new: Mapping[str, Any], same: Callable[[str], str] = key
) -> dict[str, Any]:
    """`old` updated by `new`, whose names may be spelt differently."""
    replaced = set(map(same, new))
    return {name: value for name, value in old.items() if same(name) not in replaced} | dict(new)


def _stated(rules: _Rules) -> dict[str, Any]:
    parts = attrs.asdict(rules, recurse=False)
    return {name: part for name, part in parts.items() if part not in (None, (), {})}


def _plain(value: Any) -> Any:
    if isinstance(value, _Rules):
        return _plain(_stated(value))
    if isinstance(value, Mapping):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, tuple):
        return list(value)
    return str(value) if isinstance(value, date | enum.Enum) else value


def _undecided(document: Mapping[str, Any]) -> Iterator[str]:
    for name, value in document.items():
        if isinstance(value, Mapping):
            yield from _undecided(value)
        elif value == UNDECIDED:
            yield name
