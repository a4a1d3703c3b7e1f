"""Filing each new statement under a listing of its patient."""

import numpy as np

from waitlist.domain.fields import recorded
from waitlist.domain.result import Status
from waitlist.domain.table import Ints, Table, is_missing, run_starts
from waitlist.record.fingerprints import shares
from waitlist.record.identity import Register
from waitlist.record.intake import is_revision
from waitlist.record.links import anonymous_merges, anonymous_versions
from waitlist.record.statements import UNFILED, Statements, fingerprinted


def filed(
    source: str, new: Statements, stored: Statements, register: Register
) -> tuple[Statements, Statements]:
    """The statements to store, each with its `key`, and those whose patient has no listing.

    Of the latter, a merge and a version that may take another back are stored too, as digests.
    """
    matched, unmatched, anonymous = {}, {}, {}
    for kind, rows in new:
        rows = rows.assign(key=_keys(rows, register))
        lost = rows["key"] == UNFILED
        matched[kind] = rows.take(~lost)
        if not lost.any():
            continue
        unmatched[kind] = rows = rows.take(lost)
        rows = rows.assign(key=-rows["serial"]).drop("file", "line")
        if kind == "merges":
            anonymous[kind] = anonymous_merges(source, rows)
        elif kind in ("results", "events"):
            rows = rows.take(_may_take_back(rows, getattr(stored, kind)))
            rows = _with_moves_as_corrections(rows, stored.results) if kind == "results" else rows
            anonymous[kind] = anonymous_versions(source, rows)

    digests = Statements(**anonymous)
    places = digests.repeats_of(stored.where(lambda rows: rows["key"] < 0).map(fingerprinted))
    digests = Statements(**{kind: rows.take(places[kind] < 0) for kind, rows in digests})
    return Statements(**matched) + digests, Statements(**unmatched)


def _keys(rows: Table, register: Register) -> Ints:
    keys = rows["key"].copy()
    if (keys != UNFILED).all():
        return keys
    owners = [rows.select(["listing_id", "patient_id"])]
    if "into" in rows:
        owners.append(Table({"patient_id": rows["into"]}))
    for named in owners:
        row, listing = register.pairs(named) if named.names else (keys[:0], keys[:0])
        first = run_starts(row) & (keys[row] == UNFILED)
        keys[row[first]] = register.listings["key"][listing[first]]
    return keys


def _with_moves_as_corrections(results: Table, stored: Table) -> Table:
    """A stored value under another name is a correction. Its digest has no value to show that."""
    same = shares(results, stored, ["reference", "test", "value"])
    moved = same & (results["status"] == Status.FINAL.value)
    return results.assign(status=np.where(moved, Status.CORRECTED.value, results["status"]))


def _may_take_back(versions: Table, stored: Table) -> np.ndarray:
    """Which have an identifier, and either follow another version or share it with a stored one."""
    met = shares(versions, stored, ["reference"])
    identified = ~is_missing(versions["reference"]) & is_missing(recorded(versions, "listing_id"))
    return np.asarray(identified & (is_revision(versions) | met))
