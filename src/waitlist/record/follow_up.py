"""When each listing's time at risk begins and ends. The manifests of lists say, and no outcome."""

import json
from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np

from waitlist.domain.contract import Contract, ListKind
from waitlist.domain.fields import LISTED_AS, recorded
from waitlist.domain.table import DATE, Bools, Dates, Table, blank, is_missing
from waitlist.record.manifest import Manifest


def follow_up(listings: Table, newest_first: Iterable[Manifest]) -> tuple[Dates, Dates]:
    """The day until which each listing is followed, and that of the first whole list without it.

    A listing is followed to the last list that held it, and on through later files of changes.
    One whose removal is known is followed until a whole list drops it, as those who waited on were.
    Part of a list follows nobody further than the source has followed everyone.
    """
    removed, unseen = ~np.isnat(recorded(listings, "removed_on")), _listed_as(listings)
    followed_until, dropped_on = blank(len(listings), DATE), blank(len(listings), DATE)
    everyone_until = None
    # Of the lists that are newer than the one in hand: the oldest whole one, and the newest file
    # of changes before that.
    next_whole: Manifest | None = None
    last_changes: Manifest | None = None
    for manifest in newest_first:
        rows = unseen["row"][_are_in(unseen, manifest)]
        until = max(manifest.until, (last_changes or manifest).until)
        followed_until[rows] = until
        unseen = unseen.take(np.isnat(followed_until[unseen["row"]]))
        if next_whole:
            dropped_on[rows] = next_whole.extracted_on
            followed_until[rows[removed[rows]]] = max(until, next_whole.until)

        if manifest.kind is not ListKind.PART and everyone_until is None:
            everyone_until = np.datetime64(manifest.until)
            followed_until = np.minimum(followed_until, everyone_until)
        if manifest.kind is ListKind.WHOLE:
            next_whole, last_changes = manifest, None
        elif manifest.kind is ListKind.CHANGES:
            last_changes = last_changes or manifest
        if everyone_until is not None and not len(unseen):
            break
    return followed_until, dropped_on


def are_listed(listings: Table, manifest: Manifest) -> Bools:
    """Which listings a list holds."""
    keys = _listed_as(listings)
    return np.bincount(keys["row"][_are_in(keys, manifest)], minlength=len(listings)) > 0


def _listed_as(listings: Table) -> Table:
    """The `row` of each listing, beside each `key` that means it, and `until` which date."""
    keys, notes, count = (
        listings["key"].astype(np.int64),
        recorded(listings, LISTED_AS),
        len(listings),
    )
    own = Table({"row": np.arange(count), "key": keys, "until": blank(count, DATE)})
    others = [
        {"row": row, "key": key, "until": np.datetime64(until, "D")}
        for row in np.flatnonzero(~is_missing(notes))
        for key, until in json.loads(notes[row])
    ]
    return Table.concat([own.take(is_missing(notes)), Table.of_records(others)]) if others else own


def _are_in(keys: Table, manifest: Manifest) -> Bools:
    outdated = keys["until"] < np.datetime64(manifest.extracted_on)
    return np.asarray(manifest.listed.holds(keys["key"]) & ~outdated)


def delayed_entry(listings: Table, lists: Sequence[Manifest], contract: Contract) -> date | None:
    """The day before which a source lacks those who left the list, given all of its listings.

    Unless the contract says, a source that knows of no removal by the date of its first list has
    given only those who were still waiting then.
    """
    if contract.covers_from:
        listed_before = listings["listed_on"] < np.datetime64(contract.covers_from)
        return contract.covers_from if listed_before.any() else None
    if not lists:
        return None
    first = min(manifest.until for manifest in lists)
    return None if (recorded(listings, "removed_on") <= np.datetime64(first)).any() else first
