"""Taking stored values back."""

import numpy as np

from waitlist.domain.fields import LAB_NOTES
from waitlist.domain.table import DATE, TEXT, Dates, Ints, Table, blank, is_missing
from waitlist.domain.versions.draws import IDENTITY
from waitlist.domain.versions.precedence import Authority, Merged, Versions, merge


def withdraw(stored: Versions, slots: Ints, fields: Table, authority: Authority) -> Merged:
    """Blank `fields["field"][i]` in the row stored at `slots[i]`, where there is such a row."""
    found = stored.latest(slots) >= 0
    distinct, row = np.unique(slots[found], return_inverse=True)
    named = fields["field"][found]
    marks = {field: np.isin(np.arange(len(distinct)), row[named == field]) for field in set(named)}
    identity = stored.rows.select(IDENTITY).take(stored.latest(distinct))
    never_confirmed: Dates = blank(len(distinct), DATE)
    return merge(stored, identity, distinct, authority, never_confirmed, marks)


def by_reference(updates: Table, withdrawals: Table, stored: Versions) -> Table:
    """Withdrawals of stored results that their sender has since re-dated or taken back.

    A sender's reference identifies a result, so it can stand at only one moment.
    """
    found = []
    current = stored.rows.take(stored.latest(np.unique(stored.slot)))
    taken_back = withdrawals.select(["key", "reference"]).records()
    gone = {(row["key"], row["reference"]): None for row in taken_back if row.get("reference")}
    for lab, (*_, reference) in LAB_NOTES.items():
        if reference in current:
            moment = gone | {
                (row["key"], row[reference]): (row["date"], row["second"])
                for row in updates.select([*IDENTITY, reference]).records()
                if row.get(reference)
            }
            held = current.select([*IDENTITY, reference]).take(~is_missing(current[reference]))
            stale = [
                moment.get((row["key"], row[reference]), here := (row["date"], row["second"]))
                != here
                for row in held.records()
            ]
            held = held.select(IDENTITY).take(np.array(stale, dtype=bool))
            found.append(held.assign(field=np.full(len(held), lab, dtype=TEXT)))
    return Table.concat(found)
