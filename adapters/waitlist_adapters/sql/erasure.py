"""Erasing a patient while keeping the chain whole: digests stand in for the rows that are gone."""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from waitlist.domain.ledger import Erasure, Stamp
from waitlist.domain.table import Ints, Table, distinct
from waitlist.record.derive import Record
from waitlist.record.identity import OWNERS, Register
from waitlist.record.traces import Traces
from waitlist_adapters.sql import barring, bulk, chain, compact_runs, held, history, related
from waitlist_adapters.sql.events import standing as standing_events
from waitlist_adapters.sql.leaves import Hasher
from waitlist_adapters.sql.redaction import Cut, Redaction
from waitlist_adapters.sql.statements import read_statements
from waitlist_adapters.sql.tables import (
    BATCH,
    ERASABLE,
    ERASURE,
    RUN,
    entry_of,
    erased,
    forecasts,
    listing_facts,
    listings,
    redacted,
)

_PART = {table: number for number, table in ERASABLE.items()}
_IN_RUNS = sa.select(forecasts.c.run).where(bulk.among(forecasts.c.key, "keys"))


def erase(connection: sa.Connection, keys: Ints, stamp: Stamp) -> Erasure:
    """Remove one patient's listings, and their traces in other listings and in held rows."""
    salts = chain.salts_of(connection, keys)
    traces, others = _traces(connection, keys)
    cuts = [c for c in Redaction(connection, traces, others).cuts() if len(c.before) + len(c.after)]
    touched = distinct(*(rows["key"] for c in cuts for rows in (c.before, c.after) if len(rows)))
    hasher = Hasher.of(connection, salts | chain.salts_of(connection, touched[touched > 0]))

    names = [barring.Name(traces.source, c, one) for c in OWNERS for one in traces.names[c]]
    header = {"listings": len(keys), **barring.header(connection, names)}
    parts = {erased: _stand_ins(connection, keys, hasher), redacted: _changes(cuts, hasher)}
    number = chain.append(connection, ERASURE, stamp, header, parts)
    _delete(connection, keys)
    for cut in cuts:
        _apply(connection, cut)
    _release_held_rows(connection, traces)
    lost = sum(len(cut.before) - len(cut.after) for cut in cuts if cut.table is forecasts)
    return Erasure(id=number, listings=len(keys), forecasts_of_others=lost)


def _traces(connection: sa.Connection, keys: Ints) -> tuple[Traces, Ints]:
    """Also the other keys that are searched: all that any number they ever had leads to."""
    (source,) = set(bulk.rows_of(connection, listings, keys)["source"].tolist())
    said = read_statements(connection, keys)
    versions = bulk.rows_of(connection, listing_facts, keys)
    numbers = {*versions["patient_id"].tolist(), *said.names} - {None}
    found, reached = related.related(connection, source, numbers, set(), keys)
    theirs, others = np.isin(found["key"], keys), reached[~np.isin(reached, keys)]
    erased, rest = (_record(connection, found.take(marks)) for marks in (theirs, ~theirs))
    return Traces(source, erased, rest, said + read_statements(connection, others)), others


def _record(connection: sa.Connection, standing: Table) -> Record:
    keys = standing["key"]
    updates = history.standing_updates(connection, keys)
    return Record(Register(standing), updates, standing_events(connection, keys))


def _stand_ins(connection: sa.Connection, keys: Ints, hasher: Hasher) -> Table:
    tables = {table: bulk.rows_of(connection, table, keys) for table in BATCH.parts}
    theirs = compact_runs.queries(bulk.among(forecasts.c.key, "keys"))
    tables |= compact_runs.read_parts(connection, theirs, keys=keys)
    digests = {
        place: {"digest": digest}
        for table, rows in tables.items()
        for place, digest in _digests(table, rows, hasher)
    }
    return _in_order(digests)


def _changes(cuts: list[Cut], hasher: Hasher) -> Table:
    """The digest of each leaf before and after its cut. Either may be missing."""
    found: dict[tuple[int, int, int], dict[str, str]] = {}
    for cut in cuts:
        for name, rows in {"digest": cut.before, "remainder": cut.after}.items():
            for place, digest in _digests(cut.table, rows, hasher):
                found.setdefault(place, {})[name] = digest
    return _in_order(found)


def _digests(
    table: sa.Table, rows: Table, hasher: Hasher
) -> Iterator[tuple[tuple[int, int, int], str]]:
    for leaf in hasher.leaves(table, rows) if len(rows) else ():
        yield (leaf.key, _PART[table], leaf.entry), leaf.digest.hex()


def _in_order(digests: dict[tuple[int, int, int], dict[str, str]]) -> Table:
    return Table.of_records(
        {"key": key, "part": part, "entry": entry, **digests[key, part, entry]}
        for key, part, entry in sorted(digests)
    )


def _delete(connection: sa.Connection, keys: Ints) -> None:
    whose = {"keys": keys.tolist()}
    whose["runs"] = connection.scalars(_IN_RUNS, whose).all()
    for table in ERASABLE.values():
        theirs = table.delete().where(bulk.among(table.c.key, "keys"))
        indexed = theirs.where(bulk.among(table.c.run, "runs")) if table in RUN.parts else theirs
        connection.execute(indexed, whose)


def _apply(connection: sa.Connection, cut: Cut) -> None:
    table, entry = cut.table, entry_of(cut.table).name
    in_entry = table.c[entry] == sa.bindparam("number")
    for number in distinct(cut.before[entry]).tolist():
        keys = cut.before["key"][cut.before[entry] == number].tolist()
        leaves = table.delete().where(in_entry, bulk.among(table.c.key, "keys"))
        connection.execute(leaves, {"number": number, "keys": keys})
    bulk.insert(connection, table, cut.after if cut.compact is None else cut.compact)


def _release_held_rows(connection: sa.Connection, traces: Traces) -> None:
    """Their own, and any question or merge that mentions them. Another patient's row stays."""
    rows = held.read_held(connection, traces.source)
    mentions = traces.are_mentioned(rows["problem"]) | traces.are_mentioned(rows["content"])
    is_anothers = rows.filled(OWNERS) & (rows["form"] != "merges")
    unwanted = traces.are_theirs(rows) | (mentions & ~is_anothers)
    held.release(connection, traces.source, rows["id"][unwanted])
