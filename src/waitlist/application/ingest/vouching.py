"""How late an extract is among the others, and for whom it vouches."""

from datetime import date, timedelta
from itertools import takewhile

import attrs
import numpy as np

from waitlist.application.ingest.listings import Arrivals
from waitlist.domain.extract import Extract
from waitlist.domain.fields import FROM_SNAPSHOT, LABS
from waitlist.domain.outcomes import WAITING
from waitlist.domain.ports.facts import Facts
from waitlist.domain.state import DAYS_PER_YEAR
from waitlist.domain.table import DATE, TEXT, Dates, Ints, Table
from waitlist.domain.versions.coverage import (
    Coverage,
    KeySet,
    follow_up,
    listed_until,
    updated_until,
)
from waitlist.domain.versions.draws import day_of
from waitlist.domain.versions.precedence import EVERY_BATCH, Authority, Versions, says_something

#: A file of changes may repeat removals of this many days before the last extract.
_OVERLAP_DAYS = np.timedelta64(92, "D")
#: No list loses fewer of its listings than this in a year. A file that says so is not all of it.
_LEAST_TURNOVER = 0.1
#: No list goes this long with no listing, removal or lab.
_LONGEST_SILENCE, _SILENCE_OF_A_COPY = timedelta(300), timedelta(62)
#: Nor, beyond a long weekend, for this many of the days on which it has had one of late.
_BUSY_DAYS_MISSED, _PACE_OVER, _WEEKEND = 7, timedelta(91), timedelta(4)


@attrs.frozen
class LaterExtracts:
    """The stored extracts of a source that are no older than some day."""

    facts: Facts
    source: str
    day: date

    def listed(self, rows: Table) -> Dates:
        """The date of the last that held each row's listing."""
        extracts = self.facts.listing_extracts(self.source)
        return listed_until(rows["key"], takewhile(lambda e: e.extracted_on >= self.day, extracts))

    def updated(self, rows: Table) -> Dates:
        """The date of the last that covered each update."""
        return updated_until(rows["key"], rows["date"], self.facts.extracts(self.source, self.day))

    def lack(self, coverage: Coverage, listings: Table, updates: Table) -> bool:
        """Whether `coverage` vouches for more of some rows than these extracts do."""
        if coverage.covers_from:
            stated = (extract.covers_from for extract in self.facts.listing_extracts(self.source))
            if coverage.covers_from != next(filter(None, stated), None):
                return True
        listings = listings.select(["key"]).take(coverage.listed.holds(listings["key"]))
        return bool(np.isnat(self.listed(listings)).any() or np.isnat(self.updated(updates)).any())


def dated(
    arrivals: Arrivals, updates: Table, stored: Versions, facts: Facts, today: date
) -> Coverage:
    """The day by which an extract ranks, and that until which it follows its listings.

    A correction carries the date of the fact that it corrects, so an extract with no date counts
    as the newest, unless it is plainly an old copy.
    """
    extract = arrivals.extract
    if extract.typed or extract.extracted_on:
        return Coverage(extract.extracted_on or today)
    own = extract.latest_date or today
    newest = next(facts.extracts(extract.source, since=own), None)
    restates = bool((arrivals.claims.latest >= 0).any())
    if newest is None or (len(arrivals.rows) and not restates):
        return Coverage(own, undated=True, current=True)
    if _is_an_old_copy(arrivals, updates, stored, np.datetime64(own)):
        return Coverage(own, undated=True)
    last = next(facts.listing_extracts(extract.source), newest) if restates else newest
    return Coverage(newest.extracted_on, until=max(own, last.until), undated=True, current=True)


def authority_of(arrivals: Arrivals, coverage: Coverage, knows: int, facts: Facts) -> Authority:
    """Undated changes that say a removed listing waits are news, unless they came before."""
    extract, rows = arrivals.extract, arrivals.rows
    restored = (rows.get("outcome", TEXT) == WAITING) & ~np.isnat(arrivals.known["removed_on"])
    if coverage.current and restored.any() and not coverage.full:
        held = KeySet.of(rows["key"])
        if all(held != earlier.listed for earlier in facts.listing_extracts(extract.source)):
            knows = EVERY_BATCH
    presumed = coverage.undated and coverage.extracted_on != extract.latest_date
    old = coverage.is_old_copy
    return Authority(coverage.extracted_on, extract.typed, presumed, 0 if old else knows)


def _is_an_old_copy(
    arrivals: Arrivals, updates: Table, stored: Versions, own: np.datetime64
) -> bool:
    """Whether it lacks more of the store's later facts than a correction could explain."""
    rows, before = arrivals.rows, arrivals.before.listings
    fed = stored.current.take(~stored.current.typed).rows
    days, given = day_of(fed), day_of(updates)
    repeated = np.append(days, -1)[np.searchsorted(days, given)] == given
    brings = (~repeated).sum() + (arrivals.claims.latest < 0).sum()
    later = fed.take((fed["date"] > own) & np.isnan(fed.get(FROM_SNAPSHOT)))
    later_labs = says_something(later.select(["key", *LABS])).sum()
    lacks = float(later_labs if repeated.any() else 0)
    if len(rows):
        typed = np.append(arrivals.stored.typed, False)[arrivals.claims.latest]
        unaware = (arrivals.known["removed_on"] > own) & ~typed & ("outcome" in rows)
        unaware &= np.isnat(rows.get("removed_on", DATE))
        if brings and (unaware.any() or (later_labs > 1 and not repeated.any())):
            return True  # its news is older than the store's, as in a file of changes that is late
        # One listing that is said to wait, or has gone, may be the very correction.
        lacks += np.where(rows.get("outcome", TEXT) == WAITING, 0.5, 1)[unaware].sum()
        if 2 * len(rows) >= np.isnat(before["removed_on"]).sum():
            lacks += 0.5 * (before["listed_on"] > own).sum()
    return bool(lacks >= 1 and lacks > brings)


@attrs.frozen(eq=False)
class Vouched:
    """An extract's coverage, and what that does to the waiting listings that it lacks."""

    coverage: Coverage
    #: How many a full extract lacks, and whether it changes who is flagged, or followed.
    absent: int = 0
    says_more: bool = False


def vouched(coverage: Coverage, arrivals: Arrivals, updates: Table, facts: Facts) -> Vouched:
    """Add what an extract held, and whether it is a whole list, its changes, or only a part."""
    extract = arrivals.extract
    if extract.typed:
        return Vouched(coverage)
    if len(updates):
        first, last = updates["date"].min().item(), updates["date"].max().item()
        held = KeySet.of(updates["key"])
        coverage = attrs.evolve(coverage, updated=held, first_update=first, last_update=last)
    if not len(arrivals.rows) and not extract.changes_only:
        return Vouched(coverage)

    day = np.datetime64(coverage.extracted_on)
    stays = arrivals.before.listings.select(["key", "listed_on", "removed_on"])
    waiting = stays.take((stays["listed_on"] <= day) & ~(stays["removed_on"] <= day))
    followed_until, dropped_on = follow_up(waiting, facts.listing_extracts(extract.source))
    expected, absent = np.isnat(dropped_on), ~np.isin(waiting["key"], arrivals.rows["key"])
    since = np.sort(followed_until[expected])[expected.sum() // 2] if expected.any() else day

    coverage = _of_its_kind(coverage, arrivals, waiting["key"][expected], since)
    if coverage.full:
        overtaken = (followed_until > day) & (not coverage.current)
        flags_others = coverage.current and bool((absent == expected).any())
        return Vouched(coverage, int((absent & ~overtaken).sum()), flags_others)
    return Vouched(coverage, 0, coverage.changes and bool(since < np.datetime64(coverage.until)))


def _of_its_kind(
    coverage: Coverage, arrivals: Arrivals, expected: Ints, since: np.datetime64
) -> Coverage:
    """Judge it by the listings `expected` to be waiting, which were last followed `since`."""
    extract, keys, stored = arrivals.extract, arrivals.rows["key"], arrivals.claims.latest >= 0
    coverage = attrs.evolve(coverage, listed=KeySet.of(keys), covers_from=extract.covers_from)
    if extract.changes_only is not None:
        return attrs.evolve(coverage, full=not extract.changes_only, changes=extract.changes_only)

    removed_on = arrivals.claims.incoming.get("removed_on", DATE)
    unknown = ~np.isnat(removed_on) & np.isnat(arrivals.known["removed_on"])
    removals = stored & (unknown | (removed_on > since))
    long_past = (removed_on < since - _OVERLAP_DAYS) & ~removals
    remaining = expected[~np.isin(expected, keys[removals])]
    lacking = int((~np.isin(remaining, keys)).sum())
    holds_half = 2 * lacking <= len(remaining)
    holds_nearly_all = holds_half and lacking <= max(2, len(remaining) / 5)
    if holds_nearly_all or not removals.any() or long_past.sum() > removals.sum():
        return attrs.evolve(coverage, full=holds_half)
    years = (np.datetime64(coverage.until) - since).astype(int) / DAYS_PER_YEAR
    if removals.sum() >= _LEAST_TURNOVER * years * len(expected):
        return attrs.evolve(coverage, changes=True)
    return attrs.evolve(coverage, listed=KeySet.of(keys[~stored]))


def after_withdrawal(source: str, taken_back: Dates, facts: Facts) -> Coverage | None:
    """Put undated extracts back, if the fact that dated the newest is among those `taken_back`."""
    last = next(facts.listing_extracts(source), None) if len(taken_back) else None
    if last is None or not last.undated or np.datetime64(last.until) not in taken_back:
        return None
    latest = _facts_until(EVERY_BATCH, source, facts).latest_date or date.max
    return _redating(source, latest, facts, undated=True) if latest < last.until else None


def after_wrong_date(extract: Extract, facts: Facts, *, repeats: bool) -> Coverage | None:
    """Put later extracts back to this one's day, if they claim a silence that no list keeps.

    Less silence is needed where it `repeats` the store, or has later facts than they had.
    """
    day = extract.extracted_on
    if day is None or not len(extract.listings):
        return None
    since = list(takewhile(lambda e: e.extracted_on >= day, facts.listing_extracts(extract.source)))
    if not since or since[0].until <= day or (since[-1].until == day and not since[-1].undated):
        return None
    last, told = since[0], _facts_until(since[0].batch, extract.source, facts)
    if (latest := told.latest_date or date.max) > day:
        return None
    held = told.listings.take(last.listed.holds(told.listings["key"]))
    drawn = told.updates["date"][last.updated.holds(told.updates["key"])]
    dates = np.concatenate([held["listed_on"], held.get("removed_on", DATE), drawn])
    busy, silence = len(np.unique(dates[dates > np.datetime64(day - _PACE_OVER)])), last.until - day
    too_quiet = busy * (silence - _WEEKEND) / _PACE_OVER >= _BUSY_DAYS_MISSED
    wrong = silence >= (_SILENCE_OF_A_COPY if repeats else _LONGEST_SILENCE)
    wrong |= too_quiet and (repeats or (extract.latest_date or latest) > latest)
    return _redating(extract.source, day, facts, undated=False) if wrong else None


def _facts_until(batch: int, source: str, facts: Facts) -> Extract:
    """The listings, and the updates that files have dated, as they stood after a batch."""
    stays = facts.listing_versions(source, None)
    listings = stays.take(stays.batch <= batch).current.rows
    versions = facts.update_versions(listings["key"])
    versions = versions.take(versions.batch <= batch).current
    updates = versions.rows
    updates = updates.take(
        says_something(updates) & ~versions.typed & np.isnan(updates.get(FROM_SNAPSHOT))
    )
    return Extract(listings, updates.assign(listing_id=updates["key"]))


def _redating(source: str, day: date, facts: Facts, *, undated: bool) -> Coverage:
    """It takes the date of the newest extract, so that a reader meets it before those it moves."""
    newest = next(facts.extracts(source, since=day)).extracted_on
    return Coverage(newest, KeySet.of(np.empty(0, np.int64)), undated=undated, redates_to=day)
