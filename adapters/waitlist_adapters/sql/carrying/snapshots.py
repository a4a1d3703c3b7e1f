"""The values that came with no date in tables of listings, which were stored as dated updates."""

import numpy as np

from waitlist.domain.fields import LABS, value_names
from waitlist.domain.moments import EARLIEST_DATE, UNTIMED, day_of
from waitlist.domain.table import Bools, Table, is_missing, run_ends, run_starts
from waitlist.record.draws import PLACE, with_notes


def with_snapshots(
    panels: Table, later: Bools, listings: Table, fields: tuple[set[str], set[str]] | None
) -> tuple[Table, Table]:
    """The panels less what the lists gave of some `fields`, and that as statements.

    Those are the values of the day of listing, and the `later` ones that a list dated by its own
    day. What may have had a date of its own stays in its panel, and is marked `is_carried`.
    """
    undated, current = fields or (set(value_names(panels)), set(LABS))
    listed = listings.select(["key", "said_on"]).assign(date=listings["listed_on"])
    first_heard = listed.take(run_starts(listed["key"]))
    on_listing_day = np.isin(day_of(panels), day_of(listed)) & ~later
    is_alone = (panels["second"] == UNTIMED) & (panels["draw"] == 0) & (fields is not None)
    still_listed = np.isin(day_of(panels), day_of(listed.take(run_ends(listed["key"]))))

    found, rest = [], panels
    for draw, names in enumerate([undated, current]):
        if not (names := {*panels.select(names).names}):
            continue
        columns = panels.select(n for name in sorted(names) for n in with_notes(name)).names
        count = np.sum([~is_missing(panels[name]) for name in names], axis=0)
        first = np.flatnonzero(on_listing_day & (count > 0))
        first = first[np.lexsort((-count[first], panels["key"][first]))]
        first = first[run_starts(panels["key"][first])]
        rows = np.append(first, np.flatnonzero(later & (count > 0)))
        rows = rows[np.argsort(panels["key"][rows], kind="stable")]

        own = panels.select([*PLACE[:2], "said_on", *columns]).take(rows)
        if draw == 0:
            sure = np.where(later[rows], ~run_starts(own["key"]), still_listed[rows])
            sure &= ~later[rows] | undated.isdisjoint(current)
        else:
            sure = later[rows]
        sure &= is_alone[rows]
        heard_on = first_heard["said_on"][np.searchsorted(first_heard["key"], own["key"])]
        heard_on = np.where(sure, heard_on, EARLIEST_DATE)
        days = {name: np.where(later[rows], own[name], heard_on) for name in ("date", "said_on")}
        found.append(
            own.assign(**days, draw=np.full(len(own), draw), is_carried=np.where(sure, np.nan, 1))
        )
        rest = rest.blanked(columns, np.isin(np.arange(len(panels)), rows[sure]))
    return rest, Table.concat(found)
