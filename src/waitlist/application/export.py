"""The stored facts and runs as flat tables, for analysis elsewhere."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np

from waitlist.application.audit import list_runs, run_entry, stored_forecasts
from waitlist.application.workspace import Workspace
from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import InvalidValue
from waitlist.domain.events import CONTACT, GRAFT_FAILURE
from waitlist.domain.fields import (
    DEATHS_KNOWN_UNTIL,
    EVENT_FIELDS,
    FORMER_IDS,
    LISTED_AS,
    LISTING_FIELDS,
    SCORE_UNDATED,
    SUPERSEDED,
    recorded,
)
from waitlist.domain.history import History
from waitlist.domain.moments import clock_of, moment_of
from waitlist.domain.ports.store import Store
from waitlist.domain.table import TEXT, Table, copies, factorize, find_sorted

_FORMATS = ("csv", "xlsx", "parquet")
_INTERNAL = ("key", "listing", "patient", "draw", SUPERSEDED, FORMER_IDS, LISTED_AS, "merged_into")


def export(
    work: Workspace, folder: Path, suffix: str, cohort: Cohort | None, runs: Sequence[int] | None
) -> list[Path]:
    """Write `listings`, `updates`, `runs` and `forecasts`, of everyone or of a cohort's members.

    Facts are as now known, corrections applied. Outcomes are the real ones; beside them,
    `follow_up_days` and `cause` hold the follow-up as the cohort censors and groups it.
    """
    if suffix not in _FORMATS:
        raise InvalidValue(f"format must be one of {', '.join(_FORMATS)}, not {suffix!r}")
    store = work.store
    entries = list_runs(store, None, None)
    if runs is not None:
        entries = entries.take(np.isin(entries["run_id"], [run_entry(store, n).id for n in runs]))
    history = followed = store.history()
    if cohort is not None:
        history, followed = history.take(cohort.members(history)), cohort.select(history).history
    keys = None if cohort is None else history.listings["key"]
    tables = {
        "listings": _listings(history, store).assign(
            follow_up_days=followed.days, cause=followed.cause
        ),
        "updates": _updates(history, store, work.day()),
        "runs": entries,
        "forecasts": stored_forecasts(store, runs=entries["run_id"].tolist(), keys=keys),
    }
    files = {folder / f"{n}.{suffix}": _for_export(t, history.simulated) for n, t in tables.items()}
    work.adapters.exports.write_export(files)
    return list(files)


def _listings(history: History, store: Store) -> Table:
    """In the order of the fields, with what contacts and graft failures say of follow-up."""
    listings, keys = history.listings, history.listings["key"]
    kinds = {CONTACT: ("last_seen_on", np.fmax), GRAFT_FAILURE: ("graft_failed_on", np.fmin)}
    for kind, (name, choose) in kinds.items():
        if len(events := store.events(keys, kind=kind.name)):
            days = recorded(listings, name).copy()
            choose.at(days, find_sorted(events["key"], keys), events["date"])
            listings = listings.assign(**{name: days})
    return listings.select(["source", "listing_id", "batch", *LISTING_FIELDS, *listings.names])


def _updates(history: History, store: Store, today: date) -> Table:
    """What has happened by today. The planned end of a hold, for example, is left out."""
    updates = _with_events(history, store)
    updates = updates.take(updates["date"] <= np.datetime64(today))
    keys = history.listings.select(["source", "listing_id"]).take(updates["listing"])
    keys = keys.assign(date=updates["date"])
    if (recorded(updates, "second") >= 0).any():
        codes, seconds = factorize(updates["second"])
        keys = keys.assign(time=np.array([clock_of(second) for second in seconds], TEXT)[codes])
    return keys.assign(**updates.drop("second").columns)


def _with_events(history: History, store: Store) -> Table:
    """The updates, and a row for each event that `ingest` reads as a column, such as `referral`."""
    keys, parts = history.listings["key"], [history.updates]
    for kind in EVENT_FIELDS:
        if len(events := store.events(keys, kind=kind)):
            listing = find_sorted(events["key"], keys)
            rows = events.select(["date", "second"]).assign(
                listing=listing, batch=events["said_in"]
            )
            parts.append(rows.assign(**{kind: events["text"]}))
    if len(parts) == 1:
        return history.updates
    updates = Table.concat(parts)
    return updates.sorted_by(moment_of(updates.assign(key=updates["listing"])))


def _for_export(table: Table, simulated: bool) -> Table:
    table = table.drop(*_INTERNAL, DEATHS_KNOWN_UNTIL, SCORE_UNDATED)
    return table.assign(simulated=copies("yes", len(table))) if simulated else table
