"""Listings with their dated updates and outcomes, as known at one moment."""

from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.domain.extract import UNTIMED, Extract
from waitlist.domain.fields import LAB_NOTES, REMOVAL_FIELDS
from waitlist.domain.outcomes import DEFAULT_GROUPING, Grouping
from waitlist.domain.table import (
    DATE,
    TEXT,
    Bools,
    Column,
    Dates,
    Ints,
    Table,
    days_between,
    factorize,
    positions,
)

_DAY_BITS = 23  # room for every day from the year 1 to 9999, on either side of 1970


@attrs.frozen(eq=False)
class History:
    """Listings and their updates, corrections applied. Fields nobody recorded may be absent.

    `listings` has `source`, `listing_id`, `listed_on`, `followed_until` (the last extract that
    held it), listing fields and kept columns; from a store also `key` and `dropped_on` (the first
    later full extract that lacked it). `updates` has `listing` (a row number in `listings`),
    `date`, update fields and kept columns, in order of listing and then of time.
    """

    listings: Table
    updates: Table
    simulated: bool = False
    #: The last batch that the store had when this was read; 0 for unstored candidates.
    batch: int = 0
    grouping: Grouping = DEFAULT_GROUPING

    @classmethod
    def of(cls, extract: Extract) -> Self:
        """The history that an extract tells on its own, with no store."""
        count = len(extract.listings)
        listings = extract.listings.drop("file", "line").assign(
            source=np.full(count, extract.source, dtype=TEXT),
            followed_until=np.full(count, extract.extracted_on or extract.latest_date, DATE),
        )
        given = extract.updates
        listing = positions(given.get("listing_id", TEXT), listings.get("listing_id", TEXT))
        dates = given.get("date", DATE)
        order = np.lexsort((np.nan_to_num(given.get("second"), nan=UNTIMED), dates, listing))
        updates = given.drop("listing_id", "patient_id", "file", "line")
        updates = updates.assign(listing=listing, date=dates).take(order[listing[order] >= 0])
        return cls(listings, updates, simulated=bool(extract.simulated))

    def __len__(self) -> int:
        return len(self.listings)

    @cached_property
    def patient(self) -> Ints:
        """A number per listing, shared by the listings of one patient."""
        listings = self.listings
        people = zip(
            listings["source"],
            listings.get("patient_id", TEXT),
            listings["listing_id"],
            strict=True,
        )
        return factorize((source, person or (alone,)) for source, person, alone in people)[0]

    @cached_property
    def end(self) -> Dates:
        """The day each listing was removed, or else the last day it is known to have waited."""
        removed_on = self.listings.get("removed_on", DATE)
        followed_until = np.fmax(self.listings["followed_until"], self.listings["listed_on"])
        return np.where(np.isnat(removed_on), followed_until, removed_on)

    @cached_property
    def entry(self) -> Dates:
        """The day each listing's time at risk begins: its own, or when its source's cover began."""
        return np.fmax(self.listings["listed_on"], self.listings.get("entered_on", DATE))

    @cached_property
    def kept_current(self) -> tuple[str, ...]:
        """Listing fields that the source overwrites, so that their values at listing are lost."""
        return ()

    @cached_property
    def days(self) -> Ints:
        """Days from listing to `end`."""
        return days_between(self.listings["listed_on"], self.end).astype(np.int64)

    @cached_property
    def cause(self) -> Ints:
        """The `Cause` that ended each listing under `grouping`; 0 if still waiting."""
        codes, outcomes = factorize(self.listings.get("outcome", TEXT))
        return np.array([self.grouping.get(o, 0) for o in outcomes], dtype=np.int64)[codes]

    def waiting_on(self, day: date) -> Bools:
        """Which listings had begun by `day` and were not known to have ended by its close."""
        on = np.datetime64(day, "D")
        return (self.listings["listed_on"] <= on) & ~(self.listings.get("removed_on", DATE) <= on)

    def last_update(self, rows: Ints, days: Dates) -> Ints:
        """The row in `updates` of each listing's last update on or before its day, or -1."""
        found = np.searchsorted(self._moments, _moment(rows, days), side="right") - 1
        return np.where(found >= self.first_update[rows], found, -1)

    @cached_property
    def first_update(self) -> Ints:
        """The row in `updates` at which each listing's updates start, then the row count."""
        return np.searchsorted(self.updates["listing"], np.arange(len(self) + 1))

    @cached_property
    def _moments(self) -> Ints:
        return _moment(self.updates["listing"], self.updates["date"])

    def take(self, rows: Column) -> Self:
        """The listings picked by a mask or by positions, with their updates."""
        picked = np.arange(len(self))[rows]
        counts = np.diff(self.first_update)[picked]
        listing = np.repeat(np.arange(len(picked)), counts)
        shift = self.first_update[picked] - (np.cumsum(counts) - counts)
        updates = self.updates.take(np.arange(len(listing)) + shift[listing])
        return attrs.evolve(
            self, listings=self.listings.take(picked), updates=updates.assign(listing=listing)
        )

    def until(self, day: date) -> Self:
        """Hide everything later than `day`: listings, updates, outcomes and unissued results."""
        last = np.datetime64(day, "D")
        begun = self.listings["listed_on"] <= last
        history = self if begun.all() else self.take(begun)
        return history.followed_to(np.full(len(history), last))

    def followed_to(self, last: Dates) -> Self:
        """Hide what happened to each listing after its own `last` day; NaT hides nothing."""
        later = self.listings.get("removed_on", DATE) > last
        listings = self.listings.blanked(REMOVAL_FIELDS, later).assign(
            followed_until=np.where(later, last, np.fmin(self.listings["followed_until"], last))
        )
        updates = self.updates.take(~(self.updates["date"] > last[self.updates["listing"]]))
        for lab, notes in LAB_NOTES.items():
            if f"{lab}_delay" in updates:
                elapsed = days_between(updates["date"], last[updates["listing"]])
                updates = updates.blanked([lab, *notes], updates[f"{lab}_delay"] > elapsed)
        return attrs.evolve(self, listings=listings, updates=updates)


def _moment(rows: Ints, days: Dates) -> Ints:
    """One integer that sorts by listing and then by day."""
    return (rows << _DAY_BITS) + days.astype(np.int64)
