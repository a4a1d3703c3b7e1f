"""Finding listings by the identifiers that users know: a listing's own, or its patient's."""

from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.table import Ints, Table, run_ends
from waitlist.record.identity import Register, stem_of
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.packing import unpack_extra
from waitlist_adapters.sql.tables import listing_facts, listings

_VERSIONS = (
    sa.select(listings.c.source, listings.c.listing_id)
    .add_columns(*listing_facts.c["key", "patient_id", "listed_on", "removed_on", "extra"])
    .where(listings.c.key == listing_facts.c.key)
    .order_by(*listing_facts.primary_key)
)


def _answering(
    names: Callable[[sa.ColumnElement[str]], sa.ColumnElement[bool]],
) -> sa.CompoundSelect[Any]:
    """The keys of the listings that have, or whose patient ever had, one of some names."""
    named, facts = listings.alias(), listing_facts.alias()
    return sa.union(
        sa.select(named.c.key).where(names(named.c.listing_id)),
        sa.select(facts.c.key).where(names(facts.c.patient_id)),
    )


_DIRECT = _answering(lambda column: bulk.among(column, "ids")).cte("direct")
_theirs = listing_facts.alias()
_PATIENTS = sa.select(_theirs.c.patient_id).where(_theirs.c.key.in_(sa.select(_DIRECT)))
_RELATED = _answering(lambda column: column.in_(_PATIENTS))
_ANSWERING = _VERSIONS.where(
    listing_facts.c.key.in_(sa.union(sa.select(_DIRECT), *_RELATED.selects))
)


def in_use(connection: sa.Connection, source: str, column: str, ids: Sequence[str]) -> set[str]:
    """Those of some values of `column` that a stored listing or patient answers to."""
    register = _registers(connection, ids, source).get(source)
    return set() if register is None else register.answering(column, list(ids))


def find(connection: sa.Connection, listing_ids: Sequence[str], source: str | None = None) -> Table:
    """A patient's identifier means their current listing, and `ID~1` the first listing named ID."""
    registers = _registers(connection, listing_ids, source)
    found = [
        _only("Listing", one, {name: register.find(one) for name, register in registers.items()})
        for one in listing_ids
    ]
    return Table.concat(found).select(["key", "source", "listing_id"])


def find_patient(connection: sa.Connection, patient_id: str, source: str | None = None) -> Ints:
    """A listing with no `patient_id` is a patient of its own, known by its `listing_id`."""
    registers = _registers(connection, [patient_id], source)
    found = {name: register.of_patient(patient_id) for name, register in registers.items()}
    return _only("Patient", patient_id, found)["key"]


def _registers(
    connection: sa.Connection, ids: Sequence[str], source: str | None
) -> dict[str, Register]:
    rows = bulk.read(connection, _ANSWERING, ids=[*ids, *map(stem_of, ids)])
    rows = rows.take(rows["source"] == source) if source else rows
    rows = unpack_extra(rows.take(run_ends(rows["key"])))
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
