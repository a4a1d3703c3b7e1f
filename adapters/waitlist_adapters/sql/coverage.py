"""What the stored extracts covered, and the follow-up that comes of it."""

import json
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import DATE, Dates, Table, blank
from waitlist.domain.versions.coverage import (
    REDATED,
    Coverage,
    KeySet,
    cover_began,
    follow_up,
    redated,
)
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.tables import batches

#: What a batch's `details` say of its coverage.
_MARKS, _DAYS = ("changes", "undated", "current"), ("until", "covers_from", "redates_to")

_IMPORTED = batches.c.typed == sa.false()
_EXTRACTS = (
    sa.select(batches)
    .where(_IMPORTED, batches.c.source == sa.bindparam("source"))
    .order_by(batches.c.extracted_on.desc(), batches.c.id.desc())
    .offset(sa.bindparam("skip"))
    .limit(sa.bindparam("count"))
)
_SINCE = _EXTRACTS.where(batches.c.extracted_on >= sa.bindparam("since"))
_OF_LISTINGS = _EXTRACTS.where(batches.c.listed.is_not(None), batches.c.id <= sa.bindparam("batch"))
_DATES = (
    sa.select(*batches.c["id", "source", "extracted_on", "typed", "details"])
    .where(bulk.among(batches.c.id, "ids"))
    .order_by(batches.c.id)
)
_REDATINGS = sa.select(batches).where(
    _IMPORTED,
    batches.c.extracted_on.in_(sa.bindparam("days", expanding=True)),
    batches.c.format == REDATED,
)


def as_header(coverage: Coverage) -> tuple[dict[str, Any], dict[str, Any]]:
    """A batch's columns, and its details."""
    columns = {
        "extracted_on": coverage.extracted_on,
        "is_full": bool(coverage.full),
        "listed": coverage.listed.packed,
        "updated": coverage.updated.packed,
        "first_update": coverage.first_update,
        "last_update": coverage.last_update,
    }
    details: dict[str, Any] = {name: True for name in _MARKS if getattr(coverage, name)}
    return columns, details | {n: day.isoformat() for n in _DAYS if (day := getattr(coverage, n))}


def extracts_since(connection: sa.Connection, source: str, since: date) -> Iterator[Coverage]:
    extracts = redated(_extracts(connection, _SINCE, source=source, since=since))
    return (extract for extract in extracts if extract.extracted_on >= since)


def listing_extracts(connection: sa.Connection, source: str, batch: int) -> Iterator[Coverage]:
    return redated(_extracts(connection, _OF_LISTINGS, source=source, batch=batch))


def authorities(connection: sa.Connection, numbers: list[int]) -> tuple[Dates, np.ndarray]:
    """The extract date of each of some batches, in order, and whether a person typed it."""
    found = connection.execute(_DATES, {"ids": numbers}).all() if numbers else []
    days = np.array([row.extracted_on for row in found], dtype=DATE)
    if imported := {row.extracted_on for row in found if not row.typed}:
        for row in connection.execute(_REDATINGS, {"days": list(imported)}).all():
            mark = _coverage(row)
            for at, other in enumerate(found):
                undated = "undated" in json.loads(other.details or "{}")
                own = other.source == row.source and not other.typed
                if own and mark.moves(undated=undated, batch=other.id):
                    days[at] = min(days[at], np.datetime64(mark.redates_to))
    return days, np.array([row.typed for row in found], dtype=bool)


def with_follow_up(connection: sa.Connection, facts: Table, batch: int, *, whole: bool) -> Table:
    """Listings with `followed_until` and `dropped_on`; and `entered_on`, if these are all."""
    followed_until, dropped_on, entered_on = (blank(len(facts), DATE) for _ in range(3))
    for source in set(facts["source"].tolist()):
        own = facts["source"] == source
        stays = facts.select(["key", "listed_on", "removed_on"]).take(own)
        extracts = listing_extracts(connection, source, batch)
        if whole:
            held = list(extracts)
            extracts = iter(held)
        followed_until[own], dropped_on[own] = follow_up(stays, extracts)
        if whole:
            stated = max((e for e in held if e.covers_from), key=lambda e: e.batch, default=None)
            stays = stays.assign(followed_until=followed_until[own])
            entered_on[own] = stated.covers_from if stated else cover_began(stays)
    facts = facts.assign(followed_until=followed_until, dropped_on=dropped_on)
    return facts if np.isnat(entered_on).all() else facts.assign(entered_on=entered_on)


def _extracts(
    connection: sa.Connection, query: sa.Select[Any], **given: object
) -> Iterator[Coverage]:
    """Newest first, read only as far as they are wanted."""
    skip, count = 0, 1
    while rows := connection.execute(query, given | {"skip": skip, "count": count}).all():
        yield from map(_coverage, rows)
        if len(rows) < count:
            break
        skip, count = skip + count, count * 8


def _coverage(row: sa.Row[Any]) -> Coverage:
    details = json.loads(row.details or "{}")
    said: dict[str, Any] = {name: name in details for name in _MARKS}
    said |= {name: date.fromisoformat(details[name]) for name in _DAYS if name in details}
    listed, updated = KeySet(row.listed), KeySet(row.updated)
    return Coverage(
        row.extracted_on,
        listed,
        updated,
        row.first_update,
        row.last_update,
        row.is_full,
        batch=row.id,
        **said,
    )
