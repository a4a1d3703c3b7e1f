"""Finding every key whose statements bear on some identifiers, links or listings."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import TEXT, Ints, Table, distinct, is_missing
from waitlist.record.identity import Register, stem_of
from waitlist.record.links import PATIENT, RESULT, digests
from waitlist_adapters.sql import bulk, history
from waitlist_adapters.sql.tables import links, listing_facts, listings

#: With so many names, and half as many as there are listings, it is quicker to give everyone.
_MANY = 20_000

# The next two conditions are spelt as in the partial indexes that they use.
_IS_NUMBERED = sa.text("replace(listing_id, '~', '') <> listing_id")
_IS_SHARED = sa.text(f"substr(link, 1, 2) <> '{RESULT}'")

# Sources are told apart afterwards. Asked for one, PostgreSQL would go through all of its listings.
_NAMED = sa.select(listings.c.key).where(bulk.among(listings.c.listing_id, "values"))
_NUMBERED = sa.select(listings.c.key).where(
    _IS_NUMBERED,
    bulk.among(sa.func.rtrim(listings.c.listing_id, "0123456789", type_=sa.Text), "values"),
)
_OF_PATIENTS = sa.select(listing_facts.c.key).where(
    bulk.among(listing_facts.c.patient_id, "values")
)
#: A listing with no `patient_id` is of a patient who goes by its own identifier.
_SELF_NAMED = _NAMED.where(
    sa.select(sa.func.count() - sa.func.count(listing_facts.c.patient_id))
    .where(listing_facts.c.key == listings.c.key)
    .scalar_subquery()
    > 0
)
_LINKED = sa.select(links.c.key).where(bulk.among(links.c.link, "values"))
_SHARED = sa.select(links.c.link).where(_IS_SHARED)
_ANY_LINK, _ANY_SHARED = sa.select(links.c.key).limit(1), _SHARED.limit(1)
_SHARED_BY = _SHARED.where(bulk.among(links.c.key, "keys"))
_AWAITED = _SHARED.where(links.c.key < 0)
_UNLISTED = sa.select(links.c.key).where(links.c.key < 0, history.is_of_source(links))


def is_most_of_the_list(connection: sa.Connection, count: int) -> bool:
    return count >= _MANY and 2 * count >= history.count_listings(connection)


def unlisted_keys(connection: sa.Connection, source: str) -> Ints:
    return distinct(bulk.read(connection, _UNLISTED, source=source)["key"])


def related(
    connection: sa.Connection, source: str, names: set[str], given_links: set[str], keys: Ints
) -> tuple[Table, Ints]:
    """The listings that are reached, and all keys, negative ones included.

    From each key the search goes on to its patient's other listings, to the listing that it was
    merged into, and along every link but a result's.
    """

    def look_up(query: sa.Select[Any], values: Iterable[str]) -> Ints:
        if not (values := sorted(values)):  # in order, they are found several times faster
            return np.empty(0, np.int64)
        return bulk.read(connection, query, values=values)["key"]

    any_shared = connection.scalar(_ANY_SHARED) is not None
    if given_links and connection.scalar(_ANY_LINK) is None:
        given_links = set()
    stems, patients, followed = set[str](), set[str](), set[str]()
    new_stems, new_patients, new_links = {*names, *map(stem_of, names)}, names, given_links
    found = np.empty(0, np.int64)
    parts: list[Table] = []
    while True:
        if any_shared:
            new_links = new_links | set(digests(source, PATIENT, new_patients).tolist())
        keys = distinct(
            keys,
            look_up(_NAMED, new_stems),
            look_up(_NUMBERED, (f"{stem}~" for stem in new_stems)),
            look_up(_OF_PATIENTS, new_patients),
            look_up(_SELF_NAMED, new_patients - new_stems - stems),
            look_up(_LINKED, new_links - followed),
        )
        keys = keys[~np.isin(keys, found)]
        if parts and not len(keys):
            break
        stems, patients, followed = stems | new_stems, patients | new_patients, followed | new_links
        found = distinct(found, keys)
        parts.append(history.standing_listings(connection, source, keys))
        register = Register(parts[-1])
        new_stems = set(register.stem.tolist()) - stems
        new_patients = set(register.patient.tolist()) - patients
        new_links = set[str]()
        if any_shared:
            own = np.append(keys[keys < 0], parts[-1]["key"])
            new_links.update(bulk.read(connection, _SHARED_BY, keys=own)["link"])
        into = register.listings["merged_into"]
        keys = into[~is_missing(into)].astype(np.int64)
    rows = Table.concat(parts)
    return rows.sorted_by(rows["key"]), distinct(found[found < 0], rows["key"])


def awaited_links(connection: sa.Connection, source: str, changed: Table) -> Table:
    """Links for those of some listings whose patients a merge named before they were listed.

    No digest leads back to an identifier, so without one that merge could not reach the listing.
    """
    awaited = set(connection.scalars(_AWAITED)) if len(changed) else set()
    if not awaited:
        return Table()
    own = digests(source, PATIENT, Register(changed).patient)
    rows = Table({"key": changed["key"], "link": own.astype(TEXT)})
    return rows.take(np.fromiter(map(awaited.__contains__, own), bool))
