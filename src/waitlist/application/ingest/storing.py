"""Store what an extract adds to the record, as one batch."""

from datetime import date
from functools import partial

import numpy as np

from waitlist.application.ingest.kept import with_settled_kinds
from waitlist.application.ingest.matching import without_erased
from waitlist.application.ingest.plan import Delivery, Plan
from waitlist.application.ingest.screening import (
    Screen,
    with_possible_dates,
)
from waitlist.application.ingest.summary import Counts, ImportSummary, missingness
from waitlist.application.ingest.vouching import redating
from waitlist.application.log import log
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import DEFAULT_SOURCE, Extract, ReadNotes
from waitlist.domain.ports.facts import Facts, NewBatch
from waitlist.domain.ports.store import Store
from waitlist.domain.source import SourceProfile
from waitlist.domain.table import TEXT, Ints, Table, distinct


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
        plan = Plan.of(Delivery.of(extract, facts, today, screen), facts, today)
        learned = extract.profile not in (None, SourceProfile())
        learned = learned and extract.profile != facts.profile(extract.source)
        number = None
        if not dry_run and (learned or plan.is_news):
            batch = partial(NewBatch, source=extract.source, simulated=simulated)
            reasons = {
                "key": plan.changed,
                "reason": np.full(len(plan.changed), extract.reason, TEXT),
            }
            number = facts.append(
                batch(
                    format=extract.format,
                    typed=extract.typed,
                    coverage=plan.vouched.coverage,
                    identities=plan.delivery.arrivals.identities,
                    kept=kinds,
                    listings=plan.listings.to_store,
                    updates=plan.updates,
                    results=plan.delivery.results.versions,
                    reasons=Table(reasons if extract.reason else {}),
                    profile=extract.profile if learned else None,
                )
            )
            if mark := redating(extract.source, plan.taken_back, facts):
                facts.append(batch(format="redated", coverage=mark))
    log.info(
        "ingested", batch=number, listings=len(plan.listings.to_store), updates=len(plan.updates)
    )
    return _summary(plan, number, dry_run, screen.added_to(extract.notes))


def _summary(plan: Plan, batch: int | None, dry_run: bool, notes: ReadNotes) -> ImportSummary:
    delivery, listings, stated = plan.delivery, plan.listings, plan.stated
    arrived, known = delivery.arrivals.rows, delivery.matcher.register.listings
    if not len(known):  # a typed update needs no register
        known = delivery.arrivals.extract.updates

    def names(keys: Ints) -> tuple[str, ...]:
        return tuple(known["listing_id"][np.isin(known["key"], keys)]) if len(keys) else ()

    return ImportSummary(
        batch=batch,
        dry_run=dry_run,
        format=delivery.arrivals.extract.format,
        extracted_on=plan.vouched.coverage.extracted_on,
        listings=Counts.of(listings.arriving),
        updates=plan.counts,
        withdrawn=listings.withdrawn + len(plan.withdrawn),
        restored=listings.restored,
        merged=listings.merged,
        absent=plan.vouched.absent,
        changed=names(plan.changed),
        jumped=names(plan.jumped),
        changed_keys=plan.changed,
        keys=distinct(delivery.matcher.keys, arrived["key"], plan.changed),
        unmatched=tuple(sorted(delivery.matcher.unknown)),
        latest_on=stated["date"].max().item() if len(stated) else None,
        notes=notes,
        missingness=missingness(arrived, stated, delivery.snapshot, delivery.at_listing),
    )


def _simulated(extract: Extract, facts: Facts) -> bool:
    stored = facts.simulated()
    if None not in (stored, extract.simulated) and stored != extract.simulated:
        held, given = ("simulated", "real") if stored else ("real", "simulated")
        raise BadInput(
            [f"This store holds {held} listings and these are {given}; use another database."]
        )
    return bool(stored or extract.simulated)
