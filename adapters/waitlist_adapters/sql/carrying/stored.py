"""Every version that an earlier format stored of one source's facts, and who changed what."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.fields import (
    AFTER_TRANSPLANT_FIELDS,
    DEATHS_KNOWN_UNTIL,
    FORMER_IDS,
    SCORE_UNDATED,
)
from waitlist.domain.moments import slot_of
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Ints,
    Table,
    is_missing,
    run_starts,
    unequal,
)
from waitlist_adapters.sql import bulk, encoding, tables
from waitlist_adapters.sql.carrying.headers import Headers
from waitlist_adapters.sql.packing import unpack_extra

#: A user's own column could have one of these names, which the record now uses itself.
_TAKEN = (
    *("table", "said_on", "serial", "rank", "typed", "is_held", "is_carried", "alive_until"),
    *("withdrawn", "rejects", "through", "transplanted_on", "transplanted_elsewhere"),
    *("fingerprint", "into", "growth_z"),
    *(DEATHS_KNOWN_UNTIL, SCORE_UNDATED, *AFTER_TRANSPLANT_FIELDS),
)
RENAMED = {name: f"kept_{name}" for name in _TAKEN}


def read_versions(
    connection: sa.Connection, listings: Table, headers: Headers
) -> tuple[Table, Table, Table]:
    """Those of some listings by key, of their updates by slot, and of their results by turn.

    Each has the day `said_on` of its batch, and whether a person `typed` it.
    """

    def read(table: sa.Table) -> Table:
        query = sa.select(table).where(bulk.among(table.c.key, "keys"))
        parts = bulk.chunks(connection, query.order_by(*table.primary_key), keys=listings["key"])
        if table is not tables.results:
            parts = (
                unpack_extra(encoding.values_of(table, part), as_written=RENAMED) for part in parts
            )
        rows = bulk.joined(parts, len(listings))
        return headers.stamped(Table({RENAMED.get(n, n): rows[n] for n in rows.names}))

    facts = read(tables.listing_facts).completed({FORMER_IDS: TEXT})
    updates, results = read(tables.updates), read(tables.results)
    updates = updates.completed({"dialysis_derived": NUMBER, "from_snapshot": NUMBER})

    # A merge copied the duplicate's ending and updates. Whoever typed the merge did not type those.
    merges = Edits.of(facts, facts["key"], [FORMER_IDS]).changed & ~is_missing(facts[FORMER_IDS])
    by_hand = updates["typed"] & ~np.isin(updates["batch"], facts["batch"][merges])
    names = listings["listing_id"][np.searchsorted(listings["key"], facts["key"])]
    return (
        facts.assign(listing_id=names, is_merge=merges),
        updates.assign(typed=by_hand).sorted_by(slot_of(updates)),
        results.sorted_by(results["turn"]),
    )


@attrs.frozen(eq=False)
class Edits:
    """How the versions of some subjects changed one fact. Each array is of those versions."""

    #: The fact in the version before.
    before: Table
    changed: Bools
    #: Which changes a person made, and which of those no import has changed since.
    typed: Bools
    stands: Bools
    #: For each subject, the fact as the last import that changed it left it.
    by_files: Table

    @classmethod
    def of(cls, versions: Table, subject: Ints, fact: Sequence[str]) -> Self:
        """`versions` are in order of their `subject` and then of their batch."""
        own, row, first = versions.select(fact), np.arange(len(versions)), run_starts(subject)
        before, number = own.pick(np.where(first, -1, row - 1)), np.cumsum(first) - 1
        changed = np.logical_or.reduce([unequal(own[name], before[name]) for name in own.names])
        typed = changed & versions["typed"]
        imported = np.maximum.reduceat(np.where(changed & ~typed, row, -1), np.flatnonzero(first))
        return cls(before, changed, typed, typed & (row > imported[number]), own.pick(imported))
