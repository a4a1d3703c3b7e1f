"""The time that people spent on the list, with each day and each ending counted once a person."""

from itertools import groupby

import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.history import History
from waitlist.domain.outcomes import ELSEWHERE, Outcome
from waitlist.domain.table import Ints, Table, is_missing, run_ends

_ENDS_EVERY_LISTING = {*(one.value for one in Outcome if one.befalls_the_patient), ELSEWHERE}


def time_at_risk(history: History) -> Table:
    """Each `listing` is at risk after day `start`, up to day `stop`, and then has its `ending`.

    Days are numbered from 1970, and an ending is an outcome, `ELSEWHERE` or None. Time begins at
    listing or at a delayed entry, and ends with follow-up. A listing made in error has none.
    """
    listings = history.listings
    outcome = recorded(listings, "outcome")
    ending = np.where(recorded(listings, ELSEWHERE) == 1, ELSEWHERE, outcome)
    spells = Table(
        {
            "listing": np.arange(len(history)),
            "start": history.entry.astype(np.int64),
            "stop": history.end.astype(np.int64),
            "ending": ending,
        }
    ).blanked(["ending"], recorded(listings, "removed_on") != history.end)
    spells = spells.take(
        (spells["stop"] >= spells["start"]) & (outcome != Outcome.REMOVED_IN_ERROR)
    )
    patient = history.patient[spells["listing"]]
    order = np.lexsort((spells["start"], patient))
    several = order[np.bincount(patient)[patient[order]] > 1]
    for _, rows in groupby(several.tolist(), key=patient.__getitem__):
        _count_once(spells, list(rows))
    return spells


def _count_once(spells: Table, rows: list[int]) -> None:
    """Trim in place one patient's spells, given in order of their start.

    Listings that overlap are one wait. It ends at the first death or transplant on any of them, or
    else when the last of them does, and only that ending counts.
    """
    start, stop, ending = spells["start"], spells["stop"], spells["ending"]

    def closing(wait: list[int]) -> int:
        final = [row for row in wait if ending[row] in _ENDS_EVERY_LISTING]
        if not final:
            return max(wait, key=lambda row: (stop[row], ending[row] is None))
        # Where another centre's record of a transplant is at hand, it may be dated a little apart.
        own = [row for row in final if ending[row] != ELSEWHERE] or final
        return min(own, key=lambda row: (stop[row], ending[row]))

    waits = [rows[:1]]
    for row in rows[1:]:
        if start[row] < stop[closing(waits[-1])] or start[row] == start[waits[-1][0]]:
            waits[-1].append(row)
        else:
            waits.append([row])
    for wait in waits:
        last, counted_to = closing(wait), start[wait[0]]
        for row in wait:
            start[row] = counted_to
            stop[row] = max(min(stop[row], stop[last]), counted_to)
            ending[row] = ending[row] if row == last else None
            counted_to = stop[row]


def time_inactive(history: History, spells: Table) -> tuple[Ints, Ints]:
    """The `start` and `stop` of each part of `spells` during which the listing was inactive."""
    said = history.updates.select(["listing", "date"])
    active = recorded(history.updates, "active")
    said, active = said.take(~is_missing(active)), active[~is_missing(active)]
    days = said["date"].astype(np.int64)
    until = np.where(run_ends(said["listing"]), np.iinfo(np.int64).max, np.roll(days, -1))
    start, stop = np.zeros((2, len(history)), np.int64)
    start[spells["listing"]], stop[spells["listing"]] = spells["start"], spells["stop"]
    listing, inactive = said["listing"], active == 0
    return np.maximum(days, start[listing])[inactive], np.minimum(until, stop[listing])[inactive]
