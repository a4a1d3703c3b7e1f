"""Knowing a file or a message that comes again, if it first came before an upgrade.

An upgrade makes statements of what stood, and not of all that was ever sent. So an old delivery
may repeat none, and would count as the newest word. It is known by its values, of which releases
0.1.0 and 0.2.0 kept every version.
"""

import numpy as np

from waitlist.domain.events import EXCEPTION, HOLD
from waitlist.domain.fields import LABS, SUPERSEDED, value_names
from waitlist.domain.result import Status
from waitlist.domain.table import Bools, Table, distinct, is_missing, pick
from waitlist.record.changes import Changes
from waitlist.record.draws import PLACE, with_notes
from waitlist.record.fingerprints import among, fingerprints, shares
from waitlist.record.identity import OWNERS, Register
from waitlist.record.manifest import Manifest, SerialSet
from waitlist.record.revision import Arrival, Stored
from waitlist.record.statements import Statements, fingerprinted, is_carried

_VERSION = ["patient", *PLACE[1:3], "reference", "test", "specimen", "value", "status", "version"]
#: The offsets from UTC, in seconds, that a time zone may have.
_ZONES = range(-14 * 3600, 14 * 3600 + 1, 900)


def as_heard_before(arrival: Arrival, manifest: Manifest) -> Arrival:
    """The delivery, less what it only sends again and could thereby bring back.

    One that has a date or a list, or is complete, stands by all that it says. It loses only the
    versions that rank by their own time of change.
    """
    said, stored, new = arrival.said, arrival.stored, arrival.new
    is_extract = manifest.dated or len(said.listings) or manifest.complete
    versions = new.results
    if is_extract and len(versions):
        versions = versions.take(~np.isnan(versions["changed"]))
    if not len(versions if is_extract else new) or not _was_upgraded(stored):
        return arrival
    heard = Statements(results=_carried_among(versions, stored))
    heard += Statements() if is_extract else _with_earlier_values(new, stored)
    if not len(heard):
        return arrival
    places = said.repeats_of(heard.map(fingerprinted))
    return Arrival(Statements(**{kind: rows.take(places[kind] < 0) for kind, rows in said}), stored)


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
        np.any([shares(rows, known, ["key", name]) for known in earlier], axis=0).all()
        for rows, earlier in compared
        for name in rows.names
    )


def without_unconfirmed(outline: Statements, again: Statements, stored: Stored) -> Statements:
    """Less the carried statements that a table's last delivery lacked, given what it says `again`.

    An upgrade could only guess which table they came from, and they may have left it years ago.
    """
    if not any(is_carried(rows).any() for _, rows in outline):
        return outline
    serials, newest_first = again.numbers("serial"), reversed(stored.deliveries.extracts)
    last = next((m.repeats for m in newest_first if m.repeats.holds(serials).any()), SerialSet())
    return outline.where(lambda rows: ~is_carried(rows) | last.holds(rows["serial"]))


def _was_upgraded(stored: Stored) -> bool:
    return bool(is_carried(stored.outline.listings).any())


def _carried_among(results: Table, stored: Stored) -> Table:
    """The versions that an upgrade has carried over.

    0.2.0 read a time with no zone as UTC, so their times of change may differ by a zone's offset.
    """
    carried, register = stored.statements.results, stored.register
    if not len(results) or not len(carried := carried.take(is_carried(carried))):
        return Table()
    carried = carried.assign(patient=register.patient_number[register.rows_of(carried["key"])])
    own = results.assign(patient=pick(register.patient_number, register.place_of(results)))
    alike = shares(own, carried, _VERSION)
    own, known = own.take(alike), fingerprints(carried, [*_VERSION, "changed"])
    moved = (own.assign(changed=own["changed"] + offset) for offset in _ZONES if len(own))
    found = [among(fingerprints(rows, [*_VERSION, "changed"]), known) for rows in moved]
    return results.take(np.flatnonzero(alike)[np.any(found, axis=0)]) if found else Table()


def _with_earlier_values(new: Statements, stored: Stored) -> Statements:
    """The plain labs, holds and exceptions that give only what was stored before the upgrade.

    Labs that still stand do no harm, and are left to be stored.
    """
    plain = Statements(panels=new.panels, results=new.results, events=new.events).where(_are_plain)
    register = stored.register
    keys = distinct(*(register.listings["key"][register.pairs(rows)[1]] for _, rows in plain))
    earlier, standing = stored.facts.before_upgrade(keys)[1], stored.facts.updates(keys)
    found = {}
    for kind, rows in plain:
        parts = _as_updates(rows)
        heard = np.all([_stand_in(part, earlier, register) for part in parts], axis=0)
        if kind != "events":
            heard &= ~_stand_in(parts[0], standing, register)
        found[kind] = rows.take(heard & parts[0].filled(value_names(parts[0])))
    return Statements(**found)


def _are_plain(rows: Table) -> Bools:
    """Which say nothing of their place among the versions of a result or an event."""
    final = rows["status"] == Status.FINAL.value if "status" in rows else True
    return np.asarray(final & ~rows.filled(rows.select(["version", "changed"]).names))


def _as_updates(rows: Table) -> list[Table]:
    """Statements as the earlier releases stored them. A hold has a second table, for its end."""
    place = rows.select([*OWNERS, "date", "second"])
    if "test" in rows:
        labs = {lab: np.where(rows["test"] == lab, rows["value"], np.nan) for lab in LABS}
        return [place.assign(**labs)]
    if "kind" not in rows:
        return [rows]
    held, granted = (np.where(rows["kind"] == kind.name, 1, np.nan) for kind in (HOLD, EXCEPTION))
    start = place.assign(active=0 * held, exception=granted, exception_until=rows["ends_on"])
    end = place.assign(date=np.fmax(rows["date"], rows["ends_on"]), active=held)
    return [
        start.assign(allocation_score=granted * rows["value"]),
        end.blanked(["active"], np.isnat(rows["ends_on"])),
    ]


def _stand_in(rows: Table, updates: Table, register: Register) -> Bools:
    """Which rows have all their values in some updates."""
    row, listing, _ = register.routes(rows)
    placed = rows.take(row).assign(key=register.listings["key"][listing])
    known = np.ones(len(row), dtype=bool)
    for name in value_names(rows):
        cell = [*PLACE[:3], *rows.select(with_notes(name)).names]
        known &= shares(placed, updates, cell) | is_missing(placed[name])
    return np.bincount(row, known, len(rows)) > 0
