"""Which listings are one patient's: changed record numbers, merges, duplicates and deaths."""

import json
from collections import defaultdict
from datetime import date
from itertools import chain, combinations, compress, product
from math import inf
from typing import Any

import numpy as np

from waitlist.domain.fields import FORMER_IDS, recorded
from waitlist.domain.outcomes import Outcome
from waitlist.domain.result import Status
from waitlist.domain.table import (
    NUMBER,
    TEXT,
    Bools,
    Ints,
    Table,
    factorize,
    find_sorted,
    is_missing,
    pick,
    positions,
    run_ends,
    run_starts,
)
from waitlist.record.deliveries import Deliveries
from waitlist.record.demographics import TRAITS, mismatched
from waitlist.record.fingerprints import first_of_each
from waitlist.record.identity import Register
from waitlist.record.links import PATIENT
from waitlist.record.listings import ENDING
from waitlist.record.statements import is_typed

_SIDES = ("patient_id", "into")


def _changed_numbers(said: Table, rows: Table, deliveries: Deliveries) -> dict[str, str]:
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


def in_order(statements: Table, subject: Ints, deliveries: Deliveries) -> Ints:
    """The rows of some merges or deaths, from the lowest rank to the highest.

    A person outranks a source. The time at which the source `changed` a statement outranks its
    delivery, where every statement about its `subject` has one.
    """
    sent, typed = statements.completed({"changed": NUMBER})["changed"], is_typed(statements)
    sent = np.where(np.isin(subject, subject[np.isnan(sent) & ~typed]), np.nan, sent)
    return np.lexsort((statements["serial"], deliveries.last_ranks(statements), sent, typed))


def standing_merges(merges: Table, deliveries: Deliveries) -> Table:
    """The last word on each pair of numbers, where that is a merge; the newest first."""
    if not len(merges):
        return merges
    pair = factorize(map(frozenset, zip(merges["patient_id"], merges["into"], strict=True)))[0]
    newest_first = in_order(merges, pair, deliveries)[::-1]
    merges = merges.take(newest_first[first_of_each(pair[newest_first])])
    return merges.take(merges["status"] != Status.CANCELLED.value)


def join_two_people(merges: Table, listings: Table) -> Bools:
    """Which of some `standing_merges` would join listings that cannot be one person's.

    They may do so through other numbers, and then the newest merge is the one at fault. A person's
    merge was checked when it was typed, and one of an earlier release is final.
    """
    pairs = list(zip(*(merges[side].tolist() for side in _SIDES), strict=True))
    different, refused = _different_people(pairs, listings), np.zeros(len(merges), dtype=bool)
    if not different:
        return refused
    joined: dict[str, frozenset[str]] = {}
    is_checked = ~np.isnat(recorded(merges, "said_on"))
    for row in np.argsort(is_checked, kind="stable")[::-1]:  # those first, and then the oldest
        sides = (joined.get(number, {number}) for number in pairs[row])
        refused[row] = not is_checked[row] and any(
            frozenset(pair) in different for pair in product(*sides)
        )
        if not refused[row]:
            _join(joined, *pairs[row])
    return refused


def _different_people(pairs: list[tuple[str, str]], listings: Table) -> set[frozenset[str]]:
    """Each two numbers of different people that some merges would join, however indirectly."""
    chains: dict[str, frozenset[str]] = {}
    for pair in pairs:
        _join(chains, *pair)
    numbers = np.array(list(chains), TEXT)
    places = Register(listings).place_of(Table({"patient_id": numbers}))
    listed = dict(zip(numbers[places >= 0].tolist(), places[places >= 0].tolist(), strict=True))
    rivals = [two for one in set(chains.values()) for two in combinations(listed.keys() & one, 2)]
    who = listings.select(TRAITS).drop("patient_id")
    one, other = (who.take(np.array([listed[two[n]] for two in rivals], int)) for n in (0, 1))
    return set(map(frozenset, compress(rivals, mismatched(one, other))))


def _join(groups: dict[str, frozenset[str]], *numbers: str) -> None:
    group = frozenset(numbers).union(*(groups.get(number, ()) for number in numbers))
    groups |= dict.fromkeys(group, group)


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


def with_merges(
    listings: Table, merges: Table, said: Table, rows: Table, deliveries: Deliveries
) -> Table:
    """Listings, in the order of their stays, under their patients' present numbers.

    A listing that was open beside one of the surviving record's, at one centre, is `merged_into`
    it. It stays so when the list gives it the surviving number in place of its first. Each of the
    `rows` of lists has the number of its stay as `listing`.
    """
    stated: list[tuple[str, str]] = []
    if len(merges := standing_merges(merges, deliveries)):
        merges = merges.take(~join_two_people(merges, listings))
        stated = list(zip(merges["patient_id"], merges["into"], strict=True))
    merged: dict[str, str] = {}
    for old, new in [*stated, *_changed_numbers(said, rows, deliveries).items()]:
        if old not in merged and _last(new, merged)[0] != old:  # which would close a circle
            merged[old] = new
    if not merged:
        return listings
    by_merge = {old for old, new in stated if merged.get(old) == new}
    numbers = defaultdict(list)
    for number in {*merged, *merged.values()}:
        numbers[_last(number, merged)[0]].append(number)

    own = Register(listings).patient
    first = pick(recorded(said, "patient_id"), find_sorted(np.arange(len(own)), said["listing"]))
    theirs = np.flatnonzero(positions(own, np.array([*merged, *numbers], TEXT)) >= 0)
    names = [*{"key", "listed_on", "centre", "merged_into", *ENDING} - {"transplanted_on"}]
    changes = {name: recorded(listings, name).copy() for name in ("patient_id", FORMER_IDS, *names)}
    listed_in, closed_in = _ranks_of_lists(theirs, said, rows, deliveries)
    patients: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row, listing in zip(theirs.tolist(), Table(changes).take(theirs).records(), strict=True):
        survivor, steps = _last(own[row], merged)
        if first[row] in by_merge and first[row] in numbers[survivor]:
            steps = _last(first[row], merged)[1]
        ranks = {"listed_in": listed_in.get(row, -inf), "closed_in": closed_in.get(row, inf)}
        patients[survivor].append(listing | {"row": row, "steps": steps} | ranks)

    for survivor, stays in patients.items():
        _mark_duplicates(sorted(stays, key=lambda one: (one["steps"], one["listed_on"])))
        # The last number may be known only as a digest, and then the nearest one stands in for it.
        present = min(numbers[survivor], key=lambda n: (n.startswith(PATIENT), _last(n, merged), n))
        former = {n: n in by_merge for n in sorted(numbers[survivor]) if n != present}
        for listing in stays:
            listing |= {"patient_id": present, FORMER_IDS: json.dumps(former)}
            for name, column in changes.items():
                column[listing["row"]] = listing[name]
    return listings.assign(**changes)


def _ranks_of_lists(
    stays: Ints, said: Table, rows: Table, deliveries: Deliveries
) -> tuple[dict[int, int], dict[int, int]]:
    """By stay, the rank of the last list that held it, and of the first that gave its removal."""
    rows = rows.take(np.isin(rows["listing"], stays))
    held = zip(rows["listing"].tolist(), deliveries.last_ranks(rows).tolist(), strict=True)
    closed = said.select(["listing", "rank"]).take(~np.isnat(recorded(said, "removed_on")))
    closed = closed.take(run_starts(closed["listing"]) & np.isin(closed["listing"], stays))
    return dict(sorted(held)), dict(zip(closed["listing"], closed["rank"], strict=True))


def _mark_duplicates(listings: list[dict[str, Any]]) -> None:
    """Of one patient's listings, which begin with those of the surviving record."""
    for place, listing in enumerate(listings):
        nearer = (other for other in listings[:place] if other["steps"] < listing["steps"])
        survivors = [other for other in listings if other["key"] == listing["merged_into"]]
        beside = (one for one in nearer if _overlap(listing, one) and not _outlasts(listing, one))
        survivor = next(chain(survivors, beside), None)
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


def _outlasts(listing: dict[str, Any], closed: dict[str, Any]) -> bool:
    """Whether the centre closed one listing as the duplicate, and kept the other going.

    That shows in the outcome itself, or in a list that holds the other once this one has ended.
    """
    outcome = closed["outcome"] and Outcome(closed["outcome"])
    if not outcome or outcome.befalls_the_patient:
        return False
    is_shown = outcome is Outcome.REMOVED_IN_ERROR or listing["listed_in"] >= closed["closed_in"]
    return bool(is_shown and (listing["removed_on"] or date.max) > closed["removed_on"])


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
    deaths = deaths.take(~np.isnat(recorded(deaths, "died_on")))
    if not len(deaths):
        return listings
    register = Register(listings)
    row, listing = register.pairs(deaths)
    order = in_order(deaths.take(row), register.patient_number[listing], deliveries)
    of_patient = np.full(len(listings), "NaT", deaths["died_on"].dtype)
    of_patient[register.patient_number[listing[order]]] = deaths["died_on"][row[order]]
    died_on = of_patient[register.patient_number]
    counts = (died_on >= listings["listed_on"]) & ~(died_on <= listings["alive_until"])
    counts &= np.isnat(listings["died_on"])
    return listings.assign(died_on=np.where(counts, died_on, listings["died_on"]))
