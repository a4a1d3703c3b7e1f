"""Finding listings by the identifiers that users know."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.table import TEXT, Ints, Table, positions
from waitlist_adapters.sql import bulk, history
from waitlist_adapters.sql.tables import listing_facts, listings

_source = sa.bindparam("source", type_=sa.Text)
_IDENTITIES = sa.select(listings.c.key, listings.c.source, listings.c.listing_id).where(
    listings.c.source == sa.func.coalesce(_source, listings.c.source)
)
_NAMED = _IDENTITIES.where(bulk.among(listings.c.listing_id, "ids"))


def find(connection: sa.Connection, listing_ids: Sequence[str], source: str | None) -> Table:
    found = bulk.read(connection, _NAMED, ids=listing_ids, source=source)
    place = positions(np.array(listing_ids, dtype=TEXT), found["listing_id"])
    if (place < 0).any():
        raise NotFound(f"There is no listing {listing_ids[int(place.argmin())]!r}.")
    if len(found) > len(set(listing_ids)):
        shared = found["listing_id"][np.setdiff1d(np.arange(len(found)), place)[0]]
        raise _ambiguous(f"Listing {shared!r}", found.take(found["listing_id"] == shared))
    return found.take(place)


def find_patient(connection: sa.Connection, patient_id: str, source: str | None) -> Ints:
    """A listing with no `patient_id` is a patient of its own, known by its `listing_id`."""

    def matching(condition: sa.ColumnElement[bool]) -> Table:
        query = _IDENTITIES.where(history.STANDING, condition)
        return bulk.read(connection, query, source=source, batch=history.LATEST)

    found = matching(listing_facts.c.patient_id == patient_id)
    if not len(found):
        found = matching(
            listing_facts.c.patient_id.is_(None) & (listings.c.listing_id == patient_id)
        )
    if not len(found):
        raise NotFound(f"There is no patient {patient_id!r}.")
    if len(set(found["source"])) > 1:
        raise _ambiguous(f"Patient {patient_id!r}", found)
    return np.sort(found["key"])


def _ambiguous(who: str, found: Table) -> InvalidValue:
    sources = " and ".join(sorted(set(found["source"])))
    return InvalidValue(f"{who} is in the sources {sources}; choose one with --source.")
