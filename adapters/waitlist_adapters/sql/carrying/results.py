"""The results whose identifiers and statuses were remembered, so that later versions find them."""

import numpy as np

from waitlist.domain.fields import LABS, bound_of
from waitlist.domain.moments import whole_seconds
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import TEXT, Bools, Table, find_sorted, is_missing, run_ends
from waitlist.record.draws import with_notes
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.intake import RESULT_COLUMNS

#: Release 0.1.0 kept a status as its place among these, times `_STEP`, in a lab's `revision`.
_STATUSES = np.array(["superseded", "preliminary", "final", "corrected", "cancelled"], TEXT)
_STEP = 1e10
_VALUE = ["key", "date", "second", "value"]


def beside_updates(updates: Table, is_latest: Bools) -> Table:
    """The results whose `reference` release 0.1.0 kept in the update itself."""
    found = []
    for lab in (lab for lab in LABS if f"{lab}_reference" in updates):
        named = ~is_missing(updates[f"{lab}_reference"]) & ~np.isnan(updates[lab])
        rows = updates.take(named & is_latest)
        revision = rows.completed({f"{lab}_revision": rows[lab].dtype})[f"{lab}_revision"]
        step = np.nan_to_num(revision // _STEP, nan=2).astype(np.int64)
        found.append(
            rows.select(["key", "date", "second", "said_on"]).assign(
                test=np.full(len(rows), lab, TEXT),
                value=rows[lab],
                reference=rows[f"{lab}_reference"],
                status=_STATUSES[step],
            )
        )
    return Table.concat(found)


def with_results(panels: Table, versions: Table) -> tuple[Table, Table]:
    """The panels less each value that a remembered version explains, and the results to carry.

    Those are the versions that stand, and the cancellations that keep others from coming back.
    `versions` are oldest first.
    """
    if not len(versions):
        return panels, Table()
    versions = versions.completed(RESULT_COLUMNS).select(["key", "said_on", *RESULT_COLUMNS])
    versions = versions.assign(second=whole_seconds(versions["second"].astype(float)))
    void = _has_status(versions, Status.CANCELLED) | _has_status(versions, Status.SUPERSEDED)
    valued = ~void & ~np.isnan(versions["value"]) & (versions["specimen"] != OTHER_SPECIMEN)

    found = [versions.take(slice(0))]
    for test in panels.select(set(versions["test"][valued])).names:
        rows = np.flatnonzero(np.isin(panels["key"], versions["key"]) & ~np.isnan(panels[test]))
        stored = fingerprints(panels.select(_VALUE).assign(value=panels[test]).take(rows), _VALUE)
        own = versions.take(valued & (versions["test"] == test))
        own = own.sorted_by(fingerprints(own, _VALUE))
        own = own.take(run_ends(fingerprints(own, _VALUE)))
        order = np.argsort(stored, kind="stable")
        place = find_sorted(fingerprints(own, _VALUE), stored[order])
        own, rows = own.take(place >= 0), rows[order[place[place >= 0]]]
        found.append(
            own.assign(
                draw=panels["draw"][rows],
                said_on=panels["said_on"][rows],
                bound=bound_of(panels, test)[rows],
                admitted=np.where(_has_status(own, Status.PRELIMINARY), 1, np.nan),
            )
        )
        panels = panels.blanked(with_notes(test), np.isin(np.arange(len(panels)), rows))
    standing = Table.concat(found)
    return panels, Table.concat([standing, _cancellations(versions, valued, standing)])


def _cancellations(versions: Table, valued: Bools, standing: Table) -> Table:
    """Where a result had moved away, 0.2.0 left a version with no value. That cancels it there."""
    identity = fingerprints(versions, ["key", "reference"])
    named = ~is_missing(versions["reference"])
    left_behind = named & np.isnan(versions["value"]) & among(identity, identity[valued])
    left_behind &= ~_has_status(versions, Status.PRELIMINARY)
    overtaken = named & among(identity, fingerprints(standing, ["key", "reference"]))
    rows = versions.take((_has_status(versions, Status.CANCELLED) | left_behind) & ~overtaken)
    return rows.assign(
        status=np.full(len(rows), Status.CANCELLED.value, TEXT), draw=np.zeros(len(rows), np.int64)
    )


def _has_status(versions: Table, status: Status) -> Bools:
    return np.asarray(versions["status"] == status.value)
