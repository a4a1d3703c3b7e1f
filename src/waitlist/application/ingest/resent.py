"""Knowing a file or a message that comes again, if it first came before an upgrade.

Releases 0.1.0 and 0.2.0 kept no statements, so such a delivery repeats none and would count as the
newest word. It is known by its values, of which those releases kept every version.
"""

import attrs
import numpy as np

from waitlist.domain.fields import SUPERSEDED, value_names
from waitlist.domain.result import Status
from waitlist.domain.table import Bools, Table, distinct, is_missing
from waitlist.record.changes import Changes
from waitlist.record.draws import PLACE, with_notes
from waitlist.record.fingerprints import among, fingerprints
from waitlist.record.manifest import Manifest
from waitlist.record.revision import Arrival, Stored
from waitlist.record.statements import Statements, is_carried

_MOMENT = ["key", "date", "second"]
_VERSION = [
    "reference",
    "date",
    "second",
    "test",
    "specimen",
    "value",
    "bound",
    "status",
    "version",
]
#: Time zones are whole quarters of an hour from UTC, and at most 14 hours. Both are in seconds.
_ZONE_STEP, _FARTHEST_ZONE = 900, 14 * 3600


def as_heard_before(arrival: Arrival, manifest: Manifest) -> Arrival:
    """The delivery, less what it only sends again and could thereby bring back.

    One that has a date or a list, or is complete, vouches for all that it says, and loses nothing.
    """
    said, stored = arrival.said, arrival.stored
    if not _was_upgraded(stored):
        return arrival
    vouches = manifest.dated or len(said.listings) or manifest.complete
    results, panels = said.results, said.panels
    if len(results) and not (vouches and np.isnan(results["changed"]).all()):
        results, repeated = _with_carried_times(results, stored)
        results = results if vouches else results.take(~repeated)
    if not vouches and len(arrival.new):
        panels, results = _without_overruled(panels, results, arrival)
    if panels is said.panels and results is said.results:
        return arrival
    return Arrival(attrs.evolve(said, panels=panels, results=results), stored)


def only_brings_back(changes: Changes, stored: Stored) -> bool:
    """Whether each value that changes is one that its listing had before an upgrade."""
    if not _was_upgraded(stored) or not (len(changes.listings) or len(changes.updates)):
        return False
    if len(changes.listings) and changes.is_new.any():
        return False
    listings, updates = stored.facts.before_upgrade(changes.keys)
    compared = [
        (changes.listings.drop("listing_id", SUPERSEDED), [listings, changes.before.listings]),
        (changes.updates.drop(*PLACE[1:]), [updates, changes.updates.select(["key"])]),
    ]
    return all(
        among(
            fingerprints(rows, ["key", name]),
            np.concatenate([fingerprints(known, ["key", name]) for known in earlier]),
        ).all()
        for rows, earlier in compared
        for name in rows.names
    )


def _was_upgraded(stored: Stored) -> bool:
    return bool(is_carried(stored.outline.listings).any())


def _with_carried_times(results: Table, stored: Stored) -> tuple[Table, Bools]:
    """Results with the `changed` of the carried versions that they repeat, and which those are.

    0.2.0 read a time with no zone as UTC, so the two may differ by the offset of a zone.
    """
    repeated, changed = np.zeros(len(results), dtype=bool), results["changed"].copy()
    carried = stored.statements.results.take(is_carried(stored.statements.results))
    if not len(carried):
        return results, repeated
    row, listing = stored.register.pairs(results)
    patient = np.full(len(results), -1)
    patient[row] = stored.register.patient_number[listing]
    theirs = stored.register.patient_number[stored.register.rows_of(carried["key"])]

    def marks(rows: Table, patients: np.ndarray) -> np.ndarray:
        rows = rows.assign(patient=patients, changed=rows["changed"] % _ZONE_STEP)
        return fingerprints(rows, [*_VERSION, "patient", "changed"])

    own, known = marks(results, patient), marks(carried, theirs)
    order = np.argsort(known)
    first, end = (np.searchsorted(known[order], own, side) for side in ("left", "right"))
    for step in range((end - first).max()):
        rows = np.flatnonzero(first + step < end)
        times = carried["changed"][order[first[rows] + step]]
        near = ~(abs(times - results["changed"][rows]) > _FARTHEST_ZONE)
        repeated[rows[near]], changed[rows[near]] = True, times[near]
    return results.assign(changed=changed), repeated


def _without_overruled(panels: Table, results: Table, arrival: Arrival) -> tuple[Table, Table]:
    """Without the plain values that had been stored for their moment, and were corrected since."""
    register, facts = arrival.stored.register, arrival.stored.facts
    new = Statements(panels=arrival.new.panels, results=arrival.new.results)
    keys = distinct(*(register.listings["key"][register.pairs(rows)[1]] for _, rows in new))
    earlier, standing = facts.before_upgrade(keys)[1], facts.updates(keys)

    def are_overruled(rows: Table, name: str) -> Bools:
        found, names = np.zeros(len(rows), dtype=bool), [*_MOMENT, name]
        once = fingerprints(earlier, names)[~is_missing(earlier[name])]
        if len(gone := once[~among(once, fingerprints(standing, names))]):
            row, listing, _ = register.routes(rows)
            placed = rows.select(names).take(row).assign(key=register.listings["key"][listing])
            found[row[among(fingerprints(placed, names), gone)]] = True
        return found

    for name in value_names(earlier):
        if name in panels:
            panels = panels.blanked(with_notes(name), are_overruled(panels, name))
        if len(results) and (plain := _are_plain(results) & (results["test"] == name)).any():
            plain &= are_overruled(results.assign(**{name: results["value"]}), name)
            results = results.take(~plain)
    return panels.take(panels.filled(value_names(panels))), results


def _are_plain(results: Table) -> Bools:
    """Which say nothing of their place among the versions of a result."""
    marked = results.filled(["reference", "version", "changed"])
    return np.asarray(~marked & (results["status"] == Status.FINAL.value))
