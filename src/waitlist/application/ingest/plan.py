"""What an extract would change, worked out against the stored facts."""

from datetime import date

import attrs
import numpy as np

from waitlist.application.ingest.withdrawals import by_reference, withdraw
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.ports.store import Facts
from waitlist.domain.table import DATE, TEXT, Ints, Table, distinct, is_missing
from waitlist.domain.versions.coverage import Coverage, KeySet, sightings, updated_until
from waitlist.domain.versions.draws import placed, slot_of, withdrawn_slots
from waitlist.domain.versions.precedence import Authority, Merged, Versions, merge


@attrs.frozen(eq=False)
class Plan:
    """An extract, whose rows have keys, laid over the stored versions of the same listings."""

    extract: Extract
    authority: Authority
    stored_listings: Versions
    stored_updates: Versions
    listings: Merged
    updates: Merged
    #: It vouches for some row up to a later date than any extract before it.
    confirms_more: bool

    @classmethod
    def of(cls, extract: Extract, facts: Facts, today: date) -> "Plan":
        typed, recalled = extract.format == TYPED, extract.withdrawals["key"]
        stored_listings = facts.listing_versions(distinct(extract.listings["key"], recalled))
        stored_updates = facts.update_versions(distinct(extract.updates["key"], recalled))
        updates = placed(extract.updates, stored_updates, typed=typed)
        extract = attrs.evolve(extract, updates=updates)

        def dated(day: date) -> "Plan":
            later = [] if typed else list(facts.extracts(extract.source, since=day))
            authority, keys = Authority(day, typed), extract.listings["key"]
            listed, _ = sightings(keys, later)
            updated = updated_until(updates["key"], updates["date"], later)
            return cls(
                extract,
                authority,
                stored_listings,
                stored_updates,
                merge(stored_listings, extract.listings, keys, authority, listed),
                merge(stored_updates, updates, slot_of(updates), authority, updated),
                confirms_more=not typed and bool(np.isnat(np.append(listed, updated)).any()),
            )

        own_date = today if typed else extract.extracted_on or extract.latest_date or today
        if typed or extract.extracted_on or len(extract.listings):
            return dated(own_date)
        # A correction carries the date of the lab that it corrects, so an undated feed of labs
        # counts as current. Only one that repeats the store and stops short of it is an old copy.
        newest = next(facts.extracts(extract.source, since=own_date), None)
        current = dated(newest.extracted_on if newest else own_date)
        merged, fed = current.updates, stored_updates.rows["date"][~stored_updates.typed]
        repeats = (~merged.new & ~merged.changed).any()
        return dated(own_date) if repeats and (fed > np.datetime64(own_date)).any() else current

    def coverage(self, waiting: Ints) -> Coverage:
        """What the extract vouches for, given the keys that the store holds as `waiting`."""
        day, listed = self.authority.extracted_on, self.extract.listings["key"]
        if self.authority.typed:
            return Coverage(day)
        updates = self.extract.updates
        return Coverage(
            day,
            listed=KeySet.of(listed),
            updated=KeySet.of(updates["key"]),
            first_update=updates["date"].min().item() if len(updates) else None,
            last_update=updates["date"].max().item() if len(updates) else None,
            full=len(listed) > 0 and 2 * np.isin(waiting, listed).sum() >= len(waiting),
        )

    def versions_to_store(self) -> tuple[Table, Table, int]:
        """New versions of listings and of updates, and how many of them withdraw something."""
        listings, updates = self.listings.to_store, self.updates.to_store
        asked = self.extract.withdrawals
        referenced = ~is_missing(asked.get("reference", TEXT))
        undated = np.isnat(asked.get("date", DATE))
        of_listings = asked.take(undated & ~referenced)
        of_updates = Table.concat(
            [asked.take(~undated), by_reference(self.extract.updates, asked, self.stored_updates)]
        )

        withdrawn = 0
        if len(of_listings):
            stored = self.stored_listings.extended(listings, listings["key"], self.authority)
            blanked = withdraw(stored, of_listings["key"], of_listings, self.authority).to_store
            listings = _overlaid(listings, blanked, np.append(listings["key"], blanked["key"]))
            withdrawn += len(blanked)
        if len(of_updates):
            stored = self.stored_updates.extended(updates, slot_of(updates), self.authority)
            slots = withdrawn_slots(of_updates, stored, typed=self.authority.typed)
            blanked = withdraw(stored, slots, of_updates, self.authority).to_store
            updates = _overlaid(updates, blanked, np.append(slot_of(updates), slot_of(blanked)))
            withdrawn += len(blanked)
        return listings, updates, withdrawn


def _overlaid(earlier: Table, later: Table, slots: Ints) -> Table:
    """The rows of both in order of slot, keeping the later where both fill one."""
    _, from_end = np.unique(slots[::-1], return_index=True)
    return Table.concat([earlier, later]).take(len(slots) - 1 - from_end)
