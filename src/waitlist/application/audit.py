"""What was known and forecast, and whether it can still be reproduced."""

from collections.abc import Sequence
from datetime import date

import attrs
import numpy as np

from waitlist.application.rows import Rows
from waitlist.application.score import SHOWN, Run, forecast
from waitlist.application.serving import ModelCache
from waitlist.domain.errors import NotFound
from waitlist.domain.forecast import chance_columns
from waitlist.domain.ledger import RunEntry, Stamp
from waitlist.domain.ports.store import Store
from waitlist.domain.state import state_on
from waitlist.domain.table import (
    DATE,
    TEXT,
    Column,
    Ints,
    Table,
    as_text,
    is_missing,
    pick,
    positions,
)

#: Processors and library versions may round the last digits of a forecast differently.
REPLAY_TOLERANCE = 1e-9

_LEADING = ("run_id", "listing_id", "on", "meld3")


@attrs.frozen(eq=False)
class Replay:
    """A run recomputed from the facts that it saw. `differing` names listings that disagree."""

    entry: RunEntry
    listings: int
    largest_difference: float
    differing: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.differing

    def __bool__(self) -> bool:
        return self.ok


def run_entry(store: Store, run: int | Run) -> RunEntry:
    run_id = run.id if isinstance(run, Run) else int(run)
    for entry in store.runs([run_id]):
        return entry
    raise NotFound(f"There is no run {run_id}; `waitlist audit runs` lists them.")


def stored_forecasts(
    store: Store, *, runs: Sequence[int] | None = None, keys: Ints | None = None
) -> Rows:
    """The forecasts of some `runs` or `keys`, with their inputs and who made them."""
    rows = store.forecasts(runs=runs, keys=keys, inputs=True)
    run_ids, run = np.unique(rows["run_id"], return_inverse=True)
    stamps = _stamps([entry.stamp for entry in store.runs(run_ids.tolist())]).take(run)
    chances = [name for name in rows.names if name.rpartition("_")[2].isdigit()]
    leading = rows.select([*_LEADING, *chances, *SHOWN, "flags"])
    return Rows({**leading.columns, **rows.drop("key").columns, **stamps.columns})


def known_on(store: Store, key: int, on: date) -> Rows:
    """The forecast that stood for a listing on a day, then that day as the store now knows it.

    A look-back is shown only if nothing had been forecast, and no later one displaces it.
    """
    given = stored_forecasts(store, keys=np.array([key]))
    given = given.take(given["on"] <= np.datetime64(on))
    precedence = np.where(given["look_back"], -1, 1) * [given["run_id"], given["batch"]]
    standing = given.take(np.lexsort((*precedence, given["on"], ~given["look_back"]))[-1:])
    history = store.history(keys=np.array([key])).until(on)
    state = state_on(history, np.arange(len(history)), np.full(len(history), on, DATE))
    views = ["as forecast"] * len(standing) + ["as now recorded"] * len(state)
    now = state.select(["listing_id", "on", *SHOWN, *standing.names])
    return Rows({"view": np.array(views, dtype=TEXT), **Table.concat([standing, now]).columns})


def list_runs(store: Store, since: date | None, until: date | None) -> Rows:
    """The runs dated from `since` to `until`, oldest first."""
    runs = [run for run in store.runs() if (since or date.min) <= run.on <= (until or date.max)]
    return Rows(
        {
            "run_id": np.array([run.id for run in runs], dtype=np.int64),
            "on": np.array([run.on for run in runs], dtype=DATE),
            "listings": np.array([run.listings for run in runs], dtype=np.int64),
            "whole_list": np.array([run.whole_list for run in runs], dtype=bool),
            "model_id": np.array([run.model_id for run in runs], dtype=float),
            "batch": np.array([run.batch for run in runs], dtype=np.int64),
            "in_sample": np.array([run.in_sample for run in runs], dtype=bool),
            "look_back": np.array([run.look_back for run in runs], dtype=bool),
            **_stamps([run.stamp for run in runs]).columns,
        }
    )


def model_changes(store: Store) -> Rows:
    """Each time the current model changed: to which, from which, who changed it and when."""
    changes, cards = store.activations(), {entry.id: entry.card for entry in store.models()}
    numbers = [change.model_id for change in changes]
    return Rows(
        {
            **_stamps([change.stamp for change in changes]).columns,
            "model_id": np.array(numbers, dtype=np.int64),
            "replaced": np.array([None, *numbers][:-1], dtype=float),
            "model": np.array([cards[number].backend for number in numbers], dtype=TEXT),
            "trained_until": np.array([cards[n].trained_until for n in numbers], dtype=DATE),
        },
        whole=frozenset(["replaced"]),
    )


def replay(store: Store, models: ModelCache, run: int | Run) -> Replay:
    """Recompute a run's inputs, scores and chances, and compare them with those stored."""
    entry = run_entry(store, run)
    stored = store.forecasts(runs=[entry.id], inputs=True)
    if entry.whole_list:
        history = store.history(waiting_on=entry.on, batch=entry.batch)
    else:
        history = store.history(keys=stored["key"], batch=entry.batch)
    again = forecast(history, models.numbered(entry.model_id), entry.on, entry.days)
    recomputed = again.candidates.drop("flags").assign(
        **again.inputs.columns, **chance_columns(again.chances, again.days)
    )

    row = positions(history.listings["key"], stored["key"])
    gap = np.where(row < 0, np.inf, 0.0)
    for name, column in recomputed.columns.items():
        gap = np.maximum(gap, _gap(pick(stored.get(name), row), column))
    unexplained = stored["listing_id"][~np.isin(stored["key"], history.listings["key"])]
    differing = (*again.identities["listing_id"][gap > REPLAY_TOLERANCE], *unexplained)
    return Replay(entry, len(stored), float(gap.max(initial=0)), differing)


def _gap(stored: Column, recomputed: Column) -> Column:
    """How far apart two columns are, row by row; infinitely, if only one has a value."""
    if TEXT in (stored.dtype, recomputed.dtype):
        return np.where(as_text(stored) == as_text(recomputed), 0, np.inf)
    both_missing = is_missing(stored) & is_missing(recomputed)
    return np.where(both_missing, 0, np.nan_to_num(abs(stored - recomputed), nan=np.inf))


def _stamps(stamps: Sequence[Stamp]) -> Table:
    return Table(
        {
            "made_by": np.array([stamp.by for stamp in stamps], dtype=TEXT),
            "made_at": np.array([stamp.at.isoformat() for stamp in stamps], dtype=TEXT),
            "version": np.array([stamp.version for stamp in stamps], dtype=TEXT),
        }
    )
