"""Whose a row is. A patient has listings, and identifiers change, merge and lose their zeros.

Where one identifier serves for several listings of a patient, as a record number does, the store
names the later ones `ID~2`, `ID~3` and so on.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count, repeat
from typing import Any

import attrs
import numpy as np

from waitlist.domain.fields import EXCEPTION_UNTIL, FORMER_IDS, STATUS_FIELDS
from waitlist.domain.outcomes import Outcome
from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Dates,
    Ints,
    Table,
    Texts,
    days_between,
    factorize,
    is_missing,
    positions,
    rank_in_run,
    run_starts,
)

OWNERS = ("listing_id", "patient_id")

_NUMBERED = re.compile(r"(.+)~\d+")
_LONGEST_NUMBER = 16
#: An age may be that of today, but is not this far from the age at listing.
_MOST_YEARS_OFF = 15
#: A listing date can be corrected, but not to a day this long after the listing was on record.
_LATEST_CORRECTION = np.timedelta64(30, "D")


def stem_of(listing_id: str) -> str:
    """The identifier as the source gives it."""
    numbered = _NUMBERED.fullmatch(listing_id)
    return numbered[1] if numbered else listing_id


def with_any_zeros(identifier: str) -> list[str]:
    """The identifier, and those that a spreadsheet would make the same."""
    bare = identifier.lstrip("0")
    widths = range(len(bare), _LONGEST_NUMBER + 1) if identifier.isdigit() else ()
    return [identifier, *(bare.rjust(width, "0") for width in widths)]


def with_listing_ids(listings: Table) -> Table:
    """A listing that has no identifier of its own goes by its patient's."""
    own = listings.get("listing_id", TEXT)
    return listings.assign(
        listing_id=np.where(is_missing(own), listings.get("patient_id", TEXT), own)
    )


def former_ids(listing: dict[str, Any]) -> dict[str, bool]:
    return dict(json.loads(listing.get(FORMER_IDS) or "{}"))


@attrs.frozen(eq=False)
class _Index:
    """The listings that answer to each name, earliest first."""

    codes: dict[str, int]
    first: Ints
    members: Ints

    @classmethod
    def of(cls, names: Texts, members: Ints, listings: Table) -> "_Index":
        codes = dict(zip(names.tolist(), count()))
        code = np.arange(len(names))
        if len(codes) < len(names):
            code = np.fromiter(map(codes.__getitem__, names.tolist()), np.int64, len(names))
            order = np.lexsort((members, listings.get("listed_on", DATE)[members], code))
            order = order[run_starts(code[order], members[order])]
            code, members = code[order], members[order]
        return cls(codes, np.searchsorted(code, np.arange(len(names) + 1)), members)

    def members_of(self, name: str) -> Ints:
        code = self.codes.get(name)
        return self.members[slice(0) if code is None else slice(*self.first[code : code + 2])]

    def pairs(self, names: Texts) -> tuple[Ints, Ints]:
        """Each position in `names`, once beside every listing that answers to it."""
        starts = np.flatnonzero(run_starts(names))  # a file is mostly in order of its owners
        code = np.fromiter(map(self.codes.get, names[starts].tolist(), repeat(-1)), np.int64)
        lengths, counts = (
            np.diff(starts, append=len(names)),
            np.append(np.diff(self.first), 0)[code],
        )
        if (counts == 1).all():
            return np.arange(len(names)), self.members[self.first[code]].repeat(lengths)
        row = np.arange(len(names)).repeat(counts.repeat(lengths))
        return row, self.members[
            self.first[code].repeat(lengths)[row] + rank_in_run(run_starts(row))
        ]


@attrs.frozen(eq=False)
class Register:
    """Some listings of one source as they now stand, each with `key` and `listing_id`."""

    listings: Table

    @cached_property
    def stem(self) -> Texts:
        names = self.listings.get("listing_id", TEXT)
        numbered = "~" in "".join(names.tolist())
        return np.array(list(map(stem_of, names.tolist())), TEXT) if numbered else names

    @cached_property
    def patient(self) -> Texts:
        """A listing with no `patient_id` is of a patient known by its own identifier."""
        given = self.listings.get("patient_id", TEXT)
        return np.where(is_missing(given), self.stem, given)

    @cached_property
    def successors(self) -> dict[str, str]:
        """The identifier that has taken the place of each retired one."""
        merged = self.listings.take(~is_missing(self.listings.get(FORMER_IDS, TEXT)))
        rows = merged.select(["patient_id", FORMER_IDS]).records()
        return {old: row["patient_id"] for row in rows for old in former_ids(row)}

    def current(self, patient_ids: Texts) -> Texts:
        """Patients' identifiers, with retired ones replaced."""
        if not self.successors:
            return patient_ids
        codes, names = factorize(patient_ids)
        return np.array([self.successors.get(name, name) for name in names], TEXT)[codes]

    def find(self, identifier: str) -> Table:
        """The listing of this name, or else the current one of this patient; no row if neither."""
        listings, first = self.listings, identifier.removesuffix("~1")
        found = self._by_listing.members_of(identifier)
        if not len(found):
            found = self._by_patient.members_of(identifier)
        if not len(found):
            found = np.flatnonzero(listings["listing_id"] == first)
        waiting = found[np.isnat(listings["removed_on"][found])]
        return listings.take((waiting if len(waiting) else found)[-1:])

    def of_patient(self, identifier: str) -> Table:
        """Every listing of the patient who has, or had, this identifier."""
        return self.listings.take(self.patient == self.successors.get(identifier, identifier))

    def pairs(self, rows: Table) -> tuple[Ints, Ints]:
        """Each of `rows`, once beside every listing that its owner could mean."""
        if len(owners := rows.select(OWNERS).names) == 1:
            return self._index(owners[0]).pairs(rows[owners[0]])
        unnamed = is_missing(rows.get("listing_id", TEXT))
        found = [(np.empty(0, np.int64),) * 2]
        for column, own in (("listing_id", ~unnamed), ("patient_id", unnamed)):
            if own.any():
                row, listing = self._index(column).pairs(rows.get(column, TEXT)[own])
                found.append((np.flatnonzero(own)[row], listing))
        if len(found) < 3:
            return found[-1]
        row, listing = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(row, kind="stable")
        return row[order], listing[order]

    def keyed(self, rows: Table) -> tuple[Table, Ints]:
        """Each row with the `key` of each listing open on its date, or else of its owner's next.

        A status does not pass to a later listing. A row after every removal stays with the last
        listing if it names that listing, or follows a death, which it may yet disprove. The array
        gives the place of each in `rows`.
        """
        row, listing = self.pairs(rows)
        first = run_starts(row)
        named, last = np.full(len(row), "listing_id" in rows), np.roll(first, -1)
        if all(owner in rows for owner in OWNERS):
            named = ~is_missing(rows["listing_id"])[row]
        rows, keys = rows.drop(*OWNERS, "file", "line"), self.listings["key"]
        if (only := named & first & last).all():
            return (rows if len(row) == len(rows) else rows.take(row)).assign(
                key=keys[listing]
            ), row

        def for_any(marks: Bools) -> Bools:
            return np.bincount(row, marks)[row] > 0

        day = rows.get("date", DATE)[row]
        early = day < self.listings["listed_on"][listing]
        late = day > self.listings.get("removed_on", DATE)[listing]
        is_open = ~early & ~late
        follows = early & (first | ~np.roll(early, 1)) & ~for_any(is_open)
        died = (self.listings.get("outcome", TEXT) == Outcome.DEATH.value)[listing]
        chosen = is_open | follows | (last & ~for_any(~late) & (named | died))
        routed = rows.take(row[chosen]).assign(key=keys[listing[chosen]])
        return routed.blanked([*STATUS_FIELDS, EXCEPTION_UNTIL], (early & ~only)[chosen]), row[
            chosen
        ]

    def place_of(self, rows: Table) -> Ints:
        """For rows with no date, the owner's listing of their `listed_on`, else the last; or -1."""
        row, listing = self.pairs(rows)
        exact = rows.get("listed_on", DATE)[row] == self.listings.get("listed_on", DATE)[listing]
        place = np.full(len(rows), -1)
        place[row] = listing
        place[row[exact]] = listing[exact]
        return place

    def beside(self, rows: Table, names: list[str] | None = None) -> Table:
        """The listing that has each row's `key`, where these listings are in order of key."""
        keys = self.listings["key"]
        place = np.searchsorted(keys, rows["key"])
        listings = self.listings if names is None else self.listings.select(["key", *names])
        return listings.pick(np.where(np.append(keys, -1)[place] == rows["key"], place, -1))

    def dated(self, rows: Table, days: Dates) -> Table:
        """Rows with no date, each with its listing's `key` and that listing's one of `days`."""
        place = self.place_of(rows)
        rows, place = (
            rows.drop(*OWNERS, "listed_on", "file", "line").take(place >= 0),
            place[place >= 0],
        )
        return rows.assign(key=self.listings["key"][place], date=days[place])

    def match(self, arriving: Table, follow_up: Callable[[Table], tuple[Dates, Dates]]) -> Ints:
        """The listing that each arriving one restates or corrects; -1 for a new one.

        `follow_up` gives the day until which listings were followed, and that when they vanished.
        """
        row, listing = self.pairs(arriving)
        stored = self.listings
        listed_on = arriving.get("listed_on", DATE)[row]
        same_day = (listed_on == stored.get("listed_on", DATE)[listing]) | np.isnat(listed_on)
        place = np.full(len(arriving), -1)
        place[row[same_day]] = listing[same_day]

        free = (place[row] < 0) & ~np.isin(listing, place)
        row, listing, listed_on = row[free], listing[free], listed_on[free]
        removed_on = stored.get("removed_on", DATE)[listing]
        apart = (listed_on >= removed_on) | (
            arriving.get("removed_on", DATE)[row] <= stored.get("listed_on", DATE)[listing]
        )
        if len(listing):
            followed_until, dropped_on = follow_up(stored.take(listing))
            begun_since = listed_on > followed_until + _LATEST_CORRECTION * np.isnat(dropped_on)
            apart |= begun_since & (stored.get("patient_id", TEXT) == self.stem)[listing]
        claimed = set()
        for one, other in zip(row[~apart].tolist(), listing[~apart].tolist(), strict=True):
            if place[one] < 0 and other not in claimed:
                place[one] = other
                claimed.add(other)

        # A source may go on sending a listing that was merged into another.
        if len(merged := np.flatnonzero(self._survivor != np.arange(len(stored)))):
            own = np.append(merged, -1)[positions(arriving["listing_id"], self.stem[merged])]
            resent = (own >= 0) & (arriving.get("listed_on", DATE) == stored["listed_on"][own])
            place[resent] = self._survivor[own[resent]]
        return place

    def renumbered(self, arriving: Table, place: Ints) -> Ints:
        """`place`, with listings that a whole list gives under a new record number.

        Such a one has the birth date, sex and listing date of just one that the list has lost.
        """
        traits = ["birth_date", "sex", "listed_on"]
        unknown = (place < 0) & (arriving["listing_id"] == arriving.get("patient_id", TEXT))
        unknown[unknown] = [
            name not in self._by_listing.codes for name in arriving["listing_id"][unknown]
        ]
        if not unknown.any() or any(name not in arriving for name in traits):
            return place
        present = positions(self.patient, arriving["patient_id"]) >= 0
        lost = ~present & self._by_number & (self._survivor == np.arange(len(self.listings)))
        alike: dict[tuple[Any, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (table, marked) in enumerate([(arriving, unknown), (self.listings, lost)]):
            rows = table.select(traits).take(marked).records()
            for at, row in zip(np.flatnonzero(marked).tolist(), rows, strict=True):
                alike[tuple(map(row.get, traits))][side].append(at)
        found = place.copy()
        for values, (new, old) in alike.items():
            if all(values) and len(new) == len(old) == 1:
                found[new] = old
        waiting = np.flatnonzero(np.isnat(self.listings.get("removed_on", DATE)))
        return found if 2 * np.isin(waiting, found).sum() >= len(waiting) else place

    def names_for(self, new: Table) -> tuple[Texts, Texts]:
        """The `listing_id` and `patient_id` under which new listings are stored."""
        names, patients = new["listing_id"].copy(), new.get("patient_id", TEXT).copy()
        used = dict(zip(self.listings.get("listing_id", TEXT).tolist(), self.patient, strict=True))
        times = Counter(names.tolist())
        repeated = np.flatnonzero([name in used or times[name] > 1 for name in names.tolist()])
        for row in repeated[np.argsort(new.get("listed_on", DATE)[repeated], kind="stable")]:
            if (stem := names[row]) in used:
                numbered = (f"{stem}~{number}" for number in count(2))
                names[row] = next(n for n in numbered if n not in used and n not in times)
                patients[row] = patients[row] or used[stem]
            used[names[row]] = patients[row] or stem
        return names, patients

    def lost_zeros(self, column: str, names: Texts) -> Iterator[tuple[str, str]]:
        """Each unknown name that differs only by leading zeros from a known one not among them."""
        known, given = self._index(column).codes.keys(), set(names.tolist()) - {None}
        if unknown := sorted(given - known):
            by_digits = {name.lstrip("0"): name for name in known - given}
            yield from (
                (n, by_digits[n.lstrip("0")]) for n in unknown if n.lstrip("0") in by_digits
            )

    @cached_property
    def _survivor(self) -> Ints:
        """Each listing itself, or the one into which it was merged as a duplicate."""
        into = self.listings.get("merged_into")
        survivor = np.arange(len(into))
        merged = ~np.isnan(into)
        survivor[merged] = positions(into[merged].astype(np.int64), self.listings.get("key"))
        return survivor

    @cached_property
    def _by_number(self) -> Bools:
        """Which listings have no identifier but their patient's."""
        return np.asarray(self.current(self.stem) == self.patient)

    def _index(self, column: str) -> _Index:
        return self._by_listing if column == "listing_id" else self._by_patient

    @cached_property
    def _by_patient(self) -> _Index:
        return self._indexed(*self._patients_names(np.arange(len(self.listings))))

    @cached_property
    def _by_listing(self) -> _Index:
        own = self.listings.get("listing_id", TEXT)
        numbered = np.flatnonzero(own != self.stem)
        names, listings = self._patients_names(np.flatnonzero(self._by_number))
        other = names != own[listings]
        return self._indexed(
            np.concatenate([own, self.stem[numbered], names[other]]),
            np.concatenate([np.arange(len(own)), numbered, listings[other]]),
        )

    def _patients_names(self, listings: Ints) -> tuple[Texts, Ints]:
        """Every identifier of the patient of each of `listings`, beside that listing."""
        if not self.successors:
            return self.patient[listings], listings
        retired = defaultdict(list)
        for old, new in self.successors.items():
            retired[new].append(old)
        merged = listings[positions(self.patient[listings], np.array(list(retired), TEXT)) >= 0]
        more = [(old, row) for row in merged.tolist() for old in retired[self.patient[row]]]
        return (
            np.append(self.patient[listings], np.array([old for old, _ in more], TEXT)),
            np.append(listings, np.array([row for _, row in more], np.int64)),
        )

    def _indexed(self, names: Texts, listings: Ints) -> _Index:
        return _Index.of(names, self._survivor[listings], self.listings)


def strangers(one: Table, other: Table) -> Bools:
    """Which rows describe two people, as they differ in more than a correction would."""

    def differ(name: str) -> Bools:
        if name not in one or name not in other:
            return np.zeros(len(one), dtype=bool)
        return (one[name] != other[name]) & ~is_missing(one[name]) & ~is_missing(other[name])

    years = (one.get("listed_on", DATE) - other.get("listed_on", DATE)) / np.timedelta64(365, "D")
    births = [table.get("birth_date", DATE) for table in (one, other)]
    apart = abs(days_between(*births)) / 365.25
    older = abs(one.get("age") - other.get("age") - years)
    birth, number, sex = differ("birth_date") | (older > 5), differ("patient_id"), differ("sex")
    # A slip changes the year of a birth date, or its day and month, and seldom both.
    unlike = ((apart > 1) & (abs(apart - apart.round()) > 0.005)) | (older > _MOST_YEARS_OFF)
    return np.asarray(
        ~(births[0] == births[1])
        & (
            (birth & (sex | number | differ("blood_type")))
            | (number & sex)
            | ((number | unlike) & differ("listed_on"))
        )
    )
