"""Each listing's censoring date. It comes from the manifests of lists, and never from an outcome."""

from collections.abc import Iterable

import numpy as np

from waitlist.domain.contract import ListKind
from waitlist.domain.fields import recorded
from waitlist.domain.table import DATE, Dates, Table, blank
from waitlist.record.manifest import Manifest


def follow_up(listings: Table, newest_first: Iterable[Manifest]) -> tuple[Dates, Dates]:
    """The day until which each listing is followed, and that of the first whole list without it.

    A listing is followed to the last list that held it, and on through later files of changes.
    One whose removal is known is followed until a whole list drops it, as those who waited on were.
    Part of a list follows nobody further than the source has followed everyone.
    """
    keys, removed = listings["key"], ~np.isnat(recorded(listings, "removed_on"))
    followed_until, dropped_on = blank(len(keys), DATE), blank(len(keys), DATE)
    unseen = np.arange(len(keys))
    everyone_until = None
    # Of the lists that are newer than the one in hand: the oldest whole one, and the newest file
    # of changes before that.
    next_whole: Manifest | None = None
    last_changes: Manifest | None = None
    for manifest in newest_first:
        held = manifest.listed.holds(keys[unseen])
        rows, unseen = unseen[held], unseen[~held]
        until = max(manifest.until, (last_changes or manifest).until)
        followed_until[rows] = until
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
