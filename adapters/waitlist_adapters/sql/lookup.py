"""Finding listings by the identifiers that users know: a listing's own, or its patient's."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.identity import Register, stem_of
from waitlist.domain.table import Ints, Table, distinct, run_starts
from waitlist_adapters.sql import bulk, history
from waitlist_adapters.sql.tables import listing_facts, listings

_IDENTITIES = sa.select(listings.c.key, listings.c.source, listings.c.listing_id)
_OF_SOURCE = _IDENTITIES.where(listings.c.source == sa.bindparam("source")).order_by(listings.c.key)
_OF_PATIENTS = sa.select(listing_facts.c.key).where(bulk.among(listing_facts.c.patient_id, "ids"))
_NAMED = sa.select(listings.c.key).where(bulk.among(listings.c.listing_id, "ids"))
_ANSWERING = _IDENTITIES.where(listings.c.key.in_(_NAMED.union(_OF_PATIENTS))).order_by(
    listings.c.key
)


def versions(connection: sa.Connection, source: str | None, ids: Sequence[str] | None) -> Table:
    """Every version of a source's listings, or of all listings of the patients that `ids` touch."""
    if ids is None:
        return _with_facts(connection, bulk.read(connection, _OF_SOURCE, source=source))
    asked, rows = set(), Table()
    wanted = {*ids, *map(stem_of, ids)}
    while True:
        asked |= wanted
        found = bulk.read(connection, _ANSWERING, ids=list(asked))
        found = found.take(found["source"] == source) if source else found
        if rows.names and len(found) == len(distinct(rows["key"])):
            return rows
        rows = _with_facts(connection, found)
        if not (wanted := set(Register(rows).patient.tolist()) - asked):
            return rows


def find(connection: sa.Connection, ids: Sequence[str], source: str | None) -> Table:
    """A patient's identifier means their current listing, and `ID~1` the first listing named ID."""
    registers = _registers(connection, ids, source)
    found = [
        _only("Listing", one, {name: register.find(one) for name, register in registers.items()})
        for one in ids
    ]
    return Table.concat(found).select(["key", "source", "listing_id"])


def find_patient(connection: sa.Connection, patient_id: str, source: str | None) -> Ints:
    """The keys of all listings of the patient who has this identifier, or a listing so named."""
    registers = _registers(connection, [patient_id], source)
    found = {name: register.of_patient(patient_id) for name, register in registers.items()}
    return _only("Patient", patient_id, found)["key"]


def _with_facts(connection: sa.Connection, identities: Table) -> Table:
    rows = history.versions(connection, listing_facts, identities["key"])
    return rows.assign(**identities.take(np.searchsorted(identities["key"], rows["key"])).columns)


def _registers(
    connection: sa.Connection, ids: Sequence[str], source: str | None
) -> dict[str, Register]:
    rows = versions(connection, source, ids)
    rows = rows.take(np.roll(run_starts(rows["key"]), -1))
    return {name: Register(rows.take(rows["source"] == name)) for name in set(rows["source"])}


def _only(kind: str, identifier: str, by_source: dict[str, Table]) -> Table:
    sources = sorted(name for name, found in by_source.items() if len(found))
    if not sources:
        raise NotFound(f"There is no {kind.lower()} {identifier!r}.")
    if len(sources) > 1:
        raise InvalidValue(
            f"{kind} {identifier!r} is in the sources {' and '.join(sources)}; "
            "choose one with --source."
        )
    return by_source[sources[0]]
