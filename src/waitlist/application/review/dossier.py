"""Gather what the candidates' pages show."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from waitlist.application.review.board import Board
from waitlist.application.review.outlook import Outlook
from waitlist.application.review.snapshot import Snapshot
from waitlist.application.review.sources import sources
from waitlist.application.rows import Rows
from waitlist.domain.errors import NotFound
from waitlist.domain.fields import LABS
from waitlist.domain.history import History
from waitlist.domain.ledger import RunEntry
from waitlist.domain.ports.store import Store
from waitlist.domain.review.dossier import Dossier
from waitlist.domain.state import state_on
from waitlist.domain.table import TEXT, Ints, Table, positions, rank_in_run, run_starts

MOST_DRIVERS = 8
#: A report of the whole list shows this many of each candidate's updates and past forecasts.
MOST_UPDATES = 40
MOST_RUNS = 12

_PARTS = ("forecast", "curves", "drivers", "moves", "scenarios", "updates", "past", "sources")
_SUMMARY = ("listing_id", "on", "meld3", "meld_na", "meld", "labs", "due_on", "referral", "flags")


def dossier(store: Store, board: Board, key: int | None = None) -> Dossier:
    """The page of every candidate on the board, or of the one with `key`."""
    run, rows = board.snapshot.run, np.arange(len(board.snapshot))
    if key is not None:
        rows = np.flatnonzero(board.snapshot.keys == key)
        if not len(rows):
            raise NotFound(
                f"That listing was not waiting on {run.on}, so it is not in run {run.id}. "
                "`waitlist record` shows a listing that has ended."
            )
    now, listed = board.snapshot.take(rows), board.table.take(rows)
    parts = dict.fromkeys(_PARTS, Table())
    if len(now):
        parts |= {
            "updates": _updates(now.history, MOST_UPDATES if key is None else None),
            "past": _past(store, now, board, every_run=key is not None),
            "sources": sources(now, store.batches()),
            **_from_the_model(store, now, board),
        }
    summary = listed.select(["key", *_SUMMARY]).assign(
        about=np.array([_about(row) for row in listed.records()], dtype=TEXT),
        death_before=listed.get(f"{board.column('death')}_before"),
    )
    return Dossier(
        run_id=run.id,
        on=run.on,
        model_id=run.model_id,
        simulated=now.history.simulated,
        day=board.rules.day,
        since=board.since.on if board.since else None,
        summary=Rows(summary.columns),
        **{name: _keyed(part, now.keys) for name, part in parts.items()},
    )


def _from_the_model(store: Store, now: Snapshot, board: Board) -> dict[str, Table]:
    if now.served is None:
        return {}
    outlook = Outlook(now, now.served, board.rules.day)
    drivers = outlook.drivers(peers=board.snapshot.features)
    drivers = drivers.take(np.argsort(drivers.get("row"), kind="stable"))
    return {
        "forecast": outlook.forecast(),
        "curves": outlook.curves(),
        "drivers": drivers.take(rank_in_run(run_starts(drivers.get("row"))) < MOST_DRIVERS),
        "moves": outlook.moves(Snapshot.of(store, board.since, None)) if board.since else Table(),
        "scenarios": outlook.scenarios(),
    }


def _keyed(part: Table, keys: Ints) -> Rows:
    """Put each candidate's rows together, under their key."""
    part = part.take(np.argsort(part.get("row"), kind="stable"))
    return Rows({"key": keys[part.get("row").astype(np.int64)], **part.drop("row").columns})


def _about(row: dict[str, object]) -> str:
    phrases = {
        "age": "Age {:g}",
        "sex": "sex {}",
        "blood_type": "blood type {}",
        "diagnosis": "{}",
        "centre": "centre {}",
        "status": "{}",
        "days_waited": "{:,g} days on the list",
    }
    return " · ".join(
        text.format(row[name]) for name, text in phrases.items() if row[name] is not None
    )


def _updates(history: History, most: int | None) -> Table:
    updates = history.updates
    labs = Table({lab: updates.get(lab) for lab in LABS})
    rows = np.flatnonzero(~np.isnan(list(labs.columns.values())).all(axis=0))
    if most:
        rows = rows[rank_in_run(run_starts(updates["listing"][rows[::-1]]))[::-1] < most]
    listing, days = updates["listing"][rows], updates["date"][rows]
    meld3 = state_on(history, listing, days)["meld3"]
    return Table({"row": listing, "date": days, **labs.take(rows).columns, "meld3": meld3})


def _past(store: Store, now: Snapshot, board: Board, *, every_run: bool) -> Table:
    runs = [run for run in store.runs() if run.on <= now.run.on]
    if every_run:
        stored = store.forecasts(runs=[run.id for run in runs], keys=now.keys)
    else:
        stored = store.forecasts(runs=_spread(runs, now.run))
    past = stored.select(["on", "run_id", "model_id", "meld3"]).assign(
        row=positions(stored["key"], now.keys),
        **{name: stored.get(board.column(name)) for name in ("death", "transplant")},
    )
    past = past.take(past["row"] >= 0)
    return past.take(np.argsort(past["on"], kind="stable"))


def _spread(runs: Sequence[RunEntry], latest: RunEntry) -> list[int]:
    """Runs of the whole list on different days, spaced over the year that ends with `latest`."""
    recent = [run for run in runs if run.whole_list and run.on >= latest.on - timedelta(365)]
    by_day = sorted({run.on: run.id for run in [*recent, latest]}.items())
    places = np.linspace(0, len(by_day) - 1, MOST_RUNS).round().astype(int)
    return sorted({by_day[place][1] for place in places})
