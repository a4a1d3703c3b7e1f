"""The stored facts and runs as flat tables, for analysis elsewhere."""

from collections.abc import Sequence

import numpy as np

from waitlist.domain.cohorts import Cohort
from waitlist.domain.errors import NotFound
from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry
from waitlist.domain.ports.store import Store
from waitlist.domain.table import DATE, NUMBER, TEXT, Table

_INTERNAL = ("key", "listing", "patient", "draw")


def export_tables(
    store: Store, *, cohort: Cohort | None = None, runs: Sequence[int] | None = None
) -> dict[str, Table]:
    """`listings`, `updates`, `runs` and `forecasts`, of everyone or of a cohort's members.

    Facts are as now known, corrections applied. Outcomes are the real ones; beside them,
    `follow_up_days` and `cause` hold the follow-up as the cohort censors and groups it.
    """
    entries = _chosen(store.runs(), runs)
    history = followed = store.history()
    if cohort is not None:
        history, followed = history.take(cohort.members(history)), cohort.select(history).history
    forecasts = store.forecasts(runs=[entry.id for entry in entries])
    if cohort is not None and len(forecasts):
        forecasts = forecasts.take(np.isin(forecasts["key"], history.listings["key"]))
    tables = {
        "listings": history.listings.assign(follow_up_days=followed.days, cause=followed.cause),
        "updates": _updates(history),
        "runs": _runs(entries),
        "forecasts": forecasts,
    }
    return {name: _for_export(table, history.simulated) for name, table in tables.items()}


def _chosen(entries: list[RunEntry], wanted: Sequence[int] | None) -> list[RunEntry]:
    if wanted is None:
        return entries
    if unknown := sorted(set(wanted) - {entry.id for entry in entries}):
        raise NotFound(f"There is no run {unknown[0]}.")
    return [entry for entry in entries if entry.id in wanted]


def _updates(history: History) -> Table:
    owners = history.listings.select(["source", "listing_id"]).take(history.updates["listing"])
    return owners.assign(**history.updates.columns)


def _runs(entries: list[RunEntry]) -> Table:
    return Table(
        {
            "run_id": np.array([run.id for run in entries], np.int64),
            "on": np.array([run.on for run in entries], DATE),
            "model_id": np.array([run.model_id for run in entries], NUMBER),
            "batch": np.array([run.batch for run in entries], np.int64),
            "listings": np.array([run.listings for run in entries], np.int64),
            "whole_list": np.array([run.whole_list for run in entries], bool),
            "in_sample": np.array([run.in_sample for run in entries], bool),
            "by": np.array([run.stamp.by for run in entries], TEXT),
            "at": np.array([run.stamp.at.isoformat() for run in entries], TEXT),
            "version": np.array([run.stamp.version for run in entries], TEXT),
        }
    )


def _for_export(table: Table, simulated: bool) -> Table:
    table = table.drop(*_INTERNAL)
    return table.assign(simulated=np.full(len(table), "yes", TEXT)) if simulated else table
