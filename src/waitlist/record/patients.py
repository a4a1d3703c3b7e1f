"""Which listings are one patient's: changed record numbers, merges, duplicates and deaths."""

import json
from collections import defaultdict
from datetime import date
from itertools import chain
from typing import Any

import numpy as np

from waitlist.domain.fields import FORMER_IDS, recorded
from waitlist.domain.outcomes import Outcome
from waitlist.domain.result import Status
from waitlist.domain.table import TEXT, Table, is_missing, positions, run_ends, run_starts
from waitlist.record.deliveries import Deliveries
from waitlist.record.identity import Register
from waitlist.record.listings import ENDING
from waitlist.record.statements import is_typed


def changed_numbers(said: Table, rows: Table, deliveries: Deliveries) -> dict[str, str]:
    """Each record number that a listing had before its present one, with that present one.

    A number that the source gave in between and took back was a slip, and is forgotten. So is one
    that any of the `rows` of lists has given since, as it is then somebody else's.
    """
    if "patient_id" not in said:
        return {}
    said = said.select(["listing", "patient_id", "rank"]).take(~is_missing(said["patient_id"]))
    said = said.take(run_starts(said["listing"], said["patient_id"]))
    numbers: dict[int, dict[str, int]] = defaultdict(dict)
    several = said.take(~(run_starts(said["listing"]) & run_ends(said["listing"])))
    present = {}
    for stay, number, rank in (row.values() for row in several.records()):
        numbers[stay].setdefault(number, rank)
        present[stay] = number
    if not numbers:
        return {}

    theirs = rows.take(positions(rows["patient_id"], several["patient_id"]) >= 0)
    ranks = deliveries.last_ranks(theirs)
    order = np.argsort(ranks)
    last_given = dict(zip(theirs["patient_id"][order].tolist(), ranks[order].tolist(), strict=True))
    return {
        old: present[stay]
        for stay, first_given in numbers.items()
        for old in first_given
        if last_given[old] < first_given[present[stay]]
    }


def standing_merges(merges: Table, deliveries: Deliveries) -> dict[str, str]:
    """The number into which each retired one is merged.

    Of statements about one pair, a person's outranks a source's, and a later an earlier. A merge
    that would close a circle gives way to the later ones.
    """
    if not len(merges):
        return {}
    newest_first = np.lexsort((merges["serial"], deliveries.last_ranks(merges), is_typed(merges)))
    merged: dict[str, str] = {}
    decided = set()
    for merge in merges.select(["patient_id", "into", "status"]).take(newest_first[::-1]).records():
        old, new, status = merge.values()
        if (pair := frozenset([old, new])) not in decided:
            decided.add(pair)
            if status != Status.CANCELLED and old not in merged and _last(new, merged)[0] != old:
                merged[old] = new
    return merged


def _last(number: str, merged: dict[str, str]) -> tuple[str, int]:
    """The number at the end of a chain of merges, and how many steps lead to it."""
    steps = 0
    while number in merged:
        number, steps = merged[number], steps + 1
    return number, steps


def with_patients_of_relistings(listings: Table) -> Table:
    """A later listing under one identifier is the same patient's, where no list names them."""
    register = Register(listings)
    patient = register.listings["patient_id"].copy()
    unnamed = (register.stem != listings["listing_id"]) & is_missing(patient)
    if not unnamed.any():
        return listings
    of_first = dict(zip(listings["listing_id"].tolist(), register.patient.tolist(), strict=True))
    patient[unnamed] = [of_first.get(stem, stem) for stem in register.stem[unnamed]]
    return listings.assign(patient_id=patient)


def with_merges(listings: Table, merges: dict[str, str], changed: dict[str, str]) -> Table:
    """Listings under their patients' present numbers, with duplicates `merged_into` others.

    A listing that was open beside one of the surviving record's, at one centre, is its duplicate.
    It stays so when the list gives it the surviving number in place of its `first_number`.
    """
    merged = dict(merges)
    for old, new in changed.items():
        if old not in merged and _last(new, merged)[0] != old:
            merged[old] = new
    if not merged:
        return listings
    former: dict[str, dict[str, bool]] = defaultdict(dict)
    for old in sorted(merged):
        former[_last(old, merged)[0]][old] = old in merges

    own = Register(listings).patient
    rows = np.flatnonzero(positions(own, np.array([*merged, *former], TEXT)) >= 0)
    patients: dict[str, list[dict[str, Any]]] = defaultdict(list)
    columns = ["key", "listed_on", "centre", "merged_into", *ENDING]
    found = Table({name: recorded(listings, name) for name in columns if name != "transplanted_on"})
    for row, listing in zip(rows, found.take(rows).records(), strict=True):
        patient, steps = _last(own[row], merged)
        if (first := listings["first_number"][row]) in merges and _last(first, merged)[
            0
        ] == patient:
            steps = _last(first, merged)[1]
        patients[patient].append(listing | {"row": row, "steps": steps})

    changes = {
        name: recorded(listings, name).copy() for name in ("patient_id", FORMER_IDS, *found.names)
    }
    for patient, theirs in patients.items():
        _mark_duplicates(sorted(theirs, key=lambda one: (one["steps"], one["listed_on"])))
        for listing in theirs:
            listing |= {"patient_id": patient, FORMER_IDS: json.dumps(former[patient])}
            for name, column in changes.items():
                column[listing["row"]] = listing[name]
    return listings.assign(**changes)


def _mark_duplicates(listings: list[dict[str, Any]]) -> None:
    """Of one patient's listings, which begin with those of the surviving record."""
    for place, listing in enumerate(listings):
        nearer = (other for other in listings[:place] if other["steps"] < listing["steps"])
        survivors = [other for other in listings if other["key"] == listing["merged_into"]]
        survivor = next(chain(survivors, (one for one in nearer if _overlap(listing, one))), None)
        if survivor:
            listing["merged_into"] = survivor["key"]
            outcome = listing["outcome"] and Outcome(listing["outcome"])
            if outcome and outcome.befalls_the_patient and not survivor["outcome"]:
                survivor |= {name: listing[name] for name in ENDING if name in listing}


def _overlap(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two listings, neither a duplicate already, were open at once at one centre."""
    centres = {one["centre"], other["centre"]} - {None}
    if len(centres) > 1 or one["merged_into"] or other["merged_into"]:
        return False
    begun = max(one["listed_on"], other["listed_on"])
    ended = min(one["removed_on"] or date.max, other["removed_on"] or date.max)
    return bool(begun < ended or one["listed_on"] == other["listed_on"])


def without_duplicates(listings: Table) -> Table:
    """A duplicate was never a wait of its own. What was merged into it goes on to its survivor."""
    into = recorded(listings, "merged_into")
    if not (duplicate := ~np.isnan(into)).any():
        return listings
    onward = dict(zip(listings["key"][duplicate].tolist(), into[duplicate].tolist(), strict=True))
    into = into.copy()
    into[duplicate] = [_last(key, onward)[0] for key in onward]
    return listings.assign(
        merged_into=into,
        outcome=np.where(duplicate, Outcome.REMOVED_IN_ERROR.value, listings["outcome"]),
        removed_on=np.where(duplicate, listings["listed_on"], listings["removed_on"]),
    )


def with_deaths(listings: Table, deaths: Table, deliveries: Deliveries) -> Table:
    """Listings with the latest date of death that came from outside the list.

    A list that still says "waiting" has lagged, and does not take such a death back. A person can,
    which leaves the day `alive_until`.
    """
    if not len(deaths):
        return listings
    register = Register(listings)
    row, listing = register.pairs(deaths)
    order = np.lexsort((deaths["serial"][row], deliveries.last_ranks(deaths)[row]))
    of_patient = np.full(len(listings), "NaT", deaths["died_on"].dtype)
    of_patient[register.patient_number[listing[order]]] = deaths["died_on"][row[order]]
    died_on = of_patient[register.patient_number]
    counts = (died_on >= listings["listed_on"]) & ~(died_on <= listings["alive_until"])
    counts &= np.isnat(listings["died_on"])
    return listings.assign(died_on=np.where(counts, died_on, listings["died_on"]))
