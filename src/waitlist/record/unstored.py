"""What an extract tells on its own, by the same rule as if it were a store's first import."""

from datetime import date

import attrs
import numpy as np

from waitlist.domain.contract import Contract
from waitlist.domain.extract import Extract
from waitlist.domain.fields import recorded
from waitlist.domain.history import History
from waitlist.domain.moments import EARLIEST_DATE, UNTIMED
from waitlist.domain.problems import Problems
from waitlist.domain.table import DATE, TEXT, Table, is_missing
from waitlist.record.deliveries import Deliveries
from waitlist.record.derive import Record, derive
from waitlist.record.identity import OWNERS, Register, identifiers_of
from waitlist.record.intake import TOO_MANY, are_too_many, statements_in
from waitlist.record.manifest import Manifest


def history_of(extract: Extract) -> History:
    """The listings and updates of an extract, in the order of its listings."""
    day = extract.extracted_on or extract.latest_date
    record = _derived(extract, day)
    count = len(record.listings)
    listings = record.listings.drop("key").assign(
        source=np.full(count, extract.source, dtype=TEXT), followed_until=np.full(count, day, DATE)
    )
    if extract.covers_from:
        listings = listings.assign(entered_on=np.full(count, extract.covers_from, DATE))
    given = [
        n for n in listings.names if n in extract.listings or not is_missing(listings[n]).all()
    ]
    updates = record.updates.drop("key", "draw")
    return History(
        listings.select(["listing_id", "source", "listed_on", "followed_until", *given]).completed(
            {"listed_on": DATE}
        ),
        updates.assign(listing=record.register.rows_of(record.updates["key"])),
        simulated=bool(extract.simulated),
    )


def without_store(extract: Extract) -> Extract:
    """The extract with its results and events judged among themselves, and made into updates.

    Those of people who have no listing in it count too.
    """
    if not len(extract.results) and not len(extract.events):
        return extract
    named = Table.concat([t.select(OWNERS) for t in (extract.updates, extract.results)])
    listed = Register(extract.listings.assign(listing_id=identifiers_of(extract.listings)))
    strangers = named.take((listed.place_of(named) < 0) & named.filled(named.names))
    first = np.unique(identifiers_of(strangers).astype(str), return_index=True)[1]
    unlisted = strangers.take(np.sort(first)).assign(listed_on=np.full(len(first), EARLIEST_DATE))
    dated = attrs.evolve(extract, snapshot=Table(), at_listing=Table())
    everyone = attrs.evolve(dated, listings=Table.concat([extract.listings, unlisted]))
    record = _derived(everyone, extract.extracted_on or extract.latest_date)

    listings = record.listings.take(record.register.rows_of(record.updates["key"]))
    by_number = listings["listing_id"] == listings["patient_id"]
    owners = listings.select(OWNERS).blanked(
        ["listing_id"], by_number & ("listing_id" not in named)
    )
    second = recorded(record.updates, "second")
    updates = owners.select(name for name in OWNERS if not is_missing(owners[name]).all()).assign(
        **record.updates.drop("key", "draw").columns
    )
    problems = Problems(left_out=statements_in(extract)[1])
    return attrs.evolve(
        extract,
        updates=updates.assign(second=np.where(second == UNTIMED, np.nan, second)),
        results=Table(),
        events=Table(),
        notes=problems.notes(extract.notes),
    )


def _derived(extract: Extract, day: date | None) -> Record:
    statements, _ = statements_in(extract)
    problems = Problems()
    for _, rows in statements:
        problems.without(rows, are_too_many(rows), *TOO_MANY)
    problems.raise_any()
    manifest = Manifest(batch=1, extracted_on=day or date.min)
    return derive(
        statements.numbered(batch=1, first_serial=1),
        Deliveries.of(manifest),
        extract.contract or Contract(),
    )
