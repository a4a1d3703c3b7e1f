"""Listings with their dated updates and outcomes, as known at one moment."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.fields import (
    AFTER_TRANSPLANT_FIELDS,
    DEATHS_KNOWN_UNTIL,
    LAB_NOTES,
    REMOVAL_FIELDS,
    SUPERSEDED,
    recorded,
)
from waitlist.domain.leakage import overwritten_fields
from waitlist.domain.moments import listing_day
from waitlist.domain.outcomes import DEFAULT_GROUPING, Grouping
from waitlist.domain.table import (
    DATE,
    Bools,
    Column,
    Dates,
    Ints,
    Table,
    days_between,
    factorize,
    is_missing,
)


@attrs.frozen(eq=False)
class History:
    """Listings and their updates, corrections applied. Fields nobody recorded may be absent.

    `listings` has `source`, `listing_id`, `listed_on`, `followed_until` (its censoring
    date), listing fields and kept columns; from a store also `key` and `dropped_on` (the date of
    the first whole list that lacked it). `updates` has `listing` (a row number in
    `listings`), `date`, update fields and kept columns, in order of listing and then of time.
    """

    listings: Table
    updates: Table
    simulated: bool = False
    #: The last batch that the store had when this was read; 0 for unstored candidates.
    batch: int = 0
    grouping: Grouping = DEFAULT_GROUPING

    @classmethod
    def concat(cls, histories: Sequence[Self]) -> Self:
        """The listings of one history after those of another."""
        starts = np.cumsum([0, *map(len, histories)])
        updates = [
            one.updates.assign(listing=one.updates["listing"] + start)
            for one, start in zip(histories, starts, strict=False)
        ]
        listings = Table.concat([one.listings for one in histories])
        return attrs.evolve(histories[0], listings=listings, updates=Table.concat(updates))

    def __len__(self) -> int:
        return len(self.listings)

    @cached_property
    def patient(self) -> Ints:
        """A number per listing, shared by the listings of one patient."""
        listings = self.listings
        given = recorded(listings, "patient_id")
        people, _ = factorize(np.where(given.astype(bool), given, listings["listing_id"]))
        source, sources = factorize(listings["source"])
        return people if len(sources) < 2 else factorize(people * len(sources) + source)[0]

    @cached_property
    def entry(self) -> Dates:
        """The day each listing's time at risk begins: its own, or a later delayed entry."""
        return np.fmax(self.listings["listed_on"], recorded(self.listings, "entered_on"))

    @cached_property
    def end(self) -> Dates:
        """The day each listing was removed, or its follow-up ended if that is the earlier.

        A removal past the end of follow-up does not count, as those who waited on would not.
        """
        followed_until = np.maximum(self.listings["followed_until"], self.listings["listed_on"])
        end = np.fmin(recorded(self.listings, "removed_on"), followed_until)
        return np.where(np.isnat(end), self.listings["listed_on"], end)

    @cached_property
    def days(self) -> Ints:
        """Days from listing to `end`."""
        return days_between(self.listings["listed_on"], self.end).astype(np.int64)

    @cached_property
    def cause(self) -> Ints:
        """The `Cause` that came on each listing's `end`, under `grouping`; 0 if none did."""
        codes, outcomes = factorize(recorded(self.listings, "outcome"))
        causes = np.array([self.grouping.get(o, 0) for o in outcomes], dtype=np.int64)[codes]
        return np.where(
            recorded(self.listings, "removed_on") > self.listings["followed_until"], 0, causes
        )

    @cached_property
    def overwritten(self) -> tuple[str, ...]:
        """Listing fields that the source overwrites, so that their values at listing are lost."""
        return overwritten_fields(self.listings, self._superseded)

    @property
    def corrected(self) -> Self:
        """This history as if each listing field had always had its latest value."""
        return attrs.evolve(self, listings=self.listings.drop(SUPERSEDED))

    def listings_on(self, rows: Ints, days: Dates, names: list[str]) -> Table:
        """Some fields of listing `rows[i]`, at the values that they had on `days[i]`."""
        facts = self.listings.select(names).take(rows)
        for name, earlier in self._superseded.items():
            if name in facts:
                moments = listing_day(earlier["listing"], earlier["until"])
                following = np.searchsorted(moments, listing_day(rows, days), side="right")
                held = np.append(earlier["listing"], -1)[following] == rows
                values = facts[name].copy()
                values[held] = earlier["value"][following[held]]
                facts = facts.assign(**{name: values})
        return facts

    @cached_property
    def _superseded(self) -> dict[str, Table]:
        """By field, each `listing`'s earlier `value` and the day `until` which it held."""
        notes = recorded(self.listings, SUPERSEDED)
        entries: dict[str, list[tuple[int, str, Any]]] = defaultdict(list)
        for row in np.flatnonzero(~is_missing(notes)).tolist():
            for name, until, value in sorted(json.loads(notes[row]), key=lambda entry: entry[1]):
                entries[name].append((row, until, value))
        return {
            name: Table(
                {
                    "listing": np.array([row for row, _, _ in found]),
                    "until": np.array([until for _, until, _ in found], DATE),
                    "value": np.array([value for _, _, value in found], self.listings[name].dtype),
                }
            )
            for name, found in entries.items()
            if name in self.listings
        }

    def waiting_on(self, day: date) -> Bools:
        """Which listings had begun by `day` and were not known to have ended by its close."""
        on = np.datetime64(day, "D")
        return (self.listings["listed_on"] <= on) & ~(recorded(self.listings, "removed_on") <= on)

    def each_on(self, day: date) -> tuple[Ints, Dates]:
        """Every listing paired with one day, as `state_on` and `last_update` take them."""
        return np.arange(len(self)), np.full(len(self), day, DATE)

    def last_update(self, rows: Ints, days: Dates) -> Ints:
        """The row in `updates` of each listing's last update on or before its day, or -1."""
        found = np.searchsorted(self._moments, listing_day(rows, days), side="right") - 1
        return np.where(found >= self.first_update[rows], found, -1)

    @cached_property
    def first_update(self) -> Ints:
        """The row in `updates` at which each listing's updates start, then the row count."""
        return np.searchsorted(self.updates["listing"], np.arange(len(self) + 1))

    @cached_property
    def _moments(self) -> Ints:
        return listing_day(self.updates["listing"], self.updates["date"])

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
        listings = self.listings
        if "last_seen_on" in listings:
            # Whoever was seen or died later was alive on the last day, and that is all that shows.
            alive = np.fmax(listings["last_seen_on"], recorded(listings, "died_on")) >= last
            listings = listings.assign(last_seen_on=np.where(alive, last, listings["last_seen_on"]))
        later = recorded(listings, "removed_on") > last
        listings = listings.blanked(REMOVAL_FIELDS, later)
        listings = listings.blanked(
            AFTER_TRANSPLANT_FIELDS, np.isnat(recorded(listings, "removed_on"))
        )
        for name in listings.select(["died_on", "graft_failed_on"]).names:
            listings = listings.blanked([name], listings[name] > last)
        if DEATHS_KNOWN_UNTIL in listings:
            declared = listings[DEATHS_KNOWN_UNTIL]
            listings = listings.assign(deaths_known_until=np.where(declared > last, last, declared))
        listings = listings.assign(followed_until=np.fmin(listings["followed_until"], last))
        updates = self.updates.take(~(self.updates["date"] > last[self.updates["listing"]]))
        for lab, notes in LAB_NOTES.items():
            if f"{lab}_delay" in updates:
                elapsed = days_between(updates["date"], last[updates["listing"]])
                updates = updates.blanked([lab, *notes], updates[f"{lab}_delay"] > elapsed)
        return attrs.evolve(self, listings=listings, updates=updates)
