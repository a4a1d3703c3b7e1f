"""Store what an extract adds to the record, as one batch."""

from datetime import date
from itertools import takewhile

import attrs
import numpy as np

from waitlist.application.ingest.kept import with_settled_kinds
from waitlist.application.ingest.listings import Arrivals, ListingChanges
from waitlist.application.ingest.matching import Matcher, without_erased
from waitlist.application.ingest.results import settle_results, with_dialysis
from waitlist.application.ingest.screening import (
    Screen,
    refuse_impossible_listings,
    with_possible_dates,
)
from waitlist.application.ingest.summary import Counts, ImportSummary, missingness
from waitlist.application.ingest.updates import (
    Arriving,
    Draft,
    UndatedValues,
    refuse_unit_jumps,
)
from waitlist.application.ingest.vouching import authority_of, dated, redating, vouched
from waitlist.application.log import log
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import DEFAULT_SOURCE, TYPED, Extract
from waitlist.domain.fields import LABS
from waitlist.domain.ports.facts import Facts, NewBatch
from waitlist.domain.ports.store import Store
from waitlist.domain.source import SourceProfile
from waitlist.domain.standing import Settled
from waitlist.domain.table import DATE, TEXT, Dates, Ints, Table, blank, distinct
from waitlist.domain.versions.coverage import Coverage, listed_until, updated_until
from waitlist.domain.versions.precedence import EVERY_BATCH, Authority, Versions


def profile_of(store: Store, source: str | None = None) -> SourceProfile:
    """What imports have settled about a source."""
    with store.facts(dry_run=True) as facts:
        return facts.profile(source or DEFAULT_SOURCE)


def ingest(
    store: Store, extract: Extract, *, today: date, skip_bad: bool = False, dry_run: bool = False
) -> ImportSummary:
    """Store whatever `extract` adds or changes, all of it or none."""
    screen = Screen(skips=skip_bad or extract.lenient)
    extract = with_possible_dates(extract, today, screen)
    screen.refuse_faults()
    with store.facts(dry_run=dry_run) as facts:
        simulated = _simulated(extract, facts)
        extract, kinds = with_settled_kinds(without_erased(extract, facts, screen), facts, screen)
        delivery = _Delivery.of(extract, facts, today, screen)
        plan = _Plan.of(delivery, facts, today)
        batch = attrs.evolve(plan.batch, simulated=simulated, kept=kinds)
        number = None
        if not dry_run and plan.is_news:
            number = facts.append(batch)
            if mark := redating(extract.source, plan.taken_back, facts):
                facts.append(
                    NewBatch(
                        source=batch.source, format="redated", simulated=simulated, coverage=mark
                    )
                )
    log.info("ingested", batch=number, listings=len(batch.listings), updates=len(batch.updates))
    return attrs.evolve(
        plan.summary, batch=number, dry_run=dry_run, notes=screen.added_to(extract.notes)
    )


@attrs.frozen(eq=False)
class _Delivery:
    """An extract whose rows have keys, beside the stored updates of the same listings."""

    arrivals: Arrivals
    matcher: Matcher
    results: Settled
    withdrawals: Table
    snapshot: Table
    at_listing: Table
    stored: Versions

    @classmethod
    def of(cls, extract: Extract, facts: Facts, today: date, screen: Screen) -> "_Delivery":
        arrivals = Arrivals.of(extract, facts, today, screen)
        # Rows find their listings before it is known whether an undated extract is the newest.
        newest = Authority(
            extract.extracted_on or today, extract.format == TYPED, knows=EVERY_BATCH
        )
        likely = arrivals.settle(newest, None).to_store
        matcher = Matcher(extract.source, arrivals.after(likely), screen)

        keyed = attrs.evolve(extract, updates=matcher.updates(extract.updates))
        results = settle_results(keyed, facts, matcher.keyed)
        screen.count(results.left_out)
        withdrawals = matcher.keyed(extract.withdrawals)
        snapshot, at_listing = map(matcher.undated, (extract.snapshot, extract.at_listing))
        matcher.keyed(extract.deaths)
        screen.refuse_faults()

        duplicates = _duplicates(arrivals, likely)
        tables = (
            results.updates,
            results.withdrawals,
            withdrawals,
            snapshot,
            at_listing,
            duplicates,
        )
        keys = _keys_of(*tables, Table({"key": duplicates.get("merged_into").astype(np.int64)}))
        stored = facts.update_versions(keys)
        return cls(arrivals, matcher, results, withdrawals, snapshot, at_listing, stored)


@attrs.frozen(eq=False)
class _Plan:
    """What a delivery would store."""

    batch: NewBatch
    summary: ImportSummary
    is_news: bool
    #: The dates of facts that it withdraws or moves.
    taken_back: Dates

    @classmethod
    def of(cls, delivery: _Delivery, facts: Facts, today: date) -> "_Plan":
        arrivals, stored, given = delivery.arrivals, delivery.stored, delivery.results.updates
        extract, typed = arrivals.extract, arrivals.extract.format == TYPED
        coverage = dated(arrivals, given, stored, facts, today)
        later = _LaterExtracts(facts, extract.source, coverage.extracted_on)

        undated = UndatedValues(
            delivery.snapshot,
            delivery.at_listing,
            stored,
            _day_of_undated_values(delivery, coverage, today),
            today,
            later.listed,
            is_dated=not coverage.undated,
            ranks_by=coverage.extracted_on,
        )
        was = arrivals.before.beside(delivery.at_listing, ["listed_on"])
        first_seen = was["listed_on"] != delivery.at_listing["listed_on"]
        given = Table.concat([undated.of_listing_day(first_seen, given), given])
        arriving = Arriving.of(given, stored, typed=typed)

        knows = max(arrivals.claims.knows, arriving.claims.knows)
        authority = authority_of(extract, coverage, knows)
        listings = arrivals.settle(authority, later.listed)
        refuse_impossible_listings(listings.to_store)
        updates = arriving.merge(authority, later.updated)
        counts = Counts.of(updates)

        draft = Draft(stored, authority, updates.to_store)
        undated_keys = _keys_of(delivery.snapshot, delivery.at_listing)
        if len(undated_keys):
            for news in undated.of_extracts_day(first_seen, draft.standing(undated_keys)):
                beside = Arriving.of(news, draft.standing(news["key"]), typed=False, joining=True)
                merged = beside.merge(attrs.evolve(authority, knows=EVERY_BATCH), later.updated)
                draft.add(merged.to_store)
                counts += Counts.of(merged)
        refuse_unit_jumps(extract, draft.rows, stored)

        old = arrivals.before.beside(listings.to_store)
        moved = _moved(old, listings)
        draft.withdraw(delivery.withdrawals.take(~np.isnat(delivery.withdrawals["date"])))
        draft.withdraw_results(delivery.results.withdrawals)
        draft.withdraw_left_behind(moved, given)
        if not extract.lenient and (coverage.current or not coverage.undated):
            draft.withdraw_redated(arriving.claims, updates.new[: len(arriving.refuted)])
        draft.adopt(_duplicates(arrivals, listings.to_store))

        vouching = vouched(coverage, arrivals, arriving.claims.incoming, facts)
        rows, versions = listings.to_store, delivery.results.versions
        to_store = with_dialysis(draft.rows, delivery.results, facts)
        changed = _keys_of(rows, to_store)
        new_profile = extract.profile not in (
            None,
            SourceProfile(),
        ) and extract.profile != facts.profile(extract.source)
        batch = NewBatch(
            source=extract.source,
            format=extract.format,
            simulated=False,
            typed=typed,
            coverage=vouching.coverage,
            identities=arrivals.rows.select(["key", "listing_id"]).take(listings.arriving.new),
            listings=rows,
            updates=to_store,
            results=versions,
            reasons=_reasons(changed, extract.reason),
            profile=extract.profile if new_profile else None,
        )
        register = delivery.matcher.register
        names = register.listings.get("listing_id", TEXT)[
            np.isin(register.listings["key"], changed)
        ]
        summary = ImportSummary(
            format=extract.format,
            extracted_on=coverage.extracted_on,
            listings=Counts.of(listings.arriving),
            updates=counts,
            withdrawn=listings.withdrawn + len(draft.withdrawn),
            restored=int(
                (~np.isnat(old["removed_on"]) & np.isnat(rows.get("removed_on", DATE))).sum()
            ),
            merged=len(set(rows.get("patient_id", TEXT)[_renamed(old, rows)])),
            absent=vouching.absent,
            changed=tuple(names),
            changed_keys=changed,
            keys=distinct(delivery.matcher.keys, arrivals.rows["key"], changed),
            unmatched=tuple(sorted(delivery.matcher.unknown)),
            latest_on=given["date"].max().item() if len(given) else None,
            missingness=missingness(arrivals.rows, given, delivery.snapshot, delivery.at_listing),
        )
        is_news = bool(len(changed) or len(versions) or new_profile or vouching.flags_more) or (
            not typed and later.lack(vouching.coverage, arrivals.rows, arriving.claims.incoming)
        )
        redone = old.take(old["removed_on"] != rows.get("removed_on", DATE))
        taken_back = np.concatenate([draft.withdrawn, moved["date"], redone["removed_on"]])
        return cls(batch, summary, is_news, taken_back[~np.isnat(taken_back)])


@attrs.frozen
class _LaterExtracts:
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
        """Whether `coverage` vouches for more than these do."""
        if coverage.covers_from and coverage.covers_from != next(
            (e.covers_from for e in self.facts.listing_extracts(self.source) if e.covers_from), None
        ):
            return True
        listings = listings.select(["key"]).take(coverage.listed.holds(listings["key"]))
        return bool(np.isnat(self.listed(listings)).any() or np.isnat(self.updated(updates)).any())


def _day_of_undated_values(delivery: _Delivery, coverage: Coverage, today: date) -> date:
    """Only labs date an extract well enough for what it changes. Without any, it is today's."""
    has_labs = len(delivery.results.updates) and delivery.results.updates.select(LABS).names
    is_first = (delivery.arrivals.claims.latest < 0).all() and len(delivery.arrivals.rows)
    return coverage.extracted_on if has_labs or is_first or not coverage.current else today


def _keys_of(*tables: Table) -> Ints:
    keys = [np.empty(0, np.int64), *(table["key"] for table in tables if len(table))]
    return (
        np.flatnonzero(np.bincount(np.concatenate(keys)))
        if sum(map(len, keys)) > 10_000
        else distinct(*keys)
    )


def _duplicates(arrivals: Arrivals, changed: Table) -> Table:
    """Those of the `changed` listings that have just been merged into others."""
    was = arrivals.before.beside(changed, ["merged_into"])
    return changed.take(~np.isnan(changed.get("merged_into")) & np.isnan(was.get("merged_into")))


def _moved(old: Table, listings: ListingChanges) -> Table:
    rows = listings.to_store
    moved = Table(
        {"key": rows["key"], "date": old["listed_on"], "listed_on": rows.get("listed_on", DATE)}
    )
    return moved.take(~np.isnat(moved["date"]) & (moved["date"] != moved["listed_on"]))


def _renamed(old: Table, rows: Table) -> np.ndarray:
    former = rows.get("former_ids", TEXT)
    return np.asarray((former != old.get("former_ids", TEXT)) & (former != blank(1, TEXT)))


def _reasons(keys: Ints, reason: str | None) -> Table:
    return Table({"key": keys, "reason": np.full(len(keys), reason, TEXT)} if reason else {})


def _simulated(extract: Extract, facts: Facts) -> bool:
    stored = facts.simulated()
    if None not in (stored, extract.simulated) and stored != extract.simulated:
        held, given = ("simulated", "real") if stored else ("real", "simulated")
        raise BadInput(
            [f"This store holds {held} listings and these are {given}; use another database."]
        )
    return bool(stored or extract.simulated)
