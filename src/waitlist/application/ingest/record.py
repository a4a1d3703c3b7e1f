"""Store what an extract adds to the record, as one batch."""

from datetime import date

import numpy as np

from waitlist.application.ingest.kept import with_settled_kinds
from waitlist.application.ingest.matching import keyed
from waitlist.application.ingest.plan import Plan
from waitlist.application.ingest.screening import (
    Screen,
    refuse_impossible_listings,
    with_possible_dates,
)
from waitlist.application.ingest.summary import Counts, ImportSummary, missingness
from waitlist.application.log import log
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import Extract
from waitlist.domain.ports.facts import Facts, NewBatch
from waitlist.domain.ports.store import Store


def ingest(
    store: Store, extract: Extract, *, today: date, skip_bad: bool = False, dry_run: bool = False
) -> ImportSummary:
    """Store whatever `extract` adds or changes, all of it or none."""
    screen = Screen(skips=skip_bad or extract.lenient)
    extract = with_possible_dates(extract, today, screen)
    screen.refuse_faults()
    with store.facts(dry_run=dry_run) as facts:
        simulated = _simulated(extract, facts)
        extract, new_kinds = with_settled_kinds(extract, facts, screen)
        extract, identities = keyed(extract, facts, screen)
        screen.refuse_faults()
        plan = Plan.of(extract, facts, today, screen)
        waiting = np.empty(0, dtype=np.int64)
        if len(extract.listings) and not plan.authority.typed:
            waiting = facts.waiting_keys(extract.source, plan.authority.extracted_on)
        coverage = plan.coverage(waiting)
        listings, updates, withdrawn = plan.versions_to_store()
        refuse_impossible_listings(listings)

        number = None
        if not dry_run and (len(listings) or len(updates) or plan.confirms_more):
            batch = NewBatch(
                source=extract.source,
                format=extract.format,
                simulated=simulated,
                typed=plan.authority.typed,
                coverage=coverage,
                identities=identities,
                kept=new_kinds,
                listings=listings,
                updates=updates,
            )
            number = facts.append(batch)
    log.info("ingested", batch=number, listings=len(listings), updates=len(updates))
    return ImportSummary(
        batch=number,
        dry_run=dry_run,
        format=extract.format,
        extracted_on=plan.authority.extracted_on,
        listings=Counts.of(plan.listings),
        updates=Counts.of(plan.updates),
        withdrawn=withdrawn,
        absent=int((~coverage.listed.holds(waiting)).sum()) if coverage.full else 0,
        notes=screen.added_to(extract.notes),
        missingness=missingness(extract.listings, extract.updates, extract.listings["key"]),
    )


def _simulated(extract: Extract, facts: Facts) -> bool:
    stored = facts.simulated()
    if None not in (stored, extract.simulated) and stored != extract.simulated:
        held, given = ("simulated", "real") if stored else ("real", "simulated")
        raise BadInput(
            [f"This store holds {held} listings and these are {given}; use another database."]
        )
    return bool(stored or extract.simulated)
