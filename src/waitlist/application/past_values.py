"""The record as it stood on a past day, for a backtest that must not see later corrections."""

from datetime import date

import attrs
import numpy as np

from waitlist.domain.fields import AT_LISTING_FIELDS, SUPERSEDED, kept
from waitlist.domain.history import History
from waitlist.domain.ports.store import Store
from waitlist.domain.table import DATE, Table, positions


def as_known_on(store: Store, history: History, day: date) -> History:
    """The listings and outcomes of `history`, with the values that the store had for `day`.

    Those are the values that had been imported or typed by then, and the next extract's for the
    days since the last one. Before the first extract they are its own, as no older are known.
    """
    batches = [batch for batch in store.batches() if batch.id <= history.batch]
    later = next((at for at, batch in enumerate(batches) if batch.extracted_on > day), None)
    if later is None or "key" not in history.listings:
        return history
    if later:
        last_day = max(batch.extracted_on for batch in batches[:later])
        history_then = store.history(batch=batches[later - 1].id)
    following = next((b for b in batches[later:] if b.format != "typed"), None)
    told = _with_values(history, store.history(batch=following.id)) if following else history
    return _with_values(told, history_then, until=last_day) if later else told


def _with_values(history: History, then: History, until: date | None = None) -> History:
    """`history`, with the listings that `then` has taken from it, and their updates `until`."""
    row = positions(then.listings["key"], history.listings["key"])
    then, row = then.take(row >= 0), row[row >= 0]
    listings = history.listings
    for name in (
        listings.select([*AT_LISTING_FIELDS, *kept(listings.names), SUPERSEDED])
        .drop("patient_id", "listed_on")
        .names
    ):
        values = listings[name].copy()
        values[row] = then.listings.get(name, values.dtype)
        listings = listings.assign(**{name: values})

    last = np.full(len(history), np.datetime64("NaT"), DATE)
    last[row] = until or date.max
    own = history.updates.take(~(history.updates["date"] <= last[history.updates["listing"]]))
    theirs = then.updates.assign(listing=row[then.updates["listing"]])
    updates = Table.concat([theirs.take(theirs["date"] <= last[theirs["listing"]]), own])
    order = np.lexsort((updates["date"], updates["listing"]))
    return attrs.evolve(history, listings=listings, updates=updates.take(order))
