"""Runs in hindsight: what moved between two, and which forecasts proved furthest off."""

from itertools import compress

import numpy as np

from waitlist.application.audit import run_entry
from waitlist.application.rows import Rows
from waitlist.domain.errors import InvalidValue, NotFound
from waitlist.domain.fields import LABS
from waitlist.domain.flags import as_flags
from waitlist.domain.forecast import chance_column
from waitlist.domain.history import History
from waitlist.domain.outcomes import Cause
from waitlist.domain.ports.store import Store
from waitlist.domain.table import TEXT, Ints, Table, days_between, pick, positions
from waitlist.domain.versions.precedence import differ

_REASONS = {name: name for name in (*LABS, "dialysis", "active")} | {"model": "model_id"}
_CAUSES = {"death": [Cause.DEATH], "transplant": [Cause.TRANSPLANT, Cause.LIVING_DONOR]}
_FORECASTS_AT_A_TIME = 200_000


def changes(store: Store, before: int | None, after: int | None) -> Rows:
    """A row per listing in either run, by default the last two runs of the whole list.

    `status` is "both", "added" or "dropped", and `changed` names the inputs that differ. MELD 3.0
    and each chance of death or transplant come with their value before and their change.
    """
    if before is None or after is None:
        before, after = _last_two(store, before, after)
    old, new = (store.forecasts(runs=[run_entry(store, n).id]) for n in (before, after))
    keys = np.union1d(old["key"], new["key"])
    old, new = _aligned(old, keys), _aligned(new, keys)

    added, dropped = np.isnan(old["key"]), np.isnan(new["key"])
    reasons = {why: differ(old, new, [name]) & ~added & ~dropped for why, name in _REASONS.items()}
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
    day = min(days, key=lambda one: abs(one - 91)) if day is None else day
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
    chance = given.get(chance_column(outcome, day))
    if outcome == "death":  # the published risk says nothing of those who left in another way
        published = given.get(chance_column("death_without_transplant", day))
        chance = np.where(np.isnan(chance) & np.isin(cause, [0, Cause.DEATH]), published, chance)
    ended = history.listings.select(["outcome", "removed_on"]).take(row)
    judged = given.select(["listing_id", "run_id", "on"]).assign(
        within_days=np.full(len(given), day),
        chance=chance,
        happened=(happened := np.isin(cause, _CAUSES[outcome])),
        off_by=abs(happened - chance),
        **ended.blanked(ended.names, cause == 0).columns,
        **given.select(["meld3", "flags", "model_id", "look_back", "source", "key"]).columns,
    )
    return judged.take(~np.isnan(chance) & (elapsed > 0) & ((cause > 0) | (elapsed >= day)))


def _aligned(forecasts: Table, keys: Ints) -> Table:
    row = positions(keys, forecasts["key"])
    return Table({name: pick(column, row) for name, column in forecasts.columns.items()})
