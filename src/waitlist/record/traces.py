"""What the records of other patients hold of one who is being erased, and what is left without it.

A trace is left by a result that was misfiled under someone else and then moved, and by a merge that
was undone. Nothing that stands for another patient is ever a trace.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import attrs
import numpy as np

from waitlist.domain.fields import FORMER_IDS, recorded, value_names
from waitlist.domain.result import Status
from waitlist.domain.table import TEXT, Bools, Ints, Table, Texts, distinct, is_missing
from waitlist.record.derive import Record
from waitlist.record.identity import OWNERS
from waitlist.record.links import PATIENT, RESULT, digests
from waitlist.record.statements import Statements

Row = dict[str, Any]

#: Shorter words of a name are initials and particles, which would match any text.
_WORD_OF_A_NAME = re.compile(r"[^\W\d_]{3,}")


class Fact(NamedTuple):
    """The value of a field on a day; or with no value, an event of a kind."""

    day: date | None
    name: str | None
    value: Any

    @classmethod
    def of(cls, row: Row) -> "Fact":
        """Of a result or an event."""
        if "kind" in row:
            return cls(row["date"], row["kind"], None)
        return cls(row["date"], row["test"], row["value"])


def facts_in(rows: Table) -> Iterator[tuple[int, Fact]]:
    """Each value in some updates or panels, with the place of its row."""
    for name in value_names(rows):
        filled = np.flatnonzero(~is_missing(rows[name]))
        cells = zip(
            filled.tolist(), rows["date"][filled].tolist(), rows[name][filled].tolist(), strict=True
        )
        yield from ((row, Fact(day, name, value)) for row, day, value in cells)


@attrs.frozen(eq=False, slots=False)
class Traces:
    """The `erased` patient, the `others` whose records touch theirs, and everyone's statements."""

    source: str
    erased: Record
    others: Record
    statements: Statements

    @cached_property
    def names(self) -> Mapping[str, set[str]]:
        """By column, the identifiers that the erased patient answers to, and no other does."""
        register = self.erased.register
        patient = {*register.patient.tolist(), *register.successors}
        listing = {*register.listings["listing_id"].tolist(), *register.stem.tolist()}
        if (register.stem == register.patient).any() or not listing.isdisjoint(patient):
            listing |= patient  # a listing that goes by its patient's number answers to each
        named = {"listing_id": listing, "patient_id": patient}
        return {c: named[c] - self.others.register.answering(c, list(named[c])) for c in OWNERS}

    @cached_property
    def links(self) -> set[str]:
        return set(digests(self.source, PATIENT, self.names["patient_id"]).tolist())

    def are_mentioned(self, texts: Texts) -> Bools:
        """Which texts hold one of those identifiers, or a word of the patient's name, in full."""
        words = {*self.names["listing_id"], *self.names["patient_id"]}
        for rows in (self.erased.listings, self._theirs.listings):
            words.update(_WORD_OF_A_NAME.findall(" ".join(filter(None, recorded(rows, "name")))))
        # A number is not mentioned by one of its parts: 7 is not in "2.7" or "2021-7-1".
        either = "|".join(map(re.escape, words))
        pattern = re.compile(rf"(?<![^\W_])(?<!\d[.,:/-])({either})(?![^\W_]|[.,:/-]\d)", re.I)
        found = {text for text in set(texts.tolist()) if text and words and pattern.search(text)}
        return np.fromiter(map(found.__contains__, texts), bool, len(texts))

    def are_theirs(self, rows: Table) -> Bools:
        """Which rows name the erased patient as their owner, or as one side of a merge."""
        listing = recorded(rows, "listing_id")
        found = _among(listing, self.names["listing_id"])
        for column in rows.select(["patient_id", "into"]).names:
            found |= is_missing(listing) & _among(
                rows[column], self.names["patient_id"] | self.links
            )
        return found

    @cached_property
    def remaining(self) -> Statements:
        """The statements without the erased patient's, and without any trace.

        One that is about another patient but filed under the erased is filed under its own.
        """
        tables = {}
        for kind, rows in self._of_others:
            if kind in self._misfiled:
                rows = rows.take(~self._misfiled[kind])
            tables[kind] = rows
        kept = Statements(**tables)
        return attrs.evolve(
            kept,
            listings=self.without_numbers(kept.listings),
            panels=self._without_misfiled(kept.panels),
            results=self._without_orphans(kept.results, self._theirs.results),
            events=self._without_orphans(kept.events, self._theirs.events),
            entries=self._without_replaced(kept.entries),
        )

    @cached_property
    def heirs(self) -> Ints:
        """The keys under which such statements are now filed."""
        pairs = zip(self.statements, self._refiled, strict=True)
        moved = distinct(*(new["key"][new["key"] != old["key"]] for (_, old), (_, new) in pairs))
        return moved[moved != 0]

    def have_lost_their_reference(self, versions: Table) -> Bools:
        """Which of some versions of results have an identifier that was misfiled as a whole."""
        misfiled = references_in(self._of_others.results.take(self._misfiled["results"]))
        left = references_in(self.remaining.results)
        pairs = zip(versions["key"].tolist(), versions["reference"], strict=True)
        return np.array([one in misfiled[key] - left[key] for key, one in pairs], bool)

    def are_traces(self, rows: Table) -> Bools:
        """Which of some earlier versions of other patients' results or events."""
        return np.array([self._is_trace(row["key"], Fact.of(row)) for row in rows.records()], bool)

    def in_updates(self, versions: Table) -> Mapping[str, Bools]:
        """By field, the rows in which some versions of other patients' updates hold a trace."""
        found: dict[str, Bools] = defaultdict(lambda: np.zeros(len(versions), dtype=bool))
        for row, fact in facts_in(versions):
            if self._is_trace(versions["key"][row], fact):
                found[str(fact.name)][row] = True
        return found

    def without_numbers(self, listings: Table) -> Table:
        """Other patients' listings, without the erased patient's numbers that they once had."""
        if "patient_id" in listings:
            theirs = _among(listings["patient_id"], self.names["patient_id"])
            listings = listings.blanked(
                ["patient_id"], theirs & ~is_missing(recorded(listings, "listing_id"))
            )
        if FORMER_IDS not in listings:
            return listings
        return listings.assign(
            **{FORMER_IDS: np.array(list(map(self._others_among, listings[FORMER_IDS])), TEXT)}
        )

    def _others_among(self, former_ids: str | None) -> str | None:
        former = json.loads(former_ids or "{}")
        others = {n: v for n, v in former.items() if n not in self.names["patient_id"] | self.links}
        return former_ids if others == former else json.dumps(others)

    def _are_filed_here(self, rows: Table) -> Bools:
        return np.isin(recorded(rows, "key"), self.erased.listings["key"])

    def _keys_without_them(self, kind: str, rows: Table) -> Ints:
        """Where each statement is to be filed; 0 if it is the erased patient's."""
        here, register = self._are_filed_here(rows), self.others.register
        if kind == "listings":
            return np.where(here, 0, rows["key"])
        owners = rows.select(OWNERS)
        place = register.place_of(owners) if owners.names else np.full(len(rows), -1)
        keys = np.where(here, np.append(register.listings["key"], 0)[place], rows["key"])
        return np.where(self.are_theirs(rows), 0, keys)

    @cached_property
    def _refiled(self) -> Statements:
        return Statements(
            **{
                kind: rows.assign(key=self._keys_without_them(kind, rows))
                for kind, rows in self.statements
            }
        )

    @cached_property
    def _theirs(self) -> Statements:
        return self._refiled.where(lambda rows: rows["key"] == 0)

    @cached_property
    def _of_others(self) -> Statements:
        return self._refiled.where(lambda rows: rows["key"] != 0)

    @cached_property
    def _patient_of(self) -> dict[int, str]:
        register = self.others.register
        return dict(zip(register.listings["key"].tolist(), register.patient.tolist(), strict=True))

    @cached_property
    def _standing(self) -> set[tuple[str, Fact]]:
        return {(self._patient_of[key], fact) for key, fact in _standing_in(self.others)}

    def _stands(self, key: int, fact: Fact) -> bool:
        return (self._patient_of.get(key), fact) in self._standing

    @cached_property
    def _their_facts(self) -> set[Fact]:
        """All that stands for the erased patient, and all that their statements ever said."""
        said = self._theirs
        versions = (Fact.of(row) for rows in (said.results, said.events) for row in rows.records())
        return {*self._their_standing, *versions, *(fact for _, fact in facts_in(said.panels))}

    @cached_property
    def _their_standing(self) -> set[Fact]:
        return {fact for _, fact in _standing_in(self.erased)}

    @cached_property
    def _misfiled(self) -> dict[str, Bools]:
        """Which of the others' results and events were the erased patient's, or only amend one."""
        found = {}
        for kind in ("results", "events"):
            theirs = defaultdict(list)
            for row in getattr(self._theirs, kind).records():
                if row["reference"] and row["status"] != Status.CANCELLED:
                    theirs[row["reference"]].append(row)
            rows = list(getattr(self._of_others, kind).records())
            subject = [(self._patient_of.get(row["key"]), row["reference"]) for row in rows]
            stands = [self._stands(row["key"], Fact.of(row)) for row in rows]
            moved = [
                row["key"] > 0
                and not own
                and any(self._took_over(t, row) for t in theirs[row["reference"]])
                for row, own in zip(rows, stands, strict=True)
            ]
            wholly = set(compress(subject, moved)) - set(compress(subject, stands))
            found[kind] = np.array(moved, bool) | np.array([s in wholly for s in subject], bool)
        return found

    def _took_over(self, theirs: Row, other: Row) -> bool:
        """Whether the erased patient's version of an identifier took the place of another's."""
        one, two = Fact.of(theirs), Fact.of(other)
        alike = one.name == two.name and (one.day == two.day or one.value == two.value)
        outnumbers = (theirs["version"] or 0) > (other["version"] or np.inf)
        return outnumbers or (
            alike and (one in self._their_standing or theirs["serial"] > other["serial"])
        )

    @cached_property
    def _misfiled_facts(self) -> set[Fact]:
        tables = (
            getattr(self._of_others, kind).take(marks) for kind, marks in self._misfiled.items()
        )
        return {Fact.of(row) for rows in tables for row in rows.records()}

    def _is_trace(self, key: int, fact: Fact) -> bool:
        """A value that the other patient's own statements still give is part of their history."""
        theirs = fact in self._misfiled_facts or fact in self._their_facts
        return theirs and (self._patient_of.get(key), fact) not in self._still_said

    @cached_property
    def _still_said(self) -> set[tuple[str | None, Fact]]:
        said, keys = self.remaining, recorded(self.remaining.panels, "key").tolist()
        found = [(keys[row], fact) for row, fact in facts_in(said.panels)]
        for rows in (said.results, said.events, said.entries):
            found += [(row["key"], Fact.of(row)) for row in rows.records()]
        return {(self._patient_of.get(key), fact) for key, fact in found} | self._standing

    def _is_misfiled(self, key: int, fact: Fact) -> bool:
        return fact in self._misfiled_facts and not self._stands(key, fact)

    def _without_misfiled(self, panels: Table) -> Table:
        """A file may have given the same value that a feed then moved."""
        for row, fact in list(facts_in(panels)) if self._misfiled_facts else ():
            if self._is_misfiled(panels["key"][row], fact):
                panels = panels.blanked([str(fact.name)], np.arange(len(panels)) == row)
        return panels

    def _without_replaced(self, entries: Table) -> Table:
        """A person may have replaced or withdrawn that value."""
        named = [
            self._is_misfiled(row["key"], Fact(row["date"], row["test"], row["replaces"]))
            for row in entries.records()
        ]
        return entries.blanked(["replaces"], np.array(named, bool))

    def _without_orphans(self, versions: Table, theirs: Table) -> Table:
        """Without copies that have no identifier, and digests that could only take back theirs."""
        if not len(versions):
            return versions
        listed, references = versions["key"] > 0, versions["reference"]
        gone = references_in(theirs)[0] - set(references[listed].tolist())
        orphaned = ~listed & _among(references, set(digests(self.source, RESULT, gone).tolist()))
        copies = [
            not row["reference"] and self._is_misfiled(row["key"], Fact.of(row))
            for row in versions.records()
        ]
        return versions.take(~orphaned & ~np.array(copies, bool))


def references_in(versions: Table) -> dict[int, set[str]]:
    """The identifiers of some results or events, by key."""
    found = defaultdict(set)
    for row in versions.select(["key", "reference"]).records():
        if row["reference"]:
            found[row["key"]].add(row["reference"])
    return found


def _standing_in(record: Record) -> Iterator[tuple[int, Fact]]:
    keys = record.updates["key"].tolist()
    yield from ((keys[row], fact) for row, fact in facts_in(record.updates))
    yield from ((row["key"], Fact.of(row)) for row in record.events.records())


def _among(values: Texts, names: set[str]) -> Bools:
    return np.fromiter(map(names.__contains__, values.tolist()), bool, len(values))
