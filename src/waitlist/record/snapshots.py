"""Dating the labs and statuses that come in a table of listings, with no date of their own."""

import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.fields import LABS, PRESUMED, SCORE_UNDATED, recorded, value_names
from waitlist.domain.moments import UNTIMED, day_of
from waitlist.domain.table import Bools, Table, is_missing, pick, run_ends, run_starts
from waitlist.record.deliveries import Deliveries
from waitlist.record.draws import with_notes
from waitlist.record.identity import Register
from waitlist.record.listings import never_falling

#: How a value is dated. A statement's `draw` is one of the first two; the contract may say more.
_UNDECLARED, _CURRENT, _DECLARED_CURRENT, _DECLARED_AT_LISTING = _TIMINGS = range(4)


def dated(
    snapshots: Table, register: Register, deliveries: Deliveries, contract: Contract
) -> tuple[Table, Table]:
    """The values of the day of listing, and those of each extract's day, in order of time.

    Unless anything says otherwise, the first values that a listing has are those of its day of
    listing. Where two deliveries of one day differ, the later has mended the earlier.
    An upgrade gives the later ones their `date`. One that it marks `is_carried` is among the panels
    already. It only tells what is new, unless a list with such values moves the day of listing.
    """
    snapshots = _as_declared(snapshots, contract)
    place = register.place_of(snapshots)
    snapshots, place = snapshots.take(place >= 0), place[place >= 0]
    said = deliveries.changes(snapshots, len(_TIMINGS) * place + snapshots["draw"])
    days = recorded(snapshots, "date")[said["row"]]
    days = never_falling(said["subject"], np.where(np.isnat(days), said["snapshot_on"], days))
    is_fixed = snapshots["draw"][said["row"]] == _DECLARED_AT_LISTING
    counts = np.where(is_fixed, run_ends(said["subject"]), run_ends(said["subject"], days))
    said, days = said.take(counts), days[counts]

    rows, listings = snapshots.take(said["row"]), register.listings.take(place[said["row"]])
    at_listing = run_starts(said["subject"]) & ((rows["draw"] == _UNDECLARED) | is_fixed[counts])
    moved = ~run_ends(said["subject"]) & (recorded(rows, "listed_on") != listings["listed_on"])
    is_new = (recorded(rows, "is_carried") != 1) | (at_listing & moved)
    days = np.fmax(np.fmin(days, listings["removed_on"]), listings["listed_on"])
    rows = rows.select(n for name in value_names(rows) for n in with_notes(name)).assign(
        key=listings["key"],
        date=np.where(at_listing, listings["listed_on"], days),
        second=np.full(len(rows), UNTIMED),
        draw=np.zeros(len(rows), np.int64),
        listing=said["subject"],
    )
    if "allocation_score" in rows:
        rows = rows.assign(
            **{SCORE_UNDATED: np.where(rows.filled(["allocation_score"]), 1, np.nan)}
        )
    return rows.take(at_listing & is_new), _changes(rows).take(~at_listing & is_new)


def _as_declared(snapshots: Table, contract: Contract) -> Table:
    """Each field that the contract has since dated moves to a row of its own."""
    undeclared, parts = snapshots["draw"] == _UNDECLARED, []
    declared = {_DECLARED_CURRENT: contract.current, _DECLARED_AT_LISTING: contract.at_listing}
    for timing, fields in declared.items():
        if names := snapshots.select(fields).names:
            others = [n for n in value_names(snapshots) if n not in names]
            rows = snapshots.drop(*(n for name in others for n in with_notes(name)))
            rows = rows.take(undeclared & rows.filled(names))
            parts.append(rows.assign(draw=np.full(len(rows), timing)))
            snapshots = snapshots.blanked(
                [n for name in names for n in with_notes(name)], undeclared
            )
    return Table.concat([snapshots, *parts])


def _changes(rows: Table) -> Table:
    """Without the values that repeat the last delivery's."""
    return _only(rows, {name: _differs_from_the_last(rows, name) for name in value_names(rows)})


def _only(rows: Table, news: dict[str, Bools]) -> Table:
    """With only those values of each field that are `news`. One new lab renews those beside it."""
    redrawn = np.logical_or.reduce([news[lab] for lab in LABS if lab in news], initial=False)
    for name, is_new in news.items():
        rows = rows.blanked(with_notes(name), ~(is_new | (redrawn & (name in LABS))))
    return rows


def _differs_from_the_last(rows: Table, name: str) -> Bools:
    filled = np.flatnonzero(~is_missing(rows[name]))
    found = np.zeros(len(rows), dtype=bool)
    found[filled] = run_starts(rows["listing"][filled], rows[name][filled])
    return found


def news_in(later: Table, updates: Table, fallen: Table) -> Table:
    """The values of extracts' days, less those that the dated `updates` had already given.

    A list that shows the latest labs is showing an old draw, and must not make it look fresh. Nor
    may it bring back one of the `fallen` values, which have since been corrected or cancelled.
    """
    later = later.sorted_by(day_of(later))
    for lab in later.select(LABS).names if len(fallen) else ():
        wrong = fallen.take(fallen["test"] == lab)
        wrong = wrong.select(["key", "date"]).assign(**{lab: wrong["value"]})
        was_shown = _is_known(later, Table.concat([updates.select(wrong.names), wrong]), lab)
        # It is dropped, so that it is neither renewed nor taken for what the next list changes.
        later = later.blanked(with_notes(lab), was_shown & ~_is_known(later, updates, lab))
    names = value_names(later)
    later = _only(later, {n: later.filled([n]) & ~_is_known(later, updates, n) for n in names})
    return later.take(later.filled(names))


def _is_known(later: Table, updates: Table, name: str) -> Bools:
    """Which values are the one that held already, by the updates or by an earlier extract."""
    told = updates.select(["key", "date", name]) if name in updates else Table()
    own = later.select(["key", "date", name]).assign(line=np.arange(len(later)))
    rows = Table.concat([told, own])
    rows = rows.take(~is_missing(rows[name]))
    rows = rows.sorted_by(day_of(rows))
    first = run_starts(rows["key"])
    before = pick(rows[name], np.where(first, -1, np.arange(len(rows)) - 1))
    if name in PRESUMED:
        before[first] = PRESUMED[name]
    repeated = rows["line"][(rows[name] == before) & ~is_missing(rows["line"])]
    return np.isin(np.arange(len(later)), repeated)
