"""Forecast those who are waiting, and keep the result for audit."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.held import with_held
from waitlist.application.models import LoadedModel, ModelCache
from waitlist.application.rows import Rows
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
from waitlist.domain.table import DATE, Ints, Table

_VALUES = (*LABS, "dialysis", "active", "lab_age")

#: What is shown and stored beside every forecast, whatever the model reads.
SHOWN = (*SCORES, *_VALUES)

#: Those that have a column of their own in the store. Any other score is stored among the inputs,
#: so that adding one needs no migration and changes no earlier hash.
_OWN_COLUMNS = ("meld", "meld_na", "meld3", "meld3_no_albumin", *_VALUES, "flags")

_LISTINGS_AT_ONCE = 4_000


@attrs.frozen(eq=False)
class Run(Rows):
    """The forecasts of one stored run, a row per listing."""

    entry: RunEntry = attrs.field(kw_only=True)

    @property
    def id(self) -> int:
        return self.entry.id


@attrs.frozen(eq=False)
class Forecasts:
    """Candidates on one day: their `SHOWN` values and flags, other inputs, and chances."""

    identities: Table
    candidates: Table
    inputs: Table
    chances: IncidenceByOutcome
    days: tuple[int, ...]

    @property
    def stored_inputs(self) -> Table:
        return self.candidates.drop(*_OWN_COLUMNS).assign(**self.inputs.columns)

    def rows(self, run_id: int | None, on: date, model_id: int | None) -> Table:
        count = len(self.identities)
        return Table(
            {
                "run_id": np.full(count, np.nan if run_id is None else run_id),
                "listing_id": self.identities["listing_id"],
                "meld3": self.candidates["meld3"],
                **chance_columns(self.chances, self.days),
                **self.candidates.columns,
                "on": np.full(count, on, dtype=DATE),
                "model_id": np.full(count, model_id, dtype=float),
                "source": self.identities["source"],
            }
        )


def score(
    store: Store,
    models: ModelCache,
    named: str | Iterable[str] | None,
    source: str | None,
    *,
    on: date,
    today: date,
    days: tuple[int, ...],
) -> Run:
    """Score everyone waiting, or the `named` listings, with the current model."""
    if named is None:
        if source is not None:
            raise InvalidValue("source tells named listings apart; a whole run covers every source")
        return score_list(store, models.current(), on=on, days=days, look_back=on < today)
    identifiers = [str(one) for one in ([named] if isinstance(named, str | int) else named)]
    with store.together(create=False):  # one transaction is quicker than four
        keys = store.find(identifiers, source)["key"]
        return score_list(
            store, models.current(), on=on, days=days, keys=keys, look_back=on < today
        )


def score_list(
    store: Store,
    loaded: LoadedModel | None,
    *,
    on: date,
    days: tuple[int, ...],
    keys: Ints | None = None,
    look_back: bool = False,
) -> Run:
    """Forecast everyone waiting on `on`, or the listings with `keys`, and store the run.

    A run made after its day must be marked as a `look_back`.
    """
    history = store.history(waiting_on=on) if keys is None else store.history(keys=keys)
    _refuse_those_not_waiting(history, on)
    forecasts = forecast(with_held(history, store), loaded, on, days)
    model_id = loaded.id if loaded else None
    entry = store.add_run(
        NewRun(
            on=on,
            batch=history.batch,
            model_id=model_id,
            days=forecasts.days,
            in_sample=loaded is not None and on < loaded.card.trained_until,
            whole_list=keys is None,
            look_back=look_back,
            candidates=forecasts.candidates.select(_OWN_COLUMNS).assign(
                key=history.listings["key"]
            ),
            inputs=forecasts.stored_inputs,
            chances=forecasts.chances,
        )
    )
    log.info("scored", run=entry.id, listings=entry.listings, model=model_id, batch=entry.batch)
    rows = forecasts.rows(entry.id, on, model_id)
    return Run(rows.assign(in_sample=np.full(len(rows), entry.in_sample)).columns, entry=entry)


def forecast(
    history: History, loaded: LoadedModel | None, on: date, days: tuple[int, ...]
) -> Forecasts:
    """Forecast every listing of `history`, all begun by `on`, from what was known on that day.

    With no model, MELD 3.0's published mortality takes the place of the chances.
    """
    known, needed = history.until(on), loaded.model.features if loaded else ()
    features = _features(known, on, needed)
    scored = features.assign(**scores_of(features).columns)
    of_the_data = data_quality_flags(scored, known)
    if loaded:
        loaded.refuse_if_unfit_for(history)
        chances = loaded.model.chances(features, days)
        flags = as_flags(of_the_data, loaded.model.flags(features))
    else:
        chances, days = published_chances(features["meld3"]), PUBLISHED_DAYS
        flags = as_flags(of_the_data)
    return Forecasts(
        identities=features.select(["source", "listing_id"]),
        candidates=scored.select(SHOWN).assign(flags=flags),
        # The era is the run's own date, and the sequence of earlier labs is in the record.
        inputs=features.select(needed).drop(*_OWN_COLUMNS, "era", *SEQUENCE),
        chances=chances,
        days=days,
    )


def _features(known: History, on: date, needed: Sequence[str]) -> Table:
    """A long list is taken in parts that fit the processor's cache, two at a time."""

    def of(part: History) -> Table:
        return features_on(part, np.arange(len(part)), np.full(len(part), on, DATE), needed)

    if len(known) <= _LISTINGS_AT_ONCE:
        return of(known)
    parts = np.array_split(np.arange(len(known)), len(known) // _LISTINGS_AT_ONCE + 1)
    with ThreadPoolExecutor(2) as pool:
        return Table.concat(list(pool.map(lambda rows: of(known.take(rows)), parts)))


def forecast_unstored(
    history: History, loaded: LoadedModel | None, on: date, days: tuple[int, ...]
) -> Rows:
    """Forecast those in `history` who are waiting on `on`, and store nothing."""
    waiting = history.waiting_on(on)
    if not waiting.any():
        _refuse_those_not_waiting(history, on)
    forecasts = forecast(history.take(waiting), loaded, on, days)
    return Rows(forecasts.rows(None, on, loaded.id if loaded else None).drop("source").columns)


def _refuse_those_not_waiting(history: History, on: date) -> None:
    for listing in history.listings.take(~history.waiting_on(on)).records():
        begun = listing["listed_on"] <= on
        why = (
            f"removed on {listing['removed_on']}" if begun else f"listed on {listing['listed_on']}"
        )
        raise InvalidValue(f"Listing {listing['listing_id']!r} was not waiting on {on}: {why}.")
