"""The record as it stood on a past day, for a backtest that must not see later corrections."""

from datetime import date

import attrs
import numpy as np

from waitlist.domain.extract import TYPED
from waitlist.domain.fields import AT_LISTING_FIELDS, SUPERSEDED, kept, value_names
from waitlist.domain.history import History
from waitlist.domain.moments import moment_of
from waitlist.domain.ports.store import Store
from waitlist.domain.table import (
    DATE,
    Ints,
    Table,
    blank,
    is_missing,
    positions,
    rank_in_run,
    run_starts,
)


def as_known_on(store: Store, history: History, day: date) -> History:
    """The listings and outcomes of `history`, with the values that the store had for `day`.

    Those are what had been imported or typed by then. For the days since the last extract they are
    as the next one gave them, as no older values are known.
    """
    batches = [
        batch
        for batch in store.batches()
        if batch.id <= history.batch and (batch.is_import or batch.format == TYPED)
    ]
    first_later = next((at for at, b in enumerate(batches) if b.extracted_on > day), None)
    if first_later is None or "key" not in history.listings:
        return history
    earlier, keys = batches[:first_later], history.listings["key"]
    following = next((b.id for b in batches[first_later:] if b.is_import), history.batch)
    if following < history.batch:
        history = _uncorrected(history, store.history(keys=keys, batch=following))
    if earlier:
        then = store.history(keys=keys, batch=earlier[-1].id)
        imported = [batch.extracted_on for batch in earlier if batch.is_import]
        history = _as_it_was(_uncorrected(history, then), then, max(imported, default=date.min))
    return history


def _uncorrected(history: History, then: History) -> History:
    """`history`, with each value that it had `then` put back."""
    row = positions(then.listings["key"], history.listings["key"])
    listings = history.listings
    changing = listings.select([*AT_LISTING_FIELDS, *kept(listings.names), SUPERSEDED])
    for name in changing.drop("patient_id", "listed_on").names:
        values = listings[name].copy()
        values[row] = then.listings.completed({name: values.dtype})[name]
        listings = listings.assign(**{name: values})

    updates, old = history.updates, then.updates.assign(listing=row[then.updates["listing"]])
    _, own, theirs = np.intersect1d(_draws(updates), _draws(old), return_indices=True)
    for name in value_names(old):
        values = updates.completed({name: old[name].dtype})[name].copy()
        held = ~is_missing(old[name][theirs])
        values[own[held]] = old[name][theirs[held]]
        updates = updates.assign(**{name: values})
    return attrs.evolve(history, listings=listings, updates=updates)


def _as_it_was(history: History, then: History, until: date) -> History:
    """`history`, less the updates dated `until` some day that arrived only after `then`."""
    row = positions(then.listings["key"], history.listings["key"])
    old = then.updates.assign(listing=row[then.updates["listing"]])
    last = blank(len(history), DATE)
    last[old["listing"]] = until
    since = history.updates.take(~(history.updates["date"] <= last[history.updates["listing"]]))
    updates = Table.concat([old.take(old["date"] <= np.datetime64(until)), since])
    order = np.lexsort((updates["date"], updates["listing"]))
    return attrs.evolve(history, updates=updates.take(order))


def _draws(updates: Table) -> Ints:
    moments = moment_of(updates.assign(key=updates["listing"]))
    return moments + rank_in_run(run_starts(moments))
