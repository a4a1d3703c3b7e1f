"""The forecasts that a view shows, with the facts and the model that they were made from."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from waitlist.application import log
from waitlist.application.audit import run_entry
from waitlist.application.held import with_held
from waitlist.application.models import LoadedModel
from waitlist.application.score import features_of, forecast, score_list
from waitlist.application.workspace import Workspace
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.fields import recorded
from waitlist.domain.flags import HELD
from waitlist.domain.forecast import DEFAULT_DAYS, as_days, chance_in
from waitlist.domain.history import History
from waitlist.domain.ledger import Meeting, RunEntry
from waitlist.domain.ports.store import Store
from waitlist.domain.table import Column, Floats, Ints, Table
from waitlist.domain.typed_values import as_date

#: The number of a run, or a day.
Since = int | date | str

BETWEEN_MEETINGS = timedelta(7)
_MEETING = timedelta(hours=1)


@attrs.frozen(eq=False)
class ScoredList:
    """Row i of `forecasts`, of `history.listings` and of `features` is one candidate."""

    on: date
    #: The stored run, or None for forecasts that were made only to be looked at.
    run: RunEntry | None
    loaded: LoadedModel | None
    days: tuple[int, ...]
    forecasts: Table
    #: What was known, with nothing dated after `on`.
    history: History

    @classmethod
    def stored(cls, work: Workspace, run: RunEntry, keys: Ints | None = None) -> Self:
        forecasts = work.store.forecasts(runs=[run.id], keys=keys)
        history = work.store.history(keys=forecasts["key"], batch=run.batch).until(run.on)
        return cls(run.on, run, work.models.numbered(run.model_id), run.days, forecasts, history)

    @classmethod
    def unstored(
        cls, history: History, loaded: LoadedModel | None, on: date, days: Sequence[int]
    ) -> Self:
        """Forecast those who are waiting `on` a day. Listings that have no key are numbered."""
        history = history.take(history.waiting_on(on)).until(on)
        made = forecast(history, loaded, on, as_days(days))
        keys = history.listings.columns.get("key", np.arange(len(history)))
        return cls(on, None, loaded, made.days, made.rows.assign(key=keys), history)

    def __len__(self) -> int:
        return len(self.forecasts)

    @property
    def keys(self) -> Ints:
        return self.forecasts["key"]

    @property
    def is_whole(self) -> bool:
        """Whether it holds everyone who was waiting, and not only some named listings."""
        return self.run is None or self.run.whole_list

    @property
    def run_id(self) -> int | None:
        return self.run.id if self.run else None

    @property
    def model_id(self) -> int | None:
        return self.loaded.id if self.loaded else None

    @cached_property
    def features(self) -> Table:
        return features_of(self.history, self.on, self.loaded)

    def chance(self, outcome: str, day: int) -> Floats:
        """Each candidate's chance of an outcome by a day, or NaN if that was not forecast."""
        return chance_in(self.forecasts, outcome, day)

    def take(self, rows: Column) -> Self:
        forecasts, history = self.forecasts.take(rows), self.history.take(rows)
        return attrs.evolve(self, forecasts=forecasts, history=history)


def list_to_show(
    work: Workspace,
    run: int | None,
    on: date | None,
    day: int | None = None,
    keys: Ints | None = None,
) -> ScoredList:
    """A stored `run`, or the list `on` a day (by default today) as the record now has it.

    A run of that day is used if nothing has arrived since and it forecasts `day`. Otherwise the
    list is scored afresh, and that is stored only if it is today's and the store can be written.
    """
    store, today = work.store, work.day()
    if run is not None and on is not None:
        raise InvalidValue("give a run or a day, not both")
    if run is not None:
        shown = ScoredList.stored(work, run_entry(store, run), keys)
        if shown.loaded and day and day not in shown.days:
            stored = ", ".join(map(str, shown.days))
            raise InvalidValue(f"Run {shown.run_id} has no day {day}; choose one of {stored}.")
        if keys is not None and not len(shown):
            raise NotFound(f"That listing is not in run {shown.run_id}.")
        return shown

    on, loaded = work.day(on or today), work.models.current()
    newest = (store.last_batch(), loaded and loaded.id)
    for entry in reversed(_runs_of(store, on, keys)):
        if (entry.batch, entry.model_id) == newest and (not loaded or day in (None, *entry.days)):
            shown = ScoredList.stored(work, entry, keys)
            if _flags_those_held(shown, store):
                return shown
            break

    days = usual_days(loaded, day)
    if keys is not None and not store.history(keys=keys).waiting_on(on).all():
        raise NotFound(
            f"That listing was not waiting on {on}. `waitlist record` shows one that has ended."
        )
    if on < today or not store.writable:
        return ScoredList.unstored(with_held(_history(store, on, keys), store), loaded, on, days)
    log.info("scoring for review")
    made = score_list(store, loaded, on, days, keys)
    return ScoredList.stored(work, made.entry)


def _flags_those_held(shown: ScoredList, store: Store) -> bool:
    """A row can be held, or its question answered, without a new batch."""
    held = recorded(with_held(shown.history, store).listings, "is_held") == 1
    return [HELD in (flags or "") for flags in shown.forecasts["flags"]] == held.tolist()


def meeting_before(store: Store, run: int | None, on: date) -> Meeting | None:
    """The last meeting that was closed before a `run` was made, or else by a day."""
    held = [one for one in store.meetings() if one.on <= on and (run is None or one.run_id < run)]
    return held[-1] if held else None


def list_to_compare(
    work: Workspace,
    now: ScoredList,
    since: Meeting | Since | None,
    day: int,
    keys: Ints | None = None,
) -> ScoredList:
    """The list of a meeting, of a run or of a day; by default that of a week ago.

    Without a run of that day it is scored from the facts that had arrived by then, so that a
    result which came late still shows as a change. A store that began later uses all it has.
    """
    store = work.store
    if isinstance(since, str) and since.isdecimal():
        since = int(since)
    if not isinstance(since, Meeting | date | str | None):
        named = run_entry(store, since)
        if named.on > now.on:
            raise InvalidValue(f"run {named.id} is dated after {now.on}; give an earlier one")
        return ScoredList.stored(work, named, keys)

    run: RunEntry | None
    if isinstance(since, Meeting):
        on, run = since.on, run_entry(store, since.run_id)
    else:
        on = now.on - BETWEEN_MEETINGS if since is None else as_date(since, "since")
        if on > now.on:
            raise InvalidValue(f"{on} is after {now.on}; give an earlier day")
        runs = [r for r in _runs_of(store, on, keys) if r.whole_list and r.id != now.run_id]
        run = _seen_by_meeting(runs, now.run if since is None else None)
    if run and (not now.loaded or (run.model_id and day in run.days)):
        return ScoredList.stored(work, run, keys)
    arrived = run.batch if run else store.last_batch(datetime.combine(on, time.max).astimezone())
    batch = min(arrived or now.history.batch, now.history.batch)
    return ScoredList.unstored(_history(store, on, keys, batch), now.loaded, on, [day])


def _seen_by_meeting(runs: Sequence[RunEntry], a_week_later: RunEntry | None) -> RunEntry | None:
    """The last of a day's runs, passing over look-backs and those made after that week's meeting.

    A job that scores every evening would otherwise hide each afternoon's results from both.
    """
    runs = [run for run in runs if not run.look_back] or runs
    if a_week_later:
        ended = a_week_later.stamp.at - BETWEEN_MEETINGS + _MEETING
        runs = [run for run in runs if run.stamp.at <= ended] or runs[:1]
    return runs[-1] if runs else None


def _runs_of(store: Store, on: date, keys: Ints | None) -> list[RunEntry]:
    """The runs dated `on` that are of the whole list, or that hold the listing with `keys`."""
    if keys is None:
        return [run for run in store.runs(whole_list=True) if run.on == on]
    given = store.forecasts(keys=keys)
    return store.runs(given["run_id"][given["on"] == np.datetime64(on)].tolist())


def _history(store: Store, on: date, keys: Ints | None, batch: int | None = None) -> History:
    return store.history(keys=keys, waiting_on=on if keys is None else None, batch=batch)


def usual_days(loaded: LoadedModel | None, day: int | None = None) -> tuple[int, ...]:
    """The default days that the model reaches, and `day`."""
    usual = [each for each in DEFAULT_DAYS if loaded is None or each <= loaded.model.horizon]
    return as_days([*usual, day or DEFAULT_DAYS[0]])
