"""The manifests in the headers of batches, with corrected dates, and the follow-up they give."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.contract import ListKind
from waitlist.domain.extract import CARRIED_OVER, NOT_IMPORTS, REDATED
from waitlist.domain.fields import DEATHS_KNOWN_UNTIL, LISTED_AS
from waitlist.domain.table import DATE, Table, blank
from waitlist.record.deliveries import Deliveries, rank
from waitlist.record.follow_up import delayed_entry, follow_up
from waitlist.record.manifest import KeySet, Manifest, SerialSet
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.contracts import read_contract
from waitlist_adapters.sql.tables import LATEST, batches

#: Some batches, each with the `extracted_on` and `until` that it should have had.
Redates = Mapping[int, tuple[date, date]]

_c = batches.c
_HEADERS = sa.select(*(column for column in _c if column.name not in ("layout", "contract")))
_NUMBERED = _HEADERS.where(bulk.among(_c.id, "ids"))
_OF_SOURCE = _c.source == sa.bindparam("source")
#: Format 0002 corrected a date by a batch that listed nobody. The upgrade gives those as `redates`.
_IS_NO_MARK = _c.format != REDATED
_EXTRACTS = _HEADERS.where(
    _OF_SOURCE, _c.listed.is_not(None) | _c.repeats.is_not(None) | _c.complete.is_not(None)
).where(_IS_NO_MARK)
_DATES = sa.select(_c.id, _c.extracted_on).where(_OF_SOURCE)
_LISTS = _DATES.where(_c.listed.is_not(None), _c.id <= sa.bindparam("batch"), _IS_NO_MARK)
_IMPORTS = _DATES.where(*(_c.format != other for other in NOT_IMPORTS))
_IMPORTS_AMONG = _IMPORTS.where(bulk.among(_c.id, "ids"))
_LATEST_IMPORTS = _IMPORTS.order_by(_c.extracted_on.desc()).limit(sa.bindparam("count"))
_REDATES = sa.select(_c.id, _c.format, _c.redates).where(_c.redates.is_not(None)).order_by(_c.id)


def as_header(manifest: Manifest, redates: Redates) -> dict[str, Any]:
    """The columns of a batch that hold these."""
    return {
        **{name: getattr(manifest, name) for name in _PLAIN},
        # A file of changes that holds nobody is still a list.
        "listed": manifest.listed.packed or (b"" if manifest.kind else None),
        "repeats": manifest.repeats.packed,
        "measured": manifest.measured.packed,
        "is_full": manifest.kind is ListKind.WHOLE,
        "list_kind": manifest.kind and manifest.kind.value,
        "fields": json.dumps(manifest.fields) if manifest.fields else None,
        "complete": _write_days(manifest.complete),
        "redates": _write_days({str(batch): days for batch, days in redates.items()}),
    }


_PLAIN = ("extracted_on", "dated", "until", "snapshot_on", "latest_lab")


def read_redates(connection: sa.Connection, batch: int = LATEST) -> dict[int, tuple[date, date]]:
    """The corrected dates that were known after `batch`. An upgrade only repeats earlier ones."""
    return {
        int(number): days
        for row in bulk.execute(connection, _REDATES)
        if row.id <= batch or row.format == CARRIED_OVER
        for number, days in _read_days(row.redates).items()
    }


@attrs.frozen
class Manifests:
    """Those of one source, with its `redates` applied."""

    connection: sa.Connection
    source: str
    redates: Redates

    def deliveries(self) -> Deliveries:
        return Deliveries(self.numbered, lambda: self._read(_EXTRACTS, source=self.source))

    def numbered(self, numbers: Sequence[int]) -> list[Manifest]:
        return self._read(_NUMBERED, ids=list(numbers)) if len(numbers) else []

    def latest_date(self) -> date | None:
        days = self._days(_LATEST_IMPORTS, count=len(self.redates) + 1)
        days |= self._days(_IMPORTS_AMONG, ids=list(self.redates)) if self.redates else {}
        return max(days.values(), default=None)

    def lists(self, batch: int) -> Iterator[Manifest]:
        """The lists up to `batch`, newest first, read only as far as they are wanted."""
        days = self._days(_LISTS, batch=batch)
        numbers, count = sorted(days, key=lambda n: (days[n], n), reverse=True), 1
        while numbers:
            yield from sorted(self.numbered(numbers[:count]), key=rank, reverse=True)
            numbers, count = numbers[count:], count * 8

    def _days(self, query: sa.Select[Any], **given: object) -> dict[int, date]:
        rows = bulk.execute(self.connection, query, source=self.source, **given)
        days = {row.id: row.extracted_on for row in rows}
        return days | {n: self.redates[n][0] for n in days.keys() & self.redates.keys()}

    def _read(self, query: sa.Select[Any], **given: object) -> list[Manifest]:
        found = map(_manifest, bulk.execute(self.connection, query, **given))
        return [m.redated(*self.redates[m.batch]) if m.batch in self.redates else m for m in found]


def with_follow_up(connection: sa.Connection, listings: Table, batch: int, *, whole: bool) -> Table:
    """Listings with `followed_until` and `dropped_on`; and if these are all, with any
    `entered_on` and `deaths_known_until`."""
    followed_until, dropped_on, entered_on, declared = (
        blank(len(listings), DATE) for _ in range(4)
    )
    redates = read_redates(connection, batch)
    for source in set(listings["source"].tolist()):
        own = listings["source"] == source
        stays = listings.select(["key", "listed_on", "removed_on", LISTED_AS]).take(own)
        lists: Iterable[Manifest] = Manifests(connection, source, redates).lists(batch)
        if whole:
            lists, contract = list(lists), read_contract(connection, source, batch)
            entered_on[own] = delayed_entry(stays, lists, contract)
            declared[own] = contract.deaths_known_until
        followed_until[own], dropped_on[own] = follow_up(stays, lists)
    listings = listings.assign(followed_until=followed_until, dropped_on=dropped_on)
    rare = {"entered_on": entered_on, DEATHS_KNOWN_UNTIL: declared}
    return listings.assign(
        **{name: days for name, days in rare.items() if not np.isnat(days).all()}
    )


def _manifest(row: Any) -> Manifest:
    if row.last_serial is None:
        return _earlier_manifest(row)
    return Manifest(
        **{name: getattr(row, name) for name in _PLAIN},
        batch=row.id,
        listed=KeySet(row.listed or None),
        kind=ListKind(row.list_kind) if row.list_kind else None,
        fields=tuple(json.loads(row.fields or "[]")),
        repeats=SerialSet(row.repeats),
        complete=_read_days(row.complete),
        measured=KeySet(row.measured),
    )


def _earlier_manifest(row: Any) -> Manifest:
    """Of a batch that was stored before format 0003."""
    details = json.loads(row.details or "{}")
    return Manifest(
        batch=row.id,
        extracted_on=row.extracted_on,
        dated="undated" not in details,
        until=date.fromisoformat(details["until"]) if "until" in details else row.extracted_on,
        listed=KeySet(row.listed),
        kind=ListKind.WHOLE if row.is_full else ListKind.CHANGES if "changes" in details else None,
    )


def _write_days(pairs: Mapping[str, tuple[date, date]]) -> str | None:
    return json.dumps(dict(pairs), default=date.isoformat) if pairs else None


def _read_days(text: str | None) -> dict[str, tuple[date, date]]:
    pairs = json.loads(text or "{}").items()
    return {name: (date.fromisoformat(one), date.fromisoformat(two)) for name, (one, two) in pairs}
