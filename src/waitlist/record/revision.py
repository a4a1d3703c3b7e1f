"""What a delivery's statements would do to the record, worked out for the patients concerned."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.table import Bools, Ints, Table, distinct, find_sorted
from waitlist.record import links
from waitlist.record.changes import Changes
from waitlist.record.deliveries import Deliveries, rank
from waitlist.record.derive import Record, derive_listings, derive_updates
from waitlist.record.filing import filed
from waitlist.record.identity import Register
from waitlist.record.manifest import Manifest, SerialSet
from waitlist.record.ports import Facts
from waitlist.record.statements import Statements

#: With more identifiers than this, reading all listings is quicker than looking each up.
MOST_LOOKED_UP = 2_000

_WHERE_AND_WHEN = ("key", "serial", "batch", "said_on", "table", "date", "second")


@attrs.frozen(eq=False, slots=False)
class Stored:
    """What the store holds about some patients of one source."""

    facts: Facts
    source: str
    register: Register
    statements: Statements
    #: The keys whose statements have been read.
    keys: Ints
    #: Whether `register` has all of the source's listings, and not just those of `keys`.
    is_whole: bool = False

    @classmethod
    def about(cls, said: Statements, facts: Facts, source: str, people: Table) -> Self:
        """The patients of whom a delivery speaks. A list brings every listing with it."""
        is_list = len(said.listings) and "typed" not in said.listings
        names = set() if is_list else said.names | Statements(deaths=people).names
        if not is_list and len(names) <= MOST_LOOKED_UP:
            return cls._related(facts, source, said, names, said.filed_under)
        register = Register(facts.listings(source))
        named = np.zeros(len(register.listings), dtype=bool)
        for _, rows in said:
            if not named[register.patient_number].all():
                named[register.patient_number[register.pairs(rows)[1]]] = True
        keys = register.listings["key"][named[register.patient_number]]
        return cls(facts, source, register, facts.statements(keys), keys, is_whole=True)

    @classmethod
    def _related(
        cls,
        facts: Facts,
        source: str,
        said: Statements,
        names: set[str],
        keys: Ints,
        known: "Stored | None" = None,
    ) -> Self:
        listings, keys = facts.related(source, names, links.to_look_up(source, said), keys)
        if known is None:
            return cls(facts, source, Register(listings), facts.statements(keys), keys)
        read = known.statements.where(lambda rows: find_sorted(rows["key"], keys) >= 0)
        unread = facts.statements(keys[find_sorted(keys, known.keys) < 0])
        return cls(facts, source, Register(listings), read + unread, keys)

    def around(self, new: Statements, keys: Ints) -> "Stored":
        """Just the patients of some keys and of `new` statements, and all that bears on them."""
        if not self.is_whole or self.facts.next_numbers().serial == 1:
            return self
        return self._related(self.facts, self.source, new, new.names, keys, self)

    @cached_property
    def deliveries(self) -> Deliveries:
        return self.facts.deliveries(self.source)

    @cached_property
    def record(self) -> Record:
        keys = self.register.listings["key"]
        return Record(self.register, self.facts.updates(keys), self.facts.events(keys))


@attrs.frozen(eq=False, slots=False)
class Arrival:
    """A delivery's statements beside the stored ones."""

    said: Statements
    stored: Stored

    @cached_property
    def _places(self) -> Mapping[str, Ints]:
        return self.said.repeats_of(self.stored.statements)

    @cached_property
    def new(self) -> Statements:
        """The statements that the store has not met."""
        return Statements(**{kind: rows.take(self._places[kind] < 0) for kind, rows in self.said})

    def is_repeated(self, kind: str) -> Bools:
        """Which stored statements of a kind the delivery makes again."""
        marks = np.zeros(len(getattr(self.stored.statements, kind)) + 1, dtype=bool)
        marks[self._places.get(kind, [])] = True
        return marks[:-1]

    @cached_property
    def repeated(self) -> Statements:
        """Where and when the stored statements that it makes again were made, without values."""
        stored = self.stored.statements.map(lambda rows: rows.select(_WHERE_AND_WHEN))
        return Statements(**{kind: rows.take(self.is_repeated(kind)) for kind, rows in stored})

    def repeated_under(self, keys: Ints) -> Statements:
        """In full, those of them that are filed under some keys."""
        return Statements(
            **{
                kind: rows.take(self.is_repeated(kind) & np.isin(rows["key"], keys))
                for kind, rows in self.stored.statements
            }
        )

    def listing_keys(self, of_new: Ints) -> Ints:
        """The key of each of its statements of a listing, given those of the new ones."""
        places = self._places.get("listings", np.empty(0, np.int64))
        keys = np.empty(len(places), np.int64)
        keys[places < 0] = of_new
        if (places >= 0).any():
            keys[places >= 0] = self.stored.statements.listings["key"][places[places >= 0]]
        return keys

    def confirms(self, manifest: Manifest) -> Statements:
        """The repeated statements that take this delivery's date as their rank.

        A delivery that is only sent again must change nothing. That is one with nothing new for its
        date, or an undated one that is neither a list nor a complete table, as a feed's are.
        """
        if not manifest.dated:
            return self.repeated if len(self.said.listings) or manifest.complete else Statements()
        deliveries, day = self.stored.deliveries, manifest.extracted_on
        if len(self.new) or not all(deliveries.made_on(t, day).all() for _, t in self.repeated):
            return self.repeated
        return Statements()

    def unsettled_keys(self, manifest: Manifest) -> Ints:
        """Those for which a mere repeat may change what stands.

        It cannot, if it comes after the last delivery about a listing and says exactly the same.
        """
        if not len(self.repeated):
            return np.empty(0, np.int64)
        kinds = list(self.stored.statements)
        keys = np.concatenate([rows["key"] for _, rows in kinds])
        ranks = np.concatenate([self.stored.deliveries.last_ranks(rows) for _, rows in kinds])
        repeated = np.concatenate([self.is_repeated(kind) for kind, _ in kinds])
        latest = np.full(keys.max() + 1, np.iinfo(np.int64).min)
        np.maximum.at(latest, keys, ranks)
        differs = ((ranks == latest[keys]) != repeated) | (ranks > rank(manifest))
        unsettled = distinct(keys[differs])
        return unsettled[np.isin(unsettled, keys[repeated])]


@attrs.frozen(kw_only=True, eq=False)
class Revision:
    """New statements under their keys, and the difference that they make."""

    manifest: Manifest
    new: Statements
    links: Table
    changes: Changes
    #: The new statements whose patients have no listing.
    unmatched: Statements
    #: The key of each statement of a listing that the delivery makes.
    listing_keys: Ints

    @property
    def identities(self) -> Table:
        """`key` and `listing_id` of the new listings."""
        return self.changes.listings.select(["key", "listing_id"]).take(self.changes.is_new)


def revise(
    arrival: Arrival,
    manifest: Manifest,
    contract: Contract,
    *,
    everyone: bool = False,
    redates: Mapping[int, tuple[date, date]] | None = None,
) -> Revision:
    """Derive again what stands for the patients concerned, or for `everyone` of the source."""
    facts, source = arrival.stored.facts, arrival.stored.source
    numbers = facts.next_numbers()
    new = arrival.new.numbered(batch=manifest.batch, first_serial=numbers.serial)
    stored = arrival.stored
    if everyone:
        stored = attrs.evolve(stored, is_whole=True).around(new, facts.listings(source)["key"])
    elif stored.is_whole:
        stored = stored.around(new, arrival.unsettled_keys(manifest))
    manifest = attrs.evolve(
        manifest, repeats=SerialSet.of(arrival.confirms(manifest).numbers("serial"))
    )
    deliveries = facts.deliveries(source, redates) if redates else stored.deliveries
    deliveries = deliveries.with_arriving(manifest)

    old = links.with_identifiers(source, stored.statements, new)
    register, keys = stored.register, np.empty(0, np.int64)
    if everyone or arrival.said.concern_listings or len(old.merges):
        about_listings = Statements(old.listings, deaths=old.deaths, merges=old.merges)
        about_listings += Statements(new.listings, deaths=new.deaths, merges=new.merges)
        register, keys = derive_listings(
            about_listings, deliveries, contract, stored.register, numbers.key
        )
        keys = keys[len(old.listings) :]
        new = attrs.evolve(new, listings=new.listings.assign(key=keys) if len(keys) else Table())

    new, unmatched = filed(source, new, stored.statements, register)
    everything = links.with_identifiers(source, old + new)
    return Revision(
        manifest=manifest,
        new=new,
        links=links.links_of(source, new, everything, register),
        changes=Changes(stored.record, derive_updates(everything, deliveries, contract, register)),
        unmatched=unmatched,
        listing_keys=arrival.listing_keys(keys),
    )
