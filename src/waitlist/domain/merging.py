"""Making two records of one patient into one."""

import json
from datetime import date
from typing import Any

import numpy as np

from waitlist.domain.errors import InvalidValue
from waitlist.domain.fields import FORMER_IDS
from waitlist.domain.identity import Register, former_ids, strangers
from waitlist.domain.outcomes import TRANSPLANTS, Outcome
from waitlist.domain.table import DATE, TEXT, Table

#: How a duplicate can end that is news of the patient, and not of the duplicate.
_FATES = (Outcome.DEATH, Outcome.TOO_SICK, *TRANSPLANTS)


def merge_patients(register: Register, retired: str, into: str, *, stated: bool) -> Table:
    """New versions of listings, by which patient `retired` becomes patient `into`.

    A listing that was open beside one of theirs at the same centre is its duplicate, and is
    `merged_into` it. A merge that is not `stated` follows from a changed record number.
    """
    if stated:
        retired = register.successors.get(retired, retired)
    into = register.successors.get(into, into)
    own, theirs = (register.listings.take(register.patient == name) for name in (retired, into))
    if retired == into or not len(own):
        return Table()
    if len(theirs) and strangers(own.drop("patient_id").take(slice(1)), theirs.take(slice(1)))[0]:
        raise InvalidValue(
            f"{retired!r} and {into!r} differ in birth date and in other facts, so they are "
            "not merged. If they are one person, correct those facts first."
        )
    former = {old: how for row in own.records() for old, how in former_ids(row).items()}
    both = Table.concat([own, theirs])
    columns = {
        "patient_id": np.full(len(both), into, TEXT),
        FORMER_IDS: both.get(FORMER_IDS, TEXT).copy(),
        "merged_into": both.get("merged_into").copy(),
        "outcome": both.get("outcome", TEXT).copy(),
        "removed_on": both.get("removed_on", DATE).copy(),
    }
    columns[FORMER_IDS][: len(own)] = json.dumps(former | {retired: stated})
    changed = np.arange(len(both)) < len(own)
    for row, listing in enumerate(own.records()):
        for at, other in enumerate(theirs.records(), start=len(own)):
            if _overlap(listing, other):
                if listing.get("outcome") in _FATES and not other.get("outcome"):
                    changed[at] = True
                    for name in ("outcome", "removed_on"):
                        columns[name][at] = listing[name]
                columns["merged_into"][row] = other["key"]
                columns["outcome"][row] = Outcome.REMOVED_IN_ERROR.value
                columns["removed_on"][row] = listing["listed_on"]
                break
    # What was merged into a listing before goes with it.
    moved = dict(zip(both["key"].tolist(), columns["merged_into"].tolist(), strict=True))
    onward = np.array([moved.get(key, np.nan) for key in columns["merged_into"].tolist()])
    columns["merged_into"] = np.where(np.isnan(onward), columns["merged_into"], onward)
    return both.assign(**columns).take(changed)


def _overlap(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether two listings, neither a duplicate already, were open at once at one centre."""
    centres = {one.get("centre"), other.get("centre")} - {None}
    if len(centres) > 1 or one.get("merged_into") or other.get("merged_into"):
        return False
    begun = max(one["listed_on"], other["listed_on"])
    ended = min(one.get("removed_on") or date.max, other.get("removed_on") or date.max)
    return bool(begun < ended or one["listed_on"] == other["listed_on"])
