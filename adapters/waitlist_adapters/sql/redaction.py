"""Cutting the traces of an erased patient out of the stored rows of other listings."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import attrs
import numpy as np
import sqlalchemy as sa

from waitlist.domain.events import EVENT_KINDS
from waitlist.domain.fields import NOTES
from waitlist.domain.moments import slot_of
from waitlist.domain.table import TEXT, Bools, Ints, Table, copies, distinct, run_ends
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.links import RESULT, digests
from waitlist.record.traces import Traces, references_in
from waitlist_adapters.sql import bulk, compact_runs, encoding, history, statements, tables
from waitlist_adapters.sql.notes import encode_reasons
from waitlist_adapters.sql.packing import paired, unpack_extra, with_lines
from waitlist_adapters.sql.tables import forecasts, notes, runs

#: What takes the place of a text that names the erased patient, or was a reason for them too.
ERASED_TEXT = "(erased)"

_Encoder = Callable[[Table], Table]

_REASONS = sa.select(notes).where(notes.c.topic == "reason", history.is_of_source(notes))
_RUNS = sa.select(runs.c.id).where(
    runs.c.batch >= sa.bindparam("first"),
    runs.c.batch < sa.bindparam("replaced_in"),
    runs.c.on_date >= sa.bindparam("day"),
)


class Cut(NamedTuple):
    """All of some listings' rows in some entries of a table, `before` and `after`.

    Those of a run are in full, as they are hashed, and `compact` gives the form to store.
    """

    table: sa.Table
    before: Table
    after: Table
    compact: Table | None = None


@attrs.frozen(eq=False)
class Redaction:
    connection: sa.Connection
    traces: Traces
    #: Every other key that may hold a trace, negative ones included.
    keys: Ints

    def cuts(self) -> list[Cut]:
        said = statements.read_events(self.connection, self.traces.source)
        mentioning = distinct(said["key"][self._name_them(said)]) if len(said) else self.keys[:0]
        mentioning = np.setdiff1d(mentioning, [*self.keys, *self.traces.erased.listings["key"]])
        found = [self._reasons(), self._statements(mentioning), self._events(mentioning)]
        if len(self.keys):
            found += [self._links(), self._facts(), self._results(), *self._updates_and_forecasts()]
        return [cut for cut in found if len(cut.before) or len(cut.after)]

    def _name_them(self, events: Table) -> Bools:
        """Which events have a free text that mentions the erased patient."""
        free = [name for name, kind in EVENT_KINDS.items() if not kind.levels]
        return self.traces.are_mentioned(events["text"]) & np.isin(events["kind"], free)

    def _without_mentions(self, events: Table) -> Table:
        if not len(events):
            return events
        return events.assign(text=np.where(self._name_them(events), ERASED_TEXT, events["text"]))

    def _reasons(self) -> Cut:
        stored = bulk.read(self.connection, _REASONS, source=self.traces.source)
        theirs = np.isin(stored["key"], self.traces.erased.listings["key"])
        reasons = unpack_extra(stored).completed({"reason": TEXT})["reason"]
        shared = np.isin(stored["batch"], stored["batch"][theirs])
        unwanted = (shared | self.traces.are_mentioned(reasons)) & (reasons != ERASED_TEXT)
        before = stored.take(unwanted & ~theirs)
        before = before.take(np.lexsort((before["batch"], before["key"])))
        blank = encode_reasons(Table.of_records([{"key": 0, "reason": ERASED_TEXT}]))
        return Cut(notes, before, before.assign(extra=blank["extra"].repeat(len(before))))

    def _statements(self, mentioning: Ints) -> Cut:
        further = statements.read_statements(self.connection, mentioning)
        before = self.traces.statements.where(lambda rows: np.isin(rows["key"], self.keys))
        before, after = before + further, self.traces.remaining + further
        after = attrs.evolve(after, events=self._without_mentions(after.events))
        touched = distinct(
            *(_touched(getattr(before, k), getattr(after, k)) for k, _ in before + after)
        )
        kept = after.where(lambda rows: _within(rows, touched))
        rewritten = statements.encode_again(self.connection, kept)
        return Cut(tables.statements, self._leaves(tables.statements, touched), rewritten)

    def _links(self) -> Cut:
        """A listing that takes over statements from the erased takes over their links."""
        traces, before = self.traces, self._read(tables.links).drop("line")
        theirs = bulk.rows_of(self.connection, tables.links, traces.erased.listings["key"])
        inherited = [theirs.assign(key=np.full(len(theirs), key)) for key in traces.heirs.tolist()]
        rows = Table.concat([before, *inherited]).drop("line")
        needed = {
            (key, link)
            for versions in (traces.remaining.results, traces.remaining.events)
            for key, references in references_in(versions).items()
            for link in digests(traces.source, RESULT, references)
        }
        in_use = {*traces.remaining.numbers("key").tolist(), *self.keys[self.keys > 0].tolist()}
        wanted = [
            key in in_use
            and ((key, link) in needed if link.startswith(RESULT) else link not in traces.links)
            for key, link in zip(rows["key"].tolist(), rows["link"], strict=True)
        ]
        return self._cut(tables.links, before, rows.take(np.array(wanted, bool)), with_lines)

    def _facts(self) -> Cut:
        before = encoding.decode(tables.listing_facts, self._read(tables.listing_facts))
        named = before.assign(listing_id=copies("", len(before)))
        after = self.traces.without_numbers(named).drop("listing_id")
        return self._cut(tables.listing_facts, before, after, encoding.encode_facts)

    def _events(self, mentioning: Ints) -> Cut:
        before = bulk.rows_of(self.connection, tables.events, distinct(self.keys, mentioning))
        unwanted = self.traces.are_traces(before) & np.isin(before["key"], self.keys)
        return self._cut(tables.events, before, self._without_mentions(before.take(~unwanted)))

    def _results(self) -> Cut:
        """Those that format 0002 kept."""
        before = self._read(tables.results)
        unwanted = self.traces.are_traces(before) | self.traces.have_lost_their_reference(before)
        return self._cut(tables.results, before, before.take(~unwanted))

    def _updates_and_forecasts(self) -> Iterator[Cut]:
        before = unpack_extra(encoding.values_of(tables.updates, self._read(tables.updates)))
        after, changed = before, np.zeros(len(before), dtype=bool)
        for name, rows in self.traces.in_updates(before).items():
            notes_of_value = [*NOTES.get(name, ()), *encoding.retired_notes(name)]
            after, changed = after.blanked([name, *notes_of_value], rows), changed | rows
        yield self._cut(tables.updates, before, after, encoding.encode_updates)
        if changed.any():
            yield from self._forecasts(self._resting_on(before, changed))

    def _resting_on(self, versions: Table, changed: Bools) -> Ints:
        """The leaves of the forecasts that could see any `changed` version of an update."""
        order = np.lexsort((versions["batch"], slot_of(versions)))
        replaced_in = np.roll(versions["batch"][order], -1)
        replaced_in[run_ends(slot_of(versions)[order])] = tables.LATEST
        seen = versions.select(["key", "batch", "date"]).take(order).assign(replaced_in=replaced_in)
        found = []
        for row in seen.take(changed[order]).records():
            period = {"first": row["batch"], "replaced_in": row["replaced_in"], "day": row["date"]}
            numbers = np.array(self.connection.scalars(_RUNS, period).all(), np.int64)
            found.append(paired(np.int64(row["key"]), numbers))
        return distinct(*found)

    def _forecasts(self, resting: Ints) -> Iterator[Cut]:
        """A later forecast that shared the inputs of a deleted one is stored in full instead."""
        full = compact_runs.parts_about(self.connection, self.keys)
        gone = {table: np.isin(paired(r["key"], r["run"]), resting) for table, r in full.items()}
        stored = self._read(forecasts)
        bases = np.nan_to_num(stored["base"]).astype(np.int64)
        orphaned = np.isin(paired(stored["key"], bases), resting) & ~gone[forecasts]
        after = full[forecasts].take(orphaned)
        compact = stored.take(orphaned).drop("base", "changes").assign(**after.columns)
        yield Cut(forecasts, full[forecasts].take(gone[forecasts] | orphaned), after, compact)
        yield Cut(tables.chances, full[tables.chances].take(gone[tables.chances]), Table())

    def _read(self, table: sa.Table) -> Table:
        return bulk.rows_of(self.connection, table, self.keys)

    def _leaves(self, table: sa.Table, leaves: Ints) -> Table:
        stored = bulk.rows_of(self.connection, table, distinct(leaves >> 32))
        return stored.take(_within(stored, leaves))

    def _cut(
        self, table: sa.Table, before: Table, after: Table, encode: _Encoder = lambda rows: rows
    ) -> Cut:
        """From the decoded rows of a table. Leaves in which nothing differs stay as they are."""
        touched = _touched(before, after)
        after = after.take(_within(after, touched))
        parts = []
        for number in distinct(after["batch"]).tolist():
            rows = after.take(after["batch"] == number).drop("batch")
            rows = encode(rows.sorted_by(rows["key"]))
            parts.append(rows.assign(batch=np.full(len(rows), number)))
        return Cut(table, self._leaves(table, touched), Table.concat(parts))


def _within(rows: Table, leaves: Ints) -> Bools:
    return np.isin(paired(rows["key"], rows["batch"]), leaves)


def _touched(before: Table, after: Table) -> Ints:
    """The leaves that have lost or gained a row."""
    old, new = (fingerprints(rows, rows.names) for rows in (before, after))
    differing = (before.take(~among(old, new)), after.take(~among(new, old)))
    return distinct(*(paired(rows["key"], rows["batch"]) for rows in differing if len(rows)))
