"""What an extract would change, worked out against the stored facts."""

from collections.abc import Iterator
from datetime import date
from functools import partial

import attrs
import numpy as np

from waitlist.application.ingest.references import has_references, revised_by, superseded
from waitlist.application.ingest.screening import Screen
from waitlist.application.ingest.withdrawals import left_behind, withdraw
from waitlist.domain.extract import TYPED, Extract
from waitlist.domain.fields import LABS
from waitlist.domain.ports.facts import Facts
from waitlist.domain.table import TEXT, Ints, Table, distinct, is_missing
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
    def of(cls, extract: Extract, facts: Facts, today: date, screen: Screen) -> "Plan":
        typed, recalled = extract.format == TYPED, extract.withdrawals["key"]
        stored_listings = facts.listing_versions(distinct(extract.listings["key"], recalled))
        stored_updates = facts.update_versions(distinct(extract.updates["key"], recalled))
        updates = extract.updates
        if has_references(updates):
            for lab in LABS:
                outdated = revised_by(updates, stored_updates.rows, lab) < 0
                updates = screen.without_values(updates, lab, outdated, "results since corrected")
        extract = attrs.evolve(extract, updates=placed(updates, stored_updates, typed=typed))
        under = partial(cls._under, extract, facts, stored_listings, stored_updates)

        own_date = today if typed else extract.extracted_on or extract.latest_date or today
        if typed or extract.extracted_on or len(extract.listings):
            return under(Authority(own_date, typed))
        # A correction carries the date of the lab that it corrects, so an undated feed of labs
        # counts as current. Only one that repeats the store and stops short of it is an old copy.
        newest = next(facts.extracts(extract.source, since=own_date), None)
        current = under(
            Authority(newest.extracted_on if newest else own_date, presumed=bool(newest))
        )
        merged, fed = current.updates, stored_updates.rows["date"][~stored_updates.typed]
        old_copy = (~merged.new & ~merged.changed).any() and (fed > np.datetime64(own_date)).any()
        return under(Authority(own_date)) if old_copy and not has_references(updates) else current

    @classmethod
    def _under(
        cls,
        extract: Extract,
        facts: Facts,
        stored_listings: Versions,
        stored_updates: Versions,
        authority: Authority,
    ) -> "Plan":
        day, keys, updates = authority.extracted_on, extract.listings["key"], extract.updates
        later = [] if authority.typed else list(facts.extracts(extract.source, since=day))
        listed, _ = sightings(keys, later)
        updated, slots = updated_until(updates["key"], updates["date"], later), slot_of(updates)
        labs = LABS if has_references(updates) else ()
        revised = {lab: revised_by(updates, stored_updates.rows, lab) > 0 for lab in labs}
        merged = merge(stored_updates, updates, slots, authority, updated, revised=revised)

        # A further draw would become the day's last, against a later extract that lacks it.
        extra = merged.new & (updated > np.datetime64(day))
        extra[extra] = stored_updates.latest((slots - updates["draw"])[extra]) >= 0
        return cls(
            extract,
            authority,
            stored_listings,
            stored_updates,
            merge(stored_listings, extract.listings, keys, authority, listed),
            attrs.evolve(merged, new=merged.new & ~extra, overruled=merged.overruled | extra),
            confirms_more=not authority.typed and bool(np.isnat(np.append(listed, updated)).any()),
        )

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
        asked, withdrawn = self.extract.withdrawals, 0
        undated = np.isnat(asked["date"])
        if len(of_listings := asked.take(undated & is_missing(asked.get("reference", TEXT)))):
            stored = self.stored_listings.extended(listings, listings["key"], self.authority)
            blanked = withdraw(stored, of_listings["key"], of_listings, self.authority)
            listings = _overlaid(listings, blanked, np.append(listings["key"], blanked["key"]))
            withdrawn += len(blanked)

        for of_updates, authority in self._withdrawals_of_updates(asked.take(~undated)):
            if len(of_updates):
                stored = self.stored_updates.extended(updates, slot_of(updates), self.authority)
                slots = withdrawn_slots(of_updates, stored, typed=self.authority.typed)
                blanked = withdraw(stored, slots, of_updates, authority)
                updates = _overlaid(updates, blanked, np.append(slot_of(updates), slot_of(blanked)))
                withdrawn += len(blanked)
        return listings, updates, withdrawn

    def _withdrawals_of_updates(self, dated: Table) -> Iterator[tuple[Table, Authority]]:
        yield dated, self.authority
        given = self.extract.updates
        if self.listings.changed.any():
            yield left_behind(self.listings.to_store, self.stored_listings, given), self.authority
        if has_references(self.stored_updates.rows):
            accepted, current = given.take(~self.updates.overruled), self.stored_updates.current
            final = attrs.evolve(self.authority, typed=True)  # a sender's retraction always stands
            yield superseded(accepted, self.extract.withdrawals, current.rows), final


def _overlaid(earlier: Table, later: Table, slots: Ints) -> Table:
    """The rows of both in order of slot, keeping the later where both fill one."""
    _, from_end = np.unique(slots[::-1], return_index=True)
    return Table.concat([earlier, later]).take(len(slots) - 1 - from_end)
