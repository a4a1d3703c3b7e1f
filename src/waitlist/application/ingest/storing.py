"""Store what an extract adds to the record, as one batch."""

from collections.abc import Sequence
from copy import deepcopy
from datetime import date
from functools import partial

import attrs
import numpy as np

from waitlist.application.ingest.kept import with_settled_kinds
from waitlist.application.ingest.matching import without_erased
from waitlist.application.ingest.plan import Delivery, Plan
from waitlist.application.ingest.results import with_dialysis
from waitlist.application.ingest.screening import with_possible_dates
from waitlist.application.ingest.summary import Counts, ImportSummary, missingness
from waitlist.application.ingest.updates import Arriving, unit_jumps
from waitlist.application.ingest.vouching import after_withdrawal, after_wrong_date
from waitlist.application.log import log
from waitlist.application.workspace import Workspace
from waitlist.domain.errors import BadInput
from waitlist.domain.extract import DEFAULT_SOURCE, Extract
from waitlist.domain.ports.facts import Facts, NewBatch
from waitlist.domain.ports.reader import ReadOptions
from waitlist.domain.ports.store import Store
from waitlist.domain.problems import Problems
from waitlist.domain.result import latest_lab
from waitlist.domain.source import SourceProfile
from waitlist.domain.standing import Settled
from waitlist.domain.table import TEXT, Ints, Table, distinct
from waitlist.domain.versions.coverage import REDATED, Coverage
from waitlist.domain.versions.precedence import Authority


def profile_of(store: Store, source: str | None = None) -> SourceProfile:
    """What imports have settled about a source."""
    with store.facts(dry_run=True) as facts:
        return facts.profile(source or DEFAULT_SOURCE)


def import_inputs(
    work: Workspace,
    inputs: Sequence[object],
    given: ReadOptions,
    covers_from: date | None,
    changes_only: bool | None,
    reason: str | None,
    *,
    dry_run: bool,
) -> ImportSummary:
    """Read the inputs by what is remembered of their source, and store them."""
    work.progress("Importing", 0, 2)
    given = attrs.evolve(given, profile=profile_of(work.store, given.source))
    extract = work.extract(inputs, given).described(covers_from, changes_only, reason)
    work.progress("Importing", 1, 2)
    today = work.adapters.today()
    summary = ingest(work.store, extract, today=today, skip_bad=given.skip_bad, dry_run=dry_run)
    work.progress("Importing", 2, 2)
    return summary


def ingest(
    store: Store, extract: Extract, *, today: date, skip_bad: bool = False, dry_run: bool = False
) -> ImportSummary:
    """Store whatever `extract` adds or changes, all of it or none."""
    screen = Problems(skip_bad=skip_bad or extract.lenient, most_skipped=10)
    extract = with_possible_dates(extract, today, screen)
    screen.raise_any()
    with store.facts(dry_run=dry_run) as facts:
        simulated = _simulated(extract, facts)
        extract, kinds = with_settled_kinds(without_erased(extract, facts, screen), facts, screen)
        batch = partial(NewBatch, source=extract.source, simulated=simulated)
        unused = deepcopy(screen)
        plan = Plan.of(Delivery.of(extract, facts, today, screen), facts, today)
        mark = after_wrong_date(extract, facts, repeats=plan.repeats)
        if mark and not dry_run:
            facts.append(batch(format=REDATED, coverage=mark))
            plan = Plan.of(Delivery.of(extract, facts, today, unused), facts, today)
        learned = extract.profile not in (None, SourceProfile())
        learned = learned and extract.profile != facts.profile(extract.source)
        number = None
        if not dry_run and (learned or mark or plan.is_news):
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
                    reasons=_reasons(plan.changed, extract.reason),
                    profile=extract.profile if learned else None,
                )
            )
            if mended := after_withdrawal(extract.source, plan.taken_back, facts):
                facts.append(batch(format=REDATED, coverage=mended))
                mark = mended
        summary = attrs.evolve(_summary(plan, facts), redated_to=mark.redates_to if mark else None)
    stored = {"listings": len(plan.listings.to_store), "updates": len(plan.updates)}
    log.info("ingested", batch=number, **stored)
    return attrs.evolve(summary, batch=number, dry_run=dry_run, notes=screen.notes(extract.notes))


def store_update(facts: Facts, extract: Extract, today: date) -> ImportSummary:
    """Store one typed update, which names its `key` and so needs few of the steps of an import."""
    screen = Problems()
    extract, _ = with_settled_kinds(with_possible_dates(extract, today, screen), facts, screen)
    screen.raise_any()
    update, name = extract.updates.drop("listing_id"), extract.updates["listing_id"][0]
    stored = facts.update_versions(update["key"])
    claims = Arriving.of(update, stored, typed=True).claims
    merged = claims.merge(Authority(today, typed=True), None)
    if not len(merged.to_store) and update.get("referral", TEXT)[0]:
        # A decision that is made again rests on newer facts, so it is stored again.
        again = claims.stored.rows.take(claims.latest)
        merged = attrs.evolve(merged, to_store=again, changed=~merged.changed)
    jumped, changed = unit_jumps(extract, merged.to_store, stored), merged.to_store["key"]
    number = None
    if len(changed):
        number = facts.append(
            NewBatch(
                source=extract.source,
                format=extract.format,
                simulated=bool(facts.simulated()),
                typed=True,
                coverage=Coverage(today),
                updates=with_dialysis(merged.to_store, Settled(update), facts),
                reasons=_reasons(changed, extract.reason),
            )
        )
    log.info("ingested", batch=number, listings=0, updates=len(changed))
    return ImportSummary(
        batch=number,
        format=extract.format,
        extracted_on=today,
        updates=Counts.of(merged),
        changed=(name,) * len(changed),
        jumped=(name,) if len(jumped) else (),
        changed_keys=changed,
        keys=update["key"],
        latest_on=update["date"][0].item(),
    )


def _reasons(keys: Ints, reason: str | None) -> Table:
    return Table({"key": keys, "reason": np.full(len(keys), reason, TEXT)} if reason else {})


def _summary(plan: Plan, facts: Facts) -> ImportSummary:
    delivery, listings, stated = plan.delivery, plan.listings, plan.stated
    arrived, known = delivery.arrivals.rows, delivery.matcher.register.listings

    def names(keys: Ints) -> tuple[str, ...]:
        """A result that has moved leaves a listing which the extract does not name."""
        unnamed = keys[~np.isin(keys, known["key"])]
        others = facts.listing_ids(unnamed) if len(unnamed) else ()
        return (*known["listing_id"][np.isin(known["key"], keys)], *others)

    return ImportSummary(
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
        latest_on=latest_lab(stated),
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
