"""Forecast those who are waiting, and keep the result for audit."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import date

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.held import with_held
from waitlist.application.models import LoadedModel
from waitlist.application.rows import Rows
from waitlist.application.workspace import Workspace
from waitlist.domain.errors import InvalidValue
from waitlist.domain.features import SEQUENCE, features_on
from waitlist.domain.fields import LABS
from waitlist.domain.flags import as_flags, data_quality_flags
from waitlist.domain.forecast import (
    PUBLISHED_DAYS,
    IncidenceByOutcome,
    chance_columns,
    published_chances,
)
from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry
from waitlist.domain.ports.store import NewRun, Store
from waitlist.domain.scores import SCORES, scores_of
from waitlist.domain.table import Ints, Table

_VALUES = (*LABS, "dialysis", "active", "lab_age")

#: What is shown and stored beside every forecast, whatever the model reads.
SHOWN = (*SCORES, *_VALUES)

#: These have a column of their own in the store. Any other score is stored among the inputs,
#: so that adding one needs no migration and changes no earlier hash.
_OWN_COLUMNS = ("meld", "meld_na", "meld3", "meld3_no_albumin", *_VALUES, "flags")

_LISTINGS_AT_ONCE = 4_000

#: Gives further results from the features, which are returned and stored with the forecasts.
More = Callable[[Table], Table]


@attrs.frozen(eq=False)
class Run(Rows):
    """The forecasts of one stored run, a row per listing."""

    entry: RunEntry = attrs.field(kw_only=True)

    @property
    def id(self) -> int:
        return self.entry.id


@attrs.frozen(eq=False)
class Forecasts:
    """Forecasts that are not stored yet."""

    #: A row for each candidate, as callers see it, with a blank `run_id`.
    rows: Rows
    #: What else is stored with each: the model's inputs, and the scores that have no column.
    inputs: Table
    chances: IncidenceByOutcome
    days: tuple[int, ...]


def score(
    work: Workspace,
    named: str | Iterable[str] | None,
    source: str | None,
    on: date,
    days: tuple[int, ...],
) -> Run:
    """Score everyone waiting, or the `named` listings, with the current model."""
    # For a few listings, one transaction is quicker than four.
    with nullcontext() if named is None else work.store.together(create=False):
        keys, look_back = keys_named(work.store, named, source), on < work.day()
        return score_list(work.store, work.models.current(), on, days, keys, look_back=look_back)


def keys_named(store: Store, named: str | Iterable[str] | None, source: str | None) -> Ints | None:
    """The keys of some listings or patients. None stands for everyone waiting."""
    if named is None:
        if source is not None:
            raise InvalidValue("source tells named listings apart; a whole run covers every source")
        return None
    identifiers = [str(one) for one in ([named] if isinstance(named, str | int) else named)]
    return store.find(identifiers, source)["key"]


def score_list(
    store: Store,
    loaded: LoadedModel | None,
    on: date,
    days: tuple[int, ...],
    keys: Ints | None = None,
    *,
    look_back: bool = False,
    more: More | None = None,
) -> Run:
    """Forecast everyone waiting on `on`, or the listings with `keys`, and store the run.

    A run made after its day must be marked as a `look_back`. One that holds `more` than the usual
    forecasts does not count as a run of the whole list.
    """
    history = store.history(waiting_on=on) if keys is None else store.history(keys=keys)
    _refuse_those_not_waiting(history, on)
    forecasts = forecast(with_held(history, store), loaded, on, days, more)
    model_id = loaded.id if loaded else None
    entry = store.add_run(
        NewRun(
            on=on,
            batch=history.batch,
            model_id=model_id,
            days=forecasts.days,
            in_sample=loaded is not None and on < loaded.card.trained_until,
            whole_list=keys is None and more is None,
            look_back=look_back,
            candidates=forecasts.rows.select(_OWN_COLUMNS).assign(key=history.listings["key"]),
            inputs=forecasts.inputs,
            chances=forecasts.chances,
        )
    )
    log.info("scored", run=entry.id, listings=entry.listings, model=model_id, batch=entry.batch)
    run_id, in_sample = (np.full(len(history), each) for each in (entry.id, entry.in_sample))
    return Run(forecasts.rows.assign(run_id=run_id, in_sample=in_sample).columns, entry=entry)


def forecast(
    history: History,
    loaded: LoadedModel | None,
    on: date,
    days: tuple[int, ...],
    more: More | None = None,
) -> Forecasts:
    """Forecast every listing of `history`, all begun by `on`, from what was known on that day.

    With no model, MELD 3.0's published mortality takes the place of the chances.
    """
    known, needed = history.until(on), loaded.model.features if loaded else ()
    features = _features_in_parts(known, on, loaded)
    scored = features.assign(**scores_of(features).columns)
    of_the_data = data_quality_flags(scored, known)
    if loaded:
        loaded.refuse_if_unfit_for(history)
        chances = loaded.model.chances(features, days)
        flags = as_flags(of_the_data, loaded.model.flags(features))
    else:
        chances, days = published_chances(features["meld3"]), PUBLISHED_DAYS
        flags = as_flags(of_the_data)
    rows = {
        "run_id": np.full(len(known), np.nan),
        **scored.select(["listing_id", "meld3"]).columns,
        **chance_columns(chances, days),
        **scored.select(SHOWN).columns,
        "flags": flags,
        "on": scored["on"],
        "model_id": np.full(len(known), loaded.id if loaded else np.nan, dtype=float),
        "source": scored["source"],
    }
    # The era is the run's own date, and the sequence of earlier labs is in the record.
    inputs = scored.select([*SHOWN, *needed]).drop(*_OWN_COLUMNS, "era", *SEQUENCE)
    further = more(features).columns if more else {}
    return Forecasts(Rows({**rows, **further}), inputs.assign(**further), chances, days)


def features_of(history: History, on: date, loaded: LoadedModel | None = None) -> Table:
    """Every listing as it stands on one day, with all that the model reads."""
    needed = loaded.model.features if loaded else ()
    return features_on(history, *history.each_on(on), needed)


def _features_in_parts(known: History, on: date, loaded: LoadedModel | None) -> Table:
    """A long list is taken in parts that fit the processor's cache, two at a time."""
    if len(known) <= _LISTINGS_AT_ONCE:
        return features_of(known, on, loaded)
    parts = np.array_split(np.arange(len(known)), len(known) // _LISTINGS_AT_ONCE + 1)
    with ThreadPoolExecutor(2) as pool:
        return Table.concat(
            list(pool.map(lambda rows: features_of(known.take(rows), on, loaded), parts))
        )


def forecast_unstored(
    history: History, loaded: LoadedModel | None, on: date, days: tuple[int, ...]
) -> Rows:
    """Forecast those in `history` who are waiting on `on`, and store nothing."""
    waiting = history.waiting_on(on)
    if not waiting.any():
        _refuse_those_not_waiting(history, on)
    return forecast(history.take(waiting), loaded, on, days).rows.drop("source")


def _refuse_those_not_waiting(history: History, on: date) -> None:
    for listing in history.listings.take(~history.waiting_on(on)).records():
        begun = listing["listed_on"] <= on
        why = (
            f"removed on {listing['removed_on']}" if begun else f"listed on {listing['listed_on']}"
        )
        raise InvalidValue(f"Listing {listing['listing_id']!r} was not waiting on {on}: {why}.")
