"""Taking stored values back."""

import numpy as np

from waitlist.domain.fields import UPDATE_FIELDS
from waitlist.domain.table import DATE, TEXT, Ints, Table, blank, pick
from waitlist.domain.versions.draws import IDENTITY
from waitlist.domain.versions.precedence import Authority, Versions, merge


def withdraw(stored: Versions, slots: Ints, fields: Table, authority: Authority) -> Table:
    """New versions of the rows stored at `slots[i]`, with `fields["field"][i]` made blank."""
    found = stored.latest(slots) >= 0
    distinct, row = np.unique(slots[found], return_inverse=True)
    named = fields["field"][found]
    marks = {field: np.isin(np.arange(len(distinct)), row[named == field]) for field in set(named)}
    identity = stored.rows.select(IDENTITY).take(stored.latest(distinct))
    never_confirmed = blank(len(distinct), DATE)
    return merge(stored, identity, distinct, authority, never_confirmed, withdrawn=marks).to_store


def left_behind(listings: Table, stored: Versions, updates: Table) -> Table:
    """Withdrawals of each listing-day panel that has moved with a corrected listing date.

    That is so where `updates` hold the new day of listing, and no longer the old one.
    """
    before = pick(stored.rows["listed_on"], stored.latest(listings["key"]))
    moved = listings.assign(date=before).take(
        ~np.isnat(before) & (before != listings.get("listed_on", DATE))
    )
    theirs = updates.select(["key", "date"]).take(np.isin(updates["key"], moved["key"]))
    held = {(row["key"], row["date"]) for row in theirs.records()}
    stale = [
        (row["key"], row["listed_on"]) in held and (row["key"], row["date"]) not in held
        for row in moved.select(["key", "listed_on", "date"]).records()
    ]
    panels = moved.select(["key", "date"]).take(np.flatnonzero(stale).repeat(len(UPDATE_FIELDS)))
    return panels.assign(field=np.resize(np.array(list(UPDATE_FIELDS), dtype=TEXT), len(panels)))
