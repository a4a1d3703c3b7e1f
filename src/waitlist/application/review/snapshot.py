"""A stored run together with the facts and the model that it was made from."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.application.log import log
from waitlist.application.score import score_list
from waitlist.application.serving import ModelShelf, Served
from waitlist.domain.features import features_on
from waitlist.domain.forecast import DEFAULT_DAYS, as_days
from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry
from waitlist.domain.ports.store import Store
from waitlist.domain.table import DATE, Column, Table


@attrs.frozen(eq=False)
class Snapshot:
    """Row i of `forecasts`, of `history.listings` and of `features` is one candidate."""

    run: RunEntry
    served: Served | None
    forecasts: Table
    #: What the run knew, with nothing dated after its day.
    history: History

    @classmethod
    def of(cls, store: Store, run: RunEntry, served: Served | None) -> Self:
        forecasts = store.forecasts(runs=[run.id])
        history = store.history(keys=forecasts["key"], batch=run.batch).until(run.on)
        return cls(run, served, forecasts, history)

    def __len__(self) -> int:
        return len(self.forecasts)

    @property
    def keys(self) -> Column:
        return self.forecasts["key"]

    @cached_property
    def features(self) -> Table:
        return features_of(self.history, self.run.on, self.served)

    def take(self, rows: Column) -> Self:
        forecasts, history = self.forecasts.take(rows), self.history.take(rows)
        return attrs.evolve(self, forecasts=forecasts, history=history)


def features_of(history: History, on: date, served: Served | None = None) -> Table:
    """Every listing as it stands on one day, with all that the model reads."""
    needed = served.model.features if served else ()
    return features_on(history, np.arange(len(history)), np.full(len(history), on, DATE), needed)


def current_run(
    store: Store, shelf: ModelShelf, day: int | None, on: date | None, today: date
) -> RunEntry:
    """The latest run of the whole list, or the latest dated `on`, if it is still up to date.

    If facts or a model have arrived since, or it lacks `day`, the list is scored afresh and the
    run stored, so that no view is stale and every forecast shown is on record.
    """
    served = shelf.current()
    last_batch = max((batch.id for batch in store.batches()), default=0)
    run = _latest([run for run in store.runs() if on in (None, run.on)])
    if run and run.batch == last_batch and run.model_id == (served and served.id):
        if served is None or day is None or day in run.days:
            return run
        on = run.on
    log.info("scoring for review")
    usual = [each for each in DEFAULT_DAYS if served is None or each <= served.model.horizon]
    return score_list(store, served, on=on or today, days=as_days([*usual, day or usual[0]])).entry


def previous_run(store: Store, run: RunEntry) -> RunEntry | None:
    """The last run of the whole list on an earlier day or, failing that, earlier that day."""
    runs = store.runs()
    earlier_day = _latest([other for other in runs if other.on < run.on])
    return earlier_day or _latest([r for r in runs if r.on == run.on and r.id < run.id])


def _latest(runs: Sequence[RunEntry]) -> RunEntry | None:
    whole = [run for run in runs if run.whole_list]
    return max(whole, key=lambda run: (run.on, run.id), default=None)
