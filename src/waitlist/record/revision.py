"""What a delivery's statements would do to the record, worked out for the patients concerned."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.table import Ints, Table, distinct
from waitlist.record import links
from waitlist.record.changes import Changes
from waitlist.record.deliveries import LOWEST_RANK, Deliveries, rank
from waitlist.record.derive import Record, derive_listings, derive_updates
from waitlist.record.filing import filed
from waitlist.record.identity import Register
from waitlist.record.manifest import Manifest, SerialSet
from waitlist.record.ports import Facts, NextNumbers
from waitlist.record.statements import KINDS, Statements, is_typed

#: With more identifiers than this, reading all listings is quicker than looking each up.
MOST_LOOKED_UP = 2_000

_MEASURED = {"panels", "results", "typed_values"}


@attrs.frozen(eq=False, slots=False)
class Stored:
    """What the store holds about some patients of one source. Each part is read when needed."""

    facts: Facts
    source: str
    register: Register
    #: The keys under which those patients' statements are filed.
    keys: Ints
    #: Whether `register` has the `identities` of all listings, and not just `keys` in full.
    is_whole: bool = False

    @classmethod
    def about(cls, said: Statements, facts: Facts, source: str, people: Table) -> Self:
        """The patients of whom a delivery speaks. A list brings every listing with it."""
        is_list = len(said.listings) and "typed" not in said.listings
        names = set() if is_list else said.names | Statements(deaths=people).names
        if not is_list and len(names) <= MOST_LOOKED_UP:
            return cls.of(facts, source, said, said.filed_under, names)
        register = Register(facts.identities(source))
        named = np.zeros(len(register.listings), dtype=bool)
        for _, rows in said:
            if not named[register.patient_number].all():
                named[register.patient_number[register.pairs(rows)[1]]] = True
        keys = register.listings["key"][named[register.patient_number]]
        return cls(facts, source, register, keys, is_whole=True)

    @classmethod
    def of(
        cls, facts: Facts, source: str, said: Statements, keys: Ints, names: Iterable[str] = ()
    ) -> Self:
        """In full, the patients of some statements, keys and names, with all who bear on them."""
        names = names or said.names
        listings, keys = facts.related(source, names, links.to_look_up(source, said), keys)
        return cls(facts, source, Register(listings), keys)

    def around(self, new: Statements, keys: Ints | None = None) -> "Stored":
        """Likewise, of the same source."""
        if self.is_whole and self.numbers.serial == 1:
            return self
        return self.of(self.facts, self.source, new, self.keys[:0] if keys is None else keys)

    @cached_property
    def numbers(self) -> NextNumbers:
        return self.facts.next_numbers()

    @cached_property
    def outline(self) -> Statements:
        return self.facts.outline(self.keys)

    @cached_property
    def statements(self) -> Statements:
        """Of a whole list these are millions, so an import reads only those `around` its news."""
        return self.facts.statements(self.keys)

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
        is_news = all(is_typed(rows).all() for _, rows in self.said)
        return self.said.repeats_of(Statements() if is_news else self.stored.outline)

    @cached_property
    def new(self) -> Statements:
        """The statements that the store has not met."""
        return Statements(**{kind: rows.take(self._places[kind] < 0) for kind, rows in self.said})

    @cached_property
    def repeated(self) -> Statements:
        """Where and when the stored statements that it makes again were made, without values."""
        return self._repeats(self.said.map(lambda rows: rows.select(["table", "date", "second"])))

    def repeated_under(self, keys: Ints) -> Statements:
        """In full, those of them that are filed under some keys."""
        return self._repeats(self.said, keys)

    def _repeats(self, said: Statements, keys: Ints | None = None) -> Statements:
        found = {}
        for kind, places in self._places.items():
            if len(rows := np.flatnonzero(places >= 0)):
                filed = getattr(self.stored.outline, kind).drop("fingerprint", "date")
                rows = rows if keys is None else rows[np.isin(filed["key"][places[rows]], keys)]
                told = getattr(said, kind).drop("file", "line", "said_on").take(rows)
                found[kind] = told.assign(**filed.take(places[rows]).columns)
        return Statements(**found)

    @cached_property
    def unrepeated(self) -> Statements:
        """The outline of the stored statements that it does not make again."""
        found = {}
        for kind, rows in self.stored.outline:
            lacked = np.ones(len(rows) + 1, dtype=bool)
            lacked[self._places.get(kind, [])] = False
            found[kind] = rows.take(lacked[:-1])
        return Statements(**found)

    def listing_keys(self, of_new: Ints) -> Ints:
        """The key of each of its statements of a listing, given those of the new ones."""
        places = self._places.get("listings", np.empty(0, np.int64))
        keys = np.empty(len(places), np.int64)
        keys[places < 0] = of_new
        if (places >= 0).any():
            keys[places >= 0] = self.stored.outline.listings["key"][places[places >= 0]]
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
        Results are ranked only against each other, so they and the rest are two subjects: a list
        that comes without its labs is still a mere repeat.
        """
        if not len(self.repeated):
            return np.empty(0, np.int64)
        deliveries, unsettled = self.stored.deliveries, []
        for kinds in (_MEASURED, set(KINDS) - _MEASURED):
            # By key, the rank of the last delivery that made any of the repeated statements.
            latest = np.full(self.stored.keys.max(initial=0) + 1, LOWEST_RANK)
            again = [(r["key"], deliveries.last_ranks(r)) for k, r in self.repeated if k in kinds]
            for keys, ranks in again:
                np.maximum.at(latest, keys, ranks)
            unsettled += [keys[ranks < latest[keys]] for keys, ranks in again]
            unsettled.append(np.flatnonzero(latest > rank(manifest)))
            for rows in (rows for kind, rows in self.unrepeated if kind in kinds):
                rows = rows.take(latest[rows["key"]] > LOWEST_RANK)
                floors = latest[rows["key"]]
                unsettled.append(rows["key"][deliveries.last_ranks(rows, floors) >= floors])
        return distinct(*unsettled)


@attrs.frozen(kw_only=True, eq=False)
class Revision:
    """New statements under their keys, and the difference that they make."""

    manifest: Manifest
    #: The patients concerned.
    stored: Stored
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
    numbers = arrival.stored.numbers
    new = arrival.new.numbered(batch=manifest.batch, first_serial=numbers.serial)
    stored = arrival.stored
    if everyone:
        stored = stored.around(new, facts.identities(source)["key"])
    elif stored.is_whole:
        stored = stored.around(new, arrival.unsettled_keys(manifest))
    manifest = attrs.evolve(
        manifest, repeats=SerialSet.of(arrival.confirms(manifest).numbers("serial"))
    )
    deliveries = facts.deliveries(source, redates) if redates else arrival.stored.deliveries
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
        stored=stored,
        new=new,
        links=links.links_of(source, new, everything, register),
        changes=Changes(stored.record, derive_updates(everything, deliveries, contract, register)),
        unmatched=unmatched,
        listing_keys=arrival.listing_keys(keys),
    )
