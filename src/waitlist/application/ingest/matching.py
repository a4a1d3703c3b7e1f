"""Giving every incoming row the key of its listing."""

from datetime import date
from typing import Any, NamedTuple

import attrs
import numpy as np

from waitlist.application.ingest.screening import Screen
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.ports.facts import Facts
from waitlist.domain.table import DATE, TEXT, Ints, Table, factorize, is_missing, positions
from waitlist.domain.versions.draws import MOST_LISTINGS


def keyed(extract: Extract, facts: Facts, screen: Screen) -> tuple[Extract, Table]:
    """The extract with `key` in place of identifiers, and the identities of its new listings."""
    listing_ids = extract.listings.get("listing_id", TEXT)
    keys = facts.keys(extract.source, listing_ids)
    new = keys < 0
    if new.any():
        keys[new] = facts.next_key() + np.arange(new.sum())
        if keys.max() > MOST_LISTINGS:
            raise BadInput([f"A store holds at most {MOST_LISTINGS:,} listings."])
    listings = extract.listings.assign(key=keys)
    matcher = _Matcher(extract.source, listings, facts, screen)
    extract = attrs.evolve(
        extract,
        listings=listings.drop("listing_id", "file", "line").take(np.argsort(keys)),
        updates=matcher.keyed(extract.updates),
        withdrawals=matcher.keyed(extract.withdrawals),
    )
    return extract, Table({"key": keys[new], "listing_id": listing_ids[new]})


@attrs.frozen
class _Matcher:
    source: str
    #: The listings of this import, which the store may not have yet.
    listings: Table
    facts: Facts
    screen: Screen

    def keyed(self, rows: Table) -> Table:
        rows = rows.assign(date=rows.get("date", DATE))
        named = ~is_missing(rows.get("listing_id", TEXT))
        parts = [self._by_listing(rows.take(named))]
        if not named.all():
            parts.append(self._by_patient(rows.take(~named)))
        return Table.concat(parts).drop("listing_id", "patient_id", "file", "line")

    def _by_listing(self, rows: Table) -> Table:
        codes, distinct = factorize(rows.get("listing_id", TEXT))
        identifiers = np.array(distinct, dtype=TEXT)
        place = positions(identifiers, self.listings.get("listing_id", TEXT))
        keys = np.append(self.listings["key"], -1)[place]
        keys[place < 0] = self.facts.keys(self.source, identifiers[place < 0])
        rows = rows.assign(key=keys[codes])
        return self.screen.without(
            rows,
            rows["key"] < 0,
            "listing_id",
            f"is not a listing of source {self.source}",
            "import its listing too, or name the right source with --source",
        )

    def _by_patient(self, rows: Table) -> Table:
        """A patient's result goes to each listing open on its date, else to their next one."""
        stays = self._stays(sorted(set(rows["patient_id"])))
        pairs = [
            (row, key)
            for row, result in enumerate(rows.select(["patient_id", "date"]).records())
            for key in _open_or_next(stays.get(result["patient_id"], []), result["date"])
        ]
        row, key = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
        unmatched = ~np.isin(np.arange(len(rows)), row)
        known = np.array([patient in stays for patient in rows["patient_id"]], dtype=bool)
        self.screen.leave_out(rows, ~known, "results that match no patient")
        self.screen.leave_out(rows, known & unmatched, "results dated after the patient's removal")
        return rows.take(row).assign(key=key)

    def _stays(self, patient_ids: list[str]) -> dict[str, list["_Stay"]]:
        """Each patient's listings. One with no `patient_id` answers to its `listing_id`."""
        namesakes = self.facts.keys(self.source, np.array(patient_ids, dtype=TEXT))
        keys: Ints = np.union1d(self.facts.patient_keys(self.source, patient_ids), namesakes)
        stored = self.facts.listing_versions(keys[keys >= 0]).current.rows
        listing_id = dict(zip(namesakes.tolist(), patient_ids, strict=True))

        listings: dict[int, dict[str, Any]] = {}
        for table in (stored, self.listings):
            columns = table.select(["key", "listing_id", "patient_id", "listed_on", "removed_on"])
            for record in columns.records():
                known = listings.setdefault(
                    record["key"], {"listing_id": listing_id.get(record["key"])}
                )
                known |= {name: value for name, value in record.items() if value is not None}
        stays: dict[str, list[_Stay]] = {}
        for key, known in listings.items():
            stay = _Stay(known["listed_on"], known.get("removed_on", date.max), key)
            stays.setdefault(known.get("patient_id") or known["listing_id"], []).append(stay)
        return stays


class _Stay(NamedTuple):
    listed_on: date
    removed_on: date
    key: int


def _open_or_next(stays: list[_Stay], day: date | None) -> list[int]:
    if day is None:
        return [stay.key for stay in stays]
    unfinished = sorted(stay for stay in stays if day <= stay.removed_on)
    return [stay.key for stay in [s for s in unfinished if s.listed_on <= day] or unfinished[:1]]
