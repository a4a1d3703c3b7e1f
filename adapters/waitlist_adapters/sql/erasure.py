"""Erasing a patient while keeping the chain whole: digests stand in for the rows that are gone."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from waitlist.domain.ledger import Erasure, Stamp
from waitlist.domain.table import Ints, Table, distinct
from waitlist.record.derive import Record
from waitlist.record.identity import OWNERS, Register
from waitlist.record.traces import Traces
from waitlist_adapters.sql import barring, bulk, chain, compact_runs, held, history, related, tables
from waitlist_adapters.sql.digests import Hasher
from waitlist_adapters.sql.events import standing as standing_events
from waitlist_adapters.sql.inserting import insert
from waitlist_adapters.sql.redaction import Cut, Redaction
from waitlist_adapters.sql.statements import read_statements

_PART = {table: number for number, table in tables.ERASABLE.items()}


def erase(connection: sa.Connection, keys: Ints, stamp: Stamp) -> Erasure:
    """Remove one patient's listings, and their traces in other listings and in held rows."""
    their_hasher = chain.hasher(connection, keys)
    traces, others = _traces(connection, keys)
    theirs, cuts = list(_in_full(connection, keys)), Redaction(connection, traces, others).cuts()
    touched = distinct(*(rows["key"] for c in cuts for rows in (c.before, c.after) if len(rows)))

    names = [barring.Name(traces.source, c, one) for c in OWNERS for one in traces.names[c]]
    header = {"listings": len(keys), **barring.header(connection, names)}
    parts = {
        tables.erased: _stand_ins(theirs, their_hasher),
        tables.redacted: _stand_ins(cuts, chain.hasher(connection, touched[touched > 0])),
    }
    number = chain.append(connection, tables.ERASURE, stamp, header, parts)
    for cut in (*theirs, *cuts):
        _apply(connection, cut)
    _release_held_rows(connection, traces)
    lost = sum(len(cut.before) - len(cut.after) for cut in cuts if cut.table is tables.forecasts)
    return Erasure(id=number, listings=len(keys), forecasts_of_others=lost)


def _traces(connection: sa.Connection, keys: Ints) -> tuple[Traces, Ints]:
    """Also the other keys that are searched: all that any number they ever had leads to."""
    (source,) = set(bulk.rows_of(connection, tables.listings, keys)["source"].tolist())
    said = read_statements(connection, keys)
    versions = bulk.rows_of(connection, tables.listing_facts, keys)
    numbers = {*versions["patient_id"].tolist(), *said.names} - {None}
    found, reached = related.related(connection, source, numbers, set(), keys)
    theirs, others = np.isin(found["key"], keys), reached[~np.isin(reached, keys)]
    erased, rest = (_record(connection, found.take(marks)) for marks in (theirs, ~theirs))
    return Traces(source, erased, rest, said + read_statements(connection, others)), others


def _record(connection: sa.Connection, standing: Table) -> Record:
    keys = standing["key"]
    updates = history.standing_updates(connection, keys)
    return Record(Register(standing), updates, standing_events(connection, keys))


def _in_full(connection: sa.Connection, keys: Ints) -> Iterator[Cut]:
    """The cuts that leave nothing of some listings."""
    found = {table: bulk.rows_of(connection, table, keys) for table in tables.BATCH.parts}
    found |= compact_runs.parts_about(connection, keys)
    return (Cut(table, rows, Table()) for table, rows in found.items())


def _stand_ins(cuts: list[Cut], hasher: Hasher) -> Table:
    """The digest of each leaf before and after its cut. Either may be missing."""
    found: dict[tuple[int, int, int], dict[str, str]] = defaultdict(dict)
    for cut in cuts:
        for name, rows in {"digest": cut.before, "remainder": cut.after}.items():
            for entry, key, digest in hasher.leaves(cut.table, rows):
                found[key, _PART[cut.table], entry][name] = digest.hex()
    return Table.of_records(
        {"key": key, "part": part, "entry": entry, **found[key, part, entry]}
        for key, part, entry in sorted(found)
    )


def _apply(connection: sa.Connection, cut: Cut) -> None:
    table, entry = cut.table, tables.entry_of(cut.table).name
    in_entry = table.c[entry] == sa.bindparam("number")
    for number in distinct(cut.before[entry]).tolist():
        keys = cut.before["key"][cut.before[entry] == number].tolist()
        leaves = table.delete().where(in_entry, bulk.among(table.c.key, "keys"))
        connection.execute(leaves, {"number": number, "keys": keys})
    insert(connection, table, cut.after if cut.compact is None else cut.compact)


def _release_held_rows(connection: sa.Connection, traces: Traces) -> None:
    """Their own, and any question or merge that mentions them. Another patient's row stays."""
    rows = held.read_held(connection, traces.source)
    mentions = traces.are_mentioned(rows["problem"]) | traces.are_mentioned(rows["content"])
    is_anothers = rows.filled(OWNERS) & ~np.isin(rows["form"], ["merges", "question"])
    unwanted = traces.are_theirs(rows) | (mentions & ~is_anothers)
    held.hold(connection, traces.source, Table(), rows["id"][unwanted])
