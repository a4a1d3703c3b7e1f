"""What was known and forecast, whether it reproduces, and how it looks in hindsight."""

from collections.abc import Sequence
from datetime import date
from itertools import compress

import attrs
import numpy as np

from waitlist.application.benefit.gain import IN_DAYS, Comparison
from waitlist.application.models import ModelCache
from waitlist.application.rows import Rows
from waitlist.application.score import SHOWN, Run, forecast
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.fields import LABS, recorded
from waitlist.domain.flags import as_flags
from waitlist.domain.forecast import chance_in, chance_names, main_day
from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry, Stamp
from waitlist.domain.outcomes import Cause, from_any_donor
from waitlist.domain.ports.store import Store
from waitlist.domain.scores import SCORES, scores_of
from waitlist.domain.state import state_on
from waitlist.domain.table import (
    DATE,
    TEXT,
    Column,
    Ints,
    Table,
    as_text,
    days_between,
    distinct,
    is_missing,
    pick,
    positions,
    unequal,
)
from waitlist.record.ports import RecordStore

#: Processors and library versions may round the last digits of a forecast differently.
REPLAY_TOLERANCE = 1e-9

_LEADING = ("run_id", "listing_id", "on", "meld3")

_REASONS = {name: name for name in (*LABS, "dialysis", "active")} | {"model": "model_id"}
_CAUSES = {"death": Cause.DEATH, "transplant": Cause.TRANSPLANT}
_FORECASTS_AT_A_TIME = 200_000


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


def run_standing_on(store: Store, on: date) -> RunEntry | None:
    """The last forecast of the whole list that had been given by a day. Look-backs do not count."""
    given = (run for run in store.runs(whole_list=True) if run.on <= on and not run.look_back)
    return max(given, key=lambda run: (run.on, run.id), default=None)


def stored_forecasts(
    store: Store, *, runs: Sequence[int] | None = None, keys: Ints | None = None
) -> Rows:
    """The forecasts of some `runs` or `keys`, with their inputs and who made them."""
    rows = store.forecasts(runs=runs, keys=keys, inputs=True)
    run_ids, run = np.unique(rows["run_id"], return_inverse=True)
    stamps = _stamps([entry.stamp for entry in store.runs(run_ids.tolist())]).take(run)
    leading = rows.select([*_LEADING, *chance_names(rows), *SHOWN, "flags"])
    return Rows({**leading.columns, **rows.drop("key").columns, **stamps.columns})


def with_duplicates(store: RecordStore, key: int) -> Ints:
    """A listing's key, and those of any that were merged into it and so hold its past."""
    keys = np.array([key])
    (source,) = store.history(keys=keys).listings["source"]
    with store.facts(dry_run=True) as facts:
        theirs, _ = facts.related(source, [], [], keys)
    return distinct(keys, theirs["key"][recorded(theirs, "merged_into") == key])


def forecasts_of(store: RecordStore, key: int) -> Rows:
    """Every forecast of one listing, and of any duplicate that was merged into it."""
    return stored_forecasts(store, keys=with_duplicates(store, key))


def known_on(store: RecordStore, key: int, on: date) -> Rows:
    """The forecast that stood for a listing on a day, then that day as the store now knows it.

    A look-back is shown only if nothing had been forecast, and no later one displaces it.
    """
    given = forecasts_of(store, key)
    given = given.take(given["on"] <= np.datetime64(on))
    precedence = np.where(given["look_back"], -1, 1) * [given["run_id"], given["batch"]]
    at_the_time = given.take(np.lexsort((*precedence, given["on"], ~given["look_back"]))[-1:])
    history = store.history(keys=np.array([key])).until(on)
    state = state_on(history, *history.each_on(on))
    views = ["as forecast"] * len(at_the_time) + ["as now recorded"] * len(state)
    state = state.assign(**scores_of(state).columns)
    now = state.select(["listing_id", "on", *SHOWN, *at_the_time.names])
    return Rows({"view": np.array(views, dtype=TEXT), **Table.concat([at_the_time, now]).columns})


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
    """Recompute a run's inputs, scores and chances, and compare them with those stored.

    A forecast that an erasure has removed is not recomputed.
    """
    entry = run_entry(store, run)
    stored = store.forecasts(runs=[entry.id], inputs=True)
    if entry.whole_list and len(stored) == entry.listings:
        history = store.history(waiting_on=entry.on, batch=entry.batch)
    else:
        history = store.history(keys=stored["key"], batch=entry.batch)
    loaded = models.numbered(entry.model_id)
    comparison = Comparison.behind(stored, loaded)
    again = forecast(history, loaded, entry.on, entry.days, comparison)
    # A score that was added after the run was made cannot be compared.
    newer_scores = [name for name in SCORES if name not in stored]
    recomputed = again.rows.select([*SHOWN, *chance_names(again.rows)])
    recomputed = recomputed.assign(**again.inputs.columns).drop(*newer_scores)

    row = positions(history.listings["key"], stored["key"])
    gap = np.where(row < 0, np.inf, 0.0)
    stored = stored.completed({name: column.dtype for name, column in recomputed.columns.items()})
    for name, column in recomputed.columns.items():
        # Mean days are compared as a share of their period, which puts them on a chance's scale.
        scale = recomputed["within_days"] if comparison and name in IN_DAYS else 1
        gap = np.maximum(gap, _gap(pick(stored[name], row), column) / scale)
    unexplained = stored["listing_id"][~np.isin(stored["key"], history.listings["key"])]
    differing = (*again.rows["listing_id"][gap > REPLAY_TOLERANCE], *unexplained)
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


def changes(store: Store, before: int | None, after: int | None) -> Rows:
    """A row per listing in either run, by default the last two runs of the whole list.

    `status` is "both", "added" or "dropped", and `changed` names the inputs that differ. MELD 3.0
    and each chance of death or transplant come with their value before and their change.
    """
    if before is None or after is None:
        before, after = _last_two(store, before, after)
    old, new = (store.forecasts(runs=[run_entry(store, n).id]) for n in (before, after))
    keys = np.union1d(old["key"], new["key"])
    old, new = (run.pick(positions(keys, run["key"])) for run in (old, new))

    added, dropped = np.isnan(old["key"]), np.isnan(new["key"])
    both = ~added & ~dropped
    reasons = {why: unequal(old[name], new[name]) & both for why, name in _REASONS.items()}
    columns = {
        "listing_id": np.where(dropped, old["listing_id"], new["listing_id"]),
        "status": np.select([added, dropped], ["added", "dropped"], "both").astype(TEXT),
        "changed": as_flags(reasons),
    }
    for name in new.names:
        if name in old and (name == "meld3" or name.startswith(("death_", "transplant_"))):
            columns |= {
                f"{name}_before": old[name],
                name: new[name],
                f"{name}_change": new[name] - old[name],
            }
    return Rows(columns | {"source": np.where(dropped, old["source"], new["source"])})


def _last_two(store: Store, before: int | None, after: int | None) -> tuple[int, int]:
    """Look-backs are used only for want of other runs."""
    whole = store.runs(whole_list=True)
    whole.sort(key=lambda run: (not run.look_back, run.on, run.id))
    last = run_entry(store, after) if after else next(reversed(whole), None)
    earlier = [run.id for run in whole if last and (run.on, run.id) < (last.on, last.id)]
    if not last or not (before or earlier):
        raise NotFound("There are not yet two runs of the whole list to compare.")
    return before or earlier[-1], last.id


def misses(store: Store, *, outcome: str, day: int | None, most: int) -> Rows:
    """The forecasts of `outcome` within `day` days that lay furthest from what then happened.

    Each listing appears once, with its worst. In-sample runs are left out, as are forecasts whose
    days have not been followed to their end. `day` is by default the stored one nearest to 91.
    """
    if outcome not in _CAUSES:
        raise InvalidValue(f"outcome must be {' or '.join(_CAUSES)}, not {outcome!r}")
    if most < 1:
        raise InvalidValue(f"most must be 1 or more, not {most}")
    runs = [run for run in store.runs() if not run.in_sample]
    if not (days := sorted({day for run in runs for day in run.days})):
        raise NotFound("No run can be judged yet: there is none, or all are in-sample.")
    day = main_day(days) if day is None else day
    if day not in days:
        raise InvalidValue(f"No run has day {day}; choose one of {', '.join(map(str, days))}.")

    history, worst = store.history(), Table()
    runs = [run for run in runs if day in run.days]
    piece = np.cumsum([run.listings for run in runs]) // _FORECASTS_AT_A_TIME
    for number in np.unique(piece):
        given = store.forecasts(runs=[run.id for run in compress(runs, piece == number)])
        worst = Table.concat([worst, _judged(given, history, outcome, day)])
        worst = worst.take(np.argsort(-worst["off_by"], kind="stable"))
        worst = worst.take(np.sort(np.unique(worst["key"], return_index=True)[1])[:most])
    return Rows(worst.drop("key").columns)


def _judged(given: Table, history: History, outcome: str, day: int) -> Table:
    """Forecasts beside what followed them, where that is known."""
    given = given.take(np.isin(given["key"], history.listings["key"]))
    row = np.searchsorted(history.listings["key"], given["key"])
    elapsed = days_between(given["on"], history.end[row])
    cause = np.where(elapsed <= day, history.cause[row], 0)
    chance = chance_in(given, outcome, day)
    # MELD 3.0's published risk is judged only on those who died or went on waiting.
    if outcome == "death":
        published = chance_in(given, "death_without_transplant", day)
        chance = np.where(np.isnan(chance) & np.isin(cause, [0, Cause.DEATH]), published, chance)
    ended = history.listings.select(["outcome", "removed_on"]).take(row)
    judged = given.select(["listing_id", "run_id", "on"]).assign(
        within_days=np.full(len(given), day),
        chance=chance,
        happened=(happened := from_any_donor(cause) == _CAUSES[outcome]),
        off_by=abs(happened - chance),
        **ended.blanked(ended.names, cause == 0).columns,
        **given.select(["meld3", "flags", "model_id", "look_back", "source", "key"]).columns,
    )
    return judged.take(~np.isnan(chance) & (elapsed > 0) & ((cause > 0) | (elapsed >= day)))
