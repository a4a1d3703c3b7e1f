"""How a registry lays out its tables. Only the columns that a layout names are loaded."""

import re
from collections.abc import Mapping

import attrs

from waitlist.domain.fields import AT_LISTING_FIELDS, UPDATE_FIELDS, Kind
from waitlist_adapters.readers.registries.codes import Codes

#: Begins the header of a column that the user joined to a registry's table, as in ADDED_HBV.
ADDED = "ADDED_"
SIMULATED = "SIMULATED"


@attrs.frozen
class FieldColumn:
    """A column that holds one of the record's fields."""

    field: str
    name: str
    #: What its codes mean. Without them, it is read as the same field in a centre's file is.
    codes: Codes | None = None
    #: Its usual unit, if that is not the field's own.
    unit: str | None = None
    #: The limits to which MELD has clipped a lab, so that a value at either is only a bound.
    clipped: tuple[float, float] | None = None


@attrs.frozen(eq=False)
class Layout:
    file: str
    #: The columns from which fields are worked out, by role. Several are separated by spaces.
    roles: Mapping[str, str]
    #: Of the columns for one field, the first with a value in a row gives it. Nothing that is
    #: filled in or refreshed after the day that a row describes belongs here.
    fields: tuple[FieldColumn, ...] = ()
    #: A pattern for the further columns that hold nothing from after that day, and so may be kept.
    keepable: str = ""

    @property
    def added(self) -> list[FieldColumn]:
        """The columns that a user may join to it, which are written as in a centre's files."""
        fields = AT_LISTING_FIELDS if "listed_on" in self.roles else UPDATE_FIELDS
        undated = (name for name, field in fields.items() if field.kind is not Kind.DATE)
        return [FieldColumn(name, ADDED + name.upper()) for name in undated if self.fields]

    @property
    def dated(self) -> list[str]:
        roles = filter(re.compile("date.*|.*_on|.*_until").fullmatch, self.roles)
        return [name for role in roles for name in self.names(role)]

    def names(self, role: str) -> list[str]:
        own = [column.name for column in self.fields if column.field == role]
        return [*self.roles.get(role, "").split(), *own]


@attrs.frozen
class Registry:
    #: Also the `source` of its identifiers.
    name: str
    #: A row for each registration, for each change of status, and for each request for points.
    listings: Layout
    history: Layout
    exceptions: Layout
    #: A row for each transplant, if its follow-up is not among the listings' columns.
    transplants: Layout | None = None
