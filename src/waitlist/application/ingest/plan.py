"""What an extract would change, worked out against the stored facts."""

from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.application.ingest.listings import Arrivals, ListingChanges
from waitlist.application.ingest.matching import Matcher
from waitlist.application.ingest.results import settle_results, with_dialysis
from waitlist.application.ingest.screening import refuse_impossible_listings
from waitlist.application.ingest.summary import Counts
from waitlist.application.ingest.updates import Arriving, Draft, UndatedValues, unit_jumps
from waitlist.application.ingest.vouching import (
    LaterExtracts,
    Vouched,
    authority_of,
    dated,
    vouched,
)
from waitlist.domain.extract import Extract
from waitlist.domain.ports.facts import Facts
from waitlist.domain.problems import Problems
from waitlist.domain.standing import Settled
from waitlist.domain.table import DATE, Dates, Ints, Table, distinct, run_starts
from waitlist.domain.versions.precedence import EVERY_BATCH, Authority, Versions


@attrs.frozen(eq=False)
class Delivery:
    """An extract whose rows have keys, beside the stored updates of the same listings."""

    arrivals: Arrivals
    matcher: Matcher
    results: Settled
    withdrawals: Table
    snapshot: Table
    at_listing: Table
    stored: Versions
    relistings: Table

    @classmethod
    def of(cls, extract: Extract, facts: Facts, today: date, screen: Problems) -> Self:
        arrivals = Arrivals.of(extract, facts, today, screen)
        # Rows find their listings before it is known whether an undated extract is the newest.
        newest = Authority(extract.extracted_on or today, extract.typed, knows=EVERY_BATCH)
        likely = arrivals.settle(newest, None)
        matcher = Matcher(extract.source, arrivals.after(likely.to_store), screen)

        keyed = attrs.evolve(extract, updates=matcher.updates(extract.updates))
        results = settle_results(keyed, facts, matcher.keyed)
        screen.left_out += results.left_out
        withdrawals = matcher.keyed(extract.withdrawals, quiet=not extract.typed)
        undated = [matcher.undated(rows) for rows in (extract.snapshot, extract.at_listing)]
        matcher.keyed(extract.deaths)
        screen.raise_any()

        survivors = Table({"key": likely.duplicates.get("merged_into").astype(np.int64)})
        owned = (results.updates, results.withdrawals, withdrawals, *undated, likely.duplicates)
        relistings = arrivals.relistings(matcher.register)
        stored = facts.update_versions(keys_of(*owned, survivors, relistings))
        snapshot, at_listing = undated
        return cls(
            arrivals, matcher, results, withdrawals, snapshot, at_listing, stored, relistings
        )


@attrs.frozen(eq=False)
class Plan:
    """The new versions that a delivery comes to, and what it vouches for."""

    delivery: Delivery
    listings: ListingChanges
    updates: Table
    counts: Counts
    #: The date of each update that loses a value.
    withdrawn: Dates
    #: The keys of those with a value that may be in another unit.
    jumped: Ints
    vouched: Vouched
    #: The updates that it states, and the stored extracts that are no older than it.
    stated: Table
    later: LaterExtracts

    @classmethod
    def of(cls, delivery: Delivery, facts: Facts, today: date) -> Self:
        arrivals, stored, given = delivery.arrivals, delivery.stored, delivery.results.updates
        extract = arrivals.extract
        coverage = dated(arrivals, given, stored, facts, today)
        later = LaterExtracts(facts, extract.source, coverage.extracted_on)
        undated = UndatedValues(
            delivery.snapshot, delivery.at_listing, given, arrivals, stored, coverage, later, today
        )
        arriving = Arriving.of(undated.with_listing_days(), stored, typed=extract.typed)
        claims = arriving.claims

        vouching = vouched(coverage, arrivals, claims.incoming, facts)
        knows = max(arrivals.claims.knows, claims.knows)
        authority = authority_of(arrivals, vouching.coverage, knows, facts)
        listings = arrivals.settle(authority, later.listed)
        refuse_impossible_listings(listings.to_store)
        merged = arriving.merge(authority, later.updated)
        draft = Draft(stored, authority, merged.to_store)
        counts = Counts.of(merged) + undated.add_news_to(draft)
        jumped = unit_jumps(extract, draft.rows, stored)

        draft.withdraw(delivery.withdrawals.take(~np.isnat(delivery.withdrawals["date"])))
        draft.withdraw_results(delivery.results.withdrawals)
        draft.withdraw_left_behind(listings.moved, claims.incoming)
        if not extract.lenient and not coverage.is_old_copy:
            draft.withdraw_redated(claims)
        draft.adopt(listings.duplicates)
        draft.hand_on(delivery.relistings)
        updates = with_dialysis(draft.rows, delivery.results, facts)
        return cls(
            delivery,
            listings,
            updates,
            counts,
            draft.withdrawn,
            jumped,
            vouching,
            claims.incoming,
            later,
        )

    @cached_property
    def changed(self) -> Ints:
        """The keys of the listings that it changes."""
        return keys_of(self.listings.to_store, self.updates)

    @property
    def repeats(self) -> bool:
        """Whether it neither adds to the store nor disagrees with it."""
        disagrees = self.counts.overruled or self.listings.arriving.overruled.any()
        return not len(self.changed) and not disagrees

    @property
    def is_news(self) -> bool:
        """Whether it changes anything, or vouches for more than any extract before it."""
        arrivals = self.delivery.arrivals
        if len(self.changed) or len(self.delivery.results.versions) or self.vouched.says_more:
            return True
        coverage = self.vouched.coverage
        return not arrivals.extract.typed and self.later.lack(coverage, arrivals.rows, self.stated)

    @property
    def taken_back(self) -> Dates:
        """The dates of the facts that it withdraws or moves."""
        was, now = (t.get("removed_on", DATE) for t in (self.listings.was, self.listings.to_store))
        dates = np.concatenate([self.withdrawn, self.listings.moved["date"], was[was != now]])
        return dates[~np.isnat(dates)]


def keys_of(*tables: Table) -> Ints:
    keys = (table["key"] for table in tables if len(table))
    return distinct(np.empty(0, np.int64), *(key[run_starts(key)] for key in keys))
