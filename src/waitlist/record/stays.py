"""Which rows of lists describe the same stay on the list, and each stay's key and name."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import count, pairwise

import attrs
import numpy as np

from waitlist.domain.contract import ListKind
from waitlist.domain.errors import BadInput
from waitlist.domain.fields import FORMER_IDS, recorded
from waitlist.domain.moments import MOST_LISTINGS
from waitlist.domain.table import (
    TEXT,
    Ints,
    Table,
    Texts,
    blank,
    factorize,
    find_sorted,
    is_missing,
    positions,
    run_starts,
    unequal,
)
from waitlist.record.deliveries import Deliveries, date_of
from waitlist.record.identity import Register, identifiers_of, stems_of
from waitlist.record.statements import UNFILED


@attrs.frozen
class _Start:
    """One listing date that a source has given under an identifier."""

    listed_on: date
    #: By the latest row with this listing date.
    removed_on: date | None
    #: The date of the last delivery that gave it, and the batches of all that did.
    last_listed: date
    batches: frozenset[int]

    def ended_before(self, other: "_Start", whole_lists: list[date]) -> bool:
        """Whether it was removed, or had left a whole list, by the time that `other` began."""
        removed = self.removed_on is not None and self.removed_on <= other.listed_on
        return removed or any(self.last_listed < day < other.listed_on for day in whole_lists)

    def is_apart_from(self, other: "_Start", whole_lists: list[date]) -> bool:
        first, second = sorted([self, other], key=lambda start: start.listed_on)
        together = not self.batches.isdisjoint(other.batches)
        return together or first.ended_before(second, whole_lists)


def stays_of(rows: Table, deliveries: Deliveries) -> Ints:
    """A number for each row, shared by those that describe one stay.

    An identifier that comes with another listing date is a new listing if the earlier one had ended
    by then, or if one delivery gives both. Otherwise its listing date has been corrected.
    """
    stay, stems = factorize(_stems(rows))
    if len(stems) == len(rows):
        return stay
    order = np.argsort(stay, kind="stable")
    listed_on = rows["listed_on"][order]
    moved = ~run_starts(stay[order]) & unequal(listed_on, np.roll(listed_on, 1))
    several = order[np.isin(stay[order], stay[order][moved])]
    if not len(several):
        return stay

    whole_lists = [m.extracted_on for m in deliveries.extracts if m.kind is ListKind.WHOLE]
    numbers = count(len(stems))
    for starts in _starts(rows.take(several), stay[several], deliveries):
        for group in _grouped(list(starts), whole_lists)[1:]:
            stay[several[[row for start in group for row in starts[start]]]] = next(numbers)
    return stay


def _stems(rows: Table) -> Texts:
    """Each row's identifier as its source gives it.

    Release 0.2.0 let a listing that went by a retired record number answer to the new one too.
    """
    stems = stems_of(identifiers_of(rows))
    if FORMER_IDS not in rows:
        return stems
    merged = ~is_missing(rows[FORMER_IDS]) & np.isnan(recorded(rows, "merged_into"))
    carried = rows.select(["patient_id", "listed_on", FORMER_IDS]).assign(stem=stems).take(merged)
    retired = {
        (row["patient_id"], row["listed_on"]): row["stem"]
        for row in carried.records()
        if row["stem"] in json.loads(row[FORMER_IDS])
    }
    stems = stems.copy()
    for row in np.flatnonzero(positions(stems, carried["patient_id"]) >= 0):
        stems[row] = retired.get((stems[row], rows["listed_on"][row].item()), stems[row])
    return stems


def _starts(rows: Table, stem: Ints, deliveries: Deliveries) -> Iterator[dict[_Start, list[int]]]:
    """For each identifier, its listing dates with their rows, the most recently stated first."""
    mentions = deliveries.mentions(rows)
    row = mentions["row"]
    order = np.lexsort((mentions["rank"], rows["listed_on"][row], stem[row]))
    mentions, row = mentions.take(order), row[order]
    edges = np.append(np.flatnonzero(run_starts(stem[row], rows["listed_on"][row])), len(row))
    listed_on, removed_on = rows["listed_on"].tolist(), recorded(rows, "removed_on").tolist()
    said_on = date_of(mentions["rank"]).tolist()
    by_stem: dict[int, list[tuple[int, _Start, list[int]]]] = {}
    for begin, end in pairwise(edges):
        latest, rank = row[end - 1], mentions["rank"][end - 1]
        batches = frozenset(mentions["batch"][begin:end].tolist())
        start = _Start(listed_on[latest], removed_on[latest], said_on[end - 1], batches)
        by_stem.setdefault(stem[latest], []).append((rank, start, row[begin:end].tolist()))
    for found in by_stem.values():
        found.sort(key=lambda item: item[0], reverse=True)
        yield {start: own for _, start, own in found}


def _grouped(starts: list[_Start], whole_lists: list[date]) -> list[list[_Start]]:
    """Each start joins the nearest stay from which nothing sets it apart."""
    groups: list[list[_Start]] = []
    for start in starts:
        fitting = [
            group
            for group in groups
            if not any(start.is_apart_from(other, whole_lists) for other in group)
        ]
        if fitting:
            min(fitting, key=lambda group: abs(group[0].listed_on - start.listed_on)).append(start)
        else:
            groups.append([start])
    return groups


def identities(rows: Table, stay: Ints, known: Register, next_key: int) -> Table:
    """The `key` and `listing_id` of each stay, by its number.

    Stored forecasts refer to a key, so a stay keeps the key under which its rows were first filed.
    """
    first = np.unique(stay, return_index=True)[1]
    keys = np.full(len(first), UNFILED)
    filed = np.flatnonzero(rows["key"] != UNFILED)
    filed = filed[np.lexsort((rows["serial"][filed], rows["key"][filed]))]
    # Each key goes to the stay of its earliest row. Of two keys, a stay takes the lower.
    earliest = filed[run_starts(rows["key"][filed])][::-1]
    keys[stay[earliest]] = rows["key"][earliest]

    names, listed_on = identifiers_of(rows)[first], rows["listed_on"][first]
    spare = known.listings.take(~np.isin(known.listings["key"], keys))
    # A stay that was split from another has all of its rows filed under the other's key.
    for number in np.flatnonzero(keys == UNFILED) if len(spare) else ():
        same = stems_of(spare["listing_id"]) == stems_of(names[[number]])
        same &= np.isin(spare["listed_on"], rows["listed_on"][stay == number])
        if same.any():
            keys[number] = spare["key"][same.argmax()]
            spare = spare.take(spare["key"] != keys[number])

    new = np.flatnonzero(keys == UNFILED)
    new = new[np.argsort(first[new])]
    if next_key + len(new) > MOST_LISTINGS:
        raise BadInput([f"A store holds at most {MOST_LISTINGS:,} listings."])
    stored = known.rows_of(keys)
    names[stored >= 0] = known.listings["listing_id"][stored[stored >= 0]]
    keys[new] = next_key + np.arange(len(new))
    names[new] = _free_names(names[new], listed_on[new], known)
    return Table({"key": keys, "listing_id": names})


def listed_as(rows: Table, keys: Ints, standing: Table, deliveries: Deliveries) -> Texts:
    """The `LISTED_AS` column of the listings that stand, given the key of each row's stay.

    A manifest holds the keys under which its rows are filed, and neither ever changes. But a later
    statement can split the rows of one key between two stays, or merge those of two keys.
    """
    filed = np.where(rows["key"] == UNFILED, keys, rows["key"])
    into = recorded(standing, "merged_into")[find_sorted(keys, standing["key"])]
    keys = np.where(np.isnan(into), keys, into).astype(np.int64)
    moved, notes = filed != keys, blank(len(standing), TEXT)
    concerned = np.isin(keys, np.append(keys[moved], filed[moved]))
    if not concerned.any():
        return notes

    days = date_of(deliveries.last_ranks(rows.take(concerned))).tolist()
    last_given: dict[int, dict[int, date]] = defaultdict(dict)
    for day, under, key in sorted(zip(days, filed[concerned], keys[concerned], strict=True)):
        last_given[int(under)][int(key)] = day
    found = defaultdict(list)
    for under, stays in sorted(last_given.items()):
        for key, day in stays.items():
            found[key].append([under, None if day == max(stays.values()) else str(day)])
    notes[find_sorted(np.array(list(found)), standing["key"])] = [*map(json.dumps, found.values())]
    return notes


def _free_names(wanted: np.ndarray, listed_on: np.ndarray, known: Register) -> np.ndarray:
    """Names for new listings. Those that want one name get it in the order of their dates."""
    used, names = set(known.listings["listing_id"].tolist()), wanted.copy()
    given = set(wanted.tolist())
    if len(given) == len(wanted) and used.isdisjoint(given):
        return names
    place = positions(wanted, wanted)
    contested = np.bincount(place)[place] > 1
    contested |= positions(wanted, np.array(list(used), TEXT)) >= 0
    rows = np.flatnonzero(contested)
    for row in rows[np.argsort(listed_on[rows], kind="stable")]:
        if wanted[row] in used:
            numbered = (f"{wanted[row]}~{number}" for number in count(2))
            names[row] = next(name for name in numbered if name not in used and name not in given)
        used.add(names[row])
    return names
