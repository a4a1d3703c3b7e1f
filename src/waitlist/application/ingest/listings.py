"""What an extract says of listings and their patients: who is new, ended, restored or merged."""

import json
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from operator import itemgetter
from typing import Self

import attrs
import numpy as np

from waitlist.application.ingest.matching import identifiers_in, refuse_lost_zeros
from waitlist.application.ingest.screening import refuse
from waitlist.domain.errors import BadInput, InvalidValue
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FORMER_IDS, SUPERSEDED
from waitlist.domain.identity import OWNERS, Register, former_ids, strangers, with_listing_ids
from waitlist.domain.merging import merge_patients
from waitlist.domain.outcomes import OUTRANK_DEATH, WAITING, Outcome, with_deaths
from waitlist.domain.ports.facts import Facts
from waitlist.domain.problems import Problems
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import (
    DATE,
    TEXT,
    Ints,
    Table,
    days_between,
    is_missing,
    positions,
)
from waitlist.domain.versions.coverage import follow_up
from waitlist.domain.versions.draws import MOST_LISTINGS, withdraw
from waitlist.domain.versions.precedence import (
    Authority,
    Claims,
    Confirmed,
    Merged,
    Versions,
    differ,
    overlaid,
)
from waitlist.domain.versions.states import headed_current, with_superseded, without_superseded

_KEY = itemgetter("key")
_WHO = ["patient_id", "listed_on", "age", "birth_date", "sex", "blood_type"]
#: Fewer listings than this that have grown older may be corrections, and not ages of today.
_FEWEST_AGED = 3


@attrs.frozen(eq=False)
class ListingChanges:
    """What became of the arriving listings, and the new versions of these and of any others."""

    arriving: Merged
    to_store: Table
    #: What was stored of each of `to_store`.
    was: Table
    withdrawn: int

    @property
    def restored(self) -> int:
        was, now = (np.isnat(t.get("removed_on", DATE)) for t in (self.was, self.to_store))
        return int((now & ~was).sum())

    @property
    def merged(self) -> int:
        """How many patients have taken on another's record, or another number."""
        former = self.to_store.get(FORMER_IDS, TEXT)
        merged = ~is_missing(former) & (former != self.was.get(FORMER_IDS, TEXT))
        return len(set(self.to_store.get("patient_id", TEXT)[merged]))

    @property
    def duplicates(self) -> Table:
        """The listings that have just been `merged_into` others."""
        was, now = (np.isnan(t.get("merged_into")) for t in (self.was, self.to_store))
        return self.to_store.take(was & ~now)

    @property
    def moved(self) -> Table:
        """`key`, the old `date` and the new `listed_on` of those whose day was corrected."""
        was, now = (t.get("listed_on", DATE) for t in (self.was, self.to_store))
        moved = Table({"key": self.to_store["key"], "date": was, "listed_on": now})
        return moved.take(~np.isnat(was) & (was != now))


@attrs.frozen(eq=False)
class Arrivals:
    """An extract's listings, each with its `key`, beside the stored ones that it could mean."""

    extract: Extract
    stored: Versions
    before: Register
    #: In order of key. A `listing_id` is the one under which it is stored.
    rows: Table

    @classmethod
    def of(cls, extract: Extract, facts: Facts, today: date, screen: Problems) -> Self:
        stored = facts.listing_versions(extract.source, identifiers_in(extract))
        before, rows = Register(stored.current.rows), extract.listings
        people = extract.people.drop("listed_on")
        if "patient_id" in people:
            people = people.assign(patient_id=before.current(people["patient_id"]))
        _refuse_strangers(people, np.full(len(people), -1), stored, before)
        if not len(rows):
            rows = Table({"key": np.empty(0, np.int64)})
        elif not extract.typed:
            rows = _identified(with_listing_ids(rows), stored, before, extract, facts, screen)
            known = before.beside(rows, ["age", "listed_on"])
            rows = _at_listing_age(rows, known, extract.extracted_on or today)
        return cls(extract, stored, before, rows)

    @cached_property
    def known(self) -> Table:
        """What was stored of each of `rows`."""
        return self.before.beside(self.rows)

    @property
    def identities(self) -> Table:
        """`key` and `listing_id` of the new listings."""
        return self.rows.select(["key", "listing_id"]).take(self.claims.latest < 0)

    @cached_property
    def claims(self) -> Claims:
        rows = _with_waiting(self.rows, self.known)
        return _claims(rows, self.known, self.stored, typed=self.extract.typed)

    def settle(self, authority: Authority, confirmed: Confirmed | None) -> ListingChanges:
        """`confirmed` gives the date of any extract, no older than this one, that held each row."""
        arriving = self.claims.merge(authority, confirmed)
        rows = (
            self._with_the_past_kept(arriving, authority, confirmed)
            if confirmed
            else arriving.to_store
        )
        if len(deaths := self.extract.deaths):
            rows = overlaid(rows, self._dead(deaths, rows, authority), _KEY)

        asked = self.extract.withdrawals
        asked = asked.take(np.isnat(asked.get("date", DATE)))
        withdrawn = Table()
        if len(asked):
            if "key" not in asked:
                asked, _ = self.after(rows).keyed(asked)
            stored = self.stored.extended(rows, rows["key"], authority)
            withdrawn = withdraw(stored, asked["key"], asked["field"], authority)
            rows = overlaid(rows, without_superseded(withdrawn, list(asked["field"])), _KEY)
        rows = self._with_merges(rows)
        return ListingChanges(arriving, rows, self.before.beside(rows), len(withdrawn))

    def after(self, changed: Table) -> Register:
        """The register, with `changed` versions in it."""
        if not len(changed):
            return self.before
        return Register(overlaid(self.before.listings, changed, _KEY))

    def relistings(self, register: Register) -> Table:
        """The `key` and `removed_on` of each stored listing that a new one, its `heir`, follows.

        `listed_on` and `until` are when the heir began and ended.
        """
        new = self.rows.take(self.claims.latest < 0) if len(self.before.listings) else Table()
        if "patient_id" not in new or not len(new):
            return Table()
        own = register.listings.take(positions(register.patient, Register(new).patient) >= 0)
        row, listing = Register(own).pairs(new.select(["patient_id"]))
        follows = own.get("removed_on", DATE)[listing] <= new["listed_on"][row]
        follows &= np.isin(own["key"][listing], self.before.listings["key"])
        old, new = own.take(listing[follows]), new.take(row[follows])
        return old.select(["key", "removed_on"]).assign(
            heir=new["key"], listed_on=new["listed_on"], until=new.get("removed_on", DATE)
        )

    def _with_the_past_kept(
        self, arriving: Merged, authority: Authority, confirmed: Confirmed
    ) -> Table:
        """What a person changes was wrong. What a later extract changes was true until then."""
        rows = arriving.to_store
        if authority.typed:
            standing = rows if len(rows) else self.stored.of(self.rows["key"]).current.rows
            corrected = without_superseded(standing, self.rows.names)
            return overlaid(rows, corrected.take(differ(standing, corrected, [SUPERSEDED])), _KEY)
        day = authority.extracted_on
        if current := headed_current(self.extract):
            new = rows.take(np.isin(rows["key"], self.rows["key"][arriving.new]))
            rows = overlaid(rows, with_superseded(new.select(["key"]), new, day, current), _KEY)
        changed = rows.take(np.isin(rows["key"], self.rows["key"][arriving.changed]))
        if not len(changed := changed.take(np.isnat(confirmed(changed)))):
            return rows
        stored = self.before.listings
        in_use = {n for n in changed.names if n in stored and not is_missing(stored[n]).all()}
        was = self.before.beside(changed)
        return overlaid(rows, with_superseded(was, changed, day, in_use | current), _KEY)

    def _dead(self, deaths: Table, changed: Table, authority: Authority) -> Table:
        """New versions of the listings of patients who are said to have died."""
        register = self.after(changed)
        row, listing = register.pairs(deaths)
        begun = register.listings.get("listed_on", DATE)[listing] <= deaths["died_on"][row]
        listing, first = np.unique(listing[begun], return_index=True)
        known = register.listings.take(listing)
        rows = known.select(["key"]).assign(died_on=deaths["died_on"][row[begun][first]])
        stored = self.stored.extended(changed, changed["key"], authority)
        return _claims(rows, known, stored, typed=False).merge(authority, None).to_store

    def _with_merges(self, rows: Table) -> Table:
        """Merge the patients that the extract names, and those whose number it has changed."""
        merges = self.extract.merges.select(["patient_id", "into"]).records()
        asked = [(merge["patient_id"], merge["into"], True) for merge in merges]
        asked += [(old, new, False) for old, new in self._left_behind(rows)]
        if not asked:
            return rows
        register = self.after(rows)
        names = np.array([name for old, new, _ in asked for name in (old, new)], TEXT)
        names = np.append(names, register.current(names))
        involved = register.listings.take(positions(register.patient, names) >= 0)
        for old, new, stated in asked:
            try:
                merged = merge_patients(Register(involved), old, new, stated=stated)
            except InvalidValue as fault:
                raise BadInput([str(fault)]) from None
            involved, rows = overlaid(involved, merged, _KEY), overlaid(rows, merged, _KEY)
        return rows

    def _left_behind(self, rows: Table) -> Iterator[tuple[str, str]]:
        """Each changed number that the patient's other listings still have, and the new one."""
        renumbered = rows.take(~is_missing(rows.get(FORMER_IDS, TEXT)))
        if len(renumbered):
            stored = self.before.listings
            others = set(self.before.patient[~np.isin(stored["key"], rows["key"])].tolist())
            for row in renumbered.select(["patient_id", FORMER_IDS]).records():
                yield from ((old, row["patient_id"]) for old in former_ids(row) if old in others)


def _claims(rows: Table, known: Table, stored: Versions, *, typed: bool) -> Claims:
    """A death outranks a lesser removal, whichever was typed or is of the later extract."""
    dead, keys = stored.rows.get("outcome", TEXT) == Outcome.DEATH.value, rows["key"]
    was, died_on = known.get("outcome", TEXT), known.get("died_on", DATE)
    if not typed and len(by_hand := stored.slot[stored.typed & dead & ~np.roll(dead, 1)]):
        stands = np.isin(keys, by_hand) & (was == Outcome.DEATH.value) & np.isnat(died_on)
        known = known.assign(died_on=np.where(stands, known["removed_on"], died_on))
    rows, withdrawn = with_deaths(rows, known, typed=typed)
    outranks = rows.get("died_on", DATE) <= known.get("removed_on", DATE)
    outranks[outranks] = ~np.isin(keys[outranks], stored.slot[dead])
    outranks[outranks] = ~np.isin(was[outranks], OUTRANK_DEATH)
    return Claims(stored, rows, keys, withdrawn, {"outcome": outranks})


def _identified(
    rows: Table,
    stored: Versions,
    before: Register,
    extract: Extract,
    facts: Facts,
    screen: Problems,
) -> Table:
    """Listings with their keys, in that order, after refusing those that are someone else's."""
    place = before.match(rows, lambda some: follow_up(some, facts.listing_extracts(extract.source)))
    numbers = before.listings.select(["key", "patient_id"]).pick(place)
    if len(before.listings) and ((place < 0).any() or differ(rows, numbers, ["patient_id"]).any()):
        refuse_lost_zeros(before, rows)
        place = before.renumbered(rows, place)
    rows = _with_patients_numbers(rows.assign(place=place), before)
    _refuse_strangers(rows, place, stored, before)
    if not extract.lenient:
        _refuse_shared_numbers(rows)
    rows = _without_repeats(rows, before, screen)

    place = rows["place"]
    new, own = place < 0, before.listings.select(["key", "listing_id"]).pick(place)
    keys, names, patients = own["key"], own["listing_id"], rows.get("patient_id", TEXT).copy()
    if new.any():
        keys[new] = facts.next_key() + np.arange(new.sum())
        if keys.max() > MOST_LISTINGS:
            raise BadInput([f"A store holds at most {MOST_LISTINGS:,} listings."])
        names[new], patients[new] = before.names_for(rows.take(new))
    if not is_missing(patients).all():
        rows = rows.assign(patient_id=patients)
    rows = rows.drop("place", "file", "line").assign(key=keys.astype(np.int64), listing_id=names)
    return rows if (np.diff(keys) > 0).all() else rows.take(np.argsort(keys))


def _with_patients_numbers(rows: Table, before: Register) -> Table:
    """A retired number gives way to its successor, and a changed one is remembered."""
    if "patient_id" not in rows or not len(before.listings):
        return rows
    given, known = rows["patient_id"], before.listings.select(["patient_id", FORMER_IDS])
    known = known.pick(rows["place"])
    stored, patients = known["patient_id"], before.current(given).copy()
    notes, in_use = np.full(len(rows), None, TEXT), set(given.tolist())
    changed = np.flatnonzero((given != stored) & ~is_missing(given) & ~is_missing(stored))
    for row, listing in zip(changed, known.take(changed).records(), strict=True):
        former = former_ids(listing)
        if former.get(given[row]) is False and given[row] != rows["listing_id"][row]:
            patients[row] = given[row]  # the source has taken its change back
            del former[given[row]]
        elif stored[row] not in in_use:
            former[stored[row]] = False
        notes[row] = json.dumps(former) if former else None
    return rows.assign(patient_id=patients, **({FORMER_IDS: notes} if len(changed) else {}))


def _refuse_strangers(rows: Table, place: Ints, stored: Versions, before: Register) -> None:
    """Stop at a row that is no version of the person who has its identifier.

    `place` is that of each row's listing, or -1 where only its owner is known.
    """
    if not len(before.listings) or not len(rows):
        return
    who, place = rows.select(_WHO), place.copy()
    new = np.flatnonzero(place < 0)
    for owner in rows.select(OWNERS).names if len(new) else ():
        found = before.place_of(rows.select([owner]).take(new))
        place[new[found >= 0]] = found[found >= 0]
    faulty = strangers(who, before.listings.select(_WHO).pick(place))
    for row in np.flatnonzero(faulty):
        first, end = np.searchsorted(stored.slot, before.listings["key"][place[row]] + np.arange(2))
        past = stored.rows.select(_WHO).take(slice(first, end))
        faulty[row] = strangers(who.take(np.full(len(past), row)), past).all()
    fault = "is stored for another person, whose birth date, sex or record number differ"
    fix = "import another centre's under its own --source, or mend the store with waitlist correct"
    refuse(with_listing_ids(rows), faulty, "listing_id", fault, fix)


def _refuse_shared_numbers(rows: Table) -> None:
    """Stop at two people who have one identifier in the same extract."""
    if "birth_date" in rows:
        patients, who = Register(rows).patient, rows.select(["birth_date", "sex"])
        faulty = strangers(who, who.take(positions(patients, patients)))
        fault = "is also another person's, whose birth date and sex differ"
        refuse(rows.assign(patient_id=patients), faulty, "patient_id", fault, "correct either")


def _without_repeats(rows: Table, before: Register, screen: Problems) -> Table:
    """One identifier may come twice only for listings that follow one another."""
    names = rows["listing_id"]
    if len(set(names.tolist())) < len(rows):
        code, begun = positions(names, names), rows["listed_on"]
        order = np.lexsort((begun, code))
        ended = rows.get("removed_on", DATE)[order[:-1]] <= begun[order[1:]]
        clash = (np.diff(code[order]) == 0) & (~ended | (np.diff(begun[order]) == 0))
        fix = "give the earlier one its removal, or each its own listing_id"
        faulty = np.isin(code, code[order[1:]][clash])
        rows = screen.without(rows, faulty, "listing_id", "has two listings open at once", fix)
    if not before.successors and "merged_into" not in before.listings:
        return rows

    # After a merge, a source may go on sending both records of one listing.
    place = rows["place"]
    own = before.listings.select(["listing_id"]).pick(place)["listing_id"] == rows["listing_id"]
    order = np.argsort(~own, kind="stable")
    extra = place >= 0
    extra[order[np.unique(place[order], return_index=True)[1]]] = False
    into = before.listings.get("merged_into")
    duplicate = positions(rows["listing_id"], before.listings["listing_id"][~np.isnan(into)]) >= 0
    rows = rows.blanked(["listed_on"], duplicate & (place >= 0))
    return screen.leave_out(rows, extra, "listings that were merged into another")


def _with_waiting(rows: Table, known: Table) -> Table:
    """Where an extract gives other listings' removals, one that it leaves out is taken back.

    It cannot speak against a date of death for which it has no column.
    """
    ended = ~np.isnat(rows.get("removed_on", DATE))
    if "outcome" not in rows or not ended.any():
        return rows
    waits = ~ended & ~np.isnat(known["removed_on"]) & is_missing(rows["outcome"])
    waits &= np.isnat((rows if "died_on" in rows else known).get("died_on", DATE))
    return rows.assign(outcome=np.where(waits, WAITING, rows["outcome"]))


def _at_listing_age(rows: Table, known: Table, day: date) -> Table:
    """A source that keeps ages current does not correct the age at listing."""
    waited = days_between(known["listed_on"], np.datetime64(day)) / DAYS_PER_YEAR
    older = rows.get("age") - known.get("age")
    aged = (older > 0) & (older <= waited + 1) & (rows.get("listed_on", DATE) == known["listed_on"])
    return rows.blanked(["age"], aged) if aged.sum() >= _FEWEST_AGED else rows
