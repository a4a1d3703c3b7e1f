"""The values that came with no date in tables of listings, which were stored as dated updates."""

import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.fields import LABS, value_names
from waitlist.domain.moments import EARLIEST_DATE, UNTIMED, day_of
from waitlist.domain.table import Bools, Table, is_missing, run_ends, run_starts
from waitlist.record.draws import with_notes
from waitlist.record.identity import stems_of
from waitlist_adapters.sql.carrying.files import Files

#: 0.2.0 took a list's labs as current if it changed them for this many waiting, and this share.
_FEWEST_CHANGED, _LEAST_SHARE = 2, 0.1


def with_current_labs(contract: Contract, listings: Table, updates: Table) -> Contract:
    labs = sorted((Files(contract).undated_fields or [set()])[0] & {*LABS})
    changed = np.bincount(updates["batch"][updates.filled(labs) & (updates["from_snapshot"] == 1)])
    least = max(_FEWEST_CHANGED, _LEAST_SHARE * np.isnat(listings["removed_on"]).sum())
    return contract.amended({"current": labs}) if (changed >= least).any() else contract


def set_apart(panels: Table, later: Bools, versions: Table, files: Files) -> tuple[Table, Table]:
    """The panels less what the lists gave, and that as statements.

    Those are the values of the day of listing, and the `later` ones that a list dated by its own
    day. What may have had a date of its own stays in its panel, and is marked `is_carried`.
    """
    undated, current = files.undated_fields or (set(value_names(panels)), set(LABS))
    listed = versions.select(["key", "listing_id", "said_on"]).assign(date=versions["listed_on"])
    first_heard = listed["said_on"][run_starts(listed["key"])]
    listings = listed.take(run_ends(listed["key"]))
    on_listing_day = np.isin(day_of(panels), day_of(listed)) & ~later
    is_alone = (panels["second"] == UNTIMED) & (panels["draw"] == 0) & bool(files.undated_fields)

    found, rest = [], panels
    for draw, fields in enumerate([undated, current]):
        if not (names := panels.select(sorted(fields)).names):
            continue
        count = np.sum([~is_missing(panels[name]) for name in names], axis=0)
        first = np.flatnonzero(on_listing_day & (count > 0))
        first = first[np.lexsort((-count[first], panels["key"][first]))]
        first = first[run_starts(panels["key"][first])]
        rows = np.append(first, np.flatnonzero(later & (count > 0)))
        rows = rows[np.argsort(panels["key"][rows], kind="stable")]
        columns = [column for name in names for column in with_notes(name)]
        own, is_later = panels.select(["key", "date", "said_on", *columns]).take(rows), later[rows]
        place = np.searchsorted(listings["key"], own["key"])

        sure = is_later
        if fields is undated and undated.isdisjoint(files.contract.current):
            follows = ~run_starts(own["key"]) & undated.isdisjoint(current)
            sure = np.where(is_later, follows, own["date"] == listings["date"][place])
        sure = sure & is_alone[rows]
        heard_on = np.where(sure, first_heard[place], EARLIEST_DATE)
        own = own.blanked(["date"], ~is_later).assign(
            listing_id=stems_of(listings["listing_id"])[place],
            listed_on=listings["date"][place],
            said_on=np.where(is_later, own["said_on"], heard_on),
            draw=np.full(len(own), draw),
            is_carried=np.where(sure, np.nan, 1),
        )
        found.append(own)
        rest = rest.blanked(columns, np.isin(np.arange(len(panels)), rows[sure]))
    return rest, Table.concat(found)
