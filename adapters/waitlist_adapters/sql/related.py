"""Finding every key whose statements bear on some identifiers, links or listings."""

from collections.abc import Iterable

import numpy as np
import sqlalchemy as sa

from waitlist.domain.table import TEXT, Ints, Table, distinct, find_sorted, is_missing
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
_STEM = sa.func.rtrim(listings.c.listing_id, "0123456789", type_=sa.Text)
#: A listing with no `patient_id` is of a patient who goes by its own identifier.
_HAD_NO_NUMBER = (
    sa.select(sa.func.count() - sa.func.count(listing_facts.c.patient_id))
    .where(listing_facts.c.key == listings.c.key)
    .scalar_subquery()
    > 0
)
_REACHED = (
    sa.union_all(
        sa.select(listings.c.key).where(bulk.among(listings.c.listing_id, "stems")),
        sa.select(listings.c.key).where(_IS_NUMBERED, bulk.among(_STEM, "numbered")),
        sa.select(listings.c.key).where(bulk.among(listings.c.listing_id, "own"), _HAD_NO_NUMBER),
        sa.select(listing_facts.c.key).where(bulk.among(listing_facts.c.patient_id, "patients")),
        sa.select(links.c.key).where(bulk.among(links.c.link, "links")),
    )
    .subquery()
    .select()
)
_SHARED = sa.select(links.c.link).where(_IS_SHARED)
_SHARED_BY = _SHARED.where(bulk.among(links.c.key, "keys"))
_AWAITED = _SHARED.where(links.c.key < 0)
_UNLISTED = sa.select(links.c.key).where(links.c.key < 0, history.is_of_source(links))


def related(
    connection: sa.Connection, source: str, names: Iterable[str], links: Iterable[str], keys: Ints
) -> tuple[Table, Ints]:
    """The listings that are reached, and all keys, negative ones included.

    From each key the search goes on to its patient's other listings, to the listing that it was
    merged into, and along every link but a result's.
    """
    new_patients, new_links = set(filter(None, names)), set(links)
    count = max(len(new_patients), len(keys))
    if count >= _MANY and 2 * count >= history.count_listings(connection):
        everyone = history.standing_listings(connection, source)
        unlisted = bulk.read(connection, _UNLISTED, source=source)
        return everyone, distinct(unlisted["key"], everyone["key"])

    stems, patients, followed = set[str](), set[str](), set[str]()
    new_stems, found = {*new_patients, *map(stem_of, new_patients)}, np.empty(0, np.int64)
    parts: list[Table] = []
    while True:
        new_links = {*new_links, *digests(source, PATIENT, new_patients).tolist()} - followed
        asked = {
            "stems": new_stems,
            "numbered": {f"{stem}~" for stem in new_stems},
            "own": new_patients - new_stems - stems,
            "patients": new_patients,
            "links": new_links,
        }
        if any(asked.values()):  # in order, they are found several times faster
            in_order = {name: sorted(values) for name, values in asked.items()}
            keys = np.append(keys, bulk.read(connection, _REACHED, **in_order)["key"])
        keys = distinct(keys[find_sorted(keys, found) < 0])
        if parts and not len(keys):
            break
        stems, patients, followed = stems | new_stems, patients | new_patients, followed | new_links
        found = distinct(found, keys)
        parts.append(history.standing_listings(connection, source, keys))
        register = Register(parts[-1])
        new_stems = set(register.stem.tolist()) - stems
        new_patients = set(register.patient.tolist()) - patients
        own = np.append(keys[keys < 0], parts[-1]["key"])
        new_links = set(bulk.read(connection, _SHARED_BY, keys=own)["link"])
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
