"""Keeping a stored value where today's rule would derive another from the carried statements.

For example, 0.2.0 counted a treatment in the afternoon towards that morning's creatinine. The
`dialysis` that it stored for that draw is then carried as a stated value.
"""

import numpy as np

from waitlist.domain.events import EXCEPTION
from waitlist.domain.fields import SCORE_UNDATED, value_names
from waitlist.domain.moments import UNTIMED, moment_of
from waitlist.domain.result import Status
from waitlist.domain.table import Bools, Table, is_missing, rank_in_run, run_ends, run_starts
from waitlist.record.changes import Changes
from waitlist.record.draws import PLACE, with_notes
from waitlist.record.fingerprints import among, fingerprints, shares
from waitlist.record.statements import Statements
from waitlist_adapters.sql.carrying.stored import RENAMED


def pinned(said: Statements, changes: Changes) -> Statements:
    """The statements, with the stored values wherever the `changes` that they make lose any."""
    if not len(changes.updates):
        return said
    listings = changes.after.listings
    duplicates = listings["key"][~np.isnan(listings["merged_into"])]
    changed = moment_of(changes.updates)[~np.isin(changes.updates["key"], duplicates)]
    before, after = (
        rows.take(np.isin(moment_of(rows), changed))
        for rows in (changes.before.updates, changes.after.updates)
    )
    for name in sorted({*value_names(before), *value_names(after)} - {*RENAMED.values()}):
        old, new = _values(before, name), _values(after, name)
        lost = old.take(~among(old["mark"], new["mark"]))
        gained = new.take(~among(new["mark"], old["mark"]))
        if len(wrong := Table.concat([lost, gained])):
            stored = old.drop("mark").take(np.isin(moment_of(old), moment_of(wrong)))
            said = _with_only(said, name, stored, wrong)
    return said


def _with_only(said: Statements, name: str, stored: Table, wrong: Table) -> Statements:
    """With a field's `stored` values in place of all that is said at the moments of `wrong` ones.

    Where nothing was stored, each result is cancelled, so that it stays gone if it comes again.
    """

    def about(rows: Table, column: str, moments: Table = wrong) -> Bools:
        return np.asarray((rows[column] == name) & np.isin(moment_of(rows), moment_of(moments)))

    kinds = dict(said)
    if len(rows := said.panels):
        rows = rows.blanked(with_notes(name), np.isin(moment_of(rows), moment_of(wrong)))
    kinds["panels"] = Table.concat([rows, stored])
    if len(rows := said.results):
        status = np.where(about(rows, "test"), Status.CANCELLED.value, rows["status"])
        kinds["results"] = rows.assign(status=status).take(~about(rows, "test", stored))
    if len(rows := said.typed_values):
        # A typed value that is the last of its untimed draws must still outrank the source's.
        last = stored.take(run_ends(moment_of(stored)) & (stored["second"] == UNTIMED))
        stays = shares(rows.assign(**{name: rows["value"]}), last, [*PLACE[:3], name])
        goes = about(rows, "test") & rows.filled(["value", "text"]) & ~stays
        kinds["typed_values"] = rows.take(~goes)
    if len(rows := said.events) and name == EXCEPTION.name:
        kinds["events"] = rows.take(~about(rows, "kind"))
    if name in (rows := said.snapshots):
        theirs = np.isin(rows["key"], wrong["key"]) & ~is_missing(rows[name])
        kinds["snapshots"] = rows.assign(is_carried=np.where(theirs, 1, rows["is_carried"]))
    return Statements(**kinds)


def _values(updates: Table, name: str) -> Table:
    """The values of a field, each with a `mark` of itself and of its turn at its moment."""
    rows = updates.select([*PLACE, *with_notes(name)]).drop(SCORE_UNDATED)  # no release stored it
    rows = rows.take(~is_missing(rows[name]) if name in rows else slice(0))
    in_turn = rows.assign(draw=rank_in_run(run_starts(moment_of(rows))))
    return rows.assign(mark=fingerprints(in_turn, rows.names))
