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
from waitlist.domain.table import DATE, Bools, Dates, Table
from waitlist.domain.versions.coverage import (
    Coverage,
    KeySet,
    follow_up,
    listed_until,
    updated_until,
)
from waitlist.domain.versions.draws import day_of
from waitlist.domain.versions.precedence import Authority, Versions, says_something

#: A file of changes may repeat removals of this many days before the last extract.
_OVERLAP_DAYS = np.timedelta64(92, "D")
#: No list loses fewer of its listings than this in a year. A file that says so is not all of it.
_LEAST_TURNOVER = 0.1
#: No list goes this long with no listing, removal or lab.
_LONGEST_SILENCE = timedelta(300)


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


def authority_of(extract: Extract, coverage: Coverage, knows: int) -> Authority:
    presumed = coverage.undated and coverage.extracted_on != extract.latest_date
    old = coverage.is_old_copy
    return Authority(coverage.extracted_on, extract.typed, presumed, 0 if old else knows)


def _is_an_old_copy(
    arrivals: Arrivals, updates: Table, stored: Versions, own: np.datetime64
) -> bool:
    """Whether it repeats the store, and lacks more of the store's later facts than it adds."""
    rows, known, before = arrivals.rows, arrivals.known, arrivals.before.listings
    fed = stored.current.take(~stored.current.typed)
    days = np.append(day_of(fed.rows), -1)
    given = day_of(updates)
    repeated = days[np.searchsorted(days[:-1], given)] == given
    brings = (~repeated).sum() + (arrivals.claims.latest < 0).sum()
    lacks = 0.0
    if repeated.any():
        later = fed.rows.take(fed.rows["date"] > own)
        lacks += says_something(
            later.select(["key", *LABS]).take(np.isnan(later.get(FROM_SNAPSHOT)))
        ).sum()
    if len(rows):
        # One listing that is said to wait, or has gone, may be the very correction.
        typed = arrivals.stored.typed[arrivals.claims.latest]
        unaware = (known["removed_on"] > own) & ~typed & np.isnat(rows.get("removed_on", DATE))
        lacks += (
            np.where(rows["outcome"] == WAITING, 0.5, 1)[unaware].sum() if "outcome" in rows else 0
        )
        if 2 * len(rows) >= np.isnat(before["removed_on"]).sum():
            lacks += 0.5 * (before["listed_on"] > own).sum()
    return bool(lacks >= 1 and lacks > brings)


@attrs.frozen(eq=False)
class Vouched:
    """An extract's coverage, and what that does to the waiting listings that it lacks."""

    coverage: Coverage
    #: How many a full extract lacks, and whether it newly flags, or follows, any that it lacks.
    absent: int = 0
    says_more: bool = False


def vouched(coverage: Coverage, arrivals: Arrivals, updates: Table, facts: Facts) -> Vouched:
    """Add what an extract held, and whether it is a whole list, its changes, or only a part."""
    extract, rows, known = arrivals.extract, arrivals.claims.incoming, arrivals.known
    if extract.typed:
        return Vouched(coverage)
    if len(updates):
        first, last = (pick(updates["date"]).item() for pick in (np.min, np.max))
        held = KeySet.of(updates["key"])
        coverage = attrs.evolve(coverage, updated=held, first_update=first, last_update=last)
    if not len(rows) and not extract.changes_only:
        return Vouched(coverage)

    day, stays = np.datetime64(coverage.extracted_on), arrivals.before.listings
    stays = stays.select(["key", "listed_on", "removed_on"])
    waiting = stays.take((stays["listed_on"] <= day) & ~(stays["removed_on"] <= day))
    followed_until, dropped_on = follow_up(waiting, facts.listing_extracts(extract.source))
    expected, absent = np.isnat(dropped_on), ~np.isin(waiting["key"], rows["key"])
    since = np.sort(followed_until[expected])[expected.sum() // 2] if expected.any() else day

    removed_on, stored = rows.get("removed_on", DATE), arrivals.claims.latest >= 0
    removals = (
        stored & ~np.isnat(removed_on) & (np.isnat(known["removed_on"]) | (removed_on > since))
    )
    remaining = expected & ~np.isin(waiting["key"], rows["key"][removals])
    lacking = (remaining & absent).sum()
    full, changes = 2 * lacking <= remaining.sum(), False
    listed = rows["key"]
    if extract.changes_only is not None:
        full, changes = not extract.changes_only, extract.changes_only
    elif (not full or lacking > max(2, remaining.sum() / 5)) and _tells_only_news(
        removed_on, removals, since
    ):
        years = (np.datetime64(coverage.until) - since).astype(int) / DAYS_PER_YEAR
        full, changes = False, removals.sum() >= _LEAST_TURNOVER * years * expected.sum()
        listed = listed if changes else listed[~stored]
    coverage = attrs.evolve(
        coverage,
        listed=KeySet.of(listed),
        full=bool(full),
        changes=bool(changes),
        covers_from=extract.covers_from,
    )
    if changes:
        return Vouched(coverage, says_more=bool(since < np.datetime64(coverage.until)))
    if not full:
        return Vouched(coverage)
    flagged = (absent & expected).any() and coverage.current
    return Vouched(coverage, int(absent.sum()), bool(flagged))


def _tells_only_news(removed_on: Dates, removals: Bools, since: np.datetime64) -> bool:
    long_past = (removed_on < since - _OVERLAP_DAYS) & ~removals
    return bool(removals.any() and long_past.sum() <= removals.sum())


def after_withdrawal(source: str, taken_back: Dates, facts: Facts) -> Coverage | None:
    """Put undated extracts back, if the fact that dated the newest is among those `taken_back`."""
    last = next(facts.listing_extracts(source), None) if len(taken_back) else None
    if last is None or not last.undated or np.datetime64(last.until) not in taken_back:
        return None
    latest = _latest_fact(source, facts)
    return _redating(source, latest, facts, undated=True) if latest < last.until else None


def after_wrong_year(extract: Extract, facts: Facts) -> Coverage | None:
    """Put extracts back that are dated most of a year after this one, and after every fact."""
    day = extract.extracted_on
    last = next(facts.listing_extracts(extract.source), None) if len(extract.listings) else None
    if day is None or last is None or last.until - day < _LONGEST_SILENCE:
        return None
    silent = _latest_fact(extract.source, facts) <= day
    return _redating(extract.source, day, facts, undated=False) if silent else None


def _latest_fact(source: str, facts: Facts) -> date:
    listings = facts.listing_versions(source, None).current.rows
    versions = facts.update_versions(listings["key"]).current
    updates = versions.rows
    updates = updates.take(
        says_something(updates) & ~versions.typed & np.isnan(updates.get(FROM_SNAPSHOT))
    )
    return Extract(listings, updates.assign(listing_id=updates["key"])).latest_date or date.max


def _redating(source: str, day: date, facts: Facts, *, undated: bool) -> Coverage:
    """It takes the date of the newest extract, so that a reader meets it before those it moves."""
    newest = next(facts.extracts(source, since=day)).extracted_on
    return Coverage(newest, KeySet.of(np.empty(0, np.int64)), undated=undated, redates_to=day)
