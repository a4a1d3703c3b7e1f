"""Whose a row is. A patient has listings, and identifiers repeat, change and merge.

Where one identifier serves for several listings of a patient, as a record number does, the store
names the later ones `ID~2`, `ID~3` and so on.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count, repeat

import attrs
import numpy as np

from waitlist.domain.fields import FORMER_IDS, recorded
from waitlist.domain.table import (
    DATE,
    NUMBER,
    TEXT,
    Bools,
    Ints,
    Table,
    Texts,
    addresses,
    factorize,
    find_sorted,
    is_missing,
    positions,
    rank_in_run,
    run_ends,
    run_starts,
)

OWNERS = ("listing_id", "patient_id")

_NUMBERED = re.compile(r"(.+)~\d+")
_LONGEST_NUMBER = 16
_NEEDED = {
    **dict.fromkeys([*OWNERS, FORMER_IDS], TEXT),
    **dict.fromkeys(["listed_on", "removed_on"], DATE),
    "merged_into": NUMBER,
}


def stem_of(listing_id: str) -> str:
    """The identifier as the source gives it."""
    numbered = _NUMBERED.fullmatch(listing_id)
    return numbered[1] if numbered else listing_id


def stems_of(listing_ids: Texts) -> Texts:
    numbered = "~" in "".join(listing_ids.tolist())
    return np.array(list(map(stem_of, listing_ids.tolist())), TEXT) if numbered else listing_ids


def with_any_zeros(identifier: str) -> list[str]:
    """The identifier, and those that a spreadsheet would make the same."""
    bare = identifier.lstrip("0")
    widths = range(len(bare), _LONGEST_NUMBER + 1) if identifier.isdigit() else ()
    return [identifier, *(bare.rjust(width, "0") for width in widths)]


def identifiers_of(rows: Table) -> Texts:
    """Each row's `listing_id`. A listing that has none of its own goes by its patient's."""
    own = recorded(rows, "listing_id")
    return np.where(is_missing(own), recorded(rows, "patient_id"), own)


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
            order = np.lexsort((members, listings["listed_on"][members], code))
            order = order[run_starts(code[order], members[order])]
            code, members = code[order], members[order]
        return cls(codes, np.searchsorted(code, np.arange(len(names) + 1)), members)

    def members_of(self, name: str) -> Ints:
        code = self.codes.get(name)
        return self.members[slice(0) if code is None else slice(*self.first[code : code + 2])]

    def pairs(self, names: Texts) -> tuple[Ints, Ints]:
        """Each position in `names`, once beside every listing that answers to it."""
        # A file is mostly in order of its owners.
        starts = np.flatnonzero(run_starts(addresses(names)))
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


def _completed(listings: Table) -> Table:
    keyed = listings if "key" in listings else listings.assign(key=np.arange(len(listings)))
    return keyed.completed(_NEEDED)


@attrs.frozen(eq=False)
class Register:
    """Some listings of one source as they now stand, in order of `key`."""

    listings: Table = attrs.field(converter=_completed)

    @cached_property
    def stem(self) -> Texts:
        return stems_of(self.listings["listing_id"])

    @cached_property
    def patient(self) -> Texts:
        """A listing with no `patient_id` is of a patient known by its own identifier."""
        given = self.listings["patient_id"]
        return np.where(is_missing(given), self.stem, given)

    @cached_property
    def patient_number(self) -> Ints:
        """A number that the listings of one patient share."""
        return factorize(self.patient)[0]

    @cached_property
    def successors(self) -> dict[str, str]:
        """The identifier that has taken the place of each retired one."""
        merged = self.listings.select(["patient_id", FORMER_IDS])
        merged = merged.take(merged.filled([FORMER_IDS]))
        pairs = zip(merged["patient_id"], merged[FORMER_IDS], strict=True)
        return {old: patient for patient, former in pairs for old in json.loads(former)}

    @cached_property
    def survivor(self) -> Ints:
        """The row of each listing, or of the one into which it was merged as a duplicate."""
        into = self.listings["merged_into"]
        survivor, merged = np.arange(len(into)), ~np.isnan(into)
        survivor[merged] = self.rows_of(into[merged].astype(np.int64))
        return survivor

    def rows_of(self, keys: Ints) -> Ints:
        return find_sorted(keys, self.listings["key"])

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

    def answering(self, column: str, names: list[str]) -> set[str]:
        """Those of some values of `column` that a listing answers to."""
        return {name for name in names if len(self._index(column).members_of(name))}

    def pairs(self, rows: Table) -> tuple[Ints, Ints]:
        """The place of each of `rows`, once beside every listing that its owner could mean.

        A row that names no owner belongs to the listing of its `key`, if it has one.
        """
        unnamed, found = np.ones(len(rows), dtype=bool), []
        for owner in rows.select(OWNERS).names:
            named = unnamed & ~is_missing(rows[owner])
            if named.all():
                return self._index(owner).pairs(rows[owner])
            if named.any():
                row, listing = self._index(owner).pairs(rows[owner][named])
                found.append((np.flatnonzero(named)[row], listing))
            unnamed &= ~named
        if "key" in rows:
            home = self.rows_of(rows["key"][unnamed])
            found.append((np.flatnonzero(unnamed)[home >= 0], self.survivor[home[home >= 0]]))
        row, listing = (
            np.concatenate([np.empty(0, np.int64), *(p[n] for p in found)]) for n in (0, 1)
        )
        order = np.argsort(row, kind="stable")
        return row[order], listing[order]

    def routes(self, rows: Table) -> tuple[Ints, Ints, Bools]:
        """Like `pairs`, but only the listings that were open on each row's date, or else the next.

        A row after every removal stays with the last listing only if it names that listing. The
        marks show the rows that are of a time before their listing, and so not about it as such.
        """
        row, listing = self.pairs(rows)
        first, last = run_starts(row), run_ends(row)
        named = is_missing(recorded(rows, "patient_id"))[row]
        if (only := named & first & last).all():
            return row, listing, ~only

        def for_any(marks: Bools) -> Bools:
            return np.bincount(row, marks)[row] > 0

        day = rows["date"][row]
        early = day < self.listings["listed_on"][listing]
        late = day > self.listings["removed_on"][listing]
        is_open = ~early & ~late
        follows = early & (first | ~np.roll(early, 1)) & ~for_any(is_open)
        chosen = is_open | follows | (last & ~for_any(~late) & named)
        return row[chosen], listing[chosen], (early & ~only)[chosen]

    def place_of(self, rows: Table) -> Ints:
        """For rows with no date, the owner's listing of their `listed_on`, else the last; or -1."""
        row, listing = self.pairs(rows)
        exact = recorded(rows, "listed_on")[row] == self.listings["listed_on"][listing]
        place = np.full(len(rows), -1)
        place[row] = listing
        place[row[exact]] = listing[exact]
        return place

    def lost_zeros(self, column: str, names: Texts) -> Iterator[tuple[str, str]]:
        """Each unknown name that differs only by leading zeros from a known one not among them."""
        known = self._index(column).codes
        if unknown := sorted({name for name in names.tolist() if name not in known} - {None}):
            by_digits = {name.lstrip("0"): name for name in known.keys() - set(names.tolist())}
            yield from (
                (n, by_digits[n.lstrip("0")]) for n in unknown if n.lstrip("0") in by_digits
            )

    def _index(self, column: str) -> _Index:
        return self._by_listing if column == "listing_id" else self._by_patient

    @cached_property
    def _by_patient(self) -> _Index:
        return self._indexed(*self._patients_names(np.arange(len(self.listings))))

    @cached_property
    def _by_listing(self) -> _Index:
        """A listing that goes by its patient's number answers to each number that they have had."""
        own = self.listings["listing_id"]
        numbered = np.flatnonzero(own != self.stem)
        names, listings = own[:0], numbered[:0]
        if self.successors:
            retired = positions(self.stem, np.array(list(self.successors), TEXT)) >= 0
            by_number = np.flatnonzero(retired | (self.stem == self.patient))
            names, listings = self._patients_names(by_number)
        return self._indexed(
            np.concatenate([own, self.stem[numbered], names]),
            np.concatenate([np.arange(len(own)), numbered, listings]),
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
        return _Index.of(names, self.survivor[listings], self.listings)
