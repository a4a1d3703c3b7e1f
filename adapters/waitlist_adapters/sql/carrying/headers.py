"""What the headers of a source's earlier batches say: when each was made, and whom it covered."""

import json
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import DATE, Dates, Table
from waitlist.record.manifest import KeySet
from waitlist_adapters.sql.tables import batches

#: The formats in which a delivery gives single results, and confirms no others.
_MESSAGES = ("hl7", "fhir")


@attrs.frozen(slots=False)
class Headers:
    """The rows of one source's batches, oldest first."""

    all: Sequence[sa.Row[Any]]

    @classmethod
    def read(cls, connection: sa.Connection, source: str) -> Self:
        query = sa.select(batches).where(batches.c.source == source).order_by(batches.c.id)
        return cls(connection.execute(query).all())

    @cached_property
    def _details(self) -> dict[int, dict[str, Any]]:
        return {one.id: json.loads(one.details or "{}") for one in self.all}

    def last(self, detail: str) -> Any:
        return next(
            (own[detail] for own in reversed(self._details.values()) if detail in own), None
        )

    @cached_property
    def imports(self) -> list[sa.Row[Any]]:
        return [h for h in self.all if not h.typed and "redates_to" not in self._details[h.id]]

    @cached_property
    def redates(self) -> dict[int, tuple[date, date]]:
        """The `extracted_on` and `until` of each import that a later batch put back."""
        moved: dict[int, tuple[date, date]] = {}
        for number, mark in self._details.items():
            for one in self.imports if "redates_to" in mark else ():
                day, own = date.fromisoformat(mark["redates_to"]), self._details[one.id]
                until = date.fromisoformat(own.get("until") or str(one.extracted_on))
                extracted_on, until = moved.get(one.id, (one.extracted_on, until))
                meant = one.id < number and ("undated" in own or "undated" not in mark)
                if meant and max(extracted_on, until) > day:
                    moved[one.id] = min(extracted_on, day), min(until, day)
        return moved

    def day_of(self, header: sa.Row[Any]) -> date:
        return self.redates.get(header.id, (header.extracted_on,))[0]

    def stamped(self, versions: Table) -> Table:
        """Stored rows, each with the day `said_on` of its batch and whether that was `typed`."""
        place = np.searchsorted([one.id for one in self.all], versions["batch"])
        return versions.assign(
            said_on=np.array([self.day_of(one) for one in self.all], DATE)[place],
            typed=np.array([one.typed for one in self.all])[place],
        )

    def last_said(self, rows: Table) -> Dates:
        """The date of the last file that covered each listing or update, or else its `said_on`."""
        days, unseen, are_updates = rows["said_on"].copy(), np.arange(len(rows)), "date" in rows
        for one in sorted(self.imports, key=self.day_of, reverse=True):
            if (keys := one.updated if are_updates else one.listed) and one.format not in _MESSAGES:
                own = unseen = unseen[days[unseen] < np.datetime64(self.day_of(one))]
                if are_updates:
                    first, last = np.array([one.first_update, one.last_update], DATE)
                    own = own[(rows["date"][own] >= first) & (rows["date"][own] <= last)]
                days[own[KeySet(keys).holds(rows["key"][own])]] = self.day_of(one)
        return days
