"""Answer other programs: store what they send, and give each listing's forecast for today."""

from collections.abc import Callable
from datetime import date

import attrs
import numpy as np

from waitlist.application.held import with_held
from waitlist.application.ingest.summary import ImportSummary
from waitlist.application.models import LoadedModel
from waitlist.application.review.scored_list import usual_days
from waitlist.application.rows import Rows
from waitlist.application.score import forecast, score_list
from waitlist.application.workspace import Workspace
from waitlist.domain.history import History
from waitlist.domain.ports.store import Store
from waitlist.domain.table import Ints, Table


@attrs.frozen(eq=False)
class Receipt:
    """What a message added, and the stored forecast of each waiting listing that it named."""

    summary: ImportSummary
    forecasts: Rows


def receive(work: Workspace, ingest: Callable[[], ImportSummary]) -> Receipt:
    """Store a message with the forecasts that it changes, both or neither.

    A sender who heard no reply may send it again. Nothing is then stored, and it gets the same.
    """
    store, today = work.store, work.day()
    with store.together():
        summary, loaded = ingest(), work.models.current()
        history = with_held(store.history(keys=summary.keys), store)
        history = history.take(history.waiting_on(today))
        unchanged = history.take(~np.isin(history.listings["key"], summary.changed_keys))
        current, forecasts = _still_current(store, unchanged, loaded, today)
        if len(stale := np.setdiff1d(history.listings["key"], current)):
            run = score_list(store, loaded, today, usual_days(loaded), stale)
            forecasts = Rows.concat([forecasts, run])
    return Receipt(summary, forecasts)


@attrs.frozen(eq=False)
class Change:
    """What a person's change stored, and a listing's forecast on each side of it.

    A forecast has no row if the listing was not waiting.
    """

    summary: ImportSummary
    before: Rows
    after: Rows


def forecast_after(
    work: Workspace, keys: Ints, amend: Callable[[], ImportSummary], day: int
) -> Change:
    """Store a change to one listing with its new forecast, both or neither."""
    store, today = work.store, work.day()
    with store.together(create=False):
        loaded, history = work.models.current(), store.history(keys=keys)
        days = usual_days(loaded, day)
        before = forecast(history.take(history.waiting_on(today)), loaded, today, days).rows
        summary, after = amend(), Rows()
        if store.history(keys=keys).waiting_on(today).all():
            after = score_list(store, loaded, today, days, keys)
    return Change(summary, before, after)


def current_forecast(work: Workspace, keys: Ints) -> Rows:
    """The stored forecast of one listing if it still holds, else a new one.

    That is stored, so that it can be looked up later, unless the database is read-only.
    """
    store, today = work.store, work.day()
    history, loaded = with_held(store.history(keys=keys), store), work.models.current()
    if history.waiting_on(today).all():
        if len(stored := _still_current(store, history, loaded, today)[1]):
            return stored
        if not store.writable:
            return _unstored(history, loaded, today)
    return score_list(store, loaded, today, usual_days(loaded), keys)


def keys_of(store: Store, rows: Table) -> list[int]:
    """The store's own keys for rows of listings. They mean nothing outside it, so may be logged."""
    sources = rows["source"]
    found = [
        store.find(rows["listing_id"][sources == source].tolist(), source)["key"]
        for source in set(sources)
    ]
    return sorted({int(key) for keys in found for key in keys})


def _still_current(
    store: Store, history: History, loaded: LoadedModel | None, today: date
) -> tuple[Ints, Rows]:
    """The keys and stored forecasts of the listings for which scoring would only repeat them."""
    keys = history.listings["key"]
    stored = store.latest_forecasts(keys, inputs=True) if len(keys) else Table()
    if not len(stored):
        return keys[:0], Rows()
    fresh = _unstored(history.take(np.isin(keys, stored["key"])), loaded, today)
    pairs = zip(fresh.drop("run_id").records(), stored.records(), strict=True)
    same = np.array([all(_agree(new[name], old.get(name)) for name in new) for new, old in pairs])
    stored = stored.take(same)
    shown = stored.completed({name: fresh[name].dtype for name in fresh.names}).select(fresh.names)
    return stored["key"], Rows(shown.columns)


def _agree(new: object, old: object) -> bool:
    """Forecasts made alone and with others may differ in their last digits."""
    if isinstance(new, float) and isinstance(old, float):
        return abs(new - old) < 1e-9
    return new == old


def _unstored(history: History, loaded: LoadedModel | None, today: date) -> Rows:
    rows = forecast(history, loaded, today, usual_days(loaded)).rows
    in_sample = loaded is not None and today < loaded.card.trained_until
    return rows.assign(in_sample=np.full(len(rows), in_sample))
