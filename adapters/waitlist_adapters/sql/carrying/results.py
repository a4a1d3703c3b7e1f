"""The results whose identifiers and statuses were remembered, so that later versions find them."""

import numpy as np

from waitlist.domain.fields import LABS, bound_of
from waitlist.domain.moments import slot_of, whole_seconds
from waitlist.domain.result import OTHER_SPECIMEN, Status
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Ints,
    Table,
    copies,
    find_sorted,
    is_missing,
    run_ends,
)
from waitlist.record.draws import with_notes
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.intake import RESULT_COLUMNS

#: Release 0.1.0 kept a status as its place among these, times `_STEP`, in a lab's `revision`.
_STATUSES = np.array(["superseded", "preliminary", "final", "corrected", "cancelled"], TEXT)
_STEP = 1e10
_VALUE = ["key", "date", "second", "value"]


def beside_updates(updates: Table) -> Table:
    """The results whose `reference` release 0.1.0 kept in the versions of the update itself.

    It blanked that of a cancelled result, and of one that had moved.
    """
    found, is_latest = [], run_ends(slot_of(updates))
    for lab in (lab for lab in LABS if f"{lab}_reference" in updates):
        rows = updates.assign(reference=updates[f"{lab}_reference"], stands=is_latest)
        rows = rows.take(~is_missing(rows["reference"]) & ~np.isnan(rows[lab]))
        name = fingerprints(rows, ["reference"])
        rows = rows.take(rows["stands"] | ~among(name, name[rows["stands"]]))
        revision = rows.completed({f"{lab}_revision": NUMBER})[f"{lab}_revision"]
        step = np.nan_to_num(revision // _STEP, nan=2).astype(np.int64)
        found.append(
            rows.select(["key", "date", "said_on", "reference"]).assign(
                test=copies(lab, len(rows)),
                second=rows["second"].astype(NUMBER),
                value=rows[lab],
                bound=bound_of(rows, lab),
                status=_STATUSES[np.where(rows["stands"], step, -1)],
            )
        )
    return Table.concat(found)


def set_apart(panels: Table, versions: Table) -> tuple[Table, Table]:
    """The panels less each value that a remembered version explains, and the versions to carry.

    `versions` are oldest first, and stay so.
    """
    if not len(versions):
        return panels, Table()
    versions = versions.completed(RESULT_COLUMNS | {"turn": NUMBER})
    versions = _without_markers(versions.assign(second=whole_seconds(versions["second"])))
    versions = versions.select(["key", "said_on", *RESULT_COLUMNS])
    _, first = np.unique(fingerprints(versions, ["key", *RESULT_COLUMNS]), return_index=True)
    versions = versions.take(np.sort(first))

    void = _has_status(versions, Status.CANCELLED) | _has_status(versions, Status.SUPERSEDED)
    valued = ~void & ~np.isnan(versions["value"]) & (versions["specimen"] != OTHER_SPECIMEN)
    draw, said_on = np.zeros(len(versions), np.int64), versions["said_on"].copy()
    for test in panels.select(set(versions["test"][valued])).names:
        own = np.flatnonzero(valued & (versions["test"] == test))
        rows = _rows_of(versions.take(own), panels, test)
        own, rows = own[rows >= 0], rows[rows >= 0]
        draw[own], said_on[own] = panels["draw"][rows], panels["said_on"][rows]
        panels = panels.blanked(with_notes(test), np.isin(np.arange(len(panels)), rows))
    admitted = np.where(valued & _has_status(versions, Status.PRELIMINARY), 1, np.nan)
    return panels, versions.assign(draw=draw, said_on=said_on, admitted=admitted)


def _without_markers(versions: Table) -> Table:
    """Where a result had moved away, 0.2.0 left a version with no value.

    That is needed only if the result went to nobody on the list. It is then a cancellation.
    """
    named, valueless = ~is_missing(versions["reference"]), np.isnan(versions["value"])
    in_turn, of_listing = (fingerprints(versions, ["reference", n]) for n in ("turn", "key"))
    revising = _has_status(versions, Status.FINAL) | _has_status(versions, Status.CORRECTED)
    marker = named & valueless & revising & among(of_listing, of_listing[~valueless])
    moved = marker & among(in_turn, in_turn[~valueless & revising])
    ends = marker & _has_status(versions, Status.FINAL)
    status = np.where(ends, Status.CANCELLED.value, versions["status"])
    return versions.assign(status=status).take(~moved)


def _rows_of(versions: Table, panels: Table, test: str) -> Ints:
    """The panel that holds the value of each version of a test, or -1."""
    rows = np.flatnonzero(np.isin(panels["key"], versions["key"]))
    stored = fingerprints(panels.select(_VALUE).assign(value=panels[test]).take(rows), _VALUE)
    order = np.argsort(stored, kind="stable")
    return np.append(rows[order], -1)[find_sorted(fingerprints(versions, _VALUE), stored[order])]


def _has_status(versions: Table, status: Status) -> Bools:
    return np.asarray(versions["status"] == status.value)
