"""Keeping a stored value where today's rule would derive another from the carried statements.

For example, 0.2.0 counted a treatment in the afternoon towards that morning's creatinine. The
`dialysis` that it stored for that draw is then carried as a stated value.
"""

import attrs
import numpy as np

from waitlist.domain.events import EXCEPTION
from waitlist.domain.fields import value_names
from waitlist.domain.moments import EARLIEST_DATE, moment_of, rows_at, slot_at
from waitlist.domain.result import Status
from waitlist.domain.table import (
    Bools,
    Dates,
    Ints,
    Table,
    distinct,
    find_sorted,
    is_missing,
    rank_in_run,
    run_starts,
)
from waitlist.record.changes import Changes
from waitlist.record.draws import PLACE, with_notes
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.statements import Statements
from waitlist_adapters.sql.carrying.stored import RENAMED


def lost_values(changes: Changes) -> dict[str, Ints]:
    """By field, the moments at which the derived values are not the stored ones."""
    if not len(changes.updates):
        return {}
    listings = changes.after.listings
    duplicates = listings["key"][~np.isnan(listings["merged_into"])]
    changed = moment_of(changes.updates)[~np.isin(changes.updates["key"], duplicates)]
    before, after = (
        rows.take(np.isin(moment_of(rows), changed))
        for rows in (changes.before.updates, changes.after.updates)
    )
    found = {}
    for name in sorted({*value_names(before), *value_names(after)} - {*RENAMED.values()}):
        (old_at, old), (new_at, new) = _values(before, name), _values(after, name)
        if len(moments := distinct(old_at[~among(old, new)], new_at[~among(new, old)])):
            found[name] = moments
    return found


def pinned(statements: Statements, stored: Table, name: str, moments: Ints) -> Statements:
    """The statements, with a field's `stored` values at some moments in place of all others.

    Where nothing was stored, each result is cancelled, so that it stays gone if it comes again.
    """
    stored = stored.take(np.isin(moment_of(stored), moments))
    values = _having(stored, name).select([*PLACE, *with_notes(name)])
    panels, results = statements.panels, statements.results
    entries, events, snapshots = statements.entries, statements.events, statements.snapshots
    values = values.assign(said_on=_said_on(values, panels))
    if len(panels):
        panels = panels.blanked(with_notes(name), np.isin(moment_of(panels), moments))
    if len(results):
        gone = _about(results, "test", name, moments)
        results = results.assign(status=np.where(gone, Status.CANCELLED.value, results["status"]))
        results = results.take(~_about(results, "test", name, moment_of(values)))
    if len(entries):
        typed_values = _about(entries, "test", name, moments) & entries.filled(["value", "text"])
        entries = entries.take(~typed_values)
    if len(events) and name == EXCEPTION.name:
        events = events.take(~_about(events, "kind", name, moments))
    if name in snapshots:
        keys = rows_at(slot_at(moments, np.zeros_like(moments)))["key"]
        theirs = np.isin(snapshots["key"], keys) & ~is_missing(snapshots[name])
        snapshots = snapshots.assign(is_carried=np.where(theirs, 1, snapshots["is_carried"]))
    return attrs.evolve(
        statements,
        panels=Table.concat([panels, values]),
        snapshots=snapshots,
        results=results,
        entries=entries,
        events=events,
    )


def _about(rows: Table, column: str, name: str, moments: Ints) -> Bools:
    return np.asarray((rows[column] == name) & np.isin(moment_of(rows), moments))


def _said_on(values: Table, panels: Table) -> Dates:
    """That of the panels of the same moments."""
    days = np.full(len(values), EARLIEST_DATE)
    if len(panels):
        panels = panels.select([*PLACE, "said_on"]).sorted_by(moment_of(panels))
        rows = find_sorted(moment_of(values), moment_of(panels))
        days[rows >= 0] = panels["said_on"][rows[rows >= 0]]
    return days


def _having(updates: Table, name: str) -> Table:
    return updates.take(~is_missing(updates[name]) if name in updates else slice(0))


def _values(updates: Table, name: str) -> tuple[Ints, Ints]:
    """The moment of each value of a field, and a fingerprint of it and of its place there."""
    rows = _having(updates, name)
    moments = moment_of(rows)
    rows = rows.assign(draw=rank_in_run(run_starts(moments)))
    return moments, fingerprints(rows, [*PLACE, *with_notes(name)])
