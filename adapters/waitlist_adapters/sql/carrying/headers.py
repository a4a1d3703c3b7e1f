"""What the headers of a source's earlier batches say: dates, lists and how its files were read."""

import json
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.contract import ListKind
from waitlist.domain.fields import LABS, LISTING_FIELDS, UPDATE_FIELDS
from waitlist.domain.table import DATE, Dates, Ints, Table, blank
from waitlist.record.manifest import KeySet
from waitlist_adapters.sql.tables import batches

#: The formats in which a delivery gives single results, and confirms no others.
_MESSAGES = ("hl7", "fhir")


@attrs.frozen
class Header:
    id: int
    extracted_on: date
    typed: bool
    is_full: bool
    listed: KeySet
    details: dict[str, Any]
    #: The listings whose updates a file held, and the first and last day of those.
    updated: KeySet
    period: tuple[date, date]

    @property
    def until(self) -> date:
        return date.fromisoformat(self.details.get("until") or str(self.extracted_on))

    @property
    def kind(self) -> ListKind | None:
        if "changes" in self.details:
            return ListKind.CHANGES
        return ListKind.WHOLE if self.is_full else None


@attrs.frozen(slots=False)
class Headers:
    """Those of one source, oldest first."""

    all: Sequence[Header]

    @classmethod
    def read(cls, connection: sa.Connection, source: str) -> Self:
        query = sa.select(batches).where(batches.c.source == source).order_by(batches.c.id)
        return cls(
            [
                Header(
                    *(row.id, row.extracted_on, row.typed, row.is_full, KeySet(row.listed)),
                    details=json.loads(row.details or "{}"),
                    updated=KeySet(None if row.format in _MESSAGES else row.updated),
                    period=(row.first_update, row.last_update),
                )
                for row in connection.execute(query)
            ]
        )

    @cached_property
    def imports(self) -> list[Header]:
        return [one for one in self.all if not one.typed and "redates_to" not in one.details]

    @cached_property
    def lists(self) -> list[Header]:
        return [one for one in self.imports if one.listed]

    @cached_property
    def redates(self) -> dict[int, tuple[date, date]]:
        """The `extracted_on` and `until` of each import that a later batch put back."""
        moved: dict[int, tuple[date, date]] = {}
        for mark in (one for one in self.all if "redates_to" in one.details):
            day = date.fromisoformat(mark.details["redates_to"])
            for one in self.imports:
                meant = "undated" in one.details or "undated" not in mark.details
                extracted_on, until = moved.get(one.id, (one.extracted_on, one.until))
                if one.id < mark.id and meant and max(extracted_on, until) > day:
                    moved[one.id] = min(extracted_on, day), min(until, day)
        return moved

    def day_of(self, header: Header) -> date:
        return self.redates[header.id][0] if header.id in self.redates else header.extracted_on

    @cached_property
    def profile(self) -> dict[str, Any]:
        """What 0.2.0 remembered of the source's files."""
        return self.last("profile") or {}

    def columns_of(self, kind: str) -> set[str]:
        """The roles of the columns that were read in the source's tables of one kind."""
        tables = (table for table in self.profile.get("tables", ()) if table["kind"] == kind)
        return {role for table in tables for role in table["columns"]}

    def lists_gave(self, *roles: str) -> bool:
        """Whether a list had a column for any of these, or said it in its column of statuses."""
        lists = (t for t in self.profile.get("tables", ()) if t["kind"] in ("listings", "patients"))
        return any({*roles} & {*table["columns"], *table["relied_on"]} for table in lists)

    @property
    def has_only_holds(self) -> bool:
        """Whether each dated status that its files gave was the start or the end of a hold."""
        roles = self.columns_of("statuses") | self.columns_of("updates")
        roles |= self.columns_of("listings") & {"status_date"}
        return roles.isdisjoint(["status", "status_date", "active", "inactive"])

    @property
    def undated_fields(self) -> tuple[set[str], set[str]] | None:
        """Those that its lists gave with no word of their time, and as current. None if unknown."""
        roles = self.columns_of("listings") | self.columns_of("patients")
        if not roles:
            return None
        if roles & {"date", *(f"{lab}_date" for lab in LABS)}:
            return set(), set()
        plain = roles & {*UPDATE_FIELDS} - {*LISTING_FIELDS}
        current = {lab for lab in LABS if f"current_{lab}" in roles}
        if roles & {f"listing_{lab}" for lab in LABS}:
            return set(), current | plain
        return plain, current

    @property
    def seconds_ahead(self) -> float:
        """By how much a time of change may be too late, as one with no zone was read as UTC."""
        return float(max(self.profile.get("zone") or 0, 0))

    def last(self, detail: str) -> Any:
        return next((one.details[detail] for one in self.all[::-1] if detail in one.details), None)

    @property
    def list_kind(self) -> ListKind | None:
        """What every list after the first was. If they varied, the next import has to ask."""
        kinds = {one.kind for one in self.lists[1:]}
        return kinds.pop() if len(kinds) == 1 else None

    def stamped(self, versions: Table) -> Table:
        """Stored rows, each with the day `said_on` of its batch and whether that was `typed`."""
        place = np.searchsorted([one.id for one in self.all], versions["batch"])
        return versions.assign(
            said_on=np.array([self.day_of(one) for one in self.all], DATE)[place],
            typed=np.array([one.typed for one in self.all])[place],
        )

    def last_listed(self, keys: Ints) -> Dates:
        """The date of the latest list that held each listing."""
        days, unseen = blank(len(keys), DATE), np.arange(len(keys))
        for header in sorted(self.lists, key=self.day_of, reverse=True):
            held = header.listed.holds(keys[unseen])
            days[unseen[held]], unseen = self.day_of(header), unseen[~held]
        return days

    def last_covered(self, updates: Table) -> Dates:
        """The date of the latest file that covered each update, or its `said_on` if later."""
        days, unseen = updates["said_on"].copy(), np.arange(len(updates))
        files = (header for header in self.imports if header.updated)
        for header in sorted(files, key=self.day_of, reverse=True):
            day, (first, last) = np.datetime64(self.day_of(header)), np.array(header.period, DATE)
            unseen = unseen[days[unseen] < day]
            within = unseen[(updates["date"][unseen] >= first) & (updates["date"][unseen] <= last)]
            days[within[header.updated.holds(updates["key"][within])]] = day
        return days
