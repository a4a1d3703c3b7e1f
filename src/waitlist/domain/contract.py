"""A source's contract: how its files are read, and what they cannot show about themselves.

It has the format of a `--mapping` file, and holds nothing about a patient. The record stores each
version of it.
"""

import enum
from collections.abc import Mapping
from datetime import date
from typing import Any, Self

import attrs


class ListKind(enum.StrEnum):
    """What a delivery's table of listings holds."""

    #: Everyone who is waiting, so a listing that it lacks has left the list.
    WHOLE = "whole"
    #: Every listing that changed, so one that it lacks is as it was.
    CHANGES = "changes"
    #: Some listings. It says nothing of the others.
    PART = "part"


@attrs.frozen(kw_only=True)
class TableContract:
    """What holds for the files of one name or pattern."""

    #: Whether each delivery holds all of its patients' results from its first draw on. A number
    #: says the same of that many days up to the extract date. None means that nobody has said.
    complete: bool | int | None = None


@attrs.frozen(kw_only=True)
class Contract:
    """Each attribute is a key of the mapping file. None means that nobody has said."""

    list: ListKind | None = None
    #: The day from which the source holds everyone who waited.
    covers_from: date | None = None
    #: The IANA name of the time zone in which the record keeps the source's times.
    zone: str | None = None
    #: The listing fields that describe the day of the extract, such as a current weight or age.
    current: tuple[str, ...] = ()
    #: The listing fields that are declared to describe the day of listing.
    at_listing: tuple[str, ...] = ()
    #: The unit of each lab whose value states none, whether it is typed or in a file.
    units: Mapping[str, str] = attrs.field(factory=dict)
    files: Mapping[str, TableContract] = attrs.field(factory=dict)

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Self:
        """From the tables of a mapping file, or from what `as_document` gave."""
        raise NotImplementedError

    def as_document(self) -> dict[str, Any]:
        """Plain values that both TOML and JSON can hold."""
        raise NotImplementedError

    def amended(self, document: Mapping[str, Any]) -> Self:
        """This contract, overruled by whatever a mapping says."""
        raise NotImplementedError

    def translated(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Typed values, with the source's own words replaced as in its files."""
        raise NotImplementedError
