"""Keeping a stored value where today's rule would derive another from the carried statements.

For example, 0.2.0 counted a treatment in the afternoon towards that morning's creatinine. The
`dialysis` that it stored for that draw is then carried as a stated value.
"""

import attrs
import numpy as np

from waitlist.domain.events import EXCEPTION
from waitlist.domain.fields import value_names
from waitlist.domain.moments import EARLIEST_DATE, moment_of
from waitlist.domain.table import Bools, Ints, Table, distinct, is_missing, rank_in_run, run_starts
from waitlist.record.changes import Changes
from waitlist.record.draws import PLACE, with_notes
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.statements import Statements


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
    for name in {*value_names(before), *value_names(after)}:
        (old_at, old), (new_at, new) = _values(before, name), _values(after, name)
        if len(moments := distinct(old_at[~among(old, new)], new_at[~among(new, old)])):
            found[name] = moments
    return found


def pinned(statements: Statements, stored: Table, name: str, moments: Ints) -> Statements:
    """The statements, with a field's `stored` values at some moments in place of all others."""

    def without(rows: Table, column: str, subject: str, spared: Bools | None = None) -> Table:
        if not len(rows):
            return rows
        wrong = (rows[column] == subject) & np.isin(moment_of(rows), moments)
        return rows.take(~wrong if spared is None else ~wrong | spared)

    panels, entries = statements.panels, statements.entries
    values = stored.select([*PLACE, *with_notes(name)]).take(np.isin(moment_of(stored), moments))
    values = values.assign(said_on=_said_on(values, panels))
    panels = panels.blanked(with_notes(name), np.isin(moment_of(panels), moments))
    events = statements.events
    return attrs.evolve(
        statements,
        panels=Table.concat([panels, values]) if name in values else panels,
        results=without(statements.results, "test", name),
        entries=without(entries, "test", name, ~entries.filled(["value", "text"])),
        events=without(events, "kind", name) if name == EXCEPTION.name else events,
    )


def _said_on(values: Table, panels: Table) -> np.ndarray:
    """That of the panels of the same moments."""
    panels = panels.take(np.isin(moment_of(panels), moment_of(values)))
    days = dict(zip(moment_of(panels).tolist(), panels["said_on"], strict=True))
    found = [days.get(moment, EARLIEST_DATE) for moment in moment_of(values).tolist()]
    return np.array(found, EARLIEST_DATE.dtype)


def _values(updates: Table, name: str) -> tuple[Ints, Ints]:
    """The moment of each value of a field, and a fingerprint of it and of its place there."""
    rows = updates.take(~is_missing(updates[name]) if name in updates else slice(0))
    moments = moment_of(rows)
    rows = rows.assign(draw=rank_in_run(run_starts(moments)))
    return moments, fingerprints(rows, [*PLACE, *with_notes(name)])
